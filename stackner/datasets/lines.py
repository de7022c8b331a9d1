"""The lines of a stream, in bounded memory, and what happens to a bad one."""

import re
from collections.abc import Callable, Iterator
from typing import IO, NoReturn

from stackner.errors import CorpusError
from stackner.files import LONGEST_TEXT, PathLike

# Is told what is wrong with a record. If it returns, reading goes on without that record.
Report = Callable[[str], None]

# Bytes that could not be decoded, and a sign of a binary file or of UTF-16.
_UNDECODED = re.compile("[\udc80-\udcff\0]")


def refuse(problem: str) -> NoReturn:
    raise CorpusError(problem)


def bounded_lines(stream: IO[str]) -> Iterator[str]:
    """Lines with their ends. Of one that is over the limit, only enough to show that it is."""
    while line := stream.readline(LONGEST_TEXT + 3):
        yield line
        if len(line) > LONGEST_TEXT:
            skip_rest_of_line(stream, line)


def skip_rest_of_line(stream: IO[str], start: str) -> None:
    while start and start[-1] not in "\r\n":
        start = stream.readline(1 << 20)


def numbered_lines(
    stream: IO[str], name: PathLike, report: Report = refuse
) -> Iterator[tuple[int, str]]:
    """Each usable line, without its end."""
    for number, line in enumerate(bounded_lines(stream), 1):
        if is_usable(text := line.rstrip("\r\n"), stream, name, number, report):
            yield number, text


def is_usable(
    text: str, stream: IO[str], name: PathLike, line: int, report: Report = refuse
) -> bool:
    """Report a text that is over the limit, or that the stream could not decode."""
    if len(text) > LONGEST_TEXT:
        report(f"{name}, line {line}: over the limit of {LONGEST_TEXT:,} characters. Split it.")
    elif ("\0" in text or not text.isascii()) and (bad := _UNDECODED.search(text)):
        line += text.count("\n", 0, bad.start())
        encoding = (getattr(stream, "encoding", None) or "utf-8").removesuffix("-sig")
        report(
            f"{name}, line {line}: not {encoding} text. Save it as UTF-8, or name its `encoding` "
            "(--encoding)."
        )
    else:
        return True
    return False
