"""Precision, recall and F1, through seqeval."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Result:
    """`main_score` is micro-averaged F1 over exact spans; for token tags, that is accuracy."""

    main_score: float
    detailed_results: str
    classification_report: dict[str, dict[str, float]]

    def __str__(self) -> str:
        return self.detailed_results


def score_tags(gold: list[list[str]], predicted: list[list[str]]) -> Result:
    """Score two lists of sentences whose tags have span prefixes, such as `B-PER`."""
    from seqeval.metrics import classification_report

    if not any(tag != "O" for tags in (*gold, *predicted) for tag in tags):
        return Result(0.0, "There are no gold or predicted labels.", {})
    rows: dict[str, Any] = classification_report(gold, predicted, output_dict=True, zero_division=0)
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
