"""An index over one of the plan's lists, so that a long batch takes linear time."""

from collections.abc import Sequence
from typing import Generic, Self, TypeVar

from colony.plan.models import Plan

T = TypeVar("T")


class Index(Generic[T]):
    """An index that follows what is appended to a list, and starts again if that shrinks."""

    _items: Sequence[T] = ()
    _known = 0

    @classmethod
    def of(cls, plan: Plan, items: Sequence[T]) -> Self:
        """Returns the plan's index over this list, brought up to date."""
        # Taken out while it grows, because threads that only read may share a plan.
        index: Self | None = plan.memo.pop(cls.__name__, None)
        if index is None or index._items is not items or index._known > len(items):
            index = cls()
        for place in range(index._known, len(items)):
            index.add(place, items[place])
        index._items, index._known = items, len(items)
        plan.memo[cls.__name__] = index
        return index

    def add(self, place: int, item: T) -> None:
        """Indexes the item that is at this place in the list."""
        raise NotImplementedError
