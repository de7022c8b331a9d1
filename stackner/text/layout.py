"""Which line breaks only wrap prose, and where the cells of a table start.

A program that wraps prose fills each line until the next word does not fit, and so stops in the
middle of phrases. Lists, addresses, titles and texts written one a line do neither.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from stackner.text.visible import (
    BLOCK,
    BULLET,
    DASH,
    ELLIPSIS,
    FULL_STOP,
    INLINE,
    LOWER,
    VisibleText,
)
from stackner.text.words import DANGLING, GREETINGS, SUBJECTS, TITLES

# In characters. Outside these, lines are seldom wrapped by a program.
_NARROWEST, _WIDEST = 38, 140
# How much of the width a full line takes: proportional type and `fmt` leave some free.
_FULL = 0.85
# How many lines on each side of a break show the width.
_NEARBY = 3

LIST_MARKER = rf"(?:[-*+{BULLET}{DASH}]|\(?(?:\d\d?(?:\.\d\d?)*|[a-z]|[ivx]{{2,4}})[.)]|\[\d\d?\])"
_STARTS_ITEM = re.compile(rf"\s*(?:{LIST_MARKER}\s|{BULLET}|#+\s|\||[-=_*~`]{{3}})")
_STANDS_ALONE = re.compile(r"\s*(?:#+\s|\||[-=_*~`]{3,}$)")
_FIELD = re.compile(r"\s*[A-Z][\w-]*:\s")
_ENDS_SENTENCE = re.compile(rf"""[.!?:{ELLIPSIS}{FULL_STOP}]["')\]*_]*(?:\[\d+\])*$""")
_SMALL_WORD = re.compile(rf"""["'(]?[a-z{LOWER}][a-z{LOWER}'-]*[,.;:!?"')]*$""")
_LINE_END = re.compile(r"(\r\n?|\n)")
_CLOSES_PARAGRAPH = re.compile(r"</(?:p|li|td|th|dd|h\d|title)\b", re.IGNORECASE)
_SOURCE_LINE_END = re.compile(rf"({INLINE}\r?\n(?=[ \t]*{INLINE}))|\n")  # not one between links
_SPACES = re.compile("   *")
_TITLES = frozenset(f"{title}." for title in TITLES)


@dataclass(slots=True)
class _Break:
    """What the end of one line shows."""

    width: int = 0  # of the widest line nearby
    is_full: bool = False  # the line nearly fills that
    is_tight: bool = False  # the next word would not have fitted
    goes_on: bool = False  # the words on either side belong together


def _ends_sentence(line: str) -> bool:
    return not line[-1:].isalpha() and _ENDS_SENTENCE.search(line[-12:]) is not None


def _is_prose(line: str) -> bool:
    """Unlike a long name or job title, whose only small words are such as `of` and `and`."""
    words = line.split()
    return (
        len(words) > 9
        or line.isupper()
        or any(word.islower() and word not in DANGLING for word in words)
    )


def _is_clause(line: str) -> bool:
    """What a short line must be to count as prose: "Yesterday we spoke with Mira", "I met Mira"."""
    words = line.split()
    small = sum(word.islower() and word not in DANGLING for word in words)
    if words[0] in SUBJECTS:
        return len(words) > 2
    return len(words) > 4 and small > 1 and words[0] not in GREETINGS


def _goes_on(line: list[str], following: list[str], is_cased: bool) -> bool:
    if line[-1] in DANGLING or line[-1] in _TITLES:
        return len(line) > 1
    if line[-1][-1] == "-" and line[-1][-2:-1].isalnum():
        return True
    if not (is_cased and _SMALL_WORD.match(following[0])) or _ends_sentence(line[-1]):
        return False
    return len(line) > 2 or (following[0] in DANGLING and len(following) > 2)


def _breaks(lines: Sequence[str], widths: Sequence[int]) -> list[_Break]:
    """One for each line of a paragraph but the last."""
    words = [line.split() for line in lines]
    # A word that is longer than a line, such as a URL, overflows and says nothing of the width.
    fitting = [width * (len(each) > 1) for width, each in zip(widths, words, strict=True)]
    is_cased = not all(_SMALL_WORD.match(each[0]) for each in words)
    items = [
        None if each[0].isalpha() else _STARTS_ITEM.match(line)
        for line, each in zip(lines, words, strict=True)
    ]
    is_list = len(items) - items.count(None) > 1
    breaks = []
    for at, (line, following) in enumerate(pairwise(words)):
        width = max(fitting[max(at - _NEARBY, 0) : at + _NEARBY + 2])
        needed = widths[at] + 1 + len(following[0]) if width <= _WIDEST else 0
        goes_on = _goes_on(line, following, is_cased)
        # Prose too may start a line with a dash, or with a number that ends a sentence.
        may_be_prose = needed > width >= _NARROWEST and not is_list
        if (
            (items[at + 1] and (not may_be_prose or _ends_sentence(line[-1])))
            or (items[at] and _STANDS_ALONE.match(lines[at]))
            or ("\t" in lines[at] and not items[at] and "\t" in lines[at].lstrip())
            or (following[0][-1] == ":" and not goes_on and _FIELD.match(lines[at + 1]))
        ):
            breaks.append(_Break())
        else:
            breaks.append(_Break(width, needed > _FULL * width, needed > width, goes_on))
    return breaks


