"""Results as flat rows, for pandas, spreadsheets and other tables."""

import re
from collections.abc import Iterable
from typing import Any

from stackner.data import Document

# What a spreadsheet would run as a formula. A plain number with a sign is harmless.
_FORMULA = re.compile(r"(?![+-](\d+|\d*[.,]\d+)([eE][+-]?\d+)?\Z|-\Z)\s*[=+\-@＝＋－＠]|[\t\r]")


def span_rows(documents: Document | Iterable[Document]) -> list[dict[str, Any]]:
    """One row for each label: `document` (its index), `text`, `start`, `end`, `label`, `score`."""
    rows = []
    for index, document in enumerate([documents] if isinstance(documents, Document) else documents):
        result = document.to_dict()
        whole = {"text": document.text, "start": 0, "end": len(document.text)}
        labels = [*result["spans"], *(whole | label for label in result.get("labels", ()))]
        rows += [{"document": index} | label for label in labels]
    return rows


def table_line(cells: Iterable[str], separator: str) -> str:
    """A row of CSV or TSV. An apostrophe keeps a spreadsheet from reading text as a formula."""
    written = []
    for cell in cells:
        if _FORMULA.match(cell):
            cell = f"'{cell}"
        # Many programs split TSV at tabs alone, so there a quote inside a cell stays bare.
        has_quote = cell.startswith('"') if separator == "\t" else '"' in cell
        if has_quote or separator in cell or "\n" in cell or "\r" in cell:
            cell = '"{}"'.format(cell.replace('"', '""'))
        written.append(cell)
    return (separator.join(written) or '""') + "\n"
