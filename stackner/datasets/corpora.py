"""Corpora made of a train, a dev and a test file in one folder."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from stackner.data import Corpus, Sentence
from stackner.datasets.classes import (
    ClassifiedText,
    classified_sentences,
    fasttext_lines,
    mapped_rows,
)
from stackner.datasets.columns import ColumnLayout, read_columns
from stackner.datasets.conllu import read_conllu
from stackner.datasets.job import ReadJob, sentences_of
from stackner.datasets.sanity import check_sanity
from stackner.errors import CorpusError, NotFoundError
from stackner.files import PathLike
from stackner.text.tokenizer import TokenizerChoice

_SPLIT_WORDS = {
    "train": ("train", "training"),
    "dev": ("dev", "testa", "valid", "validation", "val"),
    "test": ("test", "testb"),
}
# Flair's arguments that Corpus does not need.
_NOT_FOR_CORPUS = ("in_memory", "memory_mode", "tag_to_bioes", "every_sentence_is_independent")
# Flair's arguments that would change the result: the value that does not, and the alternative.
_REFUSED: dict[str, tuple[Any, str]] = {
    "banned_sentences": (None, "Filter `corpus.train` and the other lists"),
    "documents_as_sentences": (False, "Transformers read a sentence's context by themselves"),
    "default_whitespace_after": (1, "Use JSONL, which keeps the text as it was"),
    "split_multiwords": (True, "The syntactic words are read, since they carry the labels"),
    "filter_if_longer_than": (-1, "Filter `corpus.train` and the other lists"),
    "truncate_to_max_tokens": (-1, "Texts of any length are read whole"),
    "truncate_to_max_chars": (-1, "Texts of any length are read whole"),
    "max_tokens_per_doc": (-1, "Texts of any length are read whole"),
    "max_chars_per_doc": (-1, "Texts of any length are read whole"),
    "quotechar": ('"', "Save the file with double quotes"),
    "quoting": (0, "Bare quotes in tab-separated files are recognised"),
}


class _FolderCorpus(Corpus):
    """Files that are not named are found in the folder by `train`, `dev` and `test` in their names.

    `label_name_map` renames labels, and drops those that it maps to `O`.
    """

    def __init__(
        self,
        data_folder: PathLike,
        files: tuple[PathLike | None, ...],
        read: Callable[[Path], list[Sentence]],
        layer: str,
        sample_missing_splits: bool = True,
        label_name_map: Mapping[str, str] | None = None,
        autofind_splits: bool = True,
        check: bool = True,
        **options: Any,
    ) -> None:
        for name in options.keys() & _REFUSED.keys():
            neutral, alternative = _REFUSED[name]
            if options[name] != neutral:
                raise ValueError(f"stackner does not take {name}={options[name]!r}. {alternative}.")

        def read_split(path: Path) -> list[Sentence]:
            sentences = read(path)
            if check:
                check_sanity(sentences, layer)
            if options.get("every_sentence_is_independent"):
                for sentence in sentences:
                    sentence.context = None
            return _renamed(sentences, label_name_map) if label_name_map else sentences

        super().__init__(
            *_read_splits(data_folder, files, read_split, autofind_splits),
            sample_missing_splits,
            **{k: v for k, v in options.items() if k not in (*_NOT_FOR_CORPUS, *_REFUSED)},
        )


class ColumnCorpus(_FolderCorpus):
    """`column_format` maps column numbers to `"text"` and to layers: `{0: "text", 3: "ner"}`.

    Files that are not named are found in `data_folder` by `train`, `dev` and `test` in their names.
    `column_delimiter` is a regular expression. `label_name_map` renames labels.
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
        *,
        column_delimiter: str | None = None,
        document_separator_token: str | None = None,
        skip_first_line: bool = False,
        label_name_map: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        if column_delimiter == "|":  # as a regular expression, it would part every letter
            column_delimiter = re.escape(column_delimiter)
        layout = ColumnLayout(
            comment_symbol,
            column_delimiter,
            document_separator_token or "-DOCSTART-",
            skip_first_line,
        )
        super().__init__(
            data_folder,
            (train_file, dev_file, test_file),
            lambda path: read_columns(path, column_format, encoding, layout),
            "ner",
            sample_missing_splits,
            label_name_map,
            **options,
        )


