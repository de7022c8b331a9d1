"""A sentence: untouched text, token offsets and layers of labels."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from stackner.data.labels import Label, Labelled, Layers, Place
from stackner.data.views import Span, Token, joined_row
from stackner.errors import CorpusError
from stackner.files import LONGEST_TEXT
from stackner.text.render import spans_to_html
from stackner.text.tokenizer import TokenizerChoice, Tokens, cut_at, tokens_by
from stackner.text.visible import VisibleText

if TYPE_CHECKING:
    from torch import Tensor


def require_text(text: object) -> str:
    if not isinstance(text, str):
        remedy = "Decode it first." if isinstance(text, bytes) else 'Use "" for a missing text.'
        raise TypeError(f"Expected text as a str, but got {type(text).__name__}. {remedy}")
    if len(text) > LONGEST_TEXT:
        raise CorpusError(
            f"A text has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}. Split it."
        )
    return text


class Source(NamedTuple):
    """Where in an annotation file a sentence stands."""

    file: str
    line: int  # counted from 1
    record: int | None = None  # counted from 1, where several records share a line

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" + (f", record {self.record}" if self.record else "")


class Context(NamedTuple):
    """Words only, so that keeping one sentence does not keep the others."""

    passage: list[list[str]]  # the words of each sentence, shared by them all
    position: int


class Sentence(Labelled):
    """One sentence, from a text or from a list of tokens, which is never retokenised.

    `words` and `starts` hold the tokens' texts and offsets. Models read those lists, and `Token`
    objects are only built when someone asks for them.
    """

    place = None
    # True for the first sentence after a document boundary in a corpus.
    starts_document = False
    # Its neighbours, if it came from a Document or a corpus that marks documents.
    context: Context | None = None
    # Its file and line, if a reader gave it.
    source: Source | None = None
    # The caller's note of its language. Nothing reads it.
    language_code: str | None = None

    def __init__(
        self,
        text: str | Sequence[str],
        use_tokenizer: TokenizerChoice = True,
        start_position: int = 0,
        language_code: str | None = None,
    ) -> None:
        if language_code is not None:
            self.language_code = language_code
        if isinstance(text, list | tuple):
            words = list(text)
            for word in words:
                if not isinstance(word, str):
                    require_text(word)
            starts = list(accumulate([len(word) + 1 for word in words], initial=0))[:-1]
            self._fill(" ".join(words), words, starts, start_position)
        else:
            require_text(text)
            text = str(text)
            self._fill(text, *tokens_by(use_tokenizer, VisibleText(text)), start_position)

    @classmethod
    def from_tokens(
        cls, text: str, words: list[str], starts: list[int], start_position: int = 0
    ) -> "Sentence":
        """A sentence whose tokens, and their offsets in `text`, are already known."""
        sentence = cls.__new__(cls)
        sentence._fill(text, words, starts, start_position)
        return sentence

    def _fill(self, text: str, words: list[str], starts: list[int], start_position: int) -> None:
        self._text = text
        self.words = words
        self.starts = starts
        self.start_position = start_position
        self._layers: Layers = {}
        # layer -> (tags, one row of probabilities per token)
        self.tag_distributions: dict[str, tuple[list[str], list[list[float]]]] = {}
        # embedding -> [tokens, width]
        self.token_vectors: dict[str, Tensor] = {}
        # embedding -> [1, width]
        self.own_vectors: dict[str, Tensor] = {}

    @property
    def text(self) -> str:
        return self._text

    @property
    def layers(self) -> Layers:
        return self._layers

    @property
    def end_position(self) -> int:
        return self.start_position + len(self._text)

    @cached_property
    def tokens(self) -> list[Token]:
        return [Token(self, index) for index in range(len(self.words))]

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[Token]:
        return iter(self.tokens)

    @overload
    def __getitem__(self, index: int) -> Token: ...
    @overload
    def __getitem__(self, index: slice) -> Span: ...
    def __getitem__(self, index: int | slice) -> Token | Span:
        if not isinstance(index, slice):
            return self.tokens[index]
        first, stop, step = index.indices(len(self))
        if step != 1 or first >= stop:
            raise IndexError(f"A span is one or more adjacent tokens of the {len(self)}: {index}.")
        return Span(self, first, stop)

    def token_range(self, start: int, end: int) -> tuple[int, int]:
        """`(first, stop)` of the tokens that these offsets in the sentence touch."""
        first = bisect_left(self.starts, start)
        if first and self.starts[first - 1] + len(self.words[first - 1]) > start:
            first -= 1
        return first, bisect_left(self.starts, end)

    def split_tokens(self, ranges: Sequence[tuple[int, int]]) -> None:
        """Make each `(start, end)` whole tokens. Labels stay on their text; vectors are dropped."""
        old = Tokens(self.words, self.starts)
        words, starts = cut_at(old, self._text, ranges) if ranges else old
        if len(words) == len(self):
            return
        self.words, self.starts = words, starts
        pieces = [range(*self.token_range(*offsets)) for offsets in old.offsets() if self._layers]
        for name, places in self._layers.items():
            moved = self._layers[name] = {}
            for place, labels in places.items():
                if isinstance(place, int):
                    moved.update(dict.fromkeys(pieces[place], labels))
                else:
                    moved[place and (pieces[place[0]].start, pieces[place[1] - 1].stop)] = labels
        if self.context:
            self.context.passage[self.context.position] = words
        vars(self).pop("tokens", None)
        self.tag_distributions.clear()
        self.clear_embeddings()

    def get_token(self, token_id: int) -> Token | None:
        """The token with this `idx`, which counts from 1."""
        return self.tokens[token_id - 1] if 0 < token_id <= len(self) else None

    def get_span(self, start: int, stop: int) -> Span:
        return self[start:stop]

    def get_spans(self, layer: str | None = None, *, label_type: str | None = None) -> list[Span]:
        """The labelled spans of one layer, or of all, in text order."""
        layer = layer or label_type
        ranges = {
            place
            for name, places in self._layers.items()
            if layer is None or layer == name
            for place in places
            if isinstance(place, tuple)
        }
        return [Span(self, first, stop, layer) for first, stop in sorted(ranges)]

    def remove_labels(self, layer: str = "", *, typename: str = "") -> None:
        """Remove the layer from the sentence and from all its spans and tokens."""
        self._layers.pop(layer or typename, None)
        self.tag_distributions.pop(layer or typename, None)

    @property
    def embedding(self) -> "Tensor":
        """`[width]`: the vectors of every document embedding's `embed()`, joined."""
        return joined_row(self.own_vectors, 0)

    def get_embedding(self) -> "Tensor":
        return self.embedding

    def clear_embeddings(self) -> None:
        self.token_vectors.clear()
        self.own_vectors.clear()

    def inner_values(self, layer: str | None) -> list[tuple[int | tuple[int, int], str, float]]:
        """The place, value and score of each label of a span or token, in text order."""
        found = [
            (place, value, score)
            for name, places in self._layers.items()
            if layer is None or layer == name
            for place, labels in places.items()
            if place is not None
            for value, score in labels
        ]
        return sorted(found, key=lambda each: at if isinstance(at := each[0], tuple) else (at,))

    def _inner_labels(self, layer: str | None) -> list[Label]:
        return [Label(self._at(at), value, score) for at, value, score in self.inner_values(layer)]

    def _at(self, place: Place) -> Labelled:
        if place is None:
            return self
        return Token(self, place) if isinstance(place, int) else Span(self, *place)

    def to_original_text(self) -> str:
        return self._text

    def to_plain_string(self) -> str:
        """The tokens, with a space for each character between them."""
        return "".join(token.text + " " * token.whitespace_after for token in self).rstrip()

    def to_tokenized_string(self) -> str:
        return " ".join(self.words)

    def to_tagged_string(self, layer: str | None = None) -> str:
        own = "; ".join(f"{label.value} ({label.score:.4f})" for label in self._own_labels(layer))
        inner = ", ".join(label.shortstring for label in self._inner_labels(layer))
        return " → ".join(filter(None, [self.unlabeled_identifier, own, inner and f"[{inner}]"]))

    @property
    def unlabeled_identifier(self) -> str:
        return f'Sentence[{len(self)}]: "{self._text}"'

    def __repr__(self) -> str:
        return self.to_tagged_string()

    def _repr_html_(self) -> str:
        marks = [
            (at.start_position, at.end_position, label.value)
            if isinstance(at := label.data_point, Span | Token)
            else (len(self._text), len(self._text), label.value)
            for label in self.labels
        ]
        return spans_to_html(self._text, marks)

    def to_dict(self, layer: str | None = None, tag_type: str | None = None) -> dict[str, Any]:
        """Plain values for `json.dumps`. `tag_type` is Flair's name for `layer`."""
        layer = layer or tag_type
        return {
            "text": self._text,
            "start_pos": self.start_position,
            "labels": [label.to_dict() for label in self._own_labels(layer)],
            "entities": [span.to_dict(layer) for span in self.get_spans(layer)],
            "tokens": [Token(self, index).to_dict(layer) for index in range(len(self))],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any], layer: str = "ner") -> "Sentence":
        """Rebuild a sentence from `to_dict`, which names no layers: labels go into `layer`."""
        text, tokens = data["text"], data["tokens"]
        words = [text[token["start_pos"] : token["end_pos"]] for token in tokens]
        starts = [token["start_pos"] for token in tokens]
        sentence = cls.from_tokens(text, words, starts, data.get("start_pos", 0))
        first_at = {start: index for index, start in enumerate(starts)}
        stop_at = {token["end_pos"]: index + 1 for index, token in enumerate(tokens)}
        records: list[tuple[Place, dict[str, Any]]] = [(None, data), *enumerate(tokens)]
        for entity in data.get("entities", ()):
            records.append(((first_at[entity["start_pos"]], stop_at[entity["end_pos"]]), entity))
        for place, record in records:
            for label in record.get("labels", ()):
                sentence._at(place).add_label(layer, label["value"], label["confidence"])
        return sentence

    def __getstate__(self) -> dict[str, Any]:
        # A copy gets labels of its own, rebuilds its Tokens on demand and holds no other text.
        state = {
            key: value for key, value in vars(self).items() if key not in ("tokens", "context")
        }
        state["_layers"] = {name: dict(places) for name, places in self.layers.items()}
        for name in ("tag_distributions", "token_vectors", "own_vectors"):
            state[name] = dict(state[name])
        return state
