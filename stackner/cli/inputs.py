"""The texts to tag or distil from, streamed from files, folders or standard input."""

import argparse
import io
import json
import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

from stackner.datasets import headers
from stackner.datasets.json_files import json_records
from stackner.errors import CorpusError, NotFoundError
from stackner.files import LONGEST_TEXT, files_under, open_text, plain_suffix

_BY_SUFFIX = {".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "csv"}
# Bytes that could not be decoded, and a sign of a binary file or of UTF-16.
_UNDECODED = re.compile("[\udc80-\udcff\0]")


class Record(NamedTuple):
    text: str
    fields: dict[str, Any]  # carried through to the output


def add_layout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--read",
        choices=("lines", "whole", "jsonl", "json", "csv"),
        help="what a text is (default: by the file's suffix; otherwise a line, or in a folder a "
        "whole file)",
    )
    parser.add_argument("--field", default="text", help="of JSON or CSV (default: text)")


class Inputs:
    """A bad record is reported and counted, and reading goes on."""

    def __init__(self, paths: list[Path] | None, options: argparse.Namespace) -> None:
        self.field, self.encoding, self.layout = options.field, options.encoding, options.read
        self.skipped = 0
        self._sources: list[tuple[Path | None, bool]] = [] if paths else [(None, False)]
        for path in paths or ():
            files = files_under(path) if path.is_dir() else [path]
            if not files or not path.exists():
                raise NotFoundError(f"{path} is neither a file nor a folder of files. Check it.")
            output = options.output and options.output.resolve()
            self._sources += [(file, file != path) for file in files if file.resolve() != output]

    def __iter__(self) -> Iterator[Record]:
        for path, is_in_folder in self._sources:
            layout = self.layout or _BY_SUFFIX.get(plain_suffix(path or Path()))
            read = getattr(self, f"_{layout or ('whole' if is_in_folder else 'lines')}")
            name = str(path or "Standard input")
            origin = {"file": name} if is_in_folder or len(self._sources) > 1 else {}
            try:
                with open_text(path, self.encoding, "", errors="surrogateescape") as stream:
                    for text, fields in read(stream, name):
                        yield Record(text, origin | fields)
            except (CorpusError, OSError) as error:
                if len(self._sources) == 1:
                    raise
                self._report(error)

    def _report(self, problem: object) -> None:
        print(f"stackner: {problem}", file=sys.stderr)
        self.skipped += 1

    def _is_usable(self, text: str, name: str, line: int) -> bool:
        if len(text) > LONGEST_TEXT:
            self._report(f"{name}, line {line}: over the limit of {LONGEST_TEXT:,} characters.")
        elif bad := _UNDECODED.search(text):
            line += text.count("\n", 0, bad.start())
            self._report(f"{name}, line {line}: not {self.encoding} text. Name its --encoding.")
        else:
            return True
        return False

    def _numbered(self, stream: IO[str], name: str, first: str = "") -> Iterator[tuple[int, str]]:
        """`first` is a line that has already been read."""
        lines = chain(filter(None, [first]), iter(lambda: stream.readline(LONGEST_TEXT + 3), ""))
        for number, line in enumerate(lines, 1):
            if self._is_usable(text := line.rstrip("\r\n"), name, number):
                yield number, text
            while line and line[-1] not in "\r\n":  # the rest of a line that is over the limit
                line = stream.readline(1 << 20)

    def _lines(self, stream: IO[str], name: str) -> Iterator[Record]:
        return (Record(text, {}) for _, text in self._numbered(stream, name))

    def _whole(self, stream: IO[str], name: str) -> Iterator[Record]:
        if self._is_usable(text := stream.read(LONGEST_TEXT + 1), name, 1):
            yield Record(text, {})

    def _jsonl(self, stream: IO[str], name: str, first: str = "") -> Iterator[Record]:
        for number, line in self._numbered(stream, name, first):
            if not line.strip():
                continue
            try:
                fields = json.loads(line.lstrip("\ufeff"))
            except (ValueError, RecursionError):
                self._report(f"{name}, line {number}: not JSON. Write one whole record a line.")
            else:
                yield from self._record(fields, name, number)

    def _json(self, stream: IO[str], name: str) -> Iterator[Record]:
        """One list or object, which is read whole, or JSON Lines under this suffix."""
        first = stream.readline(LONGEST_TEXT + 3)
        if first.startswith("{") and first.rstrip().endswith("}"):
            yield from self._jsonl(stream, name, first)
        elif self._is_usable(text := first + stream.read(LONGEST_TEXT + 1), name, 1):
            try:
                for number, fields in json_records(io.StringIO(text), name):
                    yield from self._record(fields, name, number)
            except CorpusError as error:
                self._report(error)

    def _record(self, value: Any, name: str, number: int) -> Iterator[Record]:
        fields = value if isinstance(value, dict) else {self.field: value}
        key = headers.Header(0, "", list(fields)).column(self.field)
        text = None if key is None else list(fields.values())[key]
        if isinstance(text, str):
            yield Record(text, fields)
        else:
            self._report(f"{name}, line {number}: no text in {self.field!r}. See --field.")

    def _csv(self, stream: IO[str], name: str) -> Iterator[Record]:
        top = [line for _ in range(headers.MOST_TITLE_LINES) if (line := stream.readline())]
        if (header := headers.header_among(top, [self.field])) is None:
            if not any(map(str.strip, top)):
                return
            raise CorpusError(
                f"{name}, line 1: no column is called {self.field!r} in {top[0].strip()[:80]!r}. "
                "Name the one that holds the text with --field."
            )
        names, column = headers.distinct(header.names), header.column(self.field) or 0
        lines = chain(top[header.line :], stream)
        for number, row in headers.rows_in(
            lines, name, header.separator, header.line, self._report
        ):
            if not any(map(str.strip, row)) or not self._is_usable("".join(row), name, number):
                continue
            if len(row) <= column or any(map(str.strip, row[len(names) :])):
                self._report(
                    f"{name}, line {number}: it has {len(row)} columns, not {len(names)}. Put "
                    f"quotes around a text that holds {header.separator!r}."
                )
            else:
                yield Record(row[column], dict(zip(names, row, strict=False)))
