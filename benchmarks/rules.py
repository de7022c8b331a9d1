"""What 100,000 names and the built-in finders cost, beside spaCy's `entity_ruler`.

usage: rules.py DATA_FOLDER

It needs spaCy and `en_core_web_sm`. Times are processor time, so run it with OMP_NUM_THREADS=1.
"""

import csv
import gzip
import random
import re
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import spacy
from layout import paragraphs

from stackner import Document, Rules, load
from stackner.rules import FINDERS

TERMS = 100_000


def names(data: Path) -> list[str]:
    """Runs of capitalised words in Wikipedia, which match real text as a gazetteer does."""
    found: dict[str, None] = {}
    with gzip.open(data / "text" / "wikipedia.txt.gz", "rt", encoding="utf-8") as file:
        while len(found) < TERMS:
            runs = re.findall(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+){0,3}", next(file))
            found.update(dict.fromkeys(runs))
    return random.Random(0).sample(list(islice(found, TERMS)), TERMS)


def seconds(job: Callable[[], Iterable[object]]) -> float:
    start = time.process_time()
    deque(job(), maxlen=0)
    return time.process_time() - start


def main(data: Path) -> None:
    terms, texts = names(data), paragraphs(data, 300)
    tokens = sum(len(sentence) for text in texts for sentence in Document(text).sentences)
    model = load("ner")
    nlp = spacy.load("en_core_web_sm", enable=["ner"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "names.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *((term, "NAME") for term in terms)])
        start = time.process_time()
        rules = Rules.load(path, find=FINDERS)
        loading = time.process_time() - start

    start = time.process_time()
    ruler = nlp.add_pipe("entity_ruler", before="ner")
    with nlp.select_pipes(disable=nlp.pipe_names):  # as spaCy's guide advises for long lists
        ruler.add_patterns([{"label": "NAME", "pattern": term} for term in terms])
    spacy_loading = time.process_time() - start

    jobs = {
        ("stackner", "model"): lambda: model.pipe(texts),
        ("stackner", "both"): lambda: model.pipe(texts, rules=rules),
        ("stackner", "rules"): lambda: rules.pipe(texts),
        ("spaCy sm", "model"): lambda: nlp.pipe(texts, disable=["entity_ruler"]),
        ("spaCy sm", "both"): lambda: nlp.pipe(texts),
        ("spaCy sm", "rules"): lambda: nlp.pipe(texts, disable=["ner"]),
    }
    least = dict.fromkeys(jobs, float("inf"))
    for key in list(jobs) * 3 + list(jobs)[:2] * 4:
        least[key] = min(least[key], seconds(jobs[key]))
    matches = sum(len(rules.matches(text)) for text in texts)
    print(f"{tokens:,} tokens, {matches:,} matches. Speeds are in tokens a second.\n")
    print("| | Loading | Model alone | Model and rules | Time added | Rules alone |")
    print("|---|---|---|---|---|---|")
    for system, load_time in (("stackner", loading), ("spaCy sm", spacy_loading)):
        alone, both, only = (least[system, part] for part in ("model", "both", "rules"))
        print(
            f"| {system} | {load_time:.1f} s | {tokens / alone:,.0f} | {tokens / both:,.0f} "
            f"| {both / alone - 1:.0%} | {tokens / only:,.0f} |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
