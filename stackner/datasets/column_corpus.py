"""Corpora made of column files in one folder."""

import re
from collections.abc import Mapping
from pathlib import Path

from stackner.data import Corpus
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
        folder = Path(data_folder)
        if not folder.is_dir():
            raise NotFoundError(f"{folder} is not a folder. Give the folder that holds the files.")
        named = {"train": train_file, "dev": dev_file, "test": test_file}
        taken = {folder / name for name in named.values() if name is not None}
        paths = [
            _find_split(folder, split, taken) if name is None else folder / name
            for split, name in named.items()
        ]
        if paths[0] is None:
            raise NotFoundError(f"{folder} has no file with 'train' in its name. Pass train_file.")
        train, dev, test = (
            None if path is None else read_columns(path, column_format, encoding, comment_symbol)
            for path in paths
        )
        if not train:
            raise CorpusError(f"{paths[0]} has no sentences. Check that it is the right file.")
        super().__init__(train, dev, test, sample_missing_splits)


class CONLL_03(ColumnCorpus):
    """English CoNLL-03, with the layers `pos`, `np` and `ner`. Its licence keeps it from being
    downloaded: put `eng.train`, `eng.testa` and `eng.testb` in `base_path` or `base_path/conll_03`.
    """

    def __init__(self, base_path: PathLike) -> None:
        nested = Path(base_path) / "conll_03"
        columns = {0: "text", 1: "pos", 2: "np", 3: "ner"}
        super().__init__(nested if nested.is_dir() else base_path, columns)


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
