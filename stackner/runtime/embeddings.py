"""The runtime forms of embeddings: from a part's settings and arrays to a function of a batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stackner.data.batch import Batch
from stackner.runtime.characters import read_sentences, read_words
from stackner.runtime.lstm import LSTMWeights, TunedCharacterModel
from stackner.runtime.products import Affine
from stackner.runtime.threads import calling_torch
from stackner.runtime.word_pieces import PieceMatcher, checked_length, word_vectors
from stackner.runtime.word_pools import POOLINGS, with_pools
from stackner.runtime.words import Vocabulary, one_hot_items
from stackner.storage.description import Part
from stackner.text.alphabet import Alphabet

# A character model this wide takes long enough to repay a thread, even for one sentence.
_HEAVY_UNITS = 500


class Embedder(NamedTuple):
    width: int
    embed: Callable[[Batch], np.ndarray]  # float32 [rows, width]
    reads_context: bool = False
    is_heavy: bool = False


class NeedsTorch(Exception):
    """A part has no runtime form, and its torch module has not been built."""


FORMS: dict[str, Callable[[Part, str], Embedder]] = {}


def form_of[Form: Callable[[Part, str], Embedder]](*kinds: str) -> Callable[[Form], Form]:
    """Register a function of a part and a precision as the runtime form of those classes."""

    def register(form: Form) -> Form:
        FORMS.update(dict.fromkeys(kinds, form))
        return form

    return register


def has_form(part: Part) -> bool:
    """A user's subclass has that of our class, unless it computes its vectors in another way."""
    is_plain = part.subclass is None or (part.live is not None and not part.live.has_own_forward)
    return is_plain and part.kind in FORMS


def in_torch(part: Part, what: str) -> Any:
    if part.live is None:
        raise NeedsTorch(what)
    return part.live


def embedder(part: Part, precision: str) -> Embedder:
    if has_form(part):
        return FORMS[part.kind](part, precision)
    module = in_torch(part, part.subclass.name if part.subclass else part.kind)
    tuned = module.tuned(precision)

    def embed(batch: Batch) -> np.ndarray:
        with calling_torch():
            return tuned(batch).float().numpy()

    return Embedder(module.embedding_length, embed, module.reads_context)


def unstacked(part: Part, precision: str) -> list[Embedder]:
    """The embedders whose rows, side by side, are those of `part`."""
    if part.kind != "StackedEmbeddings" or not has_form(part):
        return [embedder(part, precision)]
    return stacked(part, "stack", precision)


def stacked(owner: Part, name: str, precision: str) -> list[Embedder]:
    parts = enumerate(owner.settings["embeddings"])
    children = [owner.child(part, f"{name}.{index}") for index, part in parts]
    return [each for child in children for each in unstacked(child, precision)]


def affine(part: Part, name: str, inputs: int, outputs: int) -> Affine:
    weight = part.array(f"{name}.weight", (outputs, inputs))
    return weight.astype(np.float32), part.array(f"{name}.bias", (outputs,)).astype(np.float32)


def lstm(part: Part, name: str, inputs: int, units: int, layer: int = 0) -> LSTMWeights:
    shapes = [(4 * units, inputs), (4 * units, units), (4 * units,), (4 * units,)]
    named = zip(LSTMWeights._fields, shapes, strict=True)
    return LSTMWeights(*(part.array(f"{name}.{field}_l{layer}", shape) for field, shape in named))


@form_of("StackedEmbeddings")
def _stack(part: Part, precision: str) -> Embedder:
    parts = unstacked(part, precision)
    return Embedder(
        sum(each.width for each in parts),
        lambda batch: np.hstack([each.embed(batch) for each in parts]),
        any(each.reads_context for each in parts),
    )


@form_of("WordEmbeddings")
def _words(part: Part, precision: str) -> Embedder:
    table = part.child(part.settings["embeddings"], "table", "WordTable")
    words, width, step = (table.settings[name] for name in ("words", "width", "step"))
    matrix = table.array("matrix", (len(words) + 1, width), np.int8 if step else np.floating)
    known = table.live.vocabulary if table.live else Vocabulary(words, table.settings["title_case"])
    cases = [part.settings.get(name, False) for name in ("lower_capitalized", "restore_case")]
    scale = np.float32(step or 1)

    def embed(batch: Batch) -> np.ndarray:
        rows = matrix.take(known.rows_of(known.spellings(batch, *cases)), 0)
        return np.multiply(rows, scale, dtype=np.float32)

    return Embedder(width, embed)


