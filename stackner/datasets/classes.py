"""Texts with classes in a fixed layout: fastText's lines, and spreadsheets with a column map."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from stackner.data import Sentence
from stackner.data.sentence import Source
from stackner.datasets import names
from stackner.datasets.job import Example, ReadJob, examples_of
from stackner.datasets.tables import TableReader
from stackner.files import PathLike, open_text
from stackner.text.tokenizer import TokenizerChoice

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class ClassifiedText(NamedTuple):
    text: str
    labels: list[str]
    source: Source


def read_fasttext(path: PathLike, job: ReadJob) -> list[Example]:
    return examples_of(classified_sentences(fasttext_lines(path, job), job))


def fasttext_lines(path: PathLike, job: ReadJob) -> Iterator[ClassifiedText]:
    """Lines such as `__label__good __label__short A fine film.`"""
    with open_text(path, job.encoding) as lines:
        for number, line in enumerate(lines, 1):
            if line := line.lstrip("\ufeff").strip():
                text, labels = FASTTEXT_LABEL.sub("", line), FASTTEXT_LABEL.findall(line)
                yield ClassifiedText(text, labels, Source(str(path), number))


def mapped_rows(
    path: PathLike,
    job: ReadJob,
    columns: Mapping[int, str] | None,
    skips_header: bool,
    separator: str | None,
) -> Iterator[ClassifiedText]:
    """`columns` maps numbers to `"text"` and `"label…"`; without it, the header names them."""
    label_names = (job.layer, "label", *names.CLASSES, *names.TAGS)
    with open_text(path, job.encoding, newline="") as stream:
        table = TableReader(
            stream,
            path,
            names.TEXT,
            label_names,
            report=job.report,
            needs_header=columns is None,
            separator=separator,
            remedy="Call the columns `text` and `label`, or pass `column_name_map`.",
        )
        if columns is None:
            texts, labels = [table.column(*names.TEXT) or 0], [table.column(*label_names) or 0]
        else:
            texts = [column for column, name in columns.items() if name == "text"]
            labels = [column for column, name in columns.items() if name.startswith("label")]
        if not texts or not labels:
            raise ValueError(f'Map columns to "text" and to "label", unlike {columns}.')
        rows = table.filled_rows(max(texts + labels))
        if skips_header and not table.header:
            next(rows, None)
        for number, row in rows:
            values = [value for column in labels if (value := row[column].strip())]
            text = " ".join(row[column] for column in texts)
            yield ClassifiedText(text, values, Source(str(path), number))


def classified_sentences(
    texts: Iterable[ClassifiedText],
    job: ReadJob,
    tokenizer: TokenizerChoice = True,
    allows_no_label: bool = False,
) -> list[Sentence]:
    sentences = []
    for text, labels, source in texts:
        sentence = Sentence(text.strip(), tokenizer)
        if not sentence.words or not (labels or allows_no_label):
            job.report(f"{source}: the {'label' if sentence.words else 'text'} is missing. Add it.")
            continue
        sentence.source, sentence.layers[job.layer] = source, {}
        for label in dict.fromkeys(labels):
            sentence.add_label(job.layer, label)
        sentences.append(sentence)
    return sentences
