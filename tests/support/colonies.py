"""A repository with a goal, a quick test suite and an agent that is a shell script."""

import json
import subprocess
import sys
import time
from pathlib import Path

from colony.journal.events import TurnEnded
from colony.journal.store import Journal
from colony.paths import PLAN, ProjectPaths
from colony.plan.models import Plan
from tests.support.forked import run_forked
from tests.support.repos import git, make_repo

COLONY = [sys.executable, "-m", "colony"]
BRANCH = "colony/a-small-goal"

# Each tests/*.sh is one test.
SUITE = r"""
failed=0
{
echo '<testsuite>'
for test in tests/*.sh; do
  if sh "$test" >&2; then result=; else result='<failure message="it failed"/>'; failed=1; fi
  echo "<testcase name=\"$test\" file=\"$test\">$result</testcase>"
done
echo '</testsuite>'
} > "$COLONY_REPORT"
exit $failed
"""
SENSOR = '[sensors.tests]\nkind = "junit"\ncommand = "sh suite.sh"\n'
FILES = {
    "suite.sh": SUITE,
    "tests/greeting.sh": "grep -q hello greeting.txt\n",
    "greeting.txt": "hello\n",
}

# A test's script runs between these two, and exits if it wants no more done.
BEFORE = """
PROMPT=$(cat)
told() { printf %s "$PROMPT" | grep -qF -- "$1"; }
on() { [ "$COLONY_ROLE" = "$1" ] || [ "$COLONY_TASK:$COLONY_ROLE" = "$1:implementer" ]; }
first() { mkdir "$SHARED/first-$1" 2>/dev/null; }
await() { until [ -e "$SHARED/$1" ]; do sleep 0.05; done; }
finish() { colony plan update "$COLONY_TASK" --status done; }
"""
AFTER = """
case $COLONY_ROLE in
  bootstrap) colony plan create --title "The only task" ;;
  implementer) [ -z "$COLONY_TASK" ] || { echo "$COLONY_TASK" > "$COLONY_TASK.txt"; finish; } ;;
  validator) colony plan verdict pass "It works. Not checked: nothing" ;;
esac
"""


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


class Colony:
    forked = False
    """Whether commands skip Python's start. The tests set it; a benchmark must not."""

    def __init__(self, folder, files=FILES):
        self.path = make_repo(folder / "project", {"goal.md": "# A small goal\n", **files})
        self.shared = folder / "shared"
        self.shared.mkdir()
        self.paths = ProjectPaths(self.path, self.path / ".git", self.path / PLAN)
        self.started = []
        self.agent()
        self.configure()

    def agent(self, script=""):
        (self.shared / "agent.sh").write_text(f"SHARED='{self.shared}'{BEFORE}{script}{AFTER}")

    def configure(self, settings="", sensors=SENSOR):
        command = json.dumps(["sh", str(self.shared / "agent.sh")])
        (self.path / "colony.toml").write_text(
            f"{settings}\n{sensors}\n[agents.script]\ncommand = {command}\n"
            f'[roles.implementer]\nagent = "script"\n[sandbox]\nwritable = ["{self.shared}"]\n'
        )

    def tasks(self, *lines):
        """Each is the rest of a `colony plan create --title` line."""
        if not self.paths.plan.exists():
            self.run("plan", "init")
        self.run("plan", "batch", stdin="\n".join(f"create --title {line}" for line in lines))

    def run(self, *arguments, code=0, stdin="", env=None):
        if self.forked and env is None:
            ended, output = run_forked(arguments, self.path, stdin)
        else:
            done = subprocess.run(
                [*COLONY, *arguments],
                cwd=self.path,
                input=stdin,
                env=env,
                text=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=300,
            )
            ended, output = done.returncode, done.stdout
        assert ended == code, f"exit {ended}, not {code}:\n{output}"
        return output

    def build(self, *arguments, code=0):
        """With no periodic reviewer or simplifier, unless the arguments ask for them."""
        quiet = ["--review-every", "0", "--simplify-every", "0"]
        return self.run("build", *quiet, *arguments, code=code)

    def start(self, *arguments, env=None):
        with (self.shared / "build.log").open("a") as log:
            process = subprocess.Popen(
                [*COLONY, "build", "--review-every", "0", "--simplify-every", "0", *arguments],
                cwd=self.path,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.started.append(process)
        return process

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()

    def reached(self, name):
        until((self.shared / name).exists)

    def release(self, name):
        (self.shared / name).touch()

    def plan(self):
        return Plan.model_validate_json(self.paths.plan.read_bytes())

    def task(self, id):
        return next(task for task in self.plan().tasks if task.id == id)

    def statuses(self):
        return [task.status for task in self.plan().tasks]

    def events(self, *kinds, **filters):
        with Journal(self.paths.state) as journal:
            return journal.events(*kinds, **filters)

    def turns(self):
        """Each turn as its task, or as its role if that is not the implementer."""
        ends = self.events(TurnEnded)
        return [end.task if end.role == "implementer" and end.task else end.role for end in ends]

    def prompt(self, iteration):
        with self.paths.transcript(iteration).open() as transcript:
            return json.loads(transcript.readline())["text"]

    def git(self, *arguments):
        return git(self.path, *arguments)

    def files(self, rev=None):
        return self.git("ls-tree", "-r", "--name-only", rev or self.plan().branch_name).split("\n")

    def read(self, path):
        return self.git("show", f"{self.plan().branch_name}:{Path(path)}")

    def landed(self):
        """The task of each commit that Colony put on the branch, oldest first."""
        form = "--format=%(trailers:key=Colony-Task,valueonly)"
        span = f"main..{self.plan().branch_name}"
        return self.git("log", "--reverse", "--topo-order", "--no-merges", form, span).split()
