"""Kernels: functions over arrays that run as machine code, without the interpreter lock.

Numba takes seconds to compile them and over 100 MB to import, so a process that tags does neither.
It loads the cached code or, until a child process has made that, runs each kernel's NumPy form.
"""

import ctypes
import inspect
import logging
import marshal
import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from importlib.util import source_hash
from pathlib import Path
from typing import Annotated, Any, get_args

import numpy as np

from stackner.runtime import cpu, machine_code

# A kernel's arguments are these C-contiguous arrays, `int`, `float`, and named tuples of them.
Floats1 = Annotated[np.ndarray, np.float32, 1]
Floats2 = Annotated[np.ndarray, np.float32, 2]
Doubles1 = Annotated[np.ndarray, np.float64, 1]
Doubles2 = Annotated[np.ndarray, np.float64, 2]
Ints1 = Annotated[np.ndarray, np.int64, 1]
Ints2 = Annotated[np.ndarray, np.int64, 2]
Bytes2 = Annotated[np.ndarray, np.uint8, 2]

KERNELS: list[Kernel[..., Any]] = []
HELPERS: list[Callable[..., Any]] = []

# A job that spends less than this in the NumPy forms is not worth starting a compiler for.
_PATIENCE_SECONDS = 0.1
_GENERATOR_FILES = ("jit.py", "compiler.py", "vectors.py", "vector_code.py", "tiles.py")
_CHILD = (
    "import sys; sys.path[:] = {path!r}; "
    "from stackner.runtime import jit; jit._serve_parent({modules!r})"
)

_IS_INTERPRETED = ContextVar("is_interpreted", default=False)
_log = logging.getLogger("stackner")


def _hash_of(source: Path) -> bytes:
    """Taken as it is imported, since an upgrade may replace the files of a running program."""
    try:
        return source_hash(source.read_bytes())
    except OSError:  # a frozen or bytecode-only install, which changes as a whole
        return b"%d" % os.stat(__file__ if os.path.exists(__file__) else sys.executable).st_mtime_ns


_generator = [_hash_of(Path(__file__).with_name(name)) for name in _GENERATOR_FILES]
_sources: dict[Callable[..., Any], bytes] = {}


@contextmanager
def interpreted(enabled: bool = True) -> Iterator[None]:
    """Make this thread run the NumPy forms, to compare them with the compiled ones."""
    token = _IS_INTERPRETED.set(enabled)
    try:
        yield
    finally:
        _IS_INTERPRETED.reset(token)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that kernels call. It is compiled into each of them."""
    _sources[function] = _hash_of(Path(function.__code__.co_filename))
    HELPERS.append(function)
    return function


def kernel[**Arguments, Result](
    numpy_form: Callable[..., Any] | None = None,
) -> Callable[[Callable[Arguments, Result]], Kernel[Arguments, Result]]:
    """Mark a function that Python calls. Without a `numpy_form`, it waits for the compiler.

    It returns nothing or a number, and it neither allocates nor checks its indices.
    """
    return lambda function: Kernel(helper(function), numpy_form)


class Kernel[**Arguments, Result]:
    def __init__(self, function: Callable[Arguments, Result], numpy_form: Any) -> None:
        self.function, self.numpy_form = function, numpy_form
        kinds = inspect.get_annotations(function, eval_str=True)
        self.result_kind, self.argument_kinds = kinds.pop("return"), list(kinds.values())
        self._layout = [_layout(kind) for kind in self.argument_kinds]
        self._entry: Callable[..., int] | None = None
        self._name = ""
        KERNELS.append(self)

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        if self.numpy_form and _IS_INTERPRETED.get():
            return self.numpy_form(*arguments)
        if not self.load():
            if self.numpy_form and not _child.has_failed(self):
                return _child.while_waiting(self.numpy_form, arguments)
            self.wait()
        words: list[int] = []
        _flatten(arguments, self._layout, words)
        result = ctypes.c_double() if self.result_kind is float else ctypes.c_int64()
        packed, error = struct.pack(f"{len(words)}q", *words), ctypes.c_void_p()
        if self._entry(ctypes.byref(result), ctypes.byref(error), packed) > 0:  # type: ignore[misc]
            raise RuntimeError(f"The kernel {self.function.__name__} failed.")
        return None if self.result_kind is None else result.value  # type: ignore[return-value]

    @property
    def name(self) -> str:
        """Names its code, and changes with everything that goes into that."""
        if not self._name:
            parts = (_generator, cpu.target(), sys.platform, self._layout, _reach(self.function))
            digest = source_hash(repr(parts).encode()).hex()
            self._name = f"{self.function.__module__}.{self.function.__name__}-{digest}"
        return self._name

    def load(self) -> bool:
        """Whether it is ready, once any code that has been compiled for it is loaded."""
        if self._entry is None:
            if code := _child.codes.get(self.name) or machine_code.read(self.name):
                self._entry = machine_code.load(code)
        return self._entry is not None

    def code(self) -> bytes:
        """Its machine code: from the cache, or else compiled in this process and then cached."""
        with cpu.LLVM_LOCK:
            if not (code := machine_code.read(self.name)):
                from stackner.runtime.compiler import compiled  # it imports numba

                machine_code.write(self.name, code := compiled(self))
            return code

    def wait(self) -> None:
        with cpu.LLVM_LOCK:
            if not self.load():
                self._entry = machine_code.load(self.code())


def _layout(kind: Any) -> Any:
    """A list for a named tuple, a type and a count of axes for an array, or a type of number."""
    if hasattr(kind, "_fields"):
        return [_layout(field) for field in kind.__annotations__.values()]
    return (np.dtype(get_args(kind)[1]), get_args(kind)[2]) if get_args(kind) else kind


def _flatten(values: Any, layout: list[Any], words: list[int]) -> None:
    """Check the arguments, and add a 64-bit word for each: for an array, its object's address."""
    for value, kind in zip(values, layout, strict=True):
        if kind is int:
            words.append(value)
        elif kind is float:
            words += struct.unpack("q", struct.pack("d", value))
        elif type(kind) is list:
            _flatten(value, kind, words)
        elif (
            isinstance(value, np.ndarray)
            and (value.dtype, value.ndim) == kind
            and value.flags.c_contiguous
        ):
            words.append(id(value))
        else:
            raise TypeError(f"A kernel needs a contiguous {kind[0]} array of {kind[1]} axes.")


