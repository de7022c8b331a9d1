"""`stackner convert`: annotations to another format, or any model to stackner's format."""

import argparse
from pathlib import Path
from typing import Any

from stackner.cli import options as shared
from stackner.cli.annotations import add_annotations, read_annotated_examples
from stackner.cli.overwriting import refuse_overwriting
from stackner.data import Document
from stackner.datasets.writing import FORMATS, write_examples
from stackner.errors import ModelError
from stackner.files import open_text

_MODEL_SUFFIXES = (".pt", ".bin", ".safetensors")


def register(commands: Any) -> None:
    summary = "write annotations in another format, or a model in stackner's format"
    parser = shared.command(commands, "convert", summary, run)
    parser.add_argument("source", metavar="SOURCE", help="annotations, or any model that loads")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("-f", "--format", choices=FORMATS, help="default: by the suffix")
    add_annotations(parser)
    parser.add_argument(
        "--sample",
        type=Path,
        metavar="FILE",
        help="for a model: typical text, one a line, on which to check int8 against float32",
    )


def run(options: argparse.Namespace) -> None:
    refuse_overwriting(options.output, options.source, *filter(None, [options.sample]))
    source = Path(options.source)
    files = [source, *source.glob("*")]
    is_model = any(file.suffix in _MODEL_SUFFIXES for file in [*files, options.output])
    if options.sample or is_model or not (source.exists() or source.suffix):
        _convert_model(options)
    else:
        examples = read_annotated_examples(source, options)
        write_examples(examples, options.output, options.label_type, options.format)
    print(f"Wrote {options.output}")


def _convert_model(options: argparse.Namespace) -> None:
    from stackner.models import Classifier
    from stackner.models.loading import load_as
    from stackner.storage.model import Model

    model = load_as(Model, options.source)
    if options.sample:
        if not isinstance(model, Classifier):
            raise ModelError(f"{options.source} gives no labels. Leave out --sample.")
        with open_text(options.sample, options.encoding) as lines:
            documents = [Document(line, model.splits_sentences) for line in lines]
        if check := model.check_int8(each for text in documents for each in text.sentences):
            print(
                f"int8 agrees with float32 at F1 {100 * check['int8']:.2f} over {check['labels']} "
                f'labels, so precision="auto" will use {model.precision}.'
            )
        else:
            print("int8 was not checked: nothing was found in the sample, or this CPU lacks int8.")
    model.save(options.output)
