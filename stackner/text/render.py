"""Spans drawn as HTML or for a terminal. The user's text and labels are always escaped."""

import re
import zlib
from collections.abc import Iterable, Iterator
from html import escape

Marks = Iterable[tuple[int, int, str]]  # start, end and label

_USUAL_LABELS = ("PER", "ORG", "LOC", "MISC")
_HUES = (210, 35, 130, 295, 0, 175)
_TERMINAL_COLOURS = (34, 33, 32, 35, 31, 36)
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def page_head(title: str) -> str:
    """All that a page needs before its content. It allows no script and no request."""
    return (
        '<!doctype html>\n<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f'<meta name="viewport" content="width=device-width">\n<title>{escape(title)}</title>\n'
        "<style>body{font-family:sans-serif;max-width:64em;margin:2em auto;padding:0 1em}"
        "body>div{border-bottom:1px solid #ddd;padding:.5em 0}</style>\n"
    )


def pieces(text: str, marks: Marks) -> Iterator[tuple[str, str | None]]:
    """The whole text, cut into runs with a label and without. Of overlaps, the outermost wins."""
    position = 0
    for start, end, label in sorted(marks, key=lambda mark: (mark[0], -mark[1])):
        if start >= position:
            yield text[position:start], None
            yield text[start:end], label
            position = end
    yield text[position:], None


def _colour_index(label: str) -> int:
    if label in _USUAL_LABELS:
        return _USUAL_LABELS.index(label)
    return zlib.crc32(label.encode(errors="replace"))


def spans_to_html(text: str, marks: Marks) -> str:
    body = []
    for piece, label in pieces(text, marks):
        if label is None:
            body.append(escape(piece))
            continue
        hue = _HUES[index] if (index := _colour_index(label)) < len(_HUES) else index % 360
        body.append(
            f'<mark style="background:hsl({hue},80%,85%);color:#000;padding:.1em .3em;'
            f'border-radius:.3em">{escape(piece)}<b style="font-size:.7em;margin-left:.4em">'
            f"{escape(label)}</b></mark>"
        )
    style = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:2"
    # A notebook would typeset what lies between two dollar signs.
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div dir="auto" class="{classes}" style="{style}">{"".join(body)}</div>'


def spans_to_text(text: str, marks: Marks) -> str:
    return "".join(
        f"[{piece}]({label})" if label else piece for piece, label in pieces(text, marks)
    )


def spans_to_terminal(text: str, marks: Marks) -> str:
    """In colour. Control characters in the text are shown, never sent to the terminal."""
    drawn = []
    for piece, label in pieces(text, marks):
        shown = _CONTROLS.sub("\ufffd", f"[{piece}]({label})" if label else piece)
        colour = _TERMINAL_COLOURS[_colour_index(label or "") % len(_TERMINAL_COLOURS)]
        drawn.append(f"\x1b[1;{colour}m{shown}\x1b[0m" if label else shown)
    return "".join(drawn)
