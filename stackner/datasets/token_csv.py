"""Spreadsheets with a token on each row, such as Kaggle's `ner_dataset.csv`."""

from itertools import islice

from stackner.data import Sentence
from stackner.datasets import headers
from stackner.datasets.headers import Header
from stackner.datasets.table import SPAN_TAG, Table
from stackner.errors import CorpusError
from stackner.files import PathLike, open_text

Row = tuple[int, list[str]]  # its line, and its values

_SENTENCE_NAMES = (
    "sentence_id sent_id sentence_idx sentence_no sentence_number sentence sent sid".split()
)


def find_token_header(path: PathLike, layer: str, encoding: str) -> Header | None:
    words, tags = headers.WORD_NAMES + headers.TEXT_NAMES, (layer, *headers.TAG_NAMES, "pos")
    header = headers.find_header(path, encoding, words, tags)
    # "text\tO" is a row of data.
    is_data = header and any(name == "O" or SPAN_TAG.match(name) for name in header.names)
    return None if is_data else header


def read_token_csv(path: PathLike, layer: str, encoding: str) -> list[Sentence]:
    """A sentence ends at an empty row or, if they are numbered, where the number changes. In a
    file with neither, it ends at final punctuation.
    """
    header = find_token_header(path, layer, encoding)
    with open_text(path, encoding) as stream:
        separator = (
            header.separator if header else headers.likeliest_separator([*islice(stream, 200)])
        )
    has_quotes = headers.has_csv_quotes(path, encoding, separator)
    rows = list(
        headers.read_rows(path, encoding, separator, header.line if header else 0, has_quotes)
    )
    word_column = header.column(*headers.WORD_NAMES, *headers.TEXT_NAMES) if header else None
    numbering = header.column(*_SENTENCE_NAMES) if header else None
    is_numbered = numbering not in (None, word_column)

    groups: list[list[Row]] = [[]]
    current = ""
    for number, row in rows:
        values = [value.strip(" ") for value in row]
        if not any(values) or (header and values == header.names):
            groups += [] if is_numbered else [[]]
            continue
        if is_numbered and (name := "".join(values[numbering:][:1])) not in ("", current):
            current = name
            groups.append([])
        groups[-1].append((number, values))
    groups = [group for group in groups if group]
    if not groups:
        return []
    if len(groups) == 1 and not is_numbered:
        if not header and not any(map(_is_in_span, groups[0])):
            raise CorpusError(
                f"{path}, line {groups[0][0][0]}: the columns are unclear. Name them in a first "
                "row: `word` and `tag` for tokens, or `text` and `label` for whole texts."
            )
        groups = _cut_at_stops(groups[0], word_column or 0)
    table = Table(path, len(header.names if header else groups[0][0][1]))
    for group in groups:
        table.add_sentence((values for _, values in group), (number for number, _ in group))
    if header is None or word_column is None:
        return table.sentences(table.find_columns(layer))
    tag_column = header.column(layer, *headers.TAG_NAMES, "pos")
    return table.sentences({word_column: "text", tag_column or 0: layer})


def _is_in_span(row: Row) -> bool:
    return any(map(SPAN_TAG.match, row[1]))


def _cut_at_stops(rows: list[Row], word_column: int) -> list[list[Row]]:
    groups: list[list[Row]] = [[]]
    for row in rows:
        groups[-1].append(row)
        if row[1][word_column : word_column + 1] in (["."], ["!"], ["?"]) and not _is_in_span(row):
            groups.append([])
    return [group for group in groups if group]
