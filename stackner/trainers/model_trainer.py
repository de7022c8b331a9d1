"""Training a tagger or a text classifier on gold labels, or from a teacher."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from stackner.data import Corpus, Sentence
from stackner.data.corpus import count_labels, has_spans, require_layer
from stackner.errors import CorpusError, ModelError
from stackner.files import PathLike
from stackner.models import Classifier, SequenceTagger
from stackner.runtime.jit import wait_for_kernels
from stackner.schemes import has_prefix
from stackner.storage.facts import Facts
from stackner.trainers.assessment import assess, report_failure
from stackner.trainers.augmentation import Augmentation
from stackner.trainers.cross_validation import cross_validate
from stackner.trainers.fit import Settings, fit
from stackner.trainers.flair_options import LabelOptions
from stackner.trainers.gold import check_labels, gold_examples, labels_in, require_variety
from stackner.trainers.hyphens import fitting_tokenization, with_split_hyphens
from stackner.trainers.process_group import ProcessGroup
from stackner.trainers.pseudo_labels import PseudoLabels
from stackner.trainers.retention import with_old_types, with_replay
from stackner.trainers.run_folder import open_run
from stackner.trainers.supervision import Batching, HeldOut, Supervision
from stackner.trainers.teacher import Teacher, load_teacher

# Below this many sentences, a run has so few steps that each must be larger.
_SMALL_CORPUS = 2000
_NEW_LABEL_RATE = 0.01


class ModelTrainer:
    """`corpus` may be left out for `distill`."""

    shows_report = True  # the log has it either way

    def __init__(self, model: Classifier, corpus: Corpus | None = None) -> None:
        self.model = model
        self.corpus = corpus or Corpus([], [], [])

    def train(
        self,
        base_path: PathLike | None,
        learning_rate: float | None = None,
        mini_batch_size: int | None = None,
        max_epochs: int | None = None,
        optimizer: type[Optimizer] | None = None,
        patience: int = 6,
        train_with_dev: bool = False,
        seed: int = 0,
        resume: bool = False,
        augment: bool | Augmentation = False,
        anneal: bool = False,
        batches_per_epoch: int | None = None,
        device: str | torch.device | None = None,
        teacher: Any = None,
        texts: Iterable[str | Sentence] = (),
        mini_batch_chunk_size: int | None = None,
        folds: int = 0,
        **options: Any,
    ) -> dict[str, Any]:
        """Train until `patience` epochs bring no gain on dev; the best model ends in `base_path`.

        The default optimizer is AdamW or, at a rate of 0.05 and above, SGD. The default batch is
        32 sentences, or fewer in a small corpus, and the default limit 50 epochs.
        With `train_with_dev`, every epoch is run. With
        `anneal`, the rate falls to zero over `max_epochs`. For `teacher`, see `distill`.

        `mini_batch_chunk_size` is the most sentences in the network at once, which bounds memory
        and leaves each step as it is. With `folds`, the same training is also cross-validated on
        train and dev. `options` are Flair's other arguments. Without `base_path`, nothing is
        written or printed.
        """
        model, corpus, extra = self.model, self.corpus, LabelOptions.of(options)
        extra.eval_batch_size = extra.eval_batch_size or mini_batch_chunk_size
        counts = (mini_batch_size, mini_batch_chunk_size, max_epochs, patience, batches_per_epoch)
        if any(count is not None and count < 1 for count in (*counts, extra.eval_batch_size)):
            raise ValueError("Batch sizes and counts, max_epochs and patience must be at least 1.")
        if folds and (folds < 2 or teacher is not None):
            raise ValueError("Cross-validation takes at least 2 folds, and no teacher.")
        if teacher is not None and base_path is None:
            raise ValueError("Give a base_path, where the teacher's labels are kept.")
        train, dev, test = map(_filled, (corpus.train, corpus.dev, corpus.test))
        if train_with_dev:
            train, dev = train + dev, []
        if extra.train_with_test:  # a score on it would then mean nothing
            train, test = train + test, []
        wait_for_kernels()  # so that the last bits of a weight never depend on timing
        group = ProcessGroup(model, device)
        tutor = None if teacher is None else load_teacher(teacher, model.device)
        self._settle(train, dev, tutor)
        start = copy.deepcopy(model) if folds else model
        if (
            isinstance(model, SequenceTagger)
            and model.tokenization == "split-hyphens"
            and model.tagset.scheme
        ):
            train, dev, test = map(with_split_hyphens, (train, dev, test))
        known = set(model.facts.trained_labels)
        given = labels_in(model, train) | set(tutor.label_names if tutor else ())
        # Names that the model finds and the new data does not mark are still names.
        kept = known - given if isinstance(model, SequenceTagger) and model.tagset.scheme else set()
        examples, dev_examples = gold_examples(model, train), gold_examples(model, dev)

        with open_run(base_path, resume, group) as run:
            run.log(str(corpus))
            if kept and isinstance(model, SequenceTagger):
                run.log(
                    f"Keeping the types that this data does not mark: {', '.join(sorted(kept))}"
                )
                dev_examples = with_old_types(model, dev_examples, given)
                examples = with_replay(model, with_old_types(model, examples, given), known, seed)
            taught = None
            if tutor and base_path is not None:
                taught = PseudoLabels(tutor, model, texts, Path(base_path) / "teacher", seed, group)
                if not dev and not train_with_dev:
                    dev_examples = gold_examples(model, dev := taught.hold_out())
                    run.log(f"Dev is {len(dev)} sentences of the text, labelled by the teacher")
            size = mini_batch_size or (32 if tutor else min(32, max(4, len(examples) // 32)))
            objective = Supervision(
                model,
                examples,
                HeldOut(model, dev_examples, kept, extra),
                Batching(size, mini_batch_chunk_size, batches_per_epoch),
                Augmentation() if augment is True else augment or None,
                taught,
                HeldOut(model, gold_examples(model, test), kept, extra)
                if extra.monitor_test
                else None,
            )
            needs_long_steps = not known and (tutor is not None or len(train) < _SMALL_CORPUS)
            rate, own_rates = self._rates(
                learning_rate, needs_long_steps, bool(known and given - known)
            )
            if extra.decoder_learning_rate is not None:
                above = set(model.parameters()) - set(model.embeddings.parameters())
                own_rates |= dict.fromkeys(above, extra.decoder_learning_rate)
            parts = objective.rounds_per_epoch
            rounds = parts * (max_epochs or (max(4, 16 // parts) if tutor else 50))
            settings = Settings(
                rounds, rate, optimizer, patience * parts, seed, anneal, own_rates, extra
            )
            # The earlier facts describe the earlier weights.
            model.facts = Facts(
                trained_labels=sorted((known | given) & set(model.label_names)),
                data=f"{len(train):,} labelled sentences" + ", and a teacher's" * bool(tutor),
            )
            progress = fit(model, objective, settings, run)
            history = progress.history
            scores = [row["score"] for row in history if "score" in row]
            if scores and not max(scores) and rate:
                report_failure(model, train or dev, progress.has_stalled(settings))
            witnesses = dev if objective.dev else train if folds else []
            if base_path is not None and witnesses and (check := model.check_int8(witnesses)):
                run.log(f"F1 in float32 {check.float32:.4f}, in int8 {check.int8:.4f}", False)
            run.save(model)

            def train_fold(fresh: Classifier, part: list[Sentence]) -> None:
                # Stopping at a fold's own best epoch would flatter its score.
                epochs = rounds if anneal or not scores else scores.index(max(scores)) + 1
                ModelTrainer(fresh, Corpus(part, [], [])).train(
                    None, learning_rate, size, epochs, optimizer, seed=seed, augment=augment,
                    anneal=anneal, batches_per_epoch=batches_per_epoch,
                    mini_batch_chunk_size=mini_batch_chunk_size, **options,
                )  # fmt: skip

            validation = None
            if folds:
                run.log(f"Cross-validating in {folds} folds")
                ignored = (kept - labels_in(model, dev)) | set(extra.exclude_labels or ())
                validation = cross_validate(start, train + dev, folds, train_fold, ignored, seed)
            result = assess(model, train, objective.dev, test, kept, validation, bool(tutor))
            if result["test_score"] is not None:
                run.save(model)
            if result["report"]:
                run.log(result["report"], is_shown=self.shows_report)
            return result | {
                "train_loss_history": [row["train_loss"] for row in history],
                "dev_loss_history": [row["loss"] for row in history if "loss" in row],
                "dev_score_history": scores,
            }

    def fine_tune(self, base_path: PathLike, *rate_and_size: Any, **options: Any) -> dict[str, Any]:
        """`train` for a few epochs at a falling rate, for weights that are already trained."""
        options = {"max_epochs": 10, "anneal": True} | options
        return self.train(base_path, *rate_and_size, **options)

    def distill(
        self,
        base_path: PathLike,
        teacher: Any,
        texts: Iterable[str | Sentence],
        **options: Any,
    ) -> dict[str, Any]:
        """`train` on the teacher's labels for `texts`, and on the corpus if there is one.

        The teacher is a model, a spaCy pipeline, or the name or path of either. Its labels are
        kept in `base_path/teacher`, and never computed twice.
        """
        if isinstance(texts, str | bytes | Path):
            raise TypeError("texts is an iterable of texts or Sentences, such as an open file.")
        options.setdefault("anneal", True)
        return self.train(base_path, teacher=teacher, texts=texts, **options)

    def _settle(self, train: list[Sentence], dev: list[Sentence], teacher: Teacher | None) -> None:
        """Fit a new model's labels and tokens to its data, and refuse data that cannot teach it."""
        model, layer = self.model, self.model.label_type
        if teacher is not None:
            if teacher.splits_sentences != model.splits_sentences:
                kinds = [
                    "tagger" if each.splits_sentences else "classifier" for each in (teacher, model)
                ]
                raise ModelError("A {} cannot teach a {}. Use the same kind.".format(*kinds))
            if isinstance(model, SequenceTagger):
                model.settle_label_kind(teacher.labels_spans)
            if not set(teacher.label_names) & set(model.label_names):
                raise ModelError(
                    f"The student has none of the teacher's labels. Build it with "
                    f"Dictionary(add_unk=False, items={teacher.label_names})."
                )
        elif not train:
            raise CorpusError("The corpus has no training sentences. Check its train file.")
        if train:
            require_layer(train, layer)
            if isinstance(model, SequenceTagger):
                is_prefixed = any(map(has_prefix, count_labels(train, layer)))
                model.settle_label_kind(has_spans(train, layer) or is_prefixed)
        check_labels(model, train, dev)
        if teacher is None:
            require_variety(model, train)
        if isinstance(model, SequenceTagger) and not model.facts.trained_labels:
            wanted = teacher.tokenization if teacher else fitting_tokenization(train)
            if wanted == "split-hyphens":
                model.tokenization = wanted

    def _rates(
        self, chosen: float | None, needs_long_steps: bool, has_new_labels: bool
    ) -> tuple[float, dict[torch.Tensor, float]]:
        """The learning rate, and the weights that take another."""
        if chosen is not None:
            return chosen, {}
        rate, own = 0.003 if needs_long_steps else 0.001, {}
        for part in self.model.embeddings.parts():
            own |= dict.fromkeys(part.parameters(), part.learning_rate or rate)
        if has_new_labels:  # they start far behind the trained ones
            own |= dict.fromkeys(self.model.output.parameters(), _NEW_LABEL_RATE)
        return rate, own


def _filled(sentences: list[Sentence]) -> list[Sentence]:
    return [sentence for sentence in sentences if sentence.words]
