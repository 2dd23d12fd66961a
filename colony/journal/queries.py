"""Every SQL query over the journal's events.

They stay quick on a long journal because SQL picks the rows, and few events are parsed. A plus
before `kind` keeps SQLite off the index of kinds where another index is far narrower.
"""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

from colony.journal.events import (
    UNCOUNTED,
    Decided,
    Event,
    Judged,
    PersonDecided,
    TurnEnded,
    TurnStarted,
)
from colony.journal.store import Journal
from colony.plan.models import Noticing

E = TypeVar("E", bound=Event)
Runs = int | range
"""The number of one run, or those of several in a row."""


def _field(path: str) -> str:
    """Returns SQL for an event's field. A default value is not stored, and reads as NULL."""
    return f"json_extract(events.body, '$.{path}')"


def _among(runs: Runs) -> str:
    """Returns SQL for the events that have the number of one of these runs."""
    if isinstance(runs, int):
        return f"run = {runs:d}"
    return f"run BETWEEN {runs[0]:d} AND {runs[-1]:d}"


def last_of(runs: Runs) -> int:
    return runs if isinstance(runs, int) else runs[-1]


def _during(runs: Runs) -> str:
    """Returns SQL for the events of these runs, up to the end of the last.

    The events of a later `colony health` have the last run's number too, and are left out.
    """
    end = f"SELECT min(seq) FROM events WHERE kind = 'RunEnded' AND run = {last_of(runs):d}"
    return f"{_among(runs)} AND seq <= coalesce(({end}), 1 << 62)"


def _seqs(journal: Journal, where: str, *values: object) -> list[int]:
    rows = journal.query(f"SELECT seq FROM events WHERE {where} ORDER BY seq", values)
    return [seq for (seq,) in rows]


def _count(journal: Journal, where: str, *values: object) -> int:
    return int(journal.query(f"SELECT count(*) FROM events WHERE {where}", values)[0][0])


_RUN_WITH_AGENTS = f"kind = 'RunStarted' AND {_field('scope')} IS NOT 'gate'"
_HAS_SENSORS = "kind = 'Measured' AND json_array_length(body, '$.sensors')"
_LANDED = f"{_field('result')} = 'landed'"
_IS_REVERT = f"{_field('change.kind')} = 'revert'"
_FINISHED_REVIEW = f"{_field('role')} = 'reviewer' AND {_field('ending')} = 'finished'"
_END_OF_TURN = """FROM events AS ended INDEXED BY by_iteration
    WHERE ended.iteration = events.iteration AND ended.kind = 'TurnEnded'
    AND ended.seq > events.seq"""


def seqs_of(journal: Journal, kind: type[Event], runs: Runs) -> list[int]:
    """Returns the sequence numbers of the runs' events of one kind."""
    return _seqs(journal, f"kind = ? AND {_during(runs)}", kind.KIND)


def load(journal: Journal, seqs: Sequence[int], *kinds: type[E]) -> list[E]:
    """Returns the events with these sequence numbers, oldest first. `kinds` must cover them."""
    by_name = {kind.KIND: kind for kind in kinds}
    rows = journal.query(
        "SELECT kind, body FROM events WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq",
        (json.dumps(list(seqs)),),
    )
    return [by_name[kind].model_validate_json(body) for kind, body in rows]


# Runs


def last_run_with_agents(journal: Journal) -> int:
    """Returns the number of the latest run that did more than land a person's decision, or 0."""
    return journal.query(f"SELECT max(run) FROM events WHERE {_RUN_WITH_AGENTS}")[0][0] or 0


def starts_with_agents(journal: Journal, runs: Runs) -> list[int]:
    """Returns the sequence number of the start of each run that did more than land a decision."""
    return _seqs(journal, f"{_RUN_WITH_AGENTS} AND {_among(runs)}")


def last_activity(journal: Journal, run: int) -> float:
    """Returns the time of the last event that a run wrote itself.

    A person's decisions, and the next run's closing of a killed one's turns, may come days later.
    """
    sql = f"""SELECT {_field("at")} FROM events WHERE run = ? AND +kind != 'PersonDecided'
        AND {_field("ending")} IS NOT 'interrupted' ORDER BY seq DESC LIMIT 1"""
    return float(journal.query(sql, (run,))[0][0])


def last_tip(journal: Journal, run: int) -> str | None:
    """Returns the commit that a run's last landing moved the branch to."""
    rows = journal.query(
        f"""SELECT coalesce({_field("tip")}, {_field("commit")}) FROM events
        WHERE kind = 'Decided' AND run = ? AND {_LANDED} ORDER BY seq DESC LIMIT 1""",
        (run,),
    )
    return str(rows[0][0]) if rows else None


