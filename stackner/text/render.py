"""Spans drawn as HTML or for a terminal. The user's text and labels are always escaped."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from html import escape
from typing import Any, NamedTuple


class Mark(NamedTuple):
    start: int
    end: int
    label: str
    score: float | None = None


Marks = Iterable[Mark | tuple[int, int, str]]

# The bundled models' types. Those that often stand side by side get hues that are far apart.
_HUES_AND_MEANINGS = {
    "PER": (210, "people"),
    "ORG": (35, "organisations"),
    "LOC": (130, "places"),
    "MISC": (295, "other names"),
    "PERSON": (210, "people"),
    "GPE": (100, "countries, states and cities"),
    "NORP": (295, "nationalities and other groups"),
    "FAC": (155, "buildings and roads"),
    "PRODUCT": (330, ""),
    "EVENT": (15, ""),
    "WORK_OF_ART": (280, "titles"),
    "LAW": (345, ""),
    "LANGUAGE": (312, ""),
    "DATE": (260, ""),
    "TIME": (238, ""),
    "MONEY": (55, ""),
    "PERCENT": (0, ""),
    "QUANTITY": (72, "measurements"),
    "ORDINAL": (195, "first, second"),
    "CARDINAL": (175, "other numbers"),
}
_TERMINAL_HUES = {31: 0, 32: 120, 33: 50, 34: 225, 35: 300, 36: 180}
CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def page_head(title: str) -> str:
    """All that a page needs before its content. It allows no script and no request."""
    return (
        '<!doctype html>\n<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f'<meta name="viewport" content="width=device-width">\n<title>{escape(title)}</title>\n'
        "<style>body{font-family:sans-serif;max-width:64em;margin:2em auto;padding:0 1em}"
        "body>div{border-bottom:1px solid #ddd;padding:.5em 0}</style>\n"
    )


def pieces(text: str, marks: Marks) -> Iterator[tuple[str, Mark | None]]:
    """The whole text, cut into runs with a mark and without. Of overlaps, the outermost wins."""
    position = 0
    for mark in sorted((Mark(*mark) for mark in marks), key=lambda mark: (mark.start, -mark.end)):
        if mark.start >= position:
            yield text[position : mark.start], None
            yield text[mark.start : mark.end], mark
            position = mark.end
    yield text[position:], None


def hue_of(label: str) -> int:
    known = _HUES_AND_MEANINGS.get(label.upper())
    return known[0] if known else zlib.crc32(label.encode(errors="replace")) % 360


def colour_of(label: str) -> str:
    return f"hsl({hue_of(label)},80%,85%)"


def _highlight(colour: str) -> str:
    return f'style="background:{escape(colour)};color:#000;padding:.1em .3em;border-radius:.3em"'


def spans_to_html(text: str, marks: Marks, colour: Callable[[str], str] = colour_of) -> str:
    body = []
    for piece, mark in pieces(text, marks):
        if mark is None:
            body.append(escape(piece))
            continue
        score = (
            "" if mark.score is None else f' <span style="font-weight:400">{mark.score:.2f}</span>'
        )
        body.append(
            f"<mark {_highlight(colour(mark.label))}>{escape(piece)}"
            f'<b style="font-size:.7em;margin-left:.4em;white-space:nowrap;user-select:none">'
            f"{escape(mark.label)}{score}</b></mark>"
        )
    style = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:2"
    # A notebook would typeset what lies between two dollar signs.
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div dir="auto" class="{classes}" style="{style}">{"".join(body)}</div>'


def result_to_html(result: Mapping[str, Any]) -> str:
    """A text with its labels and their scores, from `Document.to_dict`."""
    text = result["text"]
    marks = [Mark(*map(span.get, Mark._fields)) for span in result["spans"]]
    end = len(text.rstrip())
    marks += [Mark(end, end, each["label"], each["score"]) for each in result.get("labels", ())]
    return spans_to_html(text, marks)


def result_page(result: Mapping[str, Any]) -> str:
    """`result_to_html` as a whole page, with a legend."""
    counts = Counter(each["label"] for each in (*result["spans"], *result.get("labels", ())))
    return page_head("Tagged text") + legend(dict(counts.most_common())) + result_to_html(result)


def legend(labels: Iterable[str]) -> str:
    """Each label in its colour, with its meaning if it is known and, from a mapping, its count."""
    entries = []
    for label in labels:
        meaning = _HUES_AND_MEANINGS.get(label, (0, ""))[1]
        count = f"({labels[label]:,})" if isinstance(labels, Mapping) else ""
        name = f"<b {_highlight(colour_of(label))}>{escape(label)}</b>"
        entries.append(f"<span>{' '.join(filter(None, [name, meaning, count]))}</span>")
    if not entries:
        return ""
    return (
        '<nav aria-label="Legend" style="display:flex;flex-wrap:wrap;gap:.7em 1.2em;font-size:.8em;'
        f'padding-bottom:1em;border-bottom:2px solid #ddd">{"".join(entries)}'
        '<span style="color:#666">The number after a label is its score.</span></nav>\n'
    )


def spans_to_text(text: str, marks: Marks) -> str:
    return "".join(
        f"[{piece}]({mark.label})" if mark else piece for piece, mark in pieces(text, marks)
    )


def spans_to_terminal(text: str, marks: Marks) -> str:
    """In colour. Control characters in the text are shown, never sent to the terminal."""
    drawn = []
    for piece, mark in pieces(text, marks):
        shown = CONTROLS.sub("\ufffd", f"[{piece}]({mark.label})" if mark else piece)
        drawn.append(f"\x1b[1;{_terminal_colour(mark.label)}m{shown}\x1b[0m" if mark else shown)
    return "".join(drawn)


def _terminal_colour(label: str) -> int:
    """The one whose hue is nearest."""
    hue = hue_of(label)
    return min(_TERMINAL_HUES, key=lambda code: abs((_TERMINAL_HUES[code] - hue + 180) % 360 - 180))
