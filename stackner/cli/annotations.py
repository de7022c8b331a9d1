"""The options of the commands that read annotated data."""

import argparse
from pathlib import Path

from stackner.cli.options import add_encoding
from stackner.data import Sentence
from stackner.data.corpus import count_labels
from stackner.datasets.reading import FORMATS, read_sentences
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
    add_encoding(parser)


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
