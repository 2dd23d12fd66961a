"""Times commands on a plan with 10,000 signals, and long batches.

Run `python -m benchmarks.signals_speed`.
"""

import random
import resource
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.plan_calls import make_store, python
from colony.operations.batch import Batch
from colony.operations.commands import Create, LeaveSignal, Update
from colony.plan.models import LESSONS, PROBLEMS, Actor, Outsider, Plan
from colony.signals.lessons import MEMORY, describe, recall

SIGNALS = 10_000
ROUNDS = 3
COMMANDS = [
    ["plan", "summary"],
    ["zones"],
    ["triage"],
    ["explain", "src/part1"],
    ["plan", "health"],
    ["plan", "signal", "bug", "The cache grows without a bound", "--path", "src/part1/file1.py"],
]
AGENT = Outsider(iteration=1, role="reviewer")


def sentence(dice):
    return " ".join(
        f"{dice.choice('bcdfg')}o{dice.choice('klmnp')}a{dice.choice('rtvwz')}" for _ in range(7)
    )


def signals(number):
    dice = random.Random(0)
    return [
        LeaveSignal(
            kind=dice.choice(PROBLEMS + LESSONS),
            text=f"{sentence(dice)} {n}",
            path=f"src/part{n % 200}/file{n % 7}.py",
        )
        for n in range(number)
    ]


def cpu_ms(command):
    """Returns the command's processor time, which other work on the machine hardly changes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def commands(folder):
    store = make_store(folder, 50)
    store.apply(signals(SIGNALS), AGENT)
    plan = store.read()
    rounds = [[cpu_ms(python(folder, "-m", "colony", *c)) for c in COMMANDS] for _ in range(ROUNDS)]
    times = {" ".join(c[:2]): median(each[n] for each in rounds) for n, c in enumerate(COMMANDS)}
    print(f"With {len(plan.signals):,} signals:")
    for name, took in times.items():
        print(f"  {name:18} {took:5.0f} ms, {took / times['plan summary']:.2f}x plan summary")
    lessons = describe(recall(plan, plan.tasks[0]))
    print(f"  A prompt gets {len(lessons.encode())} bytes of lessons; its budget is {MEMORY}.")


def batches():
    def creates(number):
        return [Create(title=f"Build part {n} of the product") for n in range(number)]

    def updates(number):
        chain = [Update(id=f"T-{n:03}", after=[f"T-{n + 1:03}"]) for n in range(1, number // 2)]
        return creates(number // 2) + chain

    cases = [
        ("create, by a person", creates, Actor()),
        ("create, by an agent", creates, AGENT),
        ("update --after", updates, Actor()),
        ("signal", signals, AGENT),
    ]
    for name, steps, actor in cases:
        took = []
        for number in (1250, 5000):
            batch = Batch.model_construct(steps=list(enumerate(steps(number), 1)))
            start = time.process_time()
            batch.apply(Plan(tasks=[]), actor)
            took.append(time.process_time() - start)
        print(f"{name:20} 5,000 lines: {took[1]:.2f} s, {took[1] / took[0]:.1f}x 1,250 lines")


if __name__ == "__main__":
    batches()
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch) / "project")
