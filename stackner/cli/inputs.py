"""The texts to tag or distil from, streamed from files, folders or standard input."""

import argparse
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from stackner.cli.prose import paragraphs, passages
from stackner.cli.record import Record
from stackner.cli.terminal import complain
from stackner.data.streams import with_pauses
from stackner.datasets.json_files import json_records
from stackner.datasets.lines import Report, is_usable, numbered_lines
from stackner.datasets.tables import TableReader, find_name
from stackner.errors import CorpusError, NotFoundError
from stackner.files import JSON_SUFFIXES, LONGEST_TEXT, files_under, open_text, plain_suffix

_BY_SUFFIX = {
    **JSON_SUFFIXES,
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "whole"),
}
_HAS_FIELDS = ("csv", "json", "jsonl")
_PAGE = re.compile(rb"\W*<(!doctype html|html[\s>])", re.IGNORECASE)


class Source(NamedTuple):
    path: Path | None  # None is standard input
    layout: str

    @property
    def name(self) -> str:
        return str(self.path or "Standard input")

    @property
    def is_pipe(self) -> bool:
        """Whether reading may have to wait for another program, or for a person."""
        return not stat.S_ISREG(os.stat(self.path or sys.stdin.fileno()).st_mode)


def add_input(parser: Any, summary: str) -> None:
    parser.add_argument(
        "-i", "--input", nargs="+", action="extend", type=Path, metavar="FILE", help=summary
    )


def add_layout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--read",
        choices=("lines", "whole", "jsonl", "json", "csv"),
        help="what a text is (default: by the file's suffix; otherwise a line or a wrapped "
        "paragraph, or in a folder a whole file)",
    )
    parser.add_argument(
        "--field",
        action="append",
        metavar="NAME",
        help="of JSON or CSV; repeat it for several (default: text)",
    )


class Inputs:
    """A bad record is reported and counted, and reading goes on.

    `for_masking` keeps a JSON record whose text is null, and makes a plain file one record, so
    that a name has one placeholder throughout.
    """

    def __init__(
        self, paths: list[Path] | None, options: argparse.Namespace, for_masking: bool = False
    ) -> None:
        self.wanted = list(dict.fromkeys(options.field or ["text"]))
        self.skipped = 0
        # Once reading has begun: the first bytes, and the first table.
        self.opening = b""
        self.table: TableReader | None = None
        self.sources = [] if paths else [Source(None, options.read or "prose")]
        self._encoding, self._for_masking = options.encoding, for_masking
        self._seen: set[str] = set()
        for path in paths or ():
            files = files_under(path) if path.is_dir() else [path]
            if not files or not path.exists():
                raise NotFoundError(f"{path} is neither a file nor a folder of files. Check it.")
            for file in files:
                usual = _BY_SUFFIX.get(plain_suffix(file), "prose" if file == path else "whole")
                self.sources.append(Source(file, options.read or usual))
        self.names_files = len(self.sources) > 1 or any(map(Path.is_dir, paths or ()))
        if self.wanted != ["text"] and not any(each.layout in _HAS_FIELDS for each in self.sources):
            raise CorpusError(
                f"{self.sources[0].name} is read as plain text, which has no --field. Add "
                "--read jsonl or --read csv."
            )

    def __iter__(self) -> Iterator[Record]:
        return filter(None, self.arrivals())

    def arrivals(self) -> Iterator[Record | None]:
        """The records, and None whenever a pipe keeps the next one waiting."""
        for source in self.sources:
            try:
                records: Iterator[Any] = self._read(source, self._report)
                if source.is_pipe:
                    records = with_pauses(records, Record.size)
                if source.layout == "prose":
                    records = paragraphs(records)
                    records = passages(records) if self._for_masking else records
                yield from records
            except (CorpusError, OSError) as error:
                if len(self.sources) == 1:
                    raise
                self._report(error)
        if self._seen and (unseen := [name for name in self.wanted if name not in self._seen]):
            raise CorpusError(f"No record has a field called {unseen[0]!r}. Check --field.")

    def field_names(self, first: list[Record]) -> tuple[list[str], bool]:
        """For a table, whose header must come before its rows: the names, and whether that is all.

        Files are read once more for this. Of a pipe, only the `first` records are known.
        """
        names = dict.fromkeys(self.table.names if self.table else ())
        names |= {name: None for record in first for name in record.fields}
        is_complete = True
        for source in self.sources:
            is_table = source.layout == "csv"
            if source.layout not in _HAS_FIELDS or (is_table and len(self.sources) == 1):
                continue
            if not source.path or source.is_pipe:
                is_complete = False
                continue
            with suppress(CorpusError, OSError):  # it is reported when the file is tagged
                for record in self._read(source, lambda problem: None):
                    names |= dict.fromkeys(record.fields)
        return list(names), is_complete

    def _report(self, problem: object) -> None:
        complain(problem)
        self.skipped += 1

    def _read(self, source: Source, report: Report) -> Iterator[Record]:
        name = source.name
        file = name if self.names_files else ""
        with open_text(source.path, self._encoding, "", errors="surrogateescape") as stream:
            opening = stream.buffer.peek(100)[:100]  # type: ignore[attr-defined]
            self.opening = self.opening or opening
            if not opening and stream.isatty():
                return  # reading on would wait for a second Ctrl-D
            if source.layout == "whole" or (source.layout == "prose" and _PAGE.match(opening)):
                if is_usable(text := stream.read(LONGEST_TEXT + 1), stream, name, 1, report):
                    yield Record({"": text}, {}, 1, file)
            elif source.layout in ("lines", "prose"):
                for line, text in numbered_lines(stream, name, report):
                    yield Record({"": text}, {}, line, file)
            elif source.layout == "csv":
                for line, texts, fields in self._rows(stream, name, report):
                    yield Record(texts, fields, line, file)
            else:
                for line, value in json_records(stream, name, report):
                    if isinstance(value, str):
                        yield Record({"": value}, {}, line, file)
                    elif isinstance(found := self._texts_in(value), str):
                        report(f"{name}, line {line}: no text in {found!r}. See --field.")
                    else:
                        yield Record(found, value, line, file)

    def _rows(
        self, stream: IO[str], name: str, report: Report
    ) -> Iterator[tuple[int, dict[str, str], dict[str, str]]]:
        remedy = "Name the one that holds the text with --field."
        needed = ([each] for each in self.wanted)
        table = TableReader(stream, name, *needed, report=report, remedy=remedy)
        if table.names:
            self.table = self.table or table
            columns = [table.names[table.column(each) or 0] for each in self.wanted]
            self._seen.update(self.wanted)
            for line, fields in table.records():
                yield line, {column: fields[column] for column in columns}, fields

    def _texts_in(self, record: Any) -> dict[str, str] | str:
        """The texts of a JSON record, or else the name of a field that should hold one."""
        names = list(record) if isinstance(record, dict) else []
        texts, has_text = {}, False
        for wanted in self.wanted:
            if (index := find_name(names, wanted)) is None:
                texts[wanted] = ""
                continue
            self._seen.add(wanted)
            if not isinstance(value := record[names[index]], str | None):
                return wanted
            texts[names[index]] = value or ""
            has_text |= value is not None or self._for_masking
        return texts if has_text else self.wanted[0]