def warnings(journal: Journal, run: int) -> list[tuple[int, str | None]]:
    """Returns the sequence number and the task of each warning in a run."""
    where = f"kind = 'Noted' AND {_during(run)} AND {_field('warning')}"
    return journal.query(f"SELECT seq, task FROM events WHERE {where}")


# Turns


def turns(
    journal: Journal, limit: int | None, *, run: int | None = None, iteration: int | None = None
) -> list[tuple[TurnStarted, TurnEnded | None]]:
    """Returns the last turns, oldest first, each with its end if it has one."""
    asked = {"run": run, "iteration": iteration}
    filters = {column: value for column, value in asked.items() if value is not None}
    where = " AND ".join(["kind = 'TurnStarted'", *(f"{column} = ?" for column in filters)])
    rows = journal.query(
        f"""SELECT body, (SELECT body {_END_OF_TURN} ORDER BY ended.seq LIMIT 1)
        FROM events WHERE {where} ORDER BY run DESC, seq DESC LIMIT ?""",
        (*filters.values(), -1 if limit is None else limit),
    )
    return [
        (TurnStarted.model_validate_json(start), end and TurnEnded.model_validate_json(end))
        for start, end in reversed(rows)
    ]


def count_turns(journal: Journal, run: int | None = None) -> int:
    """Counts the turns that have started, in one run or in all."""
    if run is None:
        return _count(journal, "kind = 'TurnStarted'")
    return _count(journal, "kind = 'TurnStarted' AND run = ?", run)


def unfinished_turns(journal: Journal, run: int) -> list[int]:
    """Returns the sequence numbers of a run's turns that ended early.

    One is left out if a `Waited` event follows it, since that says why it ended.
    """
    return _seqs(
        journal,
        f"""kind = 'TurnEnded' AND run = ? AND {_field("ending")} != 'finished'
        AND NOT ({_field("ending")} IN ('usage-limit', 'outage') AND EXISTS (
            SELECT 1 FROM events AS next WHERE next.seq = events.seq + 1 AND +next.kind = 'Waited'
        ))""",
        run,
    )


def goal_turns(journal: Journal) -> list[TurnEnded]:
    """Returns the first turn and the planner's, which together saw every version of the goal."""
    first = journal.query("SELECT min(seq) FROM events WHERE kind = 'TurnEnded'")[0]
    planners = _seqs(journal, "iteration = 0 AND +kind = 'TurnEnded'")
    return load(journal, [*filter(None, first), *planners], TurnEnded)


def last_validation(journal: Journal, run: int) -> TurnEnded | None:
    """Returns the last validator's turn in this run or an earlier one."""
    rows = journal.query(
        f"""SELECT body FROM events WHERE kind = 'TurnEnded' AND run <= ?
        AND {_field("role")} = 'validator' ORDER BY run DESC, seq DESC LIMIT 1""",
        (run,),
    )
    return TurnEnded.model_validate_json(rows[0][0]) if rows else None


def has_landed_since_goal_passed(journal: Journal) -> bool:
    """Returns whether a change landed after a validator last passed the goal, its own apart."""
    rows = journal.query(
        f"""SELECT body FROM events WHERE kind = 'TurnEnded' AND {_field("role")} = 'validator'
        AND {_field("ending")} = 'finished' AND {_field("verdict.passed")}
        ORDER BY seq DESC LIMIT 1"""
    )
    if not rows:
        return False
    return count_landings_since(journal, TurnEnded.model_validate_json(rows[0][0]), journal.run) > 0


def count_author_turns(journal: Journal, landing: Decided) -> int:
    """Counts the turns that a landing's authors took, except those that a limit or a stop ended."""
    where, values = _leading_to(landing)
    rows = journal.query(
        f"""SELECT {_field("ending")} FROM events
        WHERE {where} AND +kind = 'TurnEnded' AND {_field("role")} = ?""",
        (*values, landing.change.role),
    )
    return sum(ending not in UNCOUNTED for (ending,) in rows)


def _leading_to(landing: Decided) -> tuple[str, tuple[object, ...]]:
    """Returns SQL and values for the events that led to a landing.

    Those are the earlier events of its task, or of its turn if it has no task, and the ends of the
    approaches that the landing stopped.
    """
    change = landing.change
    column, value = ("task", change.task) if change.task else ("iteration", change.iteration)
    beside = f"""SELECT iteration FROM events
        WHERE {column} = ? AND seq < ? AND +kind = 'TurnStarted' AND {_field("approach")}"""
    return f"{column} = ? AND (seq < ? OR +iteration IN ({beside}))", (value, landing.seq) * 2


# Spend


