"""The share of gold names that masking covers on dev data, and its speed, beside Presidio's.

usage: masking.py DATA_FOLDER [PYTHON]

PYTHON has `presidio-analyzer`, `presidio-anonymizer` and spaCy's `en_core_web_lg`, which is
Presidio's default. Times are processor time, so run it with OMP_NUM_THREADS=1.
"""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

Names = list[tuple[str, str]]  # the text and type of each mention
TYPES = ("PER", "ORG", "LOC")
PLACEHOLDER = re.compile(r"<[A-Z_]+\d*>")


def by_stackner() -> Callable[[list[str]], list[str]]:
    from stackner import Rules, load
    from stackner.rules import FINDERS

    model, rules = load("ner"), Rules(find=FINDERS)
    return lambda texts: [document.masked() for document in model.pipe(texts, rules=rules)]


def by_presidio() -> Callable[[list[str]], list[str]]:
    """Its defaults, but with organisations on and with only the kinds that stackner masks."""
    import spacy
    import tldextract
    from presidio_analyzer import AnalyzerEngine, BatchAnalyzerEngine
    from presidio_analyzer.nlp_engine import NerModelConfiguration, SpacyNlpEngine
    from presidio_anonymizer import AnonymizerEngine

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # offline
    unused = "CARDINAL EVENT LANGUAGE LAW MONEY ORDINAL PERCENT PRODUCT QUANTITY WORK_OF_ART FAC"
    engine = SpacyNlpEngine(
        [{"lang_code": "en", "model_name": "en_core_web_lg"}],
        NerModelConfiguration(labels_to_ignore=unused.split()),
    )
    engine.nlp = {"en": spacy.load("en_core_web_lg")}  # Presidio would download a missing one
    analyzer, masker = BatchAnalyzerEngine(AnalyzerEngine(nlp_engine=engine)), AnonymizerEngine()
    kinds = (
        "PERSON ORGANIZATION LOCATION NRP EMAIL_ADDRESS PHONE_NUMBER URL IP_ADDRESS IBAN_CODE "
        "CREDIT_CARD"
    ).split()

    def mask(texts: list[str]) -> list[str]:
        found = analyzer.analyze_iterator(texts, "en", batch_size=32, entities=kinds)
        return [masker.anonymize(*pair).text for pair in zip(texts, found, strict=True)]

    return mask


def timed(system: str, sets: list[list[str]]) -> list[tuple[list[str], float]]:
    mask, results = {"stackner": by_stackner, "Presidio": by_presidio}[system](), []
    mask(sets[0][:5])
    for texts in sets:
        start = time.process_time()
        results.append((mask(texts), time.process_time() - start))
    return results


def documents(path: Path) -> tuple[list[str], list[Names]]:
    """Each document as it would be typed, a sentence a line, and its gold names."""
    from accuracy import detokenised

    from stackner import read_sentences
    from stackner.data.context import documents_of

    typed = [list(map(detokenised, each)) for each in documents_of(read_sentences(path))]
    return ["\n".join(text for text, _ in each) for each in typed], [
        [(text[start:end], tag) for text, spans in each for start, end, tag in spans]
        for each in typed
    ]


def words_of(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", PLACEHOLDER.sub(" ", text)))


def coverage(texts: list[str], gold: list[Names], masked: list[str]) -> list[float]:
    """By type and over all, the share of mentions that are covered; then of other words masked.

    Only the output is read. A word that is left more often than it occurs outside names has
    leaked, and each such occurrence uncovers one mention that holds it.
    """
    counts, covered, others, lost = Counter[str](), Counter[str](), 0, 0
    for text, names, result in zip(texts, gold, masked, strict=True):
        outside = words_of(text) - words_of(" ".join(name for name, _ in names))
        leaked = words_of(result) - outside
        others, lost = others + outside.total(), lost + (outside - words_of(result)).total()
        for name, tag in names:
            left = words_of(name) & leaked
            leaked -= left
            for key in (tag, "all") * (tag in TYPES):
                counts[key] += 1
                covered[key] += not left
    return [covered[key] / counts[key] for key in (*TYPES, "all")] + [lost / others]


def main(data: Path, python: str = sys.executable) -> None:
    files = {"CoNLL-03 dev": "conll03/eng.testa", "UNER-EWT dev": "uner-ewt/en_ewt-ud-dev.iob2"}
    sets = {name: documents(data / file) for name, file in files.items()}
    inputs = json.dumps([texts for texts, _ in sets.values()])
    print(
        "| Data | System | People | Organisations | Places | All | Other words | Words a second |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for system, command in (("stackner", sys.executable), ("Presidio", python)):
        output = subprocess.check_output([command, __file__, "-", system], input=inputs, text=True)
        for (name, (texts, gold)), (masked, seconds) in zip(
            sets.items(), json.loads(output), strict=True
        ):
            shares = " | ".join(f"{share:.1%}" for share in coverage(texts, gold, masked))
            speed = sum(len(text.split()) for text in texts) / seconds
            print(f"| {name} | {system} | {shares} | {speed:,.0f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "-":  # one system, in its own Python
        json.dump(timed(sys.argv[2], json.load(sys.stdin)), sys.stdout)
    else:
        main(Path(sys.argv[1]), *sys.argv[2:])
