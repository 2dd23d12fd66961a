"""Follows a repository that was renamed or moved, whose slots are named after its old place."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from colony.agents import conversations
from colony.errors import ColonyError
from colony.files import write_atomic
from colony.git import folders
from colony.git.refs import attempt_ref
from colony.git.worktree import Worktree
from colony.jobs.attempt import Attempt, displaced_folder
from colony.jobs.context import JobContext
from colony.jobs.slot import GATE_SLOTS, Slot
from colony.paths import ProjectPaths, linked_worktrees
from colony.plan.models import Plan

_OWNER = "repository"
"""The file in a folder of slots that names the git directory whose worktrees they are."""
_CHECKOUT = "checkout"
"""The file there that names the checkout after whose path the folder is named."""


@dataclass(frozen=True)
class FormerSlot:
    """A worktree that this repository still lists, in the slots of the place it came from."""

    work: Path
    name: str
    owner: Path | None
    """The git directory that uses that folder now, if there is one."""
    taken: bool
    """The owner lists the worktree too: it was copied to make this one, or took its old path."""


def check_not_moved(paths: ProjectPaths) -> None:
    """Raises if the repository is no longer where this process found it."""
    if paths.git and not (paths.git / "HEAD").exists():
        raise ColonyError(
            f"The repository is no longer at {paths.checkout}, so the run has ended.",
            "If you moved it, run `colony build` in its new place, where its work goes on.",
        )


def mark_owner(work: Path, git: Path, checkout: Path) -> None:
    """Notes whose slots these are, so that a copy or another checkout leaves them alone."""
    for file, path in ((work / _OWNER, git), (work / _CHECKOUT, checkout)):
        with suppress(OSError):  # `colony clean` must work on a full disk
            if not file.exists() or file.read_bytes() != os.fsencode(path):
                write_atomic(file, os.fsencode(path), durable=False)


def former_slots(context: JobContext) -> list[FormerSlot]:
    """Lists the slots from before a move or a copy. Another plan's are not among them."""
    found = []
    for tree, admin, is_colonys in linked_worktrees(context.git):
        name, work = tree.parent.name, tree.parent.parent
        is_slot = is_colonys and tree.name == "tree" and (name.isdigit() or name in GATE_SLOTS)
        if not is_slot or work == context.work.resolve():
            continue
        owner = _owner(work, tree)
        state_moved = work.name == context.work.name
        if owner and not owner.samefile(context.git):
            taken = (owner / "colony" / "worktrees" / admin.name).exists()
            found.append(FormerSlot(work, name, owner, taken))
        elif owner is None or state_moved or _checkout_moved(work):
            found.append(FormerSlot(work, name, None, taken=False))
    return found


def _owner(work: Path, tree: Path) -> Path | None:
    """Returns the git directory that uses a folder of slots, if it is still there."""
    with suppress(OSError, ValueError):
        if (work / _OWNER).exists():
            git = Path(os.fsdecode((work / _OWNER).read_bytes()))
        else:  # Colony 0.1.0 made it, and left only the worktree's own pointer.
            admin = os.fsdecode((tree / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\n")
            git = Path(admin).parent.parent
        return git if (git / "HEAD").exists() else None
    return None


def _checkout_moved(work: Path) -> bool:
    """Returns whether the slots' checkout has left its path, or left only a link there."""
    with suppress(OSError, ValueError):
        checkout = Path(os.fsdecode((work / _CHECKOUT).read_bytes()))
        return not checkout.exists() or checkout.resolve() != checkout
    return False


def leave_former_slots(context: JobContext, paths: ProjectPaths, plan: Plan | None) -> list[str]:
    """Saves the work in each former slot under its ref, and removes the slot.

    Returns what git could not save, and where that is. The caller has the run lock.
    """
    transcripts = {
        attempt_ref(plan, turn.iteration): paths.transcript(turn.iteration)
        for turn in (plan.turns if plan else ())
        if plan
    }
    slots = former_slots(context)
    problems = [_leave(context, former, plan, transcripts) for former in slots]
    for work in {former.work for former in slots if former.owner is None}:
        _remove_folder(work)
    return list(filter(None, problems))


def _leave(
    context: JobContext, former: FormerSlot, plan: Plan | None, transcripts: Mapping[str, Path]
) -> str:
    """Saves one former slot's work and removes the slot. Returns what could not be saved."""
    listed = Worktree(context.repo, former.work / former.name / "tree")
    aside = displaced_folder(former.work, plan.id) if plan and plan.id else None
    if aside and (aside / former.name).exists():
        context = replace(context, work=aside)
    elif former.taken:
        listed.forget()
        return ""
    else:
        context = replace(context, work=former.work)
    slot = Slot(context, former.name)
    slot.worktree = Worktree(context.repo, slot.worktree.path, made_at=listed.path)
    problem = Attempt(context, slot, "").rescue(transcripts)
    slot.worktree.remove()
    shutil.rmtree(slot.folder, ignore_errors=True)
    if context.work == aside:
        with suppress(OSError):  # It has other slots.
            os.removedirs(aside)
    return problem


def _remove_folder(work: Path) -> None:
    """Removes the caches of a former folder of slots, and the folder unless work is left in it."""
    with suppress(OSError):
        for entry in work.iterdir():
            if entry.name in ("cache", "bin", "trial", _OWNER, _CHECKOUT, "build.log"):
                folders.delete(entry)
        folders.delete(conversations.store_in(work))
        work.rmdir()
