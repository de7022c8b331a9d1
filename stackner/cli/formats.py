"""The output formats of `stackner tag`: each turns one tagged text into a string."""

from collections.abc import Callable
from html import escape
from typing import Any

from stackner.data import Document
from stackner.datasets.writing import conll_lines, json_line
from stackner.text.render import spans_to_terminal, spans_to_text

Fields = dict[str, Any]


def _text(document: Document, fields: Fields, draw: Callable[..., str] = spans_to_text) -> str:
    origin = (
        draw(f"==> {fields['file']} <==\n", ())
        if list(fields) == ["file"] and "\n" in document.text
        else ""
    )
    return origin + draw(document.text, document.marks()).removesuffix("\n") + "\n"


def _jsonl(document: Document, fields: Fields) -> str:
    result = document.to_dict()
    carried = {}
    for name, value in fields.items():
        # A field that the result would replace is kept under another name.
        while name in result and result[name] != value or name in carried:
            name = f"input_{name}"
        carried[name] = value
    return json_line(carried | result)


def _conll(document: Document, fields: Fields) -> str:
    layers = [layer for sentence in document.sentences for layer in sentence.layers]
    return "".join(conll_lines(document.sentences, layers[0])) if layers else ""


def _html(document: Document, fields: Fields) -> str:
    origin = f"<h4>{escape(str(fields['file']))}</h4>" if "file" in fields else ""
    return f"{origin}{document._repr_html_()}\n"


FORMATS: dict[str, Callable[[Document, Fields], str]] = {
    "text": _text,
    "colour": lambda document, fields: _text(document, fields, spans_to_terminal),
    "jsonl": _jsonl,
    "conll": _conll,
    "html": _html,
}
