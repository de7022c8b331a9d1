"""Flair's taggers and language models, from release 0.4 on, rebuilt as stackner models."""

import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stackner.data import Dictionary
from stackner.data.dictionary import UNKNOWN
from stackner.embeddings import (
    FlairEmbeddings,
    OneHotEmbeddings,
    StackedEmbeddings,
    TokenEmbeddings,
    WordEmbeddings,
)
from stackner.embeddings.word import WordTable
from stackner.errors import ModelError
from stackner.interop.flair_tags import NEW_FORMAT, OLD_FORMAT
from stackner.interop.pickles import MALFORMED, Record
from stackner.interop.torch_files import read_torch_file
from stackner.interop.vectors import from_gensim_record
from stackner.language_model import LanguageModel
from stackner.model import Model
from stackner.models import SequenceTagger
from stackner.nn.heads import CRFHead

Fields = dict[str, Any]

# Settings that change results, with the only values that stackner reproduces.
_REPRODUCED: Fields = {
    "stable": False,
    "tokenized_lm": True,
    "is_lower": False,
    "recurrent_type": "LSTM",
}


class _Unsupported(Exception):
    pass


def load_flair(path: Path) -> Model:
    try:
        state = read_torch_file(path)
        if not isinstance(state, dict) or "state_dict" not in state:
            raise ModelError(f"{path} is a torch file but not a Flair model. Check the source.")
        weights = {name: stored.value() for name, stored in state["state_dict"].items()}
        with torch.random.fork_rng(devices=[]):
            if "is_forward_lm" in state:
                return _language_model(state, weights).eval()
            if "tag_dictionary" in state:
                return _tagger(state, weights, path).eval()
        raise _Unsupported(
            _class_name(state) or "TextClassifier, or another model that is no tagger"
        )
    except _Unsupported as error:
        raise ModelError(
            f"{path} needs Flair's {error}, which stackner cannot reproduce. Run it in Flair, or "
            "train a stackner model on its data."
        ) from None
    except ModelError:
        raise
    except (*MALFORMED, RuntimeError, zipfile.BadZipFile, struct.error) as error:
        raise ModelError(
            f"{path} is not a whole Flair checkpoint ({error!r}). Copy or download it again."
        ) from error


def _fields(value: Record | Fields) -> Fields:
    """Older releases pickle objects and newer ones dicts; both come down to named fields."""
    fields = value.state if isinstance(value, Record) else value
    return fields | fields.get("_modules", {})


def _class_name(value: Record | Fields) -> str:
    named = value if isinstance(value, Record) else value.get("__cls__", "")
    return str(getattr(named, "path", named)).rsplit(".", 1)[-1]


def _under(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        name[len(prefix) :]: value for name, value in weights.items() if name.startswith(prefix)
    }


def _require(owner: str, fields: Fields, **reproduced: Any) -> None:
    for name, value in (_REPRODUCED | reproduced).items():
        if fields.get(name, value) != value:
            raise _Unsupported(f"{owner} with {name}={fields[name]!r}")


def _items(dictionary: Record) -> list[str]:
    return [item.decode("utf-8", "surrogatepass") for item in dictionary.state["idx2item"]]


