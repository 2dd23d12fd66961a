"""Times `colony plan import` on generated files of each structured format, as whole processes."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = (500, 5_000)


def taskmaster(count: int) -> str:
    subtasks = [{"id": n, "title": "Part", "status": "pending"} for n in range(3)]
    tasks = [
        {"id": n, "title": f"Step {n}", "dependencies": [n - 1] if n else [], "subtasks": subtasks}
        for n in range(count)
    ]
    return json.dumps({"master": {"tasks": tasks}})


def spec_kit(count: int) -> str:
    return "# Tasks: Shop\n" + "".join(
        f"## Phase {n // 10}\n" * (n % 10 == 0) + f"- [ ] T{n} {'[P] ' * (n % 4 < 2)}Step {n}\n"
        for n in range(count)
    )


def kiro(count: int) -> str:
    return "".join(
        f"- [ ] {n}.{part} Step {n}\n" for n in range(count) for part in ("", "1", "2", "3")
    )


def ralphex(count: int) -> str:
    return "".join(f"### Task {n}: Step {n}\n" + "- [ ] Part\n" * 3 for n in range(count))


def cpu_seconds(text: str, count: int) -> float:
    """Returns the processor time of importing the text into a new repository."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        Path(folder, "tasks").write_text(text)
        before = os.times()
        command = [sys.executable, "-m", "colony", "plan", "import", "tasks"]
        said = subprocess.check_output(command, cwd=folder, text=True)
        after = os.times()
    assert f"Imported {count:,} tasks" in said, said
    return sum(after[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    for write in (taskmaster, spec_kit, kiro, ralphex):
        times = (f"{size:,} tasks {cpu_seconds(write(size), size):.1f} s" for size in SIZES)
        print(write.__name__, *times, sep="\t")
