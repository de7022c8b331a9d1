"""Torch modules that a model file can describe, and building them again from one."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from stackner.errors import ModelError
from stackner.runtime.threads import calling_torch
from stackner.storage.description import MISFIT, Arrays, Part, parts_in, prefixed
from stackner.storage.saveable import Saveable, class_of, construct, is_ours
from stackner.storage.store import as_array, distinct

# Beyond a few times what a file holds, a constructor may ask for this many values.
_SPARE_VALUES = 20_000_000


class Component(Saveable, nn.Module):
    """A part of a model."""

    def __init__(self) -> None:
        super().__init__()

    def named_arrays(self) -> Arrays:
        return arrays_of(self)

    @classmethod
    def from_part(cls, part: Part) -> Any:
        return Builder(part).filled(lambda builder: builder.build(part))


def arrays_of(module: nn.Module) -> Arrays:
    tensors = module.state_dict(keep_vars=True)
    views = {id(tensor): as_array(tensor) for tensor in distinct(tensors).values()}
    return {name: views[id(tensor)] for name, tensor in tensors.items()}


class _Budget(TorchFunctionMode):
    """Stops a constructor before it allocates far more than the file could fill."""

    def __init__(self, values: int) -> None:
        super().__init__()
        self.left = values

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.empty, torch.zeros, torch.ones) and args:
            self.left -= math.prod(args if isinstance(args[0], int) else args[0]) + 1000
            if self.left < 0:
                raise ModelError(MISFIT)
        return func(*args, **kwargs or {})


class Builder:
    """Makes the objects that a file's part describes, and gives them its arrays."""

    def __init__(self, whole: Part) -> None:
        self._whole = whole
        self._built: dict[Part, Any] = {}
        stores = [whole.arrays, *(each.bundled_arrays or {} for each in parts_in(whole))]
        sizes = [array.size + 1000 for arrays in stores for array in arrays.values()]
        self.budget = _Budget(3 * sum(sizes) + _SPARE_VALUES)

    def build(self, value: Any) -> Any:
        """Undo `describe`. The weights are still random."""
        if isinstance(value, dict):
            return {name: self.build(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [item if isinstance(item, str) else self.build(item) for item in value]
        if not isinstance(value, Part):
            return value
        if value not in self._built:
            cls, settings = class_of(value), self.build(value.settings)
            for each in settings.values():  # or a frozen part that two embeddings share is copied
                if isinstance(each, Component) and settings.get("fine_tune") is False:
                    each.requires_grad_(False)
            users = self.build(value.subclass.arguments) if value.subclass else None
            with self.budget if is_ours(cls) else nullcontext():
                self._built[value] = construct(cls, settings, users)
        return self._built[value]

    def filled[Made](self, make: Callable[[Builder], Made]) -> Made:
        """What `make` builds, a module or a model, with the file's weights and without dropout."""
        # Initialising must not use up the caller's seed.
        with calling_torch(), torch.random.fork_rng(devices=[]):
            made: Any = make(self)
            arrays, names = dict(self._whole.arrays), {m: n for n, m in made.named_modules()}
            for part, module in self._built.items():
                if part.bundled_arrays:
                    arrays |= prefixed(f"{names[module]}.", part.bundled_arrays)
            wanted = distinct(made.state_dict(keep_vars=True))
            found = {name: torch.from_numpy(array) for name, array in arrays.items()}
            if _layout(wanted) != _layout(found):
                raise ModelError(MISFIT)
            for name, tensor in wanted.items():
                tensor.copy_(found[name])
        return made.eval()


def _layout(tensors: dict[str, torch.Tensor]) -> dict[str, Any]:
    return {
        name: (tensor.shape, tensor.is_floating_point() or tensor.dtype)
        for name, tensor in tensors.items()
    }
