"""Precision, recall and F1 of spans, token labels and classes."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from stackner.schemes import TokenSpan, drop_overlaps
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
    def unmarked_types(self) -> list[str]:
        """Types that the model found and the data never marks."""
        counts = Counts(self.errors.gold, self.errors.predicted)
        return sorted(counts.found.keys() - counts.gold.keys())

    @property
    def marked_score(self) -> float:
        """`main_score` over only the types that the data marks."""
        counts = Counts(self.errors.gold, self.errors.predicted)
        return counts.row(*counts.gold)["f1-score"]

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
        lines.append(f"Accuracy: {self.accuracy:.4f}")
        if self.errors.labels_tokens and any(self.errors.gold) and (types := self.unmarked_types):
            lines.append(
                f"The data never marks {', '.join(types)}, so each one found counts as an error. "
                f"On the marked types alone, F1 is {self.marked_score:.4f}."
            )
        return "\n".join(lines)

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

    def report(self) -> dict[str, dict[str, float]]:
        """A row for each type, then the three averages that seqeval and scikit-learn give."""
        if not self.types:
            return {}
        rows, overall = [self.row(kind) for kind in self.types], self.row(*self.types)
        report = dict(zip(self.types, rows, strict=True)) | {"micro avg": overall}
        supports = [row["support"] for row in rows]
        for name, weights in [("macro avg", [1.0] * len(rows)), ("weighted avg", supports)]:
            report[name] = overall | {
                key: sum(row[key] * weight for row, weight in zip(rows, weights, strict=True))
                / (sum(weights) or 1)
                for key in ("precision", "recall", "f1-score")
            }
        return report


def micro_f1(gold: Spans, found: Spans) -> float:
    counts = Counts(gold, found)
    return counts.row(*counts.types)["f1-score"]


def score_spans(
    gold: Spans,
    found: Spans,
    lengths: list[int],
    spell: Callable[[list[TokenSpan], int], list[str]],
) -> Scores:
    """Every gold span counts, even one inside another. `spell` gives the tags whose accuracy is
    measured.
    """
    right = sum(
        sum(
            map(operator.eq, *(spell(drop_overlaps(spans), length) for spans in sides), strict=True)
        )
        for *sides, length in zip(gold, found, lengths, strict=True)
    )
    return _scores(Counts(gold, found), right / max(sum(lengths), 1))


def score_classes(gold: Spans, found: Spans) -> Scores:
    right = sum(set(a) == set(b) for a, b in zip(gold, found, strict=True))
    return _scores(Counts(gold, found), right / max(len(gold), 1))


def _scores(counts: Counts, accuracy: float) -> Scores:
    return (counts.row(*counts.types)["f1-score"], accuracy, counts.report())
