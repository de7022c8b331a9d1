"""Tokenizers, under the import path and names that Flair's programs use."""

from stackner.text.tokenizer import SpaceTokenizer, Tokenizer

SegtokTokenizer = Tokenizer

__all__ = ["SegtokTokenizer", "SpaceTokenizer", "Tokenizer"]
