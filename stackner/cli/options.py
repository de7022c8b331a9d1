"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any


def command(commands: Any, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(run=run)
    return parser


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cuda (default: cpu)")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m", "--model", default="ner", help="a name, file, folder or hub id (default: ner)"
    )
    parser.add_argument("--precision", default="auto", help="auto, float32, bfloat16 or int8")
    parser.add_argument(
        "--threshold", type=float, default=0.0, metavar="P", help="drop labels scored below P"
    )
    add_device(parser)


def add_rules(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rules",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="names and patterns that always match, as CSV or JSONL; `tag -m none` uses only these",
    )
    parser.add_argument(
        "--find",
        action="extend",
        default=[],
        type=lambda text: text.upper().replace(",", " ").split(),
        metavar="EMAIL,…",
        help="built-in finders: EMAIL, PHONE, URL, IP, IBAN, CARD",
    )
    parser.add_argument("--ignore-case", action="store_true", help="in --rules")


def load_rules(options: argparse.Namespace) -> Any:
    """The `Rules` that `add_rules` was given, or None."""
    if not options.rules and not options.find:
        return None
    from stackner.rules import Rules

    return Rules.load(options.rules, options.find, options.ignore_case, options.encoding)


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--epochs", type=positive, dest="max_epochs", metavar="N", help="at most")
    parser.add_argument("--learning-rate", type=float, metavar="RATE")
    parser.add_argument("--batch-size", type=positive, dest="mini_batch_size", metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", action="store_true", help="go on from FOLDER's checkpoint")
    add_device(parser)


def run_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The trainer's arguments, of those that `add_run` offers, that the user gave."""
    names = ("max_epochs", "learning_rate", "mini_batch_size", "seed", "resume", "device")
    return {name: value for name in names if (value := getattr(options, name)) is not None}
