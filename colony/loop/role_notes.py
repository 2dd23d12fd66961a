"""Tells each role what it needs of promises, bugs, possible matches and commit subjects."""

from collections.abc import Sequence

from colony.gate.messages.convention import KEY, Convention
from colony.gate.messages.subjects import needs_subject
from colony.gate.promises import TipTests
from colony.gate.state import load_snapshot
from colony.journal.store import Journal
from colony.loop.replanning import goal_diff
from colony.plan.models import Plan, Signal, Task
from colony.plan.promises import promise_line, promised
from colony.plan.roles import Role
from colony.project.goal import Goal
from colony.signals.bugs import open_bugs
from colony.signals.matches import possible_matches
from colony.text import clip, join_first, one_line, strip_controls

# In bytes.
PROMISES = 1200
BUGS = 1200
DIFF = 1200
DONE = 400
MATCHES = 2
"""Pairs for one reviewer."""

REPLAN = """\
The goal has changed since it was planned, and your worktree's copy may be older. Plan only what \
is new or different: what has landed stays, and `colony plan summary` lists the unfinished tasks.
- `create` tasks for what is new, and to change or remove landed behaviour that the goal now \
contradicts. If nothing is needed, create none.
- `update ID --desc` an open task that must change, or `update ID --status dropped --reason \
"why"`. `comment` on one that is in progress.
- `promise add` new promises, `promise update INDEX "text"` those whose meaning changed, and \
`promise remove INDEX` those that went; likewise assumptions. The rest keep their tests.\
"""
NO_PROMISES = (
    'The plan lists no promises. First `promise add "..."` each one of the goal; the replies give '
    "their indexes."
)
BUGS_ASK = (
    "Other turns reported these bugs. Try each. If it is real, `create` its task with a `--signal "
    "ID` for each report of it. If it is not, or has been fixed, say `not-reproduced ID "
    '"what you ran and saw"`.'
)
MATCHES_ASK = (
    "Is each pair one problem, which is not fixed and has no task? Answer in your batch with `same "
    "ID yes`, which makes its task, or `same ID no`, giving the pair's first id. `colony plan show "
    "ID` has a report's whole text. If you `create` a task for a report, add `--signal ID`."
)
TITLES_ASK = "Write each task's title that way."
SUBJECT_ASK = (
    "If you change files, begin your last message with a line `Subject: ...` in that form."
)


def role_notes(
    plan: Plan, role: str, goal: Goal, journal: Journal, task: Task | None = None
) -> str:
    """Returns the paragraphs that end this role's assignment, each after a blank line."""
    parts = []
    if role == Role.BOOTSTRAP and plan.tasks:
        parts = _for_replanning(plan, goal_diff(journal, plan, goal))
    elif role == Role.VALIDATOR:
        bugs = [_report(signal, 300) for signal in open_bugs(plan)]
        parts = [_promises(plan), "" if promised(plan) else NO_PROMISES]
        parts += [_listed(BUGS_ASK, bugs, BUGS, "`colony plan signals` has all of them.")]
    elif role == Role.REVIEWER and (pairs := possible_matches(plan)[:MATCHES]):
        lines = [f"- {_report(one, 140)}\n  {_report(other, 140)}" for one, other in pairs]
        parts = ["\n".join([MATCHES_ASK, *lines])]
    parts.append(_convention(journal.load(KEY, Convention) or Convention(), role, task))
    return "".join(f"\n\n{part}" for part in parts if part)


def named_tests_note(before: Plan, after: Plan, journal: Journal) -> str:
    """Returns a note on the tests that a plan call has named and that do not pass on the tip."""
    known = {promise.index: promise.tests for promise in before.promises}
    changed = [p for p in after.promises if p.tests and p.tests != known.get(p.index)]
    if not changed:
        return ""
    tip, lines, unknown = TipTests(load_snapshot(journal)), [], []
    for name in dict.fromkeys(name for promise in changed for name in promise.tests):
        test = tip.check(name)
        if test.result == "missing":
            unknown.append(one_line(name))
            if len(unknown) <= 20 and (near := tip.index.near(name)):
                lines.append(f"Unless {unknown[-1]} is new, try: {', '.join(map(one_line, near))}")
        elif test.result != "passed":
            lines.append(f"{one_line(name)} will not count as things stand: {test.detail}.")
    if unknown:
        lines.insert(
            0,
            f"Not on the branch yet: {join_first(unknown, 20)}. That is fine for a test that you "
            "have just written: Colony looks again once it has landed. Otherwise, name the "
            "promise's tests again.",
        )
    return clip("\n".join(lines), 8000)


def _convention(convention: Convention, role: str, task: Task | None) -> str:
    """Returns the commit convention, for the planner and for an author who must give a subject."""
    if role == Role.BOOTSTRAP:
        return f"{described} {TITLES_ASK}" if (described := convention.describe()) else ""
    is_author = role in (Role.IMPLEMENTER, Role.SIMPLIFIER, Role.VALIDATOR)
    if not (is_author and needs_subject(convention, task.title if task else "")):
        return ""
    limited = convention.model_copy(update={"subject_limit": convention.longest_subject})
    return f"{limited.describe()} {SUBJECT_ASK}"


def _for_replanning(plan: Plan, diff: str) -> list[str]:
    """Returns the paragraphs that tell the planner what has changed, and what is done."""
    changes = strip_controls(diff).splitlines()
    done, begun = _task_lines(plan, "done"), _task_lines(plan, "in-progress")
    return [
        REPLAN,
        _listed("What changed in the goal:", changes, DIFF, "Compare the goal with the promises."),
        _listed("Done, the newest first:", done, DONE, "`git log` has them."),
        _listed("In progress, so not in your worktree but about to land:", begun, DONE, ""),
        _promises(plan) or "The plan lists no promises yet, so add those of the whole goal.",
    ]


def _task_lines(plan: Plan, status: str) -> list[str]:
    """Returns the id and title of each task with this status, the newest first."""
    tasks = (task for task in reversed(plan.tasks) if task.status == status)
    return [f"{task.id} {one_line(task.title, 70)}" for task in tasks]


def _promises(plan: Plan) -> str:
    lines = [promise_line(promise) for promise in sorted(plan.promises, key=lambda p: p.assumed)]
    rest = "`colony plan promise list` has all of them."
    note = " (what is assumed takes no evidence)" if any(p.assumed for p in plan.promises) else ""
    return _listed(f"The promises, by index{note}:", lines, PROMISES, rest)


def _report(signal: Signal, limit: int) -> str:
    place = f" ({one_line(signal.path, 60)})" if signal.path else ""
    return f"{signal.id}{place}: {one_line(signal.text, limit)}"


def _listed(heading: str, lines: Sequence[str], budget: int, rest: str) -> str:
    """Returns a heading and the first lines within `budget` bytes, and counts the rest."""
    kept, room = [], budget
    for line in (clip(line, budget - 1) for line in lines):
        if (room := room - len(line.encode()) - 1) < 0:
            break
        kept.append(line)
    more = [f"And {len(lines) - len(kept):,} more. {rest}"] if len(kept) < len(lines) else []
    return "\n".join([heading, *kept, *more]) if lines else ""
