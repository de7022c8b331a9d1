"""The learning curves of a run, as an SVG picture."""

_WIDTH, _HEIGHT, _EDGE = 360, 240, 48
_PANELS = {"Loss": {"train_loss": "train", "loss": "dev"}, "Dev score": {"score": "dev"}}
_COLOURS = {"train": "#888888", "dev": "#0b6bcb"}


def curves_svg(history: list[dict[str, float]]) -> str:
    drawn = [
        _panel(title, series, index * _WIDTH)
        for index, (title, names) in enumerate(_PANELS.items())
        if (
            series := {
                n: [row[key] for row in history] for key, n in names.items() if key in history[0]
            }
        )
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{len(drawn) * _WIDTH}" height="{_HEIGHT}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
        f"{''.join(drawn)}</svg>\n"
    )


def _panel(title: str, series: dict[str, list[float]], offset: int) -> str:
    values = [value for line in series.values() for value in line]
    low, high, rounds = min(values), max(values), len(values) // len(series)
    left, right, top, bottom = offset + _EDGE, offset + _WIDTH - 16, 32, _HEIGHT - 36
    parts = [
        f'<text x="{left}" y="20" font-weight="bold">{title}</text>',
        f'<path d="M{left} {top}V{bottom}H{right}" fill="none" stroke="#bbb"/>',
        f'<g text-anchor="end"><text x="{left - 4}" y="{top + 4}">{high:.3f}</text>'
        f'<text x="{left - 4}" y="{bottom + 4}">{low:.3f}</text>'
        f'<text x="{right}" y="{bottom + 18}">{rounds}</text></g>',
        f'<text x="{left}" y="{bottom + 18}">validation 1</text>',
    ]
    for index, (name, line) in enumerate(series.items()):
        points = " ".join(
            f"{left + (right - left) * at / max(rounds - 1, 1):.1f},"
            f"{bottom - (bottom - top) * (value - low) / (high - low or 1):.1f}"
            for at, value in enumerate(line)
        )
        parts.append(
            f'<polyline points="{points.split()[0]} {points}" fill="none" stroke-width="2" '
            f'stroke-linecap="round" stroke="{_COLOURS[name]}"/>'
            f'<text x="{right - 70 + 40 * index}" y="20" fill="{_COLOURS[name]}">{name}</text>'
        )
    return "".join(parts)
