"""Cutting a stream of texts into runs that are small enough to hold at once."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

_WINDOW_CHARACTERS = 400_000

Item = TypeVar("Item")


def windows(
    items: Iterable[Item], size_of: Callable[[Any], int] = lambda item: len(item.text)
) -> Iterator[list[Item]]:
    """The items before a bad one are not lost."""
    window: list[Item] = []
    size = 0
    try:
        for item in items:
            window.append(item)
            size += size_of(item) + 20  # even an empty text takes room
            if size >= _WINDOW_CHARACTERS:
                yield window
                window, size = [], 0
    except Exception:
        yield window
        raise
    if window:
        yield window
