"""Choose the text that the teacher of `ner` labels.

The teacher is slow, so its time goes to text that is like news, rich in names, and doubtful to a
small tagger: first a quickly trained scout, then the student itself.
"""

import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from choosing import likeness, paragraphs, take

from stackner import (
    Corpus,
    Document,
    ModelTrainer,
    SequenceTagger,
    bundled_embeddings,
    read_sentences,
)
from stackner.data.context import documents_of
from stackner.data.streams import windows
from stackner.nn.backend import has_int8

# Thousands of words to take from each source, out of three times as many candidates.
FIRST_QUOTAS = {
    "wikinews": 650,
    "onebillion-heldout": 750,
    "wikipedia": 350,
    "bbc": 220,
    "reuters21578": 230,
    "allsides-news": 170,
    "agnews-test": 180,
    "wmt-newstest": 80,
    "reviews-imdb": 50,
}
SECOND_QUOTAS = {
    "wikinews": 550,
    "onebillion-heldout": 650,
    "wikipedia": 450,
    "bbc": 60,
    "reuters21578": 130,
    "allsides-news": 220,
    "reviews-imdb": 40,
}
# Informal writing. Only the words are used.
WEB_TEXT = ["ud-ewt/en_ewt-ud-train.conllu", "wnut17/wnut17train.conll"]


def share_of_names(text: str) -> float:
    words = text.split()
    return min(0.3, sum(word.istitle() for word in words[1:]) / (len(words) + 5))


def train_scout(conll: Corpus, work: Path) -> SequenceTagger:
    torch.manual_seed(0)
    labels = conll.make_label_dictionary("ner")
    scout = SequenceTagger(
        bundled_embeddings(), labels, "ner", 96, reproject_embeddings=192, locked_dropout=0.1
    )
    ModelTrainer(scout, Corpus(conll.train, conll.dev, test=[])).train(
        work / "scout", 0.005, max_epochs=3, anneal=True, resume=True
    )
    return SequenceTagger.load(work / "scout", precision="int8" if has_int8() else "auto")


def doubts(scout: SequenceTagger, texts: list[str]) -> Iterator[float]:
    """How many of each text's tags the scout expects to be wrong, for the teacher's time on it."""
    for window in windows(map(Document, texts)):
        found = iter(scout.predictions([each for text in window for each in text.sentences]))
        for text in window:
            wrong = sum((1 - next(found).distributions.max(1)).sum() for _ in text.sentences)
            yield wrong / (len(text.text) + 60)


def doubtful_texts(
    data: Path, conll: Corpus, scout: SequenceTagger, quotas: dict[str, int], used: set[str]
) -> list[str]:
    rng, chosen = random.Random(0), []
    sources = {name: paragraphs(data, name) for name in quotas}
    news = [sentence.text for sentence in conll.train]
    like_news = likeness(news, (text for texts in sources.values() for text in texts[::20]))
    for name, texts in sources.items():
        texts.sort(
            key=lambda text: -like_news(text) - 3 * share_of_names(text) - rng.gauss(0, 0.15)
        )
        candidates = take((text for text in texts if text not in used), 3000 * quotas[name])
        ranked = sorted(zip(doubts(scout, candidates), candidates, strict=True), reverse=True)
        chosen += take((text for _, text in ranked), 1000 * quotas[name])
    return chosen


def web_texts(data: Path) -> Iterator[str]:
    for file in WEB_TEXT:
        for document in documents_of(read_sentences(data / file)):
            texts = [sentence.text for sentence in document]
            # A blank line ends a sentence that has no full stop.
            for start in range(0, len(texts), 8):
                yield "\n\n".join(texts[start : start + 8])


def remembered(file: Path, choose: Callable[[], list[str]]) -> list[str]:
    """The chosen texts, shuffled, and the same ones when a build is resumed."""
    if not file.exists():
        texts = choose()
        random.Random(0).shuffle(texts)
        file.write_text(json.dumps(texts), encoding="utf-8")
    return json.loads(file.read_text(encoding="utf-8"))
