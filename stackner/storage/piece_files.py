"""The word pieces of a hub encoder, and their input vectors, read without running the encoder."""

import json
import re
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from stackner.errors import ModelError
from stackner.storage.downloads import weight_files
from stackner.storage.pickles import MALFORMED
from stackner.storage.torch_files import read_torch_file

# What the families of models call their table of input vectors.
_TABLE = re.compile(r"(^|\.)(word_embeddings?|tok_embeddings|embed_tokens|wte|shared)\.weight$")
# The marks of a piece inside a word (WordPiece), or of the space before one.
_MARKS = {"##": "wordpiece", "Ġ": "bytes", "▁": "sentencepiece"}
# A byte-level vocabulary writes the bytes that do not print as the characters from U+0100 on.
_UNPRINTED_BYTES = dict(enumerate([*range(0x21), *range(0x7F, 0xA1), 0xAD], 0x100))


def read_pieces(folder: Path) -> tuple[str, list[str], np.ndarray]:
    """The kind of vocabulary, its pieces and their `[pieces, width]` vectors.

    Whatever the kind, a piece that begins a word comes back with a space before it.
    """
    try:
        rows, table = _vocabulary(folder), _table(folder)
        vectors = table[list(rows.values())]
    except ModelError:
        raise
    except (*MALFORMED, OSError, SafetensorError) as error:
        raise ModelError(f"{folder} is not a whole model ({error!r}). Fetch it again.") from error
    counts = {mark: sum(piece.startswith(mark) for piece in rows) for mark in _MARKS}
    mark = max(counts, key=counts.__getitem__)
    if counts[mark] < len(rows) / 50:
        raise ModelError(
            f"{folder} has no WordPiece, byte-level BPE or SentencePiece vocabulary. Use another "
            "model, such as google-bert/bert-base-multilingual-cased."
        )
    if mark == "##":
        pieces = [piece[2:] if piece.startswith(mark) else f" {piece}" for piece in rows]
    else:
        spelling = _UNPRINTED_BYTES if mark == "Ġ" else {ord(mark): ord(" ")}
        pieces = [piece.translate(spelling) for piece in rows]
    return _MARKS[mark], pieces, vectors


def _vocabulary(folder: Path) -> dict[str, int]:
    if (file := folder / "tokenizer.json").is_file():
        listed = json.loads(file.read_bytes())["model"]["vocab"]
        return listed if isinstance(listed, dict) else {p: row for row, (p, _) in enumerate(listed)}
    if (file := folder / "vocab.json").is_file():
        return json.loads(file.read_bytes())
    if (file := folder / "vocab.txt").is_file():
        lines = file.read_text(encoding="utf-8-sig").rstrip("\n").split("\n")
        return {piece: row for row, piece in enumerate(lines)}
    raise ModelError(
        f"{folder} has no tokenizer.json, vocab.json or vocab.txt. Load its tokenizer in "
        "transformers and call save_pretrained, which writes the first."
    )


def _table(folder: Path) -> np.ndarray:
    for file in weight_files(folder):
        if file.suffix == ".safetensors":
            with safe_open(file, "pt") as tensors:  # numpy has no bfloat16
                for name in filter(_TABLE.search, tensors.keys()):
                    return tensors.get_tensor(name).float().numpy()
        else:
            stored = read_torch_file(file)
            for name in filter(_TABLE.search, stored):
                return stored[name].value()
    raise ModelError(f"{folder} has no table of word-piece vectors. Name a text encoder.")
