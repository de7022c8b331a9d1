"""Time stackner beside its peers in one run, and print Markdown tables. Linux only.

usage: python benchmarks/run.py CONLL_FOLDER [bundled] [start] [flair] [bert] [training]
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from environments import WORK, python_for

from stackner import CONLL_03, Corpus, Sentence

HERE = Path(__file__).parent
FOLDER = WORK / "benchmark"
PARTS = ("bundled", "start", "flair", "bert", "training")
TAGGING_HEADER = [
    "System",
    "Cores",
    "Sentences, tokens/s",
    "Documents, tokens/s",
    "One call, ms",
    "Start-up, s",
    "Peak MB",
]


def launch(command: list[str], cores: int) -> tuple[str, float, float]:
    """A command's last line, seconds and peak megabytes, with only `cores` cores to run on."""
    measured = [sys.executable, str(HERE / "measure.py"), str(cores), *command]
    with (FOLDER / "errors.log").open("a") as errors:
        finished = subprocess.run(measured, stdout=subprocess.PIPE, stderr=errors)
    if finished.returncode:
        sys.exit(f"{' '.join(command)} failed: see {errors.name}.")
    return json.loads(finished.stdout)


def work(library: str, script: str, *arguments: object, cores: int = 2) -> dict[str, float]:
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


def start(corpus: Corpus, conll: Path) -> None:
    print_header("Whole processes", ["Command", "Seconds", "Peak MB"])
    sentences, text = corpus.get_all_sentences(), FOLDER / "all.txt"
    text.write_text("".join(f"{sentence.text}\n" for sentence in sentences), encoding="utf-8")
    tag = ["-m", "stackner", "tag"]
    commands = {
        "`import torch`": ["-c", "import torch"],
        "`from stackner import Sentence`": ["-c", "from stackner import Sentence"],
        '`stackner tag "Mira Holt left Oslo."`': [*tag, "Mira Holt left Oslo."],
        f"`stackner tag -f jsonl`, {sum(map(len, sentences)):,} tokens": [
            *tag,
            "-f",
            "jsonl",
            "-i",
            str(text),
        ],
    }
    for name, arguments in commands.items():
        _, times, sizes = zip(
            *(launch([sys.executable, *arguments], 2) for _ in range(3)), strict=True
        )
        print_row([name, f"{statistics.median(times):.2f}", f"{max(sizes):.0f}"])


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
    for cores in (1, 2):
        time_tagging("dslim/bert-base-NER", cores, workload, "transformers", "dslim/bert-base-NER")


def training(corpus: Corpus, conll: Path) -> None:
    print_header("Reading and training", ["Work", "Flair, s", "stackner, s", "Ratio"])
    text = FOLDER / "text"
    (text / "train").mkdir(parents=True, exist_ok=True)
    splits = {
        "train/part": corpus.train[:2000],
        "valid.txt": corpus.dev[:100],
        "test.txt": corpus.dev[100:200],
    }
    for name, sentences in splits.items():
        (text / name).write_text("\n".join(sentence.text for sentence in sentences))
    theirs, ours = (
        work(library, "training_worker.py", library, conll, flair_file(conll, 1024), text)
        for library in ("flair", "stackner")
    )
    del ours["memory"]
    for name, seconds in ours.items():
        print_row([name, f"{theirs[name]:.1f}", f"{seconds:.1f}", f"{theirs[name] / seconds:.1f}"])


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
