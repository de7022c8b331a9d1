"""Text to sentences."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from stackner.data.sentence import Sentence, require_text
from stackner.text.boundaries import sentence_ends
from stackner.text.tokenizer import (
    TokenizerChoice,
    Tokens,
    cut_at,
    require_tokenization,
    tokens_by,
    tokens_of,
)
from stackner.text.visible import VisibleText


class SentenceSplitter:
    """Splits at final punctuation, at table cells, and at line breaks unless they wrap prose."""

    def __init__(self, tokenizer: TokenizerChoice = True, tokenization: str = "conll") -> None:
        self.tokenizer = tokenizer
        self.tokenization = require_tokenization(tokenization)

    def split(self, text: str, keep: Sequence[tuple[int, int]] = ()) -> list[Sentence]:
        """The sentences of `text`; each one's `start_position` is its offset there.

        Each `(start, end)` of `keep` becomes whole tokens of one sentence, even inside markup.
        """
        visible = VisibleText(require_text(text))
        tokens = tokens_by(self.tokenizer, visible, self.tokenization)
        stops = self._stops(visible, tokens)
        if keep:
            cuts = [tokens.starts[stop] for stop in stops[:-1]]
            tokens = cut_at(tokens, text, keep)
            stops = _stops_at(cuts, tokens, keep)
        (words, starts), sentences, first = tokens, [], 0
        for stop in stops:
            start, end = starts[first], starts[stop - 1] + len(words[stop - 1])
            own = [at - start for at in starts[first:stop]] if start else starts[first:stop]
            sentences.append(Sentence.from_tokens(text[start:end], words[first:stop], own, start))
            first = stop
        return sentences

    def _stops(self, visible: VisibleText, tokens: Tokens) -> list[int]:
        """The index after the last token of each sentence."""
        if self.tokenizer is True:
            return sentence_ends(visible, tokens)
        usual = tokens_of(visible)
        return _stops_at([usual.starts[at] for at in sentence_ends(visible, usual)[:-1]], tokens)


SegtokSentenceSplitter = SentenceSplitter


class NewlineSentenceSplitter(SentenceSplitter):
    """Each line is a sentence."""

    def _stops(self, visible: VisibleText, tokens: Tokens) -> list[int]:
        return _stops_at([end.end() for end in re.finditer("[\r\n]+", visible.text)], tokens)


def _stops_at(cuts: list[int], tokens: Tokens, keep: Sequence[tuple[int, int]] = ()) -> list[int]:
    """Character offsets as token indices, but for those inside a range of `keep`."""
    starts = tokens.starts
    stops = {bisect_left(starts, cut) for cut in cuts}
    done = 0
    for start, end in sorted(keep):
        stop = bisect_left(starts, end)
        stops.difference_update(range(max(bisect_left(starts, start) + 1, done), stop))
        done = max(done, stop)
    return sorted((stops | {len(starts)}) - {0})
