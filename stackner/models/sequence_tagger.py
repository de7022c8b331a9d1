"""Embeddings, an encoder and a CRF or softmax head."""

import copy
import functools
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data import Dictionary, Sentence
from stackner.data.batch import Batch
from stackner.data.imported_tags import IMPORTED_TAGSETS
from stackner.data.tagset import TagSet
from stackner.embeddings.base import TokenEmbeddings
from stackner.evaluation.metrics import Scores, score_spans
from stackner.models.classifier import Classifier
from stackner.models.document_memory import reconsider
from stackner.models.prediction import Decoder, Network, Prediction
from stackner.nn.attention import TransformerEncoder
from stackner.nn.dropout import RowDropout
from stackner.nn.heads import CRFHead, SoftmaxHead
from stackner.nn.leaves import affine
from stackner.nn.recurrent import recurrent_layers
from stackner.nn.training_products import linear
from stackner.runtime import chain
from stackner.runtime.network import TunedEncoder
from stackner.runtime.products import TunedLinear
from stackner.schemes import TokenSpan, drop_overlaps
from stackner.views.errors import ErrorView


class SequenceTagger(Classifier):
    """Labels spans, such as names, or single tokens, such as parts of speech.

    `reproject_embeddings` puts a linear layer before the encoder; a number sets its width.
    `attention_heads` and `feed_forward_size` shape the `"Transformer"` encoder, whose width is
    `hidden_size`. `document_memory` is how far, in `tag` and `pipe`, a name's other mentions in
    the same text sway its label.
    """

    splits_sentences = True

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
        attention_heads: int = 4,
        feed_forward_size: int | None = None,
        document_memory: float = 0.0,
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
        depth = rnn_layers if use_rnn else 0
        if depth and rnn_type == "Transformer":
            shape = (hidden_size, depth, attention_heads, feed_forward_size or 4 * hidden_size)
            self.encoder = nn.ModuleList(
                [TransformerEncoder(width, *shape, dropout, bidirectional)]
            )
            width = hidden_size
        else:
            self.encoder = recurrent_layers(rnn_type, width, hidden_size, depth, bidirectional)
            width = hidden_size * (1 + bidirectional) if depth else width
        self._set_tags(tag_dictionary, width)

    @property
    def document_memory(self) -> float:
        return self.arguments["document_memory"]

    @document_memory.setter
    def document_memory(self, weight: float) -> None:
        self.arguments["document_memory"] = weight

    @property
    def label_names(self) -> list[str]:
        return self.tagset.types

    def _make_tagset(self) -> TagSet:
        tag_format = self.arguments["tag_format"]
        return IMPORTED_TAGSETS.get(tag_format, TagSet)(self.tag_dictionary, tag_format)

    def _set_tags(self, dictionary: Dictionary, width: int) -> None:
        self.tag_dictionary = self.arguments["tag_dictionary"] = copy.deepcopy(dictionary)
        self.tagset = self._make_tagset()
        self.label_dictionary = Dictionary(add_unk=False, items=self.tagset.tags)
        self.output = nn.Linear(width, len(self.tagset.tags))
        self.head = (CRFHead if self.arguments["use_crf"] else SoftmaxHead)(self.tagset.allowed())
        self._prepared = None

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
        self.facts = {"trained_labels": self.facts.get("trained_labels", [])}

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Tensor:
        """`[tokens, tags]` scores, from the batch's `[tokens, width]` vectors if already known."""
        rows = self.dropout(self.embeddings(batch) if vectors is None else vectors, batch.lengths)
        if self.reprojection is not None:
            rows = linear(rows, self.reprojection.weight, self.reprojection.bias)
        for layer in self.encoder:
            rows = self.dropout(layer(rows, batch.lengths), batch.lengths, whole_words=False)
        return self.output(rows)

    def gold(self, sentence: Sentence, layer: str) -> list[TokenSpan]:
        return drop_overlaps(self.tagset.gold(sentence, layer))

    def target(self, sentence: Sentence, dropped: Counter[str]) -> np.ndarray:
        return np.array(self.tagset.encode(sentence, self.label_type, dropped))

    def target_from(self, teacher: "SequenceTagger", distributions: np.ndarray) -> np.ndarray:
        return self.tagset.respell(distributions, teacher.tagset)

    def loss(self, emissions: Tensor, lengths: np.ndarray, targets: np.ndarray) -> Tensor:
        return self.head.loss(emissions, lengths, targets)

    def _scores(self, compared: ErrorView) -> Scores:
        lengths = [len(sentence) for sentence in compared.sentences]
        spell = functools.partial(self.tagset.spell, scheme="IOB2")
        return score_spans(compared.gold, compared.predicted, lengths, spell)

    def _side_by_side(self, sentence: Sentence, *columns: list[TokenSpan]) -> str:
        tags = [self.tagset.spell(spans, len(sentence), "IOB2") for spans in columns]
        rows = zip(sentence.words, *tags, strict=True)
        # Whoever reads this file splits at spaces, so a value may hold none.
        return "".join(" ".join("_".join(v.split()) for v in row) + "\n" for row in rows) + "\n"

    def _tuned_network(self, precision: str) -> Network:
        encode = TunedEncoder(self.embeddings, self.reprojection, list(self.encoder), precision)
        # Small, and nothing after it would average out its rounding.
        output = TunedLinear(*affine(self.output), encode.widths, "float32")
        return lambda batch: output(encode(batch))

    def decoder(self) -> Decoder:
        transitions = self.head.transition_scores().detach().double().cpu().numpy()
        return functools.partial(self._decode, transitions)

    def _decode(
        self, transitions: np.ndarray, emissions: np.ndarray, lengths: np.ndarray
    ) -> list[Prediction]:
        path = chain.best_paths(emissions, lengths, transitions)
        posterior = chain.posterior(emissions, lengths, transitions)
        terms = chain.span_probabilities(posterior, path, lengths, self.tagset.continuations)
        tags, opening, closing = path.tolist(), terms[0].tolist(), terms[1].tolist()
        marginals = posterior.marginals.astype(np.float32)
        predictions, start = [], 0
        for end in lengths.cumsum().tolist():
            spans = self.tagset.decode(tags[start:end])
            scores = [
                min(1.0, math.exp(opening[start + first] + closing[start + stop - 1]))
                for first, stop, _ in spans
            ]
            predictions.append(
                Prediction(spans, scores, marginals[start:end], emissions[start:end])
            )
            start = end
        return predictions

    def _predictions_in(self, documents: list[list[Sentence]]) -> list[Prediction]:
        predictions = super()._predictions_in(documents)
        if self.document_memory and self.tagset.scheme and len(predictions) > len(documents):
            decode = self._prepare().decode
            reconsider(documents, predictions, self.tagset, self.document_memory, decode)
        return predictions

    def _annotate(
        self, sentence: Sentence, found: Prediction, layer: str, all_classes: bool
    ) -> None:
        labels_spans = self.tagset.scheme is not None
        sentence.layers[layer] = {
            (first, stop) if labels_spans else first: ((value, score),)
            for (first, stop, value), score in zip(found.spans, found.scores, strict=True)
        }
        if all_classes:
            sentence.tag_distributions[layer] = (self.tagset.tags, found.distributions.tolist())
