"""Whole jobs on separate cores, which scales far better than splitting small matrix products."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_FIRST_PROCESS = os.getpid()
_most_workers: int | None = None


def limit_workers(count: int) -> None:
    """For a process of our own that has been given so many cores."""
    global _most_workers
    _most_workers = count


def core_count() -> int:
    """As many as the host program allows torch or, without it, OpenMP; or else all that it has."""
    if torch_threads := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return torch_threads()
    if (allowed := os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()).isdecimal():
        return max(1, int(allowed))
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _container_cores() or cores)


@functools.cache
def _container_cores() -> int | None:
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):  # no cgroups, or a quota of "max"
        return None
    return -(-quota // period)


def worker_count() -> int:
    """The threads that one call may use: one inside a worker."""
    return 1 if _is_worker() else _most_workers or core_count()


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], is_worthwhile: bool = True
) -> list[Result]:
    return list(results_of_threads(function, items) if is_worthwhile else map(function, items))


def results_of_threads(
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """`map`, in order. The threads go on with later items while the caller uses a result."""
    if len(items) < 2 or (workers := min(worker_count(), len(items))) == 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    def work(item: Item) -> Result:
        _this_thread.is_worker = True
        with calling_torch():
            return function(item)

    # A pool per call leaves no threads behind for a fork or an exit to trip over.
    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(work, items)


@contextmanager
def calling_torch() -> Iterator[None]:
    """Shield torch, if it is loaded, from the caller's gradient, inference and autocast modes.

    A worker keeps it to one thread. So does a forked process, which would otherwise wait for ever
    on OpenMP threads that only its parent has.
    """
    torch: Any = sys.modules.get("torch")
    with ExitStack() as stack:
        if hasattr(torch, "autocast"):
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.no_grad())
            stack.enter_context(torch.autocast("cpu", enabled=False))
            if _is_worker() or _most_workers == 1 or os.getpid() != _FIRST_PROCESS:
                torch.get_num_threads()  # it sets a thread's count on first use, undoing ours
                stack.enter_context(_openmp().limit(limits=1))  # for this thread alone
        yield


def _is_worker() -> bool:
    return getattr(_this_thread, "is_worker", False)


@functools.cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
