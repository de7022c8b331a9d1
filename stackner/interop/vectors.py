"""Word vectors through gensim: its downloads and the file formats that it reads."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from stackner.errors import DownloadError, ModelError, NotFoundError
from stackner.files import open_text, require_file

_ALIASES = {"glove": "glove-wiki-gigaword-100", "en-glove": "glove-wiki-gigaword-100"}
_GENSIM_SUFFIXES = (".gensim", ".kv", ".model", ".wordvectors")


def read_vectors(source: Any) -> tuple[list[str], np.ndarray]:
    """Words and `[words, width]` vectors from a name, a path or gensim's `KeyedVectors`."""
    if isinstance(source, str | os.PathLike):
        is_name = isinstance(source, str) and not Path(source).is_file() and Path(source).stem == source
        source = _read_file(_download(source) if is_name else require_file(source))
    keyed = getattr(source, "wv", source)
    if not hasattr(keyed, "index_to_key"):
        raise TypeError(f"Expected a name, a path or KeyedVectors, not {type(source).__name__}.")
    return [str(word) for word in keyed.index_to_key if word is not None], keyed.vectors[
        [index for index, word in enumerate(keyed.index_to_key) if word is not None]
    ]


def _download(name: str) -> Path:
    from gensim import downloader

    name = _ALIASES.get(name, name)
    cached = Path(downloader.BASE_DIR) / name / f"{name}.gz"
    if cached.is_file():
        return cached
    try:
        Path(downloader.BASE_DIR).mkdir(parents=True, exist_ok=True)
        names = downloader.info()["models"]
        if name in names:
            with contextlib.redirect_stdout(sys.stderr):  # gensim's progress bar
                return Path(downloader.load(name, return_path=True))
    except Exception as error:  # gensim reports a wrong checksum as a bare Exception
        raise DownloadError(
            f"Could not download the word vectors {name!r} ({error}). Check the connection and "
            "try again, or pass the path of a vector file."
        ) from error
    raise NotFoundError(
        f"{name!r} is neither a file nor known word vectors. Use a path, glove, or one of: "
        f"{', '.join(known for known in names if not known.startswith('__'))}."
    )


def _read_file(path: Path) -> Any:
    from gensim.models import KeyedVectors
    from gensim.utils import SaveLoad

    try:
        if path.suffix in _GENSIM_SUFFIXES:
            return SaveLoad.load(str(path))
        if ".bin" in path.suffixes or "word2vec-google-news" in path.name:
            return KeyedVectors.load_word2vec_format(str(path), binary=True)
        return _read_text(path)
    except (ValueError, EOFError) as error:
        raise ModelError(f"{path} cannot be read as word vectors: {error}") from error
