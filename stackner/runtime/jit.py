"""Kernels: plain Python functions over arrays that numba compiles when first called.

Importing numba and compiling cost more than tagging a few sentences. Inside `interpreted()` the
same source runs uncompiled, and gives the same bits.
"""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's division rules drop the zero checks that would keep loops from being vectorised.
_OPTIONS: dict[str, Any] = {"error_model": "numpy"}
_IS_INTERPRETED = ContextVar("is_interpreted", default=False)
_LOCK = threading.Lock()
_unregistered: list[tuple[Callable[..., Any], dict[str, Any]]] = []


@contextmanager
def interpreted(enabled: bool = True) -> Iterator[None]:
    token = _IS_INTERPRETED.set(enabled)
    try:
        yield
    finally:
        _IS_INTERPRETED.reset(token)


def is_interpreted() -> bool:
    return _IS_INTERPRETED.get()


def wait_for_kernels() -> None:
    """Kernels are compiled when first called, so there is nothing to wait for."""


def each(count: int) -> Iterable[Any]:
    """`range(count)` when compiled; one array of all the indices, for NumPy, when not."""
    return (np.arange(count),)


def helper(**options: Any) -> Callable[[Function], Function]:
    """Mark a function that kernels call.

    The option `instead` may give, for the types of the arguments, another function to compile.
    """

    def mark(function: Function) -> Function:
        _unregistered.append((function, options))
        return function

    return mark


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. It runs without the interpreter lock."""

    @functools.cache
    def compiled() -> Callable[..., Any]:
        with _LOCK:
            return _compile(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return function(*args) if is_interpreted() else compiled()(*args)

    return call  # type: ignore[return-value]


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    numba = _numba()
    while _unregistered:
        _register(*_unregistered.pop())
    try:
        return numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # a read-only install with no writable cache folder
        return numba.njit(nogil=True, **_OPTIONS)(function)


def _register(function: Callable[..., Any], options: dict[str, Any]) -> None:
    instead, inline = options.pop("instead", lambda *_: None), options.pop("inline", "never")
    overload = _numba().extending.overload(function, _OPTIONS | options, False, inline)
    overload(lambda *types: instead(*types) or function)


@functools.cache
def _numba() -> Any:
    import numba.extending

    numba.extending.overload(each, strict=False, inline="always")(
        lambda count: lambda count: range(count)
    )
    return numba
