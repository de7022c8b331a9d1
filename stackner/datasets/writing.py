"""Labelled sentences as CoNLL, as JSON, or as labelling tools import them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from stackner.data import Document, Sentence, Span, Token
from stackner.data.corpus import has_spans, require_layer
from stackner.data.tagset import labelled_spans
from stackner.datasets import names
from stackner.datasets.columns import COLUMN_NAMES
from stackner.datasets.exports import Fields, carried_fields, renamed_fields
from stackner.datasets.job import CLASS_LAYER, Example, examples_of, sentences_of
from stackner.datasets.json_files import json_line, json_text
from stackner.errors import CorpusError
from stackner.files import JSON_SUFFIXES, PathLike, plain_suffix, writing_text
from stackner.schemes import TokenSpan, drop_overlaps, spans_to_tags

FORMATS = ("conll", "jsonl", "json", "doccano", "label-studio")
_OTHER_SUFFIXES = (".csv", ".conllu", ".spacy", ".ann", ".xlsx", ".html", ".xml", ".parquet")


def write_sentences(
    sentences: Iterable[Sentence],
    path: PathLike,
    label_type: str = "ner",
    format: str | None = None,
) -> None:
    """`format` is one of `FORMATS`. By default it follows the suffix, and is otherwise CoNLL.

    `read_sentences` gives back every label. In CoNLL, overlapping spans take more columns.
    """
    write_examples(examples_of(each for each in sentences if each.words), path, label_type, format)


def write_examples(
    examples: Sequence[Example], path: PathLike, layer: str, format: str | None = None
) -> None:
    suffix = plain_suffix(Path(path))
    if format is None and suffix in _OTHER_SUFFIXES:
        raise CorpusError(f"Annotations are not written as {suffix}. Use .conll, .jsonl or .json.")
    if (format := format or JSON_SUFFIXES.get(suffix, "conll")) not in FORMATS:
        raise ValueError(f"Unknown format {format!r}. Use one of {', '.join(FORMATS)}.")
    if format == "label-studio" and JSON_SUFFIXES.get(suffix) == "jsonl":
        raise CorpusError(f"Label Studio imports one JSON list. End {path} in .json.")
    sentences = sentences_of(examples)
    if any(sentence.layers for sentence in sentences):
        require_layer(sentences, layer)
    make = TOOLS.get(format)
    records = (
        make(each, each.fields, layer) if make else _record(each, layer) for each in examples
    )
    with writing_text(path) as out:
        if format == "conll":
            out.writelines(conll_lines(sentences, layer))
        elif format in ("json", "label-studio"):
            out.write("[\n" + ",\n".join(map(json_text, records)) + "\n]\n")
        else:
            out.writelines(map(json_line, records))


def doccano_record(
    document: Document | Example, fields: Mapping[str, Any] | None = None, layer: str | None = None
) -> Fields:
    """`{"text", "label"}`, as doccano imports. It keeps other `fields`, and exports them again."""
    text = document.text
    spans, tokens, classes = _labels(document, layer)
    labels = [[each["start"], each["end"], each["label"]] for each in spans + tokens]
    whole = [each["label"] for each in classes]
    record = carried_fields(fields or {}, text) | {"text": text, "label": labels or whole}
    if labels and whole:
        record["cats"] = whole
    if wide := [index for index, each in enumerate(text) if each > "\uffff"]:
        # doccano counts an emoji as two. The mark comes back in its export, and leaves no doubt.
        record["offsets"] = "utf-16"
        for label in labels:
            label[:2] = [offset + bisect_left(wide, offset) for offset in label[:2]]
    return record


def label_studio_task(
    document: Document | Example, fields: Mapping[str, Any] | None = None, layer: str | None = None
) -> Fields:
    """A pre-annotated task, for a project whose tags are named `text`, `label` and `class`."""
    spans, tokens, classes = _labels(document, layer)
    results = [
        {
            "id": f"span{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {key: span[key] for key in ("start", "end", "text")}
            | {"labels": [span["label"]]},
            "score": span["score"],
        }
        for number, span in enumerate(spans + tokens, 1)
    ]
    if classes:
        value = {"choices": [each["label"] for each in classes]}
        results.append({"from_name": "class", "to_name": "text", "type": "choices", "value": value})
    return {
        "data": carried_fields(fields or {}, document.text) | {"text": document.text},
        "predictions": [{"model_version": "stackner", "result": results}],
    }


TOOLS = {"doccano": doccano_record, "label-studio": label_studio_task}


def _labels(
    document: Document | Example, layer: str | None
) -> tuple[list[Fields], list[Fields], list[Fields]]:
    """Those of spans, of tokens and of the whole text, with offsets into the text."""
    spans: list[Fields] = []
    tokens: list[Fields] = []
    classes = {}
    for sentence in document.sentences:
        # A sentence that is written by itself has left its document behind.
        shift = 0 if len(sentence.text) == len(document.text) else sentence.start_position
        whole = [each for each in sentence.get_labels(CLASS_LAYER) if each.data_point is sentence]
        for label in sentence.get_labels(layer) + whole:
            at, scored = label.data_point, {"label": label.value, "score": label.score}
            if isinstance(at, Span | Token):
                start, end = at.start_position + shift, at.end_position + shift
                found = {"text": at.text, "start": start, "end": end} | scored
                (spans if isinstance(at, Span) else tokens).append(found)
            else:
                classes[label.value] = scored
    return spans, tokens, list(classes.values())


def _record(example: Example, layer: str) -> Fields:
    spans, labelled, classes = _labels(example, layer)
    for span in spans:
        span |= example.span_fields.get((span["start"], span["end"], span["label"]), {})
    fields = renamed_fields(example.fields, (*names.SPANS, *names.LABELS))
    record = fields | {"text": example.text, "spans": spans}
    if len(example.sentences) == 1:  # given tokens make a text one sentence
        (sentence,) = example.sentences
        labels = {
            each["start"]: {key: each[key] for key in ("label", "score")} for each in labelled
        }
        record["tokens"] = [
            {"start": start, "end": start + len(word)} | labels.get(start, {})
            for start, word in zip(sentence.starts, sentence.words, strict=True)
        ]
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
