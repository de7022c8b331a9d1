"""Corpora made of a train, a dev and a test file in one folder."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from stackner.data import Corpus, Sentence
from stackner.datasets.classes import read_class_csv, read_fasttext
from stackner.datasets.columns import read_columns
from stackner.errors import CorpusError, NotFoundError
from stackner.files import PathLike

_SPLIT_WORDS = {
    "train": ("train", "training"),
    "dev": ("dev", "testa", "valid", "validation", "val"),
    "test": ("test", "testb"),
}


class ColumnCorpus(Corpus):
    """`column_format` maps column numbers to `"text"` and to layers: `{0: "text", 3: "ner"}`.

    Files that are not named are found in `data_folder` by `train`, `dev` and `test` in their names.
    """

    def __init__(
        self,
        data_folder: PathLike,
        column_format: Mapping[int, str],
        train_file: PathLike | None = None,
        test_file: PathLike | None = None,
        dev_file: PathLike | None = None,
        encoding: str = "utf-8",
        comment_symbol: str | None = "#",
        sample_missing_splits: bool = True,
    ) -> None:
        splits = _read_splits(
            data_folder,
            (train_file, dev_file, test_file),
            lambda path: read_columns(path, column_format, encoding, comment_symbol),
        )
        super().__init__(*splits, sample_missing_splits)


class CONLL_03(ColumnCorpus):
    """English CoNLL-03, with the layers `pos`, `np` and `ner`. Its licence keeps it from being
    downloaded: put `eng.train`, `eng.testa` and `eng.testb` in `base_path` or `base_path/conll_03`.
    """

    def __init__(self, base_path: PathLike) -> None:
        nested = Path(base_path) / "conll_03"
        columns = {0: "text", 1: "pos", 2: "np", 3: "ner"}
        super().__init__(nested if nested.is_dir() else base_path, columns)


class ClassificationCorpus(Corpus):
    """Files of fastText's lines: `__label__good A fine film.`"""

    def __init__(
        self,
        data_folder: PathLike,
        label_type: str = "class",
        train_file: PathLike | None = None,
        test_file: PathLike | None = None,
        dev_file: PathLike | None = None,
        encoding: str = "utf-8",
        allow_examples_without_labels: bool = False,
        sample_missing_splits: bool = True,
    ) -> None:
        splits = _read_splits(
            data_folder,
            (train_file, dev_file, test_file),
            lambda path: read_fasttext(path, label_type, encoding, allow_examples_without_labels),
        )
        super().__init__(*splits, sample_missing_splits)


class CSVClassificationCorpus(Corpus):
    """`column_name_map` is such as `{0: "text", 2: "label"}`; without it, the header is read."""

    def __init__(
        self,
        data_folder: PathLike,
        column_name_map: Mapping[int, str] | None = None,
        label_type: str = "class",
        train_file: PathLike | None = None,
        test_file: PathLike | None = None,
        dev_file: PathLike | None = None,
        skip_header: bool = False,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        sample_missing_splits: bool = True,
    ) -> None:
        layout = (column_name_map, skip_header, delimiter)
        files = (train_file, dev_file, test_file)
        splits = _read_splits(
            data_folder, files, lambda path: read_class_csv(path, label_type, encoding, *layout)
        )
        super().__init__(*splits, sample_missing_splits)


def _read_splits(
    data_folder: PathLike,
    files: tuple[PathLike | None, ...],
    read: Callable[[Path], list[Sentence]],
) -> tuple[list[Sentence], list[Sentence] | None, list[Sentence] | None]:
    folder = Path(data_folder)
    if not folder.is_dir():
        raise NotFoundError(f"{folder} is not a folder. Give the folder that holds the files.")
    named = dict(zip(_SPLIT_WORDS, files, strict=True))
    taken = {folder / name for name in named.values() if name is not None}
    paths = [
        _find_split(folder, split, taken) if name is None else folder / name
        for split, name in named.items()
    ]
    if paths[0] is None:
        raise NotFoundError(f"{folder} has no file with 'train' in its name. Pass train_file.")
    train, dev, test = (None if path is None else read(path) for path in paths)
    if not train:
        raise CorpusError(f"{paths[0]} has no sentences. Check that it is the right file.")
    return train, dev, test


def _find_split(folder: Path, split: str, taken: set[Path]) -> Path | None:
    words = _SPLIT_WORDS[split]
    found = [
        file
        for file in sorted(folder.iterdir())
        if file.is_file()
        and file not in taken
        and not file.name.startswith(".")
        and any(part in words for part in re.split("[^a-z]+", file.name.lower()))
    ]
    # `train.txt` and `eng.train` win over `train_old.txt` and `train.txt.bak`.
    exact = [file for file in found if {file.stem.lower(), file.suffix[1:].lower()} & set(words)]
    candidates = exact or found
    if len(candidates) > 1:
        names = ", ".join(file.name for file in candidates)
        raise CorpusError(f"{folder} has several {split} files ({names}). Pass {split}_file.")
    return candidates[0] if candidates else None
