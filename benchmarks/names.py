"""F1 on people, organisations and places in dev sets of several kinds, beside spaCy's models.

usage: names.py DATA_FOLDER [SYSTEM ...]

Every system reads the same raw text, a sentence at a time. Label sets are mapped to PER, ORG and
LOC, and a leading "the", `@` or `#` and a closing "'s" are ignored.
"""

import gzip
import json
import re
import sys
import timeit
from collections.abc import Callable, Iterable
from pathlib import Path

from stackner import Classifier, Sentence, read_sentences
from stackner.evaluation.metrics import micro_f1

Marks = list[tuple[int, int, str]]
Example = tuple[str, Marks]

SYSTEMS = ["ner", "ner-ontonotes", "en_core_web_sm", "en_core_web_lg", "en_core_web_trf"]
_TYPES = {
    "PER": "PER PERSON person politician scientist writer",
    "ORG": "ORG corporation group organisation politicalparty university",
    "LOC": "LOC GPE FAC location country",
    "either": "magazine academicjournal",  # corpora disagree on these, so they are not scored
}
_COARSE = {name: kind for kind, names in _TYPES.items() for name in names.split()}
_DEV_FILES = {
    "CoNLL-03": ["conll03/eng.testa"],
    "CrossNER": [f"crossner/{each}/dev.txt" for each in ("literature", "politics", "science")],
    "UNER-EWT": ["uner-ewt/en_ewt-ud-dev.iob2"],
    "WNUT-17": ["wnut17/emerging.dev.conll"],
    "Tweebank": ["tweebank/dev.bio"],
}


def detokenised(sentence: Sentence) -> Example:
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


def recent_text(data: Path) -> list[Example]:
    """180 model-labelled sentences of US news and Wikipedia, which no recipe trains on."""
    file = Path(__file__).with_name("modern_names.jsonl")
    records = list(map(json.loads, file.read_text(encoding="utf-8").splitlines()))
    lines = {}
    for name in {record["file"] for record in records}:
        with gzip.open(data / "text" / f"{name}.txt.gz", "rt", encoding="utf-8") as text:
            lines[name] = text.readlines()
    return [(lines[r["file"]][r["line"] - 1][slice(*r["range"])], r["spans"]) for r in records]


def dev_sets(data: Path) -> dict[str, list[Example]]:
    sets = {
        name: [detokenised(sentence) for file in files for sentence in read_sentences(data / file)]
        for name, files in _DEV_FILES.items()
    }
    return sets | {"Recent": recent_text(data)}


def unseen_names(find: Callable[[list[str]], list[Marks]]) -> list[float]:
    """For companies, people and places, the share of names in plain sentences that are right."""
    kinds = json.loads(Path(__file__).with_name("unseen_names.json").read_text(encoding="utf-8"))
    shares = []
    for kind, listed in kinds.items():
        cases = [(name, frame) for name in listed["names"] for frame in listed["sentences"]]
        texts = [frame.format(name) for name, frame in cases]
        right = [
            (frame.index("{"), frame.index("{") + len(name), kind) in comparable(text, marks)
            for (name, frame), text, marks in zip(cases, texts, find(texts), strict=True)
        ]
        shares.append(sum(right) / len(right))
    return shares


def comparable(text: str, marks: Marks) -> Marks:
    kept = []
    for start, end, label in marks:
        name = re.fullmatch(r"(?is)(?:the |[@#] ?)?(.+?)(?:['’]s?)?", text[start:end])
        if label in _COARSE:
            kept.append((start + name.start(1), start + name.end(1), _COARSE[label]))
    return kept


def coarse_f1(examples: list[Example], found: Iterable[Marks]) -> float:
    sides: tuple[list[Marks], list[Marks]] = [], []
    for (text, gold), marks in zip(examples, found, strict=True):
        pair = comparable(text, gold), comparable(text, marks)
        unscored = [mark for mark in pair[0] if mark[2] == "either"]
        for side, own in zip(sides, pair, strict=True):
            side.append([m for m in own if not any(m[0] < u[1] and u[0] < m[1] for u in unscored)])
    return micro_f1(*sides)


def finder(system: str) -> Callable[[list[str]], list[Marks]]:
    if not system.startswith("en_core"):
        model = Classifier.load(system)
        return lambda texts: [document.marks() for document in model.pipe(texts)]
    from stackner.trainers.spacy_teacher import SpacyTeacher

    # It multiplies a Transformer in int8, which is five times as fast and all but the same.
    pipeline, batch = SpacyTeacher(system), 32 if system.endswith("trf") else 128

    def find(texts: list[str]) -> list[Marks]:
        distinct = sorted(set(texts), key=len)
        with pipeline._tuned_networks():
            docs = pipeline.nlp.pipe(distinct, batch_size=batch, disable=pipeline._unused)
            found = {d.text: [(e.start_char, e.end_char, e.label_) for e in d.ents] for d in docs}
        return [found[text] for text in texts]

    return find


def tokens_a_second(find: Callable[[list[str]], list[Marks]], data: Path) -> float:
    """On every sixth sentence of CoNLL-03 dev, at the better of two tries."""
    sentences = read_sentences(data / "conll03/eng.testa")
    sizes = {detokenised(each)[0]: len(each) for each in sentences[::6]}
    return sum(sizes.values()) / min(timeit.repeat(lambda: find([*sizes]), number=1, repeat=2))


def main(data: Path, systems: list[str]) -> None:
    sets = dev_sets(data)
    columns = ["System", *sets, "Mean", "Unseen ORG", "PER", "LOC", "Tokens/s"]
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")
    for system in systems:
        find = finder(system)
        scores = [coarse_f1(each, find([text for text, _ in each])) for each in sets.values()]
        scores += [sum(scores) / len(scores), *unseen_names(find)]
        cells = [f"{100 * score:.1f}" for score in scores]
        cells.append(f"{tokens_a_second(find, data):,.0f}")
        print(f"| {system} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or SYSTEMS)
