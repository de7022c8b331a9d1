"""`stackner tag`: texts in, labelled spans out."""

import argparse
import atexit
import gc
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from stackner.cli import options as shared
from stackner.cli import outputs
from stackner.cli.formats import Format
from stackner.cli.inputs import Inputs, add_input, add_layout
from stackner.cli.overwriting import refuse_overwriting
from stackner.cli.record import Record
from stackner.cli.terminal import complain, harmless
from stackner.data.streams import windows
from stackner.errors import CorpusError
from stackner.files import writing_text
from stackner.runtime.threads import core_count

_RUN_CHARACTERS = 70_000  # short enough that the workers finish at nearly the same time
_LONG_TEXT = 1_000_000  # threads share out its sentences, where one process would get them all
_MOST_WORKERS = 16  # about as many as one reader can feed


def register(commands: Any) -> None:
    parser = shared.command(commands, "tag", "label TEXT, files or standard input", run)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", metavar="TEXT")
    add_input(source, "text, HTML, JSON or CSV files, plain or gzip, or folders of them")
    parser.add_argument(
        "-f", "--format", choices=outputs.NAMES, help="default: by -o's suffix, or text"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )
    shared.add_model(parser)
    shared.add_rules(parser)
    add_layout(parser)
    shared.add_encoding(parser)
    parser.add_argument(
        "--ray", nargs="?", const="local", metavar="ADDRESS", help="on a local Ray, or that cluster"
    )
    parser.add_argument("--workers", type=shared.positive, metavar="N", help="for --ray")


@dataclass
class Job:
    """From records to their part of the output, here or on a Ray worker."""

    tagger: Any  # a model, or rules alone
    settings: dict[str, Any]  # of its `pipe`
    format: Format
    device: str | None = None  # where a worker moves the model

    def __call__(self, records: list[Record]) -> tuple[str, int]:
        """The output, and how many records it is of."""
        if self.device:
            self.tagger.to(self.device)
        texts = [text for record in records for text in record.texts.values()]
        documents = self.tagger.pipe(texts, **self.settings)
        items = (
            item
            for record in records
            for item in self.format.items(record, {name: next(documents) for name in record.texts})
        )
        return self.format.between.join(items), len(records)


def run(options: argparse.Namespace) -> int:
    if options.workers and not options.ray:
        raise ValueError("--workers counts Ray's workers. Add --ray, or set OMP_NUM_THREADS.")
    read = options.input or ([sys.stdin] if options.text is None else [])
    refuse_overwriting(options.output, *read, *options.rules, model=options.model)
    inputs = Inputs(options.input, options, for_masking=options.format == "masked")
    name = outputs.format_name(options, inputs)
    tagger, settings = _load(options)
    if name in ("conll", "masked") and not tagger.splits_sentences:
        raise CorpusError(
            f"-f {name} needs spans, and this model labels whole texts. Use -f jsonl."
        )

    records = inputs.arrivals() if options.text is None else [Record({"": options.text}, {})]
    # A model in torch holds the interpreter lock so little that threads serve it as well.
    workers = 1 if options.ray or "torch" in sys.modules else min(core_count(), _MOST_WORKERS)
    runs = windows(records, Record.size, _RUN_CHARACTERS if workers > 1 else None)
    if not (first := next(filter(None, runs), [])) and inputs.skipped:
        return 1  # nothing could be read, so an earlier output is left alone
    format = outputs.make_format(name, options, inputs, first, tagger)
    job = Job(tagger, settings, format, options.device if options.ray else None)
    with closing(_parts(job, chain([first], runs), options, workers)) as parts:
        _write(parts, format, options, is_coloured=name == "colour")
    if inputs.skipped > 1:
        complain(f"{inputs.skipped} were left out, and the rest tagged.")
    return int(inputs.skipped > 0)


def _load(options: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """What tags, and the settings of its `pipe`."""
    gc.disable()  # importing and loading make many objects and no garbage
    try:
        rules = shared.load_rules(options)
        if options.model == "none":
            if rules is None:
                raise ValueError("-m none leaves nothing to tag with. Add --rules or --find.")
            return rules, {}
        from stackner.models import Classifier

        device = None if options.ray else options.device
        model = Classifier.load(options.model, device, options.precision)
        return model, {"threshold": options.threshold, "rules": rules}
    finally:
        gc.freeze()
        gc.set_threshold(100_000)  # nor does tagging, whose results hold no cycles
        gc.enable()
        if "torch" in sys.modules:  # its extensions report frozen objects as leaks
            atexit.register(gc.unfreeze)


def _parts(
    job: Job, runs: Iterable[list[Record]], options: argparse.Namespace, workers: int
) -> Generator[tuple[str, int]]:
    if options.ray:
        from stackner.ray import map_on_ray

        gpus = int(str(options.device).startswith("cuda"))
        yield from map_on_ray(job, runs, options.ray, options.workers, gpus)
        return
    characters = 0

    def is_for_processes(run: list[Record]) -> bool:
        nonlocal characters
        sizes = [len(record.text) for record in run]
        characters += sum(sizes)
        is_worthwhile = characters > 1.5 * _RUN_CHARACTERS and max(sizes, default=0) < _LONG_TEXT
        # Until the kernels are compiled, the compiler has the other core.
        return workers > 1 and is_worthwhile and (options.model == "none" or _has_kernels())

    for is_shared, group in groupby(runs, is_for_processes):
        if is_shared:
            yield from _in_processes(job, group, workers)
        else:
            yield from map(job, filter(None, group))


def _has_kernels() -> bool:
    from stackner.runtime import jit

    return jit.has_kernels()


def _in_processes(
    job: Job, runs: Iterable[list[Record]], workers: int
) -> Iterator[tuple[str, int]]:
    from concurrent.futures import BrokenExecutor

    from stackner.runtime.processes import map_in_processes

    try:
        yield from map_in_processes(job, runs, workers)
    except BrokenExecutor:
        raise OSError(
            "A worker process was killed, perhaps for lack of memory. Set OMP_NUM_THREADS lower."
        ) from None


def _write(
    parts: Iterator[tuple[str, int]], format: Format, options: argparse.Namespace, is_coloured: bool
) -> None:
    with writing_text(options.output) as out:
        shown = harmless if out.isatty() and not is_coloured else str
        if options.text is None and sys.stderr.isatty() and not out.isatty():
            parts = _with_progress(parts)
        out.write(shown(format.head))
        between = ""
        for text, _ in parts:
            if text:
                out.write(shown(between + text))
                out.flush()
                between = format.between
        out.write(format.tail)


def _with_progress(parts: Iterator[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    from tqdm import tqdm

    with tqdm(desc="Tagging", unit=" texts", delay=1) as progress:
        for text, count in parts:
            progress.update(count)
            yield text, count
