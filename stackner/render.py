"""Spans drawn as HTML. The user's text and labels are always escaped."""

import zlib
from collections.abc import Iterable
from html import escape


def spans_to_html(text: str, marks: Iterable[tuple[int, int, str]]) -> str:
    """`text` with each `(start, end, label)` highlighted; of overlapping marks, the outermost."""
    pieces, position = [], 0
    for start, end, label in sorted(marks, key=lambda mark: (mark[0], -mark[1])):
        if start < position:
            continue
        hue = zlib.crc32(label.encode(errors="replace")) % 360
        pieces.append(
            f'{escape(text[position:start])}<mark style="background:hsl({hue},80%,85%);'
            f'color:#000;padding:.1em .3em;border-radius:.3em">{escape(text[start:end])}'
            f'<b style="font-size:.7em;margin-left:.4em">{escape(label)}</b></mark>'
        )
        position = end
    body = "".join(pieces) + escape(text[position:])
    return f'<div dir="auto" style="white-space:pre-wrap;line-height:2">{body}</div>'
