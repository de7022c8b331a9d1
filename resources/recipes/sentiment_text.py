"""The texts that `sentiment` and its teacher learn from. A grade runs from 0, worst, to 4."""

import random
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from arrays import LONGEST_SENTENCE, Text, as_lines, is_usable, joined, tokenised
from fitting import SCALE
from names import Names
from sources import EWT, TWEETS, masc, nltk_tweets, paragraphs, scaled, sentences, typed
from templates import written_out

from stackner import Sentence

_VERB = re.compile(r"\b(is|was|are|were)\b(?! not|n't)")
_HELPER = re.compile(r"\b(would|will|could)\b(?! not|n't)")
_NOT = re.compile(r"(?<!ca)(?<!wo)n't\b| not\b| never\b")


def graded(pairs: Iterable[tuple[str, int]]) -> Text:
    kept = [(each, grade) for text, grade in pairs if is_usable(each := Sentence(text))]
    text = Text.of(as_lines(sentence for sentence, _ in kept)).alone()
    text.labels = {"grade": np.repeat(np.uint8([[g, g] for _, g in kept]), text.lengths, 0)}
    return text


def _as_written(words: list[str]) -> str:
    text = " ".join(words).replace("\\", "")
    return typed(re.sub("(?i)-rrb-", ")", re.sub("(?i)-lrb-", "(", text)).split())


def _letters(text: str) -> str:
    return re.sub("[^a-z]|lrb|rrb", "", text.lower())


def _lines(file: Path, encoding: str = "utf-8") -> list[str]:
    return file.read_text(encoding=encoding).splitlines()


def dev_set(data: Path) -> Text:
    lines = scaled(_lines(data / "sst" / "stsa.binary.dev"))
    return graded((_as_written(line[2:].split()), 4 * int(line[0])) for line in lines)


def phrases(data: Path) -> list[tuple[str, int]]:
    """Every phrase of SST's training trees that is no held-out sentence."""
    trees = data / "sst" / "trees"
    held_out = {
        _letters(tree) for name in ("dev", "test") for tree in _lines(trees / f"{name}.txt")
    }
    grades = {}
    for tree in scaled(_lines(trees / "train.txt")):
        words: list[str] = []
        opened = []
        for part in re.findall(r"\(\d|\)|[^ ()]+", "" if _letters(tree) in held_out else tree):
            if part[0] == "(":
                opened.append((int(part[1]), len(words)))
            elif part == ")":
                grade, first = opened.pop()
                grades[_as_written(words[first:])] = grade
            else:
                words.append(part)
    return [pair for pair in grades.items() if _letters(pair[0]) not in held_out]


def product_opinions(corpora: Path) -> list[tuple[str, int | None]]:
    """`product_reviews_1` is left out, to be scored on."""
    found: list[tuple[str, int | None]] = []
    for file in sorted((corpora / "product_reviews_2").glob("*.txt")):
        for marks, text in re.findall(r"(.*)##(.+)", file.read_text(encoding="latin-1")):
            signs = "".join(set(re.findall(r"\[([+-])\d?\]", marks)))
            found.append((text, {"+": 3, "-": 1}.get(signs)))
    for side, grade in (("Pros", 3), ("Cons", 1)):
        text = (corpora / "pros_cons" / f"Integrated{side}.txt").read_text(encoding="latin-1")
        # "Battery life" is a pro or a con only by its heading.
        found += [(t, grade if t.count(" ") > 3 else None) for t in re.findall(r">(.+)</", text)]
    return scaled(found)


def templated(work: Path, count: int, seed: int) -> Text:
    texts = written_out("opinions.txt", count, Names(work, seed))
    return graded((text[2:3].upper() + text[3:], 2 * "-0+".index(text[0])) for text in texts)


def loaded_words(nltk_data: Path) -> set[str]:
    """Those to which VADER's lexicon gives a clear polarity."""
    lines = _lines(nltk_data / "sentiment/vader_lexicon/vader_lexicon.txt")
    rows = (line.split("\t") for line in lines)
    return {word for word, strength, *_ in rows if abs(float(strength)) >= 1}


