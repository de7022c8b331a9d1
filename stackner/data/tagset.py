"""A tagger's tags: from a sentence's labels to tag indices, and from tags back to spans."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from stackner import schemes
from stackner.data import Dictionary, Sentence
from stackner.data.dictionary import UNKNOWN
from stackner.errors import CorpusError
from stackner.schemes import TokenSpan

# The score of an ill-formed transition. A row of minus infinity would give NaN gradients.
FORBIDDEN = -10_000.0


def labelled_spans(sentence: Sentence, layer: str) -> list[TokenSpan]:
    """Every label of the layer's spans and tokens; a token counts as a span of one."""
    return [
        (place, place + 1, value) if isinstance(place, int) else (*place, value)
        for place, labels in sentence.layers.get(layer, {}).items()
        if place is not None
        for value, _ in labels
        if value != "O"
    ]


def gold_spans(sentence: Sentence, layer: str) -> list[TokenSpan]:
    """The layer's spans, also where the user wrote them as tags on tokens, such as `B-PER`."""
    spans = labelled_spans(sentence, layer)
    if not spans or not all(
        stop - first == 1 and schemes.has_prefix(tag) for first, stop, tag in spans
    ):
        return spans
    tags = {first: tag for first, _, tag in spans}
    return schemes.tags_to_spans(tags.get(index, "O") for index in range(len(sentence)))


