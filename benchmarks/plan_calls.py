"""The time of a `colony plan` call, of the coordinator's writes, and of ranking.

Run `python benchmarks/plan_calls.py`. Commands take turns within each round, so that they see
the same load; each figure is a median.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from colony.operations.commands import AddComment
from colony.paths import ProjectPaths
from colony.plan.models import Actor, Comment, LogEntry, Plan, Subtask, Task, Vote
from colony.plan.ranking import ready
from colony.plan.store import PlanStore

ROUNDS = 15
CALLS = [
    ["summary"],
    ["summary", "--json"],
    ["show", "T-025"],
    ["comment", "T-025", "A remark."],
]
# The least that a command on these libraries does: validate one small model under a lock.
BARE = """
import filelock, pydantic, typer

class Note(pydantic.BaseModel):
    text: str

def main(text: str):
    with filelock.FileLock("bare.lock"):
        print(Note(text=text).model_dump_json())

typer.run(main)
"""


def make_task(number):
    return Task(
        id=f"T-{number:03}",
        title=f"Make part {number} of the product work from end to end",
        description="What a user should see, and how to tell that it works. " * 12,
        subtasks=[Subtask(description=f"Step {step}: write and test it") for step in range(4)],
        votes=[
            Vote(iteration=voter, role="implementer", value=1, reason="The goal needs this. " * 3)
            for voter in (1, 2)
        ],
        comments=[Comment(iteration=3, role="reviewer", message="Mind the empty case. " * 7)] * 2,
        status="done" if number % 3 == 0 else "open",
        created_by=Actor(role="bootstrap"),
        depends_on=[f"T-{number - 1:03}"] if number % 4 == 0 else [],
    )


def make_store(folder, tasks, log=0):
    folder.mkdir()
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    plan = Plan(tasks=[make_task(number) for number in range(1, tasks + 1)])
    plan.metadata.iteration_log = [
        LogEntry(iteration=n, role="implementer", task_worked="T-001", idle=False)
        for n in range(log)
    ]
    store = PlanStore(ProjectPaths(folder, folder / ".git", folder / "agent-colony" / "plan.json"))
    store.create(plan)
    return store


def medians(actions):
    times = {name: [] for name in actions}
    for _ in range(ROUNDS):
        for name, action in actions.items():
            start = time.perf_counter()
            action()
            times[name].append((time.perf_counter() - start) * 1000)
    return {name: statistics.median(values) for name, values in times.items()}


def python(folder, *arguments):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    command = [sys.executable, *arguments]
    return lambda: subprocess.run(
        command, cwd=folder, env=env, stdout=subprocess.DEVNULL, check=True
    )


def calls(root):
    make_store(root / "50", 50)
    large = make_store(root / "5000", 5000)
    actions = {"bare": python(root, "-c", BARE, "text")}
    for call in CALLS:
        for size in ("50", "5000"):
            actions[size, *call] = python(root / size, "-m", "colony", "plan", *call)
    times = medians(actions)
    print(f"Bare typer + pydantic + filelock command: {times['bare']:.0f} ms")
    print(f"5,000 tasks take {large.path.stat().st_size / 1e6:.1f} MB")
    for call in CALLS:
        small, big = times["50", *call], times["5000", *call]
        print(
            f"{' '.join(call):26} 50 tasks: {small:4.0f} ms, {small / times['bare']:.2f}x bare;"
            f" 5,000: {big:4.0f} ms, {big / small:.2f}x that"
        )
    plan = large.read()
    print(f"Ranking 5,000 tasks: {medians({'rank': lambda: ready(plan)})['rank']:.1f} ms")


def writes(root):
    for tasks, log in [(50, 0), (50, 2000), (2000, 0), (2000, 2000)]:
        store = make_store(root / f"run-{tasks}-{log}", tasks, log)

        def write(store=store):
            store.read()
            store.apply([AddComment(id="T-001", text="A remark.")], Actor())

        with store.guard(sandboxed=True):
            took = medians({"write": write})["write"]
        print(f"A write in a run, {tasks:,} tasks and {log:,} log entries: {took:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        calls(Path(scratch))
        writes(Path(scratch))
