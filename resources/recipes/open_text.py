"""Label the open text, which every model starts from: only sources that companies may use.

usage: open_text.py DATA_FOLDER WORK_FOLDER NLTK_DATA_FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from arrays import Text, joined, remembered, tokenised
from chains import penalties, tagset
from names import Names, swapped
from sources import EWT, FEW_NERD, SCALE, TWEETS, gold, masc, paragraphs, sentences, typed
from teachers import UNLABELLED, Passages, Reader, SpacyTeacher, TaggingTeacher, add_labels, decoded
from templates import written_out
from torch import Tensor
from vocabulary import chosen_words, principal_components, spacy_view

ONTONOTES = tagset(
    "PERSON ORG GPE LOC FAC NORP PRODUCT EVENT WORK_OF_ART LAW LANGUAGE DATE TIME PERCENT MONEY "
    "QUANTITY ORDINAL CARDINAL".split()
)
UPOS = tagset(
    "NOUN PUNCT VERB PRON ADP DET PROPN ADJ AUX ADV CCONJ PART NUM SCONJ SYM INTJ X".split(), False
)
# A model also meets the other style of tokens, in the sentences that users pass to `predict`.
STYLES = ["split-hyphens"] * 3 + ["conll"]
PARTS = ("formal", "informal", "everyday", "swapped")


def unlabelled(data: Path, work: Path, nltk_data: Path, part: str) -> Text:
    if part == "formal":
        few_nerd = [typed(sentence.words) for sentence in sentences(data, *FEW_NERD)]
        text = tokenised([*paragraphs(data, "wikipedia"), *paragraphs(data, "wikinews")], STYLES)
        return joined([text, tokenised(few_nerd, STYLES).alone()])
    if part == "informal":
        tweets = [typed(sentence.words) for sentence in sentences(data, *TWEETS)]
        web = [sentence.text for sentence in sentences(data, EWT)]
        return joined([tokenised(tweets, STYLES).alone(), tokenised(web + masc(nltk_data), STYLES)])
    texts = written_out("everyday.txt", round(160_000 * SCALE), Names(work))
    return tokenised([typed(text.split()) for text in texts], STYLES, split=False).alone()


def label_ontonotes(data: Path, work: Path, nltk_data: Path) -> dict[str, Text]:
    texts = {
        part: remembered(work / f"{part}.npz", lambda p=part: unlabelled(data, work, nltk_data, p))
        for part in PARTS[:3]
    }
    teacher = SpacyTeacher(work, ONTONOTES)

    def labelled(part: str) -> Text:
        if part == "swapped":
            copies = joined([texts["formal"].sample(0.3), *[texts["informal"]] * 2])
            kinds = {0: "person", 1: "org", 2: "place"}
            texts[part] = swapped(copies, "ontonotes", kinds, Names(work, 1))
        return teacher.label(texts[part], "ontonotes")

    for part in PARTS:
        texts[part] = remembered(work / f"{part}-ontonotes.npz", lambda part=part: labelled(part))
    return texts


def fine_teacher(data: Path, work: Path) -> TaggingTeacher:
    """Each file of Few-NERD marks only some types, so each has a head of its own."""
    tasks, golds = {"upos": UPOS}, [gold(sentences(data, EWT), "upos", UPOS)]
    for task, file in zip(("first", "second"), FEW_NERD, strict=True):
        labelled = sentences(data, file)
        tasks[task] = tagset(sorted({s.tag for each in labelled for s in each.get_spans("ner")}))
        golds.append(gold(labelled, task, tasks[task]).alone())
    tasks["coarse"] = tagset(["PER", "ORG", "LOC"])
    golds.append(gold(sentences(data, "uner-ewt/en_ewt-ud-train.iob2"), "coarse", tasks["coarse"]))
    text = joined(
        [*golds, golds[0].alone(), *(each.sample(0.15) for each in golds[1:3])], UNLABELLED
    )
    torch.manual_seed(0)
    teacher = TaggingTeacher(work, tasks)
    teacher.train_on(text, 1.6, work / "fine-teacher.pt")
    return teacher


def fine_chances(scores: dict[str, Tensor]) -> Tensor:
    """Both heads' types side by side, then any other person. Log probabilities, `O` first."""
    named = torch.cat([scores[task][..., 1:] for task in ("first", "second")], 2).exp()
    total = named.sum(2, keepdim=True)
    left, person = (1 - total).clamp(min=0), scores["coarse"][..., 1:5].exp()
    outside = left * (1 - person.sum(2, keepdim=True))
    return torch.cat([outside, named / total.clamp(min=1), left * person], 2).clamp(min=1e-9).log()


def main(data: Path, work: Path, nltk_data: Path) -> None:
    texts = label_ontonotes(data, work, nltk_data)
    teacher = fine_teacher(data, work)
    types = [*teacher.tasks["first"].types, *teacher.tasks["second"].types, "person_other"]
    (work / "fine-types.json").write_text(json.dumps(types), encoding="utf-8")
    tables = {"fine": penalties(tagset(types)), "upos": penalties(UPOS)}

    def paths(batch: Passages) -> dict[str, Tensor]:
        scores = teacher.scores(batch)
        scores["fine"] = fine_chances(scores)
        return {task: decoded(scores[task], batch, table) for task, table in tables.items()}

    if not (work / "word-features.npz").exists():
        words = chosen_words(joined([texts["formal"], texts["informal"]]), work)
        states = principal_components(teacher.encoder.words_alone(words, work, (6, 15, 24)), 224)
        features = torch.cat([states, spacy_view(words, work)], 1)
        np.savez(
            work / "word-features.npz",
            words=np.frombuffer(json.dumps(words).encode(), np.uint8),
            features=(6 * features).round().clamp(-127, 127).to(torch.int8).cpu().numpy(),
        )
    texts["swapped"] = texts["swapped"].sample(0.4)
    for part, text in texts.items():
        remembered(work / f"{part}-all.npz", lambda t=text: add_labels(t, Reader(t, work), paths))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
