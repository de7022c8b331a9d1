"""Rows of tokens and tags, from any kind of file, as labelled sentences."""

import logging
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NoReturn

from stackner.data import Sentence
from stackner.data.context import link_documents
from stackner.data.sentence import Source
from stackner.datasets.job import ReadJob
from stackner.datasets.tags import is_span_tag, is_tag, span_tags
from stackner.errors import CorpusError
from stackner.files import PathLike
from stackner.schemes import parse_tag, tags_to_spans

logger = logging.getLogger("stackner")

_CHUNK_LAYERS = ("np", "chunk")
_PART_OF_SPEECH_LAYERS = ("pos", "upos", "xpos")


class TokenTable:
    """Token rows, all of one width, with the line that each came from."""

    def __init__(self, path: PathLike, job: ReadJob, width: int = 0) -> None:
        self.path = str(path)
        self.job = job
        self.width = width
        self.rows: list[tuple[str, ...]] = []
        self.numbers: list[int] = []
        self.bounds: list[tuple[int, int]] = []
        self.starts_document: list[bool] = []
        self._bad_sentences: set[int] = set()

    def add_sentence(
        self, rows: Iterable[Sequence[str]], numbers: Iterable[int], starts_document: bool = False
    ) -> bool:
        """Whether it was added. One with a row of another width is reported instead."""
        first = len(self.rows)
        self.rows += map(tuple, rows)  # the garbage collector skips tuples
        self.numbers += numbers
        ragged = [at for at in range(first, len(self.rows)) if len(self.rows[at]) != self.width]
        for index in ragged:
            self.job.report(
                f"{self._place(index)}: it has {len(self.rows[index])} columns where other rows "
                f"have {self.width}. Add what is missing; a value that holds the separator needs "
                "tabs or quotes."
            )
        if ragged:
            del self.rows[first:], self.numbers[first:]
            return False
        self.bounds.append((first, len(self.rows)))
        self.starts_document.append(starts_document)
        return True

    def column(self, column: int) -> list[str]:
        values = [row[column] for row in self.rows]
        if "" in values:
            for index in (index for index, value in enumerate(values) if not value):
                self.reject(index, f"column {column} is empty. Fill it in")
        if all(len(value) > 2 and value[0] == value[-1] == '"' for value in values):
            return [value[1:-1].replace('""', '"') for value in values]  # a spreadsheet's export
        return values

    def reject(self, row: int, problem: str) -> None:
        """Report a row, and leave out its sentence."""
        self.job.report(f"{self._place(row)}: {problem}.")
        self._bad_sentences.add(bisect_right(self.bounds, row, key=lambda bound: bound[0]) - 1)

    def _refuse(self, problem: str) -> NoReturn:
        raise CorpusError(f"{self._place(0)}: {problem}.")

    def _place(self, row: int) -> str:
        return f"{self.path}, line {self.numbers[row]} ({' '.join(self.rows[row])[:80]!r})"

    def sentences(self, columns: Mapping[int, str]) -> list[Sentence]:
        """`columns` maps one column to `"text"`, and others to the names of label layers."""
        if not self.rows:
            return []
        (text_column,) = [column for column, name in columns.items() if name == "text"]
        words = self.column(text_column)
        if all(map(is_tag, words)) and len(set(words)) > 1:
            self._refuse(f"column {text_column} holds tags, not words. Mend the column map")
        return self.labelled([Sentence(words[first:stop]) for first, stop in self.bounds], columns)

    def labelled(self, sentences: list[Sentence], columns: Mapping[int, str]) -> list[Sentence]:
        """`sentences`, one for each that was added, with their labels and without the bad ones."""
        for column, layer in columns.items():
            if layer != "text" and self.rows:
                self._add_layer(sentences, column, layer)
        kept, starts_document = [], False
        for index, sentence in enumerate(sentences):
            starts_document |= self.starts_document[index]
            if index not in self._bad_sentences:
                line = self.numbers[self.bounds[index][0]]
                sentence.source = sentence.source or Source(self.path, line)
                sentence.starts_document, starts_document = starts_document, False
                kept.append(sentence)
        return link_documents(kept)

    def find_columns(self) -> dict[int, str]:
        """Which column holds the words, and which the tags of the wanted layer."""
        if not self.rows:
            return {}
        layer = self.job.layer
        columns = [[row[index].strip('"') for row in self.rows] for index in range(self.width)]
        counts = [Counter(values) for values in columns]
        tagged = [index for index in range(self.width) if _holds_span_tags(counts[index])]
        plain = [index for index in range(self.width) if index not in tagged]
        while len(plain) > 1 and len(plain + tagged) > 2 and self._is_numbering(columns[plain[0]]):
            del plain[0]
        if not plain or self.width < 2:
            self._refuse("the file needs a column of words and one of tags. Check its separator")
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
            names.sort(key=lambda index: not any(map(is_span_tag, counts[index])))
            bare = sorted(others, key=lambda index: ("O" not in counts[index], -index))
            choices = names or tagged or bare
        if not choices:
            self._refuse(f"no column holds {layer!r} tags. Check label_type")
        return {plain[0]: "text", choices[0]: layer}

    def _is_numbering(self, values: list[str]) -> bool:
        """Whether a column counts tokens, or names their sentence."""
        runs = [values[first:stop] for first, stop in self.bounds]
        steps = [pair for run in runs for pair in pairwise(run)]
        return bool(steps) and (
            all(a == b for a, b in steps)
            or all(a.isdecimal() and b.isdecimal() and len(b) < 12 for a, b in steps)
        )

    def _named(self, values: list[str], layer: str) -> list[str]:
        """Tags that are numbers, by their names."""
        names = {str(number): name for number, name in enumerate(self.job.tag_names or ())}
        numbers = set(values) - {""}
        if not (names or layer == "ner") or not all(map(str.isdecimal, numbers)):
            return values
        if not numbers <= names.keys():
            self._refuse(
                "the tags are numbers. Give a name for each, in order, with `tag_names` "
                "(--tag-names), such as O,B-PER,I-PER"
            )
        return [names.get(value, value) for value in values]

    def _add_layer(self, sentences: list[Sentence], column: int, layer: str) -> None:
        values = self._named(self.column(column), layer)
        counts = Counter(values)
        del counts[""]
        if (clean := span_tags(counts, are_names=layer == "ner")) is None:
            shared = {value: ((value, 1.0),) for value in counts if value not in ("O", "_")}
            for sentence, (first, stop) in zip(sentences, self.bounds, strict=True):
                tags = enumerate(values[first:stop])
                sentence.layers[layer] = {at: shared[tag] for at, tag in tags if tag in shared}
            return
        if odd := counts.keys() - clean.keys():
            usual = next((value for value, tag in clean.items() if tag != "O"), "B-PER")
            for index in (index for index, value in enumerate(values) if value in odd):
                self.reject(
                    index,
                    f"{values[index]!r} is not a span tag. Write the letter O, or a tag such as "
                    + usual,
                )
        values, strays, opened = [clean.get(value, "O") for value in values], [], 0
        for sentence, (first, stop) in zip(sentences, self.bounds, strict=True):
            places = sentence.layers.setdefault(layer, {})
            for start, end, kind in tags_to_spans(values[first:stop]):
                places[start, end] = (*places.get((start, end), ()), (kind, 1.0))
                if parse_tag(values[first + start])[0] in "IE":
                    strays.append(first + start)
                else:
                    opened += 1
        if 0 < len(strays) < opened and not odd:  # in IOB1 and IO, they are the rule
            logger.warning(
                "%s, line %d: %s continues no span, so it opens one. Ill-formed tags in all: %d.",
                *(self.path, self.numbers[strays[0]], values[strays[0]], len(strays)),
            )


def _holds_span_tags(counts: Counter[str]) -> bool:
    tags = sum(count for value, count in counts.items() if is_span_tag(value))
    outside = counts["O"] + (counts["0"] + counts["o"] + counts["_"] if tags else 0)
    # Words such as `I` look like tags too, but not every word does.
    return 2 * (tags + outside) > counts.total() and (
        bool(outside) or any(len(value) > 2 and is_span_tag(value) for value in counts)
    )
