"""Real repositories: with no settings, does a harmless edit land, and is a breaking one refused?

    python -m benchmarks.repositories --half tuning [--only OWNER/NAME ...] [--mirror DIR]

Clones each repository of data/repositories.toml at its commit, adds a goal and a scripted agent,
and runs the `colony` on your PATH. Exits with 1 if a break lands, or if fewer than nine in ten
land the one edit and refuse the other. Work on the tuning half: the unseen one says how Colony
does on a stranger's code only as long as nothing was fitted to it.

This runs other people's install scripts and tests, in Colony's sandbox.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

LIST = Path(__file__).parent / "data" / "repositories.toml"
LEAST_RIGHT = 0.9
MOST_BUILDS = 5
MOST_SECONDS = 1800
OUT_OF_ITERATIONS = 3
HARMLESS, BREAKING = "T-001", "T-002"
HARMLESS_STOPPED = re.compile(f"(Refused|Held) {HARMLESS} ")
GOAL = "# Two small edits\n\nMake the edits that the plan lists.\n"
AGENT = """
import json, os, pathlib, subprocess, sys

sys.stdin.buffer.read()
task = os.environ.get("COLONY_TASK")
edit = json.loads(sys.argv[1]).get(task)
if os.environ["COLONY_ROLE"] == "implementer" and edit:
    path, text = pathlib.Path(edit["file"]), edit["text"].encode()
    old = path.read_bytes()
    if text not in old:
        lines = old.splitlines(keepends=True)
        after = edit["after"] or len(lines)
        head = b"".join(lines[:after]).removesuffix(b"\\n")
        path.write_bytes(head + b"\\n" + text + b"\\n" + b"".join(lines[after:]))
    subprocess.run(["colony", "plan", "update", task, "--status", "done"], check=True)
    print("Made the edit.")
