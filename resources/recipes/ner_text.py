"""Choose the text that the teacher of `ner` labels, as WORK_FOLDER/ner-text.txt.

usage: ner_text.py DATA_FOLDER WORK_FOLDER
"""

import random
import sys
from pathlib import Path

from choosing import likeness, paragraphs, take

from stackner import read_sentences
from stackner.data.context import documents_of

# Thousands of words to take from each source.
QUOTAS = {
    "wikinews": 1100,
    "onebillion-heldout": 1100,
    "wikipedia": 600,
    "bbc": 400,
    "reuters21578": 350,
    "allsides-news": 350,
    "agnews-test": 280,
    "wmt-newstest": 150,
    "reviews-imdb": 120,
}
# Informal writing. Only the words are used.
WEB_TEXT = ["ud-ewt/en_ewt-ud-train.conllu", "wnut17/wnut17train.conll"]


def share_of_names(text: str) -> float:
    words = text.split()
    return min(0.3, sum(word.istitle() for word in words[1:]) / (len(words) + 5))


def main(data: Path, work: Path) -> None:
    rng = random.Random(0)
    sources = {name: paragraphs(data, name) for name in QUOTAS}
    news = [sentence.text for sentence in read_sentences(data / "conll03" / "eng.train")]
    like_news = likeness(news, (text for texts in sources.values() for text in texts[::20]))
    chosen = []
    for name, texts in sources.items():
        texts.sort(
            key=lambda text: -like_news(text) - 3 * share_of_names(text) - rng.gauss(0, 0.15)
        )
        chosen += take(texts, 1000 * QUOTAS[name])
    for file in WEB_TEXT:
        for document in documents_of(read_sentences(data / file)):
            texts = [sentence.text for sentence in document]
            # A tab stands for a blank line, which ends a sentence that has no full stop.
            chosen += ["\t".join(texts[start : start + 8]) for start in range(0, len(texts), 8)]
    rng.shuffle(chosen)
    (work / "ner-text.txt").write_text("\n".join(chosen) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
