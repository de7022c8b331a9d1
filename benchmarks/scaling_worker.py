"""Time `pipe` over a file's lines. Prints one JSON object.

usage: scaling_worker.py MODEL FILE [PROCESSES]

On one core it also finds the share of the time that holds the interpreter lock. All the time
outside the kernels counts, although NumPy releases the lock for some of it.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import stackner


def time_kernels(spent: list[float]) -> None:
    from stackner.runtime import jit

    def timed(entry: Any) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            status = entry(*arguments)
            spent.append(time.perf_counter() - start)
            return status

        return call

    for kernel in jit.KERNELS:
        kernel._entry = kernel._entry and timed(kernel._entry)


def main(name: str, file: str, processes: str = "") -> None:
    model, texts = stackner.load(name), Path(file).read_text(encoding="utf-8").splitlines()
    options: dict[str, Any] = {"n_process": int(processes)} if processes else {}
    list(model.pipe(texts[:2000]))
    in_kernels: list[float] = []
    if "stackner.runtime.jit" in sys.modules:  # the first release has no such module
        time_kernels(in_kernels)
    start = time.perf_counter()
    sum(len(document.labels) for document in model.pipe(texts, **options))
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "in kernels": sum(in_kernels)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
