"""Whole runs of texts in worker processes, which share no interpreter lock."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

from stackner.data.streams import in_order
from stackner.runtime.threads import limit_workers

# Long enough to hide the cost of a hand-over, and short enough that no worker idles at the end.
RUN_CHARACTERS = 100_000
# A fork starts at once and shares the model's memory, but is only safe on Linux.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_job: Any = None  # in a worker


def map_in_processes[Item, Result](
    job: Callable[[list[Item]], Result], runs: Iterable[list[Item]], workers: int
) -> Iterator[Result]:
    """`map`, in order and a few runs ahead. An empty run is a pause in the input.

    The workers start with the first run, and end with the iterator or with this process.
    """
    context = multiprocessing.get_context(_START_METHOD)
    pool = ProcessPoolExecutor(workers, context, _become_worker, (job,))
    is_started = False

    def submit(run: list[Item]) -> Future[Result]:
        nonlocal is_started
        if is_started:
            return pool.submit(_work, run)
        # A new worker closes standard input, and would hang if a thread of ours were reading it.
        is_started, stdin, sys.stdin = True, sys.stdin, None
        try:
            return pool.submit(_work, run)
        finally:
            sys.stdin = stdin

    try:
        yield from in_order(submit, runs, 2 * workers)
    finally:
        pool.shutdown(cancel_futures=True)


def _become_worker(job: Any) -> None:
    global _job
    _job = job
    limit_workers(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(run: list[Any]) -> Any:
    return _job(run)
