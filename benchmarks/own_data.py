"""Train with `stackner train`'s defaults, or spaCy's for a CPU, and print F1 and seconds.

To compare two releases, run it again with `--checkout`. Finished runs are not repeated.
"""

import argparse
import json
import os
import random
import re
import subprocess
from pathlib import Path

from environments import WORK, python_for
from experiments import CORPORA, Results, read_split

from stackner import write_sentences

ROOT = Path(__file__).parent.parent
SPLITS = ("train", "dev", "test")


def prepare(data: Path, name: str) -> Path:
    """`conll-500` is 500 training sentences of CoNLL-03, of which a tenth serve as dev."""
    splits = [read_split(data, name.replace("-500", "03"), split) for split in SPLITS]
    if name == "conll-500":
        sample = random.Random(0).sample(splits[0], 500)
        splits[:2] = sample[50:], sample[:50]
    for split, sentences in zip(SPLITS, splits, strict=True):
        for sentence in sentences:
            sentence.starts_document = False
        write_sentences(sentences, WORK / "own-data" / name / f"{split}.conll")
    return WORK / "own-data" / name


def run(folder: Path, command: str, options: argparse.Namespace) -> str:
    arguments = [python_for(options.library), "-m", options.library, *command.split()]
    environment = os.environ | {"PYTHONPATH": str(options.checkout.resolve())}
    return subprocess.check_output(arguments, cwd=folder, env=environment, text=True)


def stackner(folder: Path, seed: int, options: argparse.Namespace) -> float:
    command = f"train --train train.conll --dev dev.conll -o stackner-model --seed {seed}"
    report = run(folder, command + " --test test.conll" * (options.split == "test"), options)
    return float(re.findall(r"micro avg +\S+ +\S+ +(\S+)", report)[0])


def spacy(folder: Path, seed: int, options: argparse.Namespace) -> float:
    for command in [
        *(f"convert {split}.conll . -c ner -n 1" for split in SPLITS),
        "init config config.cfg -l en -p ner -o efficiency --force",
        "train config.cfg -o spacy-model --paths.train train.spacy --paths.dev dev.spacy "
        f"--system.seed {seed}",
        f"evaluate spacy-model/model-best {options.split}.spacy -G -o scores.json",
    ]:
        run(folder, command, options)
    return json.loads((folder / "scores.json").read_text())["ents_f"]


def main() -> None:
    names = ["conll-500", "literature", "politics", "science", "wnut17", "ncbi"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=("stackner", "spacy"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--corpora", nargs="+", choices=["conll-500", *CORPORA], default=names)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--checkout", type=Path, default=ROOT, help="of stackner (default: this)")
    options = parser.parse_args()
    train = {"stackner": stackner, "spacy": spacy}[options.library]
    results = Results("own-data", options.checkout)
    for name in options.corpora:
        folder = prepare(options.data, name)
        for seed in range(options.seeds):
            key = f"{options.library}, {name}, {options.split}, seed {seed}"
            f1, seconds = results.once(key, train, folder, seed, options)
            print(f"{key}: F1 {100 * f1:.1f}, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
