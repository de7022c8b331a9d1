"""Choose the text that the teacher of `sentiment` labels, as WORK_FOLDER/sentiment-text.txt.

usage: sentiment_text.py DATA_FOLDER WORK_FOLDER NLTK_DATA_FOLDER
"""

import json
import random
import re
import sys
from pathlib import Path

from choosing import likeness, paragraphs, take

from stackner import SentenceSplitter, read_sentences

FILM_WORDS = 3_000_000
_VERB = re.compile(r"\b(is|was|are|were)\b(?! not|n't| n't)")
_HELPER = re.compile(r"\b(would|will|could)\b(?! not|n't| n't)")
_NOT = re.compile(r" ?(?<!ca)(?<!wo)n't\b| not\b| never\b")


def negated(text: str, rng: random.Random) -> str:
    """With its negation removed, or one put in. Pairs teach what a negation changes."""
    if _NOT.search(text):
        return _NOT.sub("", text, count=1)
    if _VERB.search(text):
        return _VERB.sub(rng.choice([r"\1 not", r"\1n't", r"\1 not at all", r"\1 never"]), text, 1)
    if _HELPER.search(text):
        return _HELPER.sub(rng.choice([r"\1 not", r"\1 never"]), text, 1)
    return re.sub(r"^I (?=like|love|hate|think|recommend|enjoy)", "I don't ", text)


def other_opinions(data: Path, corpora: Path) -> list[str]:
    """On products, shops and life. `product_reviews_1` is left out, to be scored on."""
    texts = []
    for file in sorted((corpora / "product_reviews_2").glob("*.txt")):
        texts += re.findall(r"##(.+)", file.read_text(encoding="latin-1"))
    for file in sorted((corpora / "pros_cons").glob("Integrated*.txt")):
        texts += re.findall(r"<\w+>(.+)</", file.read_text(encoding="latin-1"))
    for file in sorted((corpora / "twitter_samples").glob("*tive_tweets.json")):
        tweets = [
            json.loads(line)["text"] for line in file.read_text(encoding="utf-8").splitlines()
        ]
        texts += [re.sub(r"@\w+|http\S+|:-?[()D]+", "", tweet) for tweet in tweets]
    return texts + [each.text for each in read_sentences(data / "ud-ewt/en_ewt-ud-train.conllu")]


def main(data: Path, work: Path, nltk_data: Path) -> None:
    rng, splitter = random.Random(0), SentenceSplitter()
    films = [
        sentence.text
        for review in paragraphs(data, "reviews-imdb")
        for sentence in splitter.split(review)
        if 2 <= len(sentence) <= 45
    ]
    critics = (data / "sst" / "stsa.binary.train").read_text(encoding="utf-8").splitlines()
    like_critics = likeness(critics, films[::5])
    films.sort(key=lambda text: -like_critics(text) - rng.gauss(0, 0.1))
    texts = take(films, FILM_WORDS) + other_opinions(data, nltk_data / "corpora")
    texts += [negated(text, rng) for text in texts if len(text) < 80]
    texts = sorted({" ".join(text.split()) for text in texts} - {""})
    rng.shuffle(texts)
    (work / "sentiment-text.txt").write_text("\n".join(texts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
