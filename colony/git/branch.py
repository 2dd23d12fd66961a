"""The branch that work lands on, which Colony shares with a person.

A change has landed once Colony's own ref has it; the branch follows when it safely can. A second
ref records where the two last agreed, which tells "Colony is ahead" from "a person went back".
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from filelock import FileLock

from colony.errors import ColonyError
from colony.git.checkout import Checkout, checkouts
from colony.git.repo import Repo
from colony.git.run import GitError


class Branch:
    """The work branch, with Colony's own ref for what has landed on it."""

    def __init__(self, repo: Repo, name: str, own_ref: str) -> None:
        self.repo = repo
        self.name = name
        self.own_ref = own_ref
        self.ref = f"refs/heads/{name}"
        self._agreed_ref = f"{own_ref}-agreed"
        self._start_ref = f"{own_ref}-start"
        self._notices: SimpleQueue[str] = SimpleQueue()
        self._lock = threading.Lock()

    def ensure(self) -> str:
        """Returns the tip, after making a missing branch and finishing an interrupted move."""
        self.check_name("Choose another with `colony build --branch NAME`.")
        with self._locked():
            for checkout in checkouts(self.repo):
                checkout.release()
            if self.ref not in self.repo.refs(self.ref):
                own = self.repo.refs(self.own_ref).get(self.own_ref)
                # In a clone, the plan's finished tasks are on the remote's branch.
                published = [] if own else self.repo.published(self.name)
                start = published[0] if len(published) == 1 else self._new_start()
                self._follow(start, own, "was deleted")
            head, own = self._positions()
            self._catch_up(head, own)
            return own

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Makes the branch for the block if it is missing, and removes it again if it is unused."""
        existed = bool(self.repo.refs(self.ref, self.own_ref))
        self.ensure()
        try:
            yield
        finally:
            with self._locked():
                if not existed and (start := self.unused()):
                    for ref in (self.ref, self.own_ref, self._agreed_ref, self._start_ref):
                        self.repo.store.run("update-ref", "-d", ref, start, ok=(0, 1))

    def unused(self) -> str | None:
        """Returns the branch's commit, if Colony made it from HEAD and it has not moved since."""
        names = (self.ref, self.own_ref, self._start_ref)
        head, own, start = map(self.repo.refs(*names).get, names)
        return start if head == own == start and not self._checked_out_in() else None

    def in_use(self) -> bool:
        """Returns whether the branch is checked out, or has commits that the tip lacks."""
        head, tip = self.peek()
        return bool(
            self._checked_out_in() or (head and tip and not self.repo.is_ancestor(head, tip))
        )

    def start_again(self) -> bool:
        """Moves an unused branch to HEAD, so that a fix for a failed start takes effect."""
        with self._locked():
            old, new = self.unused(), self.repo.resolve("HEAD")
            if old is None or new is None or old == new:
                return False
            moves = [(ref, new, None) for ref in (self.own_ref, self._agreed_ref, self._start_ref)]
            return self.repo.move(*moves, (self.ref, new, old))

    def start_at(self, commit: str) -> None:
        """Makes the missing branch at a commit that has the work so far, such as its squash."""
        with self._locked():
            if own := self.repo.refs(self.own_ref).get(self.own_ref):
                self.repo.save(f"{self.own_ref}-kept/{own[:12]}", own)
            refs = (self.own_ref, self._agreed_ref, self._start_ref)
            self.repo.move(*((ref, commit, None) for ref in refs), (self.ref, commit, ""))

    def rename(self, name: str) -> None:
        """Renames the branch if it exists, in the checkouts that are on it too."""
        with self._locked():
            if self.ref in self.repo.refs(self.ref):
                self.repo.user.run("branch", "-m", "--", self.name, name)

    def peek(self) -> tuple[str | None, str | None]:
        """Returns the branch's head and Colony's tip, each None if missing. It moves no ref."""
        head, own, agreed = self._refs()
        if own is None or head is None or self._branch_lags(head, own, agreed):
            return head, own
        return head, head

    def tip(self) -> str:
        """Returns the commit that work builds on, after following whatever a person did."""
        with self._locked():
            return self._positions()[1]

    def diverged(self) -> str | None:
        """Returns the branch's head if it has a person's commits that the tip lacks."""
        with self._locked():
            head, own = self._positions()
            return None if self.repo.is_ancestor(head, own) else head

    def advance(self, old: str, new: str) -> bool:
        """Lands `new` if the tip is still `old`, and returns whether it did."""
        if not self.repo.is_ancestor(old, new):
            raise GitError(f"Cannot land {new}: it does not descend from the tip, {old}.")
        with self._locked():
            head, own = self._positions()
            if own != old or not self.repo.move((self.own_ref, new, old)):
                return False
            self._catch_up(head, new)
            return True

    def catch_up(self) -> list[str]:
        """Brings the branch up to the tip. If it cannot, returns `catch_up_arguments`."""
        with self._locked():
            head, own = self._positions()
            return [] if self._catch_up(head, own) else self.catch_up_arguments(head, own)

    def catch_up_arguments(self, head: str, tip: str) -> list[str]:
        """Returns the arguments to git with which a person brings the branch up to the tip."""
        if self.repo.is_ancestor(head, tip):
            return ["merge", "--ff-only", self.own_ref]
        return ["merge", self.own_ref]

    def notices(self) -> list[str]:
        """Returns each new notice that says where commits are kept which the branch has lost."""
        return [self._notices.get() for _ in range(self._notices.qsize())]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        folder = self.repo.git / "colony"
        folder.mkdir(exist_ok=True)
        with self._lock, FileLock(folder / "branch.lock"):
            yield

    def _new_start(self) -> str:
        start = self.repo.resolve("HEAD") or self.repo.commit(
            self.repo.empty_tree, [], "Initial commit", sign=True
        )
        self.repo.save(self._start_ref, start)
        return start

    def check_name(self, fix: str) -> None:
        """Raises, with that fix, if git cannot have a branch of this name."""
        valid = self.repo.store.run("check-ref-format", self.ref, ok=(0, 1)).code == 0
        if not valid or self.name.startswith("-") or self.name == "HEAD":
            raise ColonyError(f"{self.name!r} is not a valid branch name.", fix)
        for other in self.repo.refs(f"refs/heads/{self.name.split('/')[0]}"):
            if other.startswith(f"{self.ref}/") or self.ref.startswith(f"{other}/"):
                name = other.removeprefix("refs/heads/")
                raise ColonyError(f"Git cannot have a branch {self.name} beside {name}.", fix)

    def _positions(self) -> tuple[str, str]:
        """Returns the branch's head and Colony's tip, after following whatever a person did."""
        head, own, agreed = self._refs()
        if head is None:
            if own is None:
                raise GitError(f"There is no branch {self.name}.", "Run: colony build")
            head = own  # Deleted during a run, which goes on from its own work.
            self.repo.move((self.ref, head, ""))
        if head == own == agreed:
            return head, head
        if own and self._branch_lags(head, own, agreed):
            return head, own
        self._follow(head, own, "was rewound or rewritten", exists=True)
        return head, head

    def _refs(self) -> list[str | None]:
        """Returns the branch's head, Colony's tip, and where the two last agreed."""
        names = (self.ref, self.own_ref, self._agreed_ref)
        return list(map(self.repo.refs(*names).get, names))

    def _branch_lags(self, head: str, own: str, agreed: str | None) -> bool:
        """Returns whether Colony has landed work that the branch has not been able to follow."""
        return (
            agreed not in (None, own)
            and not self.repo.is_ancestor(own, head)
            and self.repo.is_ancestor(agreed or own, head)
        )

    def _follow(self, head: str, own: str | None, why: str, *, exists: bool = False) -> None:
        """Moves Colony's tip to `head`, and keeps under a ref the commits that this drops."""
        if own and not self.repo.is_ancestor(own, head):
            kept = f"{self.own_ref}-kept/{own[:12]}"
            self.repo.save(kept, own)
            self._notices.put(
                f"{self.name} {why}, so work goes on from {head[:12]}. "
                f"The commits that it no longer has are kept in {kept}."
            )
        self.repo.move((self.own_ref, head, None), (self._agreed_ref, head, None))
        if not exists:
            self.repo.move((self.ref, head, ""))

    def _checked_out_in(self) -> list[Checkout]:
        return [checkout for checkout in checkouts(self.repo) if checkout.is_on(self.ref)]

    def _catch_up(self, head: str, own: str) -> bool:
        """Fast-forwards the branch to Colony's tip if that is safe. Returns whether it is there."""
        if head == own:
            return True
        if not self.repo.is_ancestor(head, own):
            return False
        agree = (self._agreed_ref, own, None)
        match self._checked_out_in():
            case []:
                return self.repo.move((self.ref, own, head), agree)
            case [checkout]:
                moved = checkout.fast_forward(self.repo, self.ref, head, own)
                return moved and self.repo.move(agree)
        return False
