"""The text of a pull request: the branch in a screen or two, however much has landed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from colony.gate.messages.convention import Subject
from colony.git.message import split_footers, split_subject
from colony.git.repo import Repo
from colony.journal.events import Decided, Proved
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import FINISHED, Change, ChangeKind, Plan
from colony.project.goal import Goal
from colony.project.standing import Standing, standing_against
from colony.reports import phrases
from colony.reports.base import plan_store, short
from colony.reports.document import Document, Item, Section
from colony.reports.event_text import reading, who
from colony.reports.opening import first_paragraph, shortened
from colony.reports.promises import Promises, promises, promises_section
from colony.reports.proof import ProofView, doubts_section, proof
from colony.text import join_first, one_line, plural

CHANGES = 8
ASSUMPTIONS = 3
PROMISES = 10
EXCEPTIONS = 5
NAMES = 5
SENTENCE = 200
"""In bytes, like the two below."""
PARAGRAPH = 400
NAME = 80


@dataclass(frozen=True)
class Brought:
    """What a merge of the branch would bring."""

    landings: dict[str, Decided]
    """By the commit that each landed as, oldest first. Without those that were reverted."""
    standing: Standing
    lost_work: bool
    """A person has taken off the branch a commit by which a task counts as done."""
    paths: Sequence[str]
    added: int
    removed: int

    @property
    def breaking(self) -> list[str]:
        """What the authors say that their changes break, however small those are."""
        notes = []
        for landing in self.landings.values():
            title, _, footers = _message(landing.change)
            said = [each.partition(": ")[2] for each in footers if each.startswith("BREAKING")]
            if said:
                notes += said
            elif Subject.parse(title).breaking:
                notes.append(title)
        return list(dict.fromkeys(notes))


def brought(paths: ProjectPaths, plan: Plan, repo: Repo, base: str | None) -> Brought:
    """Returns what the branch has and the commit `base` lacks, over every run."""
    branch = standing_against(paths, plan, base)
    assert branch
    kept: dict[str, Decided] = {}
    with Journal(paths.state) as journal:
        for one in journal.events(Decided):
            if one.result != "landed" or not (one.commit and branch.commit_of(one.commit)):
                continue
            if one.change.kind == ChangeKind.REVERT and one.change.commit in kept:
                del kept[one.change.commit]
            else:
                kept[one.commit] = one
    files = repo.changes(branch.fork or repo.empty_tree, branch.tip)
    lines = sum(file.added for file in files), sum(file.removed for file in files)
    lost = bool(branch.removed_tasks(plan_store(paths).read()))
    return Brought(kept, branch, lost, [file.path for file in files], *lines)


def pull_request_document(
    paths: ProjectPaths, plan: Plan, goal: Goal | None, branch: Brought
) -> Document:
    """Says what changed and why, what shows it, what was excused, and what is not proven."""
    unread = [one for one in plan.unread if one.commit in branch.landings]
    with Journal(paths.state) as journal:
        evidence = proof(unread, journal, journal.run, set(), 5)
        evidence.trust = journal.latest(Proved)
        promised = promises(paths, plan, journal)
    changes = {c: one for c, one in branch.landings.items() if not one.change.merges}
    tests = sum(one.tests_added for one in changes.values())
    facts = [
        f"+{branch.added:,} -{branch.removed:,} in {plural(len(branch.paths), 'file')}",
        f"{plural(tests, 'test')} added" if tests else "",  # Not every sensor counts them.
        "written by agents, through Colony's gate",
    ]
    sections = [
        _breaking_section(branch.breaking),
        _changes_section(changes, branch),
        _promises_section(promised, evidence),
        _exceptions_section(list(branch.landings.values())),
        _doubts_section(plan, evidence, branch),
    ]
    headline = _headline(evidence, is_removed=branch.lost_work)
    purpose = first_paragraph(goal.body, PARAGRAPH) if goal else ""
    return Document(headline, "plain", facts, purpose, [], sections)


def _headline(evidence: ProofView, *, is_removed: bool) -> str:
    found = evidence.validation
    if found is None or found.passed is None:
        return "Not validated against the goal"
    if not found.passed:
        return "The validator found the goal not met"
    if found.landings_since or is_removed:
        return "Changed since the validator found the goal met"
    return "The validator found the goal met"


def _changes_section(changes: dict[str, Decided], branch: Brought) -> Section:
    """Lists the largest changes in the order in which they landed, and then the rest in brief.

    A few of those are named, since a small change may matter most, as when it raises a limit.
    """
    by_size = sorted(changes, key=lambda commit: -changes[commit].added - changes[commit].removed)
    shown, rest = set(by_size[:CHANGES]), by_size[CHANGES:]
    now = branch.standing.rewritten
    items = [_change_item(one, now.get(c, c)) for c, one in changes.items() if c in shown]
    if len(rest) <= CHANGES:
        items += [_subject_item(one, now.get(c, c)) for c, one in changes.items() if c in rest]
    else:
        places = Counter(
            place
            for commit in rest
            for place in {"".join(path.partition("/")[:2]) for path in changes[commit].files}
        )
        where = _names([f"{place} ({count:,})" for place, count in places.most_common()])
        title = f"And {plural(len(rest), 'smaller change')}, each with its reason in its commit"
        items.append(Item(title, text=where and f"In {where}"))
    if others := branch.standing.other_count:
        items.append(Item(f"And {plural(others, 'commit')} that Colony did not land here"))
    return Section(f"What changed, and why ({len(changes):,})", items)


def _subject_item(landing: Decided, commit: str) -> Item:
    return Item(shortened(_message(landing.change)[0], 120), short(commit))


def _change_item(landing: Decided, commit: str) -> Item:
    reason = first_paragraph(_message(landing.change)[1], SENTENCE)
    return replace(_subject_item(landing, commit), text=reason)


def _message(change: Change) -> tuple[str, str, list[str]]:
    """Returns a change's subject, which its author may have given, its prose and its footers."""
    offered, rest = split_subject(change.message or change.note)
    title = f'Revert "{change.title}"' if change.kind == ChangeKind.REVERT else change.title
    return offered or title, *split_footers(rest)


