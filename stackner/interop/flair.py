"""Flair's taggers, classifiers and language models, from release 0.4 on, as stackner models."""

import struct
import zipfile
from pathlib import Path

import torch
from torch import Tensor

from stackner.data import Dictionary
from stackner.data.imported_tags import NEW_FORMAT, OLD_FORMAT
from stackner.errors import ModelError
from stackner.interop.flair_embeddings import document_embeddings, language_model, token_embeddings
from stackner.interop.flair_fields import (
    Fields,
    Unsupported,
    class_name,
    fill_directions,
    items_of,
    require,
    under,
    weights_of,
)
from stackner.models import SequenceTagger, TextClassifier
from stackner.nn.heads import CRFHead
from stackner.storage.model import Model
from stackner.storage.pickles import MALFORMED, Record
from stackner.storage.torch_files import read_torch_file


def load_flair(path: Path) -> Model:
    try:
        state = read_torch_file(path)
        if isinstance(state, Record) and state.path.startswith("flair."):
            raise ModelError(
                f"{path} holds a whole pickled {class_name(state)}, as a training checkpoint does. "
                "Load best-model.pt or final-model.pt, or a file that the model's `save` wrote."
            )
        if not isinstance(state, dict) or "state_dict" not in state:
            raise ModelError(f"{path} is a torch file but not a Flair model. Check the source.")
        weights = weights_of(state["state_dict"])
        with torch.random.fork_rng(devices=[]):
            if "is_forward_lm" in state:
                return language_model(state, weights).eval()
            if "tag_dictionary" in state:
                return _tagger(state, weights, path).eval()
            if "document_embeddings" in state:
                return _classifier(state, weights, path).eval()
        raise Unsupported(class_name(state) or "model that is neither a tagger nor a classifier")
    except Unsupported as error:
        raise ModelError(
            f"{path} needs Flair's {error}, which stackner cannot reproduce. Run it in Flair, or "
            "train a stackner model on its data."
        ) from None
    except ModelError:
        raise
    except (*MALFORMED, RuntimeError, OSError, zipfile.BadZipFile, struct.error) as error:
        raise ModelError(
            f"{path} is not a whole Flair checkpoint ({error!r}). Copy or download it again."
        ) from error


def _tagger(state: Fields, weights: dict[str, Tensor], path: Path) -> SequenceTagger:
    if class_name(state) not in ("", "SequenceTagger"):
        raise Unsupported(class_name(state))
    is_old = "transitions" in weights or "beta" in state or "weight_dict" not in state
    if is_old:  # later releases save this state but no longer use it
        require("SequenceTagger", state, train_initial_hidden_state=False)
    rnn_type = state.get("rnn_type", "LSTM")
    if state["use_rnn"] and rnn_type not in ("LSTM", "GRU"):
        raise Unsupported(f"SequenceTagger with rnn_type={rnn_type!r}")
    items, use_crf = items_of(state["tag_dictionary"]), state["use_crf"]
    edges = ("<START>", "<STOP>") if use_crf else ()
    kept = [index for index, item in enumerate(items) if item not in edges]
    reprojection = under(weights, "embedding2nn.")
    tagger = SequenceTagger(
        token_embeddings(state["embeddings"], under(weights, "embeddings."), path),
        Dictionary(False, [items[index] for index in kept]),
        state["tag_type"],
        hidden_size=state["hidden_size"],
        use_rnn=state["use_rnn"],
        rnn_type=rnn_type,
        bidirectional="rnn.weight_hh_l0_reverse" in weights,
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
    for index, layer in enumerate(tagger.encoder):
        fill_directions(layer.get_submodule("directions"), under(weights, "rnn."), index)
    tagger.output.load_state_dict(
        {name: rows[kept] for name, rows in under(weights, "linear.").items()}
    )
    if isinstance(tagger.head, CRFHead):
        to_from = weights["transitions" if "transitions" in weights else "crf.transitions"]
        # Before 0.8, a dictionary could lack the edges, which then counted as its first item.
        sources, targets = ([*kept, items.index(edge) if edge in items else 0] for edge in edges)
        tagger.head.load_state_dict({"transitions": to_from.T[sources][:, targets]})
    return tagger


def _classifier(state: Fields, weights: dict[str, Tensor], path: Path) -> TextClassifier:
    if class_name(state) not in ("", "TextClassifier"):
        raise Unsupported(class_name(state))
    if "decoder" in state and class_name(state["decoder"]) != "Linear":
        raise Unsupported(f"TextClassifier with a {class_name(state['decoder'])}")
    threshold = state.get("multi_label_threshold", 0.5)
    if isinstance(threshold, dict):
        if len(set(threshold.values())) > 1:
            raise Unsupported("TextClassifier with a threshold for each label")
        threshold = threshold["default"]
    inner = under(weights, "document_embeddings.") | under(weights, "embeddings.")
    classifier = TextClassifier(
        document_embeddings(state["document_embeddings"], inner, path),
        state.get("label_type") or "class",
        Dictionary(False, items_of(state["label_dictionary"])),
        bool(state["multi_label"]),
        threshold,
    )
    classifier.output.load_state_dict(under(weights, "decoder."))
    return classifier
