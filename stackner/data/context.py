"""What a sentence knows of its document, for embeddings that read beyond it."""

from collections.abc import Iterable

from stackner.data.sentence import Context, Sentence

# A longer document is read as several passages, which keeps time and memory linear.
_LONGEST_PASSAGE = 5000


def link_sentences(document: Iterable[Sentence]) -> None:
    """Make these sentences, in this order, each other's context."""
    passage: list[list[str]] = []
    size = 0
    for sentence in document:
        size += len(sentence)
        if size > _LONGEST_PASSAGE:
            passage, size = [], len(sentence)
        sentence.context = Context(passage, len(passage))
        passage.append(sentence.words)


def documents_of(sentences: Iterable[Sentence]) -> list[list[Sentence]]:
    """Cut at the sentences that start a document. Before the first, each stands alone."""
    documents: list[list[Sentence]] = []
    is_inside = False
    for sentence in sentences:
        is_inside |= sentence.starts_document
        if sentence.starts_document or not is_inside:
            documents.append([])
        documents[-1].append(sentence)
    return documents


def link_documents(sentences: list[Sentence]) -> list[Sentence]:
    for document in documents_of(sentences):
        if len(document) > 1:
            link_sentences(document)
    return sentences
