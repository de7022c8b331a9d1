"""What is worth knowing about a corpus before training on it."""

from typing import Any

from stackner.data.corpus import Corpus, count_labels
from stackner.schemes import drop_overlaps

# A type with fewer training examples than this is unlikely to be learnt.
_FEW = 10


def describe_corpus(corpus: Corpus, layer: str) -> str:
    """Counts per type and split, then notes on overlaps, repeats and doubtful types."""
    splits = {name: split for name in ("train", "dev", "test") if (split := getattr(corpus, name))}
    counts = {name: count_labels(split, layer) for name, split in splits.items()}
    types = list(
        dict.fromkeys(kind for count in counts.values() for kind, _ in count.most_common())
    )
    width = max(map(len, ["sentences", *types]))
    rows: list[tuple[str, list[Any]]] = [
        ("", list(splits)),
        ("sentences", [len(split) for split in splits.values()]),
    ]
    rows += [(kind, [count[kind] for count in counts.values()]) for kind in types]
    lines = [f"{name:{width}}" + "".join(f"{cell:>8}" for cell in cells) for name, cells in rows]

    seen = {tuple(sentence.words) for sentence in corpus.train}
    for name, split in splits.items():
        overlapping = 0
        for sentence in split:
            places = sentence.layers.get(layer, {}).items()
            spans = [
                (*at, kind) for at, labels in places if isinstance(at, tuple) for kind, _ in labels
            ]
            overlapping += len(spans) - len(drop_overlaps(spans))
        if overlapping:
            lines.append(f"Spans in {name} that overlap a longer one, which wins: {overlapping}")
        if name != "train" and (repeats := sum(tuple(each.words) in seen for each in split)):
            lines.append(f"Sentences in {name} that repeat train, and flatter its score: {repeats}")
    if rare := [kind for kind in types if counts["train"][kind] < _FEW]:
        lines.append(f"Types with fewer than {_FEW} training examples: {', '.join(rare)}")
    folded = [kind.casefold() for kind in types]
    if alike := [kind for kind in types if folded.count(kind.casefold()) > 1]:
        lines.append(f"Types that differ only in letter case: {', '.join(alike)}")
    return "\n".join(lines)
