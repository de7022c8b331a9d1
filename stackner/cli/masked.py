"""`stackner tag -f masked`: each record as it came, with placeholders for what was found."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from stackner.cli.formats import Format, Tagged
from stackner.cli.record import Record
from stackner.data.masking import Masks
from stackner.views.rows import table_line


def texts(record: Record, tagged: Tagged) -> Iterator[str]:
    masks = Masks(tagged.values())
    for document in tagged.values():
        if record.file and "\n" in document.text:
            yield f"==> {masks.apply_to_text(record.file)} <==\n"
        yield masks.apply(document).removesuffix("\n") + "\n"


def values(record: Record, tagged: Tagged) -> Iterator[Any]:
    """What is found in one field is masked in all the others too, tagged or not."""
    masks = Masks(list(tagged.values()))
    if not record.fields:
        yield masks.apply(tagged[""])
        return
    yield {
        name: masks.apply(tagged[name]) if value and name in tagged else masks.apply_to_value(value)
        for name, value in record.fields.items()
    }


def table_format(separator: str, names: list[str], header: list[str], mark: str) -> Format:
    return Format(partial(_rows, separator, names), mark + table_line(header, separator))


def _rows(separator: str, names: list[str], record: Record, tagged: Tagged) -> Iterator[str]:
    for fields in values(record, tagged):
        yield table_line([fields.get(name, "") for name in names], separator)
