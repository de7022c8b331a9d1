"""Tokenizers, under the import path and names that Flair's programs use."""

from collections.abc import Sequence

from stackner.text.tokenizer import SpaceTokenizer, Tokenizer

__all__ = ["SegtokTokenizer", "SpaceTokenizer", "Tokenizer"]


class SegtokTokenizer(Tokenizer):
    """The default tokenizer. Each of `additional_split_characters` is always a token."""

    def __init__(self, additional_split_characters: Sequence[str] | None = None) -> None:
        super().__init__("conll", additional_split_characters)
