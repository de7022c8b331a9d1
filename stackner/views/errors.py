"""Gold labels beside predicted ones, where they differ."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stackner.data import Sentence
from stackner.files import PathLike, writing_text
from stackner.schemes import TokenSpan
from stackner.text.render import Marks, page_head, spans_to_text
from stackner.views.error_page import NOTHING, confusion_labels, error_page
from stackner.views.mistakes import Mistake, mistakes_in


@dataclass(repr=False)
class ErrorView:
    """A sequence of `Mistake`s. Print it, show it in a notebook, or `save` it as a page."""

    sentences: list[Sentence]
    gold: list[list[TokenSpan]]
    predicted: list[list[TokenSpan]]
    labels_tokens: bool  # rather than whole texts
    scores: list[dict[TokenSpan, float]] | None = None  # of the predicted spans

    @cached_property
    def _mistakes(self) -> list[Mistake]:
        scores = self.scores or [{}] * len(self.sentences)
        compared = zip(self.sentences, self.gold, self.predicted, scores, strict=True)
        return [mistake for each in compared for mistake in mistakes_in(*each, self.labels_tokens)]

    def __len__(self) -> int:
        return len(self._mistakes)

    def __iter__(self) -> Iterator[Mistake]:
        return iter(self._mistakes)

    def __getitem__(self, index: Any) -> Any:
        return self._mistakes[index]

    @property
    def counts(self) -> Counter[str]:
        """How many mistakes there are of each kind."""
        return Counter(mistake.kind for mistake in self)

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

    def confusion_table(self) -> str:
        counts = self.confusion
        labels = confusion_labels(counts)
        rows = [["gold \\ predicted", *labels]]
        rows += [[gold, *(str(counts[gold, found] or "") for found in labels)] for gold in labels]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in rows
        )

    def _marks(self, sentence: Sentence, spans: list[TokenSpan]) -> Marks:
        if not self.labels_tokens:
            return [(0, len(sentence.text), ", ".join(kind for *_, kind in spans) or NOTHING)]
        found = [(sentence[first:stop], kind) for first, stop, kind in spans]
        return [(span.start_position, span.end_position, kind) for span, kind in found]

    def __repr__(self) -> str:
        pairs = [
            (f"{sentence.source}\n" if sentence.source else "")
            + f"gold:      {spans_to_text(sentence.text, self._marks(sentence, gold))}\n"
            + f"predicted: {spans_to_text(sentence.text, self._marks(sentence, found))}"
            for sentence, gold, found in zip(self.sentences, self.gold, self.predicted, strict=True)
            if set(gold) != set(found)
        ]
        return "\n\n".join([self.confusion_table(), *pairs])

    def _repr_html_(self) -> str:
        return error_page(self, self.confusion, len(self.sentences), self.scores is not None)

    def save(self, path: PathLike) -> None:
        with writing_text(path) as out:
            out.write(page_head("Mistakes") + self._repr_html_())