class RoleUsage(NamedTuple):
    """The usage of one role's turns, summed. A turn that has not ended counts, with none."""

    role: str
    turns: int
    cost: float | None
    tokens: int | None
    turns_with_cost: int
    turns_with_tokens: int
    estimated: bool


def usage_of_run(journal: Journal, runs: Runs) -> list[RoleUsage]:
    return _usage(journal, f"kind IN ('TurnStarted', 'TurnEnded') AND {_among(runs)}", ())


def usage_of_task(journal: Journal, task: str) -> list[RoleUsage]:
    return _usage(journal, "task = ?", (task,))


def usage_of_landing(journal: Journal, landing: Decided) -> list[RoleUsage]:
    """Returns the usage of the turns that led to a landing, its reviews included."""
    return _usage(journal, *_leading_to(landing))


def _usage(journal: Journal, where: str, values: Sequence[object]) -> list[RoleUsage]:
    """Sums the usage of the matching turns, by role.

    SQL does the sums, since parsing each turn of a long run would slow `colony status` down.
    """
    cost, read, written = (_field(f"usage.{n}") for n in ("cost", "input_tokens", "output_tokens"))
    unended = f"kind = 'TurnStarted' AND NOT EXISTS (SELECT 1 {_END_OF_TURN})"
    # The LIMIT keeps SQLite from flattening the query, which would parse each event twice.
    rows = journal.query(
        f"""SELECT role, count(*), sum(cost), sum(coalesce(read + written, read, written)),
            count(cost), count(coalesce(read, written)),
            ifnull(max(estimated AND cost IS NOT NULL), 0)
        FROM (SELECT {_field("role")} AS role, {cost} AS cost, {read} AS read, {written} AS written,
                {_field("usage.estimated")} AS estimated
            FROM events WHERE {where} AND (kind = 'TurnEnded' OR {unended}) LIMIT -1)
        GROUP BY role""",
        values,
    )
    return [RoleUsage(*row) for row in rows]


# The gate


class DecidedRow(NamedTuple):
    """The few fields of a Decided that totals need; a run can have thousands."""

    seq: int
    run: int
    iteration: int
    at: float
    result: str
    undoes: str | None
    """The commit that it reverts, if it is a revert."""
    commit: str | None
    approved: bool
    flaky: str | None
    """The tests newly found to be flaky, as a JSON list."""
    added: int
    removed: int
    tests_added: int


def decided_rows(journal: Journal, runs: Runs) -> list[DecidedRow]:
    """Returns what the gate decided in these runs, in brief and oldest first."""
    sizes = ", ".join(f"ifnull({_field(n)}, 0)" for n in ("added", "removed", "tests_added"))
    rows = journal.query(
        f"""SELECT seq, run, iteration, {_field("at")}, {_field("result")},
            CASE WHEN {_IS_REVERT} THEN {_field("change.commit")} END,
            {_field("commit")}, {_field("change.approval")} IS NOT NULL, {_field("flaky")}, {sizes}
        FROM events WHERE kind = 'Decided' AND {_among(runs)} ORDER BY seq"""
    )
    return [DecidedRow(*row) for row in rows]


def last_decided(journal: Journal, iteration: int) -> Decided | None:
    """Returns the gate's last decision on a turn's own change, not counting a revert of it."""
    where = f"+kind = 'Decided' AND iteration = ? AND ({_IS_REVERT}) IS NOT TRUE"
    found = load(journal, _seqs(journal, where, iteration)[-1:], Decided)
    return found[0] if found else None


def landing_of(journal: Journal, commit: str) -> Decided | None:
    """Returns the decision that landed a commit. None for any other commit, such as a person's."""
    rows = journal.query(
        "SELECT body FROM events WHERE kind = 'Decided' AND instr(body, ?)", (commit,)
    )
    found = (Decided.model_validate_json(body) for (body,) in rows)
    return next((one for one in found if one.result == "landed" and one.commit == commit), None)


def landed_commits(journal: Journal) -> list[str]:
    """Returns the commit of every landing of every run, oldest first."""
    rows = journal.query(
        f"SELECT {_field('commit')} FROM events WHERE kind = 'Decided' AND {_LANDED} ORDER BY seq"
    )
    return [commit for (commit,) in rows if commit]


def noticing_of_landings(journal: Journal) -> list[tuple[str, Noticing]]:
    """Returns each landing's commit with what the tests noticed of it, oldest first.

    A landing is left out unless its check found a function to be noticed or unnoticed.
    """
    rows = journal.query(
        f"""SELECT {_field("commit")}, {_field("change.noticing")} FROM events
        WHERE kind = 'Decided' AND instr(body, 'noticed"') AND {_LANDED} ORDER BY seq"""
    )
    return [(commit, Noticing.model_validate_json(found)) for commit, found in rows if found]


