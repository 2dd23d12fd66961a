"""A worktree with its dependencies, scratch space and ports, reused from one job to the next."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from colony.git import config, folders
from colony.git.index import literal
from colony.git.worktree import Worktree
from colony.jobs import environment, ignored_files, supplied_files
from colony.jobs.context import Interrupted, JobContext
from colony.jobs.ports import reserve_ports
from colony.jobs.setup import Fingerprint, Installed, content_digest
from colony.jobs.setup_run import SetupRun
from colony.sandbox import denials
from colony.sandbox.registries import Registries
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.shell import ShellResult, run_shell
from colony.sensors.subprojects import SetupChoice
from colony.sensors.toolchains.toolchain import JobPlace

GATE_SLOTS = ("gate", "watch")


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
        self._edited_copies = self.folder / "edited-copies"

    def sandbox(
        self, env: Mapping[str, str] = {}, folder: str = "", *, for_sensor: bool = False
    ) -> Sandbox:
        """Returns a job's sandbox, with `env` and the tools of the project in `folder`.

        A sensor runs in a worker's slot as it does in the gate's.
        """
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
        launchers = self.folder / ("sensor-bin" if for_sensor and not self._is_gate else "bin")
        place = JobPlace(context.checkout, tree, launchers, self._is_gate or for_sensor, folder)
        return replace(
            context.sandbox(self.folder, cache),
            env={**environment.environment(place), **own, **env},
            read_only=tuple(context.siblings.values()),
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
        settings = self.context.settings
        # The job may read the files that the user's own commands name.
        written = [settings.workspace.setup, *(each.command for each in settings.sensors.values())]
        own = " ".join(text for text in written if text and text in command)
        quoted = [text for _, text in re.findall(r"""(["'])(.*?)\1""", own)]
        sandbox = sandbox.naming([*quoted, *re.findall(r"""[^\s"'=:;|&<>()]+""", own)])
        if folder:
            command = f"cd ./{shlex.quote(folder)} || exit 127\n{command}"
        finished = run_shell(command, sandbox, seconds, cancelled, self.context.private_ports)
        if finished.ending == "cancelled":
            raise Interrupted
        return finished

    def prepare(
        self, commit: str, tree: str | None = None, *, clean: bool, cancelled: Callable[[], bool]
    ) -> dict[str, str]:
        """Gets the worktree ready for a job. Returns why each set-up step failed, by its id.

        Nothing of an earlier job remains but build caches and what set-up made, as set-up left it.
        Unless `clean`, the caches of linters and test runners stay too.
        """
        if cancelled():
            raise Interrupted
        repo, root = self.context.repo, self.worktree.path
        start = repo.tree(tree or commit)
        self._empty_scratch()
        supplied_files.link_siblings(self.folder, self.context.siblings)
        old = self.installed()
        setup = old.setup.updated(repo, self.context.settings, self._choice, old.start, start)
        stale = old.stale_steps(setup, repo, start)
        installed = old.model_copy(update={"setup": setup, "start": start, "linked": []})
        replaces_all = stale == set(old.results) and setup.digest != old.setup.digest
        if stale is not None and not replaces_all:
            self._check_out(commit, installed, () if clean else ignored_files.tool_caches())
            if not (installed.is_intact(root) and self._copy_as_before(installed)):
                stale = None
            elif not stale:
                self._restore_edited_copies(installed)
                installed.save(self._record)
                return {}
        self._record.unlink(missing_ok=True)
        # Every step may have had a part in the edits to a copied file.
        if stale is None or installed.copies_edited:
            stale = set(installed.results)
        elif setup.digest == old.setup.digest and self._regenerate(installed, stale, cancelled):
            self._record_setup(commit, installed)
            return {}
        kept = installed.without(stale).model_copy(update={"setup": setup, "start": start})
        return self._set_up(commit, kept, cancelled)

    def add_files(self, files: Mapping[str, bytes]) -> list[str]:
        """Writes the files that the worktree lacks, and returns their paths. They never land."""
        if not files:
            return []
        root, installed = self.worktree.path, self.installed()
        installed.linked = [
            path
            for path in files
            if not os.path.lexists(root / path) and folders.make_room(root, path)
        ]
        installed.save(self._record)
        for path in installed.linked:
            (root / path).write_bytes(files[path])
        return installed.linked

    def reset(self, commit: str, tree: str | None = None) -> None:
        """Swaps the files under a running agent. Its dependencies and scratch space stay."""
        repo, installed = self.context.repo, self.installed()
        start = repo.tree(tree or commit)
        spare = ignored_files.build_caches(repo.snapshot(start), installed.setup.steps)
        spare += ignored_files.dependency_folders()
        spare += map(literal, [*installed.made, *installed.copied, *installed.linked])
        self.worktree.reset(commit, start, spare=spare)
        setup = installed.setup.updated(
            repo, self.context.settings, self._choice, installed.start, start
        )
        works = installed.stale_steps(setup, repo, start) == set()
        update = {"setup": setup, "start": start, "works": works}
        installed.model_copy(update=update).save(self._record)

    def capture(self) -> str:
        """Returns the tree of the job's work, without copied files, caches or set-up's output."""
        return self.worktree.capture(self.not_work())

    def not_work(self) -> list[str]:
        """Returns the gitignore patterns of copied files, caches and set-up's output."""
        root, installed = self.worktree.path, self.installed()
        unwanted = [*installed.copied, *installed.linked, *installed.still_as_generated(root)]
        return [*ignored_files.patterns(root), *map(literal, unwanted)]

    def installed(self) -> Installed:
        """Returns the stored record of the slot's set-up."""
        return Installed.load(self._record)

    def _ports(self) -> range:
        workspace = self.context.settings.workspace
        index = GATE_SLOTS.index(self.name) if self._is_gate else len(GATE_SLOTS) + int(self.name)
        lowest = workspace.first_port + index * workspace.ports
        return reserve_ports((self.context.project, self.name), lowest, workspace.ports)

    def _empty_scratch(self) -> None:
        folders.delete(self.scratch)
        self.scratch.mkdir(parents=True)

    def _check_out(self, commit: str, installed: Installed, spare: Sequence[str] = ()) -> None:
        """Resets the worktree to `installed.start`, keeping set-up's output and build caches."""
        files = self.context.repo.snapshot(installed.start)
        spare = [*spare, *ignored_files.build_caches(files, installed.setup.steps)]
        self.worktree.reset(commit, installed.start, keep=installed.made, spare=spare)

    def _copy_in(self, tree: str) -> list[str]:
        """Copies in the files of workspace.copy and any `.env` from an example. Returns them."""
        copied = self.worktree.copy_in(self.context.settings.workspace.copy_files)
        if self._choice.env_examples:
            files = self.context.repo.snapshot(tree)
            copied += supplied_files.copy_env_examples(self.worktree, files, copied)
        return copied

    def _copy_as_before(self, installed: Installed) -> bool:
        """Copies the user's files in. Returns whether set-up would find them as it last did."""
        before, installed.copied = installed.copied, self._copy_in(installed.start)
        return installed.copied == before and all(
            content_digest(self.worktree.path / path) == digest
            for path, digest in installed.copies_used.items()
        )

    def _restore_edited_copies(self, installed: Installed) -> None:
        """Repeats set-up's edits and deletions on the files that were just copied in."""
        for path in installed.copies_edited:
            if (saved := self._edited_copies / path).exists():
                folders.copy_into(self.worktree.path, path, saved)
            else:
                folders.make_room(self.worktree.path, path)

    def _setup_run(self, installed: Installed, cancelled: Callable[[], bool]) -> SetupRun:
        seconds = self.context.settings.workspace.setup_seconds
        online = Slot(replace(self.context, private_ports=None), self.name)

        def run(command: str, folder: str, installs: Sequence[str]) -> ShellResult:
            sandbox = self.sandbox(folder=folder)
            sandbox = replace(sandbox, installs=(*sandbox.installs, *installs))
            finished = online.run(command, sandbox, seconds, cancelled, folder)
            if finished.code:
                advice = denials.explain(sandbox, finished.output, finished.refused_hosts)
                return replace(finished, output=f"{finished.output}\n{advice}".rstrip())
            return finished

        files = self.context.repo.snapshot(installed.start)
        registries = Registries(self.context.checkout)
        private = [each for each in self.context.toolchains if registries.has_credentials(each)]
        return SetupRun(self.worktree, files, installed, run, private)

    def _regenerate(
        self, installed: Installed, stale: set[str], cancelled: Callable[[], bool]
    ) -> bool:
        """Tries to bring one stale step up to date without installing its packages again."""
        step, *others = (step for step in installed.setup.steps if step.id in stale)
        return not others and self._setup_run(installed, cancelled).regenerate(step)

    def _set_up(
        self, commit: str, installed: Installed, cancelled: Callable[[], bool]
    ) -> dict[str, str]:
        """Runs each step that has no result afresh, so that no package outlives its manifest."""
        root = self.worktree.path
        self._check_out(commit, installed)
        installed.copied, installed.works = self._copy_in(installed.start), True
        if not installed.setup.steps:
            installed.save(self._record)
            return {}
        digests = {path: content_digest(root / path) for path in installed.copied}
        problems = self._setup_run(installed, cancelled).install()
        installed.works = not problems
        self._save_edited_copies(installed, digests)
        self._record_setup(commit, installed)
        return problems

    def _save_edited_copies(self, installed: Installed, digests: dict[str, str]) -> None:
        """Records which copied files set-up read or edited, and keeps the edited versions."""
        root = self.worktree.path
        now = {
            path: content_digest(root / path) for path in digests if folders.reachable(root, path)
        }
        installed.copies_edited = [path for path in digests if now.get(path) != digests[path]]
        read = (path for result in installed.results.values() for path in result.inputs.files)
        used = {*read, *installed.copies_edited}
        installed.copies_used = {path: digests[path] for path in digests if path in used}
        folders.delete(self._edited_copies)
        self._edited_copies.mkdir()
        for path in filter(now.get, installed.copies_edited):
            folders.copy_into(self._edited_copies, path, root / path)

    def _record_setup(self, commit: str, installed: Installed) -> None:
        """Undoes set-up's edits to tracked files, and stores the record with its fingerprint."""
        root = self.worktree.path
        self.worktree.refresh()
        # Puts back tracked files that set-up rewrote, such as a lock file.
        self._check_out(commit, installed)
        for path in installed.copied:  # Each job gets new copies, so the fingerprint has none.
            if folders.reachable(root, path):
                folders.delete(root / path)
        installed.made = [path for path in installed.made if os.path.lexists(root / path)]
        installed.fingerprint = Fingerprint.of(root, installed.made)
        self._copy_in(installed.start)
        self._restore_edited_copies(installed)
        if not self._is_gate:
            installed.note_generated(root, self.worktree.changing())
        installed.save(self._record)
