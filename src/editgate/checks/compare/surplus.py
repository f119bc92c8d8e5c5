"""What one side has more of than the other. Blaming only the change comes down to this."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")


def surplus(items: Iterable[T], known: Iterable[Hashable], key: Callable[[T], Hashable]) -> list[T]:
    """The items that are left once each known key has excused one, the earliest first."""
    spare, left = Counter(known), []
    for item in items:
        spare[name := key(item)] -= 1
        if spare[name] < 0:
            left.append(item)
    return left
