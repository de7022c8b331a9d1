"""Objects that can say what their constructor must be given to make them again."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, get_args

from stackner.errors import ModelError
from stackner.storage.description import Arrays, Part, Subclass

_CLASSES: dict[str, type[Saveable]] = {}


class Saveable:
    """Defining a subclass registers it, and a model file can name only registered classes."""

    # What the outermost of our constructors was given, and the outermost of a user's.
    _arguments: dict[str, Any]
    _users_arguments: dict[str, Any] | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _CLASSES[_name_of(cls)] = cls
        if "__init__" in vars(cls):
            record = _recording_ours if is_ours(cls) else _recording_users
            cls.__init__ = record(cls.__init__)  # type: ignore[method-assign]

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments: JSON values, Dictionaries, Saveables and lists of them.

        A class that resolves a name or a path overrides this with the result, so that its file
        stands alone.
        """
        return dict(self._arguments or self._users_arguments or {})

    def _described_settings(self) -> dict[str, Any]:
        """`settings`, where a part that has not been built yet may stay a Part."""
        return self.settings()

    def named_arrays(self) -> Arrays:
        """The weights under torch's names. One that has two names is the same object in both."""
        raise NotImplementedError

    @classmethod
    def from_part(cls, part: Part) -> Any:
        """The object that a model file holds, with its weights."""
        raise NotImplementedError

    def as_part(self, seen: dict[int, Part] | None = None) -> Part:
        """A description of this object as it is now, with views of its weights."""
        part: Part = describe(self, {} if seen is None else seen)
        part.arrays, part.prefix = self.named_arrays(), ""
        return part


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("stackner.")


def _name_of(cls: type) -> str:
    # A user's class may share a name with one of ours without replacing it.
    return cls.__name__ if is_ours(cls) else f"custom.{cls.__name__}"


def describe(value: Any, seen: dict[int, Part]) -> Any:
    """The same value, with a Part in the place of each Saveable."""
    if isinstance(value, dict):
        return {name: describe(item, seen) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else describe(item, seen) for item in value]
    if not isinstance(value, Saveable):
        return value
    if id(value) not in seen:
        cls = type(value)
        part = Part(_name_of(cls), describe(value._described_settings(), seen), live=value)
        if value._arguments and not is_ours(cls):
            part.kind = next(filter(is_ours, cls.__mro__)).__name__
            part.subclass = Subclass(_name_of(cls), describe(value._users_arguments, seen))
        seen[id(value)] = part
    return seen[id(value)]


def class_of(part: Part) -> type[Saveable]:
    name = part.subclass.name if part.subclass else part.kind
    if name not in _CLASSES:
        raise ModelError(
            f"it needs the class {name}. Import the module that defines it, or upgrade stackner, "
            "before loading"
        )
    return _CLASSES[name]


def construct(cls: type, settings: dict[str, Any], users: dict[str, Any] | None = None) -> Any:
    """Call a constructor with a file's `settings`, which may name nothing outside the file.

    A user's subclass is called with `users`. Whatever it then passes to our constructor, which
    may be a path or an earlier set of labels, the `settings` take its place.
    """
    ours = next(filter(is_ours, cls.__mro__))
    for name, parameter in inspect.signature(ours).parameters.items():
        kinds = get_args(parameter.annotation) or [parameter.annotation]
        may_be_source = os.PathLike[str] in kinds or Any in kinds
        if may_be_source and isinstance(source := settings.get(name, parameter.default), str):
            raise ModelError(f"its {ours.__name__} names {source[:80]!r}, which is not in the file")
    made: Any = object.__new__(cls)
    if users is not None:
        vars(made)["_saved_settings"] = settings
    call = inspect.signature(made.__init__).bind_partial()
    keywords = dict(settings if users is None else users)
    for name in keywords.keys() & call.signature.parameters.keys():
        call.arguments[name] = keywords.pop(name)
    made.__init__(*call.args, **call.kwargs, **keywords)
    return made


def _by_name(init: Callable[..., None], args: Any, kwargs: Any) -> tuple[dict[str, Any], Any]:
    """A call's named arguments, but for `self`; and those that `**` gathers."""
    signature = inspect.signature(init)
    call = signature.bind(None, *args, **kwargs)
    call.apply_defaults()
    named = dict(list(call.arguments.items())[1:])
    last = list(signature.parameters.values())[-1]
    return named, named.pop(last.name) if last.kind is last.VAR_KEYWORD else {}


def _recording_ours(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def record_and_init(self: Saveable, *args: Any, **kwargs: Any) -> None:
        if "_arguments" in vars(self):
            return init(self, *args, **kwargs)
        if "_saved_settings" in vars(self):
            args, kwargs = (), vars(self).pop("_saved_settings")
        vars(self)["_arguments"] = _by_name(init, args, kwargs)[0]
        init(self, *args, **kwargs)
        if self._arguments and is_ours(type(self)):  # a source that has been read can be freed
            vars(self)["_arguments"] = self._described_settings()

    return record_and_init


def _recording_users(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def record_and_init(self: Saveable, *args: Any, **kwargs: Any) -> None:
        named, gathered = _by_name(init, args, kwargs)
        vars(self).setdefault("_users_arguments", named | gathered)
        init(self, *args, **kwargs)

    return record_and_init
