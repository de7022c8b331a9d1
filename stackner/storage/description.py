"""A model as plain values: a tree of parts, each with a class name, settings and named arrays."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from stackner.data import Dictionary
from stackner.errors import ModelError

Arrays = dict[str, np.ndarray]
MISFIT = "its tensors do not fit its description. Save it again"


class Subclass(NamedTuple):
    """A user's class that extends one of ours."""

    name: str
    arguments: dict[str, Any] | None  # of its own constructor, if it has one


@dataclass(eq=False, repr=False)
class Part:
    """One object of a model. `settings` are its constructor's arguments, and hold its own parts."""

    kind: str
    settings: dict[str, Any]
    subclass: Subclass | None = None
    # Those of the whole model, under torch's names. This part's begin with `prefix`.
    arrays: Arrays = field(default_factory=dict)
    prefix: str | None = None
    names_read: set[str] = field(default_factory=set)  # of `arrays`, by any of the model's parts
    bundled_arrays: Arrays | None = None  # where it is a bundled model that the file only names
    live: Any = None  # the object that this describes, if there is one

    def child(self, part: Any, name: str, kind: str | None = None) -> Part:
        """One of the settings, which torch holds as `name`. It may be known by an earlier name."""
        if not isinstance(part, Part) or (kind and part.kind != kind and part.live is None):
            raise ModelError(f"its {self.kind} names something that is not in the file")
        if part.prefix is None:
            part.arrays, part.prefix = self.arrays, f"{self.prefix}{name}."
            part.names_read = self.names_read
            self.arrays |= prefixed(part.prefix, part.bundled_arrays or {})
        return part

    def array(self, name: str, shape: tuple[int, ...], dtype: type = np.floating) -> np.ndarray:
        """A view, in the type that it is stored in: floats may be in half precision."""
        array = self.arrays.get(f"{self.prefix}{name}")
        if array is None or array.shape != shape or not np.issubdtype(array.dtype, dtype):
            raise ModelError(MISFIT)
        self.names_read.add(f"{self.prefix}{name}")
        return array


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def parts_in(value: Any) -> Iterator[Part]:
    """Each part before its own parts."""
    if isinstance(value, Part):
        yield value
        yield from parts_in(value.settings)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from () if isinstance(item, str) else parts_in(item)


def to_json(value: Any, seen: list[Part]) -> Any:
    """A part that is used twice, or is already in `seen`, is written as its place in that list."""
    if isinstance(value, Part):
        if value in seen:
            return {"same_as": seen.index(value)}
        written = {"class": value.kind, "arguments": to_json(value.settings, seen)["mapping"]}
        if value.subclass:
            written["subclass"] = to_json(value.subclass, seen)
        seen.append(value)
        return written
    if isinstance(value, Dictionary):
        return {"items": value.get_items(), "add_unk": value.add_unk, "spans": value.span_labels}
    if isinstance(value, dict):
        return {"mapping": {name: to_json(item, seen) for name, item in value.items()}}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else to_json(item, seen) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(
        f"A {type(value).__name__} cannot be saved as a constructor argument. Pass JSON values, "
        "Dictionaries or embeddings, or replace it in the class's `settings()`."
    )


def from_json(written: Any, seen: list[Part]) -> Any:
    if isinstance(written, list):
        if set(map(type, written)) == {str}:  # a vocabulary: the garbage collector skips a tuple
            return tuple(written)
        return [from_json(item, seen) for item in written]
    if not isinstance(written, dict):
        return written
    if "same_as" in written:
        return seen[written["same_as"]]
    if "mapping" in written:
        return {name: from_json(item, seen) for name, item in written["mapping"].items()}
    if "items" in written:
        dictionary = Dictionary(written["add_unk"], written["items"])
        dictionary.span_labels = written["spans"]
        return dictionary
    part = Part(written["class"], from_json({"mapping": written["arguments"]}, seen))
    if "subclass" in written:
        part.subclass = Subclass(*from_json(written["subclass"], seen))
    seen.append(part)
    return part
