"""Sentence splitters, under the import path that Flair's programs use."""

from stackner.data.splitter import SegtokSentenceSplitter, SentenceSplitter

__all__ = ["SegtokSentenceSplitter", "SentenceSplitter"]
