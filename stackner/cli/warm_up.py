"""`stackner warm-up`: compile the kernels ahead, as for a container image."""

import argparse
from typing import Any

from stackner.cli import options as shared


def register(commands: Any) -> None:
    summary = "compile the kernels now, so that later runs start at full speed"
    parser = shared.command(commands, "warm-up", summary, run)
    parser.add_argument(
        "-m",
        "--model",
        nargs="+",
        action="extend",
        help="models to fetch, if need be, and try (default: ner)",
    )


def run(options: argparse.Namespace) -> None:
    from stackner.models import Classifier
    from stackner.runtime.jit import compile_all

    models = [Classifier.load(name) for name in options.model or ["ner"]]
    folder = compile_all()
    for model in models:
        model.tag("Mira Holt left Oslo.")
    print(f"The kernels are compiled, in {folder}")
