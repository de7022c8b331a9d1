"""Layers that take and give flat rows, `[tokens, width]`, beside the sentences' lengths."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    if name != "Classifier":  # Flair's programs import it from here
        raise AttributeError(f"module 'stackner.nn' has no attribute {name!r}")
    return importlib.import_module("stackner.models").Classifier
