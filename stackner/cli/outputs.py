"""Which format `stackner tag` writes, from its options, the output's suffix and the input."""

import argparse
import codecs
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from stackner.cli import formats
from stackner.cli.formats import Format
from stackner.cli.inputs import Inputs
from stackner.cli.record import Record
from stackner.datasets.writing import TOOLS
from stackner.errors import CorpusError
from stackner.files import JSON_SUFFIXES, plain_suffix

NAMES = (
    *("text", "colour", "jsonl", "json", "csv", "tsv", "conll", "html"),
    *("masked", "doccano", "label-studio"),
)
_BY_SUFFIX = {
    **JSON_SUFFIXES,
    **dict.fromkeys((".conll", ".iob", ".iob2", ".bio"), "conll"),
    **dict.fromkeys((".html", ".htm"), "html"),
    **{".csv": "csv", ".tsv": "tsv"},
}
_NEVER_WRITTEN = (
    ".xlsx .xls .ods .parquet .arrow .feather .avro .orc .db .sqlite .pkl .pickle .spacy .conllu "
    ".ann .xml .yaml .yml .pdf .doc .docx .odt .rtf .svg .png .zip .tar .tgz .bz2 .xz .zst .7z"
).split()


def format_name(options: argparse.Namespace, inputs: Inputs) -> str:
    """It is settled before anything is read, so that a mistake is refused at once."""
    suffix = plain_suffix(options.output or Path())
    if suffix in _NEVER_WRITTEN:
        raise CorpusError(
            f"{options.output}: `tag` does not write {suffix} files. Name a .txt, .jsonl, .json, "
            ".csv, .tsv, .conll or .html file, with .gz to compress it."
        )
    name = options.format or _BY_SUFFIX.get(suffix, "text")
    if name == "masked":
        _check_shapes(options, inputs, _BY_SUFFIX.get(suffix))
    is_seen = options.output is None and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if name == "text" and is_seen:
        return "colour"
    return "tsv" if (name, suffix) == ("csv", ".tsv") else name


def _shapes(options: argparse.Namespace, inputs: Inputs) -> set[str]:
    kinds = {"csv": "table", "json": "JSON", "jsonl": "JSON"}
    sources = inputs.sources if options.text is None else ()
    return {kinds.get(source.layout, "text") for source in sources} or {"text"}


def _check_shapes(options: argparse.Namespace, inputs: Inputs, named: str | None) -> None:
    shape, *others = sorted(_shapes(options, inputs))
    if others:
        raise CorpusError(
            f"-f masked keeps its input's shape, and these files mix {shape} with {others[0]}. "
            "Mask each kind in a run of its own."
        )
    fitting = {"table": ("csv", "tsv"), "JSON": ("json", "jsonl"), "text": ()}[shape]
    is_page = named == "html" and inputs.sources[0].layout == "whole"
    if named and named not in fitting and not is_page:
        raise CorpusError(
            f"-f masked keeps its input's shape, which is {shape}, so it cannot write "
            f"{options.output}. Give the output the suffix of the input."
        )


def make_format(
    name: str, options: argparse.Namespace, inputs: Inputs, first: list[Record], tagger: Any
) -> Format:
    """`first` holds the records read so far."""
    if name in ("text", "colour"):
        return formats.text_format(name == "colour")
    if name in ("jsonl", "json"):
        return formats.json_format(formats.results, name == "json")
    if name in TOOLS:
        return formats.json_format(partial(formats.tasks, TOOLS[name]), name == "label-studio")
    if name in ("csv", "tsv"):
        return _table("\t" if name == "tsv" else ",", options, inputs, first)
    if name == "masked":
        return _masked(options, inputs, first)
    if name == "html":
        return formats.html_format(getattr(tagger, "label_names", []))
    return formats.conll_format(tagger.label_type)


def _table(
    separator: str, options: argparse.Namespace, inputs: Inputs, first: list[Record]
) -> Format:
    if options.text is not None:
        return formats.table_format(separator, [], [], has_rest=False)
    places = ["file"] * inputs.names_files + ["line"] + ["field"] * (len(inputs.wanted) > 1)
    names, is_complete = inputs.field_names(first)
    tagged = {name for record in first for name in record.texts}
    others = [name for name in names if name not in tagged]
    return formats.table_format(separator, places, others, not is_complete)


def _masked(options: argparse.Namespace, inputs: Inputs, first: list[Record]) -> Format:
    from stackner.cli import masked

    (shape,) = _shapes(options, inputs)
    named = _BY_SUFFIX.get(plain_suffix(options.output or Path()))
    if shape == "JSON":
        was_list = inputs.opening.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
        is_list = was_list or (named == "json" and inputs.sources[0].layout == "jsonl")
        return formats.json_format(masked.values, is_list and named != "jsonl")
    if shape == "text" or (table := inputs.table) is None:
        return Format(masked.texts)
    names, is_complete = inputs.field_names(first)
    if not is_complete:
        raise CorpusError("-f masked cannot join tables that come through pipes. Mask each alone.")
    separator = table.separator
    if named and plain_suffix(options.output) != plain_suffix(inputs.sources[0].path or Path()):
        separator = "\t" if named == "tsv" else separator.replace("\t", ",")
    header = [*table.header, *names[len(table.header) :]]
    # Excel reads a file as UTF-8 only if it starts with this mark.
    mark = "\ufeff" * inputs.opening.startswith(codecs.BOM_UTF8)
    return masked.table_format(separator, names, header, mark)