def _reach(function: Callable[..., Any]) -> list[Any]:
    """The files of a function and of the helpers that it calls, and the constants they read."""
    names = function.__code__.co_names
    used = [function.__globals__.get(name) for name in names]
    used += [vars(each).get(name) for each in used if inspect.ismodule(each) for name in names]
    constants = [each for each in used if isinstance(each, int | float | tuple | np.generic)]
    helpers = [each for each in used if inspect.isfunction(each) and each in _sources]
    return [_sources[function], constants, *map(_reach, helpers)]


class _Child:
    """The process that compiles, while this one makes do with the NumPy forms."""

    def __init__(self) -> None:
        self.codes: dict[str, bytes] = {}
        self.forget()

    def forget(self) -> None:
        """After a fork, the thread that listens for the child is gone."""
        self._spent, self._is_running = 0.0, False
        self._asked: list[Kernel[..., Any]] = []

    def has_failed(self, kernel: Kernel[..., Any]) -> bool:
        return kernel in self._asked and not self._is_running

    def while_waiting[Result](self, numpy_form: Callable[..., Result], arguments: Any) -> Result:
        began = time.perf_counter()
        result = numpy_form(*arguments)
        self._spent += time.perf_counter() - began
        if self._spent > _PATIENCE_SECONDS and not self._is_running:
            with cpu.LLVM_LOCK:
                if not self._is_running:
                    self._start()
        return result

    def _start(self) -> None:
        import subprocess

        self._is_running, self._asked = True, _for_prediction()
        modules = sorted({each.function.__module__ for each in self._asked})
        program = _CHILD.format(path=list(map(str, sys.path)), modules=modules)
        # It may outlive a short job, to finish filling the cache, so it shares no streams.
        apart: Any = {
            "stdin": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
            "start_new_session": True,
        }
        try:
            python = "" if getattr(sys, "frozen", False) else sys.executable or ""
            process = subprocess.Popen([python, "-c", program], stdout=subprocess.PIPE, **apart)
            threading.Thread(target=self._listen, args=[process], daemon=True).start()
        except OSError, RuntimeError:
            self._give_up()

    def _listen(self, process: Any) -> None:
        try:
            self.codes |= marshal.loads(process.communicate()[0])
            self._is_running = False
        except EOFError, TypeError, ValueError:
            self._give_up()

    def _give_up(self) -> None:
        _log.warning(
            "Kernels could not be compiled in the background, so the next call will wait for "
            "them. Run `stackner warm-up` to compile them ahead."
        )
        self._is_running = False


_child = _Child()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_child.forget)


def _serve_parent(modules: list[str]) -> None:
    """The child's whole life. It hands the code back too, in case no cache can be written."""
    for name in modules:
        import_module(name)
    with machine_code.one_compiler_at_a_time():
        codes = {each.name: each.code() for each in _for_prediction()}
    marshal.dump(codes, sys.stdout.buffer)


def _for_prediction() -> list[Kernel[..., Any]]:
    for name in ("lstm", "chain"):
        import_module(f"stackner.runtime.{name}")
    return [each for each in KERNELS if each.numpy_form]


def has_kernels() -> bool:
    """Whether prediction is compiled. It never waits."""
    return all(each.load() for each in _for_prediction())


def wait_for_kernels() -> None:
    """Have prediction compiled, so that float32 results' last bits cannot depend on timing."""
    for each in _for_prediction():
        each.wait()


def compile_all() -> Path:
    """Put every kernel that prediction uses in the cache. Returns the folder that holds them."""
    folder = machine_code.folder_for([each.name for each in _for_prediction()])
    for each in _for_prediction():
        if not machine_code.read(each.name, [folder]):
            machine_code.write(each.name, each.code())
        each.load()
    return folder
