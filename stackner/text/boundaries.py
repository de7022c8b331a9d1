"""Where sentences end: at final punctuation, and wherever the layout sets text apart."""

import re
from bisect import bisect_left

from stackner.text.layout import LIST_MARKER, layout_breaks
from stackner.text.normalize import normalize
from stackner.text.tokenizer import Tokens, is_address
from stackner.text.visible import (
    ACCENT,
    ELLIPSIS,
    EMOJI,
    FOOTNOTE,
    FULL_STOP,
    INLINE,
    JOINER,
    SELECTOR,
    VisibleText,
    shape_of,
)
from stackner.text.words import (
    AFTER_ORDINAL,
    AFTER_TIME,
    BEFORE_ORDINAL,
    OPENERS,
    SHORT_FORMS,
    TITLES,
)

_STOPS = f".!?{ELLIPSIS}{FULL_STOP}"
_CITATION = r"\[(?:\d[\d, -]{0,12}|[a-z]|[a-z]+[ ](?:needed|\d+)|\^\w+)\]"
# Final punctuation, then what still belongs to its sentence. This matches a text's shape.
_ENDING = re.compile(
    rf"""(?P<stops> [{_STOPS}] (?:[ ]?[{_STOPS}]){{0,200}} )
    (?P<closers> (?: ["'*_{FOOTNOTE}] | [ {INLINE}]?[)\]}}] | [{_STOPS}]
                   | [ {INLINE}]{{0,3}} {_CITATION}
                   | {INLINE}\d{{1,3}}{INLINE}                                  # <sup>1</sup>
                   | [ ]? (?:[:;=]-?[()DP](?!\w) | {EMOJI}[{ACCENT}{SELECTOR}{JOINER}]*)
                   | [ ]["'](?=\s*$|\s*\n\s*\n)
                 ){{0,200}} )
    (?P<gap>\s*)""",
    re.VERBOSE,
)
_MARKER = re.compile(rf"(?:{LIST_MARKER}|(?:[A-Z]|[IVX]+|\d+)\.|\|[|\s]*)\s*")
_LEADING = frozenset(f"{title.lower()}." for title in TITLES) | {"e.g.", "i.e.", "eg.", "ie."}
_TIMES = frozenset(["a.m.", "p.m."])


def sentence_ends(visible: VisibleText, tokens: Tokens) -> list[int]:
    """The index after the last token of each sentence. `tokens` are those of the default rules."""
    words, starts = tokens
    count = len(words)
    # The index of a token that may start a sentence -> the punctuation before it, or None.
    candidates: dict[int, re.Match[str] | None] = {}
    for found in _ENDING.finditer(visible.shape):
        offset = visible.start(found.end())
        index = bisect_left(starts, offset)
        if index < count and starts[index] == offset:
            candidates[index] = found
    for offset in layout_breaks(visible):
        candidates[bisect_left(starts, visible.end(offset))] = None
    ends, first = [], 0
    for index in sorted(candidates):
        if not first < index < count:
            continue
        if index - first < 4 and _is_marker(visible.text, starts[first], starts[index]):
            continue
        ending = candidates[index]
        if ending is None or _ends_sentence(visible, tokens, ending, first, index):
            ends.append(index)
            first = index
    return [*ends, count] if count else []


def _is_marker(text: str, start: int, end: int) -> bool:
    """A list's marker starts its item, and is no sentence."""
    shape = shape_of(text[start:end])
    return "\n" not in shape and _MARKER.fullmatch(shape) is not None


def _ends_sentence(
    visible: VisibleText, tokens: Tokens, ending: re.Match[str], first: int, index: int
) -> bool:
    words, starts = tokens
    following = normalize(words[index])
    if following in (",", ";", ":", "."):
        return False
    if FULL_STOP in ending[0]:
        return True
    at = bisect_left(starts, visible.end(ending.start() + 1), first + 1, index) - 1
    stop = normalize(words[at])
    before = normalize(words[at - 1]) if at > first else ""
    if stop[:1].isalnum() and len(ending["stops"]) == 1:
        if following == '"' and index + 1 < len(words) and starts[index + 1] == starts[index] + 1:
            following = normalize(words[index + 1])
        return _follows_abbreviation(stop.lower(), following, at - first)
    earlier = words[at - 2] if at - first > 1 else ""
    if stop == "." and before.isdigit() and len(before) < 4:  # an ordinal, or a list's number
        if following in AFTER_ORDINAL or earlier.lower() in BEFORE_ORDINAL or earlier == ":":
            return False
    if stop == "." and not following[:1].isupper():
        if before in SHORT_FORMS or before.endswith("str"):
            return False
    is_word = following.istitle() and following.isalpha() and len(following) > 1
    if stop == "…" or stop.startswith(".."):
        return following in OPENERS or (is_word and bool(ending["gap"]))
    if not ending["gap"]:  # a missing space, unless this is code such as `java.util.List`
        is_dotted = earlier == "." and starts[at - 2] + 1 == starts[at - 1]
        return len(before) > 1 and not is_dotted and (is_word or following.title() in OPENERS)
    if not (following[:1].islower() and following.islower()) or is_address(following):
        return True
    # Someone who writes without capitals starts sentences without them too.
    if normalize(words[first])[:1].islower():
        return True
    # A short word before a full stop may be an abbreviation, and a name may end with a mark.
    is_plain = before.islower() and (len(before) > 4 or following.title() in OPENERS)
    return is_plain and not ending["closers"]


def _follows_abbreviation(abbreviation: str, following: str, place: int) -> bool:
    """Whether `following` starts a sentence. `place` counts the tokens before the abbreviation."""
    if abbreviation in _LEADING:
        return False
    if following in OPENERS:
        return True
    is_word = following.istitle() and following.isalpha()
    if abbreviation in _TIMES:  # "At 5 p.m. Lena left" goes on
        return is_word and place > 2 and following not in AFTER_TIME
    return is_word and abbreviation == "etc."
