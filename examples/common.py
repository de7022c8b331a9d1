"""What the experiments share. With no `--data`, each runs on a small sample in `resources`."""

import argparse
from pathlib import Path
from typing import Any

import torch

from stackner import CONLL_03, ColumnCorpus, Corpus

SAMPLES = Path(__file__).parent.parent / "resources" / "samples"
_EXTRAS: dict[str, dict[str, Any]] = {
    "data": {"type": Path, "help": "the folder that holds conll03 and the other corpora"},
    "vectors": {"default": "words-small", "help": "a name or a file, such as GloVe's"},
}


def options_parser(description: str | None, epochs: int, *extras: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    for name in extras:
        parser.add_argument(f"--{name}", **_EXTRAS[name])
    parser.add_argument("--epochs", type=int, default=epochs)
    parser.add_argument("--output", type=Path, default=Path("work") / "examples")
    torch.manual_seed(0)
    return parser


def names_corpus(data: Path | None) -> Corpus:
    return (
        CONLL_03(data / "conll03") if data else ColumnCorpus(SAMPLES / "ner", {0: "text", 1: "ner"})
    )


def print_row(name: str, result: dict[str, Any]) -> None:
    scores = [max(result["dev_score_history"]), result["test_score"], result["baseline_score"]]
    dev, test, baseline = (f"{100 * score:.1f}" for score in scores)
    print(f"{name}: dev {dev}, test {test}, memorising baseline {baseline}", flush=True)
