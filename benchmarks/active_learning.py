"""F1 from texts that `stackner select` chooses, beside that from half as many again at random.

Both begin with the same random words. Each round trains `stackner train`'s default model, which
chooses the next words from the corpus's training set. Finished runs are not repeated.

usage: active_learning.py DATA_FOLDER dev|test
"""

import random
import statistics
import sys
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

import torch
from experiments import Results, read_split

from stackner import Classifier, Corpus, ModelTrainer, Sentence
from stackner.labelling.selection import select
from stackner.trainers import defaults

CORPORA, SEEDS = ("conll03", "ncbi", "wnut17"), range(3)
WORDS_A_ROUND, ROUNDS = 1000, 6


def first_words(sentences: list[Sentence], count: int) -> list[Sentence]:
    before = accumulate(map(len, sentences), initial=0)
    return [each for each, total in zip(sentences, before, strict=False) if total < count]


def trained(sentences: list[Sentence], seed: int) -> Classifier:
    torch.manual_seed(seed)
    corpus = Corpus(sentences, [], [])
    model = defaults.new_model(defaults.task_of(corpus, "ner"), None, None, sentences)
    ModelTrainer(model, corpus).train(None, seed=seed, **defaults.schedule(corpus))
    model.check_int8(sentences)
    return model


def measure(pool: list[Sentence], held_out: list[Sentence], seed: int) -> list[float]:
    """Of random words, of half as many again, and of chosen words."""
    pool, words = random.Random(seed).sample(pool, len(pool)), WORDS_A_ROUND * ROUNDS
    chosen = first_words(pool, WORDS_A_ROUND)
    for done in range(2, ROUNDS + 1):
        best = select(trained(chosen, seed), pool, 400, chosen, lambda sentence: sentence.text)
        chosen = first_words(chosen + best, WORDS_A_ROUND * done)
    samples = first_words(pool, words), first_words(pool, words * 3 // 2), chosen
    return [100 * trained(each, seed).evaluate(held_out, "ner").main_score for each in samples]


def means(rows: Iterable[list[float]]) -> list[float]:
    return [statistics.mean(column) for column in zip(*rows, strict=True)]


def main(data: Path, split: str) -> None:
    results, rows = Results("active-learning"), []
    print("random, 1.5 times as many at random, chosen")
    for name in CORPORA:
        splits = read_split(data, name, "train"), read_split(data, name, split)
        runs = [results.once(f"{name}, {split}, {seed}", measure, *splits, seed) for seed in SEEDS]
        rows.append(means(scores for scores, _ in runs))
        print(name, *(f"{score:.1f}" for score in rows[-1]), flush=True)
    print("mean", *(f"{score:.1f}" for score in means(rows)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
