"""`stackner tag`: texts in, labelled spans out."""

import argparse
import gc
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, tee
from pathlib import Path
from typing import Any

from tqdm import tqdm

from stackner.cli import options as shared
from stackner.cli.formats import FORMATS
from stackner.cli.inputs import Inputs, Record, add_layout
from stackner.data.streams import windows
from stackner.errors import CorpusError
from stackner.files import plain_suffix, writing_text
from stackner.text.render import page_head

# Up to this many characters, running the kernels uncompiled beats starting the compiler.
_SHORT_JOB = 1500
_BY_SUFFIX = {".jsonl": "jsonl", ".conll": "conll", ".html": "html"}


def register(commands: Any) -> None:
    parser = shared.command(commands, "tag", "label TEXT, files or standard input", run)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", metavar="TEXT")
    source.add_argument(
        "-i",
        "--input",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="text, JSONL or CSV files, plain or gzip, or folders of them",
    )
    parser.add_argument("-f", "--format", choices=FORMATS, help="default: by -o's suffix, or text")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )
    shared.add_model(parser)
    add_layout(parser)
    shared.add_encoding(parser)
    parser.add_argument(
        "--ray", nargs="?", const="local", metavar="ADDRESS", help="on a local Ray, or that cluster"
    )
    parser.add_argument("--workers", type=shared.positive, metavar="N", help="for --ray")


@dataclass
class Job:
    model: Any
    format: str
    threshold: float
    device: str | None = None

    def lines(self, records: Iterable[Record]) -> Iterator[str]:
        originals, copies = tee(records)
        documents = self.model.pipe((text for text, _ in copies), self.threshold)
        for document, record in zip(documents, originals, strict=True):
            yield FORMATS[self.format](document, record.fields)

    def __call__(self, chunk: bytes) -> bytes:
        """On a Ray worker: from records to lines, both as JSON."""
        self.model.to(self.device)
        return json.dumps(list(self.lines(map(Record._make, json.loads(chunk))))).encode()


def run(options: argparse.Namespace) -> int:
    if options.workers and not options.ray:
        raise ValueError("--workers counts Ray's workers. Add --ray, or set OMP_NUM_THREADS.")
    shared.refuse_overwriting(options.output, *options.input or (), options.model)
    inputs = Inputs(options.input, options)
    records = iter(inputs if options.text is None else [Record(options.text, {})])
    gc.disable()  # importing torch makes many objects and no garbage
    try:
        from stackner.models import Classifier
        from stackner.runtime.jit import interpreted

        device = None if options.ray else options.device
        model = Classifier.load(options.model, device, options.precision)
    finally:
        gc.freeze()
        gc.set_threshold(100_000)  # nor does tagging, whose results hold no cycles
        gc.enable()
    job = Job(model, _format(options), options.threshold, options.device)
    if job.format == "conll" and not model.splits_sentences:
        raise CorpusError("CoNLL has no place for the label of a whole text. Use -f jsonl.")
    is_short = False
    if options.ray:
        lines = _on_ray(job, records, options)
    elif options.text is None and not options.input and sys.stdin.isatty():
        lines = (line for record in records for line in job.lines([record]))
    else:
        is_short, records = _peek(records)
        lines = job.lines(records)
    is_quiet = is_short or (options.output is None and sys.stdout.isatty())
    output = writing_text(options.output) if options.output else nullcontext(sys.stdout)
    with interpreted(is_short):
        if (first := next(lines, None)) is None and inputs.skipped:
            return 1  # nothing could be read, so an earlier output is left alone
        with output as out:
            out.write(page_head("Tagged text") if job.format == "html" else "")
            for line in tqdm(
                chain([first or ""], lines), "Tagging", unit=" texts", disable=is_quiet or None
            ):
                out.write(line)
    if inputs.skipped > 1:
        print(f"stackner: {inputs.skipped} were left out, and the rest tagged.", file=sys.stderr)
    return int(inputs.skipped > 0)


def _format(options: argparse.Namespace) -> str:
    name = options.format or _BY_SUFFIX.get(plain_suffix(options.output or Path()), "text")
    is_seen = options.output is None and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return "colour" if name == "text" and is_seen else name


def _on_ray(job: Job, records: Iterable[Record], options: argparse.Namespace) -> Iterator[str]:
    from stackner.ray import map_on_ray

    chunks = (json.dumps(window).encode() for window in windows(records))
    gpus = int(str(options.device).startswith("cuda"))
    for result in map_on_ray(job, chunks, options.ray, options.workers, gpus):
        yield from json.loads(result)


def _peek(records: Iterator[Record]) -> tuple[bool, Iterator[Record]]:
    """Whether the whole job is short, and its records."""
    first, size = [], 0
    for record in records:
        first.append(record)
        if (size := size + len(record.text) + 1) > _SHORT_JOB:
            return False, chain(first, records)
    return True, iter(first)
