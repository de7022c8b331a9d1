"""The options of the commands that read annotated data."""

import argparse
from pathlib import Path

from stackner.cli.options import add_encoding
from stackner.data import Sentence
from stackner.data.corpus import count_labels
from stackner.datasets.job import CLASS_LAYER, Example, ReadJob, sentences_of
from stackner.datasets.reading import FORMATS, read_examples
from stackner.errors import CorpusError


def add_annotations(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label-type", metavar="LAYER", help="such as ner, upos or chunk")
    parser.add_argument("--input-format", choices=FORMATS, help="default: told from the file")
    parser.add_argument(
        "--tag-names",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="O,B-PER,…",
        help="for a file whose tags are numbers",
    )
    parser.add_argument(
        "--skip-bad-records", action="store_true", help="name them and go on, instead of stopping"
    )
    parser.add_argument(
        "--no-check",
        action="store_true",
        help="accept labels that look misread, such as nearly as many classes as texts",
    )
    add_encoding(parser)


def read_annotations(path: Path, options: argparse.Namespace) -> list[Sentence]:
    return sentences_of(read_annotated_examples(path, options))


def read_annotated_examples(path: Path, options: argparse.Namespace) -> list[Example]:
    """Settles `options.label_type` on the first file, if the user gave none."""
    layer = options.label_type or "ner"
    job = ReadJob(layer, options.encoding, options.tag_names, options.skip_bad_records)
    examples = read_examples(path, job, options.input_format, not options.no_check)
    if not (sentences := sentences_of(examples)):
        raise CorpusError(f"{path} has no sentences. Check that it is the right file.")
    if not options.label_type:
        if layer not in sentences[0].layers and count_labels(sentences, "upos"):
            layer = "upos"
        elif any(None in each.layers.get(layer, ()) for each in sentences):
            for sentence in sentences:
                sentence.layers[CLASS_LAYER] = sentence.layers.pop(layer, {})
            layer = CLASS_LAYER
    options.label_type = layer
    return examples