def _language_model(fields: Fields, weights: dict[str, Tensor]) -> LanguageModel:
    _require("LanguageModel", fields)
    items = _items(fields["dictionary"])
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
    value: Record | Fields, weights: dict[str, Tensor], path: Path
) -> Iterator[tuple[str, TokenEmbeddings]]:
    """Each embedding of a possibly nested stack, with the name that Flair sorts it by."""
    kind, fields = _class_name(value), _fields(value)
    _require(kind, fields)
    if kind == "StackedEmbeddings":
        for index, part in enumerate(fields["embeddings"]):
            yield from _parts(part, _under(weights, f"list_embedding_{index}."), path)
    elif kind in ("FlairEmbeddings", "CharLMEmbeddings"):
        model = _language_model(
            _fields(fields.get("model_params") or fields["lm"]), _under(weights, "lm.")
        )
        model.requires_grad_(False)
        yield (
            fields["name"],
            FlairEmbeddings(model, with_whitespace=fields.get("with_whitespace", True)),
        )
    elif kind == "WordEmbeddings":
        _require(kind, fields, field=None)
        yield fields["name"], WordEmbeddings(_word_table(fields, weights, path))
    elif kind == "OneHotEmbeddings":
        _require(kind, fields, field="text")
        table, items = weights["embedding_layer.weight"], _items(fields["vocab_dictionary"])
        embeddings = OneHotEmbeddings(Dictionary(False, items), embedding_length=table.shape[1])
        if items[0] != UNKNOWN:  # Flair gives unknown words row 0, whatever it stands for
            table = torch.cat([table[:1], table])
        embeddings.table.load_state_dict({"weight": table})
        yield fields.get("name", "one-hot-text"), embeddings
    else:
        raise _Unsupported(kind)


def _word_table(fields: Fields, weights: dict[str, Tensor], path: Path) -> WordTable:
    if "embedding.weight" not in weights:
        return WordTable.of(*from_gensim_record(fields["precomputed_word_embeddings"], path))
    matrix, rows = weights["embedding.weight"], fields["vocab"]
    table = WordTable.of(list(rows), matrix[list(rows.values())].numpy())
    table.matrix[-1] = matrix[len(rows)]
    return table


def _tagger(state: Fields, weights: dict[str, Tensor], path: Path) -> SequenceTagger:
    if _class_name(state) not in ("", "SequenceTagger"):
        raise _Unsupported(_class_name(state))
    is_old = "transitions" in weights or "beta" in state or "weight_dict" not in state
    if is_old:  # later releases save this state but no longer use it
        _require("SequenceTagger", state, train_initial_hidden_state=False)
    parts = sorted(
        _parts(state["embeddings"], _under(weights, "embeddings."), path),
        key=lambda named: named[0],
    )
    items, use_crf = _items(state["tag_dictionary"]), state["use_crf"]
    edges = ("<START>", "<STOP>") if use_crf else ()
    kept = [index for index, item in enumerate(items) if item not in edges]
    reprojection = _under(weights, "embedding2nn.")
    tagger = SequenceTagger(
        StackedEmbeddings([part for _, part in parts]),
        Dictionary(False, [items[index] for index in kept]),
        state["tag_type"],
        hidden_size=state["hidden_size"],
        use_rnn=state["use_rnn"],
        rnn_type=state.get("rnn_type", "LSTM"),
        rnn_layers=state["rnn_layers"],
        use_crf=use_crf,
        tag_format=OLD_FORMAT if is_old else NEW_FORMAT,
        reproject_embeddings=len(reprojection["weight"]) if reprojection else False,
        dropout=state.get("use_dropout", 0.0),
        word_dropout=state.get("use_word_dropout", 0.0),
        locked_dropout=state.get("use_locked_dropout", 0.0),
    )
    if tagger.reprojection is not None:
        tagger.reprojection.load_state_dict(reprojection)
    tagger.encoder.load_state_dict(
        {
            f"{layer}.directions.{direction}.{name}_l0": weights[f"rnn.{name}_l{layer}{suffix}"]
            for layer in range(len(tagger.encoder))
            for direction, suffix in enumerate(["", "_reverse"])
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        }
    )
    tagger.output.load_state_dict(
        {name: rows[kept] for name, rows in _under(weights, "linear.").items()}
    )
    if isinstance(tagger.head, CRFHead):
        to_from = weights["transitions" if "transitions" in weights else "crf.transitions"]
        sources, targets = ([*kept, items.index(edge)] for edge in edges)
        tagger.head.load_state_dict({"transitions": to_from.T[sources][:, targets]})
    return tagger
