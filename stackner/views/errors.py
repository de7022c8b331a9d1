"""Gold labels beside predicted ones, where they differ."""

from collections import Counter
from dataclasses import dataclass
from html import escape

from stackner.data import Sentence
from stackner.files import PathLike, writing_text
from stackner.schemes import TokenSpan
from stackner.text.render import Marks, page_head, spans_to_html, spans_to_text

NOTHING = "(none)"
_CELL = 'style="border:1px solid #ccc;padding:.3em .6em;text-align:{}"'


@dataclass(repr=False)
class ErrorView:
    """Print it, show it in a notebook, or `save` it as a page."""

    sentences: list[Sentence]
    gold: list[list[TokenSpan]]
    predicted: list[list[TokenSpan]]
    labels_tokens: bool  # rather than whole texts

    @property
    def confusion(self) -> Counter[tuple[str, str]]:
        """How often each `(gold, predicted)` pair of labels was given to exactly the same place."""
        counts: Counter[tuple[str, str]] = Counter()
        for gold, predicted in zip(self.gold, self.predicted, strict=True):
            counts.update((kind, kind) for *_, kind in set(gold) & set(predicted))
            spurious: dict[tuple[int, int], list[str]] = {}
            for first, stop, kind in sorted(set(predicted) - set(gold)):
                spurious.setdefault((first, stop), []).append(kind)
            for first, stop, kind in sorted(set(gold) - set(predicted)):
                counts[kind, (spurious.get((first, stop)) or [NOTHING]).pop()] += 1
            counts.update((NOTHING, kind) for kinds in spurious.values() for kind in kinds)
        return counts

    def _confusion_rows(self) -> list[list[str]]:
        counts = self.confusion
        labels = sorted(
            {label for pair in counts for label in pair}, key=lambda x: (x == NOTHING, x)
        )
        rows = [[gold, *(str(counts[gold, found] or "") for found in labels)] for gold in labels]
        return [["gold \\ predicted", *labels], *rows]

    def confusion_table(self) -> str:
        rows = self._confusion_rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)).rstrip() for row in rows)

    def _mistakes(self) -> list[tuple[str, Marks, Marks]]:
        return [
            (sentence.text, self._marks(sentence, gold), self._marks(sentence, predicted))
            for sentence, gold, predicted in zip(
                self.sentences, self.gold, self.predicted, strict=True
            )
            if set(gold) != set(predicted)
        ]

    def _marks(self, sentence: Sentence, spans: list[TokenSpan]) -> Marks:
        if not self.labels_tokens:
            return [(0, len(sentence.text), ", ".join(kind for *_, kind in spans) or NOTHING)]
        found = [(sentence[first:stop], kind) for first, stop, kind in spans]
        return [(span.start_position, span.end_position, kind) for span, kind in found]

    def __repr__(self) -> str:
        pairs = [
            f"gold:      {spans_to_text(text, gold)}\npredicted: {spans_to_text(text, predicted)}"
            for text, gold, predicted in self._mistakes()
        ]
        return "\n\n".join([self.confusion_table(), *pairs])

    def _repr_html_(self) -> str:
        counts = [list(map(escape, row)) for row in self._confusion_rows()]
        pairs = [[spans_to_html(text, side) for side in sides] for text, *sides in self._mistakes()]
        return (
            f"<h2>Confusion</h2>{_table(counts, 'right')}"
            f"<h2>Mistakes in {len(pairs):,} of {len(self.sentences):,} sentences</h2>"
            f"{_table([['Gold', 'Predicted'], *pairs], 'left')}"
        )

    def save(self, path: PathLike) -> None:
        with writing_text(path) as out:
            out.write(page_head("Errors") + self._repr_html_())


def _table(rows: list[list[str]], alignment: str) -> str:
    style = _CELL.format(alignment)
    lines = [
        "".join(f"<{tag} {style}>{cell}</{tag}>" for cell in row)
        for index, row in enumerate(rows)
        for tag in ["td" if index else "th"]
    ]
    return f'<table style="border-collapse:collapse"><tr>{"</tr><tr>".join(lines)}</tr></table>'
