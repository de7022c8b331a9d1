"""Annotations in CSV or TSV: a record on each row, or a token, as in Kaggle's `ner_dataset.csv`."""

import re
from collections import Counter
from itertools import islice
from typing import IO

from stackner.data import Sentence
from stackner.datasets import names
from stackner.datasets.exports import LISTED_SPANS
from stackner.datasets.job import Example, ReadJob, examples_of
from stackner.datasets.lines import Report
from stackner.datasets.records import read_records
from stackner.datasets.tables import TableReader
from stackner.datasets.tags import is_span_tag, is_tag
from stackner.datasets.token_table import TokenTable
from stackner.errors import CorpusError
from stackner.files import PathLike, open_text

Row = tuple[int, list[str]]  # its line, and its values

_SENTENCE_NAMES = (
    "sentence_id sent_id sentence_idx sentence_no sentence_number sentence sent sid".split()
)
_SAMPLED_ROWS = 200
_SEVERAL = re.compile(r"""\s|^\[['"]""")  # words, or a list of them
_DOCUMENT_NAMES = ("doc_id", "document_id", "document", "doc")


def annotation_table(
    stream: IO[str], path: PathLike, layer: str, report: Report, needs_header: bool = False
) -> TableReader:
    labels = ("label", layer, *names.TAGS, *names.SPANS, *names.CLASSES, "pos")
    return TableReader(
        stream,
        path,
        (*names.TEXT, *names.WORDS),
        labels,
        report=report,
        needs_header=needs_header,
        remedy="Call the columns `text` and `label`, or for a token a row `word` and `tag`.",
    )


def _holds_tokens(table: TableReader, rows: list[list[str]]) -> bool:
    """Whether these rows, from the top of a table with a header, are a token each."""
    rows = list(filter(any, rows))
    if (column := table.column(*names.WORDS)) is not None:
        words = ["".join(row[column:][:1]) for row in rows]
        if not all(map(str.isdecimal, words)):  # a count of them
            return 2 * sum(bool(_SEVERAL.search(word)) for word in words) <= len(rows)
    tags = [
        [cell for cell in row if not re.search(r"[\s,]", cell) and is_tag(cell)] for row in rows
    ]
    # Classes such as `B` and `E` look like tags too, but have no `O` among them.
    is_clear = any(tag == "O" or len(tag) > 2 for row in tags for tag in row)
    return is_clear and 2 * sum(map(bool, tags)) > len(rows)


def read_record_rows(path: PathLike, job: ReadJob, has_any_names: bool = False) -> list[Example]:
    with open_text(path, job.encoding, newline="") as stream:
        if has_any_names:
            table = TableReader(stream, path, report=job.report)
        else:
            table = annotation_table(stream, path, job.layer, job.report, needs_header=True)
        rows = [row for row in table.records() if list(row[1].values()) != table.header]
    return read_records(rows, path, job, needs_labels=True)


def read_spreadsheet(path: PathLike, job: ReadJob) -> list[Example]:
    with open_text(path, job.encoding, newline="") as stream:
        table = annotation_table(stream, path, job.layer, job.report)
        rows = ((number, [cell.strip(" ") for cell in row]) for number, row in table.rows())
        top = list(islice(rows, _SAMPLED_ROWS))
        # Such cells show a record's spans, whatever the columns are called.
        has_spans = any(LISTED_SPANS.match(cell) for _, row in top for cell in row)
        if not has_spans and (not table.header or _holds_tokens(table, [row for _, row in top])):
            return examples_of(_token_sentences(table, [*top, *rows], path, job))
    return read_record_rows(path, job, has_any_names=not table.header)


def _token_sentences(
    table: TableReader, rows: list[Row], path: PathLike, job: ReadJob
) -> list[Sentence]:
    """A sentence ends at an empty row or, if they are numbered, where the number changes. In a
    file with neither, it ends at final punctuation.
    """
    word_column = table.column(*names.WORDS, *names.TEXT)
    numbering, documents = table.column(*_SENTENCE_NAMES), table.column(*_DOCUMENT_NAMES)
    is_numbered = numbering not in (None, word_column)
    groups: list[list[Row]] = [[]]
    current = {column: "" for column in (numbering, documents) if column not in (None, word_column)}
    first_lines = set()  # of documents
    for number, values in rows:
        if not any(values) or values == table.header:
            groups += [] if is_numbered else [[]]
            continue
        for column, last in current.items():
            if (name := "".join(values[column:][:1])) not in ("", last):
                current[column] = name
                groups.append([])
                first_lines |= {number} if column == documents else set()
        groups[-1].append((number, values))
    if not (groups := [group for group in groups if group]):
        return []
    if len(groups) == max(len(first_lines), 1) and not is_numbered:
        if not table.header and not any(map(_is_in_span, groups[0])):
            raise CorpusError(
                f"{path}, line {groups[0][0][0]}: the columns are unclear. Name them in a first "
                "row: `word` and `tag` for tokens, or `text` and `label` for whole texts."
            )
        groups = [part for group in groups for part in _cut_at_stops(group, word_column or 0)]
    widths = Counter(len(values) for group in groups for _, values in group)
    tokens = TokenTable(path, job, len(table.header) or widths.most_common(1)[0][0])
    for group in groups:
        numbers, cells = zip(*group, strict=True)
        tokens.add_sentence(cells, numbers, numbers[0] in first_lines)
    if word_column is None:
        return tokens.sentences(tokens.find_columns())
    tag_column = table.column(job.layer, *names.TAGS, *names.SPANS, *names.CLASSES, "pos")
    return tokens.sentences({word_column: "text", tag_column or 0: job.layer})


def _is_in_span(row: Row) -> bool:
    return any(is_span_tag(cell) and " " not in cell for cell in row[1])


def _cut_at_stops(rows: list[Row], word_column: int) -> list[list[Row]]:
    groups: list[list[Row]] = [[]]
    for row in rows:
        groups[-1].append(row)
        if row[1][word_column : word_column + 1] in (["."], ["!"], ["?"]) and not _is_in_span(row):
            groups.append([])
    return [group for group in groups if group]
