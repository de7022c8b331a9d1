"""Draw docs/tagged.svg: what a model, by default ner-ontonotes, finds in a few lines of news."""

import colorsys
import sys
from html import escape
from pathlib import Path

from stackner import load
from stackner.text.render import hue_of, pieces

LINES = [
    "Helix Group agreed on Tuesday to buy a factory in Ohio for $1.2 billion.",
    "Maria Jensen told analysts that sales in Brazil rose 14% last year.",
    "The board of Tessel Inc. will meet in Frankfurt on 12 June.",
]
# A monospaced font makes widths known without measuring: each letter is 0.6 of its size.
TEXT_SIZE, LABEL_SIZE, PADDING, MARGIN, ROW_HEIGHT = 15, 10, 5, 16, 38


def text_at(x: float, y: float, text: str, size: int, weight: str = "normal") -> str:
    return (
        f'<text x="{x:g}" y="{y}" font-size="{size}" font-weight="{weight}" '
        f'textLength="{0.6 * size * len(text):g}">{escape(text)}</text>'
    )


def main(model_name: str = "ner-ontonotes") -> None:
    shapes, width = [], 0.0
    for row, document in enumerate(load(model_name).pipe(LINES)):
        x, y = float(MARGIN), MARGIN + 20 + row * ROW_HEIGHT
        for piece, mark in pieces(document.text, document.marks()):
            length = 0.6 * TEXT_SIZE * len(piece)
            if mark is None:
                indent = 0.6 * TEXT_SIZE * (len(piece) - len(piece.lstrip()))
                shapes += (
                    [text_at(x + indent, y, piece.strip(), TEXT_SIZE)] if piece.strip() else []
                )
                x += length
                continue
            box = length + 0.6 * LABEL_SIZE * len(mark.label) + 3 * PADDING
            channels = colorsys.hls_to_rgb(hue_of(mark.label) / 360, 0.85, 0.8)
            fill = bytes(round(255 * channel) for channel in channels).hex()
            shapes += [
                f'<rect x="{x:g}" y="{y - 18}" width="{box:g}" height="26" rx="5" fill="#{fill}"/>',
                text_at(x + PADDING, y, piece, TEXT_SIZE),
                text_at(x + length + 2 * PADDING, y, mark.label, LABEL_SIZE, "bold"),
            ]
            x += box
        width = max(width, x + MARGIN)
    height = 2 * MARGIN + len(LINES) * ROW_HEIGHT - 8
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" '
        f'viewBox="0 0 {width:g} {height}" font-family="Menlo, Consolas, monospace">\n'
        f"<title>Text tagged by {escape(model_name)}</title>\n"
        '<rect width="100%" height="100%" rx="8" fill="white"/>'
    )
    picture = "\n".join([head, *shapes, "</svg>\n"])
    Path(__file__).with_name("tagged.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
