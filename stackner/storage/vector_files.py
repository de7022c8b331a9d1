"""Word vectors: published ones, and the text, binary and gensim files that people have."""

import bz2
import gzip
import os
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from stackner.errors import ModelError
from stackner.files import open_text, require_file
from stackner.storage.binary_vectors import (
    FASTTEXT_MAGIC,
    Vectors,
    read_fasttext,
    read_word2vec,
    with_ngrams,
)
from stackner.storage.downloads import fetch_vectors
from stackner.storage.pickles import MALFORMED, InertUnpickler, Record, as_array

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


def read_vectors(source: Any) -> Vectors:
    """Words and `[words, width]` vectors from a name, a path or gensim's `KeyedVectors`."""
    if not isinstance(source, str | os.PathLike):
        return _from_keyed_vectors(source)
    path = Path(source)
    is_name = isinstance(source, str) and path.stem == source and not path.is_file()
    path = fetch_vectors(str(source)) if is_name else require_file(path)
    try:
        with _DECOMPRESSORS.get(path.suffix, open)(path, "rb") as stream:
            start = stream.read(4)
            stream.seek(0)
            if start[:1] == pickle.PROTO:
                return from_gensim_record(InertUnpickler(stream).load(), path)
            if start == FASTTEXT_MAGIC:
                return read_fasttext(stream)
            if ".bin" in path.suffixes or path.name.startswith("word2vec-"):
                return read_word2vec(stream)
    except (*MALFORMED, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile) as error:
        raise ModelError(f"{path} is not a whole vector file ({error}). Fetch it again.") from error
    return _read_text(path)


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
    return words, with_ngrams(words, own, ngrams, range(state["min_n"], state["max_n"] + 1))


def _read_text(path: Path) -> Vectors:
    """GloVe or word2vec text. A word may hold spaces."""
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
