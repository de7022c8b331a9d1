"""Reading pickles without running them.

Only containers and NumPy arrays are really built. Every other name in a pickle becomes an inert
`Record` of the arguments and state that it was given, and nothing is ever imported.
"""

import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

import numpy as np

# What a damaged pickle, or one of another shape than expected, raises on the way.
MALFORMED = (
    ValueError,
    TypeError,
    EOFError,
    LookupError,
    AttributeError,
    OverflowError,
    pickle.UnpicklingError,
)


class Record:
    """What a pickle said about an object of the class `path`."""

    path = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> Record:
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """Accept, and ignore, the items of an unknown kind of dict."""

    def append(self, item: Any) -> None:
        """Accept, and ignore, the items of an unknown kind of list."""


class _Array(Record):
    def value(self) -> np.ndarray:
        _, shape, dtype, is_fortran, data = self.state
        return _array_from(data, dtype, shape, "F" if is_fortran else "C")


def _array_from(data: bytes, dtype: Record, shape: tuple[int, ...], order: Any) -> np.ndarray:
    element = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1])
    return np.frombuffer(data, element).reshape(shape, order=order)


def _scalar(dtype: Record, data: bytes) -> Any:
    """gensim's vocabularies can hold NumPy's strings and integers."""
    return _array_from(data, dtype, (), "C").item() if data else ""


def as_array(value: Any) -> np.ndarray:
    """The numbers of a pickled NumPy array."""
    return value.value() if isinstance(value, _Array) else value


_BUILT: dict[str, Callable[..., Any]] = {
    "collections.OrderedDict": OrderedDict,
    "collections.defaultdict": lambda *_: {},
    "_codecs.encode": lambda text, _: text.encode("latin-1"),  # bytes, in protocol 2
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _array_from,
}


class InertUnpickler(pickle.Unpickler):
    """`builders` adds trusted functions for further names; `persistent` resolves torch's ids."""

    def __init__(
        self,
        file: IO[bytes],
        builders: dict[str, Callable[..., Any]] | None = None,
        persistent: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__(file)
        self._builders = _BUILT | (builders or {})
        if persistent is not None:
            self.persistent_load = persistent  # type: ignore[method-assign, assignment]

    def load(self) -> Any:
        try:
            return super().load()
        except MemoryError as error:  # a damaged length can ask for any amount
            raise pickle.UnpicklingError("it claims more memory than there is") from error

    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}".replace("numpy._core", "numpy.core")
        if (builder := self._builders.get(path)) is not None:
            # A throwaway wrapper: a pickle can set attributes on whatever it is handed.
            return lambda *arguments: builder(*arguments)
        return type("Record", (Record,), {"path": path})
