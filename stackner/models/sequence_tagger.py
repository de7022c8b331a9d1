"""Embeddings, a recurrent encoder and a CRF or softmax head."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from stackner.batch import Batch, as_sentences
from stackner.data import Dictionary, Sentence
from stackner.data.corpus import require_layer
from stackner.embeddings.base import TokenEmbeddings
from stackner.fast import chain
from stackner.fast.backend import has_int8
from stackner.fast.network import TunedNetwork
from stackner.files import PathLike, replacing
from stackner.interop.flair_tags import NEW_FORMAT, OLD_FORMAT, FlairTagSet
from stackner.metrics import Result, score_spans
from stackner.models.classifier import Classifier
from stackner.nn.dropout import RowDropout
from stackner.nn.heads import CRFHead, SoftmaxHead
from stackner.nn.recurrent import RecurrentLayer
from stackner.schemes import TokenSpan, drop_overlaps
from stackner.tagset import TagSet


class Tagging(NamedTuple):
    """The prediction for one sentence."""

    spans: list[TokenSpan]
    scores: list[float]
    distributions: list[list[float]] | None


class SequenceTagger(Classifier):
    """Labels spans, such as names, or single tokens, such as parts of speech.

    `reproject_embeddings` puts a linear layer before the encoder; a number sets its width.
    """

    def __init__(
        self,
        embeddings: TokenEmbeddings,
        tag_dictionary: Dictionary,
        tag_type: str,
        hidden_size: int = 256,
        use_rnn: bool = True,
        rnn_type: str = "LSTM",
        bidirectional: bool = True,
        rnn_layers: int = 1,
        use_crf: bool = True,
        tag_format: str = "BIOES",
        reproject_embeddings: bool | int = True,
        dropout: float = 0.0,
        word_dropout: float = 0.05,
        locked_dropout: float = 0.5,
    ) -> None:
        super().__init__()
        if not isinstance(embeddings, TokenEmbeddings):
            raise TypeError(
                f"embeddings must be TokenEmbeddings, not {type(embeddings).__name__}. Join "
                "several with StackedEmbeddings([...])."
            )
        self.embeddings = embeddings
        self.label_type = self.tag_type = tag_type
        self.dropout = RowDropout(dropout, word_dropout, locked_dropout)
        width = embeddings.embedding_length
        self.reprojection = None
        if reproject_embeddings:
            inner = width if reproject_embeddings is True else reproject_embeddings
            self.reprojection, width = nn.Linear(width, inner), inner
        layers = []
        for _ in range(rnn_layers if use_rnn else 0):
            layers.append(RecurrentLayer(rnn_type, width, hidden_size, bidirectional))
            width = layers[-1].output_size
        self.encoder = nn.ModuleList(layers)
        self._set_tags(tag_dictionary, width)

    def _make_tagset(self) -> TagSet:
        tag_format = self.arguments["tag_format"]
        is_imported = tag_format in (OLD_FORMAT, NEW_FORMAT)
        return (FlairTagSet if is_imported else TagSet)(self.tag_dictionary, tag_format)

    def _set_tags(self, dictionary: Dictionary, width: int) -> None:
        self.tag_dictionary = self.arguments["tag_dictionary"] = copy.deepcopy(dictionary)
        self.tagset = self._make_tagset()
        self.label_dictionary = Dictionary(add_unk=False, items=self.tagset.tags)
        self.output = nn.Linear(width, len(self.tagset.tags))
        self.head = (CRFHead if self.arguments["use_crf"] else SoftmaxHead)(self.tagset.allowed())
        self._prepared: _Prepared | None = None

    def settle_label_kind(self, labels_spans: bool) -> None:
        """Let the first training data say whether a hand-made dictionary names spans or tokens."""
        if self.tag_dictionary.span_labels is None:
            self.tag_dictionary.span_labels = labels_spans
            if self._make_tagset().tags != self.tagset.tags:
                device = self.device
                self._set_tags(self.tag_dictionary, self.output.in_features)
                self.to(device)

    @torch.no_grad()
    def add_labels(self, labels: Iterable[str]) -> None:
        """Make room for new types. Until it is trained on them, the tagger predicts as before."""
        old_output, old_head, old_tags = self.output, self.head, self.tagset.tags
        dictionary = copy.deepcopy(self.tag_dictionary)
        for label in [labels] if isinstance(labels, str) else labels:
            for item in self.tagset.items_for(label):
                dictionary.add_item(item)
        self._set_tags(dictionary, old_output.in_features)
        self.to(old_output.weight.device).train(self.training)
        rows = [self.tagset.tags.index(tag) for tag in old_tags]
        # Each new tag starts as an unlikely copy of the first, which is `O` in our own taggers.
        self.output.weight[:], self.output.bias[:] = old_output.weight[0], old_output.bias[0] - 8
        self.output.weight[rows], self.output.bias[rows] = old_output.weight, old_output.bias
        if isinstance(self.head, CRFHead) and isinstance(old_head, CRFHead):
            sources = [old_tags.index(tag) if tag in old_tags else 0 for tag in self.tagset.tags]
            sources.append(len(old_tags))
            self.head.transitions[:] = old_head.transitions[sources][:, sources]
        self.facts.clear()

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Tensor:
        """`[tokens, tags]` scores, from the batch's `[tokens, width]` vectors if already known."""
        rows = self.dropout(self.embeddings(batch) if vectors is None else vectors, batch.lengths)
        if self.reprojection is not None:
            rows = self.reprojection(rows)
        for layer in self.encoder:
            rows = self.dropout(layer(rows, batch.lengths), batch.lengths, whole_words=False)
        return self.output(rows)

    def evaluate(
        self,
        sentences: Iterable[Sentence],
        gold_label_type: str,
        out_path: PathLike | None = None,
        mini_batch_size: int | None = None,
    ) -> Result:
        """Score predictions against a layer of gold labels, which is left as it is.

        `out_path` receives a line of `word gold prediction` for each token.
        """
        checked = [sentence for sentence in as_sentences(sentences) if sentence.words]
        require_layer(checked, gold_label_type)
        gold = [drop_overlaps(self.tagset.gold(sentence, gold_label_type)) for sentence in checked]
        predicted = [tagging.spans for tagging in self._run(checked, mini_batch_size)]
        if out_path is not None:
            with replacing(out_path) as scratch, scratch.open("w", encoding="utf-8") as out:
                for sentence, *columns in zip(checked, gold, predicted, strict=True):
                    tags = [self.tagset.spell(spans, len(sentence), "IOB2") for spans in columns]
                    out.writelines(
                        " ".join(row) + "\n" for row in zip(sentence.words, *tags, strict=True)
                    )
                    out.write("\n")
        return score_spans(gold, predicted)

    def check_int8(self, sentences: Iterable[Sentence]) -> dict[str, float] | None:
        """Compare int8 with float32 and record the result, which `precision="auto"` follows.

        Both are scored against the sentences' gold labels or, without any, against float32.
        Returns None, and records nothing, where int8 cannot run or the scores prove nothing.
        """
        if self.device.type != "cpu" or not has_int8():
            return None
        checked = [sentence for sentence in as_sentences(sentences) if sentence.words]
        predicted = {}
        for precision in ("float32", "int8"):
            with self._using_precision(precision):
                predicted[precision] = [tagging.spans for tagging in self._run(checked)]
        gold = [drop_overlaps(self.tagset.gold(sentence, self.label_type)) for sentence in checked]
        reference = gold if any(gold) else predicted["float32"]
        check = {
            name: score_spans(reference, spans).main_score for name, spans in predicted.items()
        }
        if not check["float32"]:
            return None
        self.facts["int8_check"] = check | {"labels": sum(map(len, reference))}
        return self.facts["int8_check"]

    def _pads(self) -> bool:
        return self.device.type != "cpu" or self.arguments["rnn_type"] != "LSTM"

    def _computation(self, all_classes: bool) -> Callable[[Batch], list[Any]]:
        prepared = self._prepared
        if prepared is None or prepared.fingerprint != self._fingerprint(prepared.weights):
            prepared = self._prepared = self._prepare()
        return lambda batch: self._decode(batch, prepared, all_classes)

    def _fingerprint(self, weights: list[nn.Parameter]) -> list[Any]:
        """Changes when weights are written to or moved, or another precision is chosen."""
        return [self.precision, *[(weight._version, weight.data_ptr()) for weight in weights]]

    def _prepare(self) -> "_Prepared":
        weights, device, precision = list(self.parameters()), self.device, self.precision

        def plain_network(batch: Batch) -> np.ndarray:
            with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
                return self(batch).float().cpu().numpy()

        layers: list[Any] = list(self.encoder)
        return _Prepared(
            TunedNetwork(self.embeddings, self.reprojection, layers, self.output, precision)
            if device.type == "cpu"
            else plain_network,
            self.head.transition_scores().detach().double().cpu().numpy(),
            self.tagset.continuations(),
            weights,
            self._fingerprint(weights),
        )

    def _decode(self, batch: Batch, prepared: "_Prepared", all_classes: bool) -> list[Tagging]:
        emissions, lengths = prepared.network(batch), batch.lengths
        path = chain.best_paths(emissions, lengths, prepared.transitions)
        posterior = chain.posterior(emissions, lengths, prepared.transitions)
        terms = chain.span_probabilities(posterior, path, lengths, prepared.continuations)
        tags, opening, closing = path.tolist(), terms[0].tolist(), terms[1].tolist()
        taggings, start = [], 0
        for length in lengths.tolist():
            spans = self.tagset.decode(tags[start : start + length])
            scores = [
                min(1.0, math.exp(opening[start + first] + closing[start + stop - 1]))
                for first, stop, _ in spans
            ]
            rows = posterior.marginals[start : start + length].tolist() if all_classes else None
            taggings.append(Tagging(spans, scores, rows))
            start += length
        return taggings

    def _annotate(self, sentence: Sentence, result: Tagging, layer: str) -> None:
        labels_spans = self.tagset.scheme is not None
        sentence.layers[layer] = {
            (first, stop) if labels_spans else first: ((value, score),)
            for (first, stop, value), score in zip(result.spans, result.scores, strict=True)
        }
        if result.distributions is not None:
            sentence.tag_distributions[layer] = (self.tagset.tags, result.distributions)

    def train(self, mode: bool = True) -> "SequenceTagger":
        self._prepared = None  # fused optimizers write weights without marking them changed
        return super().train(mode)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": None}


class _Prepared(NamedTuple):
    """What prediction derives from the weights, once."""

    network: Callable[[Batch], np.ndarray]
    transitions: np.ndarray
    continuations: np.ndarray
    weights: list[nn.Parameter]
    fingerprint: list[Any]
