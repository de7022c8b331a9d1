"""Refusing to write a command's output over one of its inputs."""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from stackner.errors import CorpusError
from stackner.files import files_under

_MODEL_FILES = ("*.safetensors", "*.pt", "*.bin", "config.json", "tokenizer*", "vocab.*")


def refuse_overwriting(
    output: Path | None, *inputs: Path | str | IO[Any], model: str | None = None
) -> None:
    """With None, the output is standard output. An input may be a folder or an open file."""
    if (written := _identity(output or sys.stdout)) is None:
        return
    for source in _files_read(inputs, model):
        if _identity(source) == written:
            name = source if isinstance(source, Path) else output or "One file"
            raise CorpusError(f"{name} is both input and output. Name another file for the output.")


def _files_read(inputs: tuple[Any, ...], model: str | None) -> Iterator[Path | IO[Any]]:
    for source in inputs:
        if not isinstance(source, Path | str):
            yield source
        elif (path := Path(source)).is_dir():
            yield from files_under(path)
        else:
            yield path
            if path.suffix in (".ann", ".txt") and path.with_suffix(".ann").exists():
                yield from map(path.with_suffix, (".ann", ".txt"))  # brat's pair of files
    if model:
        yield (path := Path(model))
        yield from (file for name in _MODEL_FILES if path.is_dir() for file in path.glob(name))


def _identity(file: Path | IO[Any]) -> tuple[int, int] | None:
    """What all the names of one regular file share. A terminal can be both read and written."""
    try:
        status = os.stat(file if isinstance(file, Path) else file.fileno())
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
