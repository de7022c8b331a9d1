"""brat's standoff format: each `.txt` beside an `.ann`."""

import re
from pathlib import Path

from stackner.data import Sentence
from stackner.datasets.offsets import Mark, annotated_sentences
from stackner.errors import CorpusError, NotFoundError
from stackner.files import PathLike, open_text

_ENTITY = re.compile(r"T\S*\s+(\S+) (\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s+(.*))?")
# Relations, events, attributes, normalisations, equivalences and notes.
_OTHER = re.compile(r"[REAMN*#]\S*\s|\s*$")


def read_brat(path: PathLike, layer: str, encoding: str) -> list[Sentence]:
    """One document, named by either of its files. Each part of a broken span is a span."""
    annotations, source = Path(path).with_suffix(".ann"), Path(path).with_suffix(".txt")
    if not source.is_file():
        raise NotFoundError(f"{annotations} has no {source.name} beside it. Add the text.")
    with open_text(source, encoding, newline="") as stream:
        text = stream.read()
    marks = []
    with open_text(annotations, encoding) as lines:
        for number, line in enumerate(lines, 1):
            place = f"{annotations}, line {number}"
            if entity := _ENTITY.fullmatch(line.strip()):
                parts = [tuple(map(int, part.split())) for part in entity[2].split(";")]
                quoted = entity[3] if len(parts) == 1 else None
                marks += [Mark(start, end, entity[1], place, quoted) for start, end in parts]
            elif not _OTHER.match(line):
                raise CorpusError(f"{place}: expected a line such as 'T1<tab>PER 0 4<tab>Mira'.")
    return annotated_sentences(text, marks, layer)
