"""Training a tagger or a text classifier on gold labels, or from a teacher."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from stackner.baseline import memorised_labels
from stackner.data import Corpus, Sentence
from stackner.data.corpus import count_labels, has_spans, require_layer
from stackner.errors import CorpusError, ModelError
from stackner.fast.backend import has_bfloat16
from stackner.files import PathLike
from stackner.metrics import micro_f1
from stackner.models import Classifier, SequenceTagger
from stackner.schemes import has_prefix
from stackner.trainers.augmentation import Augmentation
from stackner.trainers.fit import Settings, fit
from stackner.trainers.gold import check_labels, gold_examples, labels_in
from stackner.trainers.run_folder import RunFolder
from stackner.trainers.supervision import Supervision
from stackner.trainers.teacher import Lessons, label_texts
from stackner.trainers.team import Team

# Below this many sentences, a run has so few steps that each must be larger.
_SMALL_CORPUS = 2000


class ModelTrainer:
    """`corpus` may be left out for `distill`."""

    def __init__(self, model: Classifier, corpus: Corpus | None = None) -> None:
        self.model = model
        self.corpus = corpus or Corpus([], [], [])

    def train(
        self,
        base_path: PathLike,
        learning_rate: float | None = None,
        mini_batch_size: int | None = None,
        max_epochs: int = 50,
        optimizer: type[Optimizer] | None = None,
        patience: int = 6,
        train_with_dev: bool = False,
        seed: int = 0,
        resume: bool = False,
        augment: bool | Augmentation = False,
        anneal: bool = False,
        batches_per_epoch: int | None = None,
        device: str | torch.device | None = None,
        teacher: Classifier | PathLike | None = None,
        texts: Iterable[str | Sentence] = (),
    ) -> dict[str, Any]:
        """Train until `patience` epochs bring no gain on dev; the best model ends in `base_path`.

        The default optimizer is AdamW or, at a rate of 0.05 and above, SGD. The default batch is
        32 sentences, or fewer in a small corpus. With `train_with_dev`, every epoch is run. With
        `anneal`, the rate falls to zero over `max_epochs`. For `teacher`, see `distill`.
        """
        model, corpus, layer = self.model, self.corpus, self.model.label_type
        train = _filled(corpus.train + corpus.dev if train_with_dev else corpus.train)
        dev = [] if train_with_dev else _filled(corpus.dev)
        if teacher is not None:
            teacher = self._checked_teacher(teacher)
        elif not train:
            raise CorpusError("The corpus has no training sentences. Check its train file.")
        if train:
            require_layer(train, layer)
            if isinstance(model, SequenceTagger):
                is_prefixed = any(map(has_prefix, count_labels(train, layer)))
                model.settle_label_kind(has_spans(train, layer) or is_prefixed)
        if mini_batch_size is None:
            mini_batch_size = 32 if teacher else min(32, max(4, len(train) // 32))
        if min(mini_batch_size, max_epochs, patience, batches_per_epoch or 1) < 1:
            raise ValueError("Batch sizes and counts, max_epochs and patience must be at least 1.")
        check_labels(model, train, dev)
        examples = gold_examples(model, train), gold_examples(model, dev)

        team = Team(model, device)
        folder = RunFolder(base_path, resume, team)
        folder.log(str(corpus))
        lessons = None
        if (labeller := teacher) is not None:
            cache = Path(base_path) / "teacher"
            files = team.from_leader(lambda: label_texts(labeller.to(model.device), texts, cache))
            lessons = Lessons(files, labeller, model, seed)
        objective = Supervision(
            model,
            *examples,
            mini_batch_size,
            Augmentation() if augment is True else augment or None,
            lessons,
            "bfloat16" if has_bfloat16(model.device) else "float32",
            batches_per_epoch,
        )
        own_rates = {}
        if learning_rate is None:
            learning_rate = 0.003 if len(train) < _SMALL_CORPUS and not teacher else 0.001
            for part in model.embeddings.parts():
                own_rates |= dict.fromkeys(part.parameters(), part.learning_rate or learning_rate)
        rounds = max_epochs * objective.rounds_per_epoch
        patience *= objective.rounds_per_epoch
        settings = Settings(rounds, learning_rate, optimizer, patience, seed, anneal, own_rates)
        learnt = {*model.facts.get("trained_labels", ()), *labels_in(model, train)}
        learnt |= set(teacher.label_names if teacher else ()) & set(model.label_names)
        model.facts = {"trained_labels": sorted(learnt)}  # the others describe the old weights
        history = fit(model, objective, settings, folder).history
        if objective.dev.targets and (check := model.check_int8(dev)):
            folder.log(f"Dev score: float32 {check['float32']:.4f}, int8 {check['int8']:.4f}")
        folder.save(model)
        return self._test(train, folder) | {
            "train_loss_history": [row["train_loss"] for row in history],
            "dev_loss_history": [row["loss"] for row in history if "loss" in row],
            "dev_score_history": [row["score"] for row in history if "score" in row],
        }

    def fine_tune(self, base_path: PathLike, *rate_and_size: Any, **options: Any) -> dict[str, Any]:
        """`train` for a few epochs at a falling rate, for weights that are already trained."""
        return self.train(base_path, *rate_and_size, **{"max_epochs": 10, "anneal": True} | options)

    def distill(
        self,
        base_path: PathLike,
        teacher: Classifier | PathLike,
        texts: Iterable[str | Sentence],
        **options: Any,
    ) -> dict[str, Any]:
        """`train` on the teacher's probabilities for `texts`, and on the corpus if there is one.

        The probabilities are kept in `base_path/teacher`, and never computed twice.
        """
        if isinstance(texts, str | bytes | Path):
            raise TypeError("texts is an iterable of texts or Sentences, such as an open file.")
        defaults = {"max_epochs": 5, "anneal": True, "learning_rate": 0.003}
        return self.train(base_path, teacher=teacher, texts=texts, **defaults | options)

    def _checked_teacher(self, teacher: Classifier | PathLike) -> Classifier:
        student = self.model
        loaded = teacher if isinstance(teacher, Classifier) else Classifier.load(teacher)
        if loaded.splits_sentences != student.splits_sentences:
            kinds = type(loaded).__name__, type(student).__name__
            raise ModelError("A {} cannot teach a {}. Use the same kind.".format(*kinds))
        if isinstance(loaded, SequenceTagger) and isinstance(student, SequenceTagger):
            student.settle_label_kind(loaded.tagset.scheme is not None)
        if not set(loaded.label_names) & set(student.label_names):
            raise ModelError(
                f"The student has none of the teacher's labels ({', '.join(loaded.label_names)}). "
                "Build it with Dictionary(add_unk=False, items=teacher.label_names)."
            )
        return loaded

    def _test(self, train: list[Sentence], folder: RunFolder) -> dict[str, float | None]:
        model, layer, test = self.model, self.model.label_type, _filled(self.corpus.test)
        if not any(layer in sentence.layers for sentence in test):
            return {"test_score": None, "baseline_score": None}
        result = model.evaluate(test, layer)
        gold = [model.gold(sentence, layer) for sentence in test]
        baseline = micro_f1(gold, memorised_labels(model, train, test))
        folder.log(f"Test results:\n{result}\nMemorising baseline: F1 {baseline:.4f}")
        return {"test_score": result.main_score, "baseline_score": baseline}


def _filled(sentences: list[Sentence]) -> list[Sentence]:
    return [sentence for sentence in sentences if sentence.words]
