"""Any annotation file, or a folder of them, as labelled sentences."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from stackner.data import Sentence
from stackner.datasets import headers
from stackner.datasets.brat import read_brat
from stackner.datasets.classes import FASTTEXT_LABEL, read_class_csv, read_fasttext
from stackner.datasets.columns import read_tagged_columns
from stackner.datasets.conllu import read_conllu
from stackner.datasets.records import read_records
from stackner.datasets.table import SPAN_TAG
from stackner.datasets.token_csv import find_token_header, read_token_csv
from stackner.errors import CorpusError, NotFoundError
from stackner.files import PathLike, files_under, open_text, plain_suffix

_READERS = {
    "conll": read_tagged_columns,
    "conllu": read_conllu,
    "brat": read_brat,
    "csv": read_token_csv,
    "class-csv": read_class_csv,
    "fasttext": read_fasttext,
}
_JSON_FORMATS = ("jsonl", "json", "doccano", "prodigy", "label-studio")
FORMATS = (*_READERS, *_JSON_FORMATS)
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*(\{\s*"|\[\s*"|"[^"\s]*(\s[^"\n]*)?",|\]\s*$))')
_CONLLU_ROW = re.compile(r"\d+(\t[^\t]+){5}\t(\d+|_)(\t[^\t]+){3}\s*")
_SAMPLE_LINES = 200


def read_sentences(
    path: PathLike,
    label_type: str = "ner",
    format: str | None = None,
    encoding: str = "utf-8",
    tag_names: Sequence[str] | None = None,
) -> list[Sentence]:
    """The labels go into the layer `label_type`. The format is told from the file's contents.

    `tag_names` names the tags of a file that holds them as numbers.
    """
    if format is not None and format not in FORMATS:
        raise ValueError(f"Unknown format {format!r}. Use one of {', '.join(FORMATS)}.")
    if Path(path).is_dir():
        files = files_under(path)
        files = [file for file in files if file.suffix == ".ann"] or files
        if not files:
            raise NotFoundError(f"{path} is an empty folder. Give one that holds annotation files.")
        read = (read_sentences(file, label_type, format, encoding, tag_names) for file in files)
        return [sentence for sentences in read for sentence in sentences]
    format = format or _format_of(Path(path), label_type, encoding)
    if format in _JSON_FORMATS:
        return read_records(path, label_type, encoding, tag_names)
    return _READERS[format](path, label_type, encoding)  # type: ignore[operator]


def _format_of(path: Path, layer: str, encoding: str) -> str:
    with open_text(path, encoding) as stream:
        top = list(islice(stream, _SAMPLE_LINES))
    lines, suffix = [line for line in top if line.strip()], plain_suffix(path)
    if binary := [number for number, line in enumerate(top, 1) if "\0" in line]:
        raise CorpusError(
            f"{path}, line {binary[0]}: this is not {encoding} text. Export it as UTF-8 text, "
            "or name its encoding with the `encoding` option."
        )
    if suffix == ".ann" or (suffix == ".txt" and path.with_suffix(".ann").is_file()):
        return "brat"
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match("".join(lines[:4])):
        return "jsonl"
    rows = [line for line in lines if not line.startswith("#")]
    if suffix == ".conllu" or (rows and all(map(_CONLLU_ROW.fullmatch, rows[:3]))):
        return "conllu"
    if any(map(FASTTEXT_LABEL.search, lines[:3])):
        return "fasttext"
    values = [value.strip(' "\n') for line in lines for value in re.split("[,;|\t]", line)]
    tags = sum(value == "O" or bool(SPAN_TAG.match(value)) for value in values)
    has_tags = 2 * tags >= max(1, len(lines) - 3)  # a few lines may be titles
    header = find_token_header(path, layer, encoding)
    if header and (has_tags or header.column(*headers.WORD_NAMES) is not None):
        return "csv"
    if header or headers.find_header(path, encoding, headers.TEXT_NAMES, headers.CLASS_NAMES):
        return "class-csv"
    unspaced = sum(len(line.split()) == 1 for line in rows)
    separator = headers.likeliest_separator(rows)
    is_separated = separator != "\t" and 2 * sum(separator in line for line in rows) > len(rows)
    return "csv" if is_separated and (suffix == ".csv" or 2 * unspaced > len(rows)) else "conll"
