"""The processes of one training run: one, or as many as `torchrun` has started."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from stackner.errors import StacknerError
from stackner.nn.model import checked_device
from stackner.storage.model import Model

# The others wait while the leader validates, or has a teacher label the text.
_LONGEST_WAIT = timedelta(days=1)


class ProcessGroup:
    """Every process takes a share of each batch, and all make the same step."""

    def __init__(self, model: Model, device: str | torch.device | None) -> None:
        """Moves `model` to `device` or, under `torchrun`, to this process's own GPU."""
        self.size, self.rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        self.share = slice(self.rank, None, self.size)
        chosen = checked_device(device) or model.device
        if self.size > 1 and chosen.type == "cuda":
            chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.cuda.set_device(chosen)
        model.to(chosen)
        if self.size > 1 and not distributed.is_initialized():
            backend = "nccl" if chosen.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=_LONGEST_WAIT)
            atexit.register(_leave)

    def from_leader[Value](self, job: Callable[[], Value]) -> Value:
        """Run `job` in the first process alone, and give its result, or its error, to all.

        Files are read this way too, since the others may not share the leader's disk.
        """
        if self.size == 1:
            return job()
        outcome: list[Any] = [None, None]
        try:
            outcome[0] = None if self.rank else job()
        except (StacknerError, OSError) as error:
            outcome[1] = error
        distributed.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        return outcome[0]

    def broadcast(self, tensors: list[Tensor]) -> None:
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(tensor, 0)

    def sum_gradients(self, parameters: list[Any], loss: float) -> float:
        """Add up every process's gradients, in place, and their losses."""
        if self.size == 1:
            return loss
        pieces = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        notes = pieces[0].new_tensor([loss, *(p.grad is not None for p in parameters)])
        flat = torch.cat([*map(torch.flatten, pieces), notes])
        distributed.all_reduce(flat)
        *sums, notes = flat.split([*map(torch.numel, pieces), len(notes)])
        total, *uses = notes.tolist()
        for parameter, gradient, is_used in zip(parameters, sums, uses, strict=True):
            parameter.grad = gradient.view_as(parameter) if is_used else None
        return total


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
