"""Layers that take and give flat rows, `[tokens, width]`, beside the sentences' lengths."""

import importlib
from typing import Any

from stackner.flair_gaps import missing


def __getattr__(name: str) -> Any:
    if name == "Classifier":  # Flair's programs import it from here
        return importlib.import_module("stackner.models").Classifier
    return missing(__name__, name)
