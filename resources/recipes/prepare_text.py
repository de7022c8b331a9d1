"""Tokenise the unlabelled text into one shuffled file, a sentence a line.

usage: prepare_text.py DATA_FOLDER WORK_FOLDER

Language models and word vectors must see text the way a tagger will show it to them: tokens
joined by single spaces.
"""

import gzip
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from stackner.data.splitter import SentenceSplitter
from stackner.text.normalize import normalize

SOURCES = [
    "wikipedia",
    "onebillion-heldout",
    "allsides-news",
    "wikinews",
    "reuters21578",
    "bbc",
    "agnews-test",
    "wmt-newstest",
    "reviews-imdb",
]


def tokenised_lines(path: Path) -> list[str]:
    with gzip.open(path, "rt", encoding="utf-8") as paragraphs:
        if "onebillion" in path.name:  # already a tokenised sentence a line
            return [normalize(line.strip()) for line in paragraphs]
        splitter = SentenceSplitter()
        return [
            normalize(sentence.to_tokenized_string())
            for paragraph in paragraphs
            for sentence in splitter.split(paragraph)
        ]


def main(data: Path, work: Path) -> None:
    paths = [data / "text" / f"{name}.txt.gz" for name in SOURCES]
    with ProcessPoolExecutor() as pool:
        lines = sorted({line for source in pool.map(tokenised_lines, paths) for line in source})
    random.Random(0).shuffle(lines)
    work.mkdir(parents=True, exist_ok=True)
    (work / "sentences.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
