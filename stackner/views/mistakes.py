"""How predicted spans differ from gold ones."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from stackner.data import Label, Sentence
from stackner.data.sentence import Source
from stackner.schemes import TokenSpan

KINDS = {
    "missed": "a gold label that the model did not give",
    "spurious": "a predicted label where gold has none",
    "wrong type": "the right words with another label",
    "wrong boundary": "gold and predicted spans overlap, but start or end apart",
}


class Mistake(NamedTuple):
    """`kind` is one of `KINDS`. A predicted label's `score` is the model's, if that was kept."""

    kind: str
    gold: list[Label]
    predicted: list[Label]
    sentence: Sentence

    @property
    def source(self) -> Source | None:
        return self.sentence.source

    def __repr__(self) -> str:
        gold, predicted = (
            ", ".join(label.shortstring for label in side) or "nothing"
            for side in (self.gold, self.predicted)
        )
        place = f" ({self.source})" if self.source else ""
        return f"{self.kind}: gold {gold}; predicted {predicted}{place}"


def mistakes_in(
    sentence: Sentence,
    gold: list[TokenSpan],
    predicted: list[TokenSpan],
    scores: Mapping[TokenSpan, float],
    labels_tokens: bool,
) -> Iterator[Mistake]:
    """Wrong spans that overlap are one mistake. Without `labels_tokens`, they label the text."""

    def label(span: TokenSpan, score: float) -> Label:
        return Label(sentence[span[0] : span[1]] if labels_tokens else sentence, span[2], score)

    missed = set(gold) - set(predicted)
    for group in _overlapping(sorted(set(gold) ^ set(predicted))):
        own = [label(span, 1.0) for span in group if span in missed]
        found = [label(span, scores.get(span, 1.0)) for span in group if span not in missed]
        if not found:
            yield from (Mistake("missed", [each], [], sentence) for each in own)
        elif not own:
            yield from (Mistake("spurious", [], [each], sentence) for each in found)
        else:
            is_one_place = len({span[:2] for span in group}) == 1
            yield Mistake("wrong type" if is_one_place else "wrong boundary", own, found, sentence)


def _overlapping(spans: list[TokenSpan]) -> list[list[TokenSpan]]:
    groups: list[list[TokenSpan]] = []
    reached = 0
    for span in spans:
        if span[0] >= reached:
            groups.append([])
        groups[-1].append(span)
        reached = max(reached, span[1])
    return groups
