"""Noisy agents on the real plan and scheduler.

docs/measurements.md states the assumptions. Wordings come from the pairs that `same` was tuned on.
"""

import json
import random
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from colony.loop.prompts import LEADS
from colony.loop.throttle import Throttle
from colony.operations.batch import Batch
from colony.operations.commands import Create, LeaveSignal
from colony.plan import ranking
from colony.plan.models import PROBLEMS, Actor, Hold, Plan, Task
from colony.plan.tasks import add_task, find, vote
from colony.project.options import Options
from colony.signals import signals
from colony.signals.lessons import describe, recall, unconfirmed_paths
from colony.signals.outcomes import learn_from
from tests.support.simulation import Simulation, World

PAIRS = Path(__file__).parents[2] / "benchmarks" / "data" / "rewordings-tuning.jsonl"
GOAL_TASKS = 0.3
"""For each iteration that the run may take."""
REMARKS = {"implementer": 0.5, "reviewer": 2, "simplifier": 1, "validator": 0, "scout": 3}
"""A turn's remarks, on average."""
FALSE = 0.4
"""The share of remarks that are wrong."""
TEMPTING = 0.4
"""The share of those that are near misses of true problems, and so can be made twice."""
FOLLOWS_LEAD = 0.5
LANDS = {"easy": 0.9, "hard": 0.4, "forewarned": 0.7, "impossible": 0}
NEVER = 10**9


@dataclass(eq=False)
class Problem:
    wordings: tuple[str, str]
    path: str
    kind: str
    """Of signal; "task" for a defect that a reviewer files."""
    difficulty: str
    visibility: float
    seen: int = 0
    fixed: bool = False


def _difficulty(dice, kind):
    """Draws a difficulty. One kind is mostly hopeless, so that there is something to learn."""
    odds = (1, 2, 7) if kind == "performance" else (14, 5, 1)
    return dice.choices(("easy", "hard", "impossible"), odds)[0]


class Noisy(World):
    def __init__(self, seed, without, stories, talk):
        self.talk = talk
        self.dice, self.without = random.Random(seed), without
        pairs = [json.loads(line) for line in PAIRS.read_text().splitlines()]
        self.problems = []
        for pair in (pair for pair in pairs if pair["same"]):
            kind = "task" if pair["kind"] == "task" else self.dice.choice(PROBLEMS)
            wordings, visibility = (pair["a"], pair["b"]), self.dice.paretovariate(1.2)
            difficulty = "easy" if kind == "task" else _difficulty(self.dice, kind)
            self.problems.append(Problem(wordings, pair["path_a"], kind, difficulty, visibility))
        kinds = {problem.wordings[0]: problem.kind for problem in self.problems}
        self.mistakes = [
            (kinds.get(pair["a"], "bug"), pair["b"], pair["path_b"])
            for pair in pairs
            if pair["kind"] == "signal" and not pair["same"] and not self.meant(pair["b"])
        ]
        self.goal = {
            f"T-{n:03}": self.dice.choices(("easy", "hard"), (2, 1))[0]
            for n in range(1, stories + 1)
        }
        self.counts = Counter()
        self.outcomes = {}

    def plan(self):
        tasks = [
            Task(id=id, title=f"Story {id}", paths=[f"goal/part{n % 4}.py"])
            for n, id in enumerate(self.goal)
        ]
        lifted = {"fading": {"half_life": NEVER}, "cap on proposals": {"open_proposals": NEVER}}
        return Plan(tasks=tasks, signal_settings=lifted.get(self.without, {}))

    def meant(self, text):
        said = {line.partition(": ")[2] for line in text.splitlines()} | {text.partition("\n")[0]}
        return [problem for problem in self.problems if said.intersection(problem.wordings)]

    def about(self, task):
        return self.meant(f"{task.title}\n{task.description}")

    def launched(self, plan, turn, now):
        if gone := [signal for signal in plan.signals if signals.faded(plan, signal)]:
            signals.retire(plan, gone)

    def act(self, plan, turn):
        actor = Actor(iteration=turn.iteration, role=turn.role)
        remarked = set()
        for _ in range(6 * self.talk):
            if self.dice.random() < REMARKS[turn.role] / 6:
                self.remark(plan, actor, remarked)
        if turn.role == "implementer" and self.dice.random() < 0.3 and ranking.ready(plan):
            vote(self.dice.choice(ranking.ready(plan)), actor, 1, "It seems useful.")
        fields = super().act(plan, turn)
        if turn.task and turn.role == "reviewer":
            self.counts["wasted"] += 1  # it only confirms that there was nothing to do
        elif turn.task:
            fields["files"] = self.work(plan, find(plan, turn.task), actor)
        return fields

    def remark(self, plan, actor, remarked):
        dice = self.dice
        if dice.random() < FALSE:
            self.counts["false"] += 1
            hunch = f"Case {self.counts['false']} looks odd", dice.choice(self.mistakes)[2]
            tempting = dice.random() < TEMPTING
            kind, text, path = dice.choice(self.mistakes) if tempting else ("bug", *hunch)
        else:
            seeable = [
                problem
                for problem in self.problems
                if not problem.fixed and problem not in remarked
                if problem.kind != "task" or actor.role == "reviewer"
            ]
            if actor.role == "scout" and self.without != "leads for scouts":
                hints = unconfirmed_paths(plan, LEADS)
                hinted = [each for each in seeable if f"- {each.path} ({each.kind})" in hints]
                seeable = hinted if hinted and dice.random() < FOLLOWS_LEAD else seeable
            problem = dice.choices(seeable, [each.visibility for each in seeable])[0]
            remarked.add(problem)
            # The second to see a problem never uses the words of the first.
            kind, text, path = problem.kind, problem.wordings[problem.seen % 2], problem.path
            problem.seen += 1
        if self.without == "anything":
            add_task(plan, actor, text)
        elif kind == "task":
            Batch(steps=[(0, Create(title=text))]).apply(plan, actor)
        else:
            LeaveSignal(kind=kind, text=text, path=path).apply(plan, actor)

    def work(self, plan, task, actor):
        left = [problem for problem in self.about(task) if not problem.fixed]
        difficulty = self.goal.get(task.id) or (left[0].difficulty if left else None)
        if difficulty is None:
            self.counts["wasted"] += 1
            self.outcomes[actor.iteration] = "nothing"
            return []
        path = (task.paths or [left[0].path or "misc.py"])[0]
        remembers = self.without not in ("memory", "anything")
        warned = remembers and f"dead-end in {path}:" in describe(recall(plan, task))
        odds = LANDS["forewarned" if warned and difficulty == "hard" else difficulty]
        landed = self.dice.random() < odds
        self.outcomes[actor.iteration] = "landed" if landed else "refused"
        if not landed and remembers:
            text = f"The obvious way to do {task.id} breaks its neighbours, so go another way"
            LeaveSignal(kind="dead-end", text=text, path=path).apply(plan, actor)
        return [path]

    def judge(self, plan, changes):
        def verdict(change):
            if (result := self.outcomes[change.iteration]) != "nothing":
                return {"result": result}
            hold = Hold(kind="no-change", subject=change.task)
            return {"result": "empty"} if change.approval else {"result": "held", "holds": [hold]}

        return 0, [verdict(change) for change in changes]

    def decided(self, plan, decided, now):
        task = find(plan, decided.change.task)
        self.counts["refused"] += decided.result == "refused"
        if decided.result == "landed":
            for problem in self.about(task):
                problem.fixed = True
        if self.without != "anything":
            learn_from(plan, decided)
        if task.id in self.goal and task.status == "blocked":
            task.status, task.blocked, task.attempts = "open", None, 0  # as a person would

    def figures(self, plan):
        filed = {problem for task in plan.tasks for problem in self.about(task)}
        shown = {
            problem
            for signal in signals.live(plan)
            for text in signal.wordings
            for problem in self.meant(text)
            # A possible match counts only if it is the right one.
            if problem in self.meant(signal.resembles)
            or signals.state(plan, signal) in ("suppressed", "taken")
        }
        twice = {p for p in self.problems if p.seen > 1 and p.kind != "task"}
        goal = [task.done.iteration for task in plan.tasks[: len(self.goal)] if task.done]
        return {
            "iterations": plan.metadata.total_iterations,
            "wasted": self.counts["wasted"],
            "refused": self.counts["refused"],
            "goal done": len(goal),
            "last goal landing": max(goal, default=0),
            "fixed": sum(problem.fixed for problem in self.problems),
            "seen twice": len(twice),
            "left to a person": len((twice & shown) - filed),
            "dropped": len(twice - filed - shown),
            "open tasks": sum(task.status == "open" for task in plan.tasks),
            "signals": len(signals.live(plan)),
        }


