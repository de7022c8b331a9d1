"""The `stackner` command. Each subcommand imports what is heavy only when it runs."""

import argparse
import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from stackner import __version__
from stackner.cli.terminal import complain
from stackner.errors import StacknerError
from stackner.extras import require_torch

_MODULES = ("tag", "select", "train", "audit", "train_lm", "reports", "convert", "warm_up")
_TRAINING_COMMANDS = ("train", "distill", "train-lm", "audit")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with _unwinding_on_signals():
            if options.command in _TRAINING_COMMANDS:
                require_torch(f"`stackner {options.command}`")
            status = options.run(options)
            sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except (StacknerError, OSError, ValueError, FloatingPointError) as error:
        complain(error)
        return 1


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="stackner", description="Named entities and other sequence labels.")
    parser.add_argument("--version", action="version", version=f"stackner {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in _MODULES:
        importlib.import_module(f"stackner.cli.{name}").register(commands)
        if arguments and arguments[0] in commands.choices:
            break  # `tag` comes first, and so starts without importing the others
    return parser.parse_args(arguments)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Being told to stop is an exception, as Ctrl-C is, so that scratch files are removed."""
    is_main = threading.current_thread() is threading.main_thread()
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [number for number in known if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
