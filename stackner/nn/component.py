"""Modules that record their constructor arguments, so that a model file can rebuild them."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from torch import nn

from stackner.data import Dictionary
from stackner.errors import ModelError

_CLASSES: dict[str, type["Component"]] = {}


class Component(nn.Module):
    """A part of a model. Defining a subclass registers it for saving and loading.

    Arguments may be JSON values, Dictionaries, Components and lists of them. A constructor that
    resolves a name or a path stores the result in `self.arguments`, so the file stands alone.
    """

    arguments: dict[str, Any]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _CLASSES[_registered_name(cls)] = cls
        if "__init__" in vars(cls):
            cls.__init__ = _recording(cls.__init__)  # type: ignore[method-assign]


def _registered_name(cls: type) -> str:
    # A user's class may share a name with one of ours without replacing it.
    return cls.__name__ if cls.__module__.startswith("stackner.") else f"custom.{cls.__name__}"


def _recording(init: Callable[..., None]) -> Callable[..., None]:
    signature = inspect.signature(init)

    @functools.wraps(init)
    def record_and_init(self: Component, *args: Any, **kwargs: Any) -> None:
        if "arguments" not in vars(self):  # the outermost constructor is the one to call again
            bound = signature.bind(self, *args, **kwargs)
            bound.apply_defaults()
            arguments: dict[str, Any] = {}
            for name, value in list(bound.arguments.items())[1:]:
                is_keywords = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
                arguments.update(value if is_keywords else {name: value})
            vars(self)["arguments"] = arguments
        init(self, *args, **kwargs)

    return record_and_init


def describe(value: Any, seen: list[Component] | None = None) -> Any:
    """The JSON form of a component. One that is used twice is described once."""
    seen = [] if seen is None else seen
    if isinstance(value, Component):
        if value in seen:
            return {"same_as": seen.index(value)}
        arguments = describe(getattr(value, "arguments", {}), seen)["mapping"]
        seen.append(value)
        return {"class": _registered_name(type(value)), "arguments": arguments}
    if isinstance(value, Dictionary):
        return {"items": value.get_items(), "add_unk": value.add_unk, "spans": value.span_labels}
    if isinstance(value, dict):
        return {"mapping": {name: describe(item, seen) for name, item in value.items()}}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else describe(item, seen) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(
        f"A {type(value).__name__} cannot be saved as a constructor argument. Pass JSON values, "
        "Dictionaries or Components, or replace it in `self.arguments`."
    )


def build(description: Any, built: list[Component] | None = None) -> Any:
    """Undo `describe`. Only classes that the program has already defined can be named."""
    built = [] if built is None else built
    if isinstance(description, list):
        return [item if isinstance(item, str) else build(item, built) for item in description]
    if not isinstance(description, dict):
        return description
    if "same_as" in description:
        return built[description["same_as"]]
    if "mapping" in description:
        return {name: build(item, built) for name, item in description["mapping"].items()}
    if "items" in description:
        dictionary = Dictionary(description["add_unk"], description["items"])
        dictionary.span_labels = description["spans"]
        return dictionary
    if description["class"] not in _CLASSES:
        raise ModelError(
            f"it needs the class {description['class']}. Import the module that defines it, or "
            "upgrade stackner, before loading"
        )
    arguments = build({"mapping": description["arguments"]}, built)
    built.append(_CLASSES[description["class"]](**arguments))
    return built[-1]
