"""Made-up nights, written through the real journal and plan store: calm, troubled and large."""

import hashlib
import json
import subprocess
import time
from itertools import pairwise

from colony.journal.events import (
    BreakerMoved,
    BreakerState,
    Decided,
    Evidence,
    Measured,
    Noted,
    Regressed,
    RunEnded,
    RunStarted,
    SensorState,
    Step,
    TurnEnded,
    TurnStarted,
    Usage,
    Waited,
)
from colony.journal.store import Journal
from colony.paths import PLAN, ProjectPaths
from colony.plan import models as m
from colony.plan.store import PlanStore
from tests.support.repos import git, make_repo

BRANCH = "colony/ledger"
GATE = ("breaker", "policy", "oscillation", "merge", "sensors", "baseline", "land")
TITLES = (
    "Parse bank statements from CSV",
    "Store transactions in SQLite",
    "Match transfers between accounts",
    "Categorise spending by rules",
    "Print a monthly summary",
    "Export a year as JSON",
)


def digest(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


def with_commits(checkout, count):
    """Makes a repository whose branch has a real commit for each landing of the night to come."""
    make_repo(checkout, {"goal.md": "Keep a household ledger.\n"})
    stream = [f"reset refs/heads/{BRANCH}\nfrom refs/heads/main\n"]
    for n in range(count):
        stream.append(f"commit refs/heads/{BRANCH}\ncommitter T <t@t.invalid> {n} +0000\ndata 0\n")
        files = {
            f"ledger/{n // 100}/part_{n}.py": "def total_{0}(rows):\n    return sum(rows) + {1}\n",
            f"tests/{n // 100}/test_{n}.py": "def test_{0}():\n    assert total_{0}([]) == {1}\n",
        }
        for path, form in files.items():
            text = "\n\n".join(form.format(part, n) for part in range(12))
            stream.append(f"M 644 inline {path}\ndata {len(text)}\n{text}\n")
    importing = ["git", "fast-import", "--quiet"]
    subprocess.run(importing, cwd=checkout, input="".join(stream), text=True, check=True)
    git(checkout, "update-ref", "refs/colony/p1/tip", BRANCH)
    return checkout


class Night:
    """Writes events with a clock of its own; `save` then writes the plan.

    Its commits are made up, unless the checkout was made by `with_commits`.
    """

    def __init__(self, checkout, workers=1, agent="claude"):
        if not (checkout / ".git").exists():
            make_repo(checkout, {"goal.md": "Keep a household ledger.\n"})
        self.paths = ProjectPaths(checkout, checkout / ".git", checkout / PLAN)
        self.journal = Journal(self.paths.state, create=True)
        self.plan = m.Plan(project="ledger", branch_name=BRANCH, id="p1", tasks=[])
        self.workers, self.agent = workers, agent
        self.now = time.mktime((2026, 3, 9, 23, 0, 0, 0, 0, -1))
        self.iteration, self.passed, self.coverage, self.tip = 0, 40, 71.0, digest("start")
        self.red, self.flaky, self.slow = [], [], False
        self.following = {}
        if (checkout / ".git/refs/heads" / BRANCH).exists():
            commits = git(checkout, "rev-list", "--reverse", BRANCH).split()
            self.following = dict(pairwise(commits))
            self.tip, self.plan.base_branch = commits[0], "main"

    def add(self, event, at=None):
        event.at = self.now if at is None else at
        return self.journal.add(event)

    def start(self, **fields):
        self.journal.run += 1
        known = {"branch": self.plan.branch_name, "tip": self.tip, "goal": "goal.md"}
        known |= {"agent": self.agent, "workers": self.workers, "sandboxed": True}
        self.add(RunStarted(**known | fields))
        self.measure()

    def end(self, outcome, reason, **fields):
        self.now += 20
        self.add(RunEnded(outcome=outcome, reason=reason, tip=self.tip, **fields))

    def save(self):
        self.journal.close()
        self.paths.folder.mkdir(exist_ok=True)
        PlanStore(self.paths).create(self.plan)
        return self.paths

    def sensors(self):
        share = self.passed / (self.passed + len(self.red))
        tests = {"passed": self.passed, "failed": len(self.red), "skipped": 1, "score": share}
        coverage = {"value": self.coverage, "target": 90, "score": min(self.coverage / 90, 1)}
        browser = {"result": "failed" if self.slow else "held", "score": 0 if self.slow else 1}
        return [
            SensorState(
                name="tests",
                kind="junit",
                result="held",
                red=self.red,
                flaky=self.flaky,
                weight=2,
                **tests,
            ),
            SensorState(name="coverage", kind="number", result="held", **coverage),
            SensorState(name="end-to-end", kind="exit", when="watch", **browser),
        ]

    def measure(self):
        sensors = self.sensors()
        score = sum(s.score * s.weight for s in sensors) / sum(s.weight for s in sensors)
        self.add(Measured(commit=self.tip, score=score, sensors=sensors))

    def task(self, title, after=(), **fields):
        id = f"T-{len(self.plan.tasks) + 1:03}"
        self.plan.tasks.append(
            m.Task(id=id, title=title, depends_on=[t.id for t in after], **fields)
        )
        return self.plan.tasks[-1]

    def turn(self, role, task=None, minutes=18, ending="finished", **fields):
        self.iteration += role != "bootstrap"
        known = {"iteration": self.iteration, "role": role, "task": task and task.id}
        known |= {"slot": self.iteration % self.workers, "agent": self.agent}
        self.now += 30
        self.add(TurnStarted(title=task.title if task else "", **known))
        usage = Usage(input_tokens=41_000 * minutes, output_tokens=900 * minutes, cost=minutes / 10)
        said = {"usage": usage, "summary": "Done, with tests.", "commit": digest(self.iteration)}
        ended = TurnEnded(seconds=60 * minutes, ending=ending, **known, **said | fields)
        self.now += 60 * minutes
        return self.add(ended)

    def change(self, task, **fields):
        known = {"iteration": self.iteration, "role": "implementer", "task": task.id}
        known |= {"title": task.title, "commit": digest(self.iteration)}
        return m.Change(**known | fields)

    def decide(self, change, result, reason="", **fields):
        self.now += 45
        reached = GATE if result == "landed" else GATE[:-1]
        steps = [
            Step(name=name, passed=result == "landed" or name != "baseline") for name in reached
        ]
        return self.add(Decided(change=change, result=result, reason=reason, steps=steps, **fields))

    def land(self, task, change=None, tests=6):
        before, parent = self.sensors(), self.tip
        self.passed, self.coverage = self.passed + tests, min(self.coverage + 2.5, 93)
        self.tip = self.following.get(self.tip) or digest(self.tip)
        self.decide(
            change or self.change(task),
            "landed",
            commit=self.tip,
            tip=self.tip,
            parent=parent,
            files=["ledger/core.py", "tests/test_core.py"],
            added=30 * tests + 14,
            removed=2 * tests,
            tests_added=tests,
            before=before,
            after=self.sensors(),
        )
        self.measure()
        task.status, task.done = (
            "done",
            m.Done(by="landing", commit=self.tip, iteration=self.iteration),
        )

    def hold(self, task, holds, note):
        change = self.change(task, note=note)
        self.decide(change, "held", "A second opinion is needed.", holds=holds)
        return change.model_copy(update={"holds": holds})

    def transcript(self, *entries):
        path = self.paths.transcript(self.iteration)
        path.parent.mkdir(exist_ok=True)
        lines = (json.dumps({"at": self.now, "kind": kind, "text": text}) for kind, text in entries)
        path.write_text("\n".join(lines) + "\n")


def calm(checkout):
    """Six tasks land, and the validator passes the result."""
    night = Night(checkout)
    night.start()
    night.turn("bootstrap", minutes=4)
    tasks = []
    for number, title in enumerate(TITLES):
        tasks.append(night.task(title, after=tasks[number // 2 :][:1]))
        night.turn("implementer", tasks[-1], minutes=14 + 5 * (number % 3))
        night.transcript(("command", "pytest -q"), ("output", "46 passed"), ("message", "Done."))
        night.land(tasks[-1], tests=3 + number * 5 % 7)
        if number % 2:
            night.turn("reviewer", minutes=5)
    evidence = (
        "Imported three sample statements and compared each monthly total with the goal's table."
        "\nNot checked: statements in currencies other than euros."
    )
    night.turn("validator", minutes=12, verdict=m.Verdict(passed=True, evidence=evidence))
    night.end("complete", "The validator passed the goal, and every sensor holds.")
    return night.save()


def troubled(checkout, say=str):
    """One of everything that can go wrong. `say` rewrites each text that an agent or user wrote."""
    night = Night(checkout, workers=3, agent="claude")
    night.plan.project = say("ledger")
    night.red = [
        say("tests/test_dates.py::test_leap_day"),
        "tests/test_dates.py::test_week[2021-W53]",
    ]
    night.start()
    night.add(Noted(text=say("Agents will not see what is not committed: notes.md."), warning=True))
    parse, store, match, rules, summary, export = (night.task(say(title)) for title in TITLES)
    store.depends_on, match.depends_on = [parse.id], [store.id]
    rules.depends_on, export.depends_on = [store.id], [store.id]
    _refused_then_landed(night, parse, say)
    _approved(night, store, say)
    _limit(night, match, say)
    _reverted(night, match, say)
    _stuck(night, rules, summary, say)
    night.turn("implementer", export, minutes=21)
    gone = m.Hold(
        kind="test-gone",
        subject=say("tests/test_export.py::test_empty_year"),
        detail=say("It passed on the parent, and no longer runs."),
    )
    night.plan.queue.append(night.hold(export, [gone], say("An empty year is now an error.")))
    export.status = "in-progress"
    against = [
        m.Vote(iteration=n, role="reviewer", value=-1, reason=say(why))
        for n, why in ((4, "The goal asks for no colours."), (7, "Out of scope."))
    ]
    night.task(say("Add a colour theme"), votes=against)
    night.task(say("Chart each category by month"), after=[rules])
    evidence = say(
        "Transfers are counted twice. Not checked: the JSON export, which has not landed."
    )
    night.turn("validator", minutes=9, verdict=m.Verdict(passed=False, evidence=evidence))
    catch_up = "git merge --ff-only refs/colony/p1/tip"
    night.end(
        "needs-person", say("3 tasks are blocked, and nothing else is ready."), catch_up=catch_up
    )
    return night.save()


def _refused_then_landed(night, task, say):
    night.turn("implementer", task, minutes=22)
    night.decide(
        night.change(task),
        "refused",
        say("tests/test_money.py::test_rounding passed before and fails now: assert 10.01 == 10.0"),
    )
    night.turn("implementer", task, minutes=11, summary=say("Rounded half to even."))
    night.transcript(("message", say("Rounding is fixed.")), ("output", say("48 passed")))
    night.flaky = [say("tests/test_sync.py::test_retry")]
    night.land(task, tests=8)


def _approved(night, task, say):
    night.turn("implementer", task, minutes=26)
    diff = "-    assert total == 12.5\n+    assert total == Decimal('12.50')"
    hold = m.Hold(
        kind="expectation-changed", subject=say("tests/test_store.py::test_total"), detail=say(diff)
    )
    change = night.hold(task, [hold], say("Amounts are decimals now, as the goal requires."))
    reason = say("The goal forbids floats for money, and the value is the same.")
    night.turn("reviewer", task, minutes=4, verdict=m.Verdict(passed=True, evidence=reason))
    change.approval = m.Approval(iteration=night.iteration, role="reviewer", reason=reason)
    night.land(task, change)


def _limit(night, task, say):
    night.turn("implementer", task, minutes=3, ending="usage-limit", usage=Usage())
    night.add(
        Waited(agent="claude", until=night.now + 5400, reason=say("The 5-hour limit is used up."))
    )
    night.now += 5400


def _reverted(night, task, say):
    night.turn("implementer", task, minutes=24)
    night.land(task, tests=4)
    landed, night.slow = night.tip, True
    night.now += 600
    night.measure()
    why = say("Importing a second statement never ends.")
    proof = [Evidence(name="reproduced on it and not on its parent", points=0.9)]
    night.add(
        Regressed(
            sensors=["end-to-end"],
            detail=why,
            action="revert",
            score=0.9,
            evidence=proof,
            commit=landed,
            task=task.id,
        )
    )
    night.add(BreakerMoved(state="open", cause="health", reason="Health fell by 0.25."))
    night.now += 500
    night.tip, night.slow, night.passed = digest(night.tip), False, night.passed - 4
    revert = night.change(task, kind="revert", role="colony", commit=landed, note=why)
    night.decide(revert, "landed", commit=night.tip, tip=night.tip)
    night.measure()
    half_open = {"state": "half-open", "reason": "All sensors hold again."}
    night.add(BreakerMoved(**half_open))
    night.journal.save("breaker", BreakerState(**half_open))
    task.status, task.done, task.must_pass = "open", None, ["end-to-end"]


def _stuck(night, failing, asking, say):
    for ending in ("timeout", "crashed", "timeout"):
        night.turn("implementer", failing, minutes=25, ending=ending, detail=say("No result came."))
    failing.status = asking.status = "blocked"
    failing.blocked = m.Blocked(
        cause="attempts", reason=say("Three attempts failed; the last ran out of time.")
    )
    night.turn("implementer", asking, minutes=6)
    asking.blocked = m.Blocked(
        cause="question", reason=say("Does a month start on the 1st, or on pay day?")
    )
    asking.comments.append(
        m.Comment(
            iteration=night.iteration, role="implementer", message=say("The goal does not say.")
        )
    )


def large(checkout, tasks=5000):
    """Two iterations a task, with texts as long as real ones: about 11 MB of plan for 5,000."""
    night = Night(checkout, workers=8)
    prose = "Read the rows, check each against the schema and report the first bad line. "
    with night.journal.together():
        night.start()
        for number in range(tasks):
            task = night.task(
                f"{TITLES[number % len(TITLES)]}, part {number}",
                after=night.plan.tasks[-2:-1],
                description=prose * 4,
                subtasks=[m.Subtask(description=prose, done=True) for _ in range(3)],
                votes=[
                    m.Vote(iteration=n, role="implementer", value=1, reason=prose) for n in (1, 2)
                ],
                comments=[m.Comment(iteration=number, role="implementer", message=prose * 2)],
            )
            night.turn("implementer", task, minutes=2, summary=prose * 8)
            change = None
            if number % 4:
                if number % 4 == 1:
                    night.decide(night.change(task), "refused", prose * 4)
                night.turn("implementer", task, minutes=1, summary=prose * 8)
            else:
                hold = m.Hold(
                    kind="expectation-changed", subject=f"test_{number}", detail=prose * 2
                )
                change = night.hold(task, [hold], prose * 8)
                night.turn(
                    "reviewer", task, minutes=1, verdict=m.Verdict(passed=True, evidence=prose)
                )
                change.approval = m.Approval(
                    iteration=night.iteration, role="reviewer", reason=prose
                )
            if number % 100 == 99:
                task.status, task.blocked = "blocked", m.Blocked(cause="attempts", reason=prose)
            else:
                night.land(task, change or night.change(task, note=prose * 8))
        night.end("needs-person", "Some tasks are blocked.")
    night.plan.metadata.iteration_log = [
        m.LogEntry(iteration=n + 1, role="implementer", task_worked=f"T-{n // 2 + 1:03}")
        for n in range(night.iteration)
    ]
    return night.save()
