"""What taggers and text classifiers share: loading, predicting and scoring."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stackner.data import Document, Sentence
from stackner.data.batch import as_sentences, as_texts
from stackner.data.context import documents_of
from stackner.data.corpus import require_layer
from stackner.data.streams import windows
from stackner.errors import CorpusError
from stackner.evaluation.metrics import Result, Scores, micro_f1
from stackner.files import PathLike, writing_text
from stackner.models.lazy_network import default_device
from stackner.models.loading import load_as
from stackner.models.tuned_model import TunedModel
from stackner.runtime.prediction import Prediction, above
from stackner.runtime.predictor import Predictor
from stackner.runtime.threads import core_count, results_of_threads
from stackner.runtime.workload import share_out
from stackner.schemes import TokenSpan
from stackner.storage.facts import Int8Check
from stackner.views.errors import ErrorView

if TYPE_CHECKING:
    import torch

    from stackner.rules import Rules

Matches = list[list[TokenSpan]]  # those of rules, in each sentence


class Classifier(TunedModel):
    """A tagger or a text classifier. It scores rows: one per token, or one per sentence."""

    label_type: str
    tokenization = "conll"

    @classmethod
    def load(
        cls,
        source: PathLike,
        device: "str | torch.device | None" = None,
        precision: str = "auto",
    ) -> Self:
        """Load a bundled name such as `"ner"`, a file, a training folder or a hub id."""
        return load_as(cls, source, device=device or default_device(), precision=precision)

    def predict(
        self,
        sentences: Sentence | Iterable[Sentence],
        mini_batch_size: int | None = None,
        label_name: str | None = None,
        return_probabilities_for_all_classes: bool = False,
        verbose: bool = False,
        threshold: float = 0.0,
        rules: "Rules | None" = None,
        embedding_storage_mode: str = "none",
        force_token_predictions: bool = False,
    ) -> None:
        """Label sentences in place, replacing the layer `label_name` (by default, the model's).

        Batches are sized by their text; `mini_batch_size` also caps their number of sentences.
        Labels scored below `threshold` are dropped. `force_token_predictions` gives each token of
        a span its tag, such as `B-PER`. No vectors are kept, whatever `embedding_storage_mode` is.
        """
        if mini_batch_size is not None and mini_batch_size < 1:
            raise ValueError(f"mini_batch_size must be at least 1, not {mini_batch_size}.")
        self._check_rules(rules)
        layer = label_name or self.label_type
        checked: Iterable[Sentence] = as_sentences(sentences)
        if verbose:
            from tqdm import tqdm

            total = len(sentences) if isinstance(sentences, list | tuple) else None
            checked = tqdm(checked, "Tagging", total, unit=" sentences")
        how = return_probabilities_for_all_classes, force_token_predictions
        for window in windows(checked):
            matches = None if rules is None else [rules.mark_sentence(s, True) for s in window]
            found = self._find(self._predictor(), window, matches, most=mini_batch_size)
            self._write(window, above(threshold, found), layer, *how)

    def tag(self, text: str, threshold: float = 0.0, rules: "Rules | None" = None) -> Document:
        """Label raw text of any length. The matches of `rules` win over the model's spans."""
        self._check_rules(rules)
        return self._tag([text], threshold, rules)[0]

    def pipe(
        self,
        texts: Iterable[str],
        threshold: float = 0.0,
        rules: "Rules | None" = None,
        n_process: int = 1,
    ) -> Iterator[Document]:
        """`tag` many texts: lazily, in order, and batched across texts.

        Threads share the work, which serves up to about four cores. For more, `n_process` starts
        that many one-core processes, or with -1 one for each core.
        """
        texts = as_texts(texts)
        self._check_rules(rules)
        job = functools.partial(self._tag, threshold=threshold, rules=rules)
        if n_process == 1:
            # Each core takes whole texts, so that one tokenises while another multiplies.
            runs = windows(texts, len)
            tagged = (results_of_threads(job, self._share_out(run)) for run in runs)
            return (each for run in tagged for part in run for each in part)
        if (n_process < 1 and n_process != -1) or not self._is_on_cpu:
            raise ValueError("n_process is a number of processes on a CPU, or -1 for each core.")
        from stackner.runtime.processes import RUN_CHARACTERS, map_in_processes

        runs = windows(texts, len, RUN_CHARACTERS)
        workers = core_count() if n_process == -1 else n_process
        return (each for part in map_in_processes(job, runs, workers) for each in part)

    def _share_out(self, texts: list[str]) -> list[list[str]]:
        # The predictor is built now, rather than by each thread.
        return share_out(texts, self._predictor().is_on_cpu)

    def _check_rules(self, rules: object) -> None:
        if rules is not None and not hasattr(rules, "mark"):
            raise TypeError(f"rules must be Rules, not {type(rules).__name__}. See Rules.load.")
        if rules is not None and not self.splits_sentences:
            raise ValueError("Rules find spans, and this model labels whole texts. Use a tagger.")

    def _tag(self, texts: list[str], threshold: float, rules: "Rules | None") -> list[Document]:
        predictor = self._predictor()
        documents = [Document(text, self.splits_sentences, self.tokenization) for text in texts]
        marked = None if rules is None else iter([s for d in documents for s in rules.mark(d)])
        parts: list[list[Sentence]] = []
        for each in documents:
            parts += windows(each.sentences) if len(each.sentences) > 1 else [each.sentences]
        for window in windows(parts, lambda part: sum(len(each.text) for each in part)):
            sentences = list(chain.from_iterable(window))
            matches = None if marked is None else list(islice(marked, len(sentences)))
            found = self._find(predictor, sentences, matches, window)
            self._write(sentences, above(threshold, found), self.label_type)
        return documents

    def _write(
        self, sentences: list[Sentence], predictions: list[Prediction], layer: str, *how: bool
    ) -> None:
        for sentence, prediction in zip(sentences, predictions, strict=True):
            sentence.remove_labels(layer)
            if sentence.words:
                self._annotate(sentence, prediction, layer, *how)

    def predictions(
        self, sentences: Sequence[Sentence], most: int | None = None
    ) -> list[Prediction]:
        """One for each sentence, which is left alone. A batch holds at most `most`."""
        return self._find(self._predictor(), sentences, most=most)

    def _find(
        self,
        predictor: Predictor,
        sentences: Sequence[Sentence],
        matches: Matches | None = None,
        documents: list[list[Sentence]] | None = None,
        most: int | None = None,
    ) -> list[Prediction]:
        """`documents` are the same sentences, in groups where one may inform another."""
        return predictor.predictions(sentences, most)

    def evaluate(
        self,
        sentences: Iterable[Sentence],
        gold_label_type: str,
        out_path: PathLike | None = None,
        mini_batch_size: int | None = None,
        by_document: bool = False,
        threshold: float = 0.0,
        exclude_labels: Collection[str] | None = (),
        rules: "Rules | None" = None,
        embedding_storage_mode: str = "none",
        num_workers: int | None = None,
        gold_label_dictionary: Any = None,
        main_evaluation_metric: tuple[str, str] = ("micro avg", "f1-score"),
    ) -> Result:
        """Score predictions against a layer of gold labels, which is left as it is.

        `out_path` receives gold and prediction side by side. With `by_document`, the documents
        that the corpus marks are read as `tag` reads a text. The last four arguments are Flair's.
        `main_evaluation_metric` picks `main_score` from the report, and the others change nothing.
        """
        self._check_rules(rules)
        checked = [sentence for sentence in as_sentences(sentences) if sentence.words]
        require_layer(checked, gold_label_type)
        self._check_kind_of_labels(checked, gold_label_type)
        predictor = self._predictor()
        scores: list[dict[TokenSpan, float]] = []
        documents = documents_of(checked) if by_document else [[each] for each in checked]
        for part in windows(documents, lambda part: sum(len(each.text) for each in part)):
            window = list(chain.from_iterable(part))
            matches = None if rules is None else [rules.mark_sentence(s, False) for s in window]
            predictions = self._find(predictor, window, matches, part, mini_batch_size)
            kept = above(threshold, predictions)
            scores += [dict(zip(each.spans, each.scores, strict=True)) for each in kept]
        gold, predicted = (
            [[span for span in spans if span[2] not in (exclude_labels or ())] for spans in side]
            for side in ([self.gold(sentence, gold_label_type) for sentence in checked], scores)
        )
        if out_path is not None:
            with writing_text(out_path) as out:
                out.writelines(map(self._side_by_side, checked, gold, predicted, strict=True))
        result = self.compare(checked, gold, predicted, scores)
        if report := result.classification_report:
            row, measure = main_evaluation_metric
            if measure not in report.get(row, ()):
                raise ValueError(
                    f"main_evaluation_metric is one of {', '.join(report)}, and precision, recall "
                    f"or f1-score, not {main_evaluation_metric}."
                )
            result.main_score = report[row][measure]
        return result

    def _check_kind_of_labels(self, sentences: list[Sentence], layer: str) -> None:
        """A tagger sees no gold in classes, nor a classifier in spans, so a score means nothing."""
        are_inner = {place is not None for s in sentences for place in s.layers.get(layer, ())}
        if are_inner and self.splits_sentences not in are_inner:
            kinds = ("whole texts", "spans or tokens")
            raise CorpusError(
                f"The layer {layer!r} labels {kinds[not self.splits_sentences]}, and this model "
                f"labels {kinds[self.splits_sentences]}. Choose another model or layer."
            )

    def compare(
        self,
        sentences: list[Sentence],
        gold: list[list[TokenSpan]],
        found: list[list[TokenSpan]],
        scores: list[dict[TokenSpan, float]] | None = None,
    ) -> Result:
        errors = ErrorView(sentences, gold, found, self.splits_sentences, scores)
        return Result(*self._scores(errors), errors)

    def check_int8(self, sentences: Iterable[Sentence]) -> Int8Check | None:
        """Compare int8 with float32 and record the result, which `precision="auto"` follows.

        Both are scored against the sentences' gold labels or, without any, against float32.
        Returns None, and records nothing, where int8 cannot run or the scores prove nothing.
        """
        if not self._can_use_int8():
            return None
        checked = [sentence for sentence in as_sentences(sentences) if sentence.words]
        exact, rounded = (
            [each.spans for part in windows(checked) for each in predictor.predictions(part)]
            for predictor in map(self._predictor, ("float32", "int8"))
        )
        gold = [self.gold(sentence, self.label_type) for sentence in checked]
        reference = gold if any(gold) else exact
        scores = micro_f1(reference, exact), micro_f1(reference, rounded)
        if not scores[0]:
            return None
        self.facts.int8_check = check = Int8Check(*scores, sum(map(len, reference)))
        return check

    def __repr__(self) -> str:
        return f"{type(self).__name__} of {self.label_type!r}: {', '.join(self.label_names)}"

    # What a kind of model defines.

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

    def loss(self, emissions: Any, lengths: np.ndarray, targets: np.ndarray) -> "torch.Tensor":
        """Summed over rows. `targets` is `[rows]` indices or `[rows, outputs]` probabilities."""
        raise NotImplementedError

    def _scores(self, compared: ErrorView) -> Scores:
        raise NotImplementedError

    def _annotate(
        self,
        sentence: Sentence,
        found: Prediction,
        layer: str,
        all_classes: bool = False,
        by_token: bool = False,
    ) -> None:
        raise NotImplementedError

    def _side_by_side(self, sentence: Sentence, *columns: list[TokenSpan]) -> str:
        raise NotImplementedError
