"""The transformers library's token and sequence classifiers, rebuilt as stackner models."""

import json
from pathlib import Path

import torch

from stackner.data import Dictionary
from stackner.data.imported_tags import HUB_FORMAT
from stackner.embeddings.transformer import TransformerDocumentEmbeddings, TransformerWordEmbeddings
from stackner.errors import ModelError
from stackner.files import open_text
from stackner.models import Classifier, SequenceTagger, TextClassifier
from stackner.nn.hub_encoder import HubEncoder, last_linear, read_pretrained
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
    labels = Dictionary(False, [config.id2label[index] for index in range(output.out_features)])
    if len(labels) != output.out_features or len(labels) < 2:
        raise ModelError(f"{folder} needs two or more labels with different names in config.json.")
    with torch.random.fork_rng(devices=[]):
        if task == "ForSequenceClassification":
            model: SequenceTagger | TextClassifier = TextClassifier(
                TransformerDocumentEmbeddings(HubEncoder.of(network, tokenizer, pools=True)),
                "sentiment" if {label.lower() for label in labels} <= _SENTIMENTS else "label",
                labels,
                multi_label=config.problem_type == "multi_label_classification",
            )
        else:
            model = SequenceTagger(
                TransformerWordEmbeddings(HubEncoder.of(network.base_model, tokenizer)),
                labels,
                "ner" if any(map(has_prefix, labels)) else "label",
                use_rnn=False,
                use_crf=False,
                tag_format=HUB_FORMAT,
                reproject_embeddings=False,
                word_dropout=0.0,
                locked_dropout=0.0,
            )
    model.output.load_state_dict({"bias": torch.zeros(len(labels))} | output.state_dict())
    model.facts["trained_labels"] = model.label_names
    return model.eval()
