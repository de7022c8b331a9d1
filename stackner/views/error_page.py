"""Mistakes as HTML: by kind, with repeats together and the commonest first."""

from collections import Counter
from collections.abc import Iterable
from html import escape
from pathlib import Path

from stackner.data import Label, Span
from stackner.text.render import Mark, spans_to_html
from stackner.views.mistakes import KINDS, Mistake

NOTHING = "(none)"
_CONTEXT_WORDS = 8
_LONGEST_CLASSIFIED = 400  # characters shown of a text that has a class
_STYLE = """<style>
.stackner-errors table{border-collapse:collapse;margin:.5em 0}
.stackner-errors th,.stackner-errors td{border:1px solid #ccc;padding:.3em .6em;text-align:right}
.stackner-errors th:first-child,.stackner-errors .left{text-align:left}
.stackner-errors .right{background:#e3f4e1;color:#000}
.stackner-errors .wide{overflow-x:auto}
.stackner-errors .row{display:grid;grid-template-columns:3em 1fr 1fr 9em;gap:0 1em;
  align-items:baseline;padding:.2em 0}
.stackner-errors .group{border-top:1px solid #ddd}
.stackner-errors small,.stackner-errors summary{color:#666;font-size:.8em;overflow-wrap:anywhere}
.stackner-errors summary{margin:0 0 .4em 5em;cursor:pointer}
</style>"""


def error_page(
    mistakes: Iterable[Mistake],
    confusion: Counter[tuple[str, str]],
    sentence_count: int,
    has_scores: bool,
) -> str:
    groups: dict[str, dict[tuple[tuple[str, ...], ...], list[Mistake]]] = {k: {} for k in KINDS}
    wrong = set()
    for mistake in mistakes:
        sides = (mistake.gold, mistake.predicted)
        key = tuple(tuple(label.shortstring for label in side) for side in sides)
        groups[mistake.kind].setdefault(key, []).append(mistake)
        wrong.add(id(mistake.sentence))
    counts = {kind: sum(map(len, same.values())) for kind, same in groups.items() if same}
    summary = "".join(
        f'<tr><th><a href="#{_anchor(kind)}">{kind.capitalize()}</a></th><td>{count:,}</td>'
        f'<td class="left">{KINDS[kind]}</td></tr>'
        for kind, count in counts.items()
    )
    parts = [
        f"<h1>Mistakes in {len(wrong):,} of {sentence_count:,} sentences</h1>",
        f"<table>{summary}</table><h2>By type</h2>{_confusion(confusion)}",
    ]
    for kind, count in counts.items():
        parts.append(f'<h2 id="{_anchor(kind)}">{kind.capitalize()}: {count:,}</h2>')
        predicted = "Predicted, with its score" if has_scores else "Predicted"
        parts.append(
            f'<div class="row"><b>Times</b><b>Gold</b><b>{predicted}</b><b>Where</b></div>'
        )
        # Among equally common mistakes, the surest are likeliest to be slips in the gold labels.
        ranked = sorted(groups[kind].values(), key=lambda same: (-len(same), -_score(same[0])))
        parts += [_group(same, has_scores) for same in ranked]
    return f'{_STYLE}<section class="stackner-errors">' + "\n".join(parts) + "</section>\n"


def confusion_labels(confusion: Counter[tuple[str, str]]) -> list[str]:
    return sorted({label for pair in confusion for label in pair}, key=lambda x: (x == NOTHING, x))


def _confusion(counts: Counter[tuple[str, str]]) -> str:
    labels = confusion_labels(counts)
    heads = ["Gold ↓ Predicted →", *labels, "Precision", "Recall", "F1"]
    rows = ["".join(f"<th>{escape(head)}</th>" for head in heads)]
    for gold in labels:
        cells = [f"<th>{escape(gold)}</th>"]
        for found in labels:
            style = ' class="right"' * (found == gold != NOTHING)
            cells.append(f"<td{style}>{counts[gold, found] or ''}</td>")
        marked = sum(counts[gold, found] for found in labels)
        given = sum(counts[other, gold] for other in labels)
        for total in (given, marked, (given + marked) / 2) if gold != NOTHING else ():
            cells.append(
                f"<td>{100 * counts[gold, gold] / total:.1f}</td>" if total else "<td></td>"
            )
        rows.append("".join(cells))
    return f'<div class="wide"><table><tr>{"</tr><tr>".join(rows)}</tr></table></div>'


def _anchor(kind: str) -> str:
    return kind.replace(" ", "-")


def _score(mistake: Mistake) -> float:
    return max((label.score for label in mistake.predicted), default=0.0)


def _group(same: list[Mistake], has_scores: bool) -> str:
    first = _row(same[0], f"{len(same):,}", has_scores)
    others = "".join(_row(mistake, "", has_scores) for mistake in same[1:])
    more = others and f"<details><summary>{len(same) - 1:,} more</summary>{others}</details>"
    return f'<div class="group">{first}{more}</div>'


def _row(mistake: Mistake, count: str, has_scores: bool) -> str:
    gold, predicted = (
        _side(mistake, mistake.gold, False),
        _side(mistake, mistake.predicted, has_scores),
    )
    place = "<small></small>"
    if source := mistake.source:
        short = source._replace(file=Path(source.file).name)
        place = f'<small title="{escape(source.file)}">{escape(str(short))}</small>'
    return f'<div class="row"><b>{count}</b>{gold}{predicted}{place}</div>'


def _side(mistake: Mistake, labels: list[Label], shows_scores: bool) -> str:
    """The words around the mistake, with one side's labels."""
    sentence = mistake.sentence
    spans = [
        x.data_point for x in mistake.gold + mistake.predicted if isinstance(x.data_point, Span)
    ]
    start, end = 0, min(len(sentence.text), _LONGEST_CLASSIFIED)
    if spans:
        first = max(0, min(span.first for span in spans) - _CONTEXT_WORDS)
        around = sentence[first : max(span.stop for span in spans) + _CONTEXT_WORDS]
        start, end = around.start_position, around.end_position
    before = "… " * (start > sentence.starts[0])
    text = before + sentence.text[start:end] + " …" * (end <= sentence.starts[-1])
    marks, shift = [], len(before) - start
    for label in labels:
        edges = (len(text), len(text))
        if isinstance(at := label.data_point, Span):
            edges = (at.start_position + shift, at.end_position + shift)
        marks.append(Mark(*edges, label.value, label.score if shows_scores else None))
    return spans_to_html(text, marks)
