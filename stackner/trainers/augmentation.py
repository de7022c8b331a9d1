"""Changes to a sentence that leave its labels true."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from stackner.data import Sentence
from stackner.data.labels import Layers
from stackner.schemes import TokenSpan

_Mention = tuple[Sentence, int]  # where a name starts


@dataclass(frozen=True)
class Augmentation:
    """The share of sentences that each change is made to, afresh in every epoch.

    `swap_names` replaces each span with another of the same type and number of tokens.
    """

    lower_case: float = 0.1
    upper_case: float = 0.05
    title_case: float = 0.02
    swap_names: float = 0.2

    def __post_init__(self) -> None:
        recased = self.lower_case + self.upper_case + self.title_case
        if min(vars(self).values()) < 0 or max(recased, self.swap_names) > 1:
            raise ValueError(
                "Shares are from 0 to 1, and those of letter case add up to 1 at most."
            )

    def vary(
        self,
        sentences: Sequence[Sentence],
        names: Sequence[list[TokenSpan]],
        rng: np.random.Generator,
    ) -> dict[int, Sentence]:
        """Changed copies of some of the sentences, by index. `names` has the spans of each."""
        stock: dict[tuple[str, int], dict[tuple[str, ...], _Mention]] = defaultdict(dict)
        for sentence, spans in zip(sentences, names, strict=True):
            # A name from a headline would not fit into prose.
            if spans and not (sentence.text.isupper() or sentence.text.islower()):
                for first, stop, kind in spans:
                    stock[kind, stop - first][tuple(sentence.words[first:stop])] = sentence, first
        choices = {key: list(mentions.values()) for key, mentions in stock.items()}
        cases: list[Callable[[str], str]] = [str.lower, str.upper, _capitalised]
        edges = np.cumsum([self.lower_case, self.upper_case, self.title_case])
        recasings = np.searchsorted(edges, rng.random(len(sentences)), side="right")
        swaps = rng.random(len(sentences)) < self.swap_names
        changed = {}
        for index in np.flatnonzero(swaps | (recasings < len(cases))).tolist():
            sentence = sentences[index]
            words = list(sentence.words)
            layers = {name: dict(places) for name, places in sentence.layers.items()}
            for first, stop, kind in names[index] if swaps[index] else ():
                if others := choices.get((kind, stop - first)):
                    _put(others[rng.integers(len(others))], range(first, stop), words, layers)
            if recasings[index] < len(cases):
                words = list(map(cases[recasings[index]], words))
            elif sentence.text.isupper():
                words = list(map(str.upper, words))
            if words != sentence.words:
                changed[index] = Sentence(words)
                changed[index].layers.update(layers)  # embeddings may read them
        return changed


def _put(mention: _Mention, places: range, words: list[str], layers: Layers) -> None:
    """Write the mention's words over `places`, with their own labels, such as parts of speech."""
    source, first = mention
    for origin, place in enumerate(places, first):
        words[place] = source.words[origin]
        for name, labels in layers.items():
            if own := source.layers.get(name, {}).get(origin):
                labels[place] = own


def _capitalised(word: str) -> str:
    """As in a headline, where short words stay small."""
    return word[0].upper() + word[1:] if len(word) > 3 else word
