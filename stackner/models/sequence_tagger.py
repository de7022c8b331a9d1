"""Embeddings, an encoder and a CRF or softmax head."""

import copy
import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stackner.data import Dictionary, Sentence
from stackner.data.imported_tags import IMPORTED_TAGSETS
from stackner.data.tagset import TagSet
from stackner.evaluation.metrics import Scores, score_spans
from stackner.flair_gaps import accept_options
from stackner.models.classifier import Classifier, Matches
from stackner.models.lazy_network import torch_side
from stackner.runtime import constraints
from stackner.runtime.decoding import tag_decoder
from stackner.runtime.document_memory import swayed_emissions
from stackner.runtime.embeddings import unstacked
from stackner.runtime.network import EncoderShape, TunedEncoder, scorer
from stackner.runtime.prediction import Decoder, Network, Prediction
from stackner.runtime.predictor import Predictor
from stackner.schemes import TokenSpan, drop_overlaps
from stackner.storage.description import Part
from stackner.storage.facts import Facts
from stackner.storage.store import as_array
from stackner.text.tokenizer import require_tokenization
from stackner.views.errors import ErrorView

if TYPE_CHECKING:
    from torch import Tensor

    from stackner.embeddings import TokenEmbeddings


class SequenceTagger(Classifier):
    """Labels spans, such as names, or single tokens, such as parts of speech.

    `reproject_embeddings` puts a linear layer before the encoder; a number sets its width.
    `attention_heads` and `feed_forward_size` shape the `"Transformer"` encoder, whose width is
    `hidden_size`. `document_memory` is how far, in `tag` and `pipe`, a name's other mentions in
    the same text sway its label. They cut text into tokens in the style `tokenization`, which
    should be that of the training data.
    """

    splits_sentences = True

    def __init__(
        self,
        embeddings: "TokenEmbeddings",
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
        tokenization: str = "conll",
        **flair_options: Any,
    ) -> None:
        super().__init__()
        accept_options(
            flair_options,
            loss_weights="To weigh a label more, repeat its sentences in corpus.train",
            train_initial_hidden_state="Leave it out: each sentence starts from the zero state",
            allow_unk_predictions="Leave it out: a tagger gives only the labels that it knows",
            rnn="Choose the encoder with rnn_type, rnn_layers and hidden_size",
        )
        require_tokenization(tokenization)
        self.label_type = tag_type
        self.tag_format = tag_format
        self.use_crf = use_crf
        self.document_memory = float(document_memory)
        self.tokenization = tokenization
        self._shape = EncoderShape(
            reproject_embeddings,
            rnn_type,
            hidden_size,
            rnn_layers if use_rnn else 0,
            bidirectional,
            (dropout, word_dropout, locked_dropout),
            attention_heads,
            feed_forward_size or 4 * hidden_size,
        )
        self._set_tags(tag_dictionary)
        self._hold(embeddings)

    def _new_network(self, embeddings: Any) -> Any:
        if (stored := self._stored) is not None:  # before a table of all pairs of tags is made
            stored.array("output.bias", (len(self.tagset.tags),))
        allowed = self.tagset.allowed()
        return torch_side().TaggerNetwork(embeddings, self._shape, allowed, self.use_crf)

    def _own_settings(self) -> dict[str, Any]:
        return super()._own_settings() | {
            "tag_dictionary": self.tag_dictionary,
            "tag_type": self.label_type,
            "document_memory": self.document_memory,
            "tokenization": self.tokenization,
        }

    @property
    def tag_type(self) -> str:
        return self.label_type

    @tag_type.setter
    def tag_type(self, layer: str) -> None:
        self.label_type = layer

    @property
    def label_names(self) -> list[str]:
        return self.tagset.types

    def _set_tags(self, dictionary: Dictionary) -> None:
        self.tag_dictionary = copy.deepcopy(dictionary)
        kind = IMPORTED_TAGSETS.get(self.tag_format, TagSet)
        self.tagset = kind(self.tag_dictionary, self.tag_format)
        self.label_dictionary = Dictionary(add_unk=False, items=self.tagset.tags)

    def settle_label_kind(self, labels_spans: bool) -> None:
        """Let the first training data say whether a hand-made dictionary names spans or tokens."""
        if self.tag_dictionary.span_labels is None:
            output, old_tags = self.output, self.tagset.tags
            self.tag_dictionary.span_labels = labels_spans
            self._set_tags(self.tag_dictionary)
            if self.tagset.tags != old_tags:
                self.start_outputs(output.in_features, self.tagset.allowed(), self.use_crf)
                self.to(output.weight.device)

    def add_labels(self, labels: Iterable[str]) -> None:
        """Make room for new types. Until it is trained on them, the tagger predicts as before."""
        network: Any = self.network
        places = {tag: index for index, tag in enumerate(self.tagset.tags)}
        dictionary = copy.deepcopy(self.tag_dictionary)
        for label in [labels] if isinstance(labels, str) else labels:
            for item in self.tagset.items_for(label):
                dictionary.add_item(item)
        self._set_tags(dictionary)
        # Each new tag starts as an unlikely copy of the first, which is `O` in our own taggers.
        network.choose_tags([places.get(tag) for tag in self.tagset.tags], self.tagset.allowed())
        self.facts = Facts(self.facts.trained_labels)

    def gold(self, sentence: Sentence, layer: str) -> list[TokenSpan]:
        return sorted(set(self.tagset.gold(sentence, layer)))

    def target(self, sentence: Sentence, dropped: Counter[str]) -> np.ndarray:
        return np.array(self.tagset.encode(sentence, self.label_type, dropped))

    def target_from(self, teacher: "SequenceTagger", distributions: np.ndarray) -> np.ndarray:
        return self.tagset.respell(distributions, teacher.tagset)

    def loss(self, emissions: "Tensor", lengths: np.ndarray, targets: np.ndarray) -> "Tensor":
        return self.head.loss(emissions, lengths, targets)

    def _scores(self, compared: ErrorView) -> Scores:
        lengths = [len(sentence) for sentence in compared.sentences]
        spell = functools.partial(self.tagset.spell, scheme="IOB2")
        return score_spans(compared.gold, compared.predicted, lengths, spell)

    def _side_by_side(self, sentence: Sentence, *columns: list[TokenSpan]) -> str:
        tags = [self.tagset.spell(drop_overlaps(spans), len(sentence), "IOB2") for spans in columns]
        rows = zip(sentence.words, *tags, strict=True)
        # Whoever reads this file splits at spaces, so a value may hold none.
        return "".join(" ".join("_".join(v.split()) for v in row) + "\n" for row in rows) + "\n"

    def _tuned_network(self, part: Part, precision: str) -> tuple[Network, bool]:
        embedders = unstacked(part.child(part.settings["embeddings"], "embeddings"), precision)
        encode = TunedEncoder(part, embedders, self._shape, precision)
        return scorer(part, encode, len(self.tagset.tags)), encode.reads_context

    def _decoding_choices(self) -> tuple[Any, ...]:
        return (self.tagset,)

    def decoder(self) -> Decoder:
        transitions, stored = None, self._stored
        if self.use_crf and stored is not None:
            transitions = stored.array("head.transitions", (len(self.tagset.tags) + 1,) * 2)
        elif self.use_crf:
            transitions = as_array(self.head.transitions)
        return tag_decoder(self.tagset, transitions)

    def _find(
        self,
        predictor: Predictor,
        sentences: Sequence[Sentence],
        matches: Matches | None = None,
        documents: list[list[Sentence]] | None = None,
        most: int | None = None,
    ) -> list[Prediction]:
        def read(sentences: Sequence[Sentence], taken: Matches) -> list[Prediction]:
            found = predictor.predictions(sentences, most)
            if self.facts.skips_addresses and self.tagset.scheme:
                taken = list(map(constraints.with_addresses, sentences, found, taken, strict=True))
            constraints.decode_around(predictor, self.tagset, found, taken)
            return found

        found = read(sentences, matches := matches or [[]] * len(sentences))
        if self.tagset.scheme:
            if self.document_memory and documents and len(documents) < len(sentences):
                swayed = swayed_emissions(documents, found, self.tagset, self.document_memory)
                predictor.revise(found, swayed)
            for at, sentence in enumerate(sentences):
                # An imported model keeps to the spans that its own library gives.
                if "\t" in sentence.text and type(self.tagset) is TagSet:
                    if len(cells := constraints.cells_of(sentence)) > 1:
                        found[at] = constraints.read_by_cell(sentence, cells, matches[at], read)
        for at, spans in enumerate(matches):
            if spans:
                found[at] = constraints.with_matches(found[at], spans)
        return found

    def _annotate(
        self,
        sentence: Sentence,
        found: Prediction,
        layer: str,
        all_classes: bool = False,
        by_token: bool = False,
    ) -> None:
        scheme, labels = self.tagset.scheme, zip(found.spans, found.scores, strict=True)
        places: dict[Any, tuple[tuple[str, float], ...]] = {}
        columns = self.label_dictionary.item2idx
        if scheme and by_token:
            tags = self.tagset.spell(found.spans, len(sentence), scheme)
            for (first, stop, _), score in labels:
                for at in range(first, stop):  # a rule's match is surer than the model
                    is_own = tags[at] in columns and score < 1
                    chance = found.distributions[at, columns[tags[at]]] if is_own else score
                    places[at] = ((tags[at], float(chance)),)
        else:
            for (first, stop, value), score in labels:
                is_span = scheme or value not in columns or stop - first > 1
                places[(first, stop) if is_span else first] = ((value, score),)
        sentence.layers[layer] = places
        if all_classes:
            sentence.tag_distributions[layer] = (self.tagset.tags, found.distributions.tolist())
