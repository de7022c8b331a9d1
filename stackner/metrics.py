"""Precision, recall and F1, through seqeval."""

from dataclasses import dataclass
from typing import Any

from stackner.schemes import TokenSpan, spans_to_tags


@dataclass
class Result:
    """`main_score` is micro-averaged F1 over exact spans; for token tags, that is accuracy."""

    main_score: float
    detailed_results: str
    classification_report: dict[str, dict[str, float]]

    def __str__(self) -> str:
        return self.detailed_results


def score_spans(gold: list[list[TokenSpan]], predicted: list[list[TokenSpan]]) -> Result:
    """Score two lists, each with the spans of every sentence."""
    from seqeval.metrics import classification_report

    if not any(gold) and not any(predicted):
        return Result(0.0, "There are no gold or predicted labels.", {})
    lengths = [
        max((stop for _, stop, _ in a + b), default=1) for a, b in zip(gold, predicted, strict=True)
    ]
    tags = [list(map(spans_to_tags, side, lengths)) for side in (gold, predicted)]
    rows: dict[str, Any] = classification_report(*tags, output_dict=True, zero_division=0)
    report = {
        name: {key: (int if key == "support" else float)(value) for key, value in row.items()}
        for name, row in rows.items()
    }
    width = max(map(len, report))
    lines = [f"{'':{width}}  precision  recall      F1  support"] + [
        f"{name:{width}}  {row['precision']:9.4f}  {row['recall']:6.4f}  {row['f1-score']:6.4f}"
        f"  {row['support']:7}"
        for name, row in report.items()
    ]
    return Result(report["micro avg"]["f1-score"], "\n".join(lines), report)
