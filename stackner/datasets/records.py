"""Records of a text and its labels, from JSON or from a spreadsheet's rows, as sentences."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from stackner.data import Sentence
from stackner.data.sentence import Source
from stackner.datasets import names
from stackner.datasets.countings import MarkedText, recount
from stackner.datasets.exports import BadRecord, flat_records, joined_span_rows, unwrapped
from stackner.datasets.fields import Record, find_layout, plain_fields, read_record
from stackner.datasets.job import CLASS_LAYER, Example, ReadJob
from stackner.datasets.json_files import json_records
from stackner.datasets.offsets import annotated_sentences
from stackner.datasets.tables import plain_name
from stackner.datasets.token_table import TokenTable
from stackner.errors import CorpusError
from stackner.extras import import_extra
from stackner.files import PathLike, open_text, require_file
from stackner.text.tokenizer import token_offsets


def read_json(path: PathLike, job: ReadJob) -> list[Example]:
    with open_text(path, job.encoding, newline="") as stream:
        values = list(json_records(stream, path, job.report))
    if len(values) == 1:
        try:
            values = [(values[0][0], each) for each in unwrapped(values[0][1]) or [values[0][1]]]
        except CorpusError as error:
            raise CorpusError(f"{path}, line {values[0][0]}: {error}") from None
    return read_records(values, path, job)


def read_spacy(path: PathLike, job: ReadJob) -> list[Example]:
    """A DocBin's entities, or else its span groups, and its categories."""
    spacy = import_extra("spacy", "spacy", "Reading .spacy files")
    try:
        documents = spacy.tokens.DocBin().from_bytes(require_file(path).read_bytes())
        records = [
            {
                "text": document.text,
                "spans": [
                    (span.start_char, span.end_char, span.label_)
                    for group in ([document.ents] if document.ents else document.spans.values())
                    for span in group
                ],
                "cats": document.cats,
            }
            for document in documents.get_docs(spacy.vocab.Vocab())
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise CorpusError(f"{path} is not a whole spaCy DocBin. Save it again.") from error
    return read_records([(1, record) for record in records], path, job)


def read_records(
    values: list[tuple[int, Any]], path: PathLike, job: ReadJob, needs_labels: bool = False
) -> list[Example]:
    """`values` are records with their lines. `needs_labels` makes a text with no class an error."""
    records = _merge_answers(_parse(joined_span_rows(values), path, job), job)
    records = [each for each, fits in zip(records, recount(records, job), strict=True) if fits]
    has_spans = any(each.marks or each.tags or each.token_labels for each in records)
    has_classes = _settle_classes(records)
    wants_classes = plain_name(job.layer) in (*names.CLASSES, "cats") or not has_spans
    class_layer = job.layer if wants_classes else CLASS_LAYER
    span_layer = "ner" if has_spans and has_classes and wants_classes else job.layer
    table, tagged, examples = TokenTable(path, job, 2), [], []
    for record in records:
        if has_classes and wants_classes and record.tokens is None:
            record.tokens = token_offsets(record.text)  # a class is about the whole text
        if needs_labels and not has_spans and not (record.is_labelled and record.text.strip()):
            missing = "label" if record.text.strip() else "text"
            job.report(f"{record.source}: the {missing} is missing. Add it.")
            continue
        for example in example_of(record, job, span_layer):
            examples.append(example)
            for sentence in example.sentences:
                _add_labels(sentence, record, span_layer, class_layer if has_classes else None)
            if record.tags:
                tagged.append(example.sentences[0])
                rows = list(zip(tagged[-1].words, record.tags, strict=True))
                table.add_sentence(rows, [record.source.line] * len(rows), starts_document=True)
    bad = set(map(id, tagged)) - set(map(id, table.labelled(tagged, {1: span_layer})))
    return [example for example in examples if bad.isdisjoint(map(id, example.sentences))]


def example_of(record: MarkedText, job: ReadJob, layer: str | None = None) -> list[Example]:
    """The record's sentences with their spans, or nothing if it had to be reported."""
    try:
        sentences = annotated_sentences(
            record.text, record.marks, layer or job.layer, record.tokens
        )
    except CorpusError as error:
        job.report(str(error))
        return []
    for sentence in sentences:
        sentence.source = record.source
    span_fields = {(mark.start, mark.end, mark.label): mark.fields or {} for mark in record.marks}
    return [Example(record.text, sentences, record.fields, span_fields)]


def _add_labels(sentence: Sentence, record: Record, layer: str, class_layer: str | None) -> None:
    if class_layer is not None:
        sentence.layers.setdefault(class_layer, {})
        for label, score in record.classes.items():
            sentence.add_label(class_layer, label, score)
    for start, label, score in record.token_labels:
        sentence[bisect_left(sentence.starts, start)].add_label(layer, label, score)


def _parse(values: list[tuple[int, Any]], path: PathLike, job: ReadJob) -> list[Record]:
    shares_lines = len({line for line, _ in values}) < len(values)
    flat = []
    for number, (line, value) in enumerate(values, 1):
        source = Source(str(path), line, number if shares_lines else None)
        with _reporting(source, job):
            for fields in () if value is None else flat_records(value, job):
                flat.append((source, fields, plain_fields(fields, job.layer)))
    layout = find_layout([plain for *_, plain in flat], job.layer)
    if flat and not (layout.tags or layout.labels):
        raise CorpusError(
            f"{flat[0][0]}: no record has labels in `spans`, `entities`, `label` or `ner_tags`. "
            f"Its fields are {', '.join(map(repr, flat[0][1]))}: name one with `label_type` "
            "(--label-type)."
        )
    records = []
    for source, fields, plain in flat:
        with _reporting(source, job):
            records.append(read_record(fields, plain, layout, source))
    return records


@contextmanager
def _reporting(source: Source, job: ReadJob) -> Iterator[None]:
    try:
        yield
    except BadRecord as error:
        job.report(f"{source}: {error}")
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        job.report(
            f"{source}: this record cannot be read ({problem}). Expected `text` with spans that "
            "have a start, an end and a label, or `tokens` with `ner_tags`."
        )


def _merge_answers(records: Iterable[Record], job: ReadJob) -> list[Record]:
    """Prodigy asks about one label or span at a time, so its answers about a text are joined."""
    merged: list[Record] = []
    answered: dict[str, Record] = {}
    for record in records:
        if record.answer == "reject" and record.classes and not record.marks:
            record.denied, record.classes = set(record.classes), {}
        elif record.answer in ("reject", "ignore"):
            job.notes["rejected or ignored records were left out"] += 1
            continue
        if record.answer and (first := answered.setdefault(record.text, record)) is not record:
            first.marks += record.marks
            first.classes |= record.classes
            first.denied |= record.denied
        else:
            merged.append(record)
    every = {label for record in merged for label in (*record.classes, *record.denied)}
    known = [each for each in merged if each.classes or each.marks or each.denied in (every, set())]
    if unknown := len(merged) - len(known):
        job.notes["texts with some classes rejected and none accepted were left out"] += unknown
    return known


def _settle_classes(records: list[Record]) -> bool:
    """Give the negative class to texts that have none of the others. Tells if there are any."""
    for record in records:
        is_binary = record.answer or len(record.denied) == 1
        if record.denied and is_binary and not record.classes:
            record.classes = {"NOT_" + "_OR_".join(sorted(record.denied)): 1.0}
    return any(record.classes for record in records)
