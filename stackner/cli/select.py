"""`stackner select`: from a pool of texts, those most worth labelling next."""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

from stackner.cli import formats
from stackner.cli import options as shared
from stackner.cli.inputs import Inputs, Record, add_input, add_layout
from stackner.cli.overwriting import refuse_overwriting
from stackner.cli.terminal import harmless
from stackner.data import Sentence
from stackner.datasets import read_sentences
from stackner.datasets.writing import TOOLS
from stackner.errors import CorpusError
from stackner.files import JSON_SUFFIXES, plain_suffix, writing_text


def register(commands: Any) -> None:
    parser = shared.command(commands, "select", "choose the texts most worth labelling next", run)
    add_input(parser, "the pool, as `tag` reads it (default: standard input)")
    parser.add_argument("-n", "--count", type=shared.positive, default=50, help="default: 50")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=".jsonl or .json (default: standard output)",
    )
    parser.add_argument("-f", "--format", choices=TOOLS, default="doccano")
    parser.add_argument(
        "--exclude",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="FILE",
        help="annotations or texts that are already labelled, or set aside",
    )
    shared.add_model(parser)
    shared.add_rules(parser)
    add_layout(parser)
    shared.add_encoding(parser)


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    from stackner.labelling.selection import select
    from stackner.models import Classifier

    read = [*(options.input or [sys.stdin]), *options.exclude, *options.rules]
    refuse_overwriting(options.output, *read, model=options.model)
    suffix = plain_suffix(options.output or Path())
    suffixes = (".json",) if options.format == "label-studio" else tuple(JSON_SUFFIXES)
    if suffix not in ("", *suffixes):
        raise CorpusError(f"{options.format} does not import {suffix}. Name a {suffixes[0]} file.")
    if options.model == "none":
        raise ValueError("`select` needs a model's doubts. Leave out -m, or use `tag -m none`.")
    inputs = Inputs(options.input, options)
    if len(inputs.wanted) > 1:
        raise CorpusError("A labelling tool shows one text a record. Give --field once.")
    labelled = [sentence for path in options.exclude for sentence in _sentences_in(path, options)]
    model = Classifier.load(options.model, options.device, options.precision)
    settings = {"threshold": options.threshold, "rules": shared.load_rules(options)}
    model.tag("", **settings)  # a bad setting is refused before the long wait

    pool = tqdm(inputs, "Reading", unit=" texts", delay=1, disable=None)
    chosen = select(model, pool, options.count, labelled, lambda each: each.text, Record.size)
    if not chosen:
        raise CorpusError("There is no text left to choose. Check the input and --exclude.")
    is_list = suffix == ".json" or options.format == "label-studio"
    format = formats.json_format(partial(formats.tasks, TOOLS[options.format]), is_list)
    documents = model.pipe([record.text for record in chosen], **settings)
    items = [
        item
        for record, document in zip(chosen, documents, strict=True)
        for item in format.items(record, dict.fromkeys(record.texts, document))
    ]
    with writing_text(options.output) as out:
        out.write(harmless(format.head + format.between.join(items) + format.tail))
    print(f"Texts chosen: {len(chosen):,}", file=sys.stderr)
    return int(inputs.skipped > 0)


def _sentences_in(path: Path, options: argparse.Namespace) -> list[Sentence]:
    """Of an annotation file, or of texts laid out like the pool."""
    try:
        sentences, refusal = read_sentences(path, encoding=options.encoding), None
    except CorpusError as error:
        sentences, refusal = [], error
    # Lines of equally many words also read as columns, with a label for each token.
    places = (place for each in sentences for layer in each.layers.values() for place in layer)
    is_annotated = not all(isinstance(place, int) for place in places)
    if is_annotated or (sentences and plain_suffix(path) not in ("", ".txt")):
        return sentences
    texts = Inputs([path], options)
    for record in texts:
        sentences += map(Sentence, dict.fromkeys([record.text, *record.text.splitlines()]))
    if texts.skipped:
        raise refusal or CorpusError(f"{path} could not all be read. Mend it.")
    return sentences
