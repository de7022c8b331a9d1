"""The learning curves of a run, as an SVG picture."""

import math
from collections.abc import Mapping, Sequence

_WIDTH, _HEIGHT = 400, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, _WIDTH - 20, 40, _HEIGHT - 48
_COLOURS = {"train": "#777777", "dev": "#0b6bcb"}
_BEST_COLOUR = "#c2410c"

Points = list[tuple[float, float]]  # epoch and value


def curves_svg(history: Sequence[Mapping[str, float]]) -> str:
    """Rows have `train_loss`, with a dev set `loss` and `score`, and perhaps `epoch`."""
    epochs = [row.get("epoch", number) for number, row in enumerate(history, 1)]

    def points(key: str) -> Points:
        values = zip(epochs, (row.get(key, math.nan) for row in history), strict=True)
        return [(epoch, value) for epoch, value in values if math.isfinite(value)]

    scored = [at for at, row in enumerate(history) if math.isfinite(row.get("score", math.nan))]
    best = max(scored, key=lambda at: (history[at]["score"], -history[at]["loss"]), default=None)
    panels = {"Loss": {"train": points("train_loss"), "dev": points("loss")}}
    # A language model's score is only its loss again, negated.
    if any(history[at]["score"] != -history[at]["loss"] for at in scored):
        panels["Score (micro F1)"] = {"dev": points("score")}
    drawn = [
        f'<g transform="translate({index * _WIDTH})">'
        f"{_panel(name, lines, epochs[-1], None if best is None else epochs[best])}</g>"
        for index, (name, lines) in enumerate(panels.items())
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{len(drawn) * _WIDTH}" height="{_HEIGHT}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
        f"{''.join(drawn)}</svg>\n"
    )


def _panel(name: str, lines: dict[str, Points], last: float, best: float | None) -> str:
    lines = {split: points for split, points in lines.items() if points}
    values = [value for points in lines.values() for _, value in points] or [0.0]
    levels = _ticks(min(values), max(values))
    epochs = _ticks(0, last, smallest_step=1 if last >= 1 else 0)

    def x(epoch: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * epoch / epochs[-1], 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - levels[0]) / (levels[-1] - levels[0]), 1)

    parts = [
        *(f'<path d="M{_LEFT} {y(level)}H{_RIGHT}" stroke="#e5e5e5"/>' for level in levels),
        *(_text(_LEFT - 6, y(level) + 4, f"{level:g}", "end") for level in levels),
        *(_text(x(epoch), _BOTTOM + 18, f"{epoch:g}") for epoch in epochs),
        f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="#999"/>',
        _text((_LEFT + _RIGHT) / 2, _BOTTOM + 38, "Epoch"),
        f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 16, name)}</g>',
    ]
    for index, (split, points) in enumerate(lines.items()):
        corners = [f"{x(epoch)},{y(value)}" for epoch, value in points]
        parts += [
            f'<polyline points="{corners[0]} {" ".join(corners)}" fill="none" stroke-width="2" '
            f'stroke-linecap="round" stroke-linejoin="round" stroke="{_COLOURS[split]}"/>',
            _text(_LEFT + 64 * index, 24, f"━ {split}", "start", _COLOURS[split]),
        ]
    if best is not None and (value := dict(lines.get("dev", ())).get(best)) is not None:
        parts += [
            f'<path d="M{x(best)} {_TOP}V{_BOTTOM}" stroke="{_BEST_COLOUR}" stroke-dasharray="4"/>',
            f'<circle cx="{x(best)}" cy="{y(value)}" r="4" fill="{_BEST_COLOUR}"/>',
            _text(_RIGHT, 24, f"● best epoch {round(best, 2):g}: {value:.4f}", "end", _BEST_COLOUR),
        ]
    return "".join(parts)


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _ticks(low: float, high: float, smallest_step: float = 0) -> list[float]:
    """A few round numbers, from below `low` to above `high`."""
    rough = max((high - low) / 6, 1e-4, smallest_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [round(at * step, 6) for at in range(first, max(math.ceil(high / step), first + 1) + 1)]
