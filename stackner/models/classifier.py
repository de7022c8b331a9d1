"""What every model that labels sentences shares: loading, precision and the one predict loop."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from stackner.batch import Batch, as_sentences, group_by_passage, group_by_size
from stackner.data import Document, Sentence
from stackner.data.context import documents_of
from stackner.data.corpus import require_layer
from stackner.embeddings.base import Embeddings
from stackner.fast.backend import has_int8
from stackner.fast.threads import map_in_threads, worker_count
from stackner.files import PathLike, writing_text
from stackner.metrics import Result, micro_f1
from stackner.model import Model, checked_device, evaluating
from stackner.schemes import TokenSpan

PRECISIONS = ("auto", "float32", "bfloat16", "int8")
# The most F1, on a scale of 0 to 1, that int8 may lose on dev and still be chosen by "auto".
INT8_TOLERANCE = 0.001

# Sizes are in characters. A window is sorted by length and cut into batches.
_WINDOW = 400_000
_LARGEST_BATCH = 56_000
_SMALLEST_SHARED_BATCH = 1_000

Self = TypeVar("Self", bound="Classifier")
Item = TypeVar("Item")


Network = Callable[[Batch], np.ndarray]


class Prediction(NamedTuple):
    """The labels of one sentence. A label of the whole sentence is the span `(0, 1)`."""

    spans: list[TokenSpan]
    scores: list[float]
    distributions: np.ndarray  # [rows, outputs]: probabilities
    emissions: np.ndarray  # [rows, outputs]: what they were computed from


Decoder = Callable[[np.ndarray, np.ndarray], list[Prediction]]


class _Prepared(NamedTuple):
    """What prediction derives from the weights, once."""

    network: Network
    decode: Decoder
    weights: list[torch.nn.Parameter]
    fingerprint: list[Any]


class Classifier(Model):
    """A tagger or a text classifier. It scores rows: one per token, or one per sentence."""

    embeddings: Embeddings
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
        from stackner.loading import load_as  # it knows every kind of model

        model = load_as(cls, source).to(checked_device(device))
        model.precision = precision
        return model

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
    ) -> None:
        """Label sentences in place, replacing the layer `label_name` (by default, the model's).

        Batches are sized by their text; `mini_batch_size` also caps their number of sentences.
        """
        if mini_batch_size is not None and mini_batch_size < 1:
            raise ValueError(f"mini_batch_size must be at least 1, not {mini_batch_size}.")
        layer = label_name or self.label_type
        checked: Iterable[Sentence] = as_sentences(sentences)
        if verbose:
            total = len(sentences) if isinstance(sentences, list | tuple) else None
            checked = tqdm(checked, "Tagging", total, unit=" sentences")
        for window in _windows(checked):
            predictions = self.predictions(window, mini_batch_size)
            self._write(window, predictions, layer, return_probabilities_for_all_classes)

    def tag(self, text: str) -> Document:
        """Label raw text of any length."""
        return self._tag([Document(text, self.splits_sentences)])[0]

    def pipe(self, texts: Iterable[str]) -> Iterator[Document]:
        """`tag` many texts: lazily, in order, and batched across texts."""
        if isinstance(texts, str | bytes):
            raise TypeError("pipe expects an iterable of texts. For one text, call `tag(text)`.")
        documents = (Document(text, self.splits_sentences) for text in texts)
        return (tagged for window in _windows(documents) for tagged in self._tag(window))

    def _tag(self, documents: list[Document]) -> list[Document]:
        parts = [part for document in documents for part in _windows(document.sentences)]
        for window in _windows(parts, lambda part: sum(len(each.text) for each in part)):
            sentences = [sentence for part in window for sentence in part]
            self._write(sentences, self._predictions_in(window), self.label_type)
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
        sizes = [len(sentences[index].text) for index in filled]
        is_on_cpu = self.device.type == "cpu"
        workers = worker_count() if is_on_cpu else 1
        # Equal shares, so that no worker idles at the end; the slack absorbs uneven cuts.
        share = 1.02 * sum(sizes) / (workers * (sum(sizes) // (workers * _LARGEST_BATCH) + 1))
        share = max(share, _SMALLEST_SHARED_BATCH)
        if self.embeddings.reads_context:
            groups = group_by_passage([sentences[index] for index in filled], sizes, share)
        else:
            groups = group_by_size(sizes, share, most, padded=not is_on_cpu)
        batches = [Batch([sentences[filled[member]] for member in group]) for group in groups]
        with evaluating(self):
            network, decode, *_ = self._prepare()
            computed = map_in_threads(
                lambda batch: decode(network(batch), batch.lengths), batches, is_on_cpu
            )
        results = [_NOTHING] * len(sentences)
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
    ) -> Result:
        """Score predictions against a layer of gold labels, which is left as it is.

        `out_path` receives gold and prediction side by side. With `by_document`, the documents
        that the corpus marks are read as `tag` reads a text.
        """
        checked = [sentence for sentence in as_sentences(sentences) if sentence.words]
        require_layer(checked, gold_label_type)
        gold = [self.gold(sentence, gold_label_type) for sentence in checked]
        predicted: list[list[TokenSpan]] = []
        if by_document:
            for documents in _windows(documents_of(checked), lambda part: 100 * len(part)):
                predicted += [each.spans for each in self._predictions_in(documents)]
        else:
            predicted = self._spans(checked, mini_batch_size)
        if out_path is not None:
            with writing_text(out_path) as out:
                out.writelines(map(self._side_by_side, checked, gold, predicted))
        return self.score(checked, gold, predicted)

    def _spans(self, sentences: list[Sentence], most: int | None = None) -> list[list[TokenSpan]]:
        return [each.spans for part in _windows(sentences) for each in self.predictions(part, most)]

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
                predicted[precision] = self._spans(checked)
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

    def score(
        self, sentences: list[Sentence], gold: list[list[TokenSpan]], found: list[list[TokenSpan]]
    ) -> Result:
        raise NotImplementedError

    def _tuned_network(self, precision: str) -> Network:
        raise NotImplementedError

    def _annotate(
        self, sentence: Sentence, found: Prediction, layer: str, all_classes: bool
    ) -> None:
        raise NotImplementedError

    def _side_by_side(self, sentence: Sentence, *columns: list[TokenSpan]) -> str:
        raise NotImplementedError


_NOTHING = Prediction([], [], np.zeros((0, 0)), np.zeros((0, 0)))


def _windows(
    items: Iterable[Item], size_of: Callable[[Any], int] = lambda item: len(item.text)
) -> Iterator[list[Item]]:
    """Runs of items small enough to hold at once. Those before a bad item are not lost."""
    window: list[Item] = []
    size = 0
    try:
        for item in items:
            window.append(item)
            size += size_of(item) + 20  # even an empty text takes room
            if size >= _WINDOW:
                yield window
                window, size = [], 0
    except Exception:
        yield window
        raise
    if window:
        yield window
