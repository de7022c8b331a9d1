"""A document embedding and a linear layer."""

import copy
from collections import Counter
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data import Dictionary, Sentence
from stackner.data.batch import Batch
from stackner.embeddings.base import DocumentEmbeddings
from stackner.errors import CorpusError
from stackner.evaluation.metrics import Scores, score_classes
from stackner.models.classifier import Classifier
from stackner.models.prediction import Decoder, Network, Prediction
from stackner.schemes import TokenSpan
from stackner.views.errors import ErrorView


class TextClassifier(Classifier):
    """Gives a text one label or, with `multi_label`, each that is likelier than the threshold."""

    splits_sentences = False
    embeddings: DocumentEmbeddings

    def __init__(
        self,
        embeddings: DocumentEmbeddings,
        label_type: str,
        label_dictionary: Dictionary,
        multi_label: bool = False,
        multi_label_threshold: float = 0.5,
    ) -> None:
        super().__init__()
        if not isinstance(embeddings, DocumentEmbeddings):
            raise TypeError(
                f"embeddings must be DocumentEmbeddings, not {type(embeddings).__name__}. Wrap "
                "token embeddings in DocumentRNNEmbeddings([...]) or DocumentPoolEmbeddings([...])."
            )
        self.embeddings = embeddings
        self.label_type = label_type
        self.multi_label = multi_label
        self._set_labels(copy.deepcopy(label_dictionary))

    def _set_labels(self, dictionary: Dictionary) -> None:
        self.label_dictionary = self.arguments["label_dictionary"] = dictionary
        self.output = nn.Linear(self.embeddings.embedding_length, len(dictionary))
        self._prepared = None

    @property
    def label_names(self) -> list[str]:
        return self.label_dictionary.idx2item

    @torch.no_grad()
    def add_labels(self, labels: Iterable[str]) -> None:
        """Make room for new classes, which are unlikely until they are trained."""
        old, added = self.output, [labels] if isinstance(labels, str) else labels
        self._set_labels(Dictionary(self.label_dictionary.add_unk, [*self.label_names, *added]))
        self.to(old.weight.device).train(self.training)
        self.output.weight[:], self.output.bias[:] = old.weight[0], old.bias[0] - 8
        self.output.weight[: len(old.bias)], self.output.bias[: len(old.bias)] = (
            old.weight,
            old.bias,
        )
        self.facts = {"trained_labels": self.facts.get("trained_labels", [])}

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Tensor:
        """`[sentences, labels]` scores."""
        if vectors is None:
            return self.output(self.embeddings(batch))
        return self.output(self.embeddings.combine(vectors, batch))

    def gold(self, sentence: Sentence, layer: str) -> list[TokenSpan]:
        values = {value for value, _ in sentence.layers.get(layer, {}).get(None, ())}
        return [(0, 1, value) for value in sorted(values)]

    def target(self, sentence: Sentence, dropped: Counter[str]) -> np.ndarray:
        values = [value for *_, value in self.gold(sentence, self.label_type)]
        if len(values) != 1 and not self.multi_label:
            raise CorpusError(
                f"{sentence.text[:60]!r} has {len(values)} {self.label_type!r} labels. Give each "
                "text one, or build the classifier with multi_label=True."
            )
        return np.array([[name in values for name in self.label_names]], np.float32)

    def target_from(self, teacher: "TextClassifier", distributions: np.ndarray) -> np.ndarray:
        known = dict(zip(teacher.label_names, distributions[0], strict=True))
        return np.array([[known.get(name, 0) for name in self.label_names]], np.float32)

    def loss(self, emissions: Tensor, lengths: np.ndarray, targets: np.ndarray) -> Tensor:
        losses = nn.functional
        loss = losses.binary_cross_entropy_with_logits if self.multi_label else losses.cross_entropy
        return loss(emissions.float(), torch.from_numpy(targets).to(self.device), reduction="sum")

    def _scores(self, compared: ErrorView) -> Scores:
        return score_classes(compared.gold, compared.predicted)

    def _side_by_side(self, sentence: Sentence, *columns: list[TokenSpan]) -> str:
        labels = [",".join(value for *_, value in column) for column in columns]
        return "\t".join([*labels, " ".join(sentence.text.split())]) + "\n"

    def _tuned_network(self, precision: str) -> Network:
        embed = self.embeddings.tuned(precision)
        return lambda batch: self.output(embed(batch)).numpy()

    def decoder(self) -> Decoder:
        return self._decode

    def _decode(self, emissions: np.ndarray, lengths: np.ndarray) -> list[Prediction]:
        scores, names = torch.from_numpy(emissions), self.label_names
        chances = (scores.sigmoid() if self.multi_label else scores.softmax(1)).numpy()
        threshold, predictions = self.arguments["multi_label_threshold"], []
        for index, row in enumerate(chances.tolist()):
            chosen = [row.index(max(row))]
            if self.multi_label:
                chosen = [at for at, chance in enumerate(row) if chance > threshold]
            labels, own = [(0, 1, names[at]) for at in chosen], slice(index, index + 1)
            picked = [row[at] for at in chosen]
            predictions.append(Prediction(labels, picked, chances[own], emissions[own]))
        return predictions

    def _annotate(
        self, sentence: Sentence, found: Prediction, layer: str, all_classes: bool
    ) -> None:
        pairs = zip((value for *_, value in found.spans), found.scores, strict=True)
        if all_classes:  # likeliest first, so that `get_label` still gives the answer
            pairs = zip(self.label_names, found.distributions[0].tolist(), strict=True)
        sentence.layers[layer] = {None: tuple(sorted(pairs, key=lambda pair: -pair[1]))}
