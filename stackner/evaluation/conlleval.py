"""The report of conlleval, the CoNLL shared tasks' scorer."""

from collections import Counter

from stackner.datasets.tags import span_tags
from stackner.errors import CorpusError
from stackner.evaluation.metrics import Counts
from stackner.files import PathLike, open_text
from stackner.schemes import tags_to_spans


def conlleval_report(path: PathLike, encoding: str = "utf-8") -> str:
    """For a file whose last two columns are the gold tag and the predicted one."""
    pairs: list[tuple[str, str]] = []
    width = 0
    with open_text(path, encoding) as lines:
        for number, line in enumerate(lines, 1):
            fields = line.rstrip().split("\t") if line.count("\t") > 1 else line.split()
            if not line.strip() or fields[0] in ("-X-", "-DOCSTART-"):
                pairs.append(("", ""))
                continue
            width = width or max(len(fields), 2)
            if len(fields) != width:
                raise CorpusError(
                    f"{path}, line {number}: it has {len(fields)} columns, not {width}. Each line "
                    "ends in the gold tag and the predicted one."
                )
            pairs.append((fields[-2].strip(), fields[-1].strip()))
    spelt = Counter(tag for pair in pairs for tag in pair if tag)
    if not spelt:
        raise CorpusError(f"{path} has no tokens. Check that it is the right file.")
    clean = span_tags(spelt, are_names=True) or {}
    tags = [(clean.get(gold, gold), clean.get(found, found)) for gold, found in pairs]
    tokens, right = sum(map(any, tags)), sum(gold == found != "" for gold, found in tags)
    sides = ([tags_to_spans(tag or "O" for tag in side)] for side in zip(*tags, strict=True))
    counts = Counts(*sides)
    return "\n".join(
        [
            f"processed {tokens} tokens with {counts.gold.total()} phrases; "
            f"found: {counts.found.total()} phrases; correct: {counts.correct.total()}.",
            f"accuracy: {100 * right / tokens:6.2f}%; {_scores(counts.row(*counts.types))}",
            *(
                f"{kind:>17}: {_scores(counts.row(kind))}  {counts.found[kind]}"
                for kind in counts.types
            ),
        ]
    )


def _scores(row: dict[str, float]) -> str:
    precision, recall, f1 = (100 * row[key] for key in ("precision", "recall", "f1-score"))
    return f"precision: {precision:6.2f}%; recall: {recall:6.2f}%; FB1: {f1:6.2f}"
