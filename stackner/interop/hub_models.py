"""The transformers library's token and sequence classifiers, rebuilt as stackner models."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data import Dictionary, Sentence
from stackner.data.batch import Batch
from stackner.data.imported_tags import HUB_FORMAT
from stackner.embeddings.transformer import TransformerDocumentEmbeddings, TransformerWordEmbeddings
from stackner.errors import ModelError
from stackner.files import open_text
from stackner.models import Classifier, SequenceTagger, TextClassifier
from stackner.nn.hub_encoder import PROBE, HubEncoder, last_linear, read_pretrained
from stackner.schemes import has_prefix

_TASKS = ("ForTokenClassification", "ForSequenceClassification")
_SENTIMENTS = {"positive", "negative", "neutral"}


def load_transformers(folder: Path) -> Classifier:
    try:
        with open_text(folder / "config.json") as stream:
            (architecture, *_) = json.load(stream)["architectures"]
    except (ValueError, LookupError, TypeError) as error:
        raise ModelError(f"{folder / 'config.json'} names no architecture. Check it.") from error
    task = next((task for task in _TASKS if str(architecture).endswith(task)), None)
    if task is None:
        raise ModelError(
            f"{folder} holds a {architecture}, which gives no labels. Train a model on it with "
            "TransformerWordEmbeddings or TransformerDocumentEmbeddings."
        )
    network, tokenizer = read_pretrained(folder, f"AutoModel{task}")
    config, output = network.config, last_linear(network)[1]
    if config.problem_type == "regression" or config.num_labels < 2:
        raise ModelError(
            f"{folder} holds a regression model, which gives numbers rather than labels. Run it "
            "with transformers."
        )
    names = [config.id2label[index] for index in range(config.num_labels)]
    is_tagger = task == "ForTokenClassification"
    if is_tagger and "O" in names:  # `pipeline` joins neighbours that have the same bare label
        names = [name if name == "O" or has_prefix(name) else f"I-{name}" for name in names]
    labels = Dictionary(False, names)
    if len(labels) != len(names):
        raise ModelError(f"{folder} has two labels of one name. Rename one in config.json.")
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        own_scores = network(**tokenizer(PROBE, return_tensors="pt")).logits[0]
        encoder = HubEncoder.of(network, tokenizer, not is_tagger, is_tagger)
        if is_tagger:
            model: SequenceTagger | TextClassifier = SequenceTagger(
                TransformerWordEmbeddings(encoder),
                labels,
                "ner" if any(map(has_prefix, labels)) else "label",
                use_rnn=False,
                use_crf=False,
                tag_format=HUB_FORMAT,
                reproject_embeddings=False,
                word_dropout=0.0,
                locked_dropout=0.0,
            )
        else:
            model = TextClassifier(
                TransformerDocumentEmbeddings(encoder),
                "sentiment" if {label.lower() for label in labels} <= _SENTIMENTS else "label",
                labels,
                multi_label=config.problem_type == "multi_label_classification",
            )
        if not _scores_alike(model.embeddings.eval(), output, own_scores):
            raise ModelError(
                f"{folder} holds a {architecture}, whose scores stackner cannot reproduce. Run it "
                "with transformers."
            )
    model.output.load_state_dict({"bias": torch.zeros(len(labels))} | output.state_dict())
    model.facts.trained_labels = model.label_names
    return model.eval()


def _scores_alike(embeddings: Any, output: nn.Linear, own_scores: Tensor) -> bool:
    """Whether the rebuilt model scores the probe sentence as the original did."""
    encoder = embeddings.encoder
    sentence = Sentence(PROBE, use_tokenizer=False)
    if encoder.has_token_head:
        firsts = encoder.pieces_of_words(sentence.words, np.zeros(len(sentence), bool))[1]
        own_scores = own_scores[firsts + encoder.first_piece]
    try:
        scores = output(embeddings(Batch([sentence])))
        return torch.allclose(scores, own_scores, rtol=1e-3, atol=1e-3)
    except RuntimeError, ValueError, TypeError, IndexError:  # a head that does more than score
        return False