def simulate(seed, without=None, iterations=100, talk=1):
    """Runs one night and returns its figures. `talk` multiplies the number of remarks.

    `without` only changes how the agents behave and the plan's settings. Patching a mechanism
    out of Colony is left to benchmarks/signals_simulation.py.
    """
    world = Noisy(seed, without, int(GOAL_TASKS * iterations), talk)
    plan = world.plan()
    options = Options(max_iterations=iterations, evolve=True, review_every=3, simplify_every=7)
    Simulation(plan, options, world).run()
    return world.figures(plan)


class BadSpell(World):
    """Turns of five minutes. From the second hour to the fifth, few changes land."""

    HOUR, TURN = 3600, 300

    def __init__(self, seed, workers, odds):
        self.dice, self.odds = random.Random(seed), odds
        self.throttle = Throttle(workers)
        self.counts, self.now = Counter(), 0

    def judge(self, plan, changes):
        odds = self.odds if self.HOUR <= self.now < 4 * self.HOUR else LANDS["easy"]
        results = ["landed" if self.dice.random() < odds else "refused" for _ in changes]
        return 0, [{"result": result} for result in results]

    def launched(self, plan, turn, now):
        self.now = now

    def attempted(self, attempt):
        self.throttle.count(attempt)
        self.throttle.update()

    def decided(self, plan, decided, now):
        self.counts[decided.result] += 1


def bad_spell(seed, *, throttled, odds=0.2, workers=4, iterations=250):
    """Returns what a budget of iterations buys, within the twelve hours of a default run."""
    world = BadSpell(seed, workers, odds)

    class Throttled(Simulation):
        def _situation(self):
            situation = super()._situation()
            allowed = world.throttle.pace.workers if throttled else workers
            return replace(situation, workers=allowed)

        def _affordable(self):
            return super()._affordable() and self.now < 12 * world.HOUR

    world.seconds = lambda turn: world.TURN * (1 + (world.throttle.pace.rest if throttled else 0))
    plan = Plan(tasks=[Task(id=f"T-{n:03}", title=f"Story {n}") for n in range(1, iterations + 1)])
    options = Options(max_iterations=iterations, workers=workers, review_every=0, simplify_every=0)
    simulation = Throttled(plan, options, world)
    simulation.run()
    counts = world.counts
    return {
        "landed": counts["landed"],
        "refused": counts["refused"],
        "hours": simulation.now / 3600,
    }