def has_landed(journal: Journal) -> bool:
    """Returns whether any run has landed a change."""
    return bool(journal.query(f"SELECT 1 FROM events WHERE kind = 'Decided' AND {_LANDED} LIMIT 1"))


def reverted_after(journal: Journal, run: int) -> set[str]:
    """Returns the commits that later runs reverted."""
    where = f"kind = 'Decided' AND run > ? AND {_IS_REVERT} AND {_LANDED}"
    rows = journal.query(f"SELECT {_field('change.commit')} FROM events WHERE {where}", (run,))
    return {commit for (commit,) in rows}


def accepted_after(journal: Journal, run: int) -> list[int]:
    """Returns the sequence numbers of the changes that later runs landed, or passed as empty."""
    where = f"kind = 'Decided' AND run > ? AND {_field('result')} IN ('landed', 'empty')"
    return _seqs(journal, where, run)


def count_landings_since(journal: Journal, turn: TurnEnded, run: int) -> int:
    """Counts the changes other than a turn's own that landed after it, up to the end of a run."""
    others = f"(iteration != ? OR {_IS_REVERT})"
    where = f"seq > ? AND +kind = 'Decided' AND run <= ? AND {others} AND {_LANDED}"
    return _count(journal, where, turn.seq, run, turn.iteration)


# Second opinions, and a person's other decisions


def second_opinion(journal: Journal, held: Decided) -> PersonDecided | TurnEnded | Judged | None:
    """Returns the approval or refusal, by a person or a reviewer, that settled a held change.

    Returns None if the task is held again first: any opinion is then of that later change.
    """
    rows = journal.query(
        f"""SELECT seq, kind FROM events WHERE task = ? AND seq > ? AND (
            +kind = 'Judged' OR +kind = 'Decided' AND {_field("result")} = 'held'
            OR +kind = 'PersonDecided' AND {_field("action")} IN ('approve', 'reject')
            OR +kind = 'TurnEnded' AND {_FINISHED_REVIEW} AND {_field("verdict")} IS NOT NULL
        ) ORDER BY seq LIMIT 1""",
        (held.change.task, held.seq),
    )
    if not rows or rows[0][1] == Decided.KIND:
        return None
    seq, kind = rows[0]
    if kind == PersonDecided.KIND:
        return load(journal, [seq], PersonDecided)[0]
    if kind == Judged.KIND:
        return load(journal, [seq], Judged)[0]
    return load(journal, [seq], TurnEnded)[0]


def refused_holds(journal: Journal, runs: Runs) -> list[int]:
    """Returns the sequence numbers of the runs' refusals of held changes, by reviewer or person."""
    refused = f"(kind = 'Judged' OR {_FINISHED_REVIEW}) AND NOT {_field('verdict.passed')}"
    where = f"kind IN ('TurnEnded', 'Judged') AND {_among(runs)} AND {refused}"
    return [*_seqs(journal, where), *_person_decided(journal, runs, "=")]


def other_person_decisions(journal: Journal, runs: Runs) -> list[int]:
    """Returns the sequence numbers of a person's decisions, other than rejections.

    They are those made in the runs, or after them and before the next run of agents.
    """
    return _person_decided(journal, runs, "!=")


def _person_decided(journal: Journal, runs: Runs, to_reject: Literal["=", "!="]) -> list[int]:
    """Returns the sequence numbers of a person's rejections, or of their other decisions.

    The runs' share of them ends at the next run of agents, not at the brief run of `colony
    approve`.
    """
    following = f"SELECT min(run) FROM events WHERE {_RUN_WITH_AGENTS} AND run > ?"
    return _seqs(
        journal,
        f"""kind = 'PersonDecided' AND run >= ? AND run < coalesce(({following}), 1 << 62)
        AND {_field("action")} {to_reject} 'reject'""",
        runs if isinstance(runs, int) else runs[0],
        last_of(runs),
    )


# Health


def scores_of_run(journal: Journal, run: int) -> list[tuple[float, float]]:
    """Returns the time and the score of each measurement in a run, oldest first."""
    return journal.query(
        f"""SELECT {_field("at")}, {_field("score")} FROM events
        WHERE {_HAS_SENSORS} AND {_during(run)} ORDER BY seq"""
    )


def last_scores(journal: Journal, limit: int) -> list[tuple[float, float]]:
    """Returns the time and the score of the latest measurements, oldest first."""
    rows = journal.query(
        f"""SELECT {_field("at")}, {_field("score")} FROM events
        WHERE {_HAS_SENSORS} ORDER BY run DESC, seq DESC LIMIT ?""",
        (limit,),
    )
    return rows[::-1]
