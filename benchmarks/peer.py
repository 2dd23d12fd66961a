"""The same plan through Colony and its peers: python -m benchmarks.peer [--help]

The real Codex CLI works against the scripted model, which thinks for as long in every turn and
writes the same code for every tool. Each task adds a module and its test. In the shared workload it
also inserts a changelog line and appends an import to one index file.

A peer takes part if its variable is set. Each tool has its defaults, apart from the workers.

    COLONY_PEER            a checkout of the shell tool, github.com/tejasdc/agent-colonies
    COLONY_PEER_ORKESTRA   the `orkestra` command of orkestra-runtime 0.5.5, which needs Python 3.12
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.bench import scratch
from colony.journal.events import Decided, TurnEnded, TurnStarted
from colony.journal.store import Journal
from colony.paths import PLAN, ProjectPaths
from tests.support.clis import KEY, cli_environment
from tests.support.colonies import COLONY
from tests.support.model import Model, say, shell
from tests.support.repos import git, make_repo, write

WORKERS = 8
WORKLOADS = ("independent", "shared")
PEERS = {"orkestra": "COLONY_PEER_ORKESTRA", "shell": "COLONY_PEER"}
BRANCH = "colony/parts"
FILES = {
    "goal.md": "# Parts\n",
    ".gitignore": "__pycache__/\n.pytest_cache/\n.orkestra/\n",
    "CHANGELOG.md": "# Changelog\n\n## Unreleased\n\n## 1.0\n\n- The base.\n",
    "index.py": "import base\n",
    "base.py": "def one():\n    return 1\n",
    "test_base.py": "import index\n\n\ndef test_one():\n    assert index.base.one() == 1\n",
}
ADD_PART = r"""
n=${task#T-}
printf 'def name():\n    return "%s"\n' $n > part_$n.py
printf 'from part_%s import name\n\n\ndef test_name():\n    assert name() == "%s"\n' $n $n \
  > test_$n.py
"""
# It keeps both sides of a conflict, and adds only what is missing, so it serves any later turn too.
LIST_PART = r"""
edit() { text=$(awk "$2" $1) && printf '%s\n' "$text" > $1; }
for file in CHANGELOG.md index.py; do
  edit $file '/^[|][|][|]/ { base = 1 } /^===/ { base = 0 } !base && !/^(<<<|===|>>>)/'
done
grep -q "Part $n" CHANGELOG.md || edit CHANGELOG.md "1; /^## Unreleased/ { print \"- Part $n.\" }"
grep -q part_$n index.py || echo "import part_$n" >> index.py
"""
READ = "git log -p -5 | head -200"
ORKESTRA_SETTINGS = f"""\
version = 1
project = {{ name = "parts", spec_file = "goal.md" }}
agents.one = {{ adapter = "codex-cli", run_commands = true }}
agents.two = {{ adapter = "codex-cli", run_commands = true }}
director.agent = "one"
probes.mode = "off"
verify.commands = ["python -m pytest -q"]
policy.max_concurrency = {WORKERS}
"""


@dataclass(frozen=True)
class Result:
    seconds: float
    turns: int
    landed: int


class Trial:
    """One tool's run of one workload, in a repository and a home of its own."""

    def __init__(self, folder, model, workload, options):
        self.folder, self.model, self.think = folder, model, options.think
        self.shared = workload == "shared"
        self.work = ADD_PART + LIST_PART * self.shared
        self.tasks = [f"T-{n:03}" for n in range(1, options.tasks + 1)]
        self.project = make_repo(folder / "project", FILES)
        self.env = cli_environment(folder / "home", model.url)
        self.branch, self.notes, self.faults = BRANCH, [], []

    def turn(self, command, answer="Done."):
        """The steps of any turn: think, run one command, and answer."""
        return [shell(command, delay=self.think), say(answer)]

    def write_plan(self):
        """The plan that Colony and the shell tool both read."""
        empty = {"status": "open", "subtasks": [], "votes": []}
        plan = {
            "project": "parts",
            "branchName": BRANCH,
            "goalFile": "goal.md",
            "tasks": [{"id": id, "title": f"Part {id[2:]}", **empty} for id in self.tasks],
            "metadata": {"totalIterations": 0, "iterationLog": []},
        }
        write(self.project, {str(PLAN): json.dumps(plan)})

    def run(self, command, steps):
        """Runs the command, notes its time and turns, and returns what it printed.

        `steps` gives those of a turn from its prompt.
        """
        self.model.script = lambda request: request.play(steps(request.prompt))
        self.model.requests.clear()
        log, started = self.folder / "output.txt", time.monotonic()
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self.code = subprocess.call(command, cwd=self.project, env=self.env, **streams)
        self.seconds = time.monotonic() - started
        self.turns = sum(not request.results for request in self.model.requests)
        return log.read_text()

    def landed(self):
        """How many tasks are on the branch, whole and once. The branch's tests must pass."""
        tree = self.folder / "result"
        git(self.project, "worktree", "add", "--detach", str(tree), self.branch)
        pytest = [sys.executable, "-m", "pytest", "-q"]
        if subprocess.run(pytest, cwd=tree, env=self.env, capture_output=True).returncode:
            self.faults.append("the branch's tests fail")
        listed = (tree / "CHANGELOG.md").read_text() + (tree / "index.py").read_text()
        if "<<<" in listed:
            self.faults.append("conflict markers landed")
        return sum(
            all((tree / f"{kind}_{n}.py").exists() for kind in ("part", "test"))
            and listed.count(f"- Part {n}.") == listed.count(f"import part_{n}") == self.shared
            for n in (id[2:] for id in self.tasks)
        )


def run_colony(trial, workers):
    """Colony, which must land every task, prove it, and have it read."""
    turn = f"""case $COLONY_ROLE in
implementer) task=$COLONY_TASK {trial.work} colony plan update $task --status done ;;
validator) {READ}; colony plan verdict pass 'It works. Not checked: nothing' ;;
*) {READ} ;;
esac"""
    trial.write_plan()
    command = [*COLONY, "build", "--agent", "codex", "--workers", str(workers)]
    trial.run(command, lambda prompt: trial.turn(turn))
    project = trial.project
    with Journal(ProjectPaths(project, project / ".git", project / PLAN).state) as journal:
        starts, ends = journal.events(TurnStarted), journal.events(TurnEnded)
        landings = [each for each in journal.events(Decided) if each.result == "landed"]
    finished = {end.iteration for end in ends if end.ending == "finished"}
    given = {commit for start in starts if start.iteration in finished for commit in start.reads}
    seen = [each.change.noticing for each in landings]
    proven = sum(bool(noticing and noticing.extent == "all") for noticing in seen)
    read = sum(each.commit in given for each in landings)
    roles = Counter("follow-up" if end.continued else end.role for end in ends)
    trial.notes += [f"{proven} proven", f"{read} read", f"turns {dict(roles)}"]
    if trial.code or not proven == read == len(trial.tasks):
        trial.faults.append("not every task was landed, proven and read")


def run_shell_tool(trial):
    """The shell tool, whose agent also picks, claims and commits."""
    checkout = Path(os.environ[PEERS["shell"]]).resolve()
    plan = shlex.quote(str(checkout / "plan.sh"))
    turn = f"""[ $COLONY_ROLE = implementer ] || {{ {READ}; exit; }}
task=$(jq -r 'first(.tasks[] | select(.status == "open")).id' "$COLONY_PLAN_FILE")
bash {plan} claim $task {trial.work}
git add '*.py' CHANGELOG.md && git commit -qm $task && bash {plan} update $task --status done"""
    trial.write_plan()
    git(trial.project, "switch", "-qc", BRANCH)
    trial.run(["bash", checkout / "colony-build.sh"], lambda prompt: trial.turn(turn))


def run_orkestra(trial):
    """Orkestra, whose planning is not timed. After a conflict it does the task again."""
    orkestra, codex = Path(os.environ[PEERS["orkestra"]]).absolute(), trial.folder / "home/.codex"
    # It passes no key variable on, and asks Codex whether it is logged in.
    config = re.sub("env_key = .*", "", (codex / "config.toml").read_text())
    write(codex, {"config.toml": config, "auth.json": json.dumps({"OPENAI_API_KEY": KEY})})
    write(trial.project, {".orkestra/config.toml": ORKESTRA_SETTINGS})
    trial.env["TMPDIR"] = str(trial.folder / "tmp")
    (trial.folder / "tmp").mkdir()
    tasks = [
        {
            "task": {"key": id.lower(), "title": id, "kind": "implement"},
            "assignment": {"primary": author, "reviewers": [other], "fallbacks": [other]},
        }
        for n, id in enumerate(trial.tasks)
        for author, other in [("one", "two") if n % 2 else ("two", "one")]
    ]
    # Each request for JSON names a field of the answer. A task that is reassigned gets no further
    # attempts, so the director leaves it to a person.
    plans = {"suggested_changes": {}, '"tasks"': {"tasks": tasks}, "risks": {"summary": "Parts."}}
    rulings = {"escalate_to_human": {"escalate_to_human": True}, "severity": {"approve": True}}

    def answer(answers, prompt):
        return json.dumps(next(value for field, value in answers.items() if field in prompt))

    def steps(prompt):
        if task := re.search(r"^# Task: (T-\d+)", prompt, re.MULTILINE):
            return trial.turn(f"task={task[1]} {trial.work}")
        return trial.turn(READ, answer(rulings, prompt))

    planning = trial.run([orkestra, "plan"], lambda prompt: [say(answer(plans, prompt))])
    assert not trial.code and trial.tasks[-1].lower() in planning, planning
    trial.run([orkestra, "run"], steps)
    branches = git(trial.project, "branch", "--format=%(refname:short)").split()
    (trial.branch,) = (name for name in branches if name.endswith("/integration"))


TOOLS = {
    "colony": partial(run_colony, workers=WORKERS),
    "orkestra": run_orkestra,
    "colony-1": partial(run_colony, workers=1),
    "shell": run_shell_tool,
}
ONE_AT_A_TIME = ("colony-1", "shell")


def measure(folder, workload, tool, options):
    """Runs one tool on one workload, prints its line, and raises if its result is wrong."""
    with Model([]) as model:
        trial = Trial(folder / f"{workload}-{tool}", model, workload, options)
        TOOLS[tool](trial)
    result = Result(trial.seconds, trial.turns, trial.landed())
    facts = [f"{result.seconds:.1f} s", f"{result.turns} turns"]
    facts += [f"{result.landed} of {options.tasks} landed", *trial.notes, f"exit {trial.code}"]
    print(f"{workload}, {tool}: {', '.join(facts)}, load {os.getloadavg()[0]:.1f}", flush=True)
    assert result.landed and not trial.faults, f"{trial.faults}; see {trial.folder}/output.txt"
    return result


def compare(workload, results, tasks):
    """Prints how Colony's eight workers compare with each other run of the workload."""
    ours = results.pop("colony", None)
    for tool, theirs in results.items() if ours else ():
        ratios = (
            f"{theirs.seconds / ours.seconds:.2f}x sooner, "
            f"in {ours.turns / theirs.turns:.0%} of its turns"
        )
        verdict = ratios if theirs.landed == tasks else "no ratio, since it did not finish"
        print(f"{workload}, colony against {tool}: {verdict}")


def parse_options():
    present = [tool for tool in TOOLS if tool not in PEERS or os.environ.get(PEERS[tool])]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--tools", nargs="+", choices=TOOLS, default=present, help="colony-1 has one worker")
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    add("--tasks", type=int, choices=range(1, 26), default=24, metavar="N", help="at most 25")
    add("--think", type=float, default=5, help="seconds a turn")
    add("--overlap", action="store_true", help="run the one-worker tools, which sleep, meanwhile")
    options = parser.parse_args()
    for tool in set(options.tools).difference(present):
        parser.error(f"{tool} needs {PEERS[tool]}; --help says what to set it to")
    return options


def main():
    options = parse_options()
    runs = [(workload, tool) for workload in options.workloads for tool in options.tools]
    beside = [run for run in runs if options.overlap and run[1] in ONE_AT_A_TIME]
    with scratch() as folder, ThreadPoolExecutor() as threads:
        begun = {run: threads.submit(measure, folder, *run, options) for run in beside}
        results = {run: measure(folder, *run, options) for run in runs if run not in begun}
        results |= {run: future.result() for run, future in begun.items()}
    for workload in options.workloads:
        compare(workload, {tool: results[workload, tool] for tool in options.tools}, options.tasks)


if __name__ == "__main__":
    main()
