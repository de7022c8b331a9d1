"""Time stackner beside its first release and its peers, and print Markdown tables. Linux only.

usage: python benchmarks/run.py CONLL_FOLDER [PART ...] [--share FRACTION] [--write]
"""

import argparse
import json
import random
import shutil
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

from environments import python_for
from harness import FOLDER, HERE, launch, print_header, print_row, publish, work
from tagging_worker import UNUSED_SPACY_PARTS

from stackner import CONLL_03, Corpus, Sentence

PARTS = "bundled avx2 scaling start bulk long flair bert sentiment training family ray".split()
NAMES = {"stackner": "stackner", "released": "First release"}
TAGGING_HEADER = [
    "System",
    "Cores",
    "Sentences, tokens/s",
    "Documents, tokens/s",
    "One call, ms",
    "Start-up, s",
    "Peak MB",
]
PROCESS_HEADER = ["Command", "Seconds", "Peak MB"]
OLD_NER = "the first `ner`"
TAG = ["-m", "stackner", "tag"]
TEXT = "Mira Holt left Oslo."
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


class Data(NamedTuple):
    corpus: Corpus
    folder: Path
    share: float  # of each part's usual amount of text


def write_workload(data: Data, size: int, calls: int, repeats: int) -> Path:
    """About `size` test sentences, one by one and joined into their news stories."""
    corpus, size, calls = data.corpus, round(size * data.share), round(calls * data.share) or 1
    stories: list[list[Sentence]] = []
    for sentence in corpus.test:
        if sentence.starts_document or not stories:
            stories.append([])
        stories[-1].append(sentence)
    rng = random.Random(0)
    rng.shuffle(stories)
    sentences = rng.sample(corpus.test, min(size, len(corpus.test)))
    tokens, documents, document_tokens = sum(map(len, sentences)), [], 0
    while stories and document_tokens < tokens:
        story = stories.pop()
        documents.append(" ".join(sentence.text for sentence in story))
        document_tokens += sum(map(len, story))
    workload = {
        "warm-up": [sentence.text for sentence in rng.sample(corpus.dev, min(size // 4, 1000))],
        "sentences": [[sentence.text for sentence in sentences], tokens],
        "documents": [documents, document_tokens],
        "calls": [sentence.text for sentence in sentences[:calls]],
        "repeats": repeats,
    }
    path = FOLDER / f"workload-{size}.json"
    path.write_text(json.dumps(workload), encoding="utf-8")
    return path


def time_tagging(
    name: str, cores: int, workload: Path, library: str, *arguments: object, **variables: str
) -> None:
    result = work(
        library, "tagging_worker.py", workload, library, *arguments, cores=cores, **variables
    )
    speeds = [f"{result[kind]:,.0f}" for kind in ("sentences", "documents")]
    others = [
        f"{1000 * result['call']:.2f}",
        f"{result['start-up']:.2f}",
        f"{result['memory']:.0f}",
    ]
    print_row([name, cores, *speeds, *others])


def write_lines(data: Data, copies: int) -> tuple[Path, int, int]:
    """A file of the corpus's sentences, one a line, with its numbers of lines and of tokens."""
    sentences, path = data.corpus.get_all_sentences() * copies, FOLDER / f"lines-{copies}.txt"
    sentences = sentences[: round(len(sentences) * data.share)]
    path.write_text("".join(f"{sentence.text}\n" for sentence in sentences), encoding="utf-8")
    return path, len(sentences), sum(map(len, sentences))


def time_process(
    name: str, library: str, *arguments: object, runs: int = 1, cores: int = 2, cold: bool = False
) -> None:
    """With `cold`, each run starts with no compiled kernels."""
    cache, found = FOLDER / "no-kernels", []
    for _ in range(runs):
        shutil.rmtree(cache, ignore_errors=True)
        variables = {"NUMBA_CACHE_DIR": cache} if cold else {}
        found.append(launch(library, *arguments, cores=cores, **variables))
    seconds = statistics.median(each.seconds for each in found)
    print_row([name, f"{seconds:.2f}", f"{max(each.megabytes for each in found):.0f}"])


def flair_file(data: Data, units: int) -> Path:
    if not (path := FOLDER / f"flair-{units}.pt").exists():
        launch("flair", HERE / "flair_models.py", data.folder, units, path)
    return path


def released_ner() -> Path:
    """The first release's `ner`, as one whole file."""
    if not (path := FOLDER / "released-ner.safetensors").exists():
        launch("released", "-c", f"import stackner; stackner.load('ner').save({str(path)!r})")
    return path


def set_up(data: Data) -> None:
    """Install the peers and compile the kernels, so that neither is timed."""
    python_for("spacy")
    for units in (1024, 2048):
        flair_file(data, units)
    for library in NAMES:
        arguments = (library, HERE / "warm_up.py", released_ner())
        launch(*arguments, flair_file(data, 1024))
        launch(*arguments, **AVX2)


def bundled(data: Data) -> None:
    print_header("The bundled models", TAGGING_HEADER)
    workload, old = (
        write_workload(data, len(data.corpus.test), calls=500, repeats=3),
        released_ner(),
    )
    for cores in (1, 2):
        for model in ("ner", "ner-ontonotes"):
            time_tagging(f"stackner `{model}`", cores, workload, "stackner", model, "auto")
        time_tagging(f"stackner, {OLD_NER}", cores, workload, "stackner", old, "auto")
        time_tagging(f"{NAMES['released']}, {OLD_NER}", cores, workload, "released", "ner", "auto")
        name = "spaCy sm" + ", two processes" * (cores == 2)
        time_tagging(name, cores, workload, "spacy", "en_core_web_sm", cores)


def avx2(data: Data) -> None:
    print_header("Limited to AVX2", TAGGING_HEADER)
    workload = write_workload(data, 1500, calls=200, repeats=3)
    time_tagging("stackner `ner`", 1, workload, "stackner", "ner", "auto", **AVX2)
    for library, name in NAMES.items():
        time_tagging(f"{name}, {OLD_NER}", 1, workload, library, released_ner(), "auto", **AVX2)


def scaling(data: Data) -> None:
    lines, _, tokens = write_lines(data, 2)
    columns = ["System", "Workers", "Tokens/s", "Times one core", "Time holding the lock"]
    print_header(f"`pipe` with `ner`, {tokens:,} tokens", columns)
    for library, name in NAMES.items():
        arguments = (library, "scaling_worker.py", "ner", lines)
        alone = work(*arguments, cores=1)
        results = {"One thread": alone, "Two threads": work(*arguments)}
        if library == "stackner":
            results["Two processes"] = work(*arguments, 2)
        for workers, result in results.items():
            speeds = (
                f"{tokens / result['seconds']:,.0f}",
                f"{alone['seconds'] / result['seconds']:.2f}",
            )
            is_known = result is alone and alone["in kernels"]
            held = f"{1 - alone['in kernels'] / alone['seconds']:.0%}" if is_known else ""
            print_row([name, workers, *speeds, held])


def start(data: Data) -> None:
    print_header("From launch to one sentence's result", PROCESS_HEADER)
    program = f"import stackner; print(stackner.load('ner').tag({TEXT!r}).labels)"
    for way, arguments in {"Python": ["-c", program], "`stackner tag`": [*TAG, TEXT]}.items():
        time_process(f"stackner, {way}", "stackner", *arguments, runs=5)
        time_process(
            "The same, with no compiled kernels", "stackner", *arguments, runs=5, cold=True
        )
        time_process(f"{NAMES['released']}, {way}", "released", *arguments, runs=3)
        time_process("The same, with no compiled kernels", "released", *arguments, cold=True)
    loading = f"spacy.load('en_core_web_sm', exclude={UNUSED_SPACY_PARTS})"
    time_process(
        "spaCy sm", "spacy", "-c", f"import spacy; print({loading}({TEXT!r}).ents)", runs=5
    )
    time_process(
        "`from stackner import Sentence`", "stackner", "-c", "from stackner import Sentence", runs=3
    )


def bulk(data: Data) -> None:
    lines, _, tokens = write_lines(data, 2)
    print_header("A large file, to JSON lines", PROCESS_HEADER)
    command = [*TAG, "-f", "jsonl", "-i", lines]
    time_process(f"`stackner tag`, {tokens:,} tokens, one core", "stackner", *command, cores=1)
    time_process("The same, two cores", "stackner", *command)
    time_process("Two cores, with no compiled kernels", "stackner", *command, cold=True)
    time_process(f"{NAMES['released']}, two cores", "released", *command)
    time_process("spaCy sm, two processes", "spacy", HERE / "spacy_tag.py", lines)


def long(data: Data) -> None:
    print_header("One long line", PROCESS_HEADER)
    words = [word for each in data.corpus.train for word in each.words if word.isalpha()] * 2
    texts = {f"{n:,} words with no full stop": " ".join(words[:n]) for n in (20_000, 200_000)}
    texts |= {f"A token of {n:,} letters": "".join(words)[:n] for n in (100_000, 1_000_000)}
    for name, text in texts.items():
        (path := FOLDER / "long.txt").write_text(text, encoding="utf-8")
        time_process(name, "stackner", *TAG, "-f", "jsonl", "-i", path)
        time_process("The same, first release", "released", *TAG, "-f", "jsonl", "-i", path)


def ray(data: Data) -> None:
    print_header("A local Ray", PROCESS_HEADER)
    lines, texts, tokens = write_lines(data, 12)
    time_process("Starting Ray, for one sentence", "stackner", *TAG, "Oslo", "--ray")
    for workers in (1, 2):
        name = f"`--workers {workers}`, {texts:,} texts, {tokens:,} tokens"
        options = ["-i", lines, "-o", f"{lines}.jsonl", "--ray", "--workers", workers]
        time_process(name, "stackner", *TAG, *options)


def flair(data: Data) -> None:
    print_header("The same weights as Flair", TAGGING_HEADER)
    for units, size, calls, core_counts in [(1024, 250, 20, (1, 2)), (2048, 100, 8, (2,))]:
        model, workload = flair_file(data, units), write_workload(data, size, calls, repeats=1)
        for cores in core_counts:
            time_tagging(f"Flair, {units} units", cores, workload, "flair", model)
            for precision in ("float32", "int8"):
                for library, name in NAMES.items():
                    time_tagging(
                        f"{name}, {units}, {precision}", cores, workload, library, model, precision
                    )


def bert(data: Data) -> None:
    print_header("A hub Transformer", TAGGING_HEADER)
    workload, model = write_workload(data, 150, calls=20, repeats=1), "dslim/bert-base-NER"
    time_tagging(f"{model}, pipeline", 2, workload, "transformers", model)
    for precision in ("bfloat16", "int8"):
        for library, name in NAMES.items():
            time_tagging(f"{name}, the same, {precision}", 2, workload, library, model, precision)


def sentiment(data: Data) -> None:
    print_header("Sentiment", TAGGING_HEADER)
    model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    workload = write_workload(data, 400, calls=20, repeats=1)
    time_tagging("DistilBERT SST-2, pipeline", 2, workload, "transformers", model)
    for library, name in NAMES.items():
        time_tagging(f"{name} `sentiment`", 2, workload, library, "sentiment", "auto")


def compare(title: str, script: str, *arguments: object) -> list[dict[str, Any]]:
    """Run a worker in Flair and in both stackners, print the times, and return the results."""
    print_header(
        title, ["Work", "Flair, s", f"{NAMES['released']}, s", "stackner, s", "Times Flair"]
    )
    packages = {"flair": "flair", "released": "stackner", "stackner": "stackner"}
    results = [work(library, script, package, *arguments) for library, package in packages.items()]
    for name, seconds in results[-1].items():
        if name != "memory" and isinstance(seconds, float):
            print_times(name, [result[name] for result in results])
    return results


def print_times(name: str, times: list[float]) -> None:
    print_row([name, *(f"{each:.2f}" for each in times), f"{times[0] / times[-1]:.1f}"])


def training(data: Data) -> None:
    corpus, texts = data.corpus, FOLDER / "texts"
    shutil.rmtree(texts, ignore_errors=True)
    for name, count in {"half": 1500, "whole": 3000}.items():
        (texts / name / "train").mkdir(parents=True)
        splits = {
            "train/part": corpus.train[: round(count * data.share)],
            "valid.txt": corpus.dev[:100],
            "test.txt": corpus.dev[100:200],
        }
        for file, sentences in splits.items():
            (texts / name / file).write_text("\n".join(sentence.text for sentence in sentences))
    arguments = (data.folder, flair_file(data, 1024), texts, round(600 * data.share))
    theirs, *ours = compare("Reading and training", "training_worker.py", *arguments)
    for size in ("512 units", "1024 units"):
        ((seconds, goal),), runs = theirs[size], [result[size] for result in ours]
        print_times(f"Language model, {size}, one epoch", [seconds, *(run[-1][0] for run in runs)])
        caught_up = [next((at for at, own in run if own <= goal), float("inf")) for run in runs]
        print_times(f"The same, to Flair's perplexity of {goal:.1f}", [seconds, *caught_up])


def family(data: Data) -> None:
    arguments = (data.folder, flair_file(data, 1024), round(128 * data.share))
    compare("Encoders and embeddings", "family_worker.py", *arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conll", type=Path, help="the folder of eng.train, eng.testa and eng.testb")
    parser.add_argument(
        "parts", nargs="*", help=f"set-up, or any of {', '.join(PARTS)}; by default, all"
    )
    parser.add_argument("--share", type=float, default=1.0, help="scales the amount of text")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/speed.md")
    options = parser.parse_args()
    if unknown := set(options.parts) - {"set-up", *PARTS}:
        parser.error(f"unknown part: {', '.join(unknown)}")
    FOLDER.mkdir(parents=True, exist_ok=True)
    data = Data(CONLL_03(options.conll), options.conll.resolve(), options.share)
    for part in options.parts or ["set-up", *PARTS]:
        began = time.perf_counter()
        globals()[part.replace("-", "_")](data)
        if options.write:
            publish(part)
        print(f"\n({part}: {time.perf_counter() - began:.0f} s)")


if __name__ == "__main__":
    main()
