"""What every saved thing shares: one file, facts from training, and a device."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn

from stackner.files import PathLike, writing_text
from stackner.nn.component import Component
from stackner.storage.cards import write_card
from stackner.storage.store import MODEL_FILE, save_model


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Run without dropout or gradients, then return to the mode that the module was in."""
    was_training = module.training
    if was_training:
        module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        if was_training:
            module.train()


def checked_device(device: str | torch.device | None) -> torch.device | None:
    if device is None:
        return None
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).split("\n")[0].split(". ")[0][:100]
        raise ValueError(
            f'The device {str(device)!r} cannot be used ({reason}). Try "cpu".'
        ) from None


class Model(Component):
    """A component that is saved as a file of its own."""

    def __init__(self) -> None:
        super().__init__()
        # What training found out, such as the int8 check. It is saved with the weights.
        self.facts: dict[str, Any] = {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def save(self, path: PathLike) -> None:
        """Write one safetensors file. An interrupted write leaves any earlier file whole."""
        save_model(path, self, self.facts)

    @property
    def card(self) -> str:
        """What the model is, in Markdown."""
        return self.facts.get("card") or write_card(self, self.facts)

    def export(self, folder: PathLike) -> None:
        """Write the model and its card, as a folder to upload to the Hugging Face hub.

        A README.md that is already there is kept.
        """
        self.save(Path(folder) / MODEL_FILE)
        if not (readme := Path(folder) / "README.md").exists():
            with writing_text(readme) as out:
                out.write(f"---\nlibrary_name: stackner\n---\n{self.card}")
