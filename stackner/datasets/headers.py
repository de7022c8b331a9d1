"""The row of column names that a spreadsheet puts above its values."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from stackner.errors import CorpusError
from stackner.files import LONGEST_TEXT, PathLike, open_text

SEPARATORS = ",\t;|"
WORD_NAMES = ("word", "words", "token", "tokens", "form")
TEXT_NAMES = ("text", "sentence", "review", "content")
TAG_NAMES = ("ner", "nertag", "nertags", "tag", "tags", "label", "labels", "entity", "iob", "bio")
CLASS_NAMES = ("class", "category", "sentiment", "topic")
_MOST_TITLE_LINES = 20


class Header(NamedTuple):
    line: int  # counted from 1
    separator: str
    names: list[str]

    def column(self, *wanted: str) -> int | None:
        """The column with the first of these names, whatever its case and punctuation."""
        plain = list(map(plain_name, self.names))
        return next((plain.index(name) for name in map(plain_name, wanted) if name in plain), None)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def find_header(path: PathLike, encoding: str, *required: Sequence[str]) -> Header | None:
    """The first row, below any title, with a column for each of the `required` sets of names."""
    with open_text(path, encoding) as stream:
        lines = list(islice(stream, _MOST_TITLE_LINES))
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            names = [name.strip().strip('"') for name in line.split(separator)]
            header = Header(number, separator, names)
            columns = {header.column(*wanted) for wanted in required}
            if None not in columns and len(columns) == len(required):
                return header
    return None


def likeliest_separator(lines: Sequence[str], among: str = SEPARATORS) -> str:
    return max(among, key=lambda separator: sum(separator in line for line in lines))


def read_rows(
    path: PathLike, encoding: str, separator: str, after_line: int = 0, has_quotes: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row and the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))  # it can only be set for all
    with open_text(path, encoding, newline="") as stream:
        quoting = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
        lines = islice(stream, after_line, None)
        reader = csv.reader(lines, delimiter=separator, quoting=quoting, strict=True)  # type: ignore[arg-type]
        number = after_line + 1
        try:
            for row in reader:
                yield number, row
                number = after_line + reader.line_num + 1
        except csv.Error as error:
            raise CorpusError(
                f'{path}, line {number}: {error}. Close the quotes; inside them, write one as "".'
            ) from error


def has_csv_quotes(path: PathLike, encoding: str, separator: str) -> bool:
    """Tab-separated files come both ways: as a spreadsheet writes them, and with bare quotes."""
    if separator != "\t":
        return True
    try:
        rows = [row for _, row in read_rows(path, encoding, separator) if len(row) > 1]
    except CorpusError:
        return False
    return not any("\t" in value for row in rows for value in row)
