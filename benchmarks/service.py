"""Time the example service beside the same one on spaCy, on loopback. Linux only.

usage: python benchmarks/service.py CONLL_FOLDER [--spacy PYTHON]

stackner runs from a fresh slim install. Each service has two workers, and shares the machine with
four clients, each of which sends one test sentence a request.
"""

import argparse
import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

from environments import python_for
from harness import print_header, print_row
from tagging_worker import UNUSED_SPACY_PARTS

HERE = Path(__file__).resolve().parent
SERVICE = HERE.parent / "examples" / "service"
CLIENTS, LOAD_SECONDS, LAUNCHES = 4, 8, 3
HEADER = [
    "Service",
    "Installed, MB",
    "Launch to first answer, s",
    "Memory under load, MB",
    "Requests/s",
    "Median, ms",
    "Slowest, ms",
]

Address = tuple[str, int]


def spacy_app() -> Any:
    """The example's /tag, on spaCy's small model with only its entity recogniser."""
    import flask
    import spacy

    nlp, app = spacy.load("en_core_web_sm", exclude=UNUSED_SPACY_PARTS), flask.Flask(__name__)
    nlp("The first call prepares the weights.")

    @app.post("/tag")
    def tag() -> Any:
        document = nlp(flask.request.get_json(force=True)["text"])
        spans = [
            {
                "text": each.text,
                "start": each.start_char,
                "end": each.end_char,
                "label": each.label_,
            }
            for each in document.ents
        ]
        return {"text": document.text, "spans": spans}

    return app


@contextmanager
def serving(python: str, app: list[str], cache: str) -> Iterator[tuple[Address, int]]:
    """The address and process id. A request made at once waits until the service is up."""
    settings = {"WEB_CONCURRENCY": "2", "NUMBA_CACHE_DIR": cache, "PYTHONPATH": ""}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, bind = listener.getsockname(), f"fd://{listener.fileno()}"
        command = [python, "-m", "gunicorn", "--log-level", "error", "--bind", bind, *app]
        server = subprocess.Popen(
            command, cwd=SERVICE, env=os.environ | settings, pass_fds=[listener.fileno()]
        )
    try:
        yield address, server.pid
    finally:
        server.terminate()
        server.wait()


def ask(address: Address, text: str) -> float:
    """The seconds that one request takes."""
    started = time.perf_counter()
    connection = http.client.HTTPConnection(*address, timeout=30)
    connection.request("POST", "/tag", json.dumps({"text": text}).encode())
    with connection.getresponse() as reply:
        if json.load(reply)["text"] != text:
            sys.exit("The service gave the answer to another request.")
    return time.perf_counter() - started


def load(address: Address, texts: list[str]) -> list[float]:
    deadline = time.perf_counter() + LOAD_SECONDS

    def client(number: int) -> list[float]:
        own, times = cycle(texts[number::CLIENTS]), []
        while time.perf_counter() < deadline:
            times.append(ask(address, next(own)))
        return times

    with ThreadPoolExecutor(CLIENTS) as clients:
        return [each for times in clients.map(client, range(CLIENTS)) for each in times]


def megabytes_held(process: int) -> float:
    """Proportional set size, with its children's: a page that they share counts once."""
    folder = Path("/proc", str(process))
    own = int((folder / "smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
    children = (folder / "task" / str(process) / "children").read_text().split()
    return own + sum(megabytes_held(int(child)) for child in children)


def megabytes_installed(python: str) -> int:
    program = "import sysconfig; print(sysconfig.get_path('purelib'))"
    folder = subprocess.check_output([python, "-c", program], text=True).strip()
    return int(subprocess.check_output(["du", "-sm", folder]).split()[0])


def measure(python: str, app: list[str], caches: list[str], texts: list[str]) -> list[str]:
    """One launch for each of `caches`. The last is put under load from its first answer on."""
    starts = []
    for cache in caches:
        started = time.perf_counter()
        with serving(python, app, cache) as (address, process):
            ask(address, texts[0])
            starts.append(time.perf_counter() - started)
            if len(starts) == len(caches):
                times, memory = load(address, texts), megabytes_held(process)
    return [
        f"{megabytes_installed(python)}",
        f"{statistics.median(starts):.2f}",
        f"{memory:.0f}",
        f"{len(times) / LOAD_SECONDS:,.0f}",
        f"{1000 * statistics.median(times):.1f}",
        f"{1000 * max(times):.0f}",
    ]


def main() -> None:
    from stackner import CONLL_03  # spaCy's environment, which imports this file, lacks it

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conll", type=Path, help="the folder of eng.train, eng.testa and eng.testb")
    parser.add_argument("--spacy", metavar="PYTHON", help="one that has spaCy and en_core_web_sm")
    options = parser.parse_args()
    texts = [sentence.text for sentence in CONLL_03(options.conll).test]
    install = ["-m", "pip", "install", "--quiet", "-r", str(SERVICE / "requirements.txt")]
    spacy = options.spacy or python_for("spacy")
    # The compiler that the last service starts may still be filling its cache at the end.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        slim, warm = f"{folder}/slim/bin/python", f"{folder}/warm"
        for command in (
            [spacy, *install],
            [sys.executable, "-m", "venv", f"{folder}/slim"],
            [slim, *install, str(HERE.parent / "slim")],
            [slim, "-m", "stackner", "warm-up"],
        ):
            settings = os.environ | {"NUMBA_CACHE_DIR": warm, "PYTHONPATH": ""}
            subprocess.run(command, cwd=folder, env=settings, check=True, stdout=sys.stderr)
        on_spacy = ["--pythonpath", str(HERE), "service:spacy_app()"]
        print_header("An HTTP service", HEADER)
        print_row(["stackner, after `warm-up`", *measure(slim, [], [warm] * LAUNCHES, texts)])
        print_row(["spaCy sm", *measure(spacy, on_spacy, [warm] * LAUNCHES, texts)])
        print_row(["stackner, no compiled kernels", *measure(slim, [], [f"{folder}/cold"], texts)])


if __name__ == "__main__":
    main()
