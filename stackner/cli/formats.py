"""The output formats of `stackner tag`, each of which turns a tagged record into a string."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from html import escape
from typing import Any, NamedTuple

from stackner.cli.record import Record
from stackner.data import Document
from stackner.datasets.json_files import json_text
from stackner.datasets.writing import conll_lines
from stackner.text.render import legend, page_head, spans_to_terminal, spans_to_text
from stackner.views.rows import span_rows, table_line

Fields = dict[str, Any]
Tagged = dict[str, Document]  # the texts of one record, by their fields

_SPAN_COLUMNS = ("text", "start", "end", "label", "score")


class Format(NamedTuple):
    """The output is `head`, all the records' items with `between` them, and `tail`."""

    items: Callable[[Record, Tagged], Iterator[str]]
    head: str = ""
    between: str = ""
    tail: str = ""


def text_format(is_coloured: bool) -> Format:
    return Format(partial(_text, spans_to_terminal if is_coloured else spans_to_text))


def conll_format(layer: str) -> Format:
    return Format(partial(_conll, layer))


def html_format(labels: list[str]) -> Format:
    return Format(_html, page_head("Tagged text") + legend(labels))


def json_format(values: Callable[[Record, Tagged], Iterator[Any]], is_list: bool) -> Format:
    if is_list:
        return Format(partial(_json, values, "\n", ""), "[", ",", "\n]\n")
    return Format(partial(_json, values, "", "\n"))


def table_format(separator: str, places: list[str], names: list[str], has_rest: bool) -> Format:
    """A row for each span, then where it is, its record's fields of these `names`, and the rest."""
    last = ["other_fields"] * has_rest
    carried = _renamed(dict.fromkeys(names), [*_SPAN_COLUMNS, *places, *last])
    head = table_line([*_SPAN_COLUMNS, *places, *carried, *last], separator)
    return Format(partial(_rows, separator, places, dict.fromkeys(names), has_rest), head)


def results(record: Record, tagged: Tagged) -> Iterator[Fields]:
    for name, document in tagged.items():
        result = document.to_dict()
        fields = _carried(record, name, [key for key in result if key != "text"])
        yield fields | result


def tasks(
    write: Callable[[Document, Fields], Fields], record: Record, tagged: Tagged
) -> Iterator[Fields]:
    """For an annotation tool, which has no use for an empty text."""
    for name, document in tagged.items():
        if document.text.strip():
            yield write(document, _carried(record, name, []))


def _carried(record: Record, name: str, taken: Collection[str]) -> Fields:
    """The fields to write beside the text in the field `name`, and beside keys that are `taken`."""
    if not record.fields and not record.file:
        return {}
    added = {"file": record.file} if record.file and "file" not in record.fields else {}
    added |= {"field": name} if len(record.texts) > 1 else {}
    has_other_text = record.fields.get("text", record.texts[name]) != record.texts[name]
    return added | _renamed(record.fields, [*taken, *added, *["text"] * has_other_text])


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json_text(value)


def _renamed(fields: Fields, taken: Collection[str]) -> Fields:
    """A field whose name is taken gets the prefix `input_`."""
    renamed = {}
    for name, value in fields.items():
        if name in taken:
            while (name := f"input_{name}") in fields or name in renamed:
                pass
        renamed[name] = value
    return renamed


def _text(draw: Callable[..., str], record: Record, tagged: Tagged) -> Iterator[str]:
    for document in tagged.values():
        if record.file and not record.fields and "\n" in document.text:
            yield draw(f"==> {record.file} <==\n", ())
        yield draw(document.text, document.marks()).removesuffix("\n") + "\n"


def _conll(layer: str, record: Record, tagged: Tagged) -> Iterator[str]:
    for document in tagged.values():
        yield from conll_lines(document.sentences, layer)


def _html(record: Record, tagged: Tagged) -> Iterator[str]:
    if file := record.fields.get("file", record.file):
        yield f"<h4>{escape(str(file))}</h4>"
    for document in tagged.values():
        yield f"{document._repr_html_()}\n"


def _json(
    values: Callable[[Record, Tagged], Iterator[Any]],
    before: str,
    after: str,
    record: Record,
    tagged: Tagged,
) -> Iterator[str]:
    return (before + json_text(value) + after for value in values(record, tagged))


def _rows(
    separator: str,
    places: list[str],
    names: dict[str, None],
    has_rest: bool,
    record: Record,
    tagged: Tagged,
) -> Iterator[str]:
    carried = [_cell(record.fields.get(name)) for name in names]
    if has_rest:
        known = {*names, *tagged}
        rest = {name: value for name, value in record.fields.items() if name not in known}
        carried.append(_cell(rest or None))
    for name, document in tagged.items():
        place = {"file": record.file, "line": str(record.line), "field": name}
        for row in span_rows(document):
            found = [str(row[column]) for column in _SPAN_COLUMNS]
            yield table_line([*found, *(place[each] for each in places), *carried], separator)
