"""`stackner evaluate`, `score` and `info`: how good a model is, and what it is."""

import argparse
from pathlib import Path
from typing import Any

from stackner.cli import options as shared
from stackner.cli.annotations import add_annotations, read_annotations
from stackner.cli.overwriting import refuse_overwriting
from stackner.evaluation.conlleval import conlleval_report
from stackner.storage.bundled import bundled_files


def register(commands: Any) -> None:
    parser = shared.command(commands, "evaluate", "score a model on annotated data", evaluate)
    parser.add_argument("file", type=Path, metavar="FILE")
    shared.add_model(parser)
    shared.add_rules(parser)
    add_annotations(parser)
    parser.add_argument("--errors", type=Path, metavar="PAGE", help="write the mistakes as HTML")
    parser.add_argument("--predictions", type=Path, metavar="FILE", help="write gold and predicted")
    parser.add_argument("--by-document", action="store_true", help="as `tag` reads whole texts")

    summary = "print conlleval's report for lines of word, gold tag and predicted tag"
    parser = shared.command(commands, "score", summary, score)
    parser.add_argument("file", type=Path, metavar="FILE")
    shared.add_encoding(parser)

    parser = shared.command(commands, "info", "print a model's card", info)
    parser.add_argument("name", nargs="?", metavar="MODEL", help="default: list the bundled ones")
    parser.add_argument("-m", "--model", help=argparse.SUPPRESS)  # as the other commands take it


def evaluate(options: argparse.Namespace) -> None:
    from stackner.models import Classifier

    for output in (options.errors, options.predictions):
        refuse_overwriting(output, options.file, *options.rules, model=options.model)
    model = Classifier.load(options.model, options.device, options.precision)
    options.label_type = options.label_type or model.label_type
    result = model.evaluate(
        read_annotations(options.file, options),
        options.label_type,
        options.predictions,
        by_document=options.by_document,
        threshold=options.threshold,
        rules=shared.load_rules(options),
    )
    print(f"{result}\n\n{result.errors.confusion_table()}")
    if options.errors:
        result.errors.save(options.errors)


def score(options: argparse.Namespace) -> None:
    print(conlleval_report(options.file, options.encoding))


def info(options: argparse.Namespace) -> None:
    if not (name := options.name or options.model):
        print("Bundled models:", ", ".join(bundled_files()))
        print("`stackner info NAME` prints a model's card.")
        return
    from stackner.models.loading import load_as
    from stackner.storage.model import Model

    print(load_as(Model, name).card.rstrip())
