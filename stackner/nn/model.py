"""Models that are torch modules, and running a module for its results alone."""

import torch
from torch import nn

from stackner.nn.component import Component
from stackner.storage import model


class Model(model.Model, Component):
    """A component that is saved as a file of its own."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def without_dropout[Module: nn.Module](module: Module) -> Module:
    """`module` in evaluation mode, or a twin with the same weights that is.

    Other threads may be using the module, so its own mode is never switched.
    """
    if not any(each.training for each in module.modules()):
        return module
    twin = object.__new__(type(module))
    children = {
        name: None if child is None else without_dropout(child)
        for name, child in module._modules.items()
    }
    vars(twin).update(vars(module), training=False, _modules=children)
    return twin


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
