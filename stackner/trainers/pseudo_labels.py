"""A teacher's labels for plain text, kept on disk in small files."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from stackner.data import Document, Sentence
from stackner.data.splits import wording
from stackner.errors import CorpusError
from stackner.models import Classifier
from stackner.storage.store import read_file, write_file
from stackner.trainers.examples import Example
from stackner.trainers.process_group import ProcessGroup
from stackner.trainers.teacher import Teacher

_TOKENS_PER_FILE = 20_000
# A part of an epoch mixes this many files, from anywhere in the text.
_FILES_PER_PART = 16
_HELD_OUT_SHARE = 0.1  # of all the text, and at most about one file


class PseudoLabels:
    """The labelled text as the student's examples, a part of an epoch at a time.

    Each file is named after the teacher and all that it read, so those that an earlier run wrote
    are reused, and none is ever stale.
    """

    def __init__(
        self,
        teacher: Teacher,
        student: Classifier,
        texts: Iterable[str | Sentence],
        folder: Path,
        seed: int,
        group: ProcessGroup,
    ) -> None:
        self._teacher, self._student, self._seed, self._group = teacher, student, seed, group
        self._files = group.from_leader(lambda: self._label(texts, folder))
        self._held_out: set[str] = set()
        self.label_names = teacher.label_names
        self.parts = math.ceil(len(self._files) / _FILES_PER_PART)

    def _label(self, texts: Iterable[str | Sentence], folder: Path) -> list[Path]:
        identity, files = self._teacher.identity(), []
        with tqdm(desc="Teacher", unit=" tokens", unit_scale=True, disable=None) as bar:
            for sentences in self._chunks(texts):
                description = {
                    "words": [sentence.words for sentence in sentences],
                    "layers": list(map(self._token_layers, sentences)),
                }
                settings = [
                    (each.text, each.context and each.context.position) for each in sentences
                ]
                digest = hashlib.sha256(json.dumps([identity, description, settings]).encode())
                files.append(folder / f"{digest.hexdigest()[:24]}.safetensors")
                if not files[-1].exists():
                    rows = torch.from_numpy(self._teacher.label(sentences))
                    write_file(files[-1], "teacher's labels", description, {"rows": rows})
                bar.update(sum(map(len, sentences)))
        if not files:
            raise CorpusError("There is no text for the teacher to label. Check `texts`.")
        return files

    def _chunks(self, texts: Iterable[str | Sentence]) -> Iterator[list[Sentence]]:
        reading = (
            self._student.splits_sentences,
            getattr(self._student, "tokenization", "conll"),
        )
        chunk: list[Sentence] = []
        size = 0
        for text in texts:
            for sentence in (
                [text] if isinstance(text, Sentence) else Document(text, *reading).sentences
            ):
                # A cut inside a passage would have the teacher read that passage twice.
                if size >= _TOKENS_PER_FILE and not (
                    sentence.context and sentence.context.position
                ):
                    yield chunk
                    chunk, size = [], 0
                if sentence.words:
                    chunk.append(sentence)
                    size += len(sentence)
        if chunk:
            yield chunk

    def _token_layers(self, sentence: Sentence) -> dict[str, list[Any]]:
        """The labels that embeddings may read, such as parts of speech."""
        return {
            name: [pair for pair in places.items() if isinstance(pair[0], int)]
            for name, places in sentence.layers.items()
            if name != self._student.label_type
        }

    def _read(self, file: Path) -> list[Example]:
        """Each sentence with the teacher's rows."""
        _, description, tensors = self._group.from_leader(lambda: read_file(file))
        sentences = list(map(Sentence, description["words"]))
        for sentence, layers in zip(sentences, description["layers"], strict=True):
            for name, places in layers.items():
                sentence.layers[name] = {at: tuple(map(tuple, labels)) for at, labels in places}
        sizes = [len(each) if self._teacher.splits_sentences else 1 for each in sentences]
        rows = np.split(np.asarray(tensors["rows"]), np.cumsum(sizes)[:-1])
        return list(zip(sentences, rows, strict=True))

    def hold_out(self) -> list[Sentence]:
        """Take some sentences out of training, with the teacher's labels as their gold ones."""
        top = [example for file in self._files[:2] for example in self._read(file)]
        share = min(_HELD_OUT_SHARE * len(self._files), 1) / min(len(self._files), 2)
        chosen = top[: int(share * len(top))]
        wordings = {wording(sentence) for sentence, _ in chosen}  # their repeats go too
        if 3 * sum(wording(sentence) in wordings for sentence, _ in top) > 2 * len(top):
            return []  # the text is a few lines over and over
        self._held_out, sentences = wordings, [sentence for sentence, _ in chosen]
        self._teacher.annotate(sentences, [rows for _, rows in chosen], self._student.label_type)
        return sentences

    def read(self, epoch: int, part: int) -> list[Example]:
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._files))
        return [
            (sentence, self._teacher.target(self._student, rows))
            for index in order[part :: self.parts]
            for sentence, rows in self._read(self._files[index])
            if wording(sentence) not in self._held_out
        ]
