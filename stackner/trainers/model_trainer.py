"""Training a tagger or a text classifier on gold labels, or from a teacher."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from stackner.data import Corpus, Sentence
from stackner.data.corpus import count_labels, has_spans, require_layer
from stackner.errors import CorpusError, ModelError
from stackner.evaluation.metrics import micro_f1
from stackner.files import PathLike
from stackner.models import Classifier, SequenceTagger
from stackner.schemes import has_prefix
from stackner.trainers.augmentation import Augmentation
from stackner.trainers.baseline import memorised_labels
from stackner.trainers.fit import Settings, fit
from stackner.trainers.gold import check_labels, gold_examples, labels_in
from stackner.trainers.retention import with_old_types, with_rehearsal
from stackner.trainers.run_folder import RunFolder
from stackner.trainers.supervision import Supervision
from stackner.trainers.teacher import Lessons, label_texts
from stackner.trainers.team import Team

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
        base_path: PathLike,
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
        teacher: Classifier | PathLike | None = None,
        texts: Iterable[str | Sentence] = (),
    ) -> dict[str, Any]:
        """Train until `patience` epochs bring no gain on dev; the best model ends in `base_path`.

        The default optimizer is AdamW or, at a rate of 0.05 and above, SGD. The default batch is
        32 sentences, or fewer in a small corpus, and the default limit 50 epochs.
        With `train_with_dev`, every epoch is run. With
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
        counts = (mini_batch_size, max_epochs, patience, batches_per_epoch)
        if any(count is not None and count < 1 for count in counts):
            raise ValueError("Batch sizes and counts, max_epochs and patience must be at least 1.")
        check_labels(model, train, dev)
        team = Team(model, device)
        known = set(model.facts.get("trained_labels", ()))
        given = labels_in(model, train) | set(teacher.label_names if teacher else ())
        # Names that the model finds and the new data does not mark are still names.
        kept = known - given if isinstance(model, SequenceTagger) and model.tagset.scheme else set()
        examples = [gold_examples(model, train), gold_examples(model, dev)]

        folder = RunFolder(base_path, resume, team)
        folder.log(str(corpus))
        if kept and isinstance(model, SequenceTagger):
            folder.log(f"Keeping the types that this data does not mark: {', '.join(sorted(kept))}")
            examples = [with_old_types(model, split, given) for split in examples]
            examples[0] = with_rehearsal(model, examples[0], known, seed)
        lessons = None
        if (labeller := teacher) is not None:
            cache = Path(base_path) / "teacher"
            files = team.from_leader(lambda: label_texts(labeller.to(model.device), texts, cache))
            lessons = Lessons(files, labeller, model, seed)
            if not dev and not train_with_dev:
                examples[1] = gold_examples(model, dev := lessons.hold_out())
                folder.log(f"Dev is {len(dev)} sentences of the text, labelled by the teacher")
        if mini_batch_size is None:
            mini_batch_size = 32 if teacher else min(32, max(4, len(examples[0]) // 32))
        augmentation = Augmentation() if augment is True else augment or None
        objective = Supervision(
            model,
            examples[0],
            examples[1],
            mini_batch_size,
            augmentation,
            lessons,
            batches_per_epoch,
            kept,
        )
        own_rates: dict[torch.Tensor, float] = {}
        if learning_rate is None:
            is_bold = not known and (teacher is not None or len(train) < _SMALL_CORPUS)
            learning_rate = 0.003 if is_bold else 0.001
            for part in model.embeddings.parts():
                own_rates |= dict.fromkeys(part.parameters(), part.learning_rate or learning_rate)
            if known and given - known:  # new labels start far behind the trained ones
                own_rates |= dict.fromkeys(model.output.parameters(), _NEW_LABEL_RATE)
        parts = objective.rounds_per_epoch
        rounds = parts * (max_epochs or (max(4, 16 // parts) if teacher else 50))
        settings = Settings(
            rounds, learning_rate, optimizer, patience * parts, seed, anneal, own_rates
        )
        # The earlier facts describe the earlier weights.
        model.facts = {
            "trained_labels": sorted((known | given) & set(model.label_names)),
            "data": f"{len(train):,} labelled sentences" + ", and a teacher's" * bool(teacher),
        }
        history = fit(model, objective, settings, folder).history
        if objective.dev.targets and (check := model.check_int8(dev)):
            folder.log(f"Dev score: float32 {check['float32']:.4f}, int8 {check['int8']:.4f}")
        folder.save(model)
        return self._assess(train, objective, folder) | {
            "train_loss_history": [row["train_loss"] for row in history],
            "dev_loss_history": [row["loss"] for row in history if "loss" in row],
            "dev_score_history": [row["score"] for row in history if "score" in row],
        }

    def fine_tune(self, base_path: PathLike, *rate_and_size: Any, **options: Any) -> dict[str, Any]:
        """`train` for a few epochs at a falling rate, for weights that are already trained."""
        options = {"max_epochs": 10, "anneal": True} | options
        return self.train(base_path, *rate_and_size, **options)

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
        options.setdefault("anneal", True)
        return self.train(base_path, teacher=teacher, texts=texts, **options)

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

    def _assess(self, train: list[Sentence], run: Supervision, folder: RunFolder) -> dict[str, Any]:
        """The scores on test or, without it, a report on dev; both beside the baseline."""
        model, layer, test = self.model, self.model.label_type, _filled(self.corpus.test)
        scores: dict[str, Any] = dict.fromkeys(["test_score", "baseline_score", "report"])
        if has_test := any(layer in sentence.layers for sentence in test):
            result = model.evaluate(test, layer, exclude_labels=run.ignored)
        elif run.dev.targets:
            result = model.compare(run.dev.sentences, run.dev_labels, run.score_dev()[1])
        else:
            return scores
        scores["report"] = f"{'Test' if has_test else 'Dev'} results:\n{result}"
        if train:
            memorised = memorised_labels(model, train, result.errors.sentences)
            scores["baseline_score"] = micro_f1(result.errors.gold, memorised)
            scores["report"] += f"\nMemorising baseline: F1 {scores['baseline_score']:.4f}"
        if has_test:
            scores["test_score"] = result.main_score
            model.facts |= {name: scores[name] for name in ("test_score", "baseline_score")}
            folder.save(model)
        folder.log(scores["report"], is_shown=self.shows_report)
        return scores


def _filled(sentences: list[Sentence]) -> list[Sentence]:
    return [sentence for sentence in sentences if sentence.words]
