"""A worktree with its dependencies, scratch space and ports, reused from one job to the next."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from colony.errors import ColonyError
from colony.git import config, folders
from colony.git.index import literal
from colony.git.worktree import Worktree
from colony.jobs import environment, ignored_files
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.setup import Fingerprint, Installed, SetupCommand
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.shell import ShellResult, run_shell
from colony.sensors.subprojects import SetupChoice
from colony.sensors.toolchains.toolchain import JobPlace
from colony.text import clip

GATE_SLOTS = ("gate", "watch")
LAST_PORT = 65535


class Slot:
    """A worktree that jobs reuse: one for each worker, and one for each of `GATE_SLOTS`."""

    def __init__(self, context: JobContext, name: str, choice: SetupChoice | None = None) -> None:
        self.context, self.name, self._choice = context, name, choice or SetupChoice()
        self._is_gate = name in GATE_SLOTS
        self.folder = context.work.resolve() / name
        self.worktree = Worktree(context.repo, self.folder / "tree")
        self.scratch = self.folder / "scratch"
        self.inbox = self.folder / "inbox"
        # Beside the three folders above, and so outside what the sandbox lets a job write.
        self._record = self.folder / "installed.json"

    def sandbox(self, env: Mapping[str, str] = {}, folder: str = "") -> Sandbox:
        """Returns a job's sandbox, with `env` and the tools of the project in `folder`."""
        context, tree, ports = self.context, self.worktree.path, self._ports()
        own = {
            "COLONY_SLOT": self.name,
            "COLONY_PORT": str(ports[0]),
            "COLONY_PORTS": f"{ports[0]}-{ports[-1]}",
        }
        if context.sandboxed and (context.git / "lfs").is_dir():
            # LFS stores each file that git compares, so `git diff` fails on a read-only store.
            own["GIT_CONFIG_PARAMETERS"] = config.parameter("lfs.storage", self.scratch / "lfs")
        cache = self.folder.parent / "cache" / ("gate" if self._is_gate else "agents")
        place = JobPlace(context.checkout, tree, self.folder / "bin", self._is_gate, folder)
        return replace(
            context.sandbox(self.folder, cache),
            env={**environment.environment(place), **own, **env},
            path=environment.search_path(place),
        )

    def run(
        self,
        command: str,
        sandbox: Sandbox,
        seconds: float,
        cancelled: Callable[[], bool],
        folder: str = "",
    ) -> ShellResult:
        """Runs a shell command in a folder of the worktree. Raises Interrupted if cancelled."""
        if folder:
            command = f"cd ./{shlex.quote(folder)} || exit 127\n{command}"
        finished = run_shell(command, sandbox, seconds, cancelled)
        if finished.ending == "cancelled":
            raise Interrupted
        return finished

    def prepare(
        self, commit: str, tree: str | None = None, *, clean: bool, cancelled: Callable[[], bool]
    ) -> dict[str, str]:
        """Gets the worktree ready for a job. Returns why each set-up step failed, by its id.

        If `clean`, nothing of an earlier job remains but build caches and what set-up made,
        as set-up left it.
        """
        if cancelled():
            raise Interrupted
        context = self.context
        start = context.repo.tree(tree or commit)
        self._empty_scratch()
        installed = self.installed()
        setup = installed.setup.updated(
            context.repo, context.settings, self._choice, installed.start, start
        )
        if installed.is_reusable(setup, context.repo, start):
            copied = self._reset(commit, start, installed, clean)
            if installed.is_intact(self.worktree.path, clean):
                update = {"setup": setup, "start": start, "copied": copied}
                installed.model_copy(update=update).save(self._record)
                return {}
        return self._set_up(commit, start, setup, clean, cancelled)

    def reset(self, commit: str, tree: str | None = None) -> None:
        """Swaps the files under a running agent. Its dependencies and scratch space stay."""
        installed, start = self.installed(), self.context.repo.tree(tree or commit)
        copied = self._reset(commit, start, installed, clean=False)
        setup = installed.setup.updated(
            self.context.repo, self.context.settings, self._choice, installed.start, start
        )
        works = installed.works and installed.is_reusable(setup, self.context.repo, start)
        update = {"setup": setup, "start": start, "copied": copied, "works": works}
        installed.model_copy(update=update).save(self._record)

    def capture(self) -> str:
        """Returns the tree of the job's work, without copied files, caches or set-up's output."""
        repo, root, installed = self.context.repo, self.worktree.path, self.installed()
        unwanted = [*installed.copied, *installed.still_as_generated(root)]
        tree = self.worktree.capture([*ignored_files.patterns(root), *map(literal, unwanted)])
        # The agent may have installed or removed packages to match, and its work may be refused.
        if installed.setup.command and installed.touches_manifest(repo, tree):
            installed.model_copy(update={"works": False}).save(self._record)
        return tree

    def installed(self) -> Installed:
        """Returns the stored record of the slot's set-up."""
        return Installed.load(self._record)

    def _ports(self) -> range:
        workspace = self.context.settings.workspace
        index = GATE_SLOTS.index(self.name) if self._is_gate else len(GATE_SLOTS) + int(self.name)
        first = workspace.first_port + index * workspace.ports
        if first + workspace.ports - 1 > LAST_PORT:
            raise ColonyError(
                f"The ports of slot {self.name} would go past {LAST_PORT}.",
                "Lower first_port or ports in [workspace].",
            )
        return range(first, first + workspace.ports)

    def _empty_scratch(self) -> None:
        folders.delete(self.scratch)
        self.scratch.mkdir(parents=True)

    def _reset(self, commit: str, start: str, installed: Installed, clean: bool) -> list[str]:
        spare = ignored_files.build_caches(self.context.repo.snapshot(start))
        if clean:
            self.worktree.reset(commit, start, keep=installed.made, spare=spare)
        else:
            spare += [*ignored_files.dependency_folders(), *map(literal, installed.made)]
            self.worktree.reset(commit, start, spare=spare)
        return self.worktree.copy_in(self.context.settings.workspace.copy_files)

    def _set_up(
        self,
        commit: str,
        start: str,
        setup: SetupCommand,
        clean: bool,
        cancelled: Callable[[], bool],
    ) -> dict[str, str]:
        """Runs set-up in an emptied worktree, so that no package outlives its manifest."""
        self._record.unlink(missing_ok=True)
        copied = self._reset(commit, start, Installed(), clean=True)
        installed = Installed(setup=setup, start=start, copied=copied, works=True)
        problems = {}
        seconds = self.context.settings.workspace.setup_seconds
        for step in setup.steps:
            sandbox = self.sandbox(folder=step.folder)
            finished = self.run(step.command, sandbox, seconds, cancelled, step.folder)
            if problem := _setup_problem(step.shell, finished):
                problems[step.id] = problem
        if setup.steps:
            installed.works = not problems
            self._record_setup_output(commit, installed, clean)
        installed.save(self._record)
        return problems

    def _record_setup_output(self, commit: str, installed: Installed, clean: bool) -> None:
        root = self.worktree.path
        caches = ignored_files.build_caches(self.context.repo.snapshot(installed.start))
        installed.made = [
            path
            for path in self.worktree.untracked()
            if path not in installed.copied and f"/{path}" not in caches
            if not ignored_files.is_cache_folder(path)
            and not _contains_only(root, path, installed.copied)
        ]
        ignored_files.hide_from_git(root, installed.made)
        # Puts back tracked files that set-up rewrote, such as a lock file.
        self._reset(commit, installed.start, installed, clean=True)
        if clean:
            installed.fingerprint = Fingerprint.of(root, installed.made)
        else:
            installed.note_generated(root, self.worktree.changing())


def _contains_only(root: Path, path: str, copied: list[str]) -> bool:
    """Returns whether `path` is a folder that exists only because files were copied into it."""
    if not any(file.startswith(path) for file in copied):
        return False
    inside = (file for file in (root / path).rglob("*") if not file.is_dir())
    return all(str(file.relative_to(root)) in copied for file in inside)


def _setup_problem(command: str, finished: ShellResult) -> str | None:
    if finished.code == 0:
        return None
    how = f"exited with {finished.code}"
    if finished.ending == "timeout":
        how = "ran out of time (workspace.setup_seconds)"
    return f"Set-up {how}: {clip(command, 300)}\n{finished.output[-4000:]}".strip()
