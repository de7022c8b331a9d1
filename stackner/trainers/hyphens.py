"""Which of the two tokenizations fits labelled data: they differ in words like `Oslo-based`."""

import copy
from itertools import pairwise

from stackner.data import Sentence
from stackner.data.context import link_documents
from stackner.text.tokenizer import token_offsets

# Annotations that stop at this share of the hyphens are a habit, not slips.
_LEAST_CUT_SHARE = 0.02


def fitting_tokenization(sentences: list[Sentence]) -> str:
    whole = cut = spaced = 0
    for sentence in sentences:
        if "-" not in sentence.text:
            continue
        words, text = sentence.words, sentence.text
        whole += sum(
            "-" in word and len(token_offsets(word, "split-hyphens")) > 1 for word in words
        )
        edges = {
            *sentence.starts,
            *(at + len(w) for at, w in zip(sentence.starts, words, strict=True)),
        }
        cut += sum(
            text[at] == "-"
            and (text[at - 1] + text[at + 1]).isalnum()
            and bool({at, at + 1} & edges)
            for at in range(1, len(text) - 1)
        )
        # A file of tokens keeps no spacing, so there a hyphen looks like a dash.
        spaced += sum(
            middle == "-" and (before + after).isalpha()
            for before, (middle, after) in zip(words, pairwise(words[1:]), strict=False)
        ) * _is_tokenized(sentence)
    return "split-hyphens" if cut > _LEAST_CUT_SHARE * whole or spaced > 2 * whole else "conll"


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
