"""The output formats of `stackner tag`: each turns one tagged text into a string."""

import json
from collections.abc import Callable

from stackner.data import Document
from stackner.schemes import spans_to_tags
from stackner.tagset import labelled_spans

HTML_HEADER = '<!doctype html>\n<meta charset="utf-8">\n<title>Tagged text</title>\n'


def _text(document: Document) -> str:
    pieces, position = [], 0
    for span in document.to_dict()["spans"]:
        pieces += [document.text[position : span["start"]], f"[{span['text']}]({span['label']})"]
        position = span["end"]
    return "".join(pieces) + document.text[position:].removesuffix("\n") + "\n"


def _jsonl(document: Document) -> str:
    line = json.dumps(document.to_dict(), ensure_ascii=False)
    for separator in "\x85\u2028\u2029":  # legal in JSON, but some readers end a line there
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line + "\n"


def _conll(document: Document) -> str:
    lines = []
    for sentence in document.sentences:
        (layer,) = sentence.layers
        if sentence.get_spans():
            tags = spans_to_tags(labelled_spans(sentence, layer), len(sentence), "IOB2")
        else:
            tags = [token.tag for token in sentence]
        lines += [*map("{}\t{}\n".format, sentence.words, tags), "\n"]
    return "".join(lines)


FORMATS: dict[str, Callable[[Document], str]] = {
    "text": _text,
    "jsonl": _jsonl,
    "conll": _conll,
    "html": lambda document: document._repr_html_() + "\n",
}
