"""Labelled sentences as CoNLL or JSON Lines."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from stackner.data import Sentence, Span, Token
from stackner.data.corpus import has_spans, require_layer
from stackner.data.tagset import labelled_spans
from stackner.datasets.columns import COLUMN_NAMES
from stackner.datasets.json_files import json_line
from stackner.errors import CorpusError
from stackner.files import PathLike, plain_suffix, writing_text
from stackner.schemes import TokenSpan, drop_overlaps, spans_to_tags


def write_sentences(
    sentences: Iterable[Sentence],
    path: PathLike,
    label_type: str = "ner",
    format: str | None = None,
) -> None:
    """`format` is `"jsonl"` or `"conll"`; by default, the first if the name ends in it or `.json`.

    `read_sentences` gives back every label. In CoNLL, overlapping spans take more columns.
    """
    format = format or ("jsonl" if plain_suffix(Path(path)) in (".jsonl", ".json") else "conll")
    if format not in ("conll", "jsonl"):
        raise ValueError(f'Unknown format {format!r}. Use "conll" or "jsonl".')
    filled = [sentence for sentence in sentences if sentence.words]
    if any(sentence.layers for sentence in filled):
        require_layer(filled, label_type)
    with writing_text(path) as out:
        if format == "conll":
            out.writelines(conll_lines(filled, label_type))
        else:
            out.writelines(json_line(_record(sentence, label_type)) for sentence in filled)


def _record(sentence: Sentence, layer: str) -> dict[str, Any]:
    tokens: list[dict[str, Any]] = [
        {"start": start, "end": start + len(word)}
        for start, word in zip(sentence.starts, sentence.words, strict=True)
    ]
    spans, classes = [], []
    for label in sentence.get_labels(layer):
        at, scored = label.data_point, {"label": label.value, "score": label.score}
        if isinstance(at, Token):
            tokens[at.first] |= scored
        elif isinstance(at, Span):
            spans.append(
                {"text": at.text, "start": at.start_position, "end": at.end_position} | scored
            )
        else:
            classes.append(scored)
    record = {"text": sentence.text, "spans": spans, "tokens": tokens}
    return record | ({"labels": classes} if classes else {})


def conll_lines(sentences: list[Sentence], layer: str) -> Iterator[str]:
    """A word and its IOB2 tags, separated by tabs, on each line."""
    if any(None in sentence.layers.get(layer, ()) for sentence in sentences):
        raise CorpusError("CoNLL has no place for the label of a whole text. Write JSONL.")
    levels = [_levels(labelled_spans(sentence, layer)) for sentence in sentences]
    depth, is_spans = max([1, *map(len, levels)]), has_spans(sentences, layer)
    if depth > 1:
        yield f"{COLUMN_NAMES} FORM{' TAG' * depth}\n"
    has_documents = any(sentence.context for sentence in sentences)
    for sentence, own in zip(sentences, levels, strict=True):
        if sentence.starts_document and has_documents:
            yield "-DOCSTART-" + "\tO" * depth + "\n\n"
        columns = [sentence.words]
        for spans in own + [[]] * (depth - len(own)):
            tags = spans_to_tags(spans, len(sentence), "IOB2")
            columns.append(tags if is_spans else [tag.removeprefix("B-") for tag in tags])
        for row in zip(*columns, strict=True):
            if "-DOCSTART-" in row[0].split()[:2] or any(
                not value.strip() or set(value) & set("\t\r\n") for value in row
            ):
                raise CorpusError(
                    f"CoNLL cannot hold the token {row[0]!r} or its tag. Write JSONL."
                )
            yield "\t".join(row) + "\n"
        yield "\n"


def _levels(spans: list[TokenSpan]) -> list[list[TokenSpan]]:
    """Sets of spans that do not overlap, the outermost first."""
    levels = []
    while spans:
        levels.append(drop_overlaps(spans))
        spans = sorted(set(spans) - set(levels[-1]))
    return levels
