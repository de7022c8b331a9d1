"""The records of a JSON Lines file or of one JSON list, each with its line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from stackner.errors import CorpusError
from stackner.files import PathLike

_GAP = re.compile(r"[\s,\ufeff]*")
# Not a list of records, but a record in the form `["text", {"entities": …}]`.
_PAIR = re.compile(r'\[\s*"')


def json_records(text: str, path: PathLike, has_pairs: bool = True) -> Iterator[tuple[int, Any]]:
    """`path` is for errors."""
    text = text.rstrip()
    decoder, line, counted = json.JSONDecoder(), 1, 0
    position = _skip(text, 0)
    is_list = text.startswith("[", position) and not (has_pairs and _PAIR.match(text, position))
    position += is_list
    while (position := _skip(text, position)) < len(text) - (is_list and text.endswith("]")):
        line, counted = line + text.count("\n", counted, position), position
        try:
            record, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", "it is too large or too deeply nested")
            raise CorpusError(
                f"{path}, line {line}: this record is not JSON ({problem}). Mend it, or export "
                "the file again."
            ) from error
        yield line, record
    if is_list and position == len(text):
        raise CorpusError(f"{path}, line {line}: the list is cut short. Export the file again.")


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position
