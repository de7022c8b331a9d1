"""Whole jobs on separate cores, which scales far better than splitting small matrix products."""

import ctypes
import functools
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

_this_thread = threading.local()
_FIRST_PROCESS = os.getpid()
_most_workers: int | None = None
_joined_workers: deque[int] = deque(maxlen=256)
_LONGEST_WAIT_SECONDS = 5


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
    except OSError, ValueError:  # no cgroups, or a quota of "max"
        return None
    return -(-quota // period)


def worker_count() -> int:
    """The threads that one call may use: one inside a worker."""
    return 1 if _is_worker() else _most_workers or core_count()


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], is_worthwhile: bool = True
) -> list[Result]:
    return list(results_of_threads(function, items) if is_worthwhile else map(function, items))


def results_of_threads[Item, Result](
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
    ids: list[int] = []
    try:
        with ThreadPoolExecutor(workers, "", lambda: ids.append(threading.get_native_id())) as pool:
            yield from pool.map(work, items)
    finally:
        _joined_workers.extend(ids)


def _let_workers_end() -> None:
    """A joined thread has yet to run its libraries' clean-up. MKL's takes a lock, which a fork at
    that moment would leave held for ever in the child.
    """
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS  # a new thread may have taken an old id
    while _joined_workers:
        task = f"/proc/self/task/{_joined_workers.pop()}"
        while os.path.exists(task) and time.monotonic() < deadline:
            time.sleep(0.001)


if sys.platform == "linux":
    os.register_at_fork(before=_let_workers_end)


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
                if limit_mkl := _mkl_limiter():  # torch gives MKL a count of its own
                    stack.callback(limit_mkl, limit_mkl(1))
        yield


def _is_worker() -> bool:
    return getattr(_this_thread, "is_worker", False)


@functools.cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


@functools.cache
def _mkl_limiter() -> Callable[[int], int] | None:
    """It sets this thread's count and returns the last. threadpoolctl misses a linked-in MKL."""
    return getattr(ctypes.CDLL(sys.modules["torch"]._C.__file__), "MKL_Set_Num_Threads_Local", None)
