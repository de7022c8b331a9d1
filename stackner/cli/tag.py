"""`stackner tag`: texts in, labelled spans out."""

import argparse
import gc
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from stackner.cli.formats import FORMATS, HTML_HEADER
from stackner.errors import CorpusError
from stackner.files import open_text, replacing, require_file

# Up to this many characters, running the kernels uncompiled beats starting the compiler.
_SHORT_JOB = 1500


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "tag",
        help="label text",
        description="Label TEXT, files or standard input, where each line is one text.",
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", metavar="TEXT")
    source.add_argument(
        "-i",
        "--input",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="text files, plain or gzip",
    )
    parser.add_argument(
        "-m", "--model", default="ner", help="a name, file or training folder (default: ner)"
    )
    parser.add_argument("-f", "--format", choices=FORMATS, default="text")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )
    parser.add_argument(
        "--whole", action="store_true", help="read each file as one text, as wrapped prose needs"
    )
    parser.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")
    parser.add_argument("--precision", default="auto", help="auto, float32, bfloat16 or int8")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    for path in options.input or ():
        require_file(path)
        if options.output and options.output.exists() and options.output.samefile(path):
            raise CorpusError(f"{path} is both input and output. Name another file with -o.")
    gc.disable()  # importing torch makes many objects and no garbage
    try:
        from stackner.fast.jit import interpreted
        from stackner.models import Classifier

        model = Classifier.load(options.model, precision=options.precision)
    finally:
        gc.freeze()
        gc.enable()
    is_typed = options.text is None and not options.input and sys.stdin.isatty()
    is_short, texts = (False, _texts(options)) if is_typed else _peek(_texts(options))
    with interpreted(is_short), _output(options.output) as out:
        out.write(HTML_HEADER if options.format == "html" else "")
        for document in map(model.tag, texts) if is_typed else model.pipe(texts):
            out.write(FORMATS[options.format](document))


def _texts(options: argparse.Namespace) -> Iterator[str]:
    if options.text is not None:
        yield options.text
        return
    for source in options.input or [None]:
        with open_text(source, options.encoding, newline="") as stream:
            yield from (
                [stream.read()] if options.whole else (line.rstrip("\r\n") for line in stream)
            )


def _peek(texts: Iterator[str]) -> tuple[bool, Iterable[str]]:
    """Whether the whole job is short, and its texts."""
    first, size = [], 0
    for text in texts:
        first.append(text)
        if (size := size + len(text) + 1) > _SHORT_JOB:
            return False, chain(first, texts)
    return True, first


@contextmanager
def _output(path: Path | None) -> Iterator[IO[str]]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
    else:
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as out:
            yield out
