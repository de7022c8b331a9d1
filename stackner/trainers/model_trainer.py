"""Training a tagger on gold labels."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from stackner.batch import group_by_size
from stackner.data import Corpus, Sentence
from stackner.data.corpus import count_labels, has_spans, require_layer
from stackner.errors import CorpusError
from stackner.fast.chain import best_paths
from stackner.files import PathLike
from stackner.models import SequenceTagger
from stackner.schemes import has_prefix
from stackner.trainers.fit import Settings, Validation, fit
from stackner.trainers.run_folder import RunFolder
from stackner.trainers.vector_cache import VectorCache

logger = logging.getLogger("stackner")

# Padded tokens per sentence of a batch: a few very long sentences make a batch of their own.
_TOKENS_PER_SENTENCE = 128
# Below this many sentences, a run has so few steps that each must be larger.
_SMALL_CORPUS = 2000


class ModelTrainer:
    def __init__(self, model: SequenceTagger, corpus: Corpus) -> None:
        self.model = model
        self.corpus = corpus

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
    ) -> dict[str, Any]:
        """Train until `patience` epochs bring no gain on dev; the best model ends in `base_path`.

        The default optimizer is AdamW or, at a rate of 0.05 and above, SGD. The default batch is
        32 sentences, or fewer in a small corpus. With `train_with_dev`, every epoch is run.
        """
        model, corpus, layer = self.model, self.corpus, self.model.label_type
        train = _filled(corpus.train + corpus.dev if train_with_dev else corpus.train)
        dev = [] if train_with_dev else _filled(corpus.dev)
        if not train:
            raise CorpusError("The corpus has no training sentences. Check its train file.")
        require_layer(train, layer)
        model.settle_label_kind(
            has_spans(train, layer) or any(map(has_prefix, count_labels(train, layer)))
        )
        if learning_rate is None:
            learning_rate = 0.003 if len(train) < _SMALL_CORPUS else 0.001
        if mini_batch_size is None:
            mini_batch_size = min(32, max(4, len(train) // 32))
        if min(mini_batch_size, max_epochs, patience) < 1:
            raise ValueError("mini_batch_size, max_epochs and patience must be at least 1.")

        objective = _GoldTags(model, train, dev, mini_batch_size)  # it may refuse the data
        folder = RunFolder(base_path, resume)
        folder.log(str(corpus))
        model.facts.clear()  # they describe the weights as they were
        settings = Settings(max_epochs, learning_rate, optimizer, patience, seed)
        history = fit(model, objective, settings, folder).history
        if objective.dev_has_labels and (check := model.check_int8(dev)):
            folder.log(f"Dev score: float32 {check['float32']:.4f}, int8 {check['int8']:.4f}")
        model.save(folder.model_file)

        test_score = None
        if any(layer in sentence.layers for sentence in corpus.test):
            result = model.evaluate(corpus.test, layer)
            folder.log(f"Test results:\n{result}")
            test_score = result.main_score
        return {
            "test_score": test_score,
            "train_loss_history": [row["train_loss"] for row in history],
            "dev_loss_history": [row["loss"] for row in history if "loss" in row],
            "dev_score_history": [row["score"] for row in history if "score" in row],
        }

    def fine_tune(
        self,
        base_path: PathLike,
        learning_rate: float = 0.0005,
        max_epochs: int = 10,
        **options: Any,
    ) -> dict[str, Any]:
        """`train`, with smaller steps and fewer epochs, for a model that is already trained."""
        return self.train(base_path, learning_rate, max_epochs=max_epochs, **options)


def _filled(sentences: list[Sentence]) -> list[Sentence]:
    return [sentence for sentence in sentences if sentence.words]


class _GoldTags:
    max_gradient_norm = 5.0

    def __init__(
        self, model: SequenceTagger, train: list[Sentence], dev: list[Sentence], batch_size: int
    ) -> None:
        self.model = model
        self.batch_size = batch_size
        sentences, layer = train + dev, model.label_type
        dropped: Counter[str] = Counter()
        self.gold = [
            np.array(model.tagset.encode(sentence, layer, dropped)) for sentence in sentences
        ]
        self.lengths = np.array([len(sentence) for sentence in train])
        self.dev_spans = {
            index: model.tagset.gold(sentence, layer)
            for index, sentence in enumerate(dev, len(train))
        }
        self.dev_has_labels = any(self.dev_spans.values())
        self._warn(train, dropped["overlapping"])
        self.vectors = VectorCache(model.embeddings, sentences, model.device)
        dev_groups = group_by_size([len(sentence) for sentence in dev], 4096)
        self.dev_batches = [[len(train) + index for index in group] for group in dev_groups]
        self.steps_per_epoch = len(self._batches(self.lengths))
        # One divisor for all batches, so that a token weighs the same in a short sentence.
        self.tokens_per_step = self.lengths.sum() / self.steps_per_epoch

    def _warn(self, train: list[Sentence], overlapping: int) -> None:
        tagset, layer = self.model.tagset, self.model.label_type
        trained = {kind for sentence in train for *_, kind in tagset.gold(sentence, layer)}
        if unknown := sorted(trained - set(tagset.types)):
            raise CorpusError(
                f"The training data has labels that the tagger lacks: {', '.join(unknown[:20])}. "
                "Call tagger.add_labels([...]), or build it with corpus.make_label_dictionary."
            )
        in_dev = {kind for spans in self.dev_spans.values() for *_, kind in spans}
        if unseen := sorted(in_dev - trained):
            logger.warning(
                "Dev has types that train lacks, which count as missed: %s.", ", ".join(unseen)
            )
        if self.dev_spans and not self.dev_has_labels:
            logger.warning("Dev has no %r labels, so the last epoch's model will be kept.", layer)
        if overlapping:
            logger.warning("%d spans overlap a longer one and were left out.", overlapping)

    def _batches(self, sizes: np.ndarray) -> list[list[int]]:
        return group_by_size(
            sizes.tolist(), self.batch_size * _TOKENS_PER_SENTENCE, self.batch_size
        )

    def title(self, round_index: int) -> str:
        return f"Epoch {round_index + 1}"

    def steps(self, round_index: int) -> int:
        return self.steps_per_epoch

    def losses(self, round_index: int, rng: np.random.Generator) -> Iterator[Tensor]:
        # Shuffling before the stable sort changes the batch mates but not the number of batches.
        order = rng.permutation(len(self.lengths))
        batches = self._batches(self.lengths[order])
        for index in rng.permutation(len(batches)):
            yield self._loss(order[batches[index]].tolist())[0] / self.tokens_per_step

    def _loss(self, indices: list[int]) -> tuple[Tensor, Tensor, np.ndarray]:
        batch, vectors = self.vectors(indices)
        emissions = self.model(batch, vectors)
        gold = np.concatenate([self.gold[index] for index in indices])
        return self.model.head.loss(emissions, batch.lengths, gold), emissions, batch.lengths

    @torch.no_grad()
    def validate(self) -> Validation | None:
        if not self.dev_has_labels:
            return None
        transitions = self.model.head.transition_scores().double().cpu().numpy()
        total, tokens, correct, spans = 0.0, 0, 0, 0
        for indices in self.dev_batches:
            loss, emissions, lengths = self._loss(indices)
            total, tokens = total + loss.item(), tokens + len(emissions)
            path = best_paths(emissions.cpu().numpy(), lengths, transitions)
            for index, tags in zip(indices, np.split(path, lengths.cumsum()[:-1]), strict=True):
                gold, predicted = self.dev_spans[index], self.model.tagset.decode(tags.tolist())
                correct += len(set(gold) & set(predicted))
                spans += len(gold) + len(predicted)
        f1, loss_per_token = 2 * correct / spans, total / tokens
        return Validation(f1, loss_per_token, f"dev loss {loss_per_token:.4f}, dev F1 {f1:.4f}")
