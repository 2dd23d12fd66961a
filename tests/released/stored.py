"""Saves a project with all that Colony stored in it as text files, and restores it elsewhere.

The places are spelt out here and not asked of the package, because users' files do not move when
the code does.
"""

import hashlib
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from platformdirs import user_state_path

RELEASE = Path(__file__).parent / "0.1.0"
JOURNAL = ".git/colony/current/journal.db"
# Indexes and launchers are rebuilt, and the others mean something only to a live process.
LEFT_OUT = ("index", "bin/*", "*.lock", "*.db-wal", "*.db-shm")


def digest(path):
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def work_folder(colony):
    plan = colony.path / "agent-colony" / "plan.json"
    return user_state_path("colony").resolve() / f"project-{digest(plan)[:10]}"


def placeholders(colony):
    """Maps each placeholder to what it stands for on this machine."""
    work = work_folder(colony)
    return {
        "@WORK@": str(work),
        "@PROJECT@": str(colony.path),
        "@SHARED@": str(colony.shared),
        "@WORKTREE@": f"colony-{digest(work / '0' / 'tree')[:12]}",
    }


def places(colony):
    """Maps each name in a release's folder to its place. Of the slots, only the first is kept."""
    git, worktree = colony.path / ".git", placeholders(colony)["@WORKTREE@"]
    return {
        "colony.toml": colony.path / "colony.toml",
        "agent-colony": colony.path / "agent-colony",
        "state": git / "colony" / "current",
        "archived-state": git / "colony" / "archive",
        "slot": work_folder(colony) / "0",
        "slot-state": git / "colony" / "worktrees" / worktree,
        "slot-admin": git / "worktrees" / worktree,
    }


def files(place):
    return [place] if place.is_file() else sorted(f for f in place.rglob("*") if f.is_file())


def refs(colony):
    return colony.git("for-each-ref", "--format=%(objectname) %(refname)") + "\n"


def masked(colony, text):
    for placeholder, value in placeholders(colony).items():
        text = text.replace(value, placeholder)
    return text


def filled(colony, file):
    text = file.read_text()
    for placeholder, value in placeholders(colony).items():
        text = text.replace(placeholder, value)
    return text


def dump(journal):
    with closing(sqlite3.connect(journal)) as db:
        pragmas = [
            f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("journal_mode", "user_version")
        ]
        return "\n".join([*pragmas, *db.iterdump(), ""])


def execute(journal, sql):
    with closing(sqlite3.connect(journal)) as db:
        db.executescript(sql)


def save(colony, release):
    """Writes the project to `release`. A leading dot becomes `dot-`, so that git obeys no file."""
    for name, place in places(colony).items():
        for file in files(place):
            if any(map(file.match, LEFT_OUT)):
                continue
            target = release / name / file.relative_to(place)
            if file.name.startswith("."):
                target = target.with_name(f"dot-{file.name[1:]}")
            if file.suffix == ".db":
                target, text = target.with_suffix(".sql"), dump(file)
            else:
                text = file.read_text()
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(masked(colony, text))
    export = ["git", "fast-export", "--branches", "--glob=refs/colony/*"]
    (release / "git.export").write_bytes(subprocess.check_output(export, cwd=colony.path))
    (release / "refs.txt").write_text(refs(colony))


def restore(colony, release=RELEASE):
    """Replaces the contents of a new `colony` fixture with what the release stored."""
    stream = (release / "git.export").read_bytes()
    load = ["git", "fast-import", "--quiet", "--force"]
    subprocess.run(load, cwd=colony.path, input=stream, check=True)
    colony.git("reset", "--quiet", "--hard")
    for name, place in places(colony).items():
        for file in files(release / name):
            target, text = place / file.relative_to(release / name), filled(colony, file)
            if file.name.startswith("dot-"):
                target = target.with_name(file.name.replace("dot-", ".", 1))
            target.parent.mkdir(parents=True, exist_ok=True)
            if file.suffix == ".sql":
                execute(target.with_suffix(".db"), text)
            else:
                target.write_text(text)


def add_samples(colony, release=RELEASE):
    """Adds a made-up run to the restored journal, with every kind of event and every field."""
    execute(colony.path / JOURNAL, filled(colony, release / "samples.sql"))
