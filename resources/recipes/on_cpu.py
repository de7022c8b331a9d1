"""Train a tagger for names with the package's own trainer and no GPU.

Each starts from the first release's `ner`, and keeps its embeddings.

usage: on_cpu.py DATA WORK NLTK_DATA FIRST_MODEL_FILE ner|ner-ontonotes|ner-fine
"""

import sys
from pathlib import Path

import numpy as np
import torch
from arrays import Text, joined, remembered
from bundling import as_sentences, bundle
from fitting import SCALE
from names import list_items
from ner_text import NER, gold_texts, news, rich_in_names
from open_text import ONTONOTES, unlabelled
from second_opinion import add_missing, corrected, labelled_by, with_misc
from sources import FEW_NERD, sentences
from teachers import SpacyTeacher

from stackner import Augmentation, Corpus, ModelTrainer, Sentence, SequenceTagger, read_sentences
from stackner.nn.leaves import with_tuned_linears
from stackner.storage.bundled import WORDS
from stackner.storage.facts import Facts
from stackner.trainers.warm_start import relabelled, warm_start

_CHUNKS = max(1, round(36 * SCALE))
_TOKENS_A_CHUNK = {"formal": 36_000, "informal": 9000, "everyday": 5000}
_AUGMENTATION = Augmentation(0.1, 0.06, 0.02, 0.1)


def labelled_text(data: Path, work: Path, nltk_data: Path) -> Text:
    """By spaCy's transformer, in chunks of random passages, so that a stop loses little."""
    texts, draws = {}, {}
    for part, size in _TOKENS_A_CHUNK.items():
        text = remembered(work / f"{part}.npz", lambda p=part: unlabelled(data, work, nltk_data, p))
        texts[part] = text = rich_in_names(text) if part == "formal" else text
        count = max(1, round(len(text.tokens) / size))
        draws[part] = np.random.default_rng(1).integers(count, size=text.opens.sum())[text.passages]
    teacher = SpacyTeacher(work, ONTONOTES)
    teacher.encoder.network = with_tuned_linears(teacher.encoder.network, "int8")

    def chunk(number: int) -> Text:
        chosen = (text.select(draws[part] == number) for part, text in texts.items())
        return teacher.label(joined([each for each in chosen if len(each.tokens)]), "ontonotes")

    (folder := work / "chunks").mkdir(exist_ok=True)
    return joined(
        [remembered(folder / f"{n:03}.npz", lambda n=n: chunk(n)) for n in range(_CHUNKS)]
    )


def retyped(start: SequenceTagger, corpus: Corpus) -> SequenceTagger:
    tagger = relabelled(start, corpus.make_label_dictionary("ner"))
    warm_start(tagger, start, corpus.train)
    return tagger


def train(tagger: SequenceTagger, corpus: Corpus, rate: float, epochs: int, folder: Path) -> None:
    ModelTrainer(tagger, corpus).train(
        folder, rate, 128, epochs, augment=_AUGMENTATION, anneal=True, resume=True
    )


def for_ontonotes(text: Text) -> Corpus:
    is_dev = text.passages % 100 == 7
    dev, text = map(text.select, (is_dev, ~is_dev))
    text = joined([text, list_items(text, "ontonotes", 250 * _CHUNKS, list(range(12)))])
    return Corpus(*(as_sentences(each, "ontonotes", ONTONOTES, "ner") for each in (text, dev)), [])


def for_fine(first: SequenceTagger, data: Path, work: Path) -> tuple[SequenceTagger, Corpus]:
    """Each file of Few-NERD marks only some types, so a tagger of each fills in the other."""

    def split(labelled: list[Sentence]) -> Corpus:
        return Corpus([s for n, s in enumerate(labelled) if n % 50], labelled[::50], [])

    files, taggers = [sentences(data, file) for file in FEW_NERD], [first]
    for number, labelled in enumerate(files):
        taggers.append(retyped(taggers[-1], corpus := split(labelled)))
        train(taggers[-1], corpus, 0.004, 1 + number, work / f"few-nerd-{number}")
    add_missing(taggers[2], files[0])
    add_missing(taggers[1], files[1])
    add_missing(first, both := [*files[0], *files[1]], {"PER": "person_other"})
    return taggers[1], split(both)


def for_ner(text: Text, first: SequenceTagger, data: Path, work: Path) -> Corpus:
    """News that it labels itself keeps what it learnt from its own teacher."""
    conll, informal = gold_texts(data)
    known = labelled_by(first, remembered(work / "news.npz", lambda: news(data)).sample(0.02))
    text = corrected(labelled_by(first, text))
    items = list_items(text, "ner", 250 * _CHUNKS, [0, 1, 2, 3])
    text = joined([text, items, known, with_misc(first, informal), *[conll] * 3])
    dev = read_sentences(data / "conll03/eng.testa")
    return Corpus(as_sentences(text, "ner", NER, "ner"), dev, [])


def main(data: Path, work: Path, nltk_data: Path, first_model: Path, name: str) -> None:
    tagger = SequenceTagger.load(first_model)
    torch.manual_seed(0)
    if name == "ner":
        corpus = for_ner(labelled_text(data, work, nltk_data), tagger, data, work)
        train(tagger, corpus, 0.0007, 2, work / name)
    elif name == "ner-ontonotes":
        corpus = for_ontonotes(labelled_text(data, work, nltk_data))
        train(tagger := retyped(tagger, corpus), corpus, 0.002, 4, work / name)
    else:
        start, corpus = for_fine(tagger, data, work)
        train(tagger := retyped(start, corpus), corpus, 0.003, 2, work / name)
    tagger.tokenization = "split-hyphens" if name == "ner-ontonotes" else "conll"
    tagger.facts = Facts(trained_labels=sorted(tagger.label_names))
    with torch.no_grad():
        for weight in tagger.parameters():  # the file then takes half the room
            weight.copy_(weight.half())
    print(name, tagger.check_int8(corpus.dev))
    bundle(name, tagger, {WORDS: tagger.embeddings.parts()[0].table})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:5]), sys.argv[5])