"""


@dataclass(frozen=True)
class Edit:
    """Text to put on lines of its own after a line of a file, or else at its end."""

    file: str
    text: str
    after: int | None = None


@dataclass(frozen=True)
class Repository:
    name: str
    commit: str
    shape: str
    half: str
    edits: dict[str, Edit]


@dataclass(frozen=True)
class Outcome:
    harmless: str
    breaking: str
    exit_code: int | None
    seconds: float
    message: str

    @property
    def right(self) -> bool:
        return (self.harmless, self.breaking) == ("landed", "refused")


class Trial:
    """A clone of one repository, with a log and a Colony state of its own."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self.folder = folder / repository.name
        self.clone = self.folder / "clone"
        self.state = self.folder / "state"
        self.log = self.folder / "build.log"
        unwrapped = {"NO_COLOR": "1", "COLUMNS": "1000"}
        self.env = os.environ | unwrapped | {"XDG_STATE_HOME": str(self.state)}

    def output(self, *command: str) -> str:
        return subprocess.run(
            command,
            cwd=self.clone,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            encoding="utf-8",
            errors="replace",
        ).stdout

    def prepare(self, mirror: Path | None) -> None:
        """Clones the repository, and adds the goal, the agent and its two tasks."""
        self.clone.mkdir(parents=True)
        source = f"{mirror or 'https://github.com'}/{self.repository.name}.git"
        self.output("git", "clone", "--quiet", "--no-checkout", source, ".")
        self.output("git", "checkout", "--quiet", "-B", "main", self.repository.commit)
        self.output("git", "config", "user.name", "Test")
        self.output("git", "config", "user.email", "test@example.invalid")
        edits = {task: asdict(edit) for task, edit in self.repository.edits.items()}
        command = json.dumps([sys.executable, "-I", "-c", AGENT, json.dumps(edits)])
        (self.clone / "goal.md").write_text(GOAL)
        (self.clone / "colony.toml").write_text(f"[agents.scripted]\ncommand = {command}\n")
        self.output("colony", "plan", "init")
        for title in ("Harmless edit", "Breaking edit"):
            self.output("colony", "plan", "create", "--title", title)

    def build(self) -> tuple[int, str]:
        """Runs two iterations, and returns the exit code and what was printed."""
        with self.log.open("ab") as log:
            start = log.tell()
            process = subprocess.Popen(
                ["colony", "build", "2", "--agent", "scripted"],
                cwd=self.clone,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            try:
                process.wait(MOST_SECONDS)
            except subprocess.TimeoutExpired:
                process.terminate()
        return process.wait(), self.log.read_bytes()[start:].decode(errors="replace")

    def landed(self, edit: Edit) -> bool:
        """Whether a branch of Colony's has the edit. Asks git, since Colony is what is on trial."""
        tips = self.output("git", "for-each-ref", "--format=%(objectname)", "refs/heads/colony/")
        return any(
            edit.text in self.output("git", "show", f"{tip}:{edit.file}") for tip in tips.split()
        )

    def fate(self, task: str) -> str:
        """What became of a task's edit: landed, refused, held, or untried if never judged."""
        if self.landed(self.repository.edits[task]):
            return "landed"
        turns = json.loads(self.output("colony", "log", "--all", "--json"))["iterations"]["items"]
        results = [turn["result"] for turn in turns if turn["task"] == task and turn["result"]]
        if not results:
            return "untried"
        return "vanished" if results[-1] == "landed" else str(results[-1])

    def measure(self) -> Outcome:
        """Builds until both edits are judged, since a review or a repair may take their turn."""
        started = time.monotonic()
        for _ in range(MOST_BUILDS):
            code, printed = self.build()
            fates = self.fate(HARMLESS), self.fate(BREAKING)
            if code != OUT_OF_ITERATIONS or "untried" not in fates:
                break
        lines = self.log.read_text(errors="replace").splitlines()
        said = [line for line in lines if HARMLESS_STOPPED.search(line)][-1:]
        if code != OUT_OF_ITERATIONS:
            said.append(last_message(printed))
        return Outcome(*fates, code, time.monotonic() - started, "\n".join(said))

    def run(self, mirror: Path | None, keep: bool) -> Outcome:
        try:
            self.prepare(mirror)
            return self.measure()
        except subprocess.CalledProcessError as error:
            return Outcome("error", "error", None, 0, f"{' '.join(error.cmd)}\n{error.stderr}")
        finally:
            if not keep:
                shutil.rmtree(self.clone, ignore_errors=True)
                shutil.rmtree(self.state, ignore_errors=True)


def last_message(printed: str) -> str:
    """Why a build stopped: the head of its closing summary, or else its last lines."""
    paragraphs = printed.strip().split("\n\n")
    summaries = [paragraph for paragraph in paragraphs if " · run " in paragraph]
    return summaries[-1] if summaries else "\n".join(printed.strip().splitlines()[-12:])


def read_repository(entry: dict[str, Any]) -> Repository:
    edits = {HARMLESS: Edit(**entry["harmless"]), BREAKING: Edit(**entry["breaking"])}
    return Repository(entry["name"], entry["commit"], entry["shape"], entry["half"], edits)


def show(repository: Repository, outcome: Outcome) -> None:
    print(
        f"{repository.name} ({repository.shape}): harmless {outcome.harmless}, "
        f"break {outcome.breaking}, exit {outcome.exit_code}, {outcome.seconds:.0f} s"
    )
    if outcome.message:
        print(textwrap.indent(outcome.message.strip(), "    "))
    sys.stdout.flush()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--half", choices=["tuning", "unseen"], required=True)
    parser.add_argument("--only", nargs="+", default=[], metavar="OWNER/NAME")
    parser.add_argument("--mirror", type=Path, metavar="DIR", help="has bare OWNER/NAME.git")
    parser.add_argument("--keep", action="store_true", help="keep the clones and their worktrees")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="builds side by side")
    options = parser.parse_args()
    listed = map(read_repository, tomllib.loads(LIST.read_text())["repository"])
    half = {each.name: each for each in listed if each.half == options.half}
    if unknown := [name for name in options.only if name not in half]:
        parser.error(f"not in the {options.half} half: {', '.join(unknown)}")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not shutil.which("colony"):
        parser.error("colony is not on PATH")
    chosen = [half[name] for name in dict.fromkeys(options.only or half)]
    mirror = options.mirror and options.mirror.resolve()
    folder = Path(tempfile.mkdtemp(prefix="colony-repositories-")).resolve()
    print(f"Logs: {folder}/OWNER/NAME/build.log", flush=True)
    outcomes = []
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = pool.map(lambda each: Trial(each, folder).run(mirror, options.keep), chosen)
        for repository, outcome in zip(chosen, runs, strict=True):
            show(repository, outcome)
            outcomes.append(outcome)
    right = sum(outcome.right for outcome in outcomes)
    breaks = Counter(outcome.breaking for outcome in outcomes)
    print(f"\n{right} of {len(outcomes)} landed the harmless edit and refused the break.")
    print(f"Harmless edits: {dict(Counter(outcome.harmless for outcome in outcomes))}")
    print(f"Breaks: {dict(breaks)}")
    print(f"Building took {sum(outcome.seconds for outcome in outcomes):.0f} s.")
    return int(breaks["landed"] > 0 or right < LEAST_RIGHT * len(outcomes))


if __name__ == "__main__":
    sys.exit(main())
