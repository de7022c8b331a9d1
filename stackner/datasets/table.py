"""Rows of tokens and tags, from any kind of file, as labelled sentences."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NoReturn

from stackner.data import Sentence
from stackner.data.context import link_documents
from stackner.errors import CorpusError
from stackner.files import PathLike
from stackner.schemes import parse_tag, tags_to_spans

logger = logging.getLogger("stackner")

SPAN_TAG = re.compile(r"[BIESLU]-.", re.IGNORECASE)
_OUTSIDE = ("O", "o", "_")
_CHUNK_LAYERS = ("np", "chunk")
_PART_OF_SPEECH_LAYERS = ("pos", "upos", "xpos")


class Table:
    """Token rows, all of one width, with the line that each came from."""

    def __init__(self, path: PathLike, width: int = 0) -> None:
        self.path = path
        self.width = width
        self.rows: list[tuple[str, ...]] = []
        self.numbers: list[int] = []
        self.bounds: list[tuple[int, int]] = []
        self.starts_document: list[bool] = []

    def add_sentence(
        self, rows: Iterable[Sequence[str]], numbers: Iterable[int], starts_document: bool = False
    ) -> None:
        first = len(self.rows)
        self.rows += map(tuple, rows)  # the garbage collector skips tuples
        self.numbers += numbers
        self.bounds.append((first, len(self.rows)))
        self.starts_document.append(starts_document)
        for index in range(first, len(self.rows)):
            if len(self.rows[index]) != self.width:
                self.refuse(
                    index,
                    f"it has {len(self.rows[index])} columns where other rows have {self.width}. "
                    "Add what is missing; a value that holds the separator needs tabs or quotes",
                )

    def column(self, column: int) -> list[str]:
        values = [row[column] for row in self.rows]
        if "" in values:
            self.refuse(values.index(""), f"column {column} is empty. Fill it in")
        if all(len(value) > 2 and value[0] == value[-1] == '"' for value in values):
            return [value[1:-1].replace('""', '"') for value in values]  # a spreadsheet's export
        return values

    def refuse(self, row: int, problem: str) -> NoReturn:
        shown = " ".join(self.rows[row])[:80]
        raise CorpusError(f"{self.path}, line {self.numbers[row]} ({shown!r}): {problem}.")

    def sentences(self, columns: Mapping[int, str]) -> list[Sentence]:
        """`columns` maps one column to `"text"`, and others to the names of label layers."""
        if not self.rows:
            return []
        (text_column,) = [column for column, name in columns.items() if name == "text"]
        words = self.column(text_column)
        if all(word == "O" or SPAN_TAG.match(word) for word in words) and len(set(words)) > 1:
            self.refuse(0, f"column {text_column} holds tags, not words. Mend the column map")
        return self.labelled([Sentence(words[first:stop]) for first, stop in self.bounds], columns)

    def labelled(self, sentences: list[Sentence], columns: Mapping[int, str]) -> list[Sentence]:
        for sentence, starts_document in zip(sentences, self.starts_document, strict=True):
            sentence.starts_document = starts_document
        for column, layer in columns.items():
            if layer != "text" and self.rows:
                self._add_layer(sentences, column, layer)
        return link_documents(sentences)

    def find_columns(self, layer: str) -> dict[int, str]:
        """Which column holds the words, and which the tags of `layer`."""
        columns = [[row[index].strip('"') for row in self.rows] for index in range(self.width)]
        counts = [Counter(values) for values in columns]
        tagged = [index for index in range(self.width) if _holds_span_tags(counts[index])]
        plain = [index for index in range(self.width) if index not in tagged]
        while len(plain) > 1 and self._is_numbering(columns[plain[0]]):
            del plain[0]
        if not plain or self.width < 2:
            self.refuse(0, "the file needs a column of words and one of tags. Check its separator")
        chunks = [index for index in tagged if counts[index].keys() & {"B-NP", "I-NP"}]
        others = [index for index in plain[1:] if len(counts[index]) > 1] or plain[1:]
        if layer in _PART_OF_SPEECH_LAYERS:
            choices = sorted(
                others, key=lambda index: 2 * len(counts[index]) > len(counts[plain[0]])
            )
        elif layer in _CHUNK_LAYERS:
            choices = chunks or tagged
        else:
            names = [index for index in tagged if index not in chunks]
            names.sort(key=lambda index: not any(map(SPAN_TAG.match, counts[index])))
            choices = names or tagged or others[::-1]
        if not choices:
            self.refuse(0, f"no column holds {layer!r} tags. Check label_type")
        return {plain[0]: "text", choices[0]: layer}

    def _is_numbering(self, values: list[str]) -> bool:
        """Whether a column counts tokens, or names their sentence."""
        runs = [values[first:stop] for first, stop in self.bounds]
        steps = [pair for run in runs for pair in pairwise(run)]
        return bool(steps) and (
            all(a == b for a, b in steps)
            or all(a.isdecimal() and b.isdecimal() and len(b) < 12 for a, b in steps)
        )

    def _add_layer(self, sentences: list[Sentence], column: int, layer: str) -> None:
        """Spans if most labels have a prefix such as `B-`; otherwise token labels."""
        values = self.column(column)
        counts = Counter(values)
        labels = [value for value in counts if value not in _OUTSIDE]
        prefixed = [value for value in labels if SPAN_TAG.match(value)]
        # Zeros do not vote, or a file with 0 for every O would pass as token labels.
        voting = sum(counts[value] for value in labels if value != "0")
        if layer == "ner" and not prefixed and 2 * counts["O"] > len(values) and "0" not in counts:
            clean = {value: f"I-{value}" for value in labels}  # bare types, as Stanford's tools use
        elif not prefixed or 2 * sum(counts[value] for value in prefixed) < voting:
            shared = {value: ((value, 1.0),) for value in counts if value not in ("O", "_")}
            for sentence, (first, stop) in zip(sentences, self.bounds, strict=True):
                tags = enumerate(values[first:stop])
                sentence.layers[layer] = {at: shared[tag] for at, tag in tags if tag in shared}
            return
        elif odd := [value for value in labels if not SPAN_TAG.match(value)]:
            self.refuse(
                values.index(odd[0]),
                f"{odd[0]!r} is not a span tag. Write the letter O, or a tag such as {prefixed[0]}",
            )
        else:
            clean = _clean_spellings(prefixed)
        clean |= dict.fromkeys(_OUTSIDE, "O")
        values, strays, opened = [clean[value] for value in values], [], 0
        for sentence, (first, stop) in zip(sentences, self.bounds, strict=True):
            places = sentence.layers.setdefault(layer, {})
            for start, end, kind in tags_to_spans(values[first:stop]):
                places[start, end] = (*places.get((start, end), ()), (kind, 1.0))
                if parse_tag(values[first + start])[0] in "IE":
                    strays.append(first + start)
                else:
                    opened += 1
        if 0 < len(strays) < opened:  # in IOB1 and IO, they are the rule
            logger.warning(
                "%s, line %d: %s continues no span, so it opens one. Ill-formed tags in all: %d.",
                *(self.path, self.numbers[strays[0]], values[strays[0]], len(strays)),
            )


def _holds_span_tags(counts: Counter[str]) -> bool:
    prefixed = sum(count for value, count in counts.items() if SPAN_TAG.match(value))
    outside = counts["O"] + (counts["0"] + counts["o"] + counts["_"] if prefixed else 0)
    return 2 * (prefixed + outside) > counts.total()


def _clean_spellings(tags: list[str]) -> dict[str, str]:
    """`b-per` is `B-PER`, unless a tag with a proper prefix spells the type another way."""
    proper = {tag[2:].upper(): tag[2:] for tag in tags if tag[0].isupper()}
    return {
        tag: tag
        if tag[0].isupper()
        else tag[:2].upper() + proper.get(tag[2:].upper(), tag[2:].upper())
        for tag in tags
    }
