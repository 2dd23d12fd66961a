"""Frees disk space. Unlanded work is saved first, and only finished tasks' bulk is dropped."""

import shutil
import sqlite3
import time
from contextlib import suppress

from colony.control import only_run
from colony.errors import ColonyError
from colony.git.refs import attempt_ref
from colony.jobs.attempt import UNSAVED, Attempt
from colony.jobs.slot import Slot
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.store import PlanStore
from colony.project.bulk import drop_bulk
from colony.project.moved import former_slots, leave_former_slots
from colony.project.open import job_context
from colony.settings import load_settings
from colony.text import plural

DAY = 24 * 3600


def clean(paths: ProjectPaths, days: float) -> str:
    """Removes worktrees, caches, bulk and transcripts older than `days`. Returns a summary."""
    context = job_context(paths, load_settings(paths.settings_in_force), sandboxed=True)
    with only_run(paths):
        store = PlanStore(paths)
        plan = store.read() if store.exists() else None
        removed, notes = len(former_slots(context)), []
        try:
            notes += leave_former_slots(context, paths, plan)
        except ColonyError as error:  # on a full disk
            notes.append(f"Kept the worktrees of the repository's former place: {error.cause}")
        removed -= len(former_slots(context))
        # A killed run's turns are still only in their worktrees, where the next run looks.
        in_flight = {
            str(turn.slot): turn
            for turn in (plan.turns if plan else ())
            if (context.work / str(turn.slot)).exists()
        }
        for name, turn in in_flight.items():
            assert plan
            ref, transcript = attempt_ref(plan, turn.iteration), paths.transcript(turn.iteration)
            with suppress(ColonyError):  # on a full disk; the worktree stays either way
                Attempt(context, Slot(context, name), ref, transcript).save()
        for folder in list(context.work.iterdir()):
            if folder.name in (*in_flight, UNSAVED):
                continue
            if (folder / "tree" / ".git").exists():
                slot = Slot(context, folder.name)
                notes += filter(None, [Attempt(context, slot, "").rescue()])
                slot.worktree.remove()
                removed += 1
            shutil.rmtree(folder, ignore_errors=True)
        logs = paths.state.parent.glob("**/transcripts/*")
        old = [log for log in logs if log.stat().st_mtime < time.time() - days * DAY]
        for log in old:
            log.unlink()
        if plan and plan.id and plan.id == paths.state_owner:  # last, as it needs a little space
            try:
                with Journal(paths.state) as journal:
                    notes += drop_bulk(context.repo, store, journal).lines()
            except (ColonyError, sqlite3.Error) as error:
                notes.append(f"Could not look for bulk in .git: {error}")
    kept = f" Kept {plural(len(in_flight), 'worktree')} of a killed run." if in_flight else ""
    went = f"Removed {plural(removed, 'worktree')} and {plural(len(old), 'transcript')}.{kept}"
    return "\n".join([went, *notes])
