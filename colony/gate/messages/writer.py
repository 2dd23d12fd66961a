"""Makes each commit that may land, with a message that the project's hook has seen.

A message is final before any sensor runs, since only the commit that was tested may land.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from colony.gate.messages.commitlint import with_commitlint
from colony.gate.messages.convention import KEY, Convention, examples, learn, read_history
from colony.gate.messages.subjects import Draft, find_ticket, needs_subject, write_subject
from colony.gate.sensor_runner import Measure
from colony.gate.state import GateState
from colony.git.branch import Branch
from colony.git.message import commit_message, split_subject
from colony.jobs.commit_hook import NAME, SECONDS, Hook, HookTrial, find_hook
from colony.jobs.sensors import SensorJob
from colony.journal.events import Noted
from colony.sandbox.secrets import mask
from colony.sensors.reading import Reading
from colony.text import one_line

KEPT_ANSWERS = 100
_SAMPLE = Draft("Add a note to the summary", ["summary.py"], "It says what the totals leave out.")
_OWN_TRAILER = re.compile(r"^colony-\w+ ?:.*", re.MULTILINE | re.IGNORECASE)
_PERSON_TRAILER = re.compile(r"^[\w-]+-by ?:.*", re.MULTILINE | re.IGNORECASE)


class MessageWriter:
    """Writes commit messages in the project's convention. It serves one thread at a time."""

    def __init__(
        self, branch: Branch, state: GateState, measure: Measure, secrets: Sequence[str]
    ) -> None:
        self._repo, self._branch, self._state = branch.repo, branch, state
        self._measure, self._secrets = measure, secrets
        self._convention: Convention | None = None
        self._hook: Hook | None = None
        self._hook_trouble = ""
        self._answers: dict[str, tuple[int, Reading]] = {}
        self._refused: dict[str, tuple[str | None, str]] = {}
        """By commit that has not landed yet: its task, and why the hook refused its message."""

    def learn(self) -> Convention:
        """Returns the convention, learned once from the history, commitlint and the hook."""
        if self._convention:
            return self._convention
        tip = self._state.now.saved.tip
        history = read_history(self._repo, tip)
        found = with_commitlint(learn(history), self._repo.snapshot(tip))
        self._hook = find_hook(self._repo, tip)
        forms = self._forms(found, _SAMPLE, {"Colony-Role": "implementer"})
        index, answer = self._ask(list(forms))
        if answer.ok:
            found = list(forms.values())[index]
        found.hook_says = one_line(answer.output, 300) if answer.ran and not answer.ok else ""
        found.examples = examples(found, history)
        self._convention = found
        self._state.journal.save(KEY, found)
        if found.ticket and not find_ticket(found, self._branch.name):
            self._warn(
                "Commit subjects here begin with a ticket, and Colony makes none up. Name one, "
                f"as in {found.ticket_keys[0]}-123, in the goal or in the branch's name."
            )
        return found

    def commit(
        self, tree: str, parents: Sequence[str], draft: Draft, trailers: Mapping[str, str]
    ) -> str:
        """Makes a commit on no branch, with the first form of its message that the hook accepts.

        If the hook accepts none, the commit has the first form, and `warn_of_refusals` reports that
        once it has landed.
        """
        convention = self.learn()
        title, body = mask(draft.title, self._secrets), mask(draft.body, self._secrets)
        offered, rest = split_subject(body)
        if offered and not draft.reverts and needs_subject(convention, title):
            title, body = offered, rest
        messages = list(self._forms(convention, replace(draft, title=title, body=body), trailers))
        index, answer = self._ask(messages[:1] if convention.hook_says else messages)
        message = self._as_edited(messages[index], answer.output) if answer.ok else messages[0]
        commit = self._repo.commit(tree, parents, message, sign=True)
        if answer.ran and not answer.ok:
            self._refused[commit] = trailers.get("Colony-Task"), one_line(answer.output, 400)
        elif not answer.ran and answer.output and not self._hook_trouble:
            self._hook_trouble = one_line(answer.output, 400)
            self._warn(
                f"The {NAME} hook could not run, so it has not checked Colony's commit messages. "
                f"{self._hook_trouble}"
            )
        return commit

    def warn_of_refusals(self, tip: str) -> None:
        """Warns of each commit that has just landed with a message that the hook refused."""
        refused, self._refused = self._refused, {}
        for commit, (task, said) in refused.items():
            if self._repo.is_ancestor(commit, tip):
                subject = self._repo.subject(commit)
                self._warn(
                    f'{commit[:9]} "{subject}" passed the gate and landed, but the {NAME} hook '
                    f"refuses its message. Reword or squash it when you merge. It said: {said}",
                    task,
                )

    def _warn(self, text: str, task: str | None = None) -> None:
        self._state.journal.add(Noted(text=text, warning=True, task=task))

    def _forms(
        self, convention: Convention, draft: Draft, trailers: Mapping[str, str]
    ) -> dict[str, Convention]:
        """Maps each different way to write the message to its convention, the likeliest first."""
        forms: dict[str, Convention] = {}
        for each in _variants(convention) if self._hook else [convention]:
            subject, is_cut = write_subject(each, draft, self._branch.name)
            undone = draft.reverts and f"This reverts commit {draft.reverts}."
            body = "\n\n".join(filter(None, [undone, draft.title if is_cut else "", draft.body]))
            message = commit_message(subject, body, trailers, each.width, each.line_limit)
            forms.setdefault(message, each)
        return forms

    def _ask(self, messages: list[str]) -> tuple[int, Reading]:
        """Runs the hook on the messages in turn, and returns the accepted one's index and reading.

        If the hook accepts none, it returns those of the first.
        """
        if self._hook is None:
            return 0, Reading(ran=False)
        if messages[0] in self._answers:  # A batch that is split makes its commits again.
            return self._answers[messages[0]]
        saved = self._state.now.saved
        trial = HookTrial(hook=self._hook, messages=messages, ref=self._branch.ref)
        job = SensorJob(commit=saved.tip, sensors={}, setup=saved.proven.setup, hook=trial)
        readings = list(self._measure(job).values()) or [Reading(ran=False)]
        answer = (len(readings) - 1, readings[-1]) if readings[-1].ok else (0, readings[0])
        if answer[1].ran:
            self._answers = dict(list(self._answers.items())[1 - KEPT_ANSWERS :])
            self._answers[messages[0]] = answer
        elif answer[1].seconds >= SECONDS:
            self._hook = None
            self._hook_trouble = answer[1].output
            self._warn(f"The {NAME} hook is not asked again in this run. {self._hook_trouble}")
        return answer

    def _as_edited(self, message: str, edited: str) -> str:
        """Returns the message with the hook's edits, such as a Change-Id, if they forge nothing.

        Agents can change a committed hook, so only the user's own may speak for a person.
        """
        is_committed = self._hook is None or self._hook.is_committed
        guarded = [_OWN_TRAILER, *([_PERSON_TRAILER] if is_committed else [])]
        is_true = all(each.findall(edited) == each.findall(message) for each in guarded)
        if not (is_true and edited.strip() and len(edited) <= len(message) + 2000):
            return message
        subject, (new_subject, _, rest) = message.partition("\n")[0], edited.partition("\n")
        # A hook may add the branch's ticket without looking whether it is there already.
        ticket = find_ticket(self.learn(), subject).lower()
        is_doubled = ticket and new_subject.lower().count(ticket) > subject.lower().count(ticket)
        return f"{subject}\n{rest}" if is_doubled else edited


def _variants(convention: Convention) -> Iterator[Convention]:
    """Yields the convention, and then the stricter ones that hooks commonly ask for."""
    typed = Convention(label="type", case="lower", no_full_stop=True)
    basic = {"types": ["feat", "fix", "chore"], "only_these_types": True}
    short = {"subject_limit": 50, "line_limit": 72, "no_full_stop": True}
    bases = [convention] if convention.label == "type" else [convention, typed]
    yield from bases
    for base in bases:
        other_case = {"case": "never-upper" if base.case == "upper" else "upper"}
        changes: list[Mapping[str, object]] = [basic, {"scope": "always"}, other_case]
        changes += [{**short, "subject_limit": 72}, short, {**basic, **short, "scope": "always"}]
        yield from (base.model_copy(update=change) for change in changes)
