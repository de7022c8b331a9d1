"""What every model that labels sentences shares: loading, precision and the one predict loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from tqdm import tqdm

from stackner.batch import Batch, as_sentences, group_by_size
from stackner.data import Document, Sentence
from stackner.fast.backend import has_int8
from stackner.fast.threads import map_in_threads, worker_count
from stackner.files import PathLike
from stackner.model import Model, evaluating

PRECISIONS = ("auto", "float32", "bfloat16", "int8")
# The most F1, on a scale of 0 to 1, that int8 may lose on dev and still be chosen by "auto".
INT8_TOLERANCE = 0.001

# Sizes are in characters. A window is sorted by length and cut into batches.
_WINDOW = 400_000
_LARGEST_BATCH = 32_000
_SMALLEST_SHARED_BATCH = 1_000

Self = TypeVar("Self", bound="Classifier")
Item = TypeVar("Item", Sentence, Document)


class Classifier(Model):
    """A subclass computes results for a batch, then writes them onto its sentences."""

    label_type: str

    def __init__(self) -> None:
        super().__init__()
        self._requested_precision = "auto"

    @classmethod
    def load(
        cls: type[Self],
        source: PathLike,
        device: str | torch.device | None = None,
        precision: str = "auto",
    ) -> Self:
        """Load a bundled name such as `"ner"`, a file, a training folder or a hub id."""
        from stackner.loading import load_as  # it knows every kind of model

        model = load_as(cls, source).to(device)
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
            results = self._run(window, mini_batch_size, return_probabilities_for_all_classes)
            for sentence, result in zip(window, results, strict=True):
                sentence.remove_labels(layer)
                if result is not None:
                    self._annotate(sentence, result, layer)

    def tag(self, text: str) -> Document:
        """Split raw text of any length into sentences and label them."""
        document = Document(text)
        self.predict(document.sentences)
        return document

    def pipe(self, texts: Iterable[str]) -> Iterator[Document]:
        """`tag` many texts: lazily, in order, and batched across texts."""
        if isinstance(texts, str | bytes):
            raise TypeError("pipe expects an iterable of texts. For one text, call `tag(text)`.")
        return self._pipe(texts)

    def _pipe(self, texts: Iterable[str]) -> Iterator[Document]:
        for documents in _windows(map(Document, texts)):
            self.predict([sentence for document in documents for sentence in document.sentences])
            yield from documents

    def _run(
        self, sentences: Sequence[Sentence], most: int | None = None, all_classes: bool = False
    ) -> list[Any]:
        """One result per sentence, None for an empty one. The sentences are left alone."""
        filled = [index for index, sentence in enumerate(sentences) if sentence.words]
        sizes = [len(sentences[index].text) for index in filled]
        is_on_cpu = self.device.type == "cpu"
        workers = worker_count() if is_on_cpu else 1
        # Equal shares, so that no worker idles at the end; the slack absorbs uneven cuts.
        share = 1.02 * sum(sizes) / (workers * (sum(sizes) // (workers * _LARGEST_BATCH) + 1))
        groups = group_by_size(sizes, max(share, _SMALLEST_SHARED_BATCH), most, self._pads())
        batches = [Batch([sentences[filled[member]] for member in group]) for group in groups]
        with evaluating(self):
            compute = self._computation(all_classes)
            computed = map_in_threads(compute, batches, is_on_cpu)
        results: list[Any] = [None] * len(sentences)
        for group, batch_results in zip(groups, computed, strict=True):
            for member, result in zip(group, batch_results, strict=True):
                results[filled[member]] = result
        return results

    def _pads(self) -> bool:
        """Whether a batch costs as much as if each sentence were as long as its longest."""
        return True

    def _computation(self, all_classes: bool) -> Callable[[Batch], list[Any]]:
        """A function, safe to call from several threads, from a batch to a result per sentence."""
        raise NotImplementedError

    def _annotate(self, sentence: Sentence, result: Any, layer: str) -> None:
        raise NotImplementedError


def _windows(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Runs of items small enough to hold at once. Those before a bad item are not lost."""
    window: list[Item] = []
    size = 0
    try:
        for item in items:
            window.append(item)
            size += len(item.text) + 20  # even an empty text takes room
            if size >= _WINDOW:
                yield window
                window, size = [], 0
    except Exception:
        yield window
        raise
    if window:
        yield window
