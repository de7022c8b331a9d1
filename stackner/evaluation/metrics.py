"""Precision, recall and F1 of spans, token labels and classes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from stackner.schemes import TokenSpan, spans_to_tags
from stackner.views.errors import ErrorView

Spans = Sequence[list[TokenSpan]]  # those of every sentence
Scores = tuple[float, float, dict[str, dict[str, float]]]  # the first fields of a Result


@dataclass
class Result:
    """`main_score` is micro-averaged F1 over exact spans. Where every token or text has one
    label, that is accuracy. `accuracy` is the share of tokens, or texts, labelled just right.
    """

    main_score: float
    accuracy: float
    classification_report: dict[str, dict[str, float]]
    errors: ErrorView = field(repr=False, compare=False)

    @property
    def detailed_results(self) -> str:
        width = max(map(len, self.classification_report), default=0)
        rows = [
            f"{name:{width}}  {row['precision']:9.4f}  {row['recall']:6.4f}  "
            f"{row['f1-score']:6.4f}  {row['support']:7}"
            for name, row in self.classification_report.items()
        ]
        heading = f"{'':{width}}  precision  recall      F1  support"
        lines = [heading, *rows] if rows else ["There are no gold or predicted labels."]
        return "\n".join([*lines, f"Accuracy: {self.accuracy:.4f}"])

    def __str__(self) -> str:
        return self.detailed_results


class Counts:
    """How many spans of each type are gold, were found, and both."""

    def __init__(self, gold: Spans, found: Spans) -> None:
        self.gold = Counter(kind for spans in gold for *_, kind in spans)
        self.found = Counter(kind for spans in found for *_, kind in spans)
        both = (set(a) & set(b) for a, b in zip(gold, found, strict=True))
        self.correct = Counter(kind for spans in both for *_, kind in spans)
        self.types = sorted(self.gold | self.found)

    def row(self, *types: str) -> dict[str, float]:
        """The scores of those types taken together."""
        gold, found, correct = (
            sum(counts[kind] for kind in types) for counts in (self.gold, self.found, self.correct)
        )
        return {
            "precision": correct / max(found, 1),
            "recall": correct / max(gold, 1),
            "f1-score": 2 * correct / max(gold + found, 1),
            "support": gold,
        }


def micro_f1(gold: Spans, found: Spans) -> float:
    counts = Counts(gold, found)
    return counts.row(*counts.types)["f1-score"]


def score_spans(
    gold: Spans,
    found: Spans,
    lengths: list[int],
    spell: Callable[[list[TokenSpan], int], list[str]],
) -> Scores:
    """Through seqeval. `spell` gives the tags whose accuracy is measured."""
    from seqeval.metrics import accuracy_score, classification_report

    accuracy = accuracy_score(*(list(map(spell, side, lengths)) for side in (gold, found)))
    if not any(gold) and not any(found):
        return (0.0, accuracy, {})
    tags = [list(map(spans_to_tags, side, lengths)) for side in (gold, found)]
    rows: dict[str, Any] = classification_report(*tags, output_dict=True, zero_division=0)
    report = {
        name: {key: (int if key == "support" else float)(value) for key, value in row.items()}
        for name, row in rows.items()
    }
    return (report["micro avg"]["f1-score"], accuracy, report)


def score_classes(gold: Spans, found: Spans) -> Scores:
    counts = Counts(gold, found)
    report = {kind: counts.row(kind) for kind in counts.types}
    overall = counts.row(*counts.types)
    means = {key: sum(row[key] for row in report.values()) / max(len(report), 1) for key in overall}
    report |= {"micro avg": overall, "macro avg": means | {"support": overall["support"]}}
    right = sum(set(a) == set(b) for a, b in zip(gold, found, strict=True))
    return (overall["f1-score"], right / max(len(gold), 1), report)
