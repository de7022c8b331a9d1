"""What every reader of annotations is asked for, and what it gives."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

from stackner.data import Sentence
from stackner.errors import CorpusError
from stackner.files import PathLike

logger = logging.getLogger("stackner")

# The layer for the labels of whole texts, in a file that has spans too.
CLASS_LAYER = "class"
_MOST_NAMED = 20
_HOW_TO_SKIP = "To leave bad records out, use --skip-bad-records (`skip_bad_records` in Python)."
_NO_FIELDS: Mapping[Any, Any] = MappingProxyType({})


class Example(NamedTuple):
    """One record of a file, or one sentence of a file that has no records."""

    text: str
    sentences: list[Sentence]
    fields: Mapping[str, Any] = _NO_FIELDS  # all but the text and its labels
    span_fields: Mapping[tuple[int, int, str], Mapping[str, Any]] = _NO_FIELDS  # such as ids


def examples_of(sentences: Iterable[Sentence]) -> list[Example]:
    return [Example(sentence.text, [sentence]) for sentence in sentences]


def sentences_of(examples: Iterable[Example]) -> list[Sentence]:
    return [sentence for example in examples for sentence in example.sentences]


@dataclass
class ReadJob:
    """A reader leaves out each bad record and reports it here, so that all are named at once."""

    layer: str = "ner"
    encoding: str = "utf-8"
    tag_names: Sequence[str] | None = None
    skips_bad_records: bool = False
    problems: list[str] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)  # such as "records were left out"

    def report(self, problem: str) -> None:
        self.problems.append(problem)

    def finish(self, path: PathLike, has_sentences: bool) -> None:
        """Raise an error for the problems, unless they may be skipped, and log the notes."""
        notes = [f"{path}: {note}: {count}." for note, count in self.notes.items()]
        problems = list(dict.fromkeys(self.problems))
        if (unnamed := len(problems) - _MOST_NAMED) > 0:
            problems[_MOST_NAMED:] = [f"There are {unnamed:,} more problems."]
        if not has_sentences and (problems or notes):
            raise CorpusError("\n".join(problems or notes))
        if problems and not self.skips_bad_records:
            gap = "\n" if len(problems) > 1 else " "
            raise CorpusError(gap.join([*problems, _HOW_TO_SKIP]))
        if problems:
            logger.warning("Bad records were left out:\n%s", "\n".join(problems))
        for note in notes:
            logger.warning("%s", note)
