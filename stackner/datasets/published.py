"""Published corpora by Flair's names. Those that may be shared are downloaded once."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from stackner.data.sentence import Source
from stackner.datasets.classes import ClassifiedText
from stackner.datasets.corpora import (
    ClassifiedTextsCorpus,
    ColumnCorpus,
    UniversalDependenciesCorpus,
)
from stackner.datasets.job import ReadJob
from stackner.datasets.lines import numbered_lines
from stackner.errors import NotFoundError
from stackner.fetching import cache_folder, cached_file
from stackner.files import PathLike, open_text
from stackner.text.tokenizer import TokenizerChoice

UD_URL = "https://raw.githubusercontent.com/UniversalDependencies"
WNUT_URL = "https://noisy-text.github.io/2017/files"
TREC_URL = "https://cogcomp.seas.upenn.edu/Data/QA/QC"


def _folder(base_path: PathLike | None, name: str, url: str, files: Sequence[str]) -> Path:
    """`base_path/name` or `base_path` if it holds the files, and otherwise the cache."""
    for folder in () if base_path is None else (Path(base_path) / name, Path(base_path)):
        if all((folder / file).is_file() for file in files):
            return folder
    return [cached_file(f"{url}/{file}", f"datasets/{name}/{file}") for file in files][0].parent


class CONLL_03(ColumnCorpus):
    """English CoNLL-03, with the layers `pos`, `np` and `ner`. Its licence keeps it from being
    downloaded: put `eng.train`, `eng.testa` and `eng.testb` in `base_path` or `base_path/conll_03`.
    Without `base_path`, they are looked for in `datasets/conll_03` in stackner's cache.
    """

    def __init__(
        self,
        base_path: PathLike | None = None,
        column_format: Mapping[int, str] | None = None,
        **options: Any,
    ) -> None:
        folder = Path(cache_folder() / "datasets" if base_path is None else base_path) / "conll_03"
        if base_path is None and not folder.is_dir():
            raise NotFoundError(
                "CoNLL-03's licence keeps it from being downloaded. Put eng.train, eng.testa and "
                f"eng.testb in {folder}, or pass their folder. WNUT_17() downloads itself."
            )
        columns = column_format or {0: "text", 1: "pos", 2: "np", 3: "ner"}
        super().__init__(folder if folder.is_dir() else folder.parent, columns, **options)


class WNUT_17(ColumnCorpus):
    """Rare names in social media (Derczynski et al. 2017, CC BY 4.0), in the layer `ner`."""

    def __init__(self, base_path: PathLike | None = None, **options: Any) -> None:
        files = ("wnut17train.conll", "emerging.test.annotated", "emerging.dev.conll")
        folder = _folder(base_path, "wnut_17", WNUT_URL, files)
        super().__init__(folder, {0: "text", 1: "ner"}, *files, comment_symbol=None, **options)


class _Treebank(UniversalDependenciesCorpus):
    _repository: str
    _prefix: str

    def __init__(
        self, base_path: PathLike | None = None, *, revision: str = "master", **options: Any
    ) -> None:
        files = [f"{self._prefix}-ud-{split}.conllu" for split in ("train", "test", "dev")]
        name = type(self).__name__.lower() + ("" if revision == "master" else f"-{revision}")
        folder = _folder(base_path, name, f"{UD_URL}/{self._repository}/{revision}", files)
        super().__init__(folder, *files, **options)


class UD_ENGLISH(_Treebank):
    """The English Web Treebank of Universal Dependencies."""

    _repository, _prefix = "UD_English-EWT", "en_ewt"


class UD_GERMAN(_Treebank):
    """The German GSD treebank of Universal Dependencies."""

    _repository, _prefix = "UD_German-GSD", "de_gsd"


class UD_DUTCH(_Treebank):
    """The Dutch Alpino treebank of Universal Dependencies."""

    _repository, _prefix = "UD_Dutch-Alpino", "nl_alpino"


class TREC_6(ClassifiedTextsCorpus):
    """Questions of six kinds (Li and Roth 2002), in the layer `question_class`."""

    def __init__(
        self, base_path: PathLike | None = None, tokenizer: TokenizerChoice = False, **options: Any
    ) -> None:
        train, test = "train_5500.label", "TREC_10.label"
        folder = _folder(base_path, "trec_6", TREC_URL, (train, test))
        files = (train, None, test)
        super().__init__(
            folder, files, _questions, "question_class", "latin-1", tokenizer, **options
        )


def _questions(path: Path, job: ReadJob) -> Iterator[ClassifiedText]:
    """Lines such as `LOC:city Where is the Louvre ?`"""
    with open_text(path, job.encoding) as stream:
        for number, line in numbered_lines(stream, path, job.report):
            label, _, text = line.strip().partition(" ")
            if label:
                yield ClassifiedText(text, [label.split(":")[0]], Source(str(path), number))
