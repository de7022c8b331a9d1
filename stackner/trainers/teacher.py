"""A teacher's probabilities for unlabelled text, kept on disk in small files."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from stackner.data import Document, Sentence
from stackner.errors import CorpusError
from stackner.models import Classifier
from stackner.storage.store import fingerprint, read_file, write_file
from stackner.trainers.examples import Example

_TOKENS_PER_FILE = 20_000
# A part of an epoch mixes this many files, from anywhere in the text.
_FILES_PER_PART = 16
_HELD_OUT_SHARE = 0.1  # of all the text, and at most one file


def label_texts(teacher: Classifier, texts: Iterable[str | Sentence], folder: Path) -> list[Path]:
    """The files that hold the labelled text. Each is named after the teacher and its sentences,
    so those that an earlier run wrote are reused, and none is ever stale.
    """
    identity, files = fingerprint(teacher), []
    with tqdm(desc="Teacher", unit=" tokens", unit_scale=True, disable=None) as bar:
        for sentences in _chunks(texts, teacher.splits_sentences):
            words = [sentence.words for sentence in sentences]
            digest = hashlib.sha256(json.dumps([identity, words]).encode()).hexdigest()
            files.append(folder / f"{digest[:24]}.safetensors")
            if not files[-1].exists():
                rows = np.concatenate(
                    [each.distributions for each in teacher.predictions(sentences)]
                )
                tensors = {"probabilities": torch.from_numpy(rows).half()}
                write_file(files[-1], "teacher's labels", {"words": words}, tensors)
            bar.update(sum(map(len, words)))
    if not files:
        raise CorpusError("There is no text for the teacher to label. Check `texts`.")
    return files


def _chunks(texts: Iterable[str | Sentence], split: bool) -> Iterator[list[Sentence]]:
    chunk: list[Sentence] = []
    size = 0
    for text in texts:
        for sentence in [text] if isinstance(text, Sentence) else Document(text, split).sentences:
            # A cut inside a passage would have the teacher read that passage twice.
            if size >= _TOKENS_PER_FILE and not (sentence.context and sentence.context.position):
                yield chunk
                chunk, size = [], 0
            if sentence.words:
                chunk.append(sentence)
                size += len(sentence)
    if chunk:
        yield chunk


class Lessons:
    """The labelled text as the student's examples, a part of an epoch at a time."""

    def __init__(
        self, files: list[Path], teacher: Classifier, student: Classifier, seed: int
    ) -> None:
        self._files, self._teacher, self._student, self._seed = files, teacher, student, seed
        self._held_out = 0
        self.parts = math.ceil(len(files) / _FILES_PER_PART)

    def hold_out(self) -> list[Sentence]:
        """Take some sentences out of the lessons, with the teacher's labels as their gold ones."""
        words = read_file(self._files[0])[1]["words"]
        self._held_out = int(len(words) * min(1, _HELD_OUT_SHARE * len(self._files)))
        sentences = list(map(Sentence, words[: self._held_out]))
        self._teacher.predict(sentences, label_name=self._student.label_type)
        return sentences

    def read(self, epoch: int, part: int) -> list[Example]:
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._files))
        examples = []
        for index in order[part :: self.parts]:
            _, description, tensors = read_file(self._files[index])
            rows, start = tensors["probabilities"].float().numpy(), 0
            for position, words in enumerate(description["words"]):
                stop = start + (len(words) if self._teacher.splits_sentences else 1)
                if index or position >= self._held_out:
                    target = self._student.target_from(self._teacher, rows[start:stop])
                    examples.append((Sentence(words), target))
                start = stop
        return examples
