"""Joining the lines of hard-wrapped prose. In these streams, None is a pause in the input."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise

from stackner.cli.record import Record
from stackner.data.streams import windows
from stackner.text.layout import wrapped_lines

_RUN_OF_LINES = 50_000  # characters that are looked at together, to tell whether lines are wrapped
_LINES_OF_CONTEXT = 50
_EDGE = 250
_MOST_WRAPPED_LINES = 2_000
_LONGEST_PASSAGE = 1_000_000
# Lines may be unrelated, and a word that is wrongly found in one is masked in all of its part.
_LONGEST_UNWRAPPED = 50_000


def paragraphs(lines: Iterator[Record | None]) -> Iterator[Record | None]:
    """Join the lines of wrapped prose. Any other line stays a record of its own."""
    held: list[Record] = []
    earlier: deque[str] = deque(maxlen=_LINES_OF_CONTEXT)
    is_idle = False
    try:
        for run in windows(lines, most=_RUN_OF_LINES):
            groups = _joined(held + run, list(earlier))
            # More of the last paragraph may come, unless the input has paused twice in a row.
            may_go_on = groups and len(groups[-1]) < _MOST_WRAPPED_LINES and (run or not is_idle)
            held = groups.pop() if may_go_on else []
            earlier.extend(_edges(line) for group in groups[-_LINES_OF_CONTEXT:] for line in group)
            yield from map(_as_one, groups)
            if is_idle := not run:
                yield None
    except Exception:  # the lines before a fault in the file are not lost
        yield from held
        raise
    if held:
        yield _as_one(held)


def passages(records: Iterator[Record | None]) -> Iterator[Record | None]:
    """Records that are masked together, as they may be parts of one letter or report."""
    for run in windows(records, most=_LONGEST_PASSAGE):
        if not run:
            yield None
        elif any("\n" in record.text for record in run):
            yield _as_one(run)
        else:  # each is tagged alone, so that no span joins two lines
            for part in windows(run, most=_LONGEST_UNWRAPPED):
                yield part[0]._replace(texts={str(line.line): line.text for line in part})


def _joined(lines: list[Record], earlier: list[str]) -> list[list[Record]]:
    """The `earlier` lines help to tell, where only a few have come since."""
    if not lines:
        return []
    runs_on = wrapped_lines(earlier + list(map(_edges, lines)))[len(earlier) :]
    ends = [index for index, is_wrapped in enumerate(runs_on, 1) if not is_wrapped]
    return [lines[first:stop] for first, stop in pairwise([0, *ends])]


def _edges(line: Record) -> str:
    """The middle of a line that is far wider than wrapped prose has nothing to tell."""
    text = line.text
    return text if len(text) <= 2 * _EDGE else text[:_EDGE] + text[-_EDGE:]


def _as_one(lines: list[Record]) -> Record:
    if len(lines) == 1:
        return lines[0]
    return lines[0]._replace(texts={"": "\n".join(line.text for line in lines)})
