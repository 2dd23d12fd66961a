"""Records each decision, moves the branch, and finishes a move that a crash cut short."""

from collections.abc import Sequence
from functools import partial

from colony.errors import ColonyError
from colony.gate import breaker
from colony.gate.candidate import Candidate
from colony.gate.entry import Entry, Rejection
from colony.gate.messages.writer import MessageWriter
from colony.gate.proven import ProvenSensors
from colony.gate.state import GateSnapshot, GateState, StateUpdate
from colony.gate.tip import Tip
from colony.git.branch import Branch
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.journal.events import Decided, Record
from colony.plan.models import ChangeKind, Hold
from colony.settings import Sensor
from colony.text import plural

KEY = "landing"


class Landing(Record):
    """A move of the branch that is under way.

    It is saved before the branch moves, and forgotten by the write that records the move.
    """

    old: str
    new: str
    """The commit that was tested."""
    sensors: dict[str, Sensor]
    proven: ProvenSensors | None = None
    """The proof, if this landing adds to it."""
    decisions: list[Decided] = []
    reverted: dict[str, str] = {}
    """The title of each patch that this landing reverts, by the patch's id."""
    best: dict[str, float | None] = {}
    """Each number's best value, which a revert may lower."""


def reject(
    state: GateState,
    entry: Entry,
    rejection: Rejection,
    candidate: Candidate | None = None,
) -> None:
    """Journals that a change does not land, with what the sensors read if they ran."""
    now = state.now
    decided = entry.decision(rejection.result, now.saved.tip, rejection)
    if candidate:
        decided.before, decided.flaky = list(now.states.values()), list(candidate.flaky)
        decided.after = list(now.describe(candidate.baselines_after()).values())
    entry.decided = state.journal.add(decided)


def land(
    tip: Tip,
    messages: MessageWriter,
    batch: Sequence[Entry],
    candidate: Candidate,
    approved: list[Hold],
) -> bool:
    """Moves the branch to the candidate, and journals a decision for each change in it.

    This is the only place where the branch moves. Returns False, with nothing decided, if the tip
    has moved since the test began.
    """
    branch, state = tip.branch, tip.state
    now, baselines = state.now, candidate.baselines_after()
    after = list({**now.states, **now.describe(baselines)}.values())
    landing = Landing(
        old=candidate.diff.old,
        new=candidate.diff.new,
        sensors={**now.saved.sensors, **candidate.new_sensors},
        proven=candidate.coverage.proven,
        best={name: baseline.best for name, baseline in baselines.items()},
    )
    for entry in batch:
        decided = _landed(entry, batch, candidate, now)
        decided.after, decided.holds = after, approved
        landing.decisions.append(decided)
        if entry.undoes:
            landing.reverted = _patches(branch.repo, entry.undoes)

    state.journal.save(KEY, landing)
    if not branch.advance(landing.old, landing.new):
        state.journal.forget(KEY)
        if branch.tip() == landing.old:
            raise ColonyError(f"Git would not move {branch.own_ref}.", "See whether it is locked.")
        return False
    with state.update() as update:
        _record(landing, update)
        update.record(baselines)
    for entry, decided in zip(batch, landing.decisions, strict=True):
        entry.decided = decided
    messages.warn_of_refusals(landing.new)
    return True


def recover(branch: Branch, state: GateState) -> None:
    """Records an interrupted landing if the branch moved. If not, its changes are still waiting."""
    if (landing := state.journal.load(KEY, Landing)) is None:
        return
    if not (
        branch.repo.resolve(landing.new) and branch.repo.is_ancestor(landing.new, branch.tip())
    ):
        state.journal.forget(KEY)
        return
    with state.update() as update:
        _record(landing, update)
        update.save_baselines(
            {
                name: old.model_copy(update={"best": landing.best[name]})
                for name, old in update.draft.baselines.items()
                if name in landing.best and name in landing.sensors
            }
        )


def _record(landing: Landing, update: StateUpdate) -> None:
    """Writes down a landing for which the branch has moved, and forgets that it was under way."""
    journal, limits = update.journal, update.settings.breaker
    update.set_tip(landing.new, landing.sensors)
    if landing.proven:
        update.set_proven(landing.proven)
    update.add_reverted(landing.reverted)
    for decided in landing.decisions:
        journal.add(decided)
        revert = decided.change.kind == ChangeKind.REVERT
        breaker.move(journal, partial(breaker.landed, limits=limits, revert=revert))
    journal.forget(KEY)


def _landed(
    entry: Entry, batch: Sequence[Entry], candidate: Candidate, now: GateSnapshot
) -> Decided:
    """Builds the decision for one change of a batch that is about to land."""
    readings, alone = candidate.readings, len(batch) == 1
    passed = sum(list(reading.tests.values()).count("passed") for reading in readings.values())
    entry.notes["sensors"] = f"{', '.join(readings) or 'none'}: {plural(passed, 'test')} passed"
    entry.notes["land"] = "alone" if alone else f"in a batch of {len(batch)}"
    decided = entry.decision("landed", candidate.diff.old)
    decided.commit, decided.tip = entry.merged.new, candidate.diff.new
    decided.before = list(now.states.values())
    decided.flaky = list(candidate.flaky) if entry is batch[0] else []
    own = entry.merged.path_set
    decided.tests_added = sum(
        number for file, number in candidate.tests_added.items() if alone or file in own
    )
    return decided


def _patches(repo: Repo, undone: Decided) -> dict[str, str]:
    """Maps the ids of a reverted patch, as it landed and as it was written, to its title."""
    commits = [c for c in (undone.commit, undone.change.commit) if c and repo.resolve(c)]
    ids = [Diff(repo, repo.parent(commit), commit).patch_id for commit in commits]
    return dict.fromkeys(ids, undone.change.title)
