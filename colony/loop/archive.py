"""Puts a run away whole when the user moves on, and brings it back when they return."""

import shutil
import time
from pathlib import Path

from colony.files import write_atomic
from colony.places import Places
from colony.plan.models import Plan
from colony.records import Record

ABOUT = "about.json"


class About(Record):
    id: str
    branches: list[str]
    """Checking one of these out restores the run. Empty after --fresh."""


def archive(places: Places, plan: Plan, *, restorable: bool) -> Path:
    """Each step can be repeated, and the plan moves last, so a crash loses nothing."""
    assert plan.id
    name = plan.branch_name.rpartition("/")[2]
    folder = places.folder / "archive" / f"{time.strftime('%Y-%m-%d')}-{name}-{plan.id}"
    folder.mkdir(parents=True, exist_ok=True)
    branches = [name for name in (plan.base_branch, plan.branch_name) if name and restorable]
    (folder / ABOUT).write_text(About(id=plan.id, branches=branches).model_dump_json(indent=2))
    _move(places.progress, folder / places.progress.name)
    for copy in places.folder.glob(f"{places.plan.name}.*"):
        if copy.suffix != ".lock":
            _move(copy, folder / copy.name)
    _move(places.plan, folder / places.plan.name)
    return folder


def restore(places: Places, branch: str | None) -> Path | None:
    """Brings back the run that was last left on this branch, if there is one."""
    notes = places.folder.glob(f"archive/*/{ABOUT}")
    for note in sorted(notes, key=lambda note: note.stat().st_mtime_ns, reverse=True):
        folder = note.parent
        left_here = branch in About.model_validate_json(note.read_bytes()).branches
        if left_here and (folder / places.plan.name).exists():
            _move(folder / places.plan.name, places.plan)
            note.unlink()
            for file in list(folder.iterdir()):
                _move(file, places.folder / file.name)
            folder.rmdir()
            return folder
    return None


def adopt_state(places: Places, plan: Plan) -> None:
    """Makes the journal and transcripts in the git directory those of this plan.

    They follow the plan's id, so they also keep up when git itself swaps a tracked plan.
    """
    assert plan.id
    owner = places.state / "owner"
    shelf = places.state.parent / "archive"
    current = owner.read_text() if owner.exists() else None
    if current == plan.id:
        return
    if current:
        _move(places.state, shelf / f"{places.state.name}-{current}")
    if (earlier := shelf / f"{places.state.name}-{plan.id}").is_dir():
        shutil.rmtree(places.state, ignore_errors=True)
        _move(earlier, places.state)
    places.state.mkdir(mode=0o700, exist_ok=True)
    write_atomic(owner, plan.id.encode())


def _move(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
