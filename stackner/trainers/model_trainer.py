"""Training a tagger or a text classifier on gold labels, or from a teacher."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from stackner.data import Corpus, Sentence
from stackner.errors import CorpusError
from stackner.files import PathLike
from stackner.models import Classifier, SequenceTagger
from stackner.trainers.assessment import assess, report_failure
from stackner.trainers.augmentation import Augmentation
from stackner.trainers.cross_validation import CrossValidation, NewModel, cross_validate
from stackner.trainers.flair_options import LabelOptions
from stackner.trainers.gold import check_labels, require_variety
from stackner.trainers.hyphens import fitting_tokenization, with_split_hyphens
from stackner.trainers.learning import Outcome, Recipe, learn
from stackner.trainers.process_group import ProcessGroup
from stackner.trainers.pseudo_labels import PseudoLabels
from stackner.trainers.run_folder import Run, open_run
from stackner.trainers.teacher import Teacher, check_student, load_teacher


class ModelTrainer:
    """`corpus` may be left out for `distill`."""

    shows_report = True  # the log has it either way
    # What each fold starts from, if not a copy of the untrained model.
    new_model: NewModel | None = None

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
        With `train_with_dev`, every epoch is run. With `anneal`, the rate falls to zero over
        `max_epochs`. For `teacher`, see `distill`.

        `mini_batch_chunk_size` is the most sentences in the network at once, which bounds memory
        and leaves each step as it is. With `folds`, the same training is also cross-validated on
        train and dev. `options` are Flair's other arguments. Without `base_path`, nothing is
        written or printed.
        """
        model, extra = self.model, LabelOptions.of(options)
        extra.eval_batch_size = extra.eval_batch_size or mini_batch_chunk_size
        counts = (mini_batch_size, mini_batch_chunk_size, max_epochs, patience, batches_per_epoch)
        if any(count is not None and count < 1 for count in (*counts, extra.eval_batch_size)):
            raise ValueError("Batch sizes and counts, max_epochs and patience must be at least 1.")
        if folds and (folds < 2 or teacher is not None):
            raise ValueError("Cross-validation takes at least 2 folds, and no teacher.")
        if teacher is not None and base_path is None:
            raise ValueError("Give a base_path, where the teacher's labels are kept.")
        recipe = Recipe(
            learning_rate,
            mini_batch_size,
            max_epochs,
            optimizer,
            patience,
            seed,
            Augmentation() if augment is True else augment or None,
            anneal,
            batches_per_epoch,
            mini_batch_chunk_size,
            extra,
        )
        group = ProcessGroup(model, device)
        tutor = None if teacher is None else load_teacher(teacher, model.device)
        train, dev, test = self._splits(train_with_dev, extra.train_with_test, tutor)
        new_model = self._fold_model_maker() if folds else None

        with open_run(base_path, resume, group) as run:
            run.log(str(self.corpus))
            taught = None
            if tutor and base_path is not None:
                taught = PseudoLabels(tutor, model, texts, Path(base_path) / "teacher", seed, group)
                if not dev and not train_with_dev:
                    dev = taught.hold_out()
                    run.log(f"Dev is {len(dev)} sentences of the text, labelled by the teacher")
            outcome = learn(model, train, dev, recipe, run, taught, test * extra.monitor_test)
            scores = [row["score"] for row in outcome.history if "score" in row]
            if scores and not max(scores) and learning_rate != 0:
                report_failure(model, train or dev, outcome.has_stalled)
            witnesses = dev if outcome.dev else train if folds else []
            if witnesses and (check := model.check_int8(witnesses)):
                run.log(f"F1 in float32 {check.float32:.4f}, in int8 {check.int8:.4f}", False)
            run.save(model)
            validation = None
            if new_model:
                validation = self._cross_validate(
                    new_model, train, dev, folds, recipe, outcome, run
                )
            result = assess(model, train, outcome, test, validation, is_taught=bool(tutor))
            if result["test_score"] is not None:
                run.save(model)
            if result["report"]:
                run.log(result["report"], is_shown=self.shows_report)
        return result | {
            "train_loss_history": [row["train_loss"] for row in outcome.history],
            "dev_loss_history": [row["loss"] for row in outcome.history if "loss" in row],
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

    def _splits(
        self, with_dev: bool, with_test: bool, teacher: Teacher | None
    ) -> list[list[Sentence]]:
        """Train, dev and test, once a new model's labels and tokens have been fitted to them."""
        model, corpus = self.model, self.corpus
        train, dev, test = (
            [sentence for sentence in split if sentence.words]
            for split in (corpus.train, corpus.dev, corpus.test)
        )
        if with_dev:
            train, dev = train + dev, []
        if with_test:  # a score on it would then mean nothing
            train, test = train + test, []
        if teacher is not None:
            check_student(teacher, model)
        elif not train:
            raise CorpusError("The corpus has no training sentences. Check its train file.")
        check_labels(model, train, dev)
        if teacher is None:
            require_variety(model, train)
        if isinstance(model, SequenceTagger):
            is_trained = bool(model.facts.trained_labels)
            if model.tokenization == "conll" and teacher and not is_trained:
                model.tokenization = teacher.tokenization
            elif model.tokenization == "conll":
                model.tokenization = fitting_tokenization(train, is_trained)
            if model.tokenization == "split-hyphens" and model.tagset.scheme:
                return list(map(with_split_hyphens, (train, dev, test)))
        return [train, dev, test]

    def _fold_model_maker(self) -> NewModel:
        if self.new_model is not None:
            return self.new_model
        untrained = copy.deepcopy(self.model)
        return lambda _: copy.deepcopy(untrained)

    def _cross_validate(
        self,
        new_model: NewModel,
        train: list[Sentence],
        dev: list[Sentence],
        folds: int,
        recipe: Recipe,
        outcome: Outcome,
        run: Run,
    ) -> CrossValidation:
        """Each fold trains for as long as the model that was kept."""
        run.log(f"Cross-validating in {folds} folds")
        scores = [row.get("score", epoch) for epoch, row in enumerate(outcome.history)]
        epochs = len(scores) if recipe.anneals else scores.index(max(scores)) + 1
        recipe = replace(recipe, max_epochs=epochs)
        validation = cross_validate(new_model, train + dev, folds, recipe, outcome.dev.ignored)
        if validation.history and not outcome.dev:
            run.draw(validation.history)
        return validation
