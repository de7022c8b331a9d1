"""Text, offsets and labels. Nothing here loads torch."""

from stackner.data.corpus import Corpus, MultiCorpus
from stackner.data.dictionary import Dictionary
from stackner.data.document import Document
from stackner.data.labels import Label
from stackner.data.sentence import Sentence
from stackner.data.views import Span, Token

__all__ = ["Corpus", "Dictionary", "Document", "Label", "MultiCorpus", "Sentence", "Span", "Token"]
