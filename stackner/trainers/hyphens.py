"""Which of the two tokenizations fits labelled data: they differ in words like `Oslo-based`."""

import copy
import re

from stackner.data import Sentence
from stackner.data.context import link_documents
from stackner.text.tokenizer import token_offsets

# Annotations that stop at this share of the hyphens are a habit, not slips.
_LEAST_CUT_SHARE = 0.02
_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")
_DASH = re.compile(r"(?<=[^\W\d]) - (?=[^\W\d])")


def fitting_tokenization(sentences: list[Sentence], is_trained: bool) -> str:
    """For a model that keeps hyphenated words whole. One that `is_trained` so only changes if it
    could otherwise never find some of the spans.
    """
    hyphenated = [sentence for sentence in sentences if "-" in sentence.text]
    words = (word for sentence in hyphenated for word in sentence.words if "-" in word)
    whole = sum(len(token_offsets(word, "split-hyphens")) > 1 for word in words)
    is_cut = sum(map(_cuts_at_hyphens, hyphenated)) > _LEAST_CUT_SHARE * whole
    # A file of tokens keeps no spacing, so there a hyphen looks like a dash.
    spaced = sum(len(_DASH.findall(each.text)) for each in hyphenated if _is_tokenized(each))
    return "split-hyphens" if is_cut or (spaced > 2 * whole and not is_trained) else "conll"


def _cuts_at_hyphens(sentence: Sentence) -> int:
    ends = (start + len(word) for start, word in zip(sentence.starts, sentence.words, strict=True))
    edges = {*sentence.starts, *ends}
    return sum(not edges.isdisjoint(found.span()) for found in _HYPHEN.finditer(sentence.text))


def _is_tokenized(sentence: Sentence) -> bool:
    return sentence.text == " ".join(sentence.words)


def with_split_hyphens(sentences: list[Sentence]) -> list[Sentence]:
    """Copies whose tokens are also cut wherever `tag` would cut them. Labels keep their text.

    Data that came as tokens is left alone: its makers chose them.
    """
    if all(map(_is_tokenized, sentences)):
        return sentences
    copies = list(map(copy.copy, sentences))
    for each in copies:
        each.split_tokens(token_offsets(each.text, "split-hyphens") if "-" in each.text else [])
    return link_documents(copies)
