"""Train one of the two bundled character language models. Run it again to resume.

usage: language_model.py DATA_FOLDER WORK_FOLDER forward|backward
"""

import random
import sys
from pathlib import Path

import torch
from bundling import bundle, round_to_half

from stackner import Dictionary, LanguageModel, LanguageModelTrainer, TextCorpus

UNITS = 256
CHARACTERS = 80_000_000
RECASED_SHARE = 0.04


def write_text(data: Path, work: Path, out: Path) -> None:
    """General text, plus CoNLL-03's training words: it alone has results tables and datelines."""
    rng = random.Random(0)
    with (work / "sentences.txt").open(encoding="utf-8") as sentences:
        lines = sentences.readlines(CHARACTERS)
    for change in (str.upper, str.lower):
        lines = [change(line) if rng.random() < RECASED_SHARE else line for line in lines]
    for block in (data / "conll03" / "eng.train").read_text(encoding="utf-8").split("\n\n"):
        if block.strip() and "-DOCSTART-" not in block:
            lines.append(" ".join(row.split()[0] for row in block.strip().split("\n")) + "\n")
    rng.shuffle(lines)
    out.write_text("".join(lines), encoding="utf-8")


def main(data: Path, work: Path, direction: str) -> None:
    text = work / f"text-{direction}.txt"
    write_text(data, work, text)
    torch.manual_seed(0)
    dictionary, is_forward = Dictionary.load("chars"), direction == "forward"
    # One pass over the text cannot overfit, so there is no dropout.
    model = LanguageModel(dictionary, is_forward, hidden_size=UNITS, embedding_size=32, dropout=0.0)
    trainer = LanguageModelTrainer(model, TextCorpus(text, dictionary, is_forward))
    trainer.train(work / f"news-{direction}-small", sequence_length=48, max_epochs=1, resume=True)
    round_to_half(model)
    bundle(f"news-{direction}-small", model)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
