"""Reading CoNLL-style files: a token a line, columns of tags, blank lines between sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from stackner.data import Sentence
from stackner.datasets import names
from stackner.datasets.job import Example, ReadJob, examples_of
from stackner.datasets.tables import plain_name
from stackner.datasets.tags import is_span_tag, is_tag
from stackner.datasets.token_table import TokenTable
from stackner.errors import CorpusError
from stackner.files import PathLike, open_text

# CoNLL-U Plus names its columns in a first line that starts like this.
COLUMN_NAMES = "# global.columns ="
ONTONOTES_ROW = re.compile(
    r"\S+\s+\d+\s+\d+\s+(\S+)\s+(\S+)(?:\s+\S+){5}\s+(?=[(*])(?:\(([\w-]+))?\*?(\))?(?:\s|$)"
)
_SPACES = re.compile(r"[ \t]+")
_MOST_TITLE_LINES = 5


class _Block(NamedTuple):
    """The lines of one sentence."""

    numbers: list[int]
    lines: list[str]
    starts_document: bool


class ColumnLayout(NamedTuple):
    comment_symbol: str | None = "#"
    delimiter: str | None = None  # a regular expression; by default tabs, or else spaces
    document_separator: str = "-DOCSTART-"
    skips_first_line: bool = False


def read_columns(
    path: PathLike,
    columns: Mapping[int, str],
    encoding: str = "utf-8",
    layout: ColumnLayout | None = None,
) -> list[Sentence]:
    """`columns` maps column numbers, from 0, to `"text"` and to the names of label layers."""
    text_columns = [column for column, name in columns.items() if name == "text"]
    if len(text_columns) != 1 or min(columns) < 0:
        raise ValueError(f'Map one column, counted from 0, to "text", unlike {dict(columns)}.')
    job, layout = ReadJob(encoding=encoding), layout or ColumnLayout()
    with open_text(path, encoding) as stream:
        text = stream.read()
    if layout.skips_first_line:
        text = "\n" + text.partition("\n")[2]
    sentences = _ColumnTable(path, job, text, layout, max(columns)).sentences(columns)
    job.finish(path, bool(sentences))
    return sentences


def read_tagged_columns(path: PathLike, job: ReadJob) -> list[Example]:
    """`read_columns`, finding the columns of words and of tags."""
    with open_text(path, job.encoding) as stream:
        text = stream.read()
    if named := re.match(rf"{COLUMN_NAMES} FORM( TAG)+\n", text):  # as `write_sentences` writes
        table = _ColumnTable(path, job, text[named.end() - 1 :], ColumnLayout(None))
        columns = {0: "text"} | dict.fromkeys(range(1, table.width), job.layer)
    else:
        table = _ColumnTable(path, job, text, ColumnLayout())
        columns = table.find_columns()
    return examples_of(table.sentences(columns))


def read_ontonotes(path: PathLike, job: ReadJob) -> list[Example]:
    """CoNLL-2012, which brackets names as `(PERSON*` and `*)`, with the layers `ner` and `pos`."""
    table, starts_document = TokenTable(path, job, 3), False
    with open_text(path, job.encoding) as stream:
        blocks = list(blocks_of(stream.read()))
    for block in blocks:
        rows: list[tuple[str, str, str]] = []
        numbers, inside = [], "O"
        for number, line in zip(block.numbers, block.lines, strict=True):
            starts_document |= line.startswith("#begin document")
            if line.startswith("#"):
                continue
            if not (row := ONTONOTES_ROW.match(line)):
                job.report(f"{path}, line {number}: column 10 should bracket names, as `(PERSON*`.")
                rows = []
                break
            word, part_of_speech, opened, is_closed = row.groups()
            tag = f"B-{opened}" if opened else inside
            inside = "O" if is_closed else tag.replace("B-", "I-", 1)
            rows.append((re.sub(r"^/(?=[.?-]$)", "", word), part_of_speech, tag))  # in speech
            numbers.append(number)
        if rows:
            table.add_sentence(rows, numbers, starts_document)
            starts_document = False
    return examples_of(table.sentences({0: "text", 1: "pos", 2: "ner"}))


def _without_header(text: str) -> str:
    """Blank out a row of column names, and any title above it."""
    *top, rest = text.split("\n", _MOST_TITLE_LINES)
    for count, line in enumerate(top, 1):
        cells = line.split()
        if any(map(is_tag, cells)):
            break
        plain = set(map(plain_name, cells))
        if len(cells) < 7 and plain & set(names.WORDS) and plain & set(names.TAGS):
            return text if line.startswith("#") else "\n".join([""] * count + top[count:] + [rest])
    return text


def blocks_of(text: str, separator: str = "-DOCSTART-") -> Iterator[_Block]:
    block = _Block([], [], False)
    # A byte order mark turns up inside a file that was joined from several.
    for number, line in enumerate(text.replace("\n\ufeff", "\n").split("\n"), 1):
        is_boundary = separator in line and separator in re.split(r"[\s,;|]+", line.strip())[:2]
        if line and not line.isspace() and not is_boundary:
            block.numbers.append(number)
            block.lines.append(line.strip(" \t"))
        elif block.lines or is_boundary:
            if block.lines:
                yield block
            block = _Block([], [], is_boundary)
    if block.lines:
        yield block


class _ColumnTable(TokenTable):
    def __init__(
        self, path: PathLike, job: ReadJob, text: str, layout: ColumnLayout, last_column: int = -1
    ) -> None:
        super().__init__(path, job)
        comment_symbol = layout.comment_symbol and layout.comment_symbol.strip()
        self._delimiter = layout.delimiter and re.compile(layout.delimiter)
        blocks = list(blocks_of(_without_header(text), layout.document_separator))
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
        self.width = max(widths, key=lambda width: (widths[width], width == last_column + 1, width))
        if last_column >= self.width:
            number = next(
                n
                for b in blocks
                for n, line in zip(b.numbers, b.lines, strict=True)
                if len(self._split(line)) == self.width
            )
            raise CorpusError(
                f"{path}, line {number}: the file has {self.width} column{'s' * (self.width > 1)}, "
                f"but the column map names column {last_column}. Columns count from 0 and are "
                "separated by spaces or tabs, or by `column_delimiter`."
            )
        self._last_values = {row[-1] for row in sample if len(row) == self.width}
        starts_document = False
        for block in blocks:
            skipped = 0
            while skipped < len(block.lines) and self._is_comment(
                block.lines[skipped], comment_symbol
            ):
                skipped += 1
            starts_document |= block.starts_document or block.lines[0].startswith("# newdoc")
            if skipped < len(block.lines):
                rows = map(self._split, block.lines[skipped:])
                starts_document &= not self.add_sentence(
                    rows, block.numbers[skipped:], starts_document
                )

    def _split(self, line: str) -> list[str]:
        if self._delimiter:
            return self._delimiter.split(line)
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
        return not (last in self._last_values or last.isupper() or is_span_tag(last))
