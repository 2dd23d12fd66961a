"""How to ask each test runner for a full report, or for only some tests.

Options travel in the environment where they can, so they reach a runner behind any script. Test
names go in a file or are quoted. A runner that these do not reach runs all its tests.
"""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from colony.sensors.formats.results import unnumbered

HOOKS = Path(__file__).resolve().with_name("hooks")
PYTEST_PLUGIN = HOOKS / "pytest_plugin"
MOST_ARGUMENT_BYTES = 60_000
"""Linux takes 128 KB in one argument. A longer selection runs everything instead."""

_KEEP_GOING = "--continue-on-collection-errors --maxfail=0"
_CARGO = re.compile(r"\bcargo test\b(?:(?! -- | \d?>)[^;&|>])*( -- )?")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_MAVEN = re.compile(r"\bmvnw?(?= )")
_GRADLE = re.compile(r"\bgradlew?(?= )")


@dataclass(frozen=True)
class Request:
    """One run of a per-test sensor, whose files go in `folder`."""

    folder: Path
    only: Sequence[str]
    files: Mapping[str, str]

    @property
    def report(self) -> Path:
        return self.folder / "report"

    @property
    def hook_reports(self) -> Path:
        """Where `hooks/` has JavaScript runners report, one file for each run."""
        return self.folder / "reports"

    def environment(self) -> dict[str, str]:
        """Also writes the selection that the hooks read."""
        node_options = f"--require {json.dumps(str(HOOKS / 'node.cjs'), ensure_ascii=False)}"
        env = {
            "COLONY_REPORT": str(self.report),
            "COLONY_HOOK_REPORTS": str(self.hook_reports),
            "COLONY_NODE_REPORTER": (HOOKS / "node-reporter.cjs").as_uri(),
            "NODE_OPTIONS": _added("NODE_OPTIONS", node_options),
            # These hold even where the plugin in `hooks/` is not loaded.
            "PYTEST_ADDOPTS": _added("PYTEST_ADDOPTS", _KEEP_GOING),
            "COLONY_PYTEST_OPTIONS": _KEEP_GOING,
        }
        env["COLONY_ONLY"] = ""  # Colony may itself be the project under test.
        if self.only:
            selection = self.folder / "only.json"
            tests = [{"id": unnumbered(test), "file": self.files.get(test)} for test in self.only]
            selection.write_text(json.dumps(tests))
            env["COLONY_ONLY"] = str(selection)
            functions = {name.partition("/")[0] for name in self._names()}
            pattern = "|".join(sorted(functions))
            if re.fullmatch(r"\w+(\|\w+)*", pattern) and len(pattern) < MOST_ARGUMENT_BYTES:
                env["GOFLAGS"] = _added("GOFLAGS", f"-run=^({pattern})$")
        return env

    def command(self, command: str) -> str:
        """The command, with the selection added for runners that take it only as arguments."""
        names = self._names()
        # An id with no name is a whole file or package that failed to load.
        if not names or not all(names) or sum(map(len, self.only)) > MOST_ARGUMENT_BYTES:
            return command
        classes = ",".join(sorted({re.split(r"::|\$", test)[0] for test in self.only}))
        if not re.search(r"""['"`(]""", command.replace('"$COLONY_REPORT"', "")):
            # Doc tests have spaces in their names, and rustdoc splits its arguments there.
            if all(re.fullmatch(r"\w[\w:#]*", name) for name in names):
                exact = shlex.join(["--exact", *names])
                command = _CARGO.sub(lambda m: f"{m[0]}{'' if m[1] else ' -- '}{exact} ", command)
            if re.fullmatch(r"[\w.,]+", classes):
                maven = (
                    f" -Dtest={classes.replace(',', '*,')}* -Dsurefire.failIfNoSpecifiedTests=false"
                )
                command = _MAVEN.sub(lambda m: m[0] + maven, command)
                script = shlex.quote(str(HOOKS / "only.gradle"))
                gradle = f" --init-script {script} -PcolonyOnly={classes}"
                command = _GRADLE.sub(lambda m: m[0] + gradle, command)
        return command

    def was_ignored(self, results: Mapping[str, str]) -> bool:
        """Whether tests ran outside the files or classes of those that were selected."""
        asked = {test.partition("::")[0] for test in self.only}
        return bool(asked) and any(
            result != "skipped" and test.partition("::")[0] not in asked
            for test, result in results.items()
            # node's runner reports a file that it was kept out of as one test.
            if "::" in test or not _SCRIPT.search(test)
        )

    def _names(self) -> list[str]:
        return [unnumbered(test).partition("::")[2] for test in self.only]


def reports_in_build_folders(command: str) -> bool:
    return bool(_MAVEN.search(command) or _GRADLE.search(command))


def _added(variable: str, options: str) -> str:
    return f"{os.environ.get(variable, '')} {options}".strip()