@form_of("SubwordEmbeddings")
def _subwords(part: Part, precision: str) -> Embedder:
    table = part.child(part.settings["hub_id"], "table", "PieceTable")
    kind, pieces, width, step = (table.settings[n] for n in ("kind", "pieces", "width", "step"))
    matrix = table.array("matrix", (len(pieces) + 1, width), np.int8)
    matcher = table.live.matcher if table.live else PieceMatcher(pieces, kind)
    length = checked_length(part.settings["embedding_length"], width)
    return Embedder(
        length, lambda batch: word_vectors(batch.words, matcher, matrix.__getitem__, step, length)
    )


@form_of("OneHotEmbeddings")
def _one_hot(part: Part, precision: str) -> Embedder:
    indices, width = part.settings["vocab_dictionary"].item2idx, part.settings["embedding_length"]
    table, field = part.array("table.weight", (len(indices), width)), part.settings["field"]
    table = table.astype(np.float32, copy=False)
    return Embedder(
        width, lambda batch: table.take([indices.get(x, 0) for x in one_hot_items(batch, field)], 0)
    )


@form_of("FlairEmbeddings")
def _language_model(part: Part, precision: str) -> Embedder:
    lm = part.child(part.settings["model"], "lm", "LanguageModel")
    letters, inputs, units, depth, outputs = (
        lm.settings[name]
        for name in ("dictionary", "embedding_size", "hidden_size", "nlayers", "nout")
    )
    model = TunedCharacterModel(
        lm.array("encoder.weight", (len(letters), inputs)).astype(np.float32),
        [lstm(lm, "rnn", units if layer else inputs, units, layer) for layer in range(depth)],
        affine(lm, "proj", units, outputs) if outputs else None,
        precision,
    )
    if lm.settings["has_decoder"]:  # only training reads it, but a damaged file is refused now
        affine(lm, "decoder", outputs or units, len(letters))
    way = Alphabet(letters), lm.settings["document_delimiter"], lm.settings["is_forward_lm"]
    with_whitespace = part.settings["with_whitespace"]
    return Embedder(
        outputs or units,
        lambda batch: model(*read_sentences(batch, *way, with_whitespace)),
        is_heavy=units >= _HEAVY_UNITS,
    )


@form_of("PooledFlairEmbeddings")
def _pooled(part: Part, precision: str) -> Embedder:
    inner = embedder(part.child(part.settings["contextual_embeddings"], "inner"), precision)
    pooling, only_capitalized = part.settings["pooling"], part.settings["only_capitalized"]
    if pooling not in POOLINGS:
        raise ValueError(f"Unknown pooling {pooling!r}")
    width = inner.width * (1 if part.settings["pool_only"] else 2)
    return Embedder(
        width,
        lambda batch: with_pools(batch, inner.embed, pooling, only_capitalized)[:, -width:],
        True,
        inner.is_heavy,
    )


@form_of("CharacterEmbeddings", "ImportedCharacterEmbeddings")
def _characters(part: Part, precision: str) -> Embedder:
    letters, inputs, units = (
        part.settings[name]
        for name in ("path_to_char_dict", "char_embedding_dim", "hidden_size_char")
    )
    table = part.array("table.weight", (len(letters), inputs)).astype(np.float32)
    sides = [[lstm(part, f"directions.{side}", inputs, units)] for side in range(2)]
    # Too small to gain from a lower precision.
    models = [TunedCharacterModel(table, layers, None, "float32") for layers in sides]
    alphabet, as_flair = Alphabet(letters), part.kind != "CharacterEmbeddings"

    def embed(batch: Batch) -> np.ndarray:
        readings, rows = read_words(batch, alphabet, as_flair)
        return np.hstack([read(*each) for read, each in zip(models, readings, strict=True)])[rows]

    return Embedder(2 * units, embed)