class UniversalDependenciesCorpus(_FolderCorpus):
    """CoNLL-U files, with the layers `upos`, `pos`, `lemma`, `dependency` and one a feature."""

    def __init__(
        self,
        data_folder: PathLike,
        train_file: PathLike | None = None,
        test_file: PathLike | None = None,
        dev_file: PathLike | None = None,
        encoding: str = "utf-8",
        **options: Any,
    ) -> None:
        def read(path: Path) -> list[Sentence]:
            job = ReadJob(encoding=encoding)
            sentences = sentences_of(read_conllu(path, job, has_all_layers=True))
            job.finish(path, bool(sentences))
            return sentences

        super().__init__(data_folder, (train_file, dev_file, test_file), read, "ner", **options)


class ClassifiedTextsCorpus(_FolderCorpus):
    """Whole texts and their classes, which `texts_in` gives for each file."""

    def __init__(
        self,
        data_folder: PathLike,
        files: tuple[PathLike | None, ...],
        texts_in: Callable[[Path, ReadJob], Iterable[ClassifiedText]],
        label_type: str,
        encoding: str = "utf-8",
        tokenizer: TokenizerChoice = True,
        allow_examples_without_labels: bool = False,
        skip_labels: Collection[str] | None = None,
        no_class_label: str | None = None,
        **options: Any,
    ) -> None:
        def read(path: Path) -> list[Sentence]:
            job, skipped = ReadJob(label_type, encoding), set(skip_labels or ())
            texts = (text for text in texts_in(path, job) if skipped.isdisjoint(text.labels))
            sentences = classified_sentences(texts, job, tokenizer, allow_examples_without_labels)
            job.finish(path, bool(sentences))
            return _renamed(sentences, {no_class_label: "O"}) if no_class_label else sentences

        super().__init__(data_folder, files, read, label_type, **options)


class ClassificationCorpus(ClassifiedTextsCorpus):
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
        **options: Any,
    ) -> None:
        super().__init__(
            data_folder,
            (train_file, dev_file, test_file),
            fasttext_lines,
            label_type,
            encoding,
            allow_examples_without_labels=allow_examples_without_labels,
            sample_missing_splits=sample_missing_splits,
            **options,
        )


class CSVClassificationCorpus(ClassifiedTextsCorpus):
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
        **options: Any,
    ) -> None:
        super().__init__(
            data_folder,
            (train_file, dev_file, test_file),
            lambda path, job: mapped_rows(path, job, column_name_map, skip_header, delimiter),
            label_type,
            encoding,
            sample_missing_splits=sample_missing_splits,
            **options,
        )


class FlairDatapointDataset(list[Sentence]):
    """Flair's wrapper for sentences. A plain list does as well."""

    def __init__(self, datapoints: Sentence | Iterable[Sentence]) -> None:
        super().__init__([datapoints] if isinstance(datapoints, Sentence) else datapoints)

    @property
    def datapoints(self) -> list[Sentence]:
        return self

    def is_in_memory(self) -> bool:
        return True


SentenceDataset = FlairDatapointDataset  # its name in older releases of Flair


def _renamed(sentences: list[Sentence], new_names: Mapping[str, str]) -> list[Sentence]:
    for places in (places for sentence in sentences for places in sentence.layers.values()):
        for place, labels in list(places.items()):
            renamed = {new_names.get(value, value): score for value, score in labels}
            places[place] = tuple(label for label in renamed.items() if label[0] != "O")
            if not places[place]:
                del places[place]
    return sentences


def _read_splits(
    data_folder: PathLike,
    files: tuple[PathLike | None, ...],
    read: Callable[[Path], list[Sentence]],
    finds_splits: bool,
) -> tuple[list[Sentence], list[Sentence] | None, list[Sentence] | None]:
    folder = Path(data_folder)
    if not folder.is_dir():
        raise NotFoundError(f"{folder} is not a folder. Give the folder that holds the files.")
    named = dict(zip(_SPLIT_WORDS, files, strict=True))
    taken = {folder / name for name in named.values() if name is not None}
    paths = [None if name is None else folder / name for name in files]
    if finds_splits:
        paths = [
            path or _find_split(folder, split, taken)
            for path, split in zip(paths, named, strict=True)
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
        and file.suffix != ".log"  # a model may have been trained into the data's folder
        and any(part in words for part in re.split("[^a-z]+", file.name.lower()))
    ]
    # `train.txt` and `eng.train` win over `train_old.txt` and `train.txt.bak`.
    exact = [file for file in found if {file.stem.lower(), file.suffix[1:].lower()} & set(words)]
    candidates = exact or found
    if len(candidates) > 1:
        names = ", ".join(file.name for file in candidates)
        raise CorpusError(f"{folder} has several {split} files ({names}). Pass {split}_file.")
    return candidates[0] if candidates else None
