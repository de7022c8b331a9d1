"""Learning from gold labels, a teacher's probabilities, or both."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stackner.data import Sentence
from stackner.evaluation.metrics import Counts
from stackner.models import Classifier, SequenceTagger
from stackner.schemes import TokenSpan
from stackner.trainers.augmentation import Augmentation
from stackner.trainers.checkpoints import checksum
from stackner.trainers.examples import Example, Examples
from stackner.trainers.fit import Validation, mixed_precision
from stackner.trainers.flair_options import LabelOptions
from stackner.trainers.pseudo_labels import PseudoLabels

# A small gold set would be lost in an epoch of much teacher-labelled text, so it is repeated.
_MOST_GOLD_REPEATS = 4
_HELD_OUT_BATCH = 128


class Step(NamedTuple):
    examples: Examples
    indices: list[int]


class Batching(NamedTuple):
    size: int
    chunk_size: int | None  # the most sentences in the network at once
    per_epoch: int | None


class HeldOut:
    """Sentences to score the network on as it is, in the middle of training."""

    def __init__(
        self, model: Classifier, examples: list[Example], kept: set[str], options: LabelOptions
    ) -> None:
        """`kept` are types that the model knew before. Unless these sentences mark one, finding
        it is no mistake.
        """
        self.model, self.options = model, options
        gold = [model.gold(sentence, model.label_type) for sentence, _ in examples]
        marked = {kind for spans in gold for *_, kind in spans}
        self.ignored = (kept - marked) | set(options.exclude_labels or ())
        self.gold = list(map(self._counted, gold))
        self.examples = Examples(model, examples if any(self.gold) else [])

    def __bool__(self) -> bool:
        return bool(self.examples.targets)

    def _counted(self, spans: list[TokenSpan]) -> list[TokenSpan]:
        return [span for span in spans if span[2] not in self.ignored]

    @torch.no_grad()
    def predict(self) -> tuple[float, list[list[TokenSpan]]]:
        """The mean loss, and the labels found in each sentence."""
        decode, everything = self.model.decoder(), np.arange(len(self.gold))
        total, found = 0.0, {}
        size = self.options.eval_batch_size or _HELD_OUT_BATCH
        for indices in self.examples.batches(everything, size):
            with mixed_precision(self.model.device):
                loss, emissions, lengths = self.examples.loss(indices)
            total += loss.item()
            predictions = decode(emissions.float().cpu().numpy(), lengths)
            for index, prediction in zip(indices, predictions, strict=True):
                found[index] = self._counted(prediction.spans)
        return total / self.examples.rows(everything.tolist()), [found[at] for at in sorted(found)]

    def validate(self, name: str) -> Validation:
        loss, found = self.predict()
        score = self.options.score_in(Counts(self.gold, found).report())
        metric = self.options.metric_name
        return Validation(score, loss, f"{name} loss {loss:.4f}, {name} {metric} {score:.4f}")


class Supervision:
    """A round is an epoch of the gold examples or, with pseudo-labels, a part of one of those."""

    def __init__(
        self,
        model: Classifier,
        train: list[Example],
        dev: HeldOut,
        batching: Batching,
        augmentation: Augmentation | None,
        pseudo_labels: PseudoLabels | None,
        monitored: HeldOut,
    ) -> None:
        """`monitored` is scored after each round for the log alone."""
        self.model = model
        self.train = Examples(model, train)
        self.dev = dev
        self.batching = batching
        self.augmentation = augmentation
        self.pseudo_labels = pseudo_labels
        self.monitored = monitored
        self.rounds_per_epoch = pseudo_labels.parts if pseudo_labels else 1
        is_delicate = any(p.learning_rate and not p.is_frozen for p in model.embeddings.parts())
        self.max_gradient_norm = 1.0 if is_delicate else 5.0
        outputs = model.output.out_features
        is_multi_label = getattr(model, "multi_label", False)
        self.guessing_loss = outputs * math.log(2) if is_multi_label else math.log(outputs)
        self.training_checksum = checksum(
            [each.words, model.gold(each, model.label_type)] for each in self.train.sentences
        )
        self.held_out_checksum = checksum([[s.words for s in dev.examples.sentences], dev.gold])

    def batches(self, round_index: int, rng: np.random.Generator) -> list[Step]:
        train, share = self.train, min(1.0, _MOST_GOLD_REPEATS / self.rounds_per_epoch)
        chosen = rng.permutation(len(train.targets))[: round(share * len(train.targets))]
        steps = self._steps(train, chosen)
        gold = [(train.sentences[index], train.targets[index]) for index in chosen]
        epoch, part = divmod(round_index, self.rounds_per_epoch)
        taught = self.pseudo_labels.read(epoch, part) if self.pseudo_labels else []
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
        return [steps[index] for index in rng.permutation(len(steps))[: self.batching.per_epoch]]

    def _steps(self, examples: Examples, order: np.ndarray) -> list[Step]:
        return [Step(examples, batch) for batch in examples.batches(order, self.batching.size)]

    def _vary(self, examples: list[Example], rng: np.random.Generator) -> dict[int, Sentence]:
        if self.augmentation is None:
            return {}
        names: list[list[TokenSpan]] = [[] for _ in examples]
        if isinstance(self.model, SequenceTagger) and self.model.tagset.scheme:
            paths = (target if target.ndim == 1 else target.argmax(1) for _, target in examples)
            names = [self.model.tagset.decode(path.tolist()) for path in paths]
        return self.augmentation.vary([sentence for sentence, _ in examples], names, rng)

    def losses(self, batch: Step, share: slice) -> Iterator[Tensor]:
        indices, size = batch.indices[share], self.batching.chunk_size or len(batch.indices)
        for first in range(0, len(indices), size):
            yield batch.examples.loss(indices[first : first + size])[0] / self._rows_per_step

    def validate(self) -> Validation | None:
        return self.dev.validate("dev") if self.dev else None

    def remark(self) -> str | None:
        return self.monitored.validate("test").summary if self.monitored else None
