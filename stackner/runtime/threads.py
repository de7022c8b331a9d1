"""Whole jobs on separate cores, which scales far better than splitting small matrix products."""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from stackner.runtime.jit import is_interpreted

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def worker_count() -> int:
    """As many as the host program allows torch; one inside a worker."""
    is_alone = is_interpreted() or getattr(_this_thread, "is_worker", False)
    return 1 if is_alone else torch.get_num_threads()


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], is_worthwhile: bool = True
) -> list[Result]:
    workers = min(worker_count(), len(items)) if is_worthwhile else 1
    if workers <= 1:
        return [function(item) for item in items]
    # A pool per call leaves no threads behind for a fork or an exit to trip over.
    with ThreadPoolExecutor(workers, initializer=_become_worker, initargs=(_openmp(),)) as pool:
        return list(pool.map(function, items))


@functools.cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def _become_worker(openmp: Any) -> None:
    _this_thread.is_worker = True
    torch.set_grad_enabled(False)
    torch.get_num_threads()  # torch sets a thread's count on first use, which would undo ours
    openmp.limit(limits=1)  # OpenMP keeps this per thread, so the host's setting stands
