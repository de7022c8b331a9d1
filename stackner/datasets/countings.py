"""Tools count offsets in different units. This finds the one under which a file's spans fit."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import regex

from stackner.data.sentence import Source
from stackner.datasets.job import ReadJob
from stackner.datasets.offsets import Mark
from stackner.errors import CorpusError
from stackner.text.tokenizer import Offsets

# Scripts that put no space after a name show no word edges.
_WORD_CHARACTER = (
    r"[[\p{L}\p{N}\p{M}]--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}"
    r"\p{Khmer}\p{Myanmar}\p{Tibetan}]]"
)
_INSIDE_WORD = regex.compile(f"(?<={_WORD_CHARACTER}){_WORD_CHARACTER}", regex.VERSION1)


def cuts_word(text: str, start: int, end: int) -> bool:
    return bool(_INSIDE_WORD.match(text, start) or _INSIDE_WORD.match(text, end))


@dataclass
class MarkedText:
    """A text and its annotations, whose offsets are still as the file counts them."""

    text: str
    source: Source
    marks: list[Mark] = field(default_factory=list)
    tokens: Offsets | None = None
    counting: Counting | None = None  # the likeliest one, if the record's layout tells
    has_only_tokens: bool = False  # so that `text` is not the file's, but made from them
    fields: dict[str, Any] = field(default_factory=dict)


# Gives the marks in code points, or None if it would change nothing or cannot apply.
Counting = Callable[[MarkedText], list[Mark] | None]


def code_points(record: MarkedText) -> list[Mark]:
    return record.marks


def _by_widths(record: MarkedText, widths: Callable[[str], Any]) -> list[Mark]:
    counted = list(accumulate(widths(record.text), initial=0))

    def moved(offset: int) -> int:
        index = bisect_left(counted, offset)
        return index if counted[index : index + 1] == [offset] else -1

    return [mark._replace(start=moved(mark.start), end=moved(mark.end)) for mark in record.marks]


def utf_16(record: MarkedText) -> list[Mark] | None:
    """As a tool in a browser counts: an emoji is two."""
    if record.text.isascii() or max(record.text) <= "\uffff":
        return None
    return _by_widths(record, lambda text: (1 + (each > "\uffff") for each in text))


def _utf_8(record: MarkedText) -> list[Mark] | None:
    if record.text.isascii():
        return None
    return _by_widths(record, lambda text: (len(x.encode(errors="surrogatepass")) for x in text))


def _short_line_ends(record: MarkedText) -> list[Mark] | None:
    """The text has Windows' line ends, which the tool counted as one."""
    if "\r\n" not in record.text:
        return None
    return _by_widths(record, lambda text: (text[i : i + 2] != "\r\n" for i in range(len(text))))


def _long_line_ends(record: MarkedText) -> list[Mark] | None:
    """The text has lost Windows' line ends, which the tool counted as two."""
    if "\n" not in record.text or "\r" in record.text:
        return None
    return _by_widths(record, lambda text: (1 + (each == "\n") for each in text))


def inclusive_ends(record: MarkedText) -> list[Mark]:
    return [mark._replace(end=mark.end + 1) for mark in record.marks]


def token_ranges(record: MarkedText, last: int = -1) -> list[Mark] | None:
    """Offsets that count tokens. `last` leads from a mark's end to its last token."""
    if not (tokens := record.tokens):
        return None
    return [
        mark._replace(start=tokens[mark.start][0], end=tokens[mark.end + last][1])
        if 0 <= mark.start <= mark.end + last < len(tokens)
        else mark._replace(start=-1)
        for mark in record.marks
    ]


def inclusive_token_ranges(record: MarkedText) -> list[Mark] | None:
    return token_ranges(record, last=0)


_UNITS = (code_points, utf_16, _short_line_ends, _long_line_ends, _utf_8)
_COUNTINGS = (*_UNITS, inclusive_ends, token_ranges, inclusive_token_ranges)


