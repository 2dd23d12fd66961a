"""The one way to read and change plan.json."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from colony.errors import ColonyError
from colony.files import write_atomic
from colony.paths import ProjectPaths, file_signature
from colony.plan.dependencies import check_graph
from colony.plan.hand_edits import is_stale, merge
from colony.plan.lifecycle import block_dependents, inconsistent, lift_pauses
from colony.plan.models import Actor, Plan
from colony.plan.operation import Operation
from colony.plan.parsing import dump, editable, load, parse
from colony.plan.storage import PlanFiles
from colony.text import one_line

SANDBOXED, UNSANDBOXED = b"sandboxed\n", b"unsandboxed\n"


@dataclass
class PlanVersion:
    """The plan at one moment, with the bytes that it was read from or written as."""

    data: bytes
    plan: Plan
    signature: tuple[int, ...] | None = None
    """The file's `file_signature`, taken no later than when it held this version."""
    lent: bool = False
    """A caller of `read` has the plan, so it must not change."""


class PlanStore:
    """Reads and changes the plan under its lock, and restores it if it is damaged during a run."""

    def __init__(self, paths: ProjectPaths) -> None:
        self.paths = paths
        self.path = paths.plan
        self.writes = 0
        """How many calls of `apply` have changed the plan."""
        self.healed: list[str] = []
        """This store's last notices of healing. Unlike `notices`, reading them consumes none."""
        self._files = PlanFiles(paths)
        self._mutex = threading.RLock()
        self._cached: PlanVersion | None = None
        self._draft: Plan | None = None
        """What the last write worked on. The next one reuses its tasks."""

    def exists(self) -> bool:
        return self.path.exists() or self._guarded() or self._files.spare() is not None

    def read(self) -> Plan:
        """Returns the plan as it is now. Later writes leave it alone, and so must the caller."""
        with self._mutex:
            signature = file_signature(self.path)
            version = self._cached
            if version is None or signature is None or version.signature != signature:
                version = self._untouched()
                if version is None:
                    with self._files.locked():
                        version = self._current()
                version.signature = signature
            version.lent = True
            return version.plan

    def create(self, plan: Plan) -> None:
        """Writes a first plan, and raises if there is one."""
        with self._mutex, self._files.locked():
            if self.exists():
                raise ColonyError(
                    f"There is already a plan at {self.path}.",
                    "`colony init --fresh` archives it and starts another.",
                )
            self._save(editable(plan))

    def apply(self, operations: Sequence[Operation], actor: Actor) -> list[str]:
        """Applies all of the operations or none, and returns once they are on disk."""
        if not self.exists():
            raise self._missing()
        with self._mutex, self._files.locked():
            version = self._current()
            plan, earlier = version.plan, None
            if version.lent or self._draft:
                plan = self._draft = editable(version.plan, self._draft)
                earlier = version.plan
            else:
                self._cached = None  # nobody else has it, so a single command copies nothing
            lines = [operation.apply(plan, actor) for operation in operations]
            if self._save(plan, version.data, earlier).data != version.data:
                self.writes += 1
            return lines

    @contextmanager
    def guard(self, sandboxed: bool) -> Iterator[None]:
        """Makes every process restore a damaged plan while the block runs.

        After a crash, that lasts until the next run has ended.
        """
        files = self._files
        with self._mutex, files.locked():
            files.state.mkdir(parents=True, exist_ok=True)
            if self.exists():
                write_atomic(files.trusted, self._current().data)
            else:
                files.trusted.unlink(missing_ok=True)
            write_atomic(files.marker, SANDBOXED if sandboxed else UNSANDBOXED)
        try:
            yield
        finally:
            # If the plan cannot be healed now, the marker stays and the next command does it.
            with suppress(ColonyError), self._mutex, files.locked():
                if self.exists():
                    files.keep_good(self._current().data)
                files.marker.unlink(missing_ok=True)

    def notices(self) -> list[str]:
        """Returns and clears the notices of what any process has healed."""
        path = self._files.notices
        if not path.exists():
            return []
        with self._mutex, self._files.locked():
            notices = (load(path) or b"").decode(errors="replace").splitlines()
            path.unlink(missing_ok=True)
            return notices

    def _guarded(self) -> bool:
        files = self._files
        return files.marker.exists() and (files.trusted.exists() or files.pending.exists())

    def _missing(self) -> ColonyError:
        return ColonyError(
            f"There is no plan at {self.path}.",
            "`colony bootstrap` makes one from the goal, and `colony plan init` an empty one.",
        )

    def _untouched(self) -> PlanVersion | None:
        """Returns the plan, or None if it differs from the coordinator's copy. Needs no lock."""
        if not self._guarded():
            if (data := load(self.path)) is not None:
                return self._version(data)
            if self._files.spare() is None:
                raise self._missing()
            return None
        with suppress(ColonyError):
            if (data := load(self.path)) and data == load(self._files.trusted):
                return self._version(data, checked=True)
        return None

    def _version(self, data: bytes, *, checked: bool = False) -> PlanVersion:
        if self._cached is None or self._cached.data != data:
            self._cached = PlanVersion(data, parse(data, self.path, checked=checked))
        return self._cached

    def _current(self) -> PlanVersion:
        """Returns the present version, after healing or restoring the file. Needs the lock."""
        return self._untouched() or (self._heal() if self._guarded() else self._restore())

    def _restore(self) -> PlanVersion:
        """Brings back a plan whose folder was emptied between two runs."""
        if (spare := self._files.spare()) is None:
            raise self._missing()
        version = self._version(load(spare) or b"")
        self._files.save(version.data)
        self._note(
            f"{self.path} was gone, as after `git clean -x`, so Colony restored it from its own "
            "copy. `colony build --fresh` starts again instead."
        )
        return version

    def _heal(self) -> PlanVersion:
        """Accepts, merges or restores a plan that differs from the coordinator's copy."""
        files = self._files
        try:
            trusted = parse(load(files.trusted) or b"", files.trusted)
        except ColonyError:
            version = self._trust(load(self.path) or b"")
            self._note(f"Colony's own copy of the plan was damaged, and now follows {self.path}.")
            return version
        by_person = load(files.marker) == SANDBOXED
        try:
            if (data := load(self.path)) is None:
                raise ColonyError(f"{self.path} was missing.")
            edited = parse(data, self.path)
            if edited.id != trusted.id:
                raise ColonyError(f"{self.path} was replaced by another plan.")
            if by_person and not is_stale(edited, trusted):
                return self._trust(data)
            plan = merge(edited, trusted, by_person=by_person)
            how = "from an older copy" if by_person else "during a run with no sandbox"
            notice = (
                f"{self.path} was edited {how}. Colony kept the wording and additions, "
                "and restored statuses, its own records and whatever was deleted."
            )
        except ColonyError as error:
            plan, notice = trusted, f"{error.cause} Colony restored the plan from its own copy."
        if self.path.exists():
            notice += f" The file as found is kept at {files.keep_damaged()}."
        self._note(notice)
        return self._save(plan)

    def _trust(self, data: bytes) -> PlanVersion:
        """Accepts these bytes as the plan, and as the coordinator's copy."""
        version = self._version(data)
        write_atomic(self._files.trusted, data)
        return version

    def _note(self, notice: str) -> None:
        self.healed = [*self.healed[-9:], notice]
        with self._files.notices.open("a", encoding="utf-8") as notices:
            print(one_line(notice, 2000), file=notices)

    def _save(
        self, plan: Plan, old: bytes | None = None, earlier: Plan | None = None
    ) -> PlanVersion:
        """Checks the plan, and writes it unless its bytes equal `old`."""
        check_graph(plan)
        block_dependents(plan)
        lift_pauses(plan)
        if wrong := inconsistent(plan):
            raise AssertionError(
                f"The records of {wrong[0].id} contradict its status: {wrong[0]!r}"
            )
        if earlier:
            plan = editable(plan, earlier)
        data = dump(plan)
        if data != old:
            self._files.save(data)
        self._cached = PlanVersion(data, plan)
        return self._cached
