"""Score finished models on held-out data, for their cards.

usage: accuracy.py DATA_FOLDER ner [MODEL [PRECISION]] | upos | sentiment NLTK_DATA_FOLDER
"""

import gzip
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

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


def detokenised(sentence: Sentence) -> tuple[str, list[tuple[int, int, str]]]:
    """The text as it would be typed, and the offsets of its names."""
    text, starts, is_quoting, is_glued = "", [], False, True
    for word in sentence.words:
        is_quoting ^= word == '"'
        closes = re.fullmatch(r"[,.;:!?)%]|(?i:'s|n't|'re|'ve|'ll|'d|'m|')", word)
        text += "" if is_glued or closes or (word == '"' and not is_quoting) else " "
        starts.append(len(text))
        text, is_glued = text + word, word in "($" or (word == '"' and is_quoting)
    ends = [start + len(word) for start, word in zip(starts, sentence.words, strict=True)]
    return text, [(starts[s.first], ends[s.stop - 1], s.tag) for s in sentence.get_spans("ner")]


def from_raw_text(model: Classifier, sentences: list[Sentence]) -> float:
    texts, gold = zip(*map(detokenised, sentences), strict=True)
    return micro_f1(gold, [document.marks() for document in model.pipe(texts)])


def on_modern_text(model: Classifier, data: Path, name: str) -> float:
    """F1 without MISC on 90 model-labelled sentences of that file, which no teacher labelled."""
    with gzip.open(data / "text" / f"{name}.txt.gz", "rt", encoding="utf-8") as file:
        lines = file.readlines()
    with Path(__file__).with_name("modern_names.jsonl").open(encoding="utf-8") as file:
        records = [record for record in map(json.loads, file) if record["file"] == name]
    texts = [lines[record["line"] - 1][slice(*record["range"])] for record in records]
    sides = [record["spans"] for record in records], [each.marks() for each in model.pipe(texts)]
    return micro_f1(
        *(
            [[tuple(span) for span in spans if span[2] != "MISC"] for spans in side]
            for side in sides
        )
    )


def ner(data: Path, name: str = "ner", precision: str = "auto") -> dict[str, float]:
    model = Classifier.load(name, precision=precision)
    test, web = (
        read_sentences(data / f) for f in ("conll03/eng.testb", "uner-ewt/en_ewt-ud-dev.iob2")
    )
    scores = {
        "CoNLL-03 test": model.evaluate(test, "ner").main_score,
        "UNER-EWT dev": model.evaluate(web, "ner", exclude_labels=["MISC"]).main_score,
        "Recent news": on_modern_text(model, data, "allsides-news"),
        "Wikipedia": on_modern_text(model, data, "wikipedia"),
    }
    if name != "ner":
        return scores
    dev = read_sentences(data / "conll03/eng.testa")
    return scores | {
        "CoNLL-03 test, float32": Classifier.load(name, precision="float32")
        .evaluate(test, "ner")
        .main_score,
        "CoNLL-03 test, by document": model.evaluate(test, "ner", by_document=True).main_score,
        "CoNLL-03 test, raw text": from_raw_text(model, test),
        "CoNLL-03 test, lower case": model.evaluate(recased(test, str.lower), "ner").main_score,
        "CoNLL-03 test, upper case": model.evaluate(recased(test, str.upper), "ner").main_score,
        "CoNLL-03 test, calibration error": calibration_error(model, test),
        "CoNLL-03 dev": model.evaluate(dev, "ner").main_score,
        "CoNLL-03 dev, by document": model.evaluate(dev, "ner", by_document=True).main_score,
    }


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
    return scores


if __name__ == "__main__":
    data, task, *others = sys.argv[1:]
    for measure, value in globals()[task](Path(data), *others).items():
        print(f"| {measure} | {100 * value:.2f} |")