def recount(records: Sequence[MarkedText], job: ReadJob) -> list[bool]:
    """Turn every mark into code points. Tells for each record whether all its marks then fit."""
    marked = [record for record in records if record.marks]
    if marked and all(record.has_only_tokens and not record.counting for record in marked):
        gains: dict[Counting, int] = {
            counting: -sum(_misfits(record, counting(record) or record.marks) for record in marked)
            for counting in (token_ranges, inclusive_token_ranges, code_points)
        }
    else:
        gains = _gains(marked, job)
    chosen = max(gains, key=gains.__getitem__, default=_as_given)
    if chosen is token_ranges and gains.get(inclusive_token_ranges) == gains[chosen]:
        raise CorpusError(
            f"{marked[0].source}: the spans count tokens, but do not show whether `end` is a "
            "span's last token or the next. Give each span its `text`, or character offsets."
        )
    return [not record.marks or _apply(record, chosen, job) for record in records]


def _as_given(record: MarkedText) -> list[Mark]:
    return (record.counting or code_points)(record) or record.marks


def _gains(records: list[MarkedText], job: ReadJob) -> dict[Counting, int]:
    """The misfits that each other counting mends, if that is most among the spans that it moves."""
    given = [_as_given(record) for record in records]
    gains: dict[Counting, int] = {}
    has_misfits = any(map(_misfits, records, given, strict=True))
    for counting in _COUNTINGS if has_misfits else [utf_16]:
        before = after = 0
        is_doubtful = False
        for record, marks in zip(records, given, strict=True):
            if (moved := counting(record)) is not None and moved != marks:
                old, new = _misfits(record, marks), _misfits(record, moved)
                before, after = before + old, after + new
                is_doubtful |= old == new == 0 and not record.counting
        # One cut word is no evidence against the usual meaning of a start and an end.
        if before > 2 * after and (counting in _UNITS or before > 1):
            gains[counting] = before - after
        elif counting is utf_16 and is_doubtful and not after:
            job.notes["files whose spans fit whether an emoji counts as one (assumed) or two"] += 1
    return gains


def _apply(record: MarkedText, counting: Counting, job: ReadJob) -> bool:
    marks = counting(record) or _as_given(record)
    wrong = [index for index, mark in enumerate(marks) if not _fits(record.text, mark)]
    if wrong and all(mark.text is not None for mark in marks):  # quoted texts prove a counting
        for other in _COUNTINGS:
            if (moved := other(record)) and all(_fits(record.text, mark) for mark in moved):
                marks, wrong = moved, []
                break
    for index in wrong:
        given, mark = record.marks[index], marks[index]
        covered = f"is not inside the text, which has {len(record.text)} characters"
        if 0 <= mark.start < mark.end <= len(record.text):
            found = record.text[mark.start : mark.end]
            covered = f"covers {found[:60]!r}, not {str(mark.text)[:60]!r}"
        job.report(
            f"{mark.place}: the span {given.start}:{given.end} {covered}. Was the text changed "
            "after it was annotated?"
        )
    record.marks = marks
    return not wrong


def _misfits(record: MarkedText, marks: list[Mark]) -> int:
    """A span that contradicts its quoted text counts twice: it is proof, not a hint."""
    text, count = record.text, 0
    for mark in marks:
        if not _fits(text, mark):
            count += 1 + (mark.text is not None)
        elif mark.text is None:
            is_padded = text[mark.start].isspace() or text[mark.end - 1].isspace()
            count += is_padded or cuts_word(text, mark.start, mark.end)
    return count


def _fits(text: str, mark: Mark) -> bool:
    if not 0 <= mark.start < mark.end <= len(text):
        return False
    if mark.text is None:
        return True
    # Label Studio quotes a line break as a backslash and an n.
    quotes = (mark.text.split(), mark.text.replace("\\n", " ").split())
    return text[mark.start : mark.end].split() in quotes
