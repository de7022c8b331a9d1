"""`stackner train` and `distill`: from annotations, or a teacher, to a model."""

import argparse
import sys
from pathlib import Path
from typing import Any

from stackner.cli import options as shared
from stackner.cli.annotations import add_annotations, read_annotations
from stackner.cli.inputs import Inputs, add_layout
from stackner.data import Corpus, Sentence
from stackner.data.checks import describe_corpus

_MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
# English text of any kind has over 80% of its words among the commonest; Spanish has 40%.
_LEAST_FAMILIAR = 0.6


def register(commands: Any) -> None:
    parser = shared.command(commands, "train", "train a model on annotated data", train)
    _add_training(parser, is_gold_required=True)
    parser.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help="also cross-validate; 0 for never (default: where dev is too small to trust)",
    )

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


def add_embeddings(parser: Any) -> None:
    parser.add_argument(
        "--embeddings",
        nargs="+",
        metavar="SOURCE",
        help="in place of the bundled English ones: word vectors, character language models, or "
        f"a hub encoder's word pieces, such as {_MULTILINGUAL}",
    )


def _add_training(parser: argparse.ArgumentParser, is_gold_required: bool) -> None:
    parser.add_argument("--train", type=Path, required=is_gold_required, metavar="FILE")
    parser.add_argument("--dev", type=Path, metavar="FILE", help="default: a tenth of train")
    parser.add_argument("--test", type=Path, metavar="FILE", help="default: report on dev")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("-m", "--model", help="go on training this model, adding any new labels")
    add_embeddings(start)
    start.add_argument("--transformer", metavar="HUB_ID", help="fine-tune this encoder instead")
    parser.add_argument("--augment", action="store_true", help="vary letter case and swap names")
    shared.add_run(parser)
    add_annotations(parser)


def model_maker(options: argparse.Namespace, corpus: Corpus, teacher: Any = None) -> Any:
    """From training sentences to the new model that the options ask for."""
    import torch

    from stackner.trainers import defaults

    task = defaults.task_of(corpus, options.label_type, teacher)
    transformer = getattr(options, "transformer", None)
    known = 1.0 if options.embeddings or transformer else defaults.familiarity(corpus.train)
    if known < _LEAST_FAMILIAR:
        options.advice = (
            f"The default embeddings are English, and only {known:.0%} of these words are common "
            f"in English. For another language, add: --embeddings {_MULTILINGUAL}"
        )
        print(options.advice, file=sys.stderr)

    def make(sentences: list[Sentence]) -> Any:
        torch.manual_seed(options.seed)
        model = defaults.new_model(task, options.embeddings, transformer, sentences)
        return model.to(options.device)

    return make


def _read_splits(options: argparse.Namespace) -> list[Any]:
    paths = (options.train, options.dev, options.test)
    return [path and read_annotations(path, options) for path in paths]


def _trainer(options: argparse.Namespace, corpus: Corpus, start: Any, teacher: Any = None) -> Any:
    from stackner.trainers import ModelTrainer, defaults

    if corpus.train:
        print(describe_corpus(corpus, options.label_type), file=sys.stderr)
    if start is None:
        make = model_maker(options, corpus, teacher)
        trainer = ModelTrainer(make(corpus.train), corpus)
        if not options.embeddings:  # only the default start depends on the sentences
            trainer.new_model = make
    else:
        defaults.extend(start, defaults.task_of(corpus, options.label_type, teacher))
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
    from stackner.trainers import defaults
    from stackner.trainers.plans import plan_for

    # Only a Transformer has a rate of its own, and its folds would take too long.
    is_slow = options.transformer or (start is not None and start.embeddings.learning_rate)
    folds = 0 if is_slow and options.folds is None else options.folds
    train, dev, test = _read_splits(options)
    corpus, folds = plan_for(train, dev, test or [], options.label_type, folds)
    trainer = _trainer(options, corpus, start)
    settings = shared.run_settings(options) | {"augment": options.augment, "folds": folds}
    if options.model or options.transformer:
        _report(trainer.fine_tune(options.output, **settings), options)
    else:
        _report(trainer.train(options.output, **defaults.schedule(corpus) | settings), options)


def distill(options: argparse.Namespace) -> None:
    inputs, start = Inputs(options.text, options), _starting_model(options)
    from stackner.trainers.teacher import load_teacher

    teacher = load_teacher(options.teacher, options.device, options.teacher_precision)
    options.label_type = options.label_type or teacher.label_type
    train, dev, test = _read_splits(options)
    trainer = _trainer(options, Corpus(train or [], dev, test or []), start, teacher)
    settings = shared.run_settings(options) | {"augment": options.augment}
    texts = (record.text for record in inputs)
    _report(trainer.distill(options.output, teacher, texts, **settings), options)


def _report(result: dict[str, Any], options: argparse.Namespace) -> None:
    from stackner.storage.bundled import bundled_files
    from stackner.trainers.run_folder import CURVES_FILE

    folder = "./" * (str(options.output) in bundled_files()) + str(options.output)
    lines = [result["report"], getattr(options, "advice", None), f"Model: {folder}"]
    print(*filter(None, lines), f"Learning curves: {options.output / CURVES_FILE}", sep="\n")
