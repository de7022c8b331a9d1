"""Score finished models on held-out data, for their cards.

usage: accuracy.py DATA_FOLDER ner | ontonotes | upos | sentiment NLTK_DATA_FOLDER
"""

import gzip
import random
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from names import detokenised, finder

from stackner import Classifier, Sentence, read_sentences
from stackner.evaluation.metrics import micro_f1


def calibration_error(model: Classifier, sentences: list[Sentence]) -> float:
    """The mean gap between a label's score and how often it is right, over ten bins of score."""
    pairs = np.array(
        [
            (score, span in gold)
            for sentence, found in zip(sentences, model.predictions(sentences), strict=True)
            for gold in [model.gold(sentence, model.label_type)]
            for span, score in zip(found.spans, found.scores, strict=True)
        ]
    )
    bins = (pairs[:, 0] * 10).clip(max=9).astype(int)
    return np.abs(np.bincount(bins, pairs[:, 0] - pairs[:, 1])).sum() / len(pairs)


def recased(sentences: list[Sentence], change: Callable[[str], str]) -> list[Sentence]:
    copies = [Sentence(list(map(change, sentence.words))) for sentence in sentences]
    for copy, sentence in zip(copies, sentences, strict=True):
        copy.layers.update(sentence.layers)
    return copies


def from_raw_text(model: Classifier, sentences: list[Sentence]) -> float:
    texts, gold = zip(*map(detokenised, sentences), strict=True)
    return micro_f1(gold, [document.marks() for document in model.pipe(texts)])


def ner(data: Path) -> dict[str, float]:
    model = Classifier.load("ner")
    test, dev = (read_sentences(data / "conll03" / file) for file in ("eng.testb", "eng.testa"))
    return {
        "CoNLL-03 test": model.evaluate(test, "ner").main_score,
        "CoNLL-03 test, by document": model.evaluate(test, "ner", by_document=True).main_score,
        "CoNLL-03 test, raw text": from_raw_text(model, test),
        "CoNLL-03 test, lower case": model.evaluate(recased(test, str.lower), "ner").main_score,
        "CoNLL-03 test, upper case": model.evaluate(recased(test, str.upper), "ner").main_score,
        "CoNLL-03 test, calibration error": calibration_error(model, test),
        "CoNLL-03 dev": model.evaluate(dev, "ner").main_score,
        "CoNLL-03 dev, by document": model.evaluate(dev, "ner", by_document=True).main_score,
    }


def ontonotes(data: Path) -> dict[str, float]:
    """F1 over all 18 types against spaCy's own run of the teacher, on paragraphs of raw text."""
    systems, scores = list(map(finder, ["en_core_web_trf", "ner-ontonotes", "en_core_web_lg"])), {}
    for name in ("allsides-news", "bbc", "reviews-imdb"):  # none is in the student's training text
        with gzip.open(data / "text" / f"{name}.txt.gz", "rt", encoding="utf-8") as file:
            lines = [line.strip() for line in file if len(line) < 700]
        teacher, ours, large = (find(random.Random(0).sample(lines, 300)) for find in systems)
        scores[name], scores[f"{name}, spaCy lg"] = (
            micro_f1(teacher, ours),
            micro_f1(teacher, large),
        )
    return scores


def upos(data: Path) -> dict[str, float]:
    model, test = Classifier.load("upos"), read_sentences(data / "ud-ewt/en_ewt-ud-test.conllu")
    return {
        "UD-EWT test": model.evaluate(test, "upos").accuracy,
        "UD-EWT test, calibration error": calibration_error(model, test),
    }


def sentiment(data: Path, nltk_data: str) -> dict[str, float]:
    lines = (data / "sst/stsa.binary.test").read_text(encoding="utf-8").splitlines()
    sets = {"SST-2 test": [(line[2:], line[0] == "1") for line in lines], "Product reviews": []}
    for file in sorted(Path(nltk_data, "corpora", "product_reviews_1").glob("*.txt")):
        for grades, text in re.findall(r"(.+)##(.+)", file.read_text(encoding="latin-1")):
            if len(signs := set(re.findall(r"\[([+-])\d?\]", grades))) == 1:
                sets["Product reviews"].append((text, signs == {"+"}))
    model, scores = Classifier.load("sentiment"), {}
    for name, pairs in sets.items():
        sentences = [Sentence(text) for text, _ in pairs]
        for sentence, (_, is_positive) in zip(sentences, pairs, strict=True):
            sentence.add_label("sentiment", "POSITIVE" if is_positive else "NEGATIVE")
        scores[f"{name} ({len(pairs)})"] = model.evaluate(sentences, "sentiment").accuracy
        scores[f"{name}, calibration error"] = calibration_error(model, sentences)
        scores[f"{name}, scored under 0.7"] = share_dropped(model, [text for text, _ in pairs])
    return scores | without_opinion(model, data)


def share_dropped(model: Classifier, texts: list[str]) -> float:
    return np.mean([not document.labels for document in model.pipe(texts, threshold=0.7)])


def without_opinion(model: Classifier, data: Path) -> dict[str, float]:
    """The share of each kind of text that a threshold of 0.7 drops."""
    questions = (data / "trec6/TREC.test").read_text(encoding="latin-1").splitlines()
    kinds = {
        "TREC-6 test questions": [line.split(" ", 1)[1] for line in questions],
        "CoNLL-03 dev news": [each.text for each in read_sentences(data / "conll03/eng.testa")],
    }
    scores = {f"{kind}, scored under 0.7": share_dropped(model, kinds[kind]) for kind in kinds}
    names = [
        span.text
        for each in read_sentences(data / "uner-ewt/en_ewt-ud-dev.iob2")
        for span in each.get_spans("ner")
        if span.tag != "ORG" and span.text.istitle()
    ]
    plain = [f"The letter mentions {name} on page two." for name in sorted(set(names))]
    return scores | {"One sentence with other names, scored under 0.7": share_dropped(model, plain)}


if __name__ == "__main__":
    data, task, *others = sys.argv[1:]
    for measure, value in globals()[task](Path(data), *others).items():
        print(f"| {measure} | {100 * value:.2f} |")
