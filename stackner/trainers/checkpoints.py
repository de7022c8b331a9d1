"""The state that resuming needs, and the check that it belongs to this run."""

import json
import zlib
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from stackner.errors import ModelError
from stackner.storage.description import to_json
from stackner.storage.model import Model
from stackner.trainers.run_folder import Checkpoint

# What a checkpoint's weights and scores mean depends on these. The keys finish "it was made with".
_MODEL = "another model: its settings, embeddings, labels or vocabularies, or their order, differ"
_OPTIMIZER = "another optimizer"
_HELD_OUT = "other dev data (an automatic dev split changes when the training file does)"


def checksum(pieces: Iterable[Any]) -> int:
    """Of contiguous arrays and JSON values."""
    total = 0
    for piece in pieces:
        total = zlib.crc32(
            piece.data if hasattr(piece, "data") else json.dumps(piece).encode(), total
        )
    return total


class TrainingState:
    """The trained weights, their running average, the best such average, and the optimizer."""

    def __init__(self, model: Model, optimizer: Optimizer, held_out: int) -> None:
        """`held_out` is a checksum of the data that the run is validated on."""
        self.optimizer = optimizer
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.averaged = [weight.detach().clone() for weight in self.weights]
        self.best = [weight.clone() for weight in self.averaged]
        frozen = (
            weight.detach().cpu().reshape(-1).view(torch.uint8).numpy()
            for weight in model.parameters()
            if not weight.requires_grad
        )
        shapes = [list(weight.shape) for weight in self.weights]
        self._origin = {
            _MODEL: [checksum([to_json(model.as_part(), []), shapes]), checksum(frozen)],
            _OPTIMIZER: type(optimizer).__name__,
            _HELD_OUT: held_out,
        }

    def _tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}": tensor
            for name in ("weights", "averaged", "best")
            for index, tensor in enumerate(getattr(self, name))
        }

    def to_checkpoint(self, progress: dict[str, Any]) -> Checkpoint:
        tensors = self._tensors()
        plain: dict[str, Any] = {}
        for index, weight in enumerate(self.weights):
            for key, value in self.optimizer.state.get(weight, {}).items():
                (tensors if isinstance(value, Tensor) else plain)[f"state.{index}.{key}"] = value
        origin = list(self._origin.values())
        return {"progress": progress, "origin": origin, "plain_state": plain}, tensors

    @torch.no_grad()
    def restore(self, description: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        """Fill the tensors and the optimizer, and return the checkpoint's progress."""
        saved = {name: torch.as_tensor(array) for name, array in arrays.items()}
        theirs = description.get("origin", [None] * len(self._origin))
        for (difference, ours), then in zip(self._origin.items(), theirs, strict=True):
            if ours != then:
                cause = "an earlier release" if then is None else difference
                raise ModelError(
                    f"The run cannot be resumed: its checkpoint was made with {cause}. Nothing "
                    "was changed. To go on from its model with new data, load that model (-m "
                    "FOLDER) and train without resuming."
                )
        for name, tensor in self._tensors().items():
            tensor.copy_(saved.pop(name))
        # The optimizer numbers the weights by its groups, which depend on the rates.
        grouped = (weight for group in self.optimizer.param_groups for weight in group["params"])
        numbers = {weight: number for number, weight in enumerate(grouped)}
        state: dict[int, dict[str, Any]] = {}
        for name, value in (saved | description["plain_state"]).items():
            _, index, key = name.split(".", 2)
            own = state.setdefault(numbers[self.weights[int(index)]], {})
            own[key] = value.clone() if name in saved else value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        return description["progress"]
