"""`stackner train-lm`: from plain text to a character language model."""

import argparse
from pathlib import Path
from typing import Any

from stackner.cli import options as shared
from stackner.datasets.text import TextCorpus, alphabet_of


def register(commands: Any) -> None:
    parser = shared.command(commands, "train-lm", "train a character language model", run)
    parser.add_argument("text", type=Path, metavar="TEXT", help="a file, plain or gzip, or folder")
    parser.add_argument("--backward", action="store_true", help="read from right to left")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--hidden-size", type=shared.positive, default=256, metavar="N")
    start.add_argument("-m", "--model", help="go on training this model, in its own direction")
    shared.add_run(parser)
    shared.add_encoding(parser)


def run(options: argparse.Namespace) -> None:
    import torch

    from stackner.nn.language_model import LanguageModel
    from stackner.trainers import LanguageModelTrainer

    torch.manual_seed(options.seed)
    if options.model:
        model = LanguageModel.load(options.model)
        if options.backward and model.is_forward_lm:
            raise ValueError(f"{options.model} reads forward. Leave out --backward.")
    else:
        characters = alphabet_of(options.text, options.encoding)
        model = LanguageModel(
            characters, not options.backward, options.hidden_size, embedding_size=32
        )
    corpus = TextCorpus(
        options.text, model.dictionary, model.is_forward_lm, encoding=options.encoding
    )
    result = LanguageModelTrainer(model, corpus).train(
        options.output, **shared.run_settings(options)
    )
    print(f"Validation perplexity: {result['valid_perplexity']:.3f}\nModel: {options.output}")
