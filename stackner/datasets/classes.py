"""Texts with labels of their own: fastText's lines and spreadsheets."""

import re
from collections.abc import Iterable, Mapping

from stackner.data import Sentence
from stackner.datasets import headers
from stackner.errors import CorpusError
from stackner.files import PathLike, open_text

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def read_fasttext(
    path: PathLike, layer: str, encoding: str, allow_bare: bool = False
) -> list[Sentence]:
    """Lines such as `__label__good __label__short A fine film.`"""
    sentences = []
    with open_text(path, encoding) as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                line = line.lstrip("\ufeff")
                text, labels = FASTTEXT_LABEL.sub("", line), FASTTEXT_LABEL.findall(line)
                sentences.append(
                    _labelled(text, labels, layer, f"{path}, line {number}", allow_bare)
                )
    return sentences


def read_class_csv(
    path: PathLike,
    layer: str,
    encoding: str,
    columns: Mapping[int, str] | None = None,
    skip_header: bool = False,
    separator: str | None = None,
) -> list[Sentence]:
    """`columns` maps numbers to `"text"` and `"label…"`; without it, the header names them."""
    label_names = (layer, *headers.CLASS_NAMES, *headers.TAG_NAMES)
    header = headers.find_header(path, encoding, headers.TEXT_NAMES, label_names)
    if columns is None:
        if header is None:
            raise CorpusError(f"{path}, line 1: no header names a `text` and a `label` column.")
        columns = {
            header.column(*headers.TEXT_NAMES) or 0: "text",
            header.column(*label_names) or 0: "label",
        }
    texts = [column for column, name in columns.items() if name == "text"]
    labels = [column for column, name in columns.items() if name.startswith("label")]
    if not texts or not labels:
        raise ValueError(f'Map columns to "text" and to "label", unlike {dict(columns)}.')
    if separator is None:
        with open_text(path, encoding) as stream:
            separator = (
                header.separator
                if header
                else headers.likeliest_separator(stream.readlines(1 << 16), "\t,;|")
            )
    skipped = header.line if header else int(skip_header)
    width, sentences = len(header.names) if header else 0, []
    has_quotes = headers.has_csv_quotes(path, encoding, separator)
    for number, row in headers.read_rows(path, encoding, separator, skipped, has_quotes):
        if any(map(str.strip, row)):
            place, width = f"{path}, line {number}", width or max(len(row), max(columns) + 1)
            if len(row) <= max(columns) or any(map(str.strip, row[width:])):
                raise CorpusError(
                    f"{place}: it has {len(row)} columns, not {width}. Add what is missing, or "
                    f"put quotes around a text that holds {separator!r}."
                )
            values = [row[column].strip() for column in labels]
            sentences.append(
                _labelled(" ".join(row[i] for i in texts), filter(None, values), layer, place)
            )
    return sentences


def _labelled(
    text: str, labels: Iterable[str], layer: str, place: str, allow_bare: bool = False
) -> Sentence:
    sentence = Sentence(text.strip())
    sentence.layers[layer] = {}
    for label in dict.fromkeys(labels):
        sentence.add_label(layer, label)
    if not sentence.words or not (allow_bare or sentence.layers[layer]):
        raise CorpusError(
            f"{place}: the {'label' if sentence.words else 'text'} is missing. Add it."
        )
    return sentence
