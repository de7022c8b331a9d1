"""Train with `stackner train`'s defaults, or spaCy's for a CPU, and print test F1 and seconds.

usage: own_data.py stackner|spacy DATA_FOLDER
"""

import json
import random
import re
import subprocess
import sys
import time
from pathlib import Path

from environments import WORK, python_for

from stackner import read_sentences, write_sentences

SPLITS = ("train", "dev", "test")


def prepare(data: Path) -> dict[str, Path]:
    """Small CoNLL is 500 training sentences, of which a tenth serve as dev."""
    sample = random.Random(0).sample(read_sentences(data / "conll03/eng.train"), 500)
    wnut = ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
    corpora = {
        "conll-500": [sample[50:], sample[:50], read_sentences(data / "conll03/eng.testb")],
        "wnut17": [read_sentences(data / "wnut17" / name) for name in wnut],
    }
    for name, splits in corpora.items():
        for split, sentences in zip(SPLITS, splits, strict=True):
            for sentence in sentences:
                sentence.starts_document = False
            write_sentences(sentences, WORK / "own-data" / name / f"{split}.conll")
    return {name: WORK / "own-data" / name for name in corpora}


def run(library: str, folder: Path, command: str) -> str:
    arguments = [python_for(library), "-m", library, *command.split()]
    return subprocess.check_output(arguments, cwd=folder, text=True)


def stackner(folder: Path) -> float:
    command = "train --train train.conll --dev dev.conll --test test.conll -o stackner-model"
    return float(re.findall(r"micro avg +\S+ +\S+ +(\S+)", run("stackner", folder, command))[0])


def spacy(folder: Path) -> float:
    for split in SPLITS:
        run("spacy", folder, f"convert {split}.conll . -c ner -n 1")
    run("spacy", folder, "init config config.cfg -l en -p ner -o efficiency --force")
    paths = "--paths.train train.spacy --paths.dev dev.spacy"
    run("spacy", folder, f"train config.cfg -o spacy-model {paths}")
    run("spacy", folder, "evaluate spacy-model/model-best test.spacy -G -o scores.json")
    return json.loads((folder / "scores.json").read_text())["ents_f"]


if __name__ == "__main__":
    library, data = sys.argv[1:]
    for name, folder in prepare(Path(data)).items():
        start = time.perf_counter()
        f1 = {"stackner": stackner, "spacy": spacy}[library](folder)
        print(
            f"{library}, {name}: F1 {100 * f1:.1f}, {time.perf_counter() - start:.0f} s", flush=True
        )
