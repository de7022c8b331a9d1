"""How many wrong labels `stackner audit` puts in the first tenth of its ranking.

Mistakes are planted in 50 of 1,500 training sentences of each corpus. With `real`, they are those
that CrossWeigh corrects in CoNLL-03's test file. Finished runs are not repeated.

usage: audit.py DATA_FOLDER planted|real
"""

import json
import random
import subprocess
import sys
from pathlib import Path

from environments import WORK
from experiments import Results, read_split

from stackner import Sentence, read_sentences, write_sentences
from stackner.data.tagset import labelled_spans
from stackner.schemes import TokenSpan

SENTENCES, MISTAKES = 1500, 50


def mistaken(sentence: Sentence, types: list[str], rng: random.Random) -> list[TokenSpan]:
    """The sentence's spans with one left out, retyped, lengthened or shortened, or one added."""
    spans = labelled_spans(sentence, "ner")
    free = set(range(len(sentence))) - {at for a, b, _ in spans for at in range(a, b)}
    first, stop, kind = span = spans.pop(rng.randrange(len(spans)))
    recut = [(first - 1, stop)] * (first - 1 in free) + [(first, stop + 1)] * (stop in free)
    recut += [(first + 1, stop), (first, stop - 1)] * (stop - first > 1)
    ways = [
        [[]],
        [[(first, stop, other)] for other in types if other != kind],
        [[(*edges, kind)] for edges in recut],
        [[span, (at, at + 1, kind)] for at in sorted(free) if sentence.words[at].isalpha()],
    ]
    return spans + rng.choice(rng.choice([way for way in ways if way]))


def planted(sentences: list[Sentence], seed: int) -> tuple[list[Sentence], set[int]]:
    rng = random.Random(seed)
    chosen = rng.sample(sentences, SENTENCES)
    types = sorted({span.tag for each in chosen for span in each.get_spans("ner")})
    wrong = rng.sample([at for at, each in enumerate(chosen) if each.get_spans("ner")], MISTAKES)
    copies = [Sentence(each.words) for each in chosen]
    for at, (copy, sentence) in enumerate(zip(copies, chosen, strict=True)):
        spans = mistaken(sentence, types, rng) if at in wrong else labelled_spans(sentence, "ner")
        copy.layers["ner"] = {(first, stop): ((kind, 1.0),) for first, stop, kind in spans}
    return copies, set(wrong)


def found_early(sentences: list[Sentence], wrong: set[int]) -> int:
    file, ranking = WORK / "audit" / "labels.conll", WORK / "audit" / "suspects.jsonl"
    write_sentences(sentences, file)
    subprocess.run([sys.executable, "-m", "stackner", "audit", file, "-o", ranking], check=True)
    lines = ranking.read_text(encoding="utf-8").splitlines()[: len(sentences) // 10]
    return len(wrong & {json.loads(line)["sentence"] - 1 for line in lines})


def main(data: Path, kind: str) -> None:
    if kind == "real":
        test = read_split(data, "conll03", "test")
        pairs = zip(test, read_sentences(data / "crossweigh/conllpp_test.txt"), strict=True)
        spans = [[labelled_spans(each, "ner") for each in pair] for pair in pairs]
        cases = {"conll03 test": (test, {at for at, (old, new) in enumerate(spans) if old != new})}
    else:
        corpora = ("conll03", "ncbi", "wnut17")
        cases = {name: planted(read_split(data, name, "train"), seed=1) for name in corpora}
    results = Results("audit")
    for name, (sentences, wrong) in cases.items():
        found, seconds = results.once(name, found_early, sentences, wrong)
        print(f"{name}: {found} of {len(wrong)}, {len(sentences):,} sentences, {seconds:.0f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
