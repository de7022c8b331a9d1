"""Text and the character offsets of its annotations, as labelled sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from stackner.data import Sentence
from stackner.data.context import link_sentences
from stackner.data.splitter import SentenceSplitter
from stackner.errors import CorpusError
from stackner.text.tokenizer import Offsets, Tokens, cut_at


class Mark(NamedTuple):
    start: int
    end: int
    label: str
    place: str  # the file and line, for errors
    text: str | None = None  # what the tool says the offsets cover
    score: float = 1.0
    fields: Mapping[str, Any] | None = None  # whatever else the file says of the span


def annotated_sentences(
    text: str, marks: Sequence[Mark], layer: str, tokens: Offsets | None = None
) -> list[Sentence]:
    """A token is split where a mark cuts it, and a sentence never ends inside a mark.

    With `tokens`, the text is one sentence made of them.
    """
    ranges = [mark[:2] for mark in marks]
    if tokens is None:
        found = SentenceSplitter().split(text, keep=ranges)
        words = [word for each in found for word in each.words]
        starts = [each.start_position + start for each in found for start in each.starts]
        stops = list(accumulate(map(len, found)))
    else:
        words, starts = cut_at(Tokens.at(tokens, text), text, ranges)
        stops = [len(words)] if words else []
    offsets = Tokens(words, starts).offsets()
    spans = []
    for mark in marks:
        first, stop = bisect_left(starts, mark.start), bisect_left(starts, mark.end)
        if first >= stop:
            raise CorpusError(
                f"{mark.place}: the {mark.label} span {mark.start}:{mark.end} covers no word. "
                "Mend its offsets or remove it."
            )
        spans.append((first, stop, mark))
    sentences, firsts = [], [0, *stops]
    for first, stop in pairwise(firsts):
        start, end = (0, len(text)) if len(stops) == 1 else (starts[first], offsets[stop - 1][1])
        own_starts = [offset - start for offset in starts[first:stop]]
        sentences.append(
            Sentence.from_tokens(text[start:end], words[first:stop], own_starts, start)
        )
        sentences[-1].layers[layer] = {}
        sentences[-1].starts_document = first == 0
    for first, stop, mark in spans:
        index = bisect_right(firsts, first) - 1
        span = sentences[index][first - firsts[index] : stop - firsts[index]]
        if all(label.value != mark.label for label in span.get_labels(layer)):
            span.add_label(layer, mark.label, mark.score)
    if len(sentences) > 1:
        link_sentences(sentences)
    return sentences
