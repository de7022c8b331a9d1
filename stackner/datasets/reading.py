"""Any annotation file, or a folder of them, as labelled sentences."""

import io
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from stackner.data import Sentence
from stackner.datasets import spreadsheets
from stackner.datasets.classes import FASTTEXT_LABEL, read_fasttext
from stackner.datasets.columns import ONTONOTES_ROW, read_ontonotes, read_tagged_columns
from stackner.datasets.conllu import read_conllu
from stackner.datasets.job import Example, ReadJob, sentences_of
from stackner.datasets.lines import is_usable
from stackner.datasets.records import read_json, read_spacy
from stackner.datasets.sanity import check_sanity
from stackner.datasets.standoff import PUBTATOR_TEXT, read_brat, read_pubtator
from stackner.errors import CorpusError, NotFoundError
from stackner.files import JSON_SUFFIXES, PathLike, files_under, open_text, plain_suffix

_READERS: dict[str, Callable[[PathLike, ReadJob], list[Example]]] = {
    "conll": read_tagged_columns,
    "conllu": read_conllu,
    "ontonotes": read_ontonotes,
    "brat": read_brat,
    "pubtator": read_pubtator,
    "csv": spreadsheets.read_spreadsheet,
    "class-csv": spreadsheets.read_record_rows,
    "fasttext": read_fasttext,
    "spacy": read_spacy,
    **dict.fromkeys(("jsonl", "json", "doccano", "prodigy", "label-studio"), read_json),
}
FORMATS = tuple(_READERS)
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*(\{\s*"|\[\s*"|"[^"\s]*(\s[^"\n]*)?",|\]\s*$))')
_CONLLU_ROW = re.compile(r"\d+(\t[^\t]+){5}\t(\d+|_)(\t[^\t]+){3}\s*")
_UNREAD = {
    "#FORMAT=WebAnno": "WebAnno TSV, which is not read. Export the project as CoNLL 2002",
    "<?xml": "XML, which is not read. Export it as CoNLL, brat or JSONL",
}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 1_000_000


def read_sentences(
    path: PathLike,
    label_type: str = "ner",
    format: str | None = None,
    encoding: str = "utf-8",
    tag_names: Sequence[str] | None = None,
    skip_bad_records: bool = False,
    check: bool = True,
) -> list[Sentence]:
    """The labels go into the layer `label_type`. The format is told from the file's contents.

    Where a file has spans and also labels whole texts, those labels go into the layer `class`.
    `tag_names` names the tags of a file that holds them as numbers. With `check`, a result that
    looks like a misread file is refused.
    """
    job = ReadJob(label_type, encoding, tag_names, skip_bad_records)
    return sentences_of(read_examples(path, job, format, check))


def read_examples(
    path: PathLike, job: ReadJob, format: str | None = None, check: bool = True
) -> list[Example]:
    if format is not None and format not in FORMATS:
        raise ValueError(f"Unknown format {format!r}. Use one of {', '.join(FORMATS)}.")
    files = files_under(path) if Path(path).is_dir() else [Path(path)]
    if not files:
        raise NotFoundError(f"{path} is an empty folder. Give one that holds annotation files.")
    parts = [
        _READERS[format or _format_of(file, job)](file, job)
        for file in [file for file in files if file.suffix == ".ann"] or files
    ]
    _keep_documents_apart([sentences_of(part) for part in parts])
    examples = [example for part in parts for example in part]
    sentences = sentences_of(examples)
    job.finish(path, bool(sentences))
    if check:
        check_sanity(sentences, job.layer)
    return examples


def _keep_documents_apart(files: list[list[Sentence]]) -> None:
    """A file's first sentences must not count as the end of the last document before them."""
    is_inside = False
    for sentences in files:
        for sentence in sentences:
            if sentence.starts_document:
                is_inside = True
                break
            sentence.starts_document = is_inside


def _format_of(path: Path, job: ReadJob) -> str:
    suffix = plain_suffix(path)
    if suffix == ".spacy":
        return "spacy"
    if suffix in (".xlsx", ".xls", ".ods", ".parquet", ".arrow", ".zip"):
        raise CorpusError(f"{path}: {suffix} files are not read. Save it as CSV or JSONL.")
    with open_text(path, job.encoding) as stream:
        top = list(islice(io.StringIO(stream.read(_SAMPLE_CHARACTERS)), _SAMPLE_LINES))
        is_usable(start := "".join(top), stream, path, 1)
    lines = [line for line in top if line.strip()]
    rows = [line for line in lines if not line.startswith("#")]
    for opening, problem in _UNREAD.items():
        if start.lstrip().startswith(opening):
            raise CorpusError(f"{path}, line 1: this is {problem}.")
    if suffix == ".ann" or (suffix == ".txt" and path.with_suffix(".ann").is_file()):
        return "brat"
    if suffix in JSON_SUFFIXES or _JSON_START.match("".join(lines[:4])):
        return "jsonl"
    if lines and PUBTATOR_TEXT.match(lines[0]):
        return "pubtator"
    if suffix == ".conllu" or (rows and all(map(_CONLLU_ROW.fullmatch, rows[:3]))):
        return "conllu"
    if rows and all(map(ONTONOTES_ROW.match, rows[:3])):
        return "ontonotes"
    if any(map(FASTTEXT_LABEL.search, lines[:3])):
        return "fasttext"
    table = spreadsheets.annotation_table(io.StringIO(start), path, job.layer, lambda _: None)
    if table.header:
        return "csv"
    unspaced = sum(len(line.split()) == 1 for line in rows)
    separated = sum(table.separator in line for line in rows) * (table.separator != "\t")
    is_table = 2 * separated > len(rows) and (suffix == ".csv" or 2 * unspaced > len(rows))
    return "csv" if is_table else "conll"
