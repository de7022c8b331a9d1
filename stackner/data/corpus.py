"""Training, development and test sentences, and what can be counted in them."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stackner.data.dictionary import Dictionary
from stackner.data.sentence import Sentence
from stackner.data.splits import hold_out
from stackner.errors import CorpusError
from stackner.text.normalize import normalize_words

logger = logging.getLogger("stackner")

SPLITS = ("train", "dev", "test")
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
    """Three lists of sentences. A split left as None is a seeded tenth taken out of `train`, in
    whole documents, and with repeated sentences all on one side.
    """

    def __init__(
        self,
        train: Iterable[Sentence],
        dev: Iterable[Sentence] | None = None,
        test: Iterable[Sentence] | None = None,
        sample_missing_splits: bool = True,
        name: str = "corpus",
    ) -> None:
        self.name = name
        self.train = list(train)
        self.dev = [] if dev is None else list(dev)
        self.test = [] if test is None else list(test)
        size = int(len(self.train) * _HELD_OUT_SHARE)
        for split, given in [("dev", dev), ("test", test)]:
            if given is None and size and sample_missing_splits:
                held_out, self.train = hold_out(self.train, size)
                setattr(self, split, held_out)
        sampled = [("dev", dev, self.dev), ("test", test, self.test)]
        if sizes := {split: len(now) for split, given, now in sampled if given is None and now}:
            logger.warning(
                "No %s split was given: %s training sentences were set aside.",
                " or ".join(sizes),
                " and ".join(map(str, sizes.values())),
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
    ) -> Corpus:
        """Keep a seeded share (0 to 1) of each split, in place."""
        if not 0 < percentage <= 1:
            raise ValueError(f"percentage is a share above 0 and up to 1, not {percentage}.")
        wanted = (downsample_train, downsample_dev, downsample_test)
        for name, is_wanted in zip(SPLITS, wanted, strict=True):
            if is_wanted and (split := getattr(self, name)):
                size = max(1, round(len(split) * percentage))
                chosen = random.Random(random_seed).sample(range(len(split)), size)
                setattr(self, name, [split[index] for index in sorted(chosen)])
        return self

    def filter_empty_sentences(self) -> None:
        self._keep(lambda sentence: bool(sentence.words))

    def filter_long_sentences(self, max_charlength: int) -> None:
        self._keep(lambda sentence: len(sentence.text) <= max_charlength)

    def _keep(self, is_wanted: Callable[[Sentence], bool]) -> None:
        for name in SPLITS:
            setattr(self, name, list(filter(is_wanted, getattr(self, name))))

    def make_label_dictionary(
        self,
        label_type: str,
        add_unk: bool = False,
        add_dev_test: bool = False,
        min_count: int = -1,
    ) -> Dictionary:
        """The labels of one layer of `train`, commonest first."""
        sentences = self.get_all_sentences() if add_dev_test else self.train
        require_layer(sentences, label_type)
        counts = count_labels(sentences, label_type)
        if rare := [label for label, count in counts.items() if count < min_count]:
            raise CorpusError(
                f"min_count would leave out {', '.join(rare[:20])}, but a model needs every label "
                "of its training data. Remove those labels from the sentences instead."
            )
        dictionary = Dictionary(add_unk, [value for value, _ in counts.most_common()])
        dictionary.span_labels = has_spans(sentences, label_type)
        return dictionary

    def make_tag_dictionary(self, tag_type: str) -> Dictionary:
        """The labels of all three splits, under the name that older Flair programs use."""
        return self.make_label_dictionary(tag_type, add_dev_test=True)

    def get_label_distribution(self) -> Counter[str]:
        """How often each label of any layer occurs in `train`."""
        return Counter(label.value for sentence in self.train for label in sentence.labels)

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
        for name in SPLITS:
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


class MultiCorpus(Corpus):
    """Several corpora as one: each split is theirs, joined."""

    def __init__(self, corpora: Iterable[Corpus], name: str = "multicorpus") -> None:
        self.corpora = list(corpora)
        train, dev, test = (
            [sentence for corpus in self.corpora for sentence in getattr(corpus, split)]
            for split in SPLITS
        )
        super().__init__(train, dev, test, name=name)
