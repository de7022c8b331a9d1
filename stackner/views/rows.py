"""Results as flat rows, for pandas and other tables."""

from collections.abc import Iterable
from typing import Any

from stackner.data import Document


def span_rows(documents: Document | Iterable[Document]) -> list[dict[str, Any]]:
    """One row for each label: `document` (its index), `text`, `start`, `end`, `label`, `score`."""
    rows = []
    for index, document in enumerate([documents] if isinstance(documents, Document) else documents):
        result = document.to_dict()
        whole = {"text": document.text, "start": 0, "end": len(document.text)}
        labels = [*result["spans"], *(whole | label for label in result.get("labels", ()))]
        rows += [{"document": index} | label for label in labels]
    return rows
