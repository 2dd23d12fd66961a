"""One plan, three ways: COLONY_PEER=path/to/agent-colonies python -m benchmarks.peer

The real Codex CLI works against the scripted model, which thinks for 5 s a turn. COLONY_PEER is a
checkout of the shell tool; without it, eight workers are compared with one. The shell tool mostly
sleeps, so it runs while Colony's two runs take turns.
"""

import json
import os
import shlex
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.bench import scratch
from tests.support.clis import cli_environment
from tests.support.colonies import COLONY
from tests.support.model import Model, say, shell
from tests.support.repos import git, make_repo, write

TASKS = 24
THINKING = 5
BRANCH = "colony/parts"
FILES = {
    "goal.md": "# Parts\n",
    ".gitignore": "__pycache__/\n",
    "base.py": "ONE = 1\n",
    "test_base.py": "from base import ONE\n\ndef test_one():\n    assert ONE == 1\n",
}
PLAN = {
    "project": "parts",
    "branchName": BRANCH,
    "goalFile": "goal.md",
    "tasks": [
        {"id": f"T-{n:03}", "title": f"Part {n}", "status": "open", "subtasks": [], "votes": []}
        for n in range(1, TASKS + 1)
    ],
    "metadata": {"totalIterations": 0, "iterationLog": []},
}
WORK = r"""
n=${task#T-}
echo "NAME = '$n'" > part_$n.py
printf 'from part_%s import NAME\n\ndef test_name():\n    assert NAME == "%s"\n' $n $n > test_$n.py
"""
OUR_TURN = f"""case $COLONY_ROLE in
implementer) task=$COLONY_TASK {WORK} colony plan update $task --status done ;;
validator) colony plan verdict pass 'It works. Not checked: nothing' ;;
esac"""


def their_turn(peer):
    """There, the agent also picks, claims and commits."""
    plan = shlex.quote(str(peer / "plan.sh"))
    return f"""[ $COLONY_ROLE = implementer ] || exit 0
task=$(jq -r 'first(.tasks[] | select(.status == "open")).id' "$COLONY_PLAN_FILE")
bash {plan} claim $task {WORK}
git add '*.py' && git commit -qm $task && bash {plan} update $task --status done"""


def timed(folder, label, command, turn):
    project = make_repo(folder / "project", FILES)
    write(project, {"agent-colony/plan.json": json.dumps(PLAN)})
    if command[: len(COLONY)] != COLONY:
        git(project, "switch", "-qc", BRANCH)
    steps = [shell(turn, delay=THINKING), say("Done.")]
    with Model(lambda request: request.play(steps)) as model:
        env = cli_environment(folder / "home", model.url)
        started = time.monotonic()
        done = subprocess.run(
            command, cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        seconds = time.monotonic() - started
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert git(project, "ls-tree", "--name-only", BRANCH).count("part_") == TASKS
    log = json.loads((project / "agent-colony/plan.json").read_text())["metadata"]["iterationLog"]
    roles = dict(Counter(entry["role"] for entry in log))
    load = os.getloadavg()[0]
    print(f"{label}: {seconds:.1f} s, {len(log)} turns {roles}, load {load:.1f}", flush=True)
    return seconds


def ours(folder, workers):
    command = [*COLONY, "build", "--agent", "codex", "--workers", str(workers)]
    return timed(folder / str(workers), f"--workers {workers}", command, OUR_TURN)


def theirs(folder, peer):
    command = ["bash", peer / "colony-build.sh", "--review-every", "3"]
    return timed(folder / "peer", "The shell tool", command, their_turn(peer))


def main():
    peer = os.environ.get("COLONY_PEER")
    with scratch() as folder, ThreadPoolExecutor() as threads:
        other = peer and threads.submit(theirs, folder, Path(peer).resolve())
        eight, one = ours(folder, 8), ours(folder, 1)
        print(f"Eight workers: {one / eight:.1f}x sooner than one")
        if other:
            print(f"Eight workers: {other.result() / eight:.1f}x sooner than it (target 6x)")
            print(f"One worker: {other.result() / one:.2f}x sooner than it (target 1x)")


if __name__ == "__main__":
    main()
