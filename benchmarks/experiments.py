"""What the benchmarks of training share: public corpora, and results that outlive a stop."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from environments import WORK

from stackner import Sentence, read_sentences

# Train, dev and test, under the data folder.
CORPORA = {
    "conll03": ("conll03", "eng.train", "eng.testa", "eng.testb"),
    "wnut17": ("wnut17", "wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"),
    "ncbi": ("ncbi-disease", "train.txt", "dev.txt", "test.txt"),
    **{
        domain: (f"crossner/{domain}", "train.txt", "dev.txt", "test.txt")
        for domain in ("literature", "politics", "science")
    },
}


def read_split(data: Path, corpus: str, split: str) -> list[Sentence]:
    folder, *files = CORPORA[corpus]
    return read_sentences(data / folder / files[("train", "dev", "test").index(split)])


class Results:
    """Kept in a file for each commit of `checkout`. Delete it to measure afresh."""

    def __init__(self, name: str, checkout: Path = Path(__file__).parent) -> None:
        command = ["git", "-C", str(checkout), "describe", "--always", "--dirty"]
        commit = subprocess.check_output(command, text=True).strip()
        self.file = WORK / "results" / f"{name}-{commit}.json"
        self.known = json.loads(self.file.read_text()) if self.file.exists() else {}

    def once(self, key: str, measure: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
        """What `measure(*arguments)` gave, and its seconds."""
        if key not in self.known:
            start = time.perf_counter()
            self.known[key] = measure(*arguments), time.perf_counter() - start
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.file.write_text(json.dumps(self.known, indent=1))
        return self.known[key]
