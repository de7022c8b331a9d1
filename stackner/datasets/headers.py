"""The row of column names that a spreadsheet puts above its values."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from stackner.errors import CorpusError
from stackner.files import LONGEST_TEXT, PathLike, open_text

SEPARATORS = ",\t;|"
WORD_NAMES = ("word", "words", "token", "tokens", "form")
TEXT_NAMES = ("text", "sentence", "review", "content")
TAG_NAMES = ("ner", "nertag", "nertags", "tag", "tags", "label", "labels", "entity", "iob", "bio")
CLASS_NAMES = ("class", "category", "sentiment", "topic")
MOST_TITLE_LINES = 20


class Header(NamedTuple):
    line: int  # counted from 1
    separator: str  # with its space, if one follows each
    names: list[str]

    def column(self, *wanted: str) -> int | None:
        """The column with the first of these names, whatever its case and punctuation."""
        if wanted[0] in self.names:
            return self.names.index(wanted[0])
        plain = list(map(plain_name, self.names))
        return next((plain.index(name) for name in map(plain_name, wanted) if name in plain), None)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def find_header(path: PathLike, encoding: str, *required: Sequence[str]) -> Header | None:
    with open_text(path, encoding) as stream:
        return header_among(list(islice(stream, MOST_TITLE_LINES)), *required)


def header_among(lines: list[str], *required: Sequence[str]) -> Header | None:
    """The first row, below any title, with a column for each of the `required` sets of names."""
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            if separator not in line and any(other in line for other in SEPARATORS):
                continue
            if 0 < line.count(separator) == line.count(f"{separator} "):
                separator += " "
            names = [name.strip() for name in next(_reader([line[:100_000]], separator), [])]
            header = Header(number, separator, names)
            columns = {header.column(*wanted) for wanted in required}
            if None not in columns and len(columns) == len(required):
                return header
    return None


def _reader(lines: Iterable[str], separator: str, **options: Any) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator[0], skipinitialspace=" " in separator, **options)


def likeliest_separator(lines: Sequence[str], among: str = SEPARATORS) -> str:
    return max(among, key=lambda separator: sum(separator in line for line in lines))


def read_rows(
    path: PathLike, encoding: str, separator: str, after_line: int = 0, has_quotes: bool = True
) -> Iterator[tuple[int, list[str]]]:
    def refuse(problem: str) -> None:
        raise CorpusError(problem)

    with open_text(path, encoding, newline="") as stream:
        lines = islice(stream, after_line, None)
        yield from rows_in(lines, path, separator, after_line, refuse, has_quotes)


def rows_in(
    lines: Iterator[str],
    name: PathLike,
    separator: str,
    after_line: int,
    report: Callable[[str], None],
    has_quotes: bool = True,
) -> Iterator[tuple[int, list[str]]]:
    """Each row and the line that it starts on. A quote left open costs its own line alone."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))  # it can only be set for all
    quoting: Any = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    taken: list[str] = []
    put_back: list[str] = []

    def feed() -> Iterator[str]:
        while line := put_back.pop() if put_back else next(lines, ""):
            taken.append(line)
            yield line

    number = after_line + 1
    while True:
        try:
            for row in _reader(feed(), separator, quoting=quoting, strict=True):
                yield number, row
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            if separator == "\t":
                # Plain tab-separated text, whose quotes are only part of it.
                yield number, taken[0].rstrip("\r\n").split(separator)
            else:
                report(f'{name}, line {number}: {error}. Close the quotes; inside them, write "".')
            number += 1
            put_back += taken[:0:-1]
            taken.clear()


def distinct(names: list[str]) -> list[str]:
    """A name that is empty or repeats an earlier one gets its column's number."""
    return [
        name if name and name not in names[:index] else f"{name}_{index}"
        for index, name in enumerate(names)
    ]


def has_csv_quotes(path: PathLike, encoding: str, separator: str) -> bool:
    """Tab-separated files come both ways: as a spreadsheet writes them, and with bare quotes."""
    if separator != "\t":
        return True
    rows = [row for _, row in read_rows(path, encoding, separator) if len(row) > 1]
    return not any("\t" in value for row in rows for value in row)