class TagSet:
    """The output tags. They spell spans in `scheme` or, if that is None, label single tokens."""

    def __init__(self, dictionary: Dictionary, tag_format: str) -> None:
        items = [item for item in dictionary if item not in (UNKNOWN, "O")]
        is_prefixed = 2 * sum(map(schemes.has_prefix, items)) > len(items)
        self._is_prefixed = is_prefixed
        self.scheme: str | None = schemes.scheme_name(tag_format)
        if self.scheme == "IOB1":  # it spells one span in two ways, which would split its score
            raise ValueError('Use tag_format="BIO" or "BIOES". Both train on files in IOB1.')
        if dictionary.span_labels is False and not is_prefixed:
            self.scheme = None
            self.types = items
            self.tags = ["O", *items]
        else:
            kinds = [schemes.parse_tag(item)[1] for item in items] if is_prefixed else items
            self.types = list(dict.fromkeys(kinds))
            by_type = [schemes.tags_of_type(kind, self.scheme) for kind in self.types]
            self.tags = ["O", *(tag for tags in by_type for tag in tags)]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {tag: index for index, tag in enumerate(self.tags)}

    def items_for(self, label: str) -> list[str]:
        """What the dictionary must gain for the tagger to have a new label."""
        return [f"S-{label}" if self._is_prefixed else label]

    def allowed(self) -> np.ndarray:
        """`[tags + 1, tags + 1]`, from row to column; the last index is the sentence's edge."""
        tags, scheme = [*self.tags, "O"], self.scheme
        if scheme is None:
            return np.ones((len(tags), len(tags)), bool)
        return self._for_pairs(tags, lambda a, b: schemes.may_follow(tags[a], tags[b], scheme))

    @cached_property
    def continuations(self) -> np.ndarray:
        """`[tags, tags]`: whether the column's tag would lengthen a span ending in the row's."""
        return self._for_pairs(
            self.tags, lambda a, b: [span[:2] for span in self.decode([a, b])] == [(0, 2)]
        )

    def _for_pairs(self, tags: list[str], holds: Callable[[int, int], bool]) -> np.ndarray:
        """`holds` for every pair of indices. It is asked once for each two prefixes, with types
        that are the same and that differ: there may be hundreds of tags.
        """
        types = set(self.types)
        names = [schemes.parse_tag(tag)[1] if self.scheme else tag for tag in tags]
        prefixes = [
            tag[: -len(name)] if name in types else tag
            for tag, name in zip(tags, names, strict=True)
        ]
        roles, kinds = (np.unique(each, return_inverse=True)[1] for each in (prefixes, names))
        cases = 2 * (roles[:, None] * (roles.max() + 1) + roles) + (kinds[:, None] == kinds)
        examples = np.full(cases.max() + 1, -1)
        examples[cases.ravel()] = np.arange(cases.size)
        return np.array([at >= 0 and holds(*divmod(at, len(tags))) for at in examples])[cases]

    @cached_property
    def is_outside(self) -> np.ndarray:
        """`[tags]`: which give no label."""
        return np.array([not self.decode([index]) for index in range(len(self.tags))])

    def gold(self, sentence: Sentence, layer: str) -> list[TokenSpan]:
        return (gold_spans if self.scheme else labelled_spans)(sentence, layer)

    def encode(self, sentence: Sentence, layer: str, dropped: Counter[str]) -> list[int]:
        """One tag index per token. Labels that cannot be expressed are counted in `dropped`."""
        spans = self.gold(sentence, layer)
        known = [span for span in spans if span[2] in self.types]
        kept = schemes.drop_overlaps(known)
        dropped.update(unknown=len(spans) - len(known), overlapping=len(known) - len(kept))
        try:
            return [self._indices[tag] for tag in self.spell(kept, len(sentence), self.scheme)]
        except KeyError as error:  # an imported tagger only has the tags that it was trained on
            raise CorpusError(
                f"The tagger has no tag {error} for {sentence.text[:60]!r}. Call add_labels."
            ) from None

    def spell(self, spans: list[TokenSpan], length: int, scheme: str | None) -> list[str]:
        if self.scheme and scheme:
            return schemes.spans_to_tags(spans, length, scheme)
        tags = {index: tag for first, stop, tag in spans for index in range(first, stop)}
        return [tags.get(index, "O") for index in range(length)]

    @cached_property
    def roles(self) -> np.ndarray:
        """`[tags, types, 4]`: 1 where a tag is of that type and of the role S, B, I or E."""
        table = np.zeros((len(self.tags), len(self.types), 4), np.float32)
        for index, tag in enumerate(self.tags):
            role, kind = schemes.parse_tag(tag) if self.scheme else ("S", tag)
            if kind in self.types:
                table[index, self.types.index(kind), "SBIE".index(role)] = 1
        return table

    def respell(self, marginals: np.ndarray, source: TagSet) -> np.ndarray:
        """One sentence's `[tokens, tags of source]` probabilities, over these tags instead."""
        if source.tags == self.tags:
            return marginals
        roles = np.tensordot(marginals, source.roles, 1)  # [tokens, types, 4]
        if source.scheme in ("IO", "IOB2"):
            # These tags do not say where spans end, but the next token's do.
            inside, edge = roles.sum(2), np.zeros((1, len(source.types)), np.float32)
            joined = np.minimum(roles[1:, :, 2], inside[:-1]) / inside.clip(1e-9)[1:], inside[1:]
            continues = np.vstack([edge, joined[0]])
            goes_on = np.vstack([joined[0] * joined[1] / inside.clip(1e-9)[:-1], edge])
            shares = [a * b for a, b in [(1 - continues, 1 - goes_on), (1 - continues, goes_on)]]
            shares += [continues * goes_on, continues * (1 - goes_on)]
            roles = np.stack(shares, 2) * inside[:, :, None]
        respelt = np.zeros((len(marginals), len(self.tags)), np.float32)
        for column, kind in enumerate(source.types):
            if kind in self.types:
                tags = schemes.tags_by_role(kind, self.scheme) if self.scheme else [kind] * 4
                for role, tag in enumerate(tags):
                    respelt[:, self._indices[tag]] += roles[:, column, role]
        if "O" in self._indices:  # it takes the types that these tags lack
            respelt[:, self._indices["O"]] = (1 - respelt.sum(1)).clip(0)
        return respelt

    def decode(self, path: Sequence[int]) -> list[TokenSpan]:
        if self.scheme:
            return schemes.tags_to_spans([self.tags[index] for index in path])
        return [(at, at + 1, self.tags[index]) for at, index in enumerate(path) if index]

    def decode_batch(
        self, path: np.ndarray, edges: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """The firsts, stops and types of all spans, where sentences lie between those `edges`."""
        joins = np.zeros(len(path) + 1, bool)  # whether a token lengthens the last one's span
        joins[1:-1] = self.continuations[path[:-1], path[1:]]
        joins[edges] = False
        is_inside = ~self.is_outside[path]
        firsts, stops = (
            (is_inside & ~joins[:-1]).nonzero()[0],
            (is_inside & ~joins[1:]).nonzero()[0],
        )
        return firsts, stops + 1, self._types_of(path, firsts, stops + 1)

    def _types_of(self, path: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> list[str]:
        if self.scheme and type(self) is not TagSet:  # an imported span may mix types
            tags = path.tolist()
            return [self.decode(tags[a:b])[0][2] for a, b in zip(firsts, stops, strict=True)]
        return self._type_by_tag[path[firsts]].tolist()

    @cached_property
    def _type_by_tag(self) -> np.ndarray:
        names = [schemes.parse_tag(tag)[1] if self.scheme else tag for tag in self.tags]
        return np.array(names, object)
