"""Flair's tagger of regular expressions."""

from collections.abc import Iterable

from stackner.data import Sentence
from stackner.data.batch import as_sentences
from stackner.rules.patterns import Expression, Pattern

_Entry = tuple[Expression, str] | tuple[Expression, str, int]


class RegexpTagger:
    """Takes `(expression, label)` or `(expression, label, group)`, or a list of them.

    As in Flair, and unlike `Rules`, each label has a layer of its own name and matches may overlap.
    """

    def __init__(self, mapping: _Entry | list[_Entry]) -> None:
        self.registered_labels: list[Pattern] = []
        self.register_labels(mapping)

    def register_labels(self, mapping: _Entry | list[_Entry]) -> None:
        for expression, label, *group in mapping if isinstance(mapping, list) else [mapping]:
            self.registered_labels.append(Pattern(expression, label, label, False, *group))

    def remove_labels(self, labels: str | list[str]) -> None:
        removed = [labels] if isinstance(labels, str) else labels
        self.registered_labels = [p for p in self.registered_labels if p.label not in removed]

    def predict(self, sentences: Sentence | Iterable[Sentence]) -> list[Sentence]:
        """Label sentences in place, and return them. A match that cuts a token splits it."""
        checked = list(as_sentences(sentences))
        for sentence in checked:
            matches = [
                match for each in self.registered_labels for match in each.find(sentence.text)
            ]
            sentence.split_tokens([match[:2] for match in matches])
            for start, end, label in matches:
                first, stop = sentence.token_range(start, end)
                if first < stop:
                    sentence[first:stop].set_label(label, label)
        return checked
