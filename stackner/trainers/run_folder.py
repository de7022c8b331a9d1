"""The files of one training run: the best model, the checkpoint, the log and the curves."""

import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from stackner.errors import ModelError
from stackner.files import PathLike, writing_text
from stackner.nn.model import Model
from stackner.storage.store import MODEL_FILE, read_file, write_file
from stackner.trainers.curves import curves_svg
from stackner.trainers.team import Team

CURVES_FILE = "curves.svg"

# A large checkpoint can take as long to write as a short epoch takes to run, so it waits its turn.
_LARGE_CHECKPOINT_BYTES = 100_000_000
_CHECKPOINT_BYTES_PER_SECOND = 10_000_000


class RunFolder:
    """Starting afresh in a used folder moves the earlier run's files into `previous/`.

    Of several processes, only the leader writes.
    """

    def __init__(self, path: PathLike, resume: bool, team: Team) -> None:
        self.team = team
        self.path = Path(path)
        self.model_file = self.path / MODEL_FILE
        self._checkpoint_file = self.path / "checkpoint.safetensors"
        self._log_file = self.path / "training.log"
        self._last_checkpoint = time.monotonic()
        team.from_leader(lambda: self._open(resume))

    def _open(self, resume: bool) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        is_resuming = resume and self._checkpoint_file.exists()
        if not is_resuming and (self.model_file.exists() or self._checkpoint_file.exists()):
            (self.path / "previous").mkdir(exist_ok=True)
            for file in (
                self.model_file,
                self._checkpoint_file,
                self._log_file,
                self.path / CURVES_FILE,
            ):
                if file.exists():
                    file.replace(self.path / "previous" / file.name)

    def save(self, model: Model) -> None:
        self.team.from_leader(lambda: model.save(self.model_file))

    def log(self, message: str, is_shown: bool = True) -> None:
        if self.team.rank:
            return
        if is_shown:
            print(message, file=sys.stderr)
        with self._log_file.open("a", encoding="utf-8") as log:
            log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}\n")

    def checkpoint(
        self,
        groups: dict[str, list[Any]],
        optimizer: Optimizer,
        progress: dict[str, Any],
        is_last: bool,
    ) -> None:
        if self.team.rank:
            return
        with writing_text(self.path / CURVES_FILE) as out:
            out.write(curves_svg(progress["history"]))
        tensors = _flatten(groups)
        plain_state: dict[str, Any] = {}
        for index, state in optimizer.state_dict()["state"].items():
            for key, value in state.items():
                target = tensors if isinstance(value, Tensor) else plain_state
                target[f"optimizer.{index}.{key}"] = value
        description = {
            "progress": progress,
            "optimizer": type(optimizer).__name__,
            "plain_state": plain_state,
        }
        size = sum(tensor.nbytes for tensor in tensors.values())
        allowance = (time.monotonic() - self._last_checkpoint) * _CHECKPOINT_BYTES_PER_SECOND
        if is_last or size <= max(allowance, _LARGE_CHECKPOINT_BYTES):
            write_file(self._checkpoint_file, "training checkpoint", description, tensors)
            self._last_checkpoint = time.monotonic()

    def restore(self, groups: dict[str, list[Any]], optimizer: Optimizer) -> dict[str, Any]:
        """Fill the tensors and the optimizer from the checkpoint, if any; return its progress."""
        if not self._checkpoint_file.exists():
            return {}
        _, description, saved = read_file(self._checkpoint_file)
        wanted = _flatten(groups)
        weights = {
            name: saved.pop(name) for name in list(saved) if not name.startswith("optimizer")
        }
        if description.get("optimizer") != type(optimizer).__name__ or [
            (name, weights[name].shape) for name in sorted(weights)
        ] != [(name, wanted[name].shape) for name in sorted(wanted)]:
            raise ModelError(
                f"{self._checkpoint_file} belongs to another model or optimizer. Resume with the "
                "same ones, or train in a new folder."
            )
        with torch.no_grad():
            for name, tensor in wanted.items():
                tensor.copy_(weights[name])
        state: dict[int, dict[str, Any]] = {}
        for name, value in (saved | description["plain_state"]).items():
            _, index, key = name.split(".", 2)
            state.setdefault(int(index), {})[key] = value.clone() if name in saved else value
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        self.log(f"Resuming from {self._checkpoint_file.name}")
        return description["progress"]


def _flatten(groups: dict[str, list[Any]]) -> dict[str, Tensor]:
    return {
        f"{name}.{index}": tensor
        for name, tensors in groups.items()
        for index, tensor in enumerate(tensors)
    }
