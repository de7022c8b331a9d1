"""Rules in a CSV, TSV or JSON file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from stackner.datasets.json_files import json_records
from stackner.datasets.tables import TableReader, find_name
from stackner.errors import CorpusError
from stackner.files import JSON_SUFFIXES, PathLike, open_text, plain_suffix
from stackner.text.normalize import normalize

_TERM = ("text", "term", "name", "phrase", "pattern", "entity")
_REGEX = ("regex", "regexp")
_LABEL = ("label", "type", "tag", "category", "entity_type", "class")
_LIKE_REGEX = re.compile(r"\\[bdswDSW.]|[\])][{+*]|\(\?")


class Row(NamedTuple):
    line: int
    text: str
    label: str
    is_regex: bool


def rows_in(path: PathLike, encoding: str) -> Iterator[Row]:
    is_json = plain_suffix(Path(path)) in JSON_SUFFIXES
    with open_text(path, encoding, newline="") as stream:
        for line, term, expression, label in (_json_fields if is_json else _cells)(stream, path):
            if problem := _problem(term, expression, label):
                raise CorpusError(f"{path}, line {line}: {problem}")
            yield Row(line, expression or term, normalize(label).strip(), bool(expression))


def _problem(term: object, expression: object, label: object) -> str | None:
    if isinstance(term, list):
        return "spaCy's token patterns are not supported. Give a phrase, or a `regex`."
    if not (isinstance(term, str) and isinstance(expression, str) and (term + expression).strip()):
        return "a rule needs a phrase in `text` or `pattern`, or an expression in `regex`."
    if not (isinstance(label, str) and label.strip()):
        return f"{(term or expression)[:60]!r} has no label. Add one."
    if term and expression:
        return "a rule has a phrase or a `regex`, not both. Give each a row of its own."
    if _LIKE_REGEX.search(term):
        return f"{term[:60]!r} would be matched letter for letter. Put it under `regex`."
    return None


_Fields = Iterator[tuple[int, str, str, str]]  # the line, phrase, expression and label


def _json_fields(stream: IO[str], path: PathLike) -> _Fields:
    names: list[str] | None = None
    for line, record in json_records(stream, path):
        if not isinstance(record, dict):
            raise CorpusError(f'{path}, line {line}: a rule is {{"label": …, "pattern": …}}.')
        if names != list(record):
            names = list(record)
            columns = [find_name(names, *wanted) for wanted in (_TERM, _REGEX, _LABEL)]
        term, expression, label = ["" if at is None else record[names[at]] or "" for at in columns]
        yield line, term, expression, label


def _cells(stream: IO[str], path: PathLike) -> _Fields:
    table = TableReader(stream, path, _TERM + _REGEX, _LABEL, needs_header=False)
    width = len(table.header) or 2
    named = [table.column(*wanted) for wanted in (_TERM, _REGEX, _LABEL)]
    term, expression, label = named if table.header else (0, None, 1)
    terms, labels = set(), set()
    for line, row in table.rows():
        if not "".join(row).strip():
            continue
        if len(row) > width and "".join(row[width:]).strip():
            raise CorpusError(
                f"{path}, line {line}: it has {len(row)} columns, not {width}. Put quotes around "
                f"a name that holds {table.separator!r}, and head the columns `text` and `label`."
            )
        cells = [
            row[at] if at is not None and at < len(row) else "" for at in (term, expression, label)
        ]
        terms.add(cells[0])
        labels.add(cells[2])
        yield line, cells[0].strip(), cells[1].strip(), cells[2]
    if not table.header and len(labels) > len(terms):
        raise CorpusError(
            f"{path} has more labels than names, so its columns may be swapped. Head them `text` "
            "and `label`, in whichever order they stand."
        )
