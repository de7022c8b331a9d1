"""Draw docs/speed.svg from the two-core rows of the tagging tables in docs/speed.md."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 220, 420, 24


def main() -> None:
    rows = re.findall(r"^\| (.+?) \| 2 \| ([\d,]+) \|", (DOCS / "speed.md").read_text(), re.M)
    rows = [row for row in rows if "first" not in row[0].lower()]  # not the first release
    speeds = [int(speed.replace(",", "")) for _, speed in rows]
    width, height = LABEL_WIDTH + BAR_WIDTH + 70, ROW_HEIGHT * (len(rows) + 2)
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LABEL_WIDTH}" y="20" font-weight="bold">Tokens a second on two cores</text>',
    ]
    for index, ((name, shown), speed) in enumerate(zip(rows, speeds, strict=True)):
        top, length = ROW_HEIGHT * index + 34, round(BAR_WIDTH * speed / max(speeds))
        colour = "#1f6feb" if name.startswith("stackner") else "#8c959f"
        label = escape(name.replace("`", ""))
        shapes += [
            f'<text x="{LABEL_WIDTH - 8}" y="{top + 13}" text-anchor="end">{label}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length}" height="17" fill="{colour}"/>',
            f'<text x="{LABEL_WIDTH + length + 6}" y="{top + 13}">{shown}</text>',
        ]
    (DOCS / "speed.svg").write_text("\n".join([*shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
