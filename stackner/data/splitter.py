"""Text to sentences, decided on the tokens so that the text is tokenised once."""

from collections.abc import Iterator

from stackner.data.sentence import Sentence, require_text
from stackner.text.normalize import normalize_words
from stackner.text.tokenizer import Offsets, TokenizerChoice, require_tokenization, tokens_by
from stackner.text.visible import VisibleText
from stackner.text.words import TITLES

# Stops of scripts that have no capitals, and often no space, to confirm them.
_CERTAIN_STOPS = frozenset("。！？｡।॥؟۔።")
_STOPS = _CERTAIN_STOPS | frozenset(".!?…")
_CLOSERS = frozenset("\"')]}」』）】")
_CONTINUERS = frozenset(",;:")
_TITLES = frozenset(f"{title.lower()}." for title in TITLES) | {"e.g.", "i.e.", "v."}
# After an abbreviation a capital proves nothing ("the U.S. Senate"), but these words do.
_OPENERS = frozenset(
    "The This That These Those There He She It They We You His Her Its Their Our But And However "
    "In On At As If When While After Then What Why How Meanwhile".split()
)


class SentenceSplitter:
    """Splits at final punctuation and at blank lines, never at a single line break."""

    def __init__(self, tokenizer: TokenizerChoice = True, tokenization: str = "conll") -> None:
        self.tokenizer = tokenizer
        self.tokenization = require_tokenization(tokenization)

    def split(self, text: str) -> list[Sentence]:
        """The sentences of `text`; each one's `start_position` is its offset there."""
        require_text(text)
        offsets = tokens_by(self.tokenizer, VisibleText(text), self.tokenization).offsets()
        words = [text[start:end] for start, end in offsets]
        sentences, first = [], 0
        for stop in sentence_ends(text, words, offsets):
            start, end = offsets[first][0], offsets[stop - 1][1]
            starts = [offset - start for offset, _ in offsets[first:stop]]
            sentences.append(
                Sentence.from_tokens(text[start:end], words[first:stop], starts, start)
            )
            first = stop
        return sentences


SegtokSentenceSplitter = SentenceSplitter


def sentence_ends(text: str, words: list[str], offsets: Offsets) -> Iterator[int]:
    """The index after the last token of each sentence."""
    words, first = normalize_words(words), 0
    stop = ""  # the token that may end the sentence, remembered across closing quotes
    for index in range(1, len(words)):
        previous, gap_start, gap_end = words[index - 1], offsets[index - 1][1], offsets[index][0]
        if previous[-1:] in _STOPS:
            stop = previous
        elif previous not in _CLOSERS:
            stop = ""
        if stop and not _is_last_quote(words, index):
            is_list_number = index - first == 2 and stop == "." and words[first].isdigit()
            is_spaced = any(map(str.isspace, text[gap_start:gap_end]))
            ends = not is_list_number and _ends_sentence(
                stop, words[index], is_spaced, words[first][:1].islower()
            )
        else:
            ends = False
        if not ends and gap_end > gap_start and (gap := text[gap_start:gap_end]) != " ":
            ends = "\u2029" in gap or len(f"{gap}.".splitlines()) > 2
        if ends:
            yield index
            first, stop = index, ""
    if words:
        yield len(words)


def _is_last_quote(words: list[str], index: int) -> bool:
    return index == len(words) - 1 and words[index] in _CLOSERS


def _ends_sentence(stop: str, following: str, is_spaced: bool, began_lower_case: bool) -> bool:
    if following in _CONTINUERS or following[:1] in _STOPS:
        return False
    if following in _CLOSERS and not (is_spaced and following in "\"'"):
        return False
    if stop[-1] in _CERTAIN_STOPS:
        return True
    if stop[0] not in _STOPS:  # an abbreviation or an initial
        return following in _OPENERS and stop.lower() not in _TITLES
    if stop == "…" or stop.startswith("..") or not is_spaced:
        return following in _OPENERS
    # Someone who writes without capitals starts sentences without them too.
    return began_lower_case or not following[:1].islower()
