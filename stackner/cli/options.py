"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any

from stackner.data import Sentence
from stackner.data.corpus import count_labels
from stackner.datasets.reading import FORMATS, read_sentences
from stackner.errors import CorpusError


def command(commands: Any, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(run=run)
    return parser


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cuda (default: cpu)")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m", "--model", default="ner", help="a name, file, folder or hub id (default: ner)"
    )
    parser.add_argument("--precision", default="auto", help="auto, float32, bfloat16 or int8")
    parser.add_argument(
        "--threshold", type=float, default=0.0, metavar="P", help="drop labels scored below P"
    )
    add_device(parser)


def add_annotations(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label-type", metavar="LAYER", help="such as ner, upos or chunk")
    parser.add_argument("--input-format", choices=FORMATS, help="default: told from the file")
    parser.add_argument(
        "--tag-names",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="O,B-PER,…",
        help="for a file whose tags are numbers",
    )
    add_encoding(parser)


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--epochs", type=positive, dest="max_epochs", metavar="N", help="at most")
    parser.add_argument("--learning-rate", type=float, metavar="RATE")
    parser.add_argument("--batch-size", type=positive, dest="mini_batch_size", metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", action="store_true", help="go on from FOLDER's checkpoint")
    add_device(parser)


def run_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The trainer's arguments, of those that `add_run` offers, that the user gave."""
    names = ("max_epochs", "learning_rate", "mini_batch_size", "seed", "resume", "device")
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def read_annotations(path: Path, options: argparse.Namespace) -> list[Sentence]:
    """Settles `options.label_type` on the first file, if the user gave none."""
    layer = options.label_type or "ner"
    sentences = read_sentences(
        path, layer, options.input_format, options.encoding, options.tag_names
    )
    if not sentences:
        raise CorpusError(f"{path} has no sentences. Check that it is the right file.")
    if (
        not options.label_type
        and layer not in sentences[0].layers
        and count_labels(sentences, "upos")
    ):
        layer = "upos"
    elif not options.label_type and any(None in each.layers.get(layer, ()) for each in sentences):
        for sentence in sentences:
            sentence.layers["class"] = sentence.layers.pop(layer)
        layer = "class"
    options.label_type = layer
    return sentences


def refuse_overwriting(output: Path | None, *inputs: Path | str) -> None:
    for path in map(Path, inputs):
        if output and output.exists() and path.exists() and output.samefile(path):
            raise CorpusError(f"{path} is both input and output. Name another file for the output.")