def _breaking_section(notes: Sequence[str]) -> Section:
    return Section(
        f"Breaking changes ({len(notes):,})",
        [Item(shortened(note, PARAGRAPH)) for note in notes[:CHANGES]],
        more=f"And {len(notes) - CHANGES:,} more." if len(notes) > CHANGES else "",
    )


def _promises_section(promised: Promises, evidence: ProofView) -> Section:
    """Tabulates the promises, with those that no test shows first, under the sensors' readings."""
    full = promises_section(promised)
    pairs = sorted(zip(promised.items, full.items, strict=True), key=lambda p: p[1].tone == "good")
    rows = [
        [
            one_line(promise.text, 140),
            item.label,
            _names([test.name for test in promise.tests], 2) or one_line(promise.tried, NAME),
        ]
        for promise, item in pairs[:PROMISES]
    ]
    checks = [f"{one_line(sensor.name, 40)} ({reading(sensor)})" for sensor in evidence.sensors]
    lines = [full.text]
    if checks:
        lines.append(f"Checks on {short(evidence.commit)}: {_names(checks)}.")
    lines += [f"Assumed: {one_line(text, 140)}" for text in promised.assumptions[:ASSUMPTIONS]]
    if (unlisted := len(promised.assumptions) - ASSUMPTIONS) > 0:
        lines.append(f"And {plural(unlisted, 'more assumption')} of the planner's.")
    return Section(
        full.title,
        text="\n".join(lines),
        table=[["Promise", "State", "Tests"], *rows] if rows else [],
        more=f"And {len(pairs) - PROMISES:,} more." if len(pairs) > PROMISES else "",
    )


def _exceptions_section(landings: Sequence[Decided]) -> Section:
    """Lists the latest approvals, and counts the rest by what they allowed."""
    approved = [
        (one.change, one.change.approval, holds)
        for one in landings
        if one.change.approval and (holds := one.holds or one.change.holds)
    ]
    items = [
        Item(
            shortened(_message(change)[0], 120),
            facts=[one_line(phrases.hold_names(holds), SENTENCE), f"approved by {who(approval)}"],
            text=shortened(approval.reason, SENTENCE),
        )
        for change, approval, holds in approved[-EXCEPTIONS:]
    ]
    if earlier := approved[:-EXCEPTIONS]:
        kinds = Counter(hold.kind.replace("-", " ") for *_, holds in earlier for hold in holds)
        tasks = _names([change.task or change.role for change, *_ in earlier], 10)
        counts = _names([f"{kind} ({count:,})" for kind, count in kinds.most_common()], 10)
        items.append(Item(f"And {len(earlier):,} earlier: {tasks}", text=counts))
    return Section(f"Approved exceptions ({len(approved):,})", items)


def _doubts_section(plan: Plan, evidence: ProofView, branch: Brought) -> Section:
    unnoticed: dict[str, None] = {}
    unknown = []
    for landing in branch.landings.values():
        if found := landing.change.noticing:
            unnoticed |= dict.fromkeys(found.unnoticed)
            for name in found.noticed:
                unnoticed.pop(name, None)
            if found.extent == "unknown" or (found.extent == "none" and not found.unnoticed):
                unknown.append(landing.change.task or landing.change.role)
    failing = [sensor.name for sensor in evidence.sensors if not sensor.passing]
    left = [phrases.named(t.id, t.title) for t in plan.tasks if t.status not in FINISHED]
    lists = [
        ("check", "failing", failing),
        ("task", "not done", left),
        ("function", "that no test notices", list(unnoticed)),
        ("change", "that no test was seen to notice", unknown),
    ]
    items = [Item(f"{plural(len(n), noun)} {what}: {_names(n)}") for noun, what, n in lists if n]
    if (validation := evidence.validation) and validation.passed is False:
        items.insert(0, Item(f"The validator says: {one_line(validation.evidence, PARAGRAPH)}"))
    if validation and validation.landings_since:
        items.append(Item(f"{plural(validation.landings_since, 'change')} landed after validation"))
    for item in doubts_section(evidence).items[:CHANGES]:
        # The text before a command is advice for the person who runs Colony.
        details = "; ".join(filter(None, [*item.facts, "" if item.commands else item.text]))
        items.append(Item(f"{item.title}: {one_line(details, PARAGRAPH)}"))
    return Section("What is not proven", items, "" if items else "Colony knows of nothing.")


def _names(names: Sequence[str], limit: int = NAMES) -> str:
    return join_first([shortened(name, NAME) for name in names], limit)
