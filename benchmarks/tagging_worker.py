"""Time one system from raw text to spans, in its own process. Prints one JSON object."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

# en_core_web_sm's NER has its own encoder, so nothing else needs to be loaded.
UNUSED_SPACY_PARTS = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]


class System(NamedTuple):
    bulk: Callable[..., Any]
    single: Callable[[str], Any]
    settings: list[dict[str, int]]  # each is tried on a sample, and the fastest is timed


def stackner(model: str, precision: str) -> System:
    from stackner import Classifier

    tagger = Classifier.load(model, precision=precision)
    return System(
        lambda texts: [len(document.labels) for document in tagger.pipe(texts)],
        lambda text: tagger.tag(text).labels,
        [{}],
    )


released = stackner  # the same calls, with the first release on the path


def spacy(model: str, processes: str) -> System:
    import multiprocessing

    import spacy

    multiprocessing.set_start_method("fork")  # its workers then start soonest
    nlp = spacy.load(model, exclude=UNUSED_SPACY_PARTS)
    return System(
        lambda texts, **setting: [len(document.ents) for document in nlp.pipe(texts, **setting)],
        lambda text: nlp(text).ents,
        [{"batch_size": size, "n_process": int(processes)} for size in (16, 64, 256)],
    )


def flair(model: str) -> System:
    from flair.models import SequenceTagger
    from flair.splitter import SegtokSentenceSplitter

    tagger, splitter = SequenceTagger.load(model), SegtokSentenceSplitter()

    def bulk(texts: list[str], **setting: int) -> list[Any]:
        sentences = [sentence for text in texts for sentence in splitter.split(text)]
        for start in range(0, len(sentences), 1000):  # predict is quadratic in its list
            tagger.predict(sentences[start : start + 1000], **setting)
        return [sentence.get_spans("ner") for sentence in sentences]

    return System(
        bulk, lambda text: bulk([text]), [{"mini_batch_size": size} for size in (16, 32, 64)]
    )


def transformers(model: str) -> System:
    from transformers import pipeline

    if "sst-2" in model:
        tag = pipeline("text-classification", model, truncation=True, device="cpu")
    else:
        tag = pipeline("ner", model, aggregation_strategy="simple", stride=32, device="cpu")
    return System(
        lambda texts, **setting: tag(sorted(texts, key=len), **setting),
        tag,
        [{"batch_size": size} for size in (1, 8, 32)],
    )


def seconds(function: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def main(workload_file: str, library: str, *arguments: str) -> None:
    workload = json.loads(Path(workload_file).read_text(encoding="utf-8"))
    system = globals()[library](*arguments)
    system.single("Mira Holt left Oslo.")
    result: dict[str, float] = {"start-up": time.time() - float(os.environ["STARTED_AT"])}
    system.bulk(workload["warm-up"][:20])
    best = system.settings[0]
    if len(system.settings) > 1:
        best = min(
            system.settings,
            key=lambda setting: seconds(system.bulk, workload["warm-up"], **setting),
        )
    for kind in ("sentences", "documents"):
        texts, tokens = workload[kind]
        # Documents are few and long, so a batch of them has to be small to be shared out.
        setting = system.settings[0] if kind == "documents" and "batch_size" in best else best
        times = [seconds(system.bulk, texts, **setting) for _ in range(workload["repeats"])]
        result[kind] = tokens / statistics.median(times)
    result["call"] = statistics.mean(seconds(system.single, text) for text in workload["calls"])
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
