"""Optional libraries, with an error that names the extra to install."""

import importlib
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


def require_torch(purpose: str) -> None:
    try:
        importlib.import_module("torch")
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs torch, which the slim install leaves out. Install the whole "
            "package from the stackner folder with: pip install ."
        ) from error


def cpu_device() -> Any:
    """torch's or, in the slim install, its name."""
    try:
        return importlib.import_module("torch").device("cpu")
    except ImportError:
        return "cpu"
