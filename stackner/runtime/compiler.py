"""From a kernel's Python to an object file that needs nothing of numba's to run."""

import ctypes
import functools
from collections.abc import Iterator
from itertools import count
from typing import Any, cast, get_args
from unittest.mock import patch

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

from stackner.runtime import jit, machine_code, tiles

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # no checks for division by zero
    "_nrt": False,  # no allocation, and so no counting of references
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_WORD = ir.IntType(64)
# In words, after Python's header: the places that NumPy's C interface fixes for these fields.
_DATA = object.__basicsize__ // ctypes.sizeof(ctypes.c_void_p)
_SHAPE = _DATA + 2


def compiled(kernel: jit.Kernel[..., Any]) -> bytes:
    for function in jit.HELPERS:
        _register(function)
    function, unpack = kernel.function, _unpacker(kernel.argument_kinds)
    result = types.void if kernel.result_kind is None else _numba_type(kernel.result_kind)
    signature = result(types.CPointer(types.int64))
    with patch.object(numba.config, "DISABLE_JIT", False):  # that is for debugging the user's own
        entry = numba.njit(signature, **_OPTIONS)(lambda words: function(*unpack(words)))

    module = binding.parse_assembly(entry.inspect_llvm(signature.args))
    entry_name = cast(Any, entry.overloads[signature.args]).fndesc.mangled_name
    module.get_function(entry_name).name = machine_code.ENTRY
    if any(each.name == tiles.SYMBOL for each in module.functions):
        module.link_in(binding.parse_assembly(tiles.definition()))
    for each in [*module.functions, *module.global_variables]:
        if each.is_declaration and each.name.startswith(("numba", "NRT", "Py", "_Py")):
            raise TypeError(f"The kernel {function.__name__} needs {each.name} from outside.")
    return machine_code.target_machine().emit_object(module)


@functools.cache
def _register(function: Any) -> None:
    register_jitable(forceinline=True, **_OPTIONS)(function)


def _numba_type(kind: Any) -> Any:
    if hasattr(kind, "_fields"):
        fields = [_numba_type(field) for field in kind.__annotations__.values()]
        return types.BaseTuple.from_types(fields, kind)
    if get_args(kind):
        return types.Array(numba.from_dtype(np.dtype(get_args(kind)[1])), get_args(kind)[2], "C")
    return {int: types.int64, float: types.float64}[kind]


def _unpacker(kinds: list[Any]) -> Any:
    """A function from the words that `Kernel` passes to the tuple of arguments they stand for."""
    arguments = types.BaseTuple.from_types([_numba_type(kind) for kind in kinds])

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        words = (_word(builder, given[0], index) for index in count())
        return _unpacked(context, builder, arguments, words)

    return intrinsic(lambda typing_context, words: (arguments(words), generate))


def _unpacked(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        fields = [_unpacked(context, builder, field, words) for field in cast(Any, kind)]
        return context.make_tuple(builder, kind, fields)
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_value_type(kind))
    fields = builder.inttoptr(next(words), _WORD.as_pointer())
    sizes = builder.inttoptr(_word(builder, fields, _SHAPE), _WORD.as_pointer())
    shape = [_word(builder, sizes, axis) for axis in range(kind.ndim)]
    strides = [_WORD(kind.dtype.bitwidth // 8)]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(_word(builder, fields, _DATA), array.data.type)
    return populate_array(array, data, shape, strides, strides[-1], None)._getvalue()


def _word(builder: Any, words: Any, index: int) -> Any:
    return builder.load(builder.gep(words, [_WORD(index)]))
