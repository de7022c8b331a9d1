"""The embeddings and language models in a Flair checkpoint, rebuilt as stackner's."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

from stackner.data import Dictionary
from stackner.data.dictionary import UNKNOWN
from stackner.embeddings import (
    DocumentEmbeddings,
    DocumentPoolEmbeddings,
    DocumentRNNEmbeddings,
    FlairEmbeddings,
    OneHotEmbeddings,
    PooledFlairEmbeddings,
    StackedEmbeddings,
    TokenEmbeddings,
    WordEmbeddings,
)
from stackner.embeddings.character import ImportedCharacterEmbeddings
from stackner.embeddings.word import WordTable
from stackner.errors import ModelError
from stackner.interop.flair_fields import (
    Fields,
    Unsupported,
    class_name,
    fields_of,
    fill_directions,
    items_of,
    require,
    under,
    weights_of,
)
from stackner.nn.language_model import LanguageModel
from stackner.storage.pickles import Record
from stackner.storage.vector_files import from_gensim_record


def language_model(fields: Fields, weights: dict[str, Tensor]) -> LanguageModel:
    # Releases spell `recurrent_type` in either case, or leave it out: the weights tell.
    if len(weights["rnn.weight_hh_l0"]) != 4 * fields["hidden_size"]:
        raise Unsupported("LanguageModel with recurrent_type='GRU'")
    items = items_of(fields["dictionary"])
    model = LanguageModel(
        Dictionary(items[0] == UNKNOWN, items),
        fields["is_forward_lm"],
        *(fields[name] for name in ("hidden_size", "nlayers", "embedding_size", "nout", "dropout")),
        document_delimiter=fields.get("document_delimiter", "\n"),  # type: ignore[misc]
        has_decoder="decoder.weight" in weights,
    )
    model.load_state_dict(weights)
    return model


def _parts(
    value: Record | Fields, weights: dict[str, Tensor], path: Path, number: str = ""
) -> Iterator[tuple[str, TokenEmbeddings]]:
    """Each embedding of a possibly nested stack, with the name that Flair sorts it by.

    `number` is what a stack that Flair builds anew on loading puts before this one's own name.
    """
    kind, fields = class_name(value), fields_of(value)
    require(kind, fields)
    if kind == "StackedEmbeddings":
        for index, part in enumerate(fields["embeddings"]):
            inside = under(weights, f"list_embedding_{index}.")
            yield from _parts(part, inside, path, f"{index}-" if "is_rebuilt" in fields else "")
    elif kind in ("FlairEmbeddings", "CharLMEmbeddings"):
        model = language_model(
            fields_of(fields.get("model_params") or fields["lm"]), under(weights, "lm.")
        )
        model.requires_grad_(False)
        yield (
            number + fields["name"],
            FlairEmbeddings(model, with_whitespace=fields.get("with_whitespace", True)),
        )
    elif kind == "PooledFlairEmbeddings":
        held = fields.get("context_embeddings") or fields["contextual_embeddings"]
        ((name, inner),) = _parts(held, under(weights, "context_embeddings."), path)
        yield name, inner
        settings = fields["pooling"], fields["only_capitalized"]
        pool = PooledFlairEmbeddings(inner, *settings, pool_only=True)  # type: ignore[arg-type]
        yield number + fields.get("name", f"{name}-context"), pool
    elif kind == "CharacterEmbeddings":
        table, rnn = weights["char_embedding.weight"], under(weights, "char_rnn.")
        items = items_of(fields.get("char_dictionary") or fields["path_to_char_dict"])
        sizes = table.shape[1], rnn["weight_hh_l0"].shape[1]
        characters = ImportedCharacterEmbeddings(Dictionary(False, items), *sizes)
        characters.table.load_state_dict({"weight": table})
        fill_directions(characters.directions, rnn)
        yield number + fields.get("name", "Char"), characters
    elif kind == "WordEmbeddings":
        require(kind, fields, field=None)
        yield number + fields["name"], WordEmbeddings(_word_table(fields, weights, path))
    elif kind == "OneHotEmbeddings":
        require(kind, fields, field="text")
        table, items = weights["embedding_layer.weight"], items_of(fields["vocab_dictionary"])
        embeddings = OneHotEmbeddings(Dictionary(False, items), embedding_length=table.shape[1])
        if items[0] != UNKNOWN:  # Flair gives unknown words row 0, whatever it stands for
            table = torch.cat([table[:1], table])
        embeddings.table.load_state_dict({"weight": table})
        yield number + fields.get("name", "one-hot-text"), embeddings
    else:
        raise Unsupported(kind)


def _word_table(fields: Fields, weights: dict[str, Tensor], path: Path) -> WordTable:
    if "precomputed_word_embeddings" in fields:
        return WordTable.of(*from_gensim_record(fields["precomputed_word_embeddings"], path))
    if "embedding" in fields and "embedding.weight" not in weights:
        # When 0.10 and 0.11 save an older model again, its matrix is only in the pickled object.
        held = weights_of(fields["embedding"].state["_parameters"])
        weights = {"embedding.weight": held["weight"]}
    if "embedding.weight" not in weights:
        raise ModelError(
            f"{path} has no word vectors: Flair 0.12 leaves them out when it saves an older model "
            "again, and cannot load the result itself. Load the older file."
        )
    matrix, rows = weights["embedding.weight"], fields["vocab"]
    table = WordTable.of(list(rows), matrix[list(rows.values())].numpy())
    table.matrix[-1] = matrix[len(rows)]
    return table


def token_embeddings(
    value: Record | Fields, weights: dict[str, Tensor], path: Path
) -> StackedEmbeddings:
    parts = sorted(_parts(value, weights, path), key=lambda named: named[0])
    return StackedEmbeddings([part for _, part in parts])


def document_embeddings(
    value: Record | Fields, weights: dict[str, Tensor], path: Path
) -> DocumentEmbeddings:
    kind, fields = class_name(value), fields_of(value)
    if kind not in ("DocumentRNNEmbeddings", "DocumentPoolEmbeddings"):
        raise Unsupported(kind)
    if fields.get("fine_tune_mode") == "nonlinear":
        raise Unsupported(f"{kind} with fine_tune_mode='nonlinear'")
    stack = fields["embeddings"]
    if not isinstance(stack, Record):
        parts = stack if isinstance(stack, list) else stack["embeddings"]
        stack = {"__cls__": "StackedEmbeddings", "embeddings": parts, "is_rebuilt": True}
    words = token_embeddings(stack, under(weights, "embeddings."), path)
    built: DocumentPoolEmbeddings | DocumentRNNEmbeddings
    if kind == "DocumentPoolEmbeddings":
        built = DocumentPoolEmbeddings(words, fields["fine_tune_mode"], fields["pooling"])
        reprojection = {"bias": torch.zeros(words.embedding_length)} | under(
            weights, "embedding_flex."
        )
    else:
        rnn, reprojection = under(weights, "rnn."), under(weights, "word_reprojection_map.")
        gates, hidden_size = rnn["weight_hh_l0"].shape
        built = DocumentRNNEmbeddings(
            words,
            hidden_size,
            rnn_layers=len(rnn) // (4 * (1 + fields["bidirectional"])),
            reproject_words=fields["reproject_words"],
            reproject_words_dimension=len(reprojection["weight"]),
            bidirectional=fields["bidirectional"],
            rnn_type="LSTM" if gates == 4 * hidden_size else "GRU",
        )
        for index, layer in enumerate(built.encoder):
            fill_directions(layer.get_submodule("directions"), rnn, index)
    if built.reprojection is not None:
        built.reprojection.load_state_dict(reprojection)
    return built