def _wraps(lines: Sequence[str], breaks: Sequence[_Break]) -> list[bool]:
    """Whether each break of a paragraph only wraps prose."""
    wraps = [end.goes_on for end in breaks]
    if all(wraps):
        return wraps
    proofs = [end.is_full and end.goes_on for end in breaks]
    # Whether the lines from here on run to the end of a sentence, as those of prose do.
    is_closed = _ends_sentence(lines[-1])
    for at in reversed(range(len(breaks))):
        line, end = lines[at], breaks[at]
        if end.is_full and not end.goes_on:
            near = slice(max(at - _NEARBY, 0), at + _NEARBY + 1)
            if True in proofs[near]:
                wraps[at] = end.is_tight or end.width >= _NARROWEST
            elif end.width >= _NARROWEST and not _FIELD.match(line):
                tight = sum(other.is_tight for other in breaks[near])
                is_filled = end.width > 1.5 * _NARROWEST and tight > _NEARBY
                wraps[at] = is_filled or (is_closed and _is_prose(line)) or line[-1] == ","
            elif end.width < _NARROWEST:
                wraps[at] = is_closed and _is_clause(line)
        is_closed = (wraps[at] and is_closed) or _ends_sentence(line)
    return wraps


class _Lines:
    """The lines of a text's shape, where each starts, and what is known of the break after it."""

    def __init__(self, visible: VisibleText) -> None:
        parts = _LINE_END.split(visible.shape)
        self.lines = lines = [line.rstrip() for line in parts[::2]]
        self.starts = list(accumulate(map(len, parts), initial=0))[::2]
        widths = list(map(len, lines))
        if visible.is_shifted:  # tags took room when the source was wrapped
            widths = [
                visible.start(start + len(line)) - visible.end(start)
                for start, line in zip(self.starts, parts[::2], strict=True)
            ]
        self.breaks, self.wraps, first = [_Break()] * len(lines), [False] * len(lines), 0
        for at, line in enumerate([*lines, ""]):
            if line:
                continue
            if at - first > 1:
                breaks = self.breaks[first : at - 1] = _breaks(lines[first:at], widths[first:at])
                self.wraps[first : at - 1] = _wraps(lines[first:at], breaks)
            first = at + 1

    def starts_after(self, is_wrap: bool) -> list[int]:
        pairs = zip(self.starts[1:], self.wraps, strict=False)
        return [start for start, wraps in pairs if wraps == is_wrap]


def layout_breaks(visible: VisibleText) -> Iterator[int]:
    """Visible offsets, in no order, where a block, a cell or a line that wraps no prose starts."""
    shape = visible.shape
    if BLOCK in shape:
        yield from (found.end() for found in re.finditer(BLOCK, shape))
    if "|" in shape:
        yield from (found.end() for found in re.finditer(r"\|(?=[ ]*[^\s|])", shape))
    if "\n" in shape or "\r" in shape:
        page = _Lines(visible)
        lines, starts = page.lines, page.starts
        yield from set(page.starts_after(is_wrap=False)).difference(_source_lines(visible))
    else:
        lines, starts = [shape], [0]
    if "\t" in shape or "  " in shape:
        yield from _cells(lines, starts)


def _source_lines(visible: VisibleText) -> Iterator[int]:
    """Where lines start inside HTML's paragraphs, items and cells, which a browser runs on."""
    shape = visible.shape
    for start, end in pairwise(found.start() for found in re.finditer(BLOCK, shape)):
        if _CLOSES_PARAGRAPH.match(visible.text, visible.start(end)):
            for found in _SOURCE_LINE_END.finditer(shape, start, end):
                if not found[1]:
                    yield found.end()


def _cells(lines: list[str], starts: list[int]) -> Iterator[int]:
    """After a tab, a wide gap, or a gap that ends in the same column as one above or below."""
    indents = [len(line) - len(line.lstrip()) for line in lines]
    gaps = [
        {
            gap.end(): len(gap[0])
            for gap in _SPACES.finditer(line, indent + 1)
            if line[gap.start() - 1] not in ".!?," and not line[gap.end() : gap.end() + 1].islower()
        }
        for line, indent in zip(lines, indents, strict=True)
    ]
    beside = [{}, *gaps, {}]
    for at, (line, start) in enumerate(zip(lines, starts, strict=True)):
        if "\t" in line:
            yield from (start + t.end() for t in re.finditer("\t", line) if t.end() > indents[at])
        for column, size in gaps[at].items():
            if size > 3 or column in beside[at] or column in beside[at + 2]:
                yield start + column


def wrapped_lines(lines: Sequence[str]) -> list[bool]:
    """For each line of a file, without its line end, whether its text runs on into the next.

    All are False unless the lines as a whole are wrapped prose, and not one text each.
    """
    visible = VisibleText("\n".join(lines))
    page = _Lines(visible)
    ends = list(zip(page.lines, page.breaks, strict=True))
    proofs = [line for line, end in ends if end.goes_on and end.is_full]
    doubts = sum(end.goes_on and not end.is_full for end in page.breaks)
    if len(proofs) > 3:
        is_prose = 4 * len(proofs) >= sum(end.is_full for end in page.breaks)
    else:  # so few can be chance, so the lines must be just as a program would fill them
        is_prose = any(
            (
                end.is_tight
                and end.goes_on
                and _ends_sentence(page.lines[page.wraps.index(False, at)])
            )
            and (end.width >= _NARROWEST or line.split()[-1] in DANGLING)
            for at, (line, end) in enumerate(ends)
        )
    if not is_prose or len(proofs) <= 2 * doubts:
        return [False] * len(lines)
    # Whole lines may have vanished inside a tag, so lines are told by where they start.
    joined = set(map(visible.end, page.starts_after(is_wrap=True)))
    return [start in joined for start in accumulate(len(line) + 1 for line in lines)]
