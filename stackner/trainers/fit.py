"""The one training loop: rounds of steps, averaged weights, early stopping and exact resume.

The schedule depends only on the steps taken and the scores seen, never on the planned length,
so a run that is resumed or extended ends with the weights of one that never stopped.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from tqdm import tqdm

from stackner.fast.backend import has_bfloat16
from stackner.model import Model
from stackner.trainers.run_folder import RunFolder

# Flair programs pass rates meant for plain SGD (0.1, 20), at which Adam would diverge.
_LOWEST_SGD_RATE = 0.05
_MOST_AVERAGED_STEPS = 500
_STALLS_PER_HALVING = 2


@dataclass
class Validation:
    score: float  # higher is better
    loss: float
    summary: str


class Objective(Protocol):
    """What is being learnt. A round is an epoch or a part of one, and ends in a checkpoint."""

    max_gradient_norm: float

    def title(self, round_index: int) -> str: ...

    def steps(self, round_index: int) -> int: ...

    def losses(self, round_index: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """The mean loss of each batch of the round."""

    def validate(self) -> Validation | None:
        """None where no data is held out."""


@dataclass
class Settings:
    rounds: int
    learning_rate: float
    optimizer: type[Optimizer] | None
    patience: int
    seed: int
    warmup_steps: int = 20


@dataclass
class Progress:
    """Everything besides tensors that resuming needs."""

    steps: int = 0
    stalls: int = 0  # rounds in a row with no gain in score or loss
    halvings: int = 0
    history: list[dict[str, float]] = field(default_factory=list)


def fit(model: Model, objective: Objective, settings: Settings, folder: RunFolder) -> Progress:
    """Train `model` in place. It ends with, and `folder` holds, the best averaged weights."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = _make_optimizer(parameters, settings)
    averaged = [parameter.detach().clone() for parameter in parameters]
    best = [tensor.clone() for tensor in averaged]
    tensors: dict[str, list[Any]] = {"weights": parameters, "averaged": averaged, "best": best}
    progress = Progress(**folder.restore(tensors, optimizer))
    folder.log(
        f"Training {sum(map(torch.numel, parameters)):,} weights with {type(optimizer).__name__} "
        f"at rate {settings.learning_rate:.3g}, in {_training_dtype(model.device)}"
    )
    while len(progress.history) < settings.rounds and progress.stalls < settings.patience:
        index, started = len(progress.history), time.perf_counter()
        model.train()
        train_loss = _train_round(model, objective, settings, optimizer, averaged, progress)
        model.eval()
        with _swapped_in(parameters, averaged):
            validation = objective.validate()
            if is_best := _record(progress, train_loss, validation):
                _copy(best, parameters)
                model.save(folder.model_file)
        folder.checkpoint(tensors, optimizer, asdict(progress))
        folder.log(
            f"{objective.title(index)}: loss {train_loss:.4f}, "
            f"{validation.summary if validation else 'no validation'}, "
            f"{time.perf_counter() - started:.1f} s{' (best)' if is_best else ''}"
        )
    if progress.stalls >= settings.patience:
        folder.log(f"Stopped early: no gain in the last {progress.stalls} validations")
    optimizer.zero_grad()
    _copy(parameters, best)
    model.eval()
    return progress


def _train_round(
    model: Model,
    objective: Objective,
    settings: Settings,
    optimizer: Optimizer,
    averaged: list[Tensor],
    progress: Progress,
) -> float:
    index, device = len(progress.history), model.device
    parameters = optimizer.param_groups[0]["params"]
    rng = np.random.default_rng([settings.seed, index])
    losses, steps = objective.losses(index, rng), objective.steps(index)
    is_mixed = _training_dtype(device) == "bfloat16"
    total = 0.0
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(int(rng.integers(2**62)))
        for _ in tqdm(range(steps), objective.title(index), leave=False, disable=None):
            with torch.autocast(device.type, torch.bfloat16, enabled=is_mixed):
                loss = next(losses)
            total += loss.item()
            if not math.isfinite(total):
                raise FloatingPointError(
                    "The loss is no longer a number. Lower learning_rate, and check that the "
                    "embeddings hold no NaN. The last checkpoint is untouched."
                )
            progress.steps += 1
            warmth = min(1.0, progress.steps / settings.warmup_steps)
            optimizer.param_groups[0]["lr"] = settings.learning_rate * warmth / 2**progress.halvings
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, objective.max_gradient_norm)
            optimizer.step()
            # Averaging the last tenth of the run gives the gain of a decayed rate at any stop.
            window = min(1 + progress.steps / 10, _MOST_AVERAGED_STEPS)
            for average, parameter in zip(averaged, parameters, strict=True):
                average.lerp_(parameter.detach(), 1 / window)
    return total / steps


def _record(progress: Progress, train_loss: float, validation: Validation | None) -> bool:
    """Add a round to the history, and say whether it is the best so far."""
    earlier = [(row["score"], -row["loss"]) for row in progress.history if "score" in row]
    progress.history.append({"train_loss": train_loss})
    if validation is None:
        return True
    progress.history[-1] |= {"score": validation.score, "loss": validation.loss}
    is_best = all((validation.score, -validation.loss) > result for result in earlier)
    # On small data the score sits at zero, or jumps about, while the loss still falls.
    if is_best or all(-validation.loss > negated_loss for _, negated_loss in earlier):
        progress.stalls = 0
    else:
        progress.stalls += 1
        progress.halvings += progress.stalls % _STALLS_PER_HALVING == 0
    return is_best


def _make_optimizer(parameters: list[Any], settings: Settings) -> Optimizer:
    rate = settings.learning_rate
    if settings.optimizer is not None:
        return settings.optimizer(parameters, lr=rate)  # type: ignore[call-arg]
    if rate >= _LOWEST_SGD_RATE:
        return torch.optim.SGD(parameters, lr=rate)
    return torch.optim.AdamW(parameters, lr=rate, betas=(0.9, 0.98), fused=True)


def _training_dtype(device: torch.device) -> str:
    return "bfloat16" if has_bfloat16(device) else "float32"


@torch.no_grad()
def _copy(targets: list[Any], sources: list[Any]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


@contextmanager
def _swapped_in(parameters: list[Any], replacements: list[Tensor]) -> Iterator[None]:
    originals = [parameter.detach().clone() for parameter in parameters]
    _copy(parameters, replacements)
    try:
        yield
    finally:
        _copy(parameters, originals)
