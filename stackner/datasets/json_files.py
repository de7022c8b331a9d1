"""JSON records, read one at a time and written back as they were."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from stackner.datasets.lines import Report, is_usable, refuse, skip_rest_of_line
from stackner.files import LONGEST_TEXT, PathLike

_DEEPEST = 200
_CHUNK = 1 << 16
_CONTENT = re.compile(r"[^\s,\ufeff]")
_LINE_END = re.compile(r"\r\n?|\n")
# A list of records, unlike the one record `["text", {"entities": …}]`.
_LIST = re.compile(r'\[\s*(?:[\[{\]]|null|$|"(?![^"\\]*(?:\\.[^"\\]*)*"\s*,\s*[\[{]))')


@dataclass(frozen=True)
class Number:
    """A number that Python would write another way, such as `1e400` or `1.10`."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling

    def __float__(self) -> float:
        return float(self.spelling)


def _float(spelling: str) -> float | Number:
    return value if repr(value := float(spelling)) == spelling else Number(spelling)


def _integer(spelling: str) -> int | Number:
    return Number(spelling) if spelling == "-0" or len(spelling) > 600 else int(spelling)


_DECODER = json.JSONDecoder(parse_float=_float, parse_int=_integer)
_ENCODER = json.JSONEncoder(ensure_ascii=False)
parse_json = _DECODER.decode


def json_text(value: Any) -> str:
    """One line of JSON, without its end."""
    text = _encoded(value)
    if text.isascii():
        return text
    for separator in "\x85\u2028\u2029":  # legal in JSON, but some readers end a line there
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    # Half of a surrogate pair, which JSON can hold and UTF-8 cannot, stays an escape.
    return text.encode(errors="backslashreplace").decode()


def json_line(value: Any) -> str:
    return json_text(value) + "\n"


def _encoded(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except TypeError:  # json cannot be told how to spell a number
        return _spelt(value)


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        pairs = [f"{_ENCODER.encode(str(key))}: {_spelt(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_spelt, value)) + "]"
    return value.spelling if isinstance(value, Number) else _ENCODER.encode(value)


def json_records(
    stream: IO[str], name: PathLike, report: Report = refuse
) -> Iterator[tuple[int, Any]]:
    """Each record of JSON Lines, of one list or of indented objects, and the line it starts on."""
    window = _Window(stream)
    is_in_list, may_open_list, line = False, True, 1
    while window.skip_gap():
        line = window.line
        if window.text[window.at] == "]" if is_in_list else may_open_list and window.opens_list():
            is_in_list = not is_in_list
            window.advance(window.at + 1)
            continue
        may_open_list = is_in_list
        try:
            record, end = window.decode(is_in_list)
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", "it is nested too deeply").removesuffix(" at")
            is_long = len(window.text) - window.at > LONGEST_TEXT
            if is_usable(
                window.text if is_long else window.rest_of_line(), stream, name, line, report
            ):
                report(f"{name}, line {line}: not JSON ({problem}). Mend the record there.")
            window.skip_record()
            continue
        source = window.text[window.at : end]
        window.advance(end)
        if source.count("[") + source.count("{") > _DEEPEST and _is_too_deep(record):
            report(f"{name}, line {line}: nested over the limit of {_DEEPEST} levels. Flatten it.")
        elif is_usable(source, stream, name, line, report):
            yield line, record
    if is_in_list:
        report(
            f"{name}, line {line}: the list is cut short or broken from here on. Export it again."
        )


def _is_too_deep(record: Any) -> bool:
    level = [record]
    for _ in range(_DEEPEST):
        groups = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
        if not level:
            return False
    return True


class _Window:
    """The part of a stream that holds the record being read, which starts at `text[at]`."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self.text = ""
        self.at = 0
        self.line = 1

    def advance(self, end: int) -> None:
        text, at = self.text, self.at
        self.line += text.count("\n", at, end) or text.count("\r", at, end)
        self.at = end

    def skip_gap(self) -> bool:
        """Go to the next record, if there is one."""
        while not (content := _CONTENT.search(self.text, self.at)):
            self.advance(len(self.text))
            self.text, self.at = self._read_line(), 0
            if not self.text:
                return False
        self.advance(content.start())
        return True

    def opens_list(self) -> bool:
        return bool(_LIST.match(self.text, self.at))

    def decode(self, is_in_list: bool) -> tuple[Any, int]:
        """The record and its end. More is read only while the record is unfinished."""
        while True:
            is_cut = self.text[-1] not in "\r\n"
            try:
                record, end = _DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                is_at_end = not _CONTENT.search(self.text, error.pos) and "control" not in error.msg
                is_cut &= not _LINE_END.search(self.text, error.pos)
                if not ((is_at_end or is_cut) and self._read_more(is_in_list)):
                    raise
                continue
            if is_in_list or isinstance(record, dict | list):
                return record, end
            length = end - self.at
            if not (is_cut and self._read_more(is_in_list)):
                if self.rest_of_line()[length:].strip():  # `2024 was fine` only starts like JSON
                    raise json.JSONDecodeError("Extra data", "", 0)
                return record, self.at + length

    def rest_of_line(self) -> str:
        end = _LINE_END.search(self.text, self.at)
        return self.text[self.at : end.end() if end else None]

    def skip_record(self) -> None:
        """Go past a broken record: the rest of its line and, if it is indented, its other lines."""
        is_indented = self.rest_of_line().strip() == "{"
        self._skip_line()
        inner = self._indent() if is_indented else 0
        while 0 < inner <= self._indent():
            self._skip_line()
        if is_indented and self.skip_gap() and self.text[self.at] == "}":
            self.advance(self.at + 1)

    def _skip_line(self) -> None:
        self.advance(self.at + len(line := self.rest_of_line()))
        if line[-1] not in "\r\n":
            skip_rest_of_line(self._stream, line)
            self.line += 1

    def _indent(self) -> int:
        if self.at == len(self.text):
            self.text, self.at = self._read_line(), 0
        return len(line := self.rest_of_line()) - len(line.lstrip(" \t"))

    def _read_line(self) -> str:
        line = self._stream.readline(_CHUNK)
        is_cut_in_line_end = len(line) == _CHUNK and line[-1] == "\r"
        return line + self._stream.readline(_CHUNK) if is_cut_in_line_end else line

    def _read_more(self, is_in_list: bool) -> bool:
        """Doubling keeps the time linear. Stopping where a record may end answers an open pipe."""
        pieces = [self.text[self.at :]]
        size = len(pieces[0])
        wanted = min(max(2 * size, _CHUNK * is_in_list), LONGEST_TEXT + 1)
        is_one_line = not is_in_list and "\n" not in pieces[0]
        while size < wanted and (line := self._read_line()):
            pieces.append(line)
            size += len(line)
            if line[-1] in "\r\n" and (is_one_line or (line[0] == "}" and size < _CHUNK)):
                break
        self.text, self.at = "".join(pieces), 0
        return len(pieces) > 1
