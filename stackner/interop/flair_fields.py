"""The settings and weights in a Flair checkpoint, whichever release wrote them."""

from typing import Any

import torch
from torch import Tensor, nn

from stackner.storage.pickles import Record

Fields = dict[str, Any]

# Settings that change results, with the only values that stackner reproduces.
_REPRODUCED: Fields = {
    "stable": False,
    "layer_norm": None,  # the only trace of `stable` in some releases' objects
    "tokenized_lm": True,
    "is_lower": False,
}


class Unsupported(Exception):
    """Names what stackner cannot reproduce."""


def fields_of(value: Record | Fields) -> Fields:
    """Older releases pickle objects and newer ones dicts; both come down to named fields."""
    fields = value.state if isinstance(value, Record) else value
    return fields | fields.get("_modules", {})


def class_name(value: Record | Fields) -> str:
    named = value if isinstance(value, Record) else value.get("__cls__", "")
    return str(getattr(named, "path", named)).rsplit(".", 1)[-1]


def weights_of(stored: Fields) -> dict[str, Tensor]:
    return {name: torch.from_numpy(tensor.value()) for name, tensor in stored.items()}


def under(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        name[len(prefix) :]: value for name, value in weights.items() if name.startswith(prefix)
    }


def require(owner: str, fields: Fields, **reproduced: Any) -> None:
    for name, value in (_REPRODUCED | reproduced).items():
        if fields.get(name, value) != value:
            shown = "stable=True" if name == "layer_norm" else f"{name}={fields[name]!r}"
            raise Unsupported(f"{owner} with {shown}")


def items_of(dictionary: Record) -> list[str]:
    return [item.decode("utf-8", "surrogatepass") for item in dictionary.state["idx2item"]]


def fill_directions(directions: nn.Module, weights: dict[str, Tensor], layer: int = 0) -> None:
    """From one layer of torch's bidirectional network to our list of one per direction."""
    directions.load_state_dict(
        {
            f"{index}.{name}_l0": weights[f"{name}_l{layer}{'_reverse' * index}"]
            for index, _ in enumerate(directions.children())
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        }
    )
