"""The one training loop: rounds of steps, averaged weights, early stopping and exact resume.

A run that is resumed ends with the weights of one that never stopped. Unless it anneals, the
schedule depends only on the steps taken and the scores seen, so it can be extended too.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm
from torch.optim import Optimizer
from tqdm import tqdm

from stackner.nn.backend import has_bfloat16
from stackner.nn.model import Model
from stackner.trainers.run_folder import RunFolder
from stackner.trainers.team import Team

# Flair programs pass rates meant for plain SGD (0.1, 20), at which Adam would diverge.
_LOWEST_SGD_RATE = 0.05
_MOST_AVERAGED_STEPS = 500
_STALLS_PER_HALVING = 2
_WARMUP_STEPS = 20
_ANNEALED_WARMUP_SHARE = 0.05


@dataclass
class Validation:
    score: float  # higher is better
    loss: float
    summary: str


class Objective(Protocol):
    """What is being learnt. A round is an epoch or a part of one, and ends in a checkpoint."""

    max_gradient_norm: float

    def title(self, round_index: int) -> str: ...

    def batches(self, round_index: int, rng: np.random.Generator) -> Sequence[Any]:
        """The same in every process of a run."""

    def loss(self, batch: Any, share: slice) -> Tensor | None:
        """What this process's share of the batch adds to its mean loss; None if it is empty."""

    def validate(self) -> Validation | None:
        """None where no data is held out."""


@dataclass
class Settings:
    rounds: int
    learning_rate: float
    optimizer: type[Optimizer] | None
    patience: int
    seed: int
    # Whether the rate falls to zero over the planned rounds, rather than halving on stalls.
    anneals: bool = False
    # Weights that take another rate than `learning_rate`.
    own_rates: dict[Tensor, float] = field(default_factory=dict)


@dataclass
class Progress:
    """Everything besides tensors that resuming needs."""

    steps: int = 0
    stalls: int = 0  # rounds in a row with no gain in score or loss
    halvings: int = 0
    history: list[dict[str, float]] = field(default_factory=list)

    def is_over(self, settings: Settings) -> bool:
        return len(self.history) >= settings.rounds or self.stalls >= settings.patience


def fit(model: Model, objective: Objective, settings: Settings, folder: RunFolder) -> Progress:
    """Train `model` in place. It ends with, and `folder` holds, the best averaged weights."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    folder.team.broadcast(list(model.state_dict().values()))
    optimizer = _make_optimizer(parameters, settings)
    averaged = [parameter.detach().clone() for parameter in parameters]
    best = [tensor.clone() for tensor in averaged]
    tensors: dict[str, list[Any]] = {"weights": parameters, "averaged": averaged, "best": best}
    progress = Progress(**folder.restore(tensors, optimizer))
    folder.log(
        f"Training {sum(map(torch.numel, parameters)):,} weights with {type(optimizer).__name__} "
        f"at rate {settings.learning_rate:.3g}, on {model.device}"
        + " in bfloat16"
        * has_bfloat16(model.device)
    )
    while not progress.is_over(settings):
        index, started = len(progress.history), time.perf_counter()
        model.train()
        train_loss = _train_round(
            model, objective, settings, optimizer, averaged, progress, folder.team
        )
        model.eval()
        with _swapped_in(parameters, averaged):
            validation = folder.team.from_leader(objective.validate)
            if is_best := _record(progress, train_loss, validation):
                _copy(best, parameters)
                folder.save(model)
        folder.checkpoint(tensors, optimizer, asdict(progress), progress.is_over(settings))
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
    team: Team,
) -> float:
    index, device = len(progress.history), model.device
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    rng = np.random.default_rng([settings.seed, index])
    batches = objective.batches(index, rng)
    total = 0.0
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(int(rng.integers(2**62)) + team.rank)
        bar = tqdm(batches, objective.title(index), leave=False, disable=team.rank > 0 or None)
        for step, batch in enumerate(bar):
            optimizer.zero_grad()
            with mixed_precision(device):
                loss = objective.loss(batch, team.share)
            if loss is not None:
                loss.backward()
            total += team.sum_gradients(parameters, 0.0 if loss is None else loss.item())
            if not math.isfinite(total):
                raise FloatingPointError(
                    "The loss is no longer a number. Lower learning_rate, and check that the "
                    "embeddings hold no NaN. The last checkpoint is untouched."
                )
            progress.steps += 1
            done = (index + (step + 0.5) / len(batches)) / settings.rounds
            factor = min(1.0, progress.steps / _WARMUP_STEPS)
            if settings.anneals:
                factor = min(factor, done / _ANNEALED_WARMUP_SHARE) * (1 - done)
            else:
                factor /= 2**progress.halvings
            for group in optimizer.param_groups:
                group["lr"] = group["full_rate"] * factor
            norm = get_total_norm([each.grad for each in parameters if each.grad is not None])
            if norm > objective.max_gradient_norm:
                clip_grads_with_norm_(parameters, objective.max_gradient_norm, norm)
            optimizer.step()
            # Averaging the last tenth of the run gives the gain of a decayed rate at any stop.
            window = min(1 + progress.steps / 10, _MOST_AVERAGED_STEPS)
            for average, parameter in zip(averaged, parameters, strict=True):
                average.lerp_(parameter.detach(), 1 / window)
    return total / len(batches)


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
    by_rate: dict[float, list[Any]] = {}
    for parameter in parameters:
        by_rate.setdefault(settings.own_rates.get(parameter, rate), []).append(parameter)
    groups = [{"params": members, "full_rate": own} for own, members in by_rate.items()]
    if settings.optimizer is not None:
        return settings.optimizer(groups, lr=rate)  # type: ignore[call-arg]
    if rate >= _LOWEST_SGD_RATE:
        return torch.optim.SGD(groups, lr=rate)
    return torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.98), fused=True)


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def round_title(round_index: int, rounds_per_epoch: int) -> str:
    epoch, part = divmod(round_index, rounds_per_epoch)
    return f"Epoch {epoch + 1}" + f", part {part + 1}/{rounds_per_epoch}" * (rounds_per_epoch > 1)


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
