"""Running a system in a process of its own, and printing Markdown tables. Linux only."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from environments import WORK, python_for, source_of

HERE = Path(__file__).resolve().parent
FOLDER = WORK / "benchmark"
PAGE = HERE.parent / "docs" / "speed.md"

_table: list[str] = []  # the rows printed since the last header


class Finished(NamedTuple):
    last_line: str
    seconds: float
    megabytes: float  # the peak of its largest process


def launch(library: str, *arguments: object, cores: int = 2, **variables: object) -> Finished:
    """Run that library's Python with only `cores` cores, and these environment variables."""
    command = [python_for(library), *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": source_of(library)}
    environment |= {name: str(value) for name, value in variables.items()}
    with (FOLDER / "errors.log").open("a") as errors:
        finished = subprocess.run(
            [sys.executable, HERE / "measure.py", str(cores), *command],
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            cwd=FOLDER,  # where `-m stackner` finds no package but the one that is meant
        )
    if finished.returncode:
        sys.exit(f"{' '.join(command)} failed: see {errors.name}.")
    return Finished(*json.loads(finished.stdout))


def work(library: str, script: str, *arguments: object, **options: Any) -> dict[str, Any]:
    """What a worker script measures, and its peak memory."""
    finished = launch(library, HERE / script, *arguments, **options)
    return json.loads(finished.last_line) | {"memory": finished.megabytes}


def print_row(cells: Iterable[object]) -> None:
    _table.append(f"| {' | '.join(map(str, cells))} |\n")
    print(_table[-1], end="", flush=True)


def print_header(title: str, columns: list[str]) -> None:
    print(f"\n{title}\n")
    _table.clear()
    print_row(columns)
    print_row(["---"] * len(columns))


def publish(part: str) -> None:
    """Put the last table in the page, in place of the one below that part's comment."""
    mark = f"<!-- {part} -->\n\n"
    text = PAGE.read_text(encoding="utf-8")
    text = re.sub(rf"{mark}(\|.*\n)*", lambda _: mark + "".join(_table), text)
    PAGE.write_text(text, encoding="utf-8")
