"""Learning from gold labels, a teacher's probabilities, or both."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stackner.data import Sentence
from stackner.evaluation.metrics import micro_f1
from stackner.models import Classifier, SequenceTagger
from stackner.schemes import TokenSpan
from stackner.trainers.augmentation import Augmentation
from stackner.trainers.examples import Example, Examples
from stackner.trainers.fit import Validation, mixed_precision, round_title
from stackner.trainers.teacher import Lessons

# A small gold set would be lost in an epoch of much teacher-labelled text, so it is repeated.
_MOST_GOLD_REPEATS = 4
_DEV_BATCH = 128


class Step(NamedTuple):
    examples: Examples
    indices: list[int]


class Supervision:
    """A round is an epoch of the gold examples or, with `lessons`, a part of an epoch of those."""

    def __init__(
        self,
        model: Classifier,
        train: list[Example],
        dev: list[Example],
        batch_size: int,
        augmentation: Augmentation | None,
        lessons: Lessons | None,
        most_batches: int | None,
        ignored: set[str],
    ) -> None:
        """`ignored` are types that dev does not mark, so finding them is no mistake."""
        self.model = model
        self.batch_size = batch_size
        self.augmentation = augmentation
        self.lessons = lessons
        self.most_batches = most_batches
        self.ignored = ignored
        self.rounds_per_epoch = lessons.parts if lessons else 1
        is_delicate = any(p.learning_rate and not p.is_frozen for p in model.embeddings.parts())
        self.max_gradient_norm = 1.0 if is_delicate else 5.0
        self.train = Examples(model, train)
        self.dev_labels = [model.gold(sentence, model.label_type) for sentence, _ in dev]
        self.dev = Examples(model, dev if any(self.dev_labels) else [])

    def title(self, round_index: int) -> str:
        return round_title(round_index, self.rounds_per_epoch)

    def batches(self, round_index: int, rng: np.random.Generator) -> list[Step]:
        train, share = self.train, min(1.0, _MOST_GOLD_REPEATS / self.rounds_per_epoch)
        chosen = rng.permutation(len(train.targets))[: round(share * len(train.targets))]
        steps = self._steps(train, chosen)
        gold = [(train.sentences[index], train.targets[index]) for index in chosen]
        taught = (
            self.lessons.read(*divmod(round_index, self.rounds_per_epoch)) if self.lessons else []
        )
        # Gold sentences are few, so their changed forms join them; a teacher's replace theirs.
        copies = []
        for index, sentence in self._vary(gold + taught, rng).items():
            if index < len(gold):
                copies.append((sentence, gold[index][1]))
            else:
                taught[index - len(gold)] = (sentence, taught[index - len(gold)][1])
        for fresh in (copies, taught):
            examples = Examples(self.model, fresh)
            steps += self._steps(examples, rng.permutation(len(fresh)))
        # One divisor for all batches, so that a token weighs the same in a short sentence.
        self._rows_per_step = sum(examples.rows(batch) for examples, batch in steps) / len(steps)
        return [steps[index] for index in rng.permutation(len(steps))[: self.most_batches]]

    def _steps(self, examples: Examples, order: np.ndarray) -> list[Step]:
        return [Step(examples, batch) for batch in examples.batches(order, self.batch_size)]

    def _vary(self, examples: list[Example], rng: np.random.Generator) -> dict[int, Sentence]:
        if self.augmentation is None:
            return {}
        names: list[list[TokenSpan]] = [[] for _ in examples]
        if isinstance(self.model, SequenceTagger) and self.model.tagset.scheme:
            paths = (target if target.ndim == 1 else target.argmax(1) for _, target in examples)
            names = [self.model.tagset.decode(path.tolist()) for path in paths]
        return self.augmentation.vary([sentence for sentence, _ in examples], names, rng)

    def loss(self, batch: Step, share: slice) -> Tensor | None:
        indices = batch.indices[share]
        return batch.examples.loss(indices)[0] / self._rows_per_step if indices else None

    def validate(self) -> Validation | None:
        if not self.dev.targets:
            return None
        loss, found = self.score_dev()
        f1 = micro_f1(self.dev_labels, found)
        return Validation(f1, loss, f"dev loss {loss:.4f}, dev F1 {f1:.4f}")

    @torch.no_grad()
    def score_dev(self) -> tuple[float, list[list[TokenSpan]]]:
        """The mean loss, and the labels found in each sentence."""
        decode, everything = self.model.decoder(), np.arange(len(self.dev.targets))
        total, found = 0.0, {}
        for indices in self.dev.batches(everything, _DEV_BATCH):
            with mixed_precision(self.model.device):
                loss, emissions, lengths = self.dev.loss(indices)
            total += loss.item()
            predictions = decode(emissions.float().cpu().numpy(), lengths)
            for index, prediction in zip(indices, predictions, strict=True):
                found[index] = [span for span in prediction.spans if span[2] not in self.ignored]
        return total / self.dev.rows(everything.tolist()), [found[index] for index in sorted(found)]
