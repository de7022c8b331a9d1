"""Train the teacher of `ner` on six corpora, and have it label text of many kinds.

usage: ner_text.py DATA_FOLDER WORK_FOLDER NLTK_DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import torch
from arrays import Text, as_lines, is_usable, joined, remembered, tokenised
from chains import agreement, tagset
from names import Names, swapped
from sources import (
    BTC_TRAIN,
    FEW_NERD,
    SCALE,
    gold,
    masc,
    nltk_tweets,
    paragraphs,
    sentences,
    typed,
    with_marks_apart,
)
from teachers import O_OR_MISC, UNLABELLED, TaggingTeacher
from templates import written_out

from stackner import Sentence

NER = tagset(["LOC", "PER", "ORG", "MISC"])
_KINDS = {0: "place", 1: "person", 2: "org"}
_FROM_WNUT = {"location": "LOC", "person": "PER", "corporation": "ORG", "group": "ORG"}
_FROM_WNUT |= {"product": "MISC", "creative-work": "MISC"}
_NEWS = ["wikipedia", "wikinews", "allsides-news", "reuters21578", "bbc", "agnews-test"]
_NEWS += ["wmt-newstest"]
PARTS = ("news", "social", "lines", "conll", "news-swapped", "conll-swapped")


def dev_sets(data: Path) -> list[Text]:
    files = ("conll03/eng.testa", "tweebank/dev.bio")
    return [
        gold(list(map(with_marks_apart, sentences(data, f))), "ner", NER).alone() for f in files
    ]


def gold_texts(data: Path) -> tuple[Text, Text]:
    """CoNLL-03, and informal text in its types. Corpora with no MISC leave it to the teacher."""
    tweets = {
        file: sentences(data, file)
        for file in [*BTC_TRAIN, "tweebank/train.bio", "wnut17/wnut17train.conll"]
    }
    web = sentences(data, "uner-ewt/en_ewt-ud-train.iob2")
    informal = [gold(web, "ner", NER, outside=O_OR_MISC)]
    for file, labelled in tweets.items():
        outside = 0 if "tweebank" in file else O_OR_MISC
        # Users' own tokens may keep a handle whole, so Tweebank is also read as it is.
        for form in [list(map(with_marks_apart, labelled))] + [labelled] * (outside == 0):
            informal.append(gold(form, "ner", NER, _FROM_WNUT, outside).alone())
    return gold(sentences(data, "conll03/eng.train"), "ner", NER), joined(informal)


def trained_teacher(data: Path, work: Path, conll: Text, informal: Text) -> TaggingTeacher:
    labelled = sentences(data, FEW_NERD[0])
    fine = tagset(sorted({span.tag for each in labelled for span in each.get_spans("ner")}))
    texts = [
        conll,
        conll,
        conll.alone(),
        informal,
        gold(labelled, "fine", fine).alone().sample(0.3),
    ]
    texts += [conll.sample(0.3).respelt(str.lower), conll.sample(0.1, 1).respelt(str.upper)]
    torch.manual_seed(0)
    teacher = TaggingTeacher(work, {"ner": NER, "fine": fine})
    teacher.train_on(joined(texts, UNLABELLED), 2, work / "ner-teacher.pt")
    for dev in dev_sets(data):
        found = teacher.label(dev.alone(), "ner").labels["ner"][:, 0]
        print("The teacher's dev F1:", agreement(dev, "ner", found, NER))
    return teacher


def rich_in_names(text: Text) -> Text:
    """Passages with few capitals inside their sentences are mostly dropped."""
    is_capital = np.array([word[0].isupper() for word in text.words])[text.tokens]
    is_capital[text.edges[:-1]] = False
    starts = text.edges[:-1][text.opens]
    shares = np.add.reduceat(is_capital, starts, dtype=int) / np.diff(
        starts, append=len(is_capital)
    )
    return text.sample((shares / 0.09).clip(0.15, 1))


def news(data: Path) -> Text:
    text = tokenised([each for name in _NEWS for each in paragraphs(data, name)])
    shuffled = [typed(line.split()) for line in paragraphs(data, "onebillion-heldout")]
    shuffled += [typed(sentence.words) for sentence in sentences(data, *FEW_NERD)]
    return rich_in_names(joined([text, tokenised(shuffled, split=False).alone()]))


def unlabelled(data: Path, work: Path, nltk_data: Path) -> dict[str, Text]:
    def social() -> Text:
        forum = (nltk_data / "corpora/webtext/overheard.txt").read_text(encoding="latin-1")
        prose = [*masc(nltk_data), *paragraphs(data, "reviews-imdb")[:3000]]
        prose += forum.splitlines()[: round(8000 * SCALE)]
        tweets = nltk_tweets(nltk_data)
        # As corpora of tweets are tokenised.
        whole = Text.of(as_lines(filter(is_usable, (Sentence(t, False) for t in tweets[::5]))))
        return joined([tokenised(prose), tokenised(tweets).alone(), whole.alone()])

    def lines() -> Text:
        texts = written_out("everyday.txt", round(160_000 * SCALE), Names(work, 2))
        return tokenised([typed(text.split()) for text in texts], split=False).alone()

    makers = {"news": lambda: news(data), "social": social, "lines": lines}
    return {part: remembered(work / f"{part}.npz", make) for part, make in makers.items()}


def main(data: Path, work: Path, nltk_data: Path) -> None:
    conll, informal = gold_texts(data)
    teacher = trained_teacher(data, work, conll, informal)
    texts = unlabelled(data, work, nltk_data)

    def labelled(part: str) -> Text:
        if part == "conll":
            return conll
        if part == "social":
            texts[part] = joined([texts[part], informal, informal])
        elif part == "news-swapped":
            copies = joined([texts["news"].sample(0.2), texts["social"]])
            texts[part] = swapped(copies, "ner", _KINDS, Names(work, 3))
        elif part == "conll-swapped":
            texts[part] = swapped(joined([conll] * 8), "ner", _KINDS, Names(work, 4))
        return teacher.label(texts[part], "ner")

    for part in PARTS:
        texts[part] = remembered(work / f"{part}-ner.npz", lambda part=part: labelled(part))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
