"""The instructions that kernels are compiled for."""

import functools
import os
import platform
import threading
from typing import NamedTuple

# Only what the kernels gain from, so that code compiled on one machine serves others like it.
_USEFUL = frozenset(
    "avx2 fma avxvnni avx512f avx512bw avx512dq avx512vl avx512vnni avx512bf16 neon dotprod".split()
)

# Held around every use of LLVM, so that a fork never copies it halfway through a call.
LLVM_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LLVM_LOCK.acquire,
        after_in_parent=LLVM_LOCK.release,
        after_in_child=LLVM_LOCK._at_fork_reinit,  # type: ignore[attr-defined]
    )


class Target(NamedTuple):
    """A kind of CPU, in LLVM's terms."""

    name: str
    features: str


@functools.cache
def features() -> frozenset[str]:
    """This CPU's instruction sets, or those to which `NUMBA_CPU_FEATURES` limits it."""
    listed = os.environ.get("NUMBA_CPU_FEATURES")
    if listed is None and os.environ.get("NUMBA_CPU_NAME", "").lower() == "generic":
        listed = ""
    if listed is not None:
        return _USEFUL & {each[1:] for each in listed.split(",") if each.startswith("+")}
    if platform.machine().lower() in ("aarch64", "arm64"):
        # LLVM does not detect the dot-product instructions on every system.
        from numpy._core._multiarray_umath import __cpu_features__ as found

        return frozenset(["neon", "dotprod"] if found["ASIMDDP"] else ["neon"])
    with LLVM_LOCK:
        from llvmlite import binding

        return _USEFUL & {name for name, has in binding.get_host_cpu_features().items() if has}


def has(feature: str) -> bool:
    return feature in features()


def target() -> Target:
    chosen = [f"+{name}" for name in sorted(features())]
    if has("avx512f"):
        chosen.append("-prefer-256-bit")
    return Target("x86-64-v3" if has("avx2") else "generic", ",".join(chosen))
