"""The tags of an imported tagger, read the way that its own library reads them.

There are no constraints, so any sequence of tags can come out, and the spans depend on how that
library, or its release, mends the ill-formed ones.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stackner import schemes
from stackner.data import Dictionary
from stackner.data.tagset import TagSet
from stackner.schemes import TokenSpan

OLD_FORMAT, NEW_FORMAT = "flair-0.10", "flair-0.11"  # up to, and from, those releases
HUB_FORMAT = "transformers"
_OUTSIDE = ("O", "_", "")


class ImportedTagSet(TagSet):
    """Keeps the dictionary's tags in their order."""

    def __init__(self, dictionary: Dictionary, tag_format: str) -> None:
        self._is_old = tag_format == OLD_FORMAT
        self.tags = dictionary.get_items()
        prefixes = {tag[:2] for tag in self.tags}
        self.scheme = None
        if prefixes & {"B-", "I-", "S-"}:
            marks = {"L-": "BILOU", "U-": "BILOU", "S-": "BIOES", "E-": "BIOES", "B-": "IOB2"}
            self.scheme = next((name for mark, name in marks.items() if mark in prefixes), "IO")
        kinds = [schemes.parse_tag(tag)[1] if self.scheme else tag for tag in self.tags]
        self.types = [kind for kind in dict.fromkeys(kinds) if kind not in _OUTSIDE]

    def items_for(self, label: str) -> list[str]:
        return schemes.tags_of_type(label, self.scheme) if self.scheme else [label]

    def allowed(self) -> np.ndarray:
        return np.ones((len(self.tags) + 1, len(self.tags) + 1), bool)

    def decode(self, path: Sequence[int]) -> list[TokenSpan]:
        tags = [self.tags[index] for index in path]
        if self.scheme is None:
            return [(at, at + 1, tag) for at, tag in enumerate(tags) if tag not in _OUTSIDE]
        return self._spans(tags)

    def _spans(self, tags: list[str]) -> list[TokenSpan]:
        return schemes.tags_to_spans(tags)


class FlairTagSet(ImportedTagSet):
    def _spans(self, tags: list[str]) -> list[TokenSpan]:
        runs: list[tuple[int, int, Counter[str]]] = []
        previous_prefix, previous_kind = "O", ""
        for at, tag in enumerate(tags):
            if tag in _OUTSIDE:
                previous_prefix, previous_kind = "O", ""
                continue
            unprefixed = ("S" if self._is_old else "", tag)
            prefix, kind = (tag[0], tag[2:]) if schemes.has_prefix(tag) else unprefixed
            is_break = previous_prefix == "S" if self._is_old else prefix == "I"
            opens = prefix in ("B", "S") or (is_break and kind != previous_kind)
            first, _, votes = (
                (at, at, Counter[str]()) if opens or previous_prefix == "O" else runs.pop()
            )
            votes[kind] += 11 if opens else 10
            runs.append((first, at + 1, votes))
            previous_prefix, previous_kind = prefix, kind
        return [(first, stop, votes.most_common(1)[0][0]) for first, stop, votes in runs]


IMPORTED_TAGSETS = {OLD_FORMAT: FlairTagSet, NEW_FORMAT: FlairTagSet, HUB_FORMAT: ImportedTagSet}
