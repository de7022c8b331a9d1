"""Sentence splitters, under the import path that Flair's programs use."""

from stackner.data.splitter import NewlineSentenceSplitter, SegtokSentenceSplitter, SentenceSplitter

__all__ = ["NewlineSentenceSplitter", "SegtokSentenceSplitter", "SentenceSplitter"]
