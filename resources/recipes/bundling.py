"""What the recipes share: writing a finished model into the package."""

from collections.abc import Mapping

import torch

from stackner.storage.bundled import BUNDLED_FOLDER
from stackner.storage.model import Model
from stackner.storage.store import save_model


def round_to_half(model: torch.nn.Module) -> None:
    """The model file then takes half the room."""
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_(weight.half())


def bundle(name: str, model: Model, shared: Mapping[str, Model] = {}) -> None:
    """The parts in `shared` are the bundled models of those names, and are left out."""
    save_model(BUNDLED_FOLDER / f"{name}.safetensors", model, model.facts, shared)
