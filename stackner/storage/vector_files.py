"""Word vectors: gensim's downloads, and the text, binary and gensim files that people have."""

import bz2
import contextlib
import gzip
import os
import pickle
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from stackner.errors import DownloadError, ModelError, NotFoundError
from stackner.extras import import_extra
from stackner.files import open_text, require_file
from stackner.storage.downloads import fetch_flair_vectors
from stackner.storage.pickles import MALFORMED, InertUnpickler, Record, as_array

Vectors = tuple[list[str], np.ndarray]

_ALIASES = {"glove": "glove-wiki-gigaword-100", "en-glove": "glove-wiki-gigaword-100"}
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"


def read_vectors(source: Any) -> Vectors:
    """Words and `[words, width]` vectors from a name, a path or gensim's `KeyedVectors`."""
    if not isinstance(source, str | os.PathLike):
        return _from_keyed_vectors(source)
    path = Path(source)
    is_name = isinstance(source, str) and path.stem == source and not path.is_file()
    path = _download(str(source)) if is_name else require_file(path)
    try:
        with _DECOMPRESSORS.get(path.suffix, open)(path, "rb") as stream:
            start = stream.read(4)
            if start[:1] == pickle.PROTO:
                stream.seek(0)
                return from_gensim_record(InertUnpickler(stream).load(), path)
        if start == _FASTTEXT_MAGIC:
            return _from_keyed_vectors(_gensim("models.fasttext").load_facebook_vectors(str(path)))
        if ".bin" in path.suffixes or path.name.startswith("word2vec-"):
            keyed = _gensim("models").KeyedVectors.load_word2vec_format(str(path), binary=True)
            return _from_keyed_vectors(keyed)
    except (*MALFORMED, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile) as error:
        raise ModelError(f"{path} is not a whole vector file ({error}). Fetch it again.") from error
    return _read_text(path)


def _gensim(module: str) -> Any:
    return import_extra(f"gensim.{module}", "gensim", "Downloading or reading binary word vectors")


def _from_keyed_vectors(source: Any) -> Vectors:
    keyed = getattr(source, "wv", source)
    if not hasattr(keyed, "index_to_key"):
        raise TypeError(f"Expected a name, a path or KeyedVectors, not {type(source).__name__}.")
    rows = list(keyed.key_to_index.values())  # gensim may hold spare rows
    return [str(word) for word in keyed.key_to_index], keyed.vectors[rows]


def from_gensim_record(record: Record, path: Path) -> Vectors:
    """From a pickled gensim 3 or 4 object, whose large arrays may lie in files beside `path`."""
    state, prefix = record.state, path.name
    if "wv" in state:  # a whole Word2Vec or FastText model
        state, prefix = state["wv"].state, f"{prefix}.wv"
    words = state.get("index_to_key") or state["index2word"]

    def array(name: str) -> np.ndarray | None:
        if state.get(name) is not None or name not in state.get("__numpys", ()):
            return as_array(state.get(name))
        if path.suffix not in _DECOMPRESSORS:
            return np.load(require_file(path.with_name(f"{prefix}.{name}.npy")))
        with np.load(require_file(path.with_name(f"{prefix}.{name}.npz"))) as archive:
            return archive["val"]

    for name in ("vectors", "syn0"):  # the second before gensim 3.3
        if (vectors := array(name)) is not None:
            return words, vectors[: len(words)]
    # A FastText model is saved without its vectors: each is the mean of a word's and its n-grams'.
    own, ngrams = array("vectors_vocab"), array("vectors_ngrams")
    if own is None or ngrams is None:
        raise ValueError("it holds no vectors")
    hashes = _gensim("models.fasttext").ft_ngram_hashes
    sizes = state["min_n"], state["max_n"], len(ngrams)
    buckets: Any = (hashes(word, *sizes) if len(ngrams) else [] for word in words)
    means = [(own[row] + ngrams[at].sum(0)) / (len(at) + 1) for row, at in enumerate(buckets)]
    return words, np.array(means)


def _download(name: str) -> Path:
    if fetched := fetch_flair_vectors(name):
        return fetched
    downloader, name = _gensim("downloader"), _ALIASES.get(name, name)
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
            f"{name!r} is not a file, and could not be downloaded as word vectors ({error}). "
            "Check the name and the connection, or pass the path of a vector file."
        ) from error
    raise NotFoundError(
        f"{name!r} is neither a file nor known word vectors. Use a path, glove, or one of: "
        f"{', '.join(known for known in names if not known.startswith('__'))}."
    )


def _read_text(path: Path) -> Vectors:
    """GloVe or word2vec text. gensim's reader names no line, and fails on words with spaces."""
    words: list[str] = []
    rows: list[np.ndarray] = []
    promised, width = None, 0
    with open_text(path) as lines:
        for number, line in enumerate(lines, 1):
            fields = [field for field in line.rstrip("\n").replace("\t", " ").split(" ") if field]
            if not fields:
                continue
            if not width and len(fields) == 2 and "".join(fields).isdecimal():
                promised, width = map(int, fields)
                continue
            width = width or len(fields) - 1
            try:
                row = np.array(fields[-width:], np.float32)
                has_spare_number = len(fields) > width + 1 and _is_decimal(fields[-width - 1])
                if len(fields) <= width or has_spare_number or not np.isfinite(row).all():
                    raise ValueError
            except ValueError:
                raise ModelError(
                    f"{path}, line {number}: expected a word and {width or 'its'} numbers, "
                    "separated by spaces. Mend the line, or fetch the file again."
                ) from None
            words.append(" ".join(fields[:-width]))
            rows.append(row)
    if not words or promised not in (None, len(words)):
        raise ModelError(
            f"{path} has {len(words)} vectors where {promised or 'some'} should be. Fetch it again."
        )
    return words, np.stack(rows)


def _is_decimal(field: str) -> bool:
    return "." in field and field.lstrip("-").replace(".", "", 1).isdecimal()
