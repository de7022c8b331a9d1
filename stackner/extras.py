"""Optional libraries, with an error that names the extra to install."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stackner.errors import MissingExtraError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.split('.')[0]}, which is in the `{extra}` extra. Install "
            f'it from the stackner folder with: pip install ".[{extra}]"'
        ) from error


@contextmanager
def beyond_slim(purpose: str) -> Iterator[None]:
    """For a block that imports a library which only the whole install has."""
    try:
        yield
    except MissingExtraError:
        raise
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {error.name or 'torch'}, which the slim install leaves out. Install "
            "the whole package from the stackner folder with: pip install ."
        ) from error


def require_torch(purpose: str) -> None:
    with beyond_slim(purpose):
        importlib.import_module("torch")


def cpu_device() -> Any:
    """torch's or, in the slim install, its name."""
    try:
        return importlib.import_module("torch").device("cpu")
    except ImportError:
        return "cpu"
