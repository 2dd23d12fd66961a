"""Frees disk space. Work that has not landed is saved first, and stays under its ref."""

import shutil
import time
from contextlib import suppress

from colony.control import only_run
from colony.errors import ColonyError
from colony.git.refs import attempt_ref
from colony.jobs.attempt import Attempt
from colony.jobs.slot import Slot
from colony.paths import ProjectPaths
from colony.plan.store import PlanStore
from colony.project.open import job_context
from colony.settings import load_settings
from colony.text import plural

DAY = 24 * 3600


def clean(paths: ProjectPaths, days: float) -> str:
    """Removes worktrees, caches, and transcripts older than `days`, and says what went."""
    context = job_context(paths, load_settings(paths.settings), sandboxed=True)
    with only_run(paths):
        store = PlanStore(paths)
        plan = store.read() if store.exists() else None
        # A killed run's turns are still only in their worktrees, where the next run looks.
        in_flight = {str(turn.slot): turn for turn in plan.turns} if plan else {}
        for name, turn in in_flight.items():
            assert plan
            with suppress(ColonyError):  # on a full disk; the worktree stays either way
                Attempt(context, Slot(context, name), attempt_ref(plan, turn.iteration)).save()
        removed = 0
        for folder in context.work.iterdir():
            if folder.name in (*in_flight, "unsaved"):
                continue
            if (folder / "tree" / ".git").exists():
                slot = Slot(context, folder.name)
                Attempt(context, slot, "").rescue()
                slot.worktree.remove()
                removed += 1
            shutil.rmtree(folder, ignore_errors=True)
        logs = paths.state.parent.glob("**/transcripts/*")
        old = [log for log in logs if log.stat().st_mtime < time.time() - days * DAY]
        for log in old:
            log.unlink()
    kept = f" Kept {plural(len(in_flight), 'worktree')} of a killed run." if in_flight else ""
    return f"Removed {plural(removed, 'worktree')} and {plural(len(old), 'transcript')}.{kept}"
