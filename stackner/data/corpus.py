"""Training, development and test sentences, and what can be counted in them."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from stackner.data.dictionary import Dictionary
from stackner.data.sentence import Sentence
from stackner.errors import CorpusError
from stackner.text.normalize import normalize_words

logger = logging.getLogger("stackner")

_HELD_OUT_SHARE = 0.1


def require_layer(sentences: Sequence[Sentence], layer: str) -> None:
    """Refuse a layer that no sentence has: it is nearly always a misspelt name."""
    if not any(layer in sentence.layers for sentence in sentences):
        layers = sorted({name for sentence in sentences for name in sentence.layers})
        remedy = f"Their layers are: {', '.join(layers)}." if layers else "They have no labels."
        raise CorpusError(f"None of the {len(sentences)} sentences has a layer {layer!r}. {remedy}")


def count_labels(sentences: Iterable[Sentence], layer: str) -> Counter[str]:
    return Counter(
        value
        for sentence in sentences
        for labels in sentence.layers.get(layer, {}).values()
        for value, _ in labels
    )


def has_spans(sentences: Iterable[Sentence], layer: str) -> bool:
    places = (place for sentence in sentences for place in sentence.layers.get(layer, ()))
    return any(isinstance(place, tuple) for place in places)


class Corpus:
    """Three lists of sentences. A split left as None is a seeded tenth taken out of `train`."""

    def __init__(
        self,
        train: Iterable[Sentence],
        dev: Iterable[Sentence] | None = None,
        test: Iterable[Sentence] | None = None,
        sample_missing_splits: bool = True,
    ) -> None:
        self.train = list(train)
        self.dev = [] if dev is None else list(dev)
        self.test = [] if test is None else list(test)
        missing = [name for name, split in [("dev", dev), ("test", test)] if split is None]
        size = int(len(self.train) * _HELD_OUT_SHARE)
        if missing and size and sample_missing_splits:
            for name in missing:
                held_out, self.train = _sample(self.train, size, seed=0)
                setattr(self, name, held_out)
            logger.warning(
                "No %s split was given: %d training sentences were set aside for each.",
                " or ".join(missing),
                size,
            )

    def get_all_sentences(self) -> list[Sentence]:
        return self.train + self.dev + self.test

    def downsample(
        self,
        percentage: float = 0.1,
        downsample_train: bool = True,
        downsample_dev: bool = True,
        downsample_test: bool = True,
        random_seed: int = 0,
    ) -> "Corpus":
        """Keep a seeded share (0 to 1) of each split, in place."""
        if not 0 < percentage <= 1:
            raise ValueError(f"percentage is a share above 0 and up to 1, not {percentage}.")
        chosen = {"train": downsample_train, "dev": downsample_dev, "test": downsample_test}
        for name, is_chosen in chosen.items():
            if is_chosen and (split := getattr(self, name)):
                size = max(1, round(len(split) * percentage))
                setattr(self, name, _sample(split, size, random_seed)[0])
        return self

    def make_label_dictionary(self, label_type: str, add_unk: bool = False) -> Dictionary:
        """The labels of one layer of `train`, commonest first."""
        require_layer(self.train, label_type)
        counts = count_labels(self.train, label_type)
        dictionary = Dictionary(add_unk, [value for value, _ in counts.most_common()])
        dictionary.span_labels = has_spans(self.train, label_type)
        return dictionary

    def make_vocab_dictionary(self, max_tokens: int = -1, min_freq: int = 1) -> Dictionary:
        """The words of `train` as models read them, commonest first."""
        counts = Counter(
            word for sentence in self.train for word in normalize_words(sentence.words)
        )
        commonest = counts.most_common(max_tokens if max_tokens >= 0 else None)
        return Dictionary(items=[word for word, count in commonest if count >= min_freq])

    def obtain_statistics(self, label_type: str | None = None) -> dict[str, dict[str, Any]]:
        """For each split: its sentences, its tokens and how often each label occurs."""
        statistics = {}
        for name in ("train", "dev", "test"):
            split = getattr(self, name)
            layers = sorted({layer for sentence in split for layer in sentence.layers})
            statistics[name] = {
                "sentences": len(split),
                "tokens": sum(map(len, split)),
                "labels": {
                    layer: dict(count_labels(split, layer).most_common())
                    for layer in layers
                    if label_type in (None, layer)
                },
            }
        return statistics

    def __repr__(self) -> str:
        sizes = f"{len(self.train)} train + {len(self.dev)} dev + {len(self.test)} test"
        return f"Corpus: {sizes} sentences"


def _sample(
    sentences: list[Sentence], size: int, seed: int
) -> tuple[list[Sentence], list[Sentence]]:
    """`size` sentences and the rest, both in their original order."""
    chosen = set(random.Random(seed).sample(range(len(sentences)), size))
    return (
        [sentence for index, sentence in enumerate(sentences) if index in chosen],
        [sentence for index, sentence in enumerate(sentences) if index not in chosen],
    )
