"""`stackner convert`: any model that loads, written in stackner's format."""

import argparse
from pathlib import Path
from typing import Any

from stackner.data import Document
from stackner.errors import ModelError
from stackner.files import open_text


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "convert",
        help="save a Flair model in stackner's format",
        description="Save a tagger or language model as one safetensors file.",
    )
    parser.add_argument("model", metavar="MODEL", help="a Flair checkpoint, hub id or name")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--sample",
        type=Path,
        metavar="FILE",
        help="typical text, one a line, on which to check int8 against float32",
    )
    parser.add_argument("--encoding", default="utf-8", help="of the sample (default: utf-8)")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    if (
        options.output.exists()
        and Path(options.model).exists()
        and options.output.samefile(options.model)
    ):
        raise ModelError(f"{options.output} is the model itself. Name another file with -o.")
    sentences = None
    if options.sample:
        with open_text(options.sample, options.encoding) as lines:
            sentences = [sentence for line in lines for sentence in Document(line).sentences]

    from stackner.loading import load_as
    from stackner.model import Model
    from stackner.models import SequenceTagger

    model = load_as(Model, options.model)
    if sentences is not None:
        if not isinstance(model, SequenceTagger):
            raise ModelError(f"{options.model} is not a tagger. Leave out --sample.")
        if check := model.check_int8(sentences):
            print(
                f"int8 agrees with float32 at F1 {100 * check['int8']:.2f} over {check['labels']} "
                f'labels, so precision="auto" will use {model.precision}.'
            )
        else:
            print("int8 was not checked: nothing was found in the sample, or this CPU lacks int8.")
    model.save(options.output)
    print(f"Wrote {options.output}")
