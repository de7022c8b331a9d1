"""What every model that labels sentences shares: loading, precision and the one predict loop."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from stackner.data import Document, Sentence
from stackner.data.batch import Batch, as_sentences
from stackner.data.context import documents_of
from stackner.data.corpus import require_layer
from stackner.data.sentence import require_text
from stackner.data.streams import windows
from stackner.embeddings.base import Embeddings
from stackner.evaluation.metrics import Result, Scores, micro_f1
from stackner.files import PathLike, writing_text
from stackner.models.long_sentences import windowed
from stackner.models.prediction import NOTHING, Decoder, Network, Prediction, above
from stackner.models.workload import group_sentences, share_out
from stackner.nn.backend import has_int8
from stackner.nn.model import Model, checked_device, evaluating
from stackner.runtime.threads import map_in_threads
from stackner.schemes import TokenSpan
from stackner.views.errors import ErrorView

PRECISIONS = ("auto", "float32", "bfloat16", "int8")
# The most F1, on a scale of 0 to 1, that int8 may lose on dev and still be chosen by "auto".
INT8_TOLERANCE = 0.001

Self = TypeVar("Self", bound="Classifier")


class _Prepared(NamedTuple):
    """What prediction derives from the weights, once."""

    network: Network
    decode: Decoder
    weights: list[torch.nn.Parameter]
    fingerprint: list[Any]


class Classifier(Model):
    """A tagger or a text classifier. It scores rows: one per token, or one per sentence."""

    embeddings: Embeddings
    output: torch.nn.Linear
    label_type: str
    splits_sentences: bool  # whether `tag` cuts a text into sentences

    def __init__(self) -> None:
        super().__init__()
        self._requested_precision = "auto"
        self._prepared: _Prepared | None = None

    @classmethod
    def load(
        cls: type[Self],
        source: PathLike,
        device: str | torch.device | None = None,
        precision: str = "auto",
    ) -> Self:
        """Load a bundled name such as `"ner"`, a file, a training folder or a hub id."""
        from stackner.models.loading import load_as  # it knows every kind of model

        model = load_as(cls, source).to(checked_device(device))
        model.precision = precision
        return model

    @property
    def device(self) -> torch.device:
        return self.output.weight.device  # prediction asks often, and this is the quickest way

    @property
    def precision(self) -> str:
        """The arithmetic that prediction uses. Set it to any value that `load` takes."""
        if self._requested_precision != "auto":
            return self._requested_precision
        check = self.facts.get("int8_check")
        is_safe = check is not None and check["float32"] - check["int8"] <= INT8_TOLERANCE
        return "int8" if is_safe and self.device.type == "cpu" and has_int8() else "float32"

    @precision.setter
    def precision(self, precision: str) -> None:
        if precision not in PRECISIONS:
            raise ValueError(f"Unknown precision {precision!r}. Use {', '.join(PRECISIONS)}.")
        if precision == "int8" and not (self.device.type == "cpu" and has_int8()):
            raise ValueError('int8 needs an x86 CPU with AVX2 or better. Use precision="auto".')
        self._requested_precision = precision

    @contextmanager
    def _using_precision(self, precision: str) -> Iterator[None]:
        earlier, self.precision = self._requested_precision, precision
        try:
            yield
        finally:
            self._requested_precision = earlier

    def predict(
        self,
        sentences: Sentence | Iterable[Sentence],
        mini_batch_size: int | None = None,
        label_name: str | None = None,
        return_probabilities_for_all_classes: bool = False,
        verbose: bool = False,
        threshold: float = 0.0,
    ) -> None:
        """Label sentences in place, replacing the layer `label_name` (by default, the model's).

        Batches are sized by their text; `mini_batch_size` also caps their number of sentences.
        Labels scored below `threshold` are dropped.
        """
        if mini_batch_size is not None and mini_batch_size < 1:
            raise ValueError(f"mini_batch_size must be at least 1, not {mini_batch_size}.")
        layer = label_name or self.label_type
        checked: Iterable[Sentence] = as_sentences(sentences)
        if verbose:
            total = len(sentences) if isinstance(sentences, list | tuple) else None
            checked = tqdm(checked, "Tagging", total, unit=" sentences")
        for window in windows(checked):
            predictions = above(threshold, self.predictions(window, mini_batch_size))
            self._write(window, predictions, layer, return_probabilities_for_all_classes)

    def tag(self, text: str, threshold: float = 0.0) -> Document:
        """Label raw text of any length."""
        return self._tag([text], threshold)[0]

    def pipe(self, texts: Iterable[str], threshold: float = 0.0) -> Iterator[Document]:
        """`tag` many texts: lazily, in order, and batched across texts."""
        if isinstance(texts, str | bytes):
            raise TypeError("pipe expects an iterable of texts. For one text, call `tag(text)`.")
        checked = map(require_text, texts)
        return (each for window in windows(checked, len) for each in self._share(window, threshold))

    def _share(self, texts: list[str], threshold: float) -> list[Document]:
        """Give each core whole texts, so that one tokenises while another is in the network."""
        parts = share_out(texts, self.device)
        if len(parts) == 1:
            return self._tag(texts, threshold)
        with evaluating(self):
            self._prepare()
            tagged = map_in_threads(lambda part: self._tag(part, threshold), parts)
        return [document for part in tagged for document in part]

    def _tag(self, texts: list[str], threshold: float) -> list[Document]:
        documents = [Document(text, self.splits_sentences) for text in texts]
        parts = [part for document in documents for part in windows(document.sentences)]
        for window in windows(parts, lambda part: sum(len(each.text) for each in part)):
            sentences = [sentence for part in window for sentence in part]
            self._write(sentences, above(threshold, self._predictions_in(window)), self.label_type)
        return documents

    def _write(
        self,
        sentences: list[Sentence],
        predictions: list[Prediction],
        layer: str,
        all_classes: bool = False,
    ) -> None:
        for sentence, prediction in zip(sentences, predictions, strict=True):
            sentence.remove_labels(layer)
            if sentence.words:
                self._annotate(sentence, prediction, layer, all_classes)

    def predictions(
        self, sentences: Sequence[Sentence], most: int | None = None
    ) -> list[Prediction]:
        """One for each sentence, which is left alone. A batch holds at most `most`."""
        filled = [index for index, sentence in enumerate(sentences) if sentence.words]
        chosen, is_on_cpu = [sentences[index] for index in filled], self.device.type == "cpu"
        groups = group_sentences(chosen, self.device, most, self.embeddings.reads_context)
        batches = [Batch([chosen[member] for member in group]) for group in groups]
        with evaluating(self):
            network, decode, *_ = self._prepare()
            computed = map_in_threads(
                lambda batch: decode(network(batch), batch.lengths), batches, is_on_cpu
            )
        results = [NOTHING] * len(sentences)
        for group, batch_results in zip(groups, computed, strict=True):
            for member, result in zip(group, batch_results, strict=True):
                results[filled[member]] = result
        return results

    def _predictions_in(self, documents: list[list[Sentence]]) -> list[Prediction]:
        """For the sentences of whole documents, where one may inform another."""
        return self.predictions([sentence for document in documents for sentence in document])

    def evaluate(
        self,
        sentences: Iterable[Sentence],
        gold_label_type: str,
        out_path: PathLike | None = None,
        mini_batch_size: int | None = None,
        by_document: bool = False,
        threshold: float = 0.0,
        exclude_labels: Collection[str] = (),
    ) -> Result:
        """Score predictions against a layer of gold labels, which is left as it is.

        `out_path` receives gold and prediction side by side. With `by_document`, the documents
        that the corpus marks are read as `tag` reads a text.
        """
        checked = [sentence for sentence in as_sentences(sentences) if sentence.words]
        require_layer(checked, gold_label_type)
        if by_document:
            parts = windows(documents_of(checked), lambda part: 100 * len(part))
            found = (self._predictions_in(part) for part in parts)
        else:
            found = (self.predictions(part, mini_batch_size) for part in windows(checked))
        gold, predicted = (
            [[span for span in spans if span[2] not in exclude_labels] for spans in side]
            for side in (
                [self.gold(sentence, gold_label_type) for sentence in checked],
                [each.spans for part in found for each in above(threshold, part)],
            )
        )
        if out_path is not None:
            with writing_text(out_path) as out:
                out.writelines(map(self._side_by_side, checked, gold, predicted))
        return self.compare(checked, gold, predicted)

    def compare(
        self, sentences: list[Sentence], gold: list[list[TokenSpan]], found: list[list[TokenSpan]]
    ) -> Result:
        errors = ErrorView(sentences, gold, found, self.splits_sentences)
        return Result(*self._scores(errors), errors)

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
                predicted[precision] = [
                    each.spans for part in windows(checked) for each in self.predictions(part)
                ]
        gold = [self.gold(sentence, self.label_type) for sentence in checked]
        reference = gold if any(gold) else predicted["float32"]
        check = {name: micro_f1(reference, spans) for name, spans in predicted.items()}
        if not check["float32"]:
            return None
        self.facts["int8_check"] = check | {"labels": sum(map(len, reference))}
        return self.facts["int8_check"]

    def _prepare(self) -> _Prepared:
        prepared = self._prepared
        if prepared is None or prepared.fingerprint != self._fingerprint(prepared.weights):
            weights, device, precision = list(self.parameters()), self.device, self.precision

            def plain_network(batch: Batch) -> np.ndarray:
                with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
                    return self(batch).float().cpu().numpy()

            network = self._tuned_network(precision) if device.type == "cpu" else plain_network
            network = windowed(network, by_token=self.splits_sentences)
            prepared = _Prepared(network, self.decoder(), weights, self._fingerprint(weights))
            self._prepared = prepared
        return prepared

    def _fingerprint(self, weights: list[torch.nn.Parameter]) -> list[Any]:
        """Changes when weights are written to or moved, or another precision is chosen."""
        return [self.precision, *[(weight._version, weight.data_ptr()) for weight in weights]]

    def train(self: Self, mode: bool = True) -> Self:
        self._prepared = None  # fused optimizers write weights without marking them changed
        return super().train(mode)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": None}

    # What a kind of model defines.

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Tensor:
        """`[rows, outputs]` scores, from the rows of the embeddings' parts if already known."""
        raise NotImplementedError

    @property
    def label_names(self) -> list[str]:
        """The labels that the model can give."""
        raise NotImplementedError

    def add_labels(self, labels: Iterable[str]) -> None:
        raise NotImplementedError

    def gold(self, sentence: Sentence, layer: str) -> list[TokenSpan]:
        raise NotImplementedError

    def target(self, sentence: Sentence, dropped: Counter[str]) -> np.ndarray:
        """The gold labels for `loss`. Those that cannot be expressed are counted in `dropped`."""
        raise NotImplementedError

    def target_from(self, teacher: Any, distributions: np.ndarray) -> np.ndarray:
        """A teacher's `[rows, its outputs]` probabilities as `[rows, outputs]` ones."""
        raise NotImplementedError

    def loss(self, emissions: Tensor, lengths: np.ndarray, targets: np.ndarray) -> Tensor:
        """Summed over rows. `targets` is `[rows]` indices or `[rows, outputs]` probabilities."""
        raise NotImplementedError

    def decoder(self) -> Decoder:
        """A function from scores and the sentences' lengths to predictions, for these weights."""
        raise NotImplementedError

    def _scores(self, compared: ErrorView) -> Scores:
        raise NotImplementedError

    def _tuned_network(self, precision: str) -> Network:
        raise NotImplementedError

    def _annotate(
        self, sentence: Sentence, found: Prediction, layer: str, all_classes: bool
    ) -> None:
        raise NotImplementedError

    def _side_by_side(self, sentence: Sentence, *columns: list[TokenSpan]) -> str:
        raise NotImplementedError
