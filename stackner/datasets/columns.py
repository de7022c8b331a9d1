"""Reading CoNLL-style files: a token a line, columns of tags, blank lines between sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, NoReturn

from stackner.data import Sentence
from stackner.errors import CorpusError
from stackner.files import PathLike, open_text
from stackner.schemes import tags_to_spans

_SPAN_TAG = re.compile(r"[BIESLU]-.", re.IGNORECASE)
_OUTSIDE = ("O", "o", "_")
_SPACES = re.compile(r"[ \t]+")


class _Block(NamedTuple):
    """The lines of one sentence."""

    numbers: list[int]
    lines: list[str]
    starts_document: bool


def read_columns(
    path: PathLike,
    columns: Mapping[int, str],
    encoding: str = "utf-8",
    comment_symbol: str | None = "#",
) -> list[Sentence]:
    """`columns` maps column numbers, from 0, to `"text"` and to the names of label layers."""
    text_columns = [column for column, name in columns.items() if name == "text"]
    if len(text_columns) != 1 or min(columns) < 0:
        raise ValueError(f'Map one column, counted from 0, to "text", unlike {dict(columns)}.')
    with open_text(path, encoding) as stream:
        blocks = list(_blocks(stream.read()))
    table = _Table(path, blocks, columns, comment_symbol)
    if not table.rows:
        return []
    words = table.column(text_columns[0])
    if all(word == "O" or _SPAN_TAG.match(word) for word in words) and len(set(words)) > 1:
        table.refuse(0, f"column {text_columns[0]} holds tags, not words. Mend the column map")
    sentences = [Sentence(words[first:stop]) for first, stop in table.bounds]
    for sentence, starts_document in zip(sentences, table.starts_document, strict=True):
        sentence.starts_document = starts_document
    for column, layer in columns.items():
        if layer != "text":
            _add_layer(sentences, table, column, layer)
    return sentences


def _blocks(text: str) -> Iterator[_Block]:
    block = _Block([], [], False)
    # A byte order mark turns up inside a file that was joined from several.
    for number, line in enumerate(text.replace("\n\ufeff", "\n").split("\n"), 1):
        is_boundary = "-DOCSTART-" in line and "-DOCSTART-" in line.split()[:2]
        if line and not line.isspace() and not is_boundary:
            block.numbers.append(number)
            block.lines.append(line.strip(" \t"))
        elif block.lines or is_boundary:
            if block.lines:
                yield block
            block = _Block([], [], is_boundary)
    if block.lines:
        yield block


class _Table:
    """A file's token rows, all of one width, with the line that each came from."""

    def __init__(
        self,
        path: PathLike,
        blocks: list[_Block],
        columns: Mapping[int, str],
        comment_symbol: str | None,
    ) -> None:
        self.path = path
        self.rows: list[tuple[str, ...]] = []
        self.numbers: list[int] = []
        self.bounds: list[tuple[int, int]] = []
        self.starts_document: list[bool] = []
        lines = [line for block in blocks for line in block.lines]
        plain = [
            line for line in lines if not (comment_symbol and line.startswith(comment_symbol))
        ] or lines
        if not plain:
            return
        self._is_tabbed = 2 * sum("\t" in line for line in plain) > len(plain)
        sample = [self._split(line) for line in plain[:: len(plain) // 2000 + 1]]
        widths = Counter(map(len, sample))
        # A row that lacks a column is a likelier slip than one with a column to spare.
        self.width = max(widths, key=lambda width: (widths[width], width == max(columns) + 1))
        if max(columns) >= self.width:
            number = next(
                n
                for b in blocks
                for n, line in zip(b.numbers, b.lines, strict=True)
                if len(self._split(line)) == self.width
            )
            raise CorpusError(
                f"{path}, line {number}: the file has {self.width} column{'s' * (self.width > 1)}, "
                f"but the column map names column {max(columns)}. Columns count from 0 and are "
                "separated by spaces or tabs."
            )
        self._last_values = {row[-1] for row in sample if len(row) == self.width}
        starts_document = False
        for block in blocks:
            skipped = 0
            while skipped < len(block.lines) and self._is_comment(
                block.lines[skipped], comment_symbol
            ):
                skipped += 1
            starts_document |= block.starts_document
            if skipped < len(block.lines):
                self._add_sentence(block.lines[skipped:], block.numbers[skipped:])
                self.starts_document.append(starts_document)
                starts_document = False

    def _split(self, line: str) -> list[str]:
        if self._is_tabbed and "\t" in line:
            return [field.strip(" ") for field in line.split("\t")]
        return _SPACES.split(line) if "  " in line or "\t" in line else line.split(" ")

    def _is_comment(self, line: str, symbol: str | None) -> bool:
        """A line before a sentence that starts with the symbol and does not look like a row."""
        if not symbol or not line.startswith(symbol):
            return False
        fields = self._split(line)
        if fields[0] != symbol and not fields[0].startswith(f"{symbol} ") and len(fields) == 1:
            return False  # a hashtag that has lost its tag
        if len(fields) != self.width or "=" in fields[1:-1]:
            return True
        if fields[0] != symbol or "\t" in line or self.width == 1:
            return False
        last = fields[-1]
        return not (last in self._last_values or last.isupper() or _SPAN_TAG.match(last))

    def _add_sentence(self, lines: list[str], numbers: list[int]) -> None:
        first = len(self.rows)
        self.rows += map(tuple, map(self._split, lines))  # the garbage collector skips tuples
        self.numbers += numbers
        self.bounds.append((first, len(self.rows)))
        for index in range(first, len(self.rows)):
            if len(self.rows[index]) != self.width:
                self.refuse(
                    index,
                    f"it has {len(self.rows[index])} columns where other rows have {self.width}. "
                    "Add what is missing, or separate columns with tabs if a value holds spaces",
                )

    def column(self, column: int) -> list[str]:
        values = [row[column] for row in self.rows]
        if "" in values:
            self.refuse(values.index(""), f"column {column} is empty. Fill it in")
        if all(len(value) > 2 and value[0] == value[-1] == '"' for value in values):
            return [value[1:-1].replace('""', '"') for value in values]  # a spreadsheet's export
        return values

    def refuse(self, row: int, problem: str) -> NoReturn:
        shown = " ".join(self.rows[row])[:80]
        raise CorpusError(f"{self.path}, line {self.numbers[row]} ({shown!r}): {problem}.")


def _add_layer(sentences: list[Sentence], table: _Table, column: int, layer: str) -> None:
    """Spans if most of the column's labels have a prefix such as `B-`; otherwise token labels."""
    values = table.column(column)
    counts = Counter(values)
    labels = [value for value in counts if value not in _OUTSIDE]
    prefixed = [value for value in labels if _SPAN_TAG.match(value)]
    # Zeros do not vote, or a file with 0 for every O would pass as token labels.
    voting = sum(counts[value] for value in labels if value != "0")
    if not prefixed or 2 * sum(counts[value] for value in prefixed) < voting:
        shared = {value: ((value, 1.0),) for value in counts if value not in ("O", "_")}
        for sentence, (first, stop) in zip(sentences, table.bounds, strict=True):
            tags = enumerate(values[first:stop])
            sentence.layers[layer] = {at: shared[tag] for at, tag in tags if tag in shared}
        return
    if odd := [value for value in labels if not _SPAN_TAG.match(value)]:
        table.refuse(
            values.index(odd[0]),
            f"{odd[0]!r} is not a span tag. Write the letter O, or a tag such as {prefixed[0]}",
        )
    clean = _clean_spellings(prefixed) | dict.fromkeys(_OUTSIDE, "O")
    values = [clean[value] for value in values]
    for sentence, (first, stop) in zip(sentences, table.bounds, strict=True):
        spans = tags_to_spans(values[first:stop])
        sentence.layers[layer] = {(start, end): ((kind, 1.0),) for start, end, kind in spans}


def _clean_spellings(tags: list[str]) -> dict[str, str]:
    """`b-per` is `B-PER`, unless a tag with a proper prefix spells the type another way."""
    proper = {tag[2:].upper(): tag[2:] for tag in tags if tag[0].isupper()}
    return {
        tag: tag
        if tag[0].isupper()
        else tag[:2].upper() + proper.get(tag[2:].upper(), tag[2:].upper())
        for tag in tags
    }
