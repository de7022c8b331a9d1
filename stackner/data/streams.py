"""Cutting a stream of texts into runs that are small enough to hold at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_WINDOW_CHARACTERS = 400_000
_ROOM_OF_EMPTY_TEXT = 20
_PATIENCE_SECONDS = 0.1


def windows[Item](
    items: Iterable[Item | None],
    size_of: Callable[[Any], int] = lambda item: len(item.text),
    most: int | None = None,
) -> Iterator[list[Item]]:
    """Runs of about `most` characters. The items before a bad one are not lost.

    None stands for a pause in the input. It ends the run, and is passed on as an empty one.
    """
    window: list[Item] = []
    size = 0
    try:
        for item in items:
            if item is not None:
                window.append(item)
                size += size_of(item) + _ROOM_OF_EMPTY_TEXT
            if size >= (most or _WINDOW_CHARACTERS) or (item is None and window):
                yield window
                window, size = [], 0
            if item is None:
                yield []
    except Exception:
        yield window
        raise
    if window:
        yield window


def in_order[Item](
    submit: Callable[[list[Item]], Any], runs: Iterable[list[Item]], ahead: int
) -> Iterator[Any]:
    """The results of the futures that `submit` gives, with at most `ahead` more under way.

    An empty run is a pause in the input: all that is under way is finished before reading on.
    """
    pending: deque[Any] = deque()
    failure = None
    remaining = iter(runs)
    while True:
        try:
            run = next(remaining)
        except Exception as ending:  # the runs before a bad one are not lost
            failure = None if isinstance(ending, StopIteration) else ending
            break
        if run:
            pending.append(submit(run))
        while pending and (len(pending) > ahead or not run or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
    if failure:
        raise failure


def with_pauses[Item](
    items: Iterator[Item], size_of: Callable[[Item], int]
) -> Iterator[Item | None]:
    """The items of a pipe, and None every so often while it keeps us waiting.

    A thread reads them, so that those which have arrived can be used while it is blocked.
    """
    arrived: deque[Item] = deque()
    endings: list[Exception] = []

    def read_a_window() -> None:
        size = 0
        try:
            while size < _WINDOW_CHARACTERS // 8:
                arrived.append(item := next(items))
                size += size_of(item) + _ROOM_OF_EMPTY_TEXT
        except Exception as ending:
            endings.append(ending)

    while not endings:
        reader = threading.Thread(target=read_a_window, daemon=True)
        reader.start()
        is_waiting = True
        while is_waiting:
            reader.join(_PATIENCE_SECONDS)
            is_waiting = reader.is_alive()
            yield from [arrived.popleft() for _ in range(len(arrived))]
            if is_waiting:
                yield None
    if not isinstance(endings[0], StopIteration):
        raise endings[0]
