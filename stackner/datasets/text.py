"""Unlabelled text for character language models, memory-mapped so that size is no limit."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from stackner.data import Dictionary
from stackner.errors import CorpusError, NotFoundError
from stackner.files import PathLike, files_under, open_text
from stackner.text.alphabet import Alphabet
from stackner.text.normalize import normalize

_CHUNK_CHARACTERS = 1 << 20
_SAMPLED_CHARACTERS, _MOST_CHARACTERS = 10_000_000, 4000
_MOST_HELD_OUT = 200_000


class TextCorpus:
    """`train`, `valid` and `test`: arrays of character indices, in the model's reading direction.

    `path` is a text file, plain or gzip; a folder of them; or a folder with `train/` (or
    `train.txt`), `valid.txt` and `test.txt`. Without `valid.txt`, the end of the training text is
    held out. Without `test.txt`, `test` is empty.
    """

    def __init__(
        self,
        path: PathLike,
        dictionary: Dictionary,
        forward: bool = True,
        character_level: bool = True,
        encoding: str = "utf-8",
    ) -> None:
        if not character_level:  # Flair's programs pass it
            raise ValueError("Language models read characters. Leave character_level at True.")
        self.dictionary = dictionary
        self.forward = forward
        files = _split_files(Path(path))
        alphabet = Alphabet(dictionary)
        train, valid, test = (_encode(files[name], alphabet, encoding) for name in files)
        if not files["valid"]:
            cut = len(train) - min(max(2, len(train) // 20), _MOST_HELD_OUT)
            train, valid = train[: max(cut, 0)], train[cut:]
        if min(len(train), len(valid)) < 2:
            raise CorpusError(f"{path} has too little text to train and validate on. Add more.")
        step = 1 if forward else -1
        self.train, self.valid, self.test = train[::step], valid[::step], test[::step]


def alphabet_of(path: PathLike, encoding: str = "utf-8") -> Dictionary:
    """The usual characters, and any others that are common in the text, whatever its script."""
    counts: Counter[str] = Counter()
    files = _split_files(Path(path))["train"]
    for file in files:
        with open_text(file, encoding) as text:
            counts.update(normalize(text.read(_SAMPLED_CHARACTERS // len(files) + 1)))
    common = [letter for letter, count in counts.most_common(_MOST_CHARACTERS) if count > 1]
    return Dictionary(items=[*Dictionary.load("chars"), *common])


def _split_files(path: Path) -> dict[str, list[Path]]:
    if not path.exists():
        raise NotFoundError(f"{path} does not exist. Give a text file or a folder of them.")
    splits: dict[str, list[Path]] = {"train": [], "valid": [], "test": []}
    if not path.is_dir():
        return splits | {"train": [path]}
    others: list[Path] = []
    for file in files_under(path):
        splits.get(file.relative_to(path).parts[0].split(".")[0].lower(), others).append(file)
    splits["train"] = splits["train"] or others
    return splits


def _encode(files: list[Path], alphabet: Alphabet, encoding: str) -> np.ndarray:
    with tempfile.TemporaryFile() as indices:
        for file in files:
            chunk = "\n"
            with open_text(file, encoding) as text:
                # Ending a chunk on a line keeps an accent with its letter.
                while more := text.read(_CHUNK_CHARACTERS) + text.readline(_CHUNK_CHARACTERS):
                    chunk = more
                    indices.write(alphabet.encode(normalize(chunk)).data)
            if not chunk.endswith("\n"):
                indices.write(alphabet.encode("\n").data)
        indices.flush()
        if not indices.tell():
            return np.zeros(0, alphabet.dtype)
        return np.memmap(indices, alphabet.dtype, mode="r")
