"""Archives a run when the user moves to other work, and restores it when they return.

The plan is archived last and restored first, so after a crash the run is wherever its plan is, and
`restore` brings back the rest.
"""

import shutil
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from colony.errors import ColonyError
from colony.files import write_atomic
from colony.journal.events import Record
from colony.paths import ProjectPaths
from colony.plan.models import Plan
from colony.plan.parsing import load, parse
from colony.plan.storage import SPARE, PlanFiles, spare_in
from colony.plan.store import SANDBOXED, PlanStore

ABOUT = "about.json"


class ArchiveNote(Record):
    """Which plan an archive holds, and when to bring it back."""

    id: str
    branches: list[str]
    """Checking one of these out restores the run. Empty after --fresh."""


def archive(paths: ProjectPaths, plan: Plan, *, restorable: bool) -> Path:
    """Moves the plan and its run's files into a new archive, and returns that folder."""
    assert plan.id
    name = f"{time.strftime('%Y-%m-%d')}-{plan.branch_name.rpartition('/')[2]}-{plan.id}"
    folders = (paths.folder / "archive" / (f"{name}-{n}" if n > 1 else name) for n in count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir(parents=True)
    branches = [name for name in (plan.base_branch, plan.branch_name) if name and restorable]
    note = ArchiveNote(id=plan.id, branches=branches).model_dump_json().encode()
    write_atomic(folder / ABOUT, note)
    if paths.state_owner == plan.id:  # so that the run outlives `git clean -x`
        write_atomic(paths.state / SPARE, load(paths.plan) or b"")
        write_atomic(paths.state / ABOUT, note)
    _archive_state(paths)
    _move(paths.progress, folder / paths.progress.name)
    for copy in paths.folder.glob(f"{paths.plan.name}.*"):
        if copy.suffix != ".lock":
            _move(copy, folder / copy.name)
    _move(paths.plan, folder / paths.plan.name)
    return folder


def restore(paths: ProjectPaths, branch: str | None, present: Plan | None) -> bool:
    """Restores the run that was last archived from this branch. Returns whether there was one.

    It replaces a `present` plan only if that is an earlier copy, such as git checks out.
    """
    _remake_archives(paths, branch)
    for note, about in _notes(paths.folder, "archive/*"):
        kept = note.with_name(paths.plan.name)
        if not kept.exists():
            if present and present.id == about.id:
                _restore_files(note, paths)
        elif branch in about.branches and (not present or _precedes(present, saved_plan(kept))):
            if present and load(paths.plan) != load(kept):
                shutil.copy(paths.plan, kept.with_name(f"{kept.name}.replaced"))
            _move(kept, paths.plan)
            _restore_files(note, paths)
            return True
    return False


def last_archived(paths: ProjectPaths) -> tuple[Plan, Path] | None:
    """Returns the plan that was archived last, and the folder of its journal."""
    for note, _ in _state_archive_notes(paths):
        if (spare := spare_in(note.parent)) and (plan := saved_plan(spare)):
            return plan, note.parent
    return None


def has_archived_run(paths: ProjectPaths, branch: str | None) -> bool:
    """Returns whether a run is waiting for this branch to be checked out."""
    notes = [*_notes(paths.folder, "archive/*"), *_state_archive_notes(paths)]
    return any(branch in about.branches for _, about in notes)


def undo_rollback(paths: ProjectPaths, store: PlanStore, branches: list[str]) -> None:
    """Restores a tracked plan that git took back to before its last run, if its branch exists."""
    files, found = PlanFiles(paths), store.read()
    known = saved_plan(files.trusted)
    if not (known and known.branch_name in branches and _precedes(found, known)):
        return
    if found.id is None or found.metadata.last_iteration < known.metadata.last_iteration:
        write_atomic(files.marker, SANDBOXED)  # The guard takes this for a crash, and heals.
        with store.guard(sandboxed=True):
            pass


def saved_plan(path: Path) -> Plan | None:
    """Returns the plan in this file; None if it is missing or damaged."""
    with suppress(ColonyError):
        return parse(load(path) or b"", path)
    return None


def adopt_state(paths: ProjectPaths, plan: Plan) -> None:
    """Makes the journal and transcripts in the git directory those of this plan.

    They follow the plan's id, so they also keep up when git itself swaps a tracked plan.
    """
    assert plan.id
    if paths.state_owner == plan.id:
        (paths.state / ABOUT).unlink(missing_ok=True)
        return
    _archive_state(paths)
    if (earlier := _state_archive(paths, plan.id)).is_dir():
        shutil.rmtree(paths.state, ignore_errors=True)
        _move(earlier, paths.state)
        (paths.state / ABOUT).unlink(missing_ok=True)
    paths.state.mkdir(mode=0o700, exist_ok=True)
    write_atomic(paths.state / "owner", plan.id.encode())


def _notes(folder: Path, pattern: str) -> list[tuple[Path, ArchiveNote]]:
    """Returns the notes in the folders that match, the newest first."""
    files = sorted(folder.glob(f"{pattern}/{ABOUT}"), key=lambda file: -file.stat().st_mtime_ns)
    return [(file, ArchiveNote.model_validate_json(file.read_bytes())) for file in files]


def _state_archive_notes(paths: ProjectPaths) -> list[tuple[Path, ArchiveNote]]:
    """Returns the notes of the archives in the git directory, the newest first."""
    archives = _state_archive(paths, "*")
    return _notes(archives.parent, archives.name)


def _remake_archives(paths: ProjectPaths, branch: str | None) -> None:
    """Rebuilds this branch's deleted archives from their copies in the git directory."""
    present = {about.id for _, about in _notes(paths.folder, "archive/*")}
    for note, about in _state_archive_notes(paths):
        if branch in about.branches and about.id not in present:
            folder = paths.folder / "archive" / about.id
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(note.with_name(SPARE), folder / paths.plan.name)
            shutil.copy2(note, folder)


def _precedes(copy: Plan, plan: Plan | None) -> bool:
    """Returns whether `copy` is that plan as it once was, perhaps before Colony gave it an id."""
    if plan is None or copy.metadata.last_iteration > plan.metadata.last_iteration:
        return False
    if copy.id:
        return copy.id == plan.id
    titles = [task.title for task in copy.tasks]
    same_start = titles == [task.title for task in plan.tasks[: len(titles)]]
    return bool(titles) and same_start and copy.metadata.created_at == plan.metadata.created_at


def _restore_files(note: Path, paths: ProjectPaths) -> None:
    """Moves a run's other files back from its archive, except any whose place is taken."""
    for file in list(note.parent.iterdir()):
        if file != note and not (paths.folder / file.name).exists():
            _move(file, paths.folder / file.name)
    note.unlink()
    with suppress(OSError):
        note.parent.rmdir()


def _state_archive(paths: ProjectPaths, id: str) -> Path:
    """Returns the folder in the git directory that keeps an archived plan's state."""
    return paths.state.parent / "archive" / f"{paths.state.name}-{id}"


def _archive_state(paths: ProjectPaths) -> None:
    """Moves the journal and transcripts to their plan's archive in the git directory."""
    if owner := paths.state_owner:
        _move(paths.state, _state_archive(paths, owner))
        paths.state.mkdir(mode=0o700)


def _move(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
