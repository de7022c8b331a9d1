"""Vectors for kernels: 64 bytes of floats, which take `+`, `-`, `*`, `/` and `abs`.

LLVM splits them to fit the CPU's registers. No operations are fused or reordered, so a helper
gives the same bits on every CPU, and when NumPy runs it on whole arrays. `vector_code.py` has the
compiled forms of the functions here.
"""

from typing import Any

import numpy as np

Vector = Any
FLOATS, DOUBLES = 16, 8  # in a vector


def larger(first: Vector, second: Vector) -> Vector:
    """Of each pair; `second` where `first` is NaN."""
    return np.fmax(first, second)


def smaller(first: Vector, second: Vector) -> Vector:
    return np.fmin(first, second)


def only_compiled(*_: Any) -> Any:
    raise NotImplementedError("Only a compiled kernel can call this.")


def load(array: np.ndarray, row: int | np.uint64, column: int) -> Vector:
    return only_compiled(array, row, column)


def store(array: np.ndarray, row: int, column: int, values: Vector) -> None:
    """In an array of bytes, floats from 0 to 255 are cut to integers; int8 ones then lose 128."""
    only_compiled(array, row, column, values)


def store_bfloat16(array: np.ndarray, row: int, column: int, values: Vector) -> None:
    """`array` holds bytes, and `column` counts them."""
    only_compiled(array, row, column, values)


def store_float32(array: np.ndarray, row: int, column: int, values: Vector) -> None:
    """`array` holds bytes, and `column` counts them."""
    only_compiled(array, row, column, values)


def spread(number: Any) -> Vector:
    return only_compiled(number)


def largest(values: Vector) -> Any:
    return only_compiled(values)


def total(values: Vector) -> Any:
    return only_compiled(values)


def aligned(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """An empty array that starts on a cache line: a load that straddles two is slower."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def padded(array: np.ndarray, *shape: int, fill: float = 0) -> np.ndarray:
    """An aligned copy of `array`, made up to `shape`."""
    whole = aligned(shape, array.dtype)
    if shape != array.shape:
        whole.fill(fill)
    whole[tuple(map(slice, array.shape))] = array
    return whole
