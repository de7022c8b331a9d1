"""`stackner train` and `distill`: from annotations, or a teacher, to a model."""

import argparse
import sys
from pathlib import Path
from typing import Any

from stackner.cli import options as shared
from stackner.cli.annotations import add_annotations, read_annotations
from stackner.cli.inputs import Inputs, add_layout
from stackner.data import Corpus
from stackner.data.checks import describe_corpus


def register(commands: Any) -> None:
    parser = shared.command(commands, "train", "train a model on annotated data", train)
    _add_training(parser, is_gold_required=True)

    summary = "train a fast model on what a teacher makes of unlabelled text"
    parser = shared.command(commands, "distill", summary, distill)
    parser.add_argument(
        "--teacher",
        required=True,
        metavar="MODEL",
        help="any model that loads, or a spaCy pipeline",
    )
    parser.add_argument("--teacher-precision", default="auto", help="such as bfloat16 or int8")
    parser.add_argument(
        "-i", "--text", nargs="+", type=Path, required=True, metavar="FILE", help="as `tag` reads"
    )
    add_layout(parser)
    _add_training(parser, is_gold_required=False)


def _add_training(parser: argparse.ArgumentParser, is_gold_required: bool) -> None:
    parser.add_argument("--train", type=Path, required=is_gold_required, metavar="FILE")
    parser.add_argument("--dev", type=Path, metavar="FILE", help="default: a tenth of train")
    parser.add_argument("--test", type=Path, metavar="FILE", help="default: report on dev")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("-m", "--model", help="go on training this model, adding any new labels")
    start.add_argument(
        "--embeddings",
        nargs="+",
        metavar="SOURCE",
        help="word vectors and character language models, in place of the bundled English ones",
    )
    start.add_argument("--transformer", metavar="HUB_ID", help="fine-tune this encoder instead")
    parser.add_argument("--augment", action="store_true", help="vary letter case and swap names")
    shared.add_run(parser)
    add_annotations(parser)


def _read_corpus(options: argparse.Namespace) -> Corpus:
    paths = (options.train, options.dev, options.test)
    train, dev, test = (path and read_annotations(path, options) for path in paths)
    corpus = Corpus(train or [], dev, test or [])
    if train:
        print(describe_corpus(corpus, options.label_type), file=sys.stderr)
    return corpus


def _trainer(options: argparse.Namespace, corpus: Corpus, start: Any, teacher: Any = None) -> Any:
    import torch

    from stackner.trainers import ModelTrainer, defaults

    torch.manual_seed(options.seed)
    task = defaults.task_of(corpus, options.label_type, teacher)
    if start is None:
        start = defaults.new_model(task, options.embeddings, options.transformer)
    else:
        defaults.extend(start, task)
    trainer = ModelTrainer(start, corpus)
    trainer.shows_report = False  # it is the command's result, so it goes to standard output
    return trainer


def _starting_model(options: argparse.Namespace) -> Any:
    if options.model is None:
        return None
    from stackner.models import Classifier

    model = Classifier.load(options.model, options.device)
    options.label_type = options.label_type or model.label_type
    return model


def train(options: argparse.Namespace) -> None:
    start = _starting_model(options)
    trainer = _trainer(options, _read_corpus(options), start)
    fit = trainer.fine_tune if options.model or options.transformer else trainer.train
    _report(fit(options.output, augment=options.augment, **shared.run_settings(options)), options)


def distill(options: argparse.Namespace) -> None:
    from stackner.trainers.teacher import load_teacher

    texts = (record.text for record in Inputs(options.text, options))
    start = _starting_model(options)
    teacher = load_teacher(options.teacher, options.device, options.teacher_precision)
    options.label_type = options.label_type or teacher.label_type
    trainer = _trainer(options, _read_corpus(options), start, teacher)
    settings = shared.run_settings(options) | {"augment": options.augment}
    _report(trainer.distill(options.output, teacher, texts, **settings), options)


def _report(result: dict[str, Any], options: argparse.Namespace) -> None:
    from stackner.trainers.run_folder import CURVES_FILE

    print(*filter(None, [result["report"]]), f"Model: {options.output}", sep="\n")
    print(f"Learning curves: {options.output / CURVES_FILE}")