def gold_opinions(data: Path, work: Path, nltk_data: Path) -> Text:
    """With sentences of encyclopaedia and news that hold no loaded word, as neutral."""
    rng = random.Random(0)
    chosen = [pair for pair in phrases(data) if rng.random() < 0.6]
    chosen += [p for p in product_opinions(nltk_data / "corpora") if p[1] and rng.random() < 0.6]
    loaded = loaded_words(nltk_data)
    facts = tokenised(
        [t for name in ("wikipedia", "wikinews") for t in paragraphs(data, name)[::35]]
    )
    plain = (line.words for line in facts.lines() if len(line.words) < 26)
    chosen += [(typed(words), 2) for words in plain if loaded.isdisjoint(map(str.lower, words))]
    return joined([graded(chosen), templated(work, round(9000 * SCALE), 0)])


def negated(text: str, rng: random.Random) -> str:
    """With its negation removed, or one put in. Pairs teach what a negation changes."""
    if _NOT.search(text):
        return _NOT.sub("", text, count=1)
    if _VERB.search(text):
        return _VERB.sub(rng.choice([r"\1 not", r"\1n't", r"\1 not at all", r"\1 never"]), text, 1)
    if _HELPER.search(text):
        return _HELPER.sub(rng.choice([r"\1 not", r"\1 never"]), text, 1)
    return re.sub(r"^I (?=like|love|hate|think|recommend|enjoy)", "I don't ", text)


def recombined(text: Text, count: int) -> Text:
    """The start of one sentence with the end of another, which are phrases that no one wrote."""
    rng = np.random.default_rng(0)
    chosen = rng.integers(len(text.lengths), size=2 * count)
    kept = rng.integers(1, text.lengths[chosen].clip(max=LONGEST_SENTENCE // 5) + 1)
    firsts = np.where(np.arange(2 * count) % 2, text.edges[chosen + 1] - kept, text.edges[chosen])
    halves = text.ranges(firsts, kept, np.ones(2 * count, bool))
    lengths = halves.lengths.reshape(-1, 2).sum(1, dtype=np.int32)
    return Text(halves.words, halves.tokens, halves.glued, lengths, np.ones(count, bool))


def reports(data: Path, work: Path, nltk_data: Path) -> Text:
    """Encyclopaedia, news, e-mail and talk, which mostly have no opinion."""
    facts = [t for name in ("wikipedia", "wikinews") for t in paragraphs(data, name)[1::20]]
    written = written_out("everyday.txt", round(30_000 * SCALE), Names(work, 5))
    return joined([tokenised(facts + masc(nltk_data)), tokenised(written, split=False)]).alone()


def reviews(data: Path, nltk_data: Path, gold: Text) -> Text:
    """Of films and products, with tweets and phrases made from them."""
    rng = random.Random(0)
    films = tokenised(paragraphs(data, "reviews-imdb"))
    others = [text for text, _ in product_opinions(nltk_data / "corpora")]
    others += nltk_tweets(nltk_data, "*tive_tweets.json")
    others += [typed(sentence.words) for sentence in sentences(data, EWT, *TWEETS)]
    others += scaled(_lines(nltk_data / "corpora/webtext/wine.txt", "latin-1"))
    critics = [text for text, _ in phrases(data)]
    short = [typed(line.words) for line in films.select(films.lengths < 16).lines()]
    changed = {negated(text, rng) for text in short + others + critics[::3] if len(text) < 90}
    whole = [*others, *others, *critics, *sorted(changed - {*short, *others, *critics})]
    texts = [films, tokenised(whole, split=False)]
    texts.append(recombined(gold.select(gold.lengths > 5), round(150_000 * SCALE)))
    # Several sentences as one text, as reviews are.
    runs = films.sample(0.08)
    lengths = np.add.reduceat(runs.lengths, np.flatnonzero(runs.opens))
    texts.append(runs.ranges(lengths.cumsum() - lengths, lengths, np.ones(len(lengths), bool)))
    return joined(texts).alone()
