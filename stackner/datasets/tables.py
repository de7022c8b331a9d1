"""The rows of a CSV or TSV file, one at a time."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import IO

from stackner.datasets.lines import Report, bounded_lines, is_usable, refuse
from stackner.files import LONGEST_TEXT, PathLike, plain_suffix

SEPARATORS = ",\t;|"
_MOST_TITLE_LINES = 20
_LONGEST_HEADER = 100_000
# A number or the end of a sentence, which no column is called.
_VALUE = re.compile(r"\W*\d[\d\W]*|[^ ]* .*[.!?]")


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def find_name(names: Sequence[str], *wanted: str) -> int | None:
    """The index of the first of the `wanted` names, whatever its case and punctuation."""
    if wanted[0] in names:
        return names.index(wanted[0])
    plain = list(map(plain_name, names))
    return next((plain.index(name) for name in map(plain_name, wanted) if name in plain), None)


class TableReader:
    """Each of `needed` lists the names that one column may have. The header is the first row,
    below any titles, that has them all. Nothing beyond it is read until rows are asked for.
    """

    def __init__(
        self,
        stream: IO[str],
        name: PathLike,
        *needed: Sequence[str],
        report: Report = refuse,
        needs_header: bool = True,
        separator: str | None = None,
        remedy: str = "",
    ) -> None:
        self._stream, self._name, self._report = stream, name, report
        self._is_tsv = plain_suffix(Path(name)) == ".tsv"
        self._lines = bounded_lines(stream)
        self.header: list[str] = []
        self.titles: list[str] = []
        self.separator = separator or ","
        self._is_spaced = False  # whether a space follows each separator
        self._has_bare_quotes = False
        top: list[str] = []
        for line in islice(self._lines, _MOST_TITLE_LINES):
            is_usable(line, stream, name, len(top) + 1)
            if (needed or needs_header) and self._read_header(line, top, needed, separator):
                self.titles, top = top, []
                break
            top.append(line)
        else:
            self.separator = separator or self._likeliest_separator(top)
            self._is_spaced = _is_spaced("".join(top), self.separator)
        self.names = _distinct(self.header)
        self._needed = [find_name(self.header, *names) or 0 for names in needed]
        self._lines = chain(top, self._lines)
        rows = [self._cells(line) for line in top]
        widths = Counter(len(row) for row in rows if any(row)) or Counter([len(self.header)])
        self._width = widths.most_common(1)[0][0]
        if needs_header and any(map(any, rows)):
            number, row = max(enumerate(rows, 1), key=lambda at: min(_filled(at[1]), self._width))
            missing = (
                [names for names in needed if find_name(row, *names) is None]
                or needed
                or [["text"]]
            )
            refuse(
                f"{name}, line {number}: no column is called {missing[0][0]!r}. The columns are "
                f"{', '.join(repr(cell[:40]) for cell in row[:30])}. {remedy}".rstrip()
            )

    def column(self, *wanted: str) -> int | None:
        return find_name(self.header, *wanted)

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row that is not empty, by the names of its columns, and the line it starts on."""
        for number, row in self.filled_rows(max(self._needed, default=0)):
            yield number, dict(zip(self.names, row, strict=False))

    def filled_rows(self, last_needed: int) -> Iterator[tuple[int, list[str]]]:
        """`rows` that are not empty. One that is too long, or ends too early, is reported."""
        width = len(self.names)
        for number, row in self.rows():
            if not any(map(str.strip, row)):
                continue
            width = max(width or len(row), last_needed + 1)
            if len(row) <= last_needed or any(map(str.strip, row[width:])):
                self._report(
                    f"{self._name}, line {number}: it has {len(row)} columns, not {width}. Add "
                    f"what is missing, or put quotes around a text that holds {self.separator!r}."
                )
            else:
                yield number, row

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row, and the line that it starts on. A quote left open costs its own line alone."""
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))  # only settable for all
        number = len(self.titles) + 1 + bool(self.header)
        put_back: deque[str] = deque()
        while line := put_back.popleft() if put_back else next(self._lines, ""):
            # An open quote has run over these lines in vain, so another would too.
            more = iter(()) if put_back else self._lines
            taken = [line.removeprefix("\ufeff")]  # as in a file that was joined from several
            row = self._row(taken, more)
            if row is None or len(taken) > 1 and row == self._split(taken[0]):
                put_back += taken[1:]
                del taken[1:]
            if row is None:
                self._report(
                    f"{self._name}, line {number}: its quotes do not match. Put quotes around the "
                    'whole value, and inside them write "" for ".'
                )
            elif is_usable("".join(taken), self._stream, self._name, number, self._report):
                yield number, row
            number += len(taken)

    def _row(self, taken: list[str], more: Iterator[str]) -> list[str] | None:
        """The row that starts with the line in `taken`, which gets each further line it reads."""
        line = taken[0]
        if '"' not in line or len(line) > LONGEST_TEXT:
            return self._split(line)
        # Tab-separated files come both ways: quoted as by a spreadsheet, and with bare quotes.
        is_whole = self._is_whole_tsv_row(line)
        if is_whole and self._has_bare_quotes and '""' not in line:
            return self._split(line)

        def lines() -> Iterator[str]:
            yield line
            size = len(line)
            for following in more:
                taken.append(following)
                size += len(following)
                if size > LONGEST_TEXT or (is_whole and self._is_whole_tsv_row(following)):
                    return
                yield following

        try:
            row = next(self._parse(lines(), strict=True))
        except csv.Error:
            if self.separator != "\t":
                return None
        else:
            if not (is_whole and len(row) < self._width):
                self._has_bare_quotes |= row == self._split(line)
                return row
        self._has_bare_quotes = True
        return self._split(line)

    def _is_whole_tsv_row(self, line: str) -> bool:
        return self.separator == "\t" and line.count("\t") + 1 >= self._width

    @property
    def _delimiter(self) -> str:
        """Under a header of one column, commas are text."""
        return "\x1f" if len(self.header) == 1 and self.separator == "," else self.separator

    def _split(self, line: str) -> list[str]:
        cells = line.rstrip("\r\n").split(self._delimiter)
        return [cell.lstrip(" ") for cell in cells] if self._is_spaced else cells

    def _parse(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self._delimiter, skipinitialspace=self._is_spaced, strict=strict
        )

    def _cells(self, line: str) -> list[str]:
        cut = line[:_LONGEST_HEADER].rstrip("\r\n")
        return [cell.strip() for cell in next(self._parse([cut]), [])]

    def _likeliest_separator(self, lines: list[str]) -> str:
        counts = {each: sum(each in line for line in lines) for each in "\t,;|"}
        if not any(counts.values()):
            return "\t" if self._is_tsv else ","
        return max(counts, key=counts.__getitem__)

    def _read_header(
        self, line: str, above: list[str], needed: Iterable[Sequence[str]], given: str | None
    ) -> bool:
        found = [each for each in SEPARATORS if each in line] or self._likeliest_separator([])
        for separator in given or found:
            self.separator = separator
            self._is_spaced = _is_spaced(line, self.separator)
            cells = self._cells(line)
            columns = [find_name(cells, *names) for names in needed]
            has_all = None not in columns and len(set(columns)) == len(columns)
            if has_all and (needed or _filled(cells) > 1) and not self._is_data(cells, above):
                self.header = cells
                return True
        return False

    def _is_data(self, cells: list[str], above: list[str]) -> bool:
        """Whether a row only seems to be the header, as the real one is above it."""
        has_values = any(map(_VALUE.fullmatch, cells))
        for line in reversed(above):
            filled = _filled(self._cells(line))
            if not filled and not has_values:  # an empty row sets titles apart
                return False
            is_prose = _is_spaced(line, self.separator) and not self._is_spaced
            if filled >= max(2, _filled(cells) - has_values) and not is_prose:
                return True
        return False


def _is_spaced(text: str, separator: str) -> bool:
    return 0 < text.count(separator) == text.count(f"{separator} ")


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _distinct(names: list[str]) -> list[str]:
    """A name that is empty or repeats an earlier one gets its column's number."""
    taken, distinct = set(names), {}
    for index, name in enumerate(names):
        if not name or name in distinct:
            while (name := f"{name}_{index}") in taken:
                pass
        distinct[name] = index
    return list(distinct)
