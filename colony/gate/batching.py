"""How changes are grouped, and how a group that fails is divided. Pure."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def groups(items: Sequence[T], alone: Callable[[T], bool], size: int) -> list[list[T]]:
    """Batches of at most `size`, then each of the items that must go alone."""
    apart = [alone(item) for item in items]
    plain = [item for item, single in zip(items, apart, strict=True) if not single]
    batches = [plain[start : start + size] for start in range(0, len(plain), size)]
    return batches + [[item] for item, single in zip(items, apart, strict=True) if single]


def first_bad(items: Sequence[T], bad: Callable[[T], bool]) -> int:
    """Bisects a line of commits whose last is known to be bad, so that one is never run."""
    low, high = 0, len(items) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if bad(items[middle]) else (middle + 1, high)
    return low


def around(items: Sequence[T], culprit: int) -> list[list[T]]:
    """In their order, so that a part has the tree that bisection has already tested."""
    parts = (items[:culprit], items[culprit : culprit + 1], items[culprit + 1 :])
    return [list(part) for part in parts if part]


def without(items: Sequence[T], suspect: Callable[[T], bool]) -> list[list[T]]:
    """The others together and each suspect alone; halves if that tells nothing."""
    suspects = [item for item in items if suspect(item)]
    if 0 < len(suspects) <= len(items) / 2:
        return [[item for item in items if item not in suspects], *([item] for item in suspects)]
    return [list(items[: len(items) // 2]), list(items[len(items) // 2 :])]
