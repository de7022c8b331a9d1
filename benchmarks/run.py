"""Time stackner beside its peers in one run, and print Markdown tables. Linux only.

usage: python benchmarks/run.py CONLL_FOLDER [PART ...]
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from environments import WORK, python_for

from stackner import CONLL_03, Corpus, Sentence

HERE = Path(__file__).parent
FOLDER = WORK / "benchmark"
PARTS = ("bundled", "start", "flair", "bert", "sentiment", "training", "family", "long", "ray")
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


def launch(command: list[str], cores: int) -> tuple[str, float, float]:
    """A command's last line, seconds and peak megabytes, with only `cores` cores to run on."""
    measured = [sys.executable, str(HERE / "measure.py"), str(cores), *command]
    with (FOLDER / "errors.log").open("a") as errors:
        finished = subprocess.run(measured, stdout=subprocess.PIPE, stderr=errors)
    if finished.returncode:
        sys.exit(f"{' '.join(command)} failed: see {errors.name}.")
    return json.loads(finished.stdout)


def work(library: str, script: str, *arguments: object, cores: int = 2) -> dict[str, Any]:
    line, _, peak = launch([python_for(library), str(HERE / script), *map(str, arguments)], cores)
    return json.loads(line) | {"memory": peak}


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, columns: list[str]) -> None:
    print(f"\n{title}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def write_workload(corpus: Corpus, size: int, calls: int, repeats: int) -> Path:
    """About `size` test sentences, one by one and joined into their news stories."""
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


def time_tagging(name: str, cores: int, workload: Path, library: str, *arguments: object) -> None:
    result = work(library, "tagging_worker.py", workload, library, *arguments, cores=cores)
    speeds = [f"{result[kind]:,.0f}" for kind in ("sentences", "documents")]
    others = [
        f"{1000 * result['call']:.1f}",
        f"{result['start-up']:.1f}",
        f"{result['memory']:.0f}",
    ]
    print_row([name, cores, *speeds, *others])


def flair_file(conll: Path, units: int) -> Path:
    path = FOLDER / f"flair-{units}.pt"
    if not path.exists():
        launch(
            [python_for("flair"), str(HERE / "flair_models.py"), str(conll), str(units), str(path)],
            2,
        )
    return path


def bundled(corpus: Corpus, conll: Path) -> None:
    print_header("The bundled model", TAGGING_HEADER)
    workload = write_workload(corpus, len(corpus.test), calls=500, repeats=3)
    for cores in (1, 2):
        time_tagging("stackner `ner`", cores, workload, "stackner", "ner", "auto")
        name = "spaCy sm" + ", two processes" * (cores == 2)
        time_tagging(name, cores, workload, "spacy", "en_core_web_sm", cores)


TAG = ["-m", "stackner", "tag"]


def write_lines(corpus: Corpus, copies: int) -> tuple[str, int]:
    """A file of all the corpus's sentences, one a line, and its number of tokens."""
    sentences, path = corpus.get_all_sentences() * copies, FOLDER / f"lines-{copies}.txt"
    path.write_text("".join(f"{sentence.text}\n" for sentence in sentences), encoding="utf-8")
    return str(path), sum(map(len, sentences))


def time_process(name: str, arguments: list[str], runs: int = 1, library: str = "stackner") -> None:
    command = [python_for(library), *arguments]
    _, times, sizes = zip(*(launch(command, 2) for _ in range(runs)), strict=True)
    print_row([name, f"{statistics.median(times):.2f}", f"{max(sizes):.0f}"])


def start(corpus: Corpus, conll: Path) -> None:
    print_header("Whole processes", PROCESS_HEADER)
    for program in ("import torch", "from stackner import Sentence"):
        time_process(f"`{program}`", ["-c", program], runs=3)
    time_process('`stackner tag "Mira Holt left Oslo."`', [*TAG, "Mira Holt left Oslo."], runs=3)
    lines, tokens = write_lines(corpus, 4)
    time_process(f"`stackner tag -f jsonl`, {tokens:,} tokens", [*TAG, "-f", "jsonl", "-i", lines])
    script = [str(HERE / "spacy_tag.py"), lines]
    time_process("The same in spaCy sm, two processes", script, library="spacy")


def long(corpus: Corpus, conll: Path) -> None:
    print_header("One long line", PROCESS_HEADER)
    words = [word for sentence in corpus.train for word in sentence.words if word.isalpha()] * 2
    texts = {f"{n:,} words with no full stop": " ".join(words[:n]) for n in (20_000, 200_000)}
    texts |= {f"A token of {n:,} letters": "".join(words)[:n] for n in (100_000, 1_000_000)}
    for name, text in texts.items():
        (path := FOLDER / "long.txt").write_text(text, encoding="utf-8")
        time_process(name, [*TAG, "-f", "jsonl", "-i", str(path)])


def ray(corpus: Corpus, conll: Path) -> None:
    print_header("A local Ray", PROCESS_HEADER)
    lines, tokens = write_lines(corpus, 32)
    texts = 32 * len(corpus.get_all_sentences())
    time_process("Starting Ray, for one sentence", [*TAG, "Oslo", "--ray"])
    for workers in ("1", "2"):
        name = f"`--workers {workers}`, {texts:,} texts, {tokens:,} tokens"
        time_process(
            name, [*TAG, "-i", lines, "-o", f"{lines}.jsonl", "--ray", "--workers", workers]
        )


def flair(corpus: Corpus, conll: Path) -> None:
    print_header("The same weights as Flair", TAGGING_HEADER)
    for units, size, core_counts in [(1024, 500, (1, 2)), (2048, 250, (2,))]:
        model, workload = (
            flair_file(conll, units),
            write_workload(corpus, size, calls=20, repeats=1),
        )
        for cores in core_counts:
            time_tagging(f"Flair, {units} units", cores, workload, "flair", model)
            for precision in ("float32", "int8"):
                time_tagging(
                    f"stackner, {units}, {precision}", cores, workload, "stackner", model, precision
                )


def bert(corpus: Corpus, conll: Path) -> None:
    print_header("A transformer", TAGGING_HEADER)
    workload = write_workload(corpus, 250, calls=20, repeats=1)
    name = "dslim/bert-base-NER"
    time_tagging(f"{name}, pipeline", 2, workload, "transformers", name)
    for precision in ("bfloat16", "int8"):
        time_tagging(f"stackner, the same, {precision}", 2, workload, "stackner", name, precision)


def sentiment(corpus: Corpus, conll: Path) -> None:
    print_header("Sentiment", TAGGING_HEADER)
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    workload = write_workload(corpus, 400, calls=20, repeats=1)
    time_tagging("DistilBERT SST-2, pipeline", 2, workload, "transformers", name)
    time_tagging("stackner `sentiment`", 2, workload, "stackner", "sentiment", "auto")


def compare(title: str, script: str, *arguments: object) -> list[dict[str, Any]]:
    """Run a worker in both libraries, print the times, and return all that each measured."""
    print_header(title, ["Work", "Flair, s", "stackner, s", "Ratio"])
    theirs, ours = (work(library, script, library, *arguments) for library in ("flair", "stackner"))
    for name, seconds in ours.items():
        if name != "memory" and isinstance(seconds, float):
            print_times(name, theirs[name], seconds)
    return [theirs, ours]


def print_times(name: str, theirs: float, ours: float) -> None:
    print_row([name, f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}"])


def training(corpus: Corpus, conll: Path) -> None:
    for count in (1000, 2000, 4000):
        (text := FOLDER / "texts" / str(count)).joinpath("train").mkdir(parents=True, exist_ok=True)
        splits = {
            "train/part": corpus.train[:count],
            "valid.txt": corpus.dev[:100],
            "test.txt": corpus.dev[100:200],
        }
        for name, sentences in splits.items():
            (text / name).write_text("\n".join(sentence.text for sentence in sentences))
    arguments = (conll, flair_file(conll, 1024), FOLDER / "texts")
    theirs, ours = compare("Reading and training", "training_worker.py", *arguments)
    for size in ("512 units", "1024 units"):
        ((seconds, perplexity),) = theirs[size]
        print_times(f"Language model, {size}, one epoch", seconds, ours[size][-1][0])
        caught_up = next((time for time, own in ours[size] if own <= perplexity), float("inf"))
        print_times(f"The same, to Flair's perplexity of {perplexity:.1f}", seconds, caught_up)


def family(corpus: Corpus, conll: Path) -> None:
    compare("Encoders and embeddings", "family_worker.py", conll, flair_file(conll, 1024))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conll", type=Path, help="the folder of eng.train, eng.testa and eng.testb")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")
    FOLDER.mkdir(parents=True, exist_ok=True)
    corpus = CONLL_03(options.conll)
    for part in options.parts or PARTS:
        globals()[part](corpus, options.conll)


if __name__ == "__main__":
    main()
