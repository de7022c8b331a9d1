"""Distil the bundled `sentiment` from DistilBERT, with SST's training set. Run again to resume.

usage: sentiment.py DATA_FOLDER WORK_FOLDER
"""

import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from bundling import bundle, round_to_half
from word_vectors import principal_components, states_alone

from stackner import (
    Corpus,
    Dictionary,
    DocumentRNNEmbeddings,
    ModelTrainer,
    Sentence,
    TextClassifier,
    TransformerWordEmbeddings,
    WordEmbeddings,
)
from stackner.embeddings.word import WordTable
from stackner.nn.backend import has_int8
from stackner.text.normalize import normalize_words

TEACHER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LABELS = ["NEGATIVE", "POSITIVE"]
WORDS = 50_000


def labelled(text: str, is_positive: bool) -> Sentence:
    text = text.lower().replace("-lrb-", "(").replace("-rrb-", ")").replace("\\", "")
    # The treebank writes clitics apart; the tokenizer must meet them as people write them.
    sentence = Sentence(re.sub(r" (n't|'s|'d|'m|'re|'ve|'ll)\b", r"\1", text))
    sentence.add_label("sentiment", LABELS[is_positive])
    return sentence


def letters(text: str) -> str:
    return re.sub("[^a-z]|lrb|rrb", "", text.lower())


def training_phrases(sst: Path) -> list[Sentence]:
    """Every phrase of the training trees that is not neutral, and is no held-out sentence."""
    held_out = {
        letters(tree)
        for name in ("dev", "test")
        for tree in (sst / "trees" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    }
    grades = {}
    for tree in (sst / "trees" / "train.txt").read_text(encoding="utf-8").splitlines():
        words: list[str] = []
        opened = []
        for part in re.findall(r"\(\d|\)|[^ ()]+", tree if letters(tree) not in held_out else ""):
            if part[0] == "(":
                opened.append((int(part[1]), len(words)))
            elif part == ")":
                grade, first = opened.pop()
                grades[" ".join(words[first:])] = grade
            else:
                words.append(part)
    return [
        labelled(text, grade > 2)
        for text, grade in grades.items()
        if grade != 2 and letters(text) not in held_out
    ]


def starting_vectors(texts: list[str]) -> WordTable:
    """What the teacher makes of each word on its own, beside the bundled vectors."""
    counts = Counter(w for text in texts for w in normalize_words(Sentence(text.lower()).words))
    general = WordEmbeddings("words-small").table
    counts.update(word for word in general.arguments["words"][:60_000] if word.islower())
    words = [word for word, _ in counts.most_common(WORDS)]
    teacher = TransformerWordEmbeddings(TEACHER, "2,4", "mean", fine_tune=False)
    views = [(states_alone(words, teacher), 88), (general(words).numpy() + 1e-3, 40)]
    return WordTable.of(words, np.hstack([principal_components(*view) for view in views]))


@torch.no_grad()
def calibrate(model: TextClassifier, dev: list[Sentence]) -> None:
    """Scale the scores by the one factor that makes dev likeliest."""
    scores = torch.tensor(np.vstack([found.emissions for found in model.predictions(dev)]))
    gold = torch.tensor([LABELS.index(sentence.tag) for sentence in dev])
    loss = torch.nn.functional.cross_entropy
    factor = min(np.arange(0.1, 2, 0.02), key=lambda factor: loss(factor * scores, gold))
    for weight in model.output.parameters():
        weight *= factor


def main(data: Path, work: Path) -> None:
    lines = (data / "sst" / "stsa.binary.dev").read_text(encoding="utf-8").splitlines()
    dev = [labelled(line[2:], line[0] == "1") for line in lines]
    train = training_phrases(data / "sst")
    texts = (work / "sentiment-text.txt").read_text(encoding="utf-8").splitlines()
    if not (vectors := work / "sentiment-vectors.safetensors").exists():
        starting_vectors(texts + [sentence.text for sentence in train]).save(vectors)
    torch.manual_seed(0)
    words = WordEmbeddings(vectors, fine_tune=True)
    embeddings = DocumentRNNEmbeddings(
        [words],
        hidden_size=128,
        reproject_words=False,
        bidirectional=True,
        dropout=0.0,
        locked_dropout=0.15,
        word_dropout=0.02,
        rnn_type="LSTM",
        pooling="max",
    )
    model = TextClassifier(embeddings, "sentiment", Dictionary(False, LABELS))
    teacher = TextClassifier.load(TEACHER, precision="int8" if has_int8() else "auto")
    ModelTrainer(model, Corpus(train, dev, test=[])).distill(
        work / "sentiment", teacher, texts, max_epochs=3, mini_batch_size=128, resume=True
    )
    words.store_in_8_bits()
    calibrate(model, dev)
    round_to_half(model)
    print("Dev accuracy:", model.check_int8(dev))
    bundle("sentiment", model)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
