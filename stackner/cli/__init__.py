"""The `stackner` command. Each subcommand imports what is heavy only when it runs."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from stackner import __version__
from stackner.cli import convert, reports, tag, train, train_lm
from stackner.errors import StacknerError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="stackner", description="Named entities and other sequence labels.")
    parser.add_argument("--version", action="version", version=f"stackner {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in (tag, train, train_lm, reports, convert):
        module.register(commands)
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = options.run(options)
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except (StacknerError, OSError, ValueError, FloatingPointError) as error:
        print(f"stackner: {error}", file=sys.stderr)
        return 1
