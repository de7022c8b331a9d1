"""How raw text's layout bears on tagging: wrapped prose, lists, sentence ends and their cost.

usage: layout.py DATA_FOLDER [wrapping | lists | raw_conll | sentence_ends | speed ...]
"""

import gzip
import sys
import textwrap
import time
from itertools import accumulate, islice
from pathlib import Path

from accuracy import detokenised, from_raw_text

from stackner import Document, load, read_sentences
from stackner.data.context import documents_of
from stackner.evaluation.metrics import micro_f1


def paragraphs(data: Path, each: int) -> list[str]:
    texts = []
    for name in ("wikinews", "allsides-news", "wikipedia"):
        with gzip.open(data / "text" / f"{name}.txt.gz", "rt", encoding="utf-8") as file:
            texts += [" ".join(line.split()) for line in islice(file, 0, 20 * each, 20)]
    return texts


def wrapping(data: Path) -> dict[str, float]:
    """The share of the spans of unwrapped paragraphs that are still found."""

    def spans(texts: list[str]) -> set[tuple[int, int, int, str]]:
        return {(at, *mark) for at, each in enumerate(model.pipe(texts)) for mark in each.marks()}

    model, texts = load("ner"), paragraphs(data, 300)
    expected, shares = spans(texts), {}
    for width in (30, 40, 60, 72, 100):
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        kept = spans([wrapper.fill(text) for text in texts]) & expected
        shares[f"% of {len(expected)} spans kept at {width} columns"] = len(kept) / len(expected)
    return {name: 100 * share for name, share in shares.items()}


def lists(data: Path) -> dict[str, float]:
    """The share of CoNLL-03 dev's names that are found with the right edges in lists of four."""
    dev, model = read_sentences(data / "conll03/eng.testa"), load("ner")
    names = sorted({s.text for each in dev for s in each.get_spans("ner") if s.tag != "MISC"})
    groups = [names[first::300][:4] for first in range(300)]
    shares = {}
    for separator in (", ", "\n", "\t"):
        documents = model.pipe(map(separator.join, groups))
        found = sum(
            len({span.text for span in document.get_spans()} & set(group))
            for document, group in zip(documents, groups, strict=True)
        )
        shares[f"% of names found between {separator!r}"] = 100 * found / sum(map(len, groups))
    return shares


def raw_conll(data: Path) -> dict[str, float]:
    dev, model = read_sentences(data / "conll03/eng.testa"), load("ner")
    scores = {"F1 on raw CoNLL-03 dev, a text for each sentence": 100 * from_raw_text(model, dev)}
    for separator in (" ", "\n"):
        texts, gold = [], []
        for document in documents_of(dev):
            parts = list(map(detokenised, document))
            starts = accumulate((len(text) + 1 for text, _ in parts), initial=0)
            texts.append(separator.join(text for text, _ in parts))
            gold.append(
                [
                    (at + start, at + end, tag)
                    for at, (_, spans) in zip(starts, parts, strict=False)
                    for start, end, tag in spans
                ]
            )
        found = [document.marks() for document in model.pipe(texts)]
        scores[f"The same, documents joined by {separator!r}"] = 100 * micro_f1(gold, found)
    return scores


def sentence_ends(data: Path) -> dict[str, float]:
    """The boundaries inside UD-EWT dev's paragraphs, whose sentences are joined by spaces."""
    groups: list[list[str]] = [[]]
    for line in (data / "ud-ewt/en_ewt-ud-dev.conllu").read_text(encoding="utf-8").splitlines():
        if line.startswith(("# newpar", "# newdoc")):
            groups.append([])
        elif line.startswith("# text = "):
            groups[-1].append(line.removeprefix("# text = "))
    right = gold = found = 0
    for group in groups:
        expected = set(accumulate(len(text) + 1 for text in group[:-1]))
        starts = {each.start_position for each in Document(" ".join(group)).sentences[1:]}
        right, gold, found = (
            right + len(starts & expected),
            gold + len(expected),
            found + len(starts),
        )
    return {
        "Sentence ends, precision": 100 * right / found,
        "Sentence ends, recall": 100 * right / gold,
        "Sentence ends, F1": 200 * right / (found + gold),
    }


def speed(data: Path) -> dict[str, float]:
    """The least processor time of five runs."""
    model, texts = load("ner"), paragraphs(data, 600)
    wrapped = [textwrap.fill(text, 72) for text in texts]
    tokens = sum(len(sentence) for text in texts for sentence in Document(text).sentences)
    jobs = {
        "Tokenising and splitting": lambda: map(Document, texts),
        "The same, wrapped at 72 columns": lambda: map(Document, wrapped),
        "Tagging": lambda: model.pipe(texts),
    }
    least = dict.fromkeys(jobs, float("inf"))
    for name in list(jobs) * 5:
        start = time.process_time()
        for _ in jobs[name]():
            pass
        least[name] = min(least[name], time.process_time() - start)
    return {f"{name}, thousand tokens a second": tokens / t / 1000 for name, t in least.items()}


if __name__ == "__main__":
    for part in sys.argv[2:] or ("wrapping", "lists", "raw_conll", "sentence_ends", "speed"):
        for measure, value in globals()[part](Path(sys.argv[1])).items():
            print(f"| {measure} | {value:.2f} |", flush=True)
