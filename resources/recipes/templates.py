"""Kinds of text that users tag and public corpora lack, written out from templates.

A file has a template a line. `(a|b)` is a choice, `{org}` calls that method of `Names` or uses
the lines `org = ...`, and `#` stands for a digit. `\\` keeps the next character as it is.
"""

import re
from collections import defaultdict
from pathlib import Path

from names import Names

_ESCAPED = re.compile(r"\\(.)")
_HIDDEN = 0xF0000  # escaped characters wait in a private use area
_PART = re.compile(r"\(([^()]*)\)|\{(\w+)\}|#")


def written_out(file: str, count: int, names: Names) -> list[str]:
    definitions: dict[str, list[str]] = defaultdict(list)
    for line in Path(__file__).with_name(file).read_text(encoding="utf-8").splitlines():
        line = _ESCAPED.sub(lambda match: chr(_HIDDEN + ord(match[1])), line)
        if defined := re.fullmatch(r"(\w+) = (.*)", line):
            definitions[defined[1]].append(f"({defined[2]})")
        elif line:
            definitions[""].append(line)
    pick = names.random.choice

    def fill(match: re.Match[str]) -> str:
        if match[1] is not None:
            return pick(match[1].split("|"))
        if match[2] is None:
            return pick("0123456789")
        if match[2] in definitions:
            return pick(definitions[match[2]])
        return getattr(names, match[2])()

    texts = []
    for _ in range(count):
        text, changes = pick(definitions[""]), 1
        while changes:
            text, changes = _PART.subn(fill, text)
        text = " ".join(text.translate({_HIDDEN + code: code for code in range(128)}).split())
        texts.append(text[:1].upper() + text[1:])
    return texts
