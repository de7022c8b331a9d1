"""Compiled kernels as object files: their cache, and loading them without numba."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import source_hash
from pathlib import Path
from typing import Any

from stackner.files import replacing
from stackner.runtime import cpu

ENTRY = "stackner_kernel"
_CHECKSUM_BYTES = 8
# Numba's convention: a status, from places for the result and for an error, and the arguments.
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "stackner")]
    own = os.environ.get("STACKNER_CACHE") or os.path.expanduser("~/.cache/stackner")
    return [Path(__file__).with_name("__pycache__"), Path(own, "kernels")]


def read(name: str, folders: list[Path] | None = None) -> bytes | None:
    """The cached code of that name, unless it is missing or damaged."""
    for folder in folders or _folders():
        with suppress(OSError):
            stored = (folder / f"{name}.kernel").read_bytes()
            if stored[:_CHECKSUM_BYTES] == source_hash(stored[_CHECKSUM_BYTES:]):
                return stored[_CHECKSUM_BYTES:]
    return None


def write(name: str, code: bytes) -> None:
    """Cache the code, if there is anywhere to put it."""
    with suppress(OSError), replacing(_writable_folder() / f"{name}.kernel") as scratch:
        scratch.write_bytes(source_hash(code) + code)


def folder_for(names: list[str]) -> Path:
    """The folder that holds all this code or, failing that, the one that `write` fills."""
    full = (folder for folder in _folders() if all(read(name, [folder]) for name in names))
    return next(full, None) or _writable_folder()


def _writable_folder() -> Path:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    raise PermissionError(
        f"Compiled kernels cannot be saved in {' or '.join(map(str, _folders()))}. Set "
        "NUMBA_CACHE_DIR to a folder that can be written to."
    )


@contextmanager
def one_compiler_at_a_time() -> Iterator[None]:
    """Of a server's many workers, the first compiles and the others then find its code."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                folder = os.open(_writable_folder(), os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def target_machine() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(*cpu.target(), opt=3, reloc=relocation, jit=True)


def load(code: bytes) -> Callable[..., int]:
    with cpu.LLVM_LOCK:
        from llvmlite import binding

        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        entry = _SIGNATURE(engine.get_function_address(ENTRY))
        engine.detach()  # never freed: at exit, another thread may still be running the code
    return entry
