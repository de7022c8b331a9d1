"""Train `ner-ontonotes`, or retrain `ner`, with the package's own trainer and no GPU.

Both start from the first release's `ner`, and keep its embeddings.

usage: on_cpu.py DATA_FOLDER WORK_FOLDER NLTK_DATA_FOLDER FIRST_MODEL_FILE ner|ner-ontonotes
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
from second_opinion import corrected, labelled_by, with_misc
from teachers import SpacyTeacher

from stackner import Augmentation, Corpus, ModelTrainer, SequenceTagger, read_sentences
from stackner.nn.leaves import with_tuned_linears
from stackner.storage.bundled import WORDS
from stackner.storage.facts import Facts
from stackner.trainers.warm_start import warm_start

_CHUNKS = max(1, round(40 * SCALE))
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


def for_ontonotes(text: Text, first: SequenceTagger) -> tuple[SequenceTagger, Corpus]:
    is_dev = text.passages % 100 == 7
    dev, text = map(text.select, (is_dev, ~is_dev))
    text = joined([text, list_items(text, "ontonotes", 250 * _CHUNKS, list(range(12)))])
    splits = (as_sentences(each, "ontonotes", ONTONOTES, "ner") for each in (text, dev))
    corpus = Corpus(*splits, [])
    changes = {"tag_dictionary": corpus.make_label_dictionary("ner"), "document_memory": 0.0}
    tagger = SequenceTagger(**first.settings() | changes | {"tokenization": "split-hyphens"})
    tagger.reprojection, tagger.encoder = first.reprojection, first.encoder
    warm_start(tagger, first, corpus.train)
    return tagger, corpus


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
    text, tagger = labelled_text(data, work, nltk_data), SequenceTagger.load(first_model)
    torch.manual_seed(0)
    if name == "ner":
        corpus, rate, epochs = for_ner(text, tagger, data, work), 0.0007, 2
    else:
        (tagger, corpus), rate, epochs = for_ontonotes(text, tagger), 0.002, 4
    tokenization = tagger.tokenization  # the trainer would choose it from the mixed styles
    ModelTrainer(tagger, corpus).train(
        work / name, rate, 128, epochs, augment=_AUGMENTATION, anneal=True, resume=True
    )
    tagger.tokenization = tokenization
    tagger.facts = Facts(trained_labels=sorted(tagger.label_names))
    with torch.no_grad():
        for weight in tagger.parameters():  # the file then takes half the room
            weight.copy_(weight.half())
    print(name, tagger.check_int8(corpus.dev))
    bundle(name, tagger, {WORDS: tagger.embeddings.parts()[0].table})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:5]), sys.argv[5])
