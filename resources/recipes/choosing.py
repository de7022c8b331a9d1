"""Choosing the unlabelled text that is worth a teacher's time."""

import gzip
import math
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path


def paragraphs(data: Path, name: str) -> list[str]:
    with gzip.open(data / "text" / f"{name}.txt.gz", "rt", encoding="utf-8") as lines:
        return list(dict.fromkeys(line.strip() for line in lines))


def likeness(wanted: Iterable[str], general: Iterable[str]) -> Callable[[str], float]:
    """A text's mean log ratio of word frequencies in two samples (Moore and Lewis 2010)."""
    near, far = (Counter(" ".join(texts).lower().split()) for texts in (wanted, general))
    scale = far.total() / near.total()
    ratios = {
        word: math.log((count * scale + 3 * scale) / (far[word] + 3 * scale))
        for word, count in (near + Counter(dict.fromkeys(far, 1e-9))).items()
        if word.isalpha()
    }

    def score(text: str) -> float:
        words = text.lower().split()
        return sum(ratios.get(word, 0.0) for word in words) / (len(words) + 10)

    return score


def take(texts: Iterable[str], words: int) -> list[str]:
    """The first texts, up to about that many words."""
    taken = []
    for text in texts:
        if (words := words - len(text.split())) < 0:
            break
        taken.append(text)
    return taken
