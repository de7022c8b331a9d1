"""`stackner audit`: the sentences of an annotation file whose labels are likeliest to be wrong."""

import argparse
import sys
from pathlib import Path
from typing import Any

from stackner.cli import annotations
from stackner.cli import options as shared
from stackner.cli.overwriting import refuse_overwriting
from stackner.cli.terminal import harmless
from stackner.cli.train import add_embeddings, model_maker
from stackner.data import Corpus
from stackner.datasets.json_files import json_line
from stackner.errors import CorpusError
from stackner.files import JSON_SUFFIXES, plain_suffix, writing_text

_FEWEST_SENTENCES = 10
_PAGE_SUFFIXES = (".html", ".htm")


def register(commands: Any) -> None:
    summary = "rank sentences by how likely their labels are to be wrong"
    parser = shared.command(commands, "audit", summary, run)
    parser.add_argument("file", type=Path, metavar="FILE", help="annotations, as `train` reads")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=".jsonl or .html (default: standard output)",
    )
    parser.add_argument(
        "-n",
        "--count",
        type=shared.positive,
        help="write only this many (default: all or, on a page, all with another suggestion)",
    )
    add_embeddings(parser)
    parser.add_argument("--seed", type=int, default=0)
    shared.add_device(parser)
    annotations.add_annotations(parser)


def run(options: argparse.Namespace) -> None:
    refuse_overwriting(options.output, options.file)
    suffix = plain_suffix(options.output or Path())
    if suffix not in ("", *JSON_SUFFIXES, *_PAGE_SUFFIXES):
        raise CorpusError(f"`audit` does not write {suffix} files. Name a .jsonl or .html file.")
    sentences = annotations.read_annotations(options.file, options)
    if len(sentences) < _FEWEST_SENTENCES:
        raise CorpusError(
            f"{options.file} has too few sentences to judge one by the "
            f"others. Label at least {_FEWEST_SENTENCES}, and for a useful ranking a few hundred."
        )
    new_model = model_maker(options, Corpus(sentences, [], []))

    from stackner.labelling.audit import audit, suspects_page

    suspects = audit(new_model, sentences, seed=options.seed)
    disputed = [each for each in suspects if set(each.gold) != set(each.suggested)]
    lines = (json_line(suspect.to_dict()) for suspect in suspects[: options.count])
    with writing_text(options.output) as out:
        if suffix in _PAGE_SUFFIXES:
            out.writelines(suspects_page(disputed[: options.count]))
        elif suffix == ".json":
            out.write(f"[\n{','.join(lines)}]\n")
        else:
            out.writelines(map(harmless, lines))
    print(
        f"Ranked {len(suspects):,} sentences. A model suggests other labels for {len(disputed):,}; "
        "read from the top until the mistakes are the model's.",
        file=sys.stderr,
    )
