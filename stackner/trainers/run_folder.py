"""The files of one training run: the best model, the checkpoint, the log and the curves."""

import filecmp
import itertools
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch import Tensor

from stackner.errors import ModelError
from stackner.files import PathLike, writing_text
from stackner.storage.model import Model
from stackner.storage.store import MODEL_FILE, read_file, write_file
from stackner.trainers.curves import curves_svg
from stackner.trainers.process_group import ProcessGroup

CURVES_FILE, EPOCH_FILE = "curves.svg", "model_epoch_{}.pt"
_CHECKPOINT_FILE, _LOG_FILE = "checkpoint.safetensors", "training.log"

# A large checkpoint can take as long to write as a short epoch takes to run, so it waits its turn.
_LARGE_CHECKPOINT_BYTES = 100_000_000
_CHECKPOINT_BYTES_PER_SECOND = 10_000_000

Checkpoint = tuple[dict[str, Any], dict[str, Any]]


class Run:
    """A run that leaves no files and prints nothing, such as one fold of a cross-validation."""

    def __init__(self, group: ProcessGroup) -> None:
        self.group = group

    def save(self, model: Model, name: str = MODEL_FILE) -> None:
        pass

    def log(self, message: str, is_shown: bool = True) -> None:
        pass

    def checkpoint(
        self, description: dict[str, Any], tensors: dict[str, Tensor], is_last: bool
    ) -> None:
        pass

    def restore(self) -> Checkpoint | None:
        return None

    def draw(self, history: list[dict[str, float]]) -> None:
        pass


class RunFolder(Run):
    """Of several processes, only the leader reads and writes."""

    def __init__(self, path: PathLike, group: ProcessGroup) -> None:
        super().__init__(group)
        self.path = Path(path)
        self.has_saved = False
        self._last_checkpoint = time.monotonic()

    def save(self, model: Model, name: str = MODEL_FILE) -> None:
        self.group.from_leader(lambda: model.save(self.path / name))
        self.has_saved = True

    def log(self, message: str, is_shown: bool = True) -> None:
        if self.group.rank:
            return
        if is_shown:
            print(message, file=sys.stderr)
        with (self.path / _LOG_FILE).open("a", encoding="utf-8") as log:
            log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}\n")

    def checkpoint(
        self, description: dict[str, Any], tensors: dict[str, Tensor], is_last: bool
    ) -> None:
        if self.group.rank:
            return
        self.draw(description["progress"]["history"])
        size = sum(tensor.nbytes for tensor in tensors.values())
        allowance = (time.monotonic() - self._last_checkpoint) * _CHECKPOINT_BYTES_PER_SECOND
        if is_last or size <= max(allowance, _LARGE_CHECKPOINT_BYTES):
            write_file(self.path / _CHECKPOINT_FILE, "training checkpoint", description, tensors)
            self._last_checkpoint = time.monotonic()

    def restore(self) -> Checkpoint | None:
        file = self.path / _CHECKPOINT_FILE
        return self.group.from_leader(lambda: read_file(file)[1:] if file.exists() else None)

    def draw(self, history: list[dict[str, float]]) -> None:
        if not self.group.rank:
            with writing_text(self.path / CURVES_FILE) as out:
                out.write(curves_svg(history))


@contextmanager
def open_run(path: PathLike | None, resume: bool, group: ProcessGroup) -> Iterator[Run]:
    """One run at a time may use a folder. Unless it resumes, the earlier run is set aside."""
    if path is None:
        yield Run(group)
        return
    folder = RunFolder(path, group)
    with ExitStack() as held:
        earlier = group.from_leader(lambda: _take(folder.path, resume, held))
        if earlier:
            folder.log(f"The folder's earlier model is kept as {earlier}")
        try:
            yield folder
        except BaseException:
            if earlier and not group.rank:
                also = "" if folder.has_saved else f", and is still the model in {folder.path}"
                print(f"Stopped. The earlier model is kept as {earlier}{also}.", file=sys.stderr)
            raise


def _take(folder: Path, resume: bool, held: ExitStack) -> Path | None:
    """Lock the folder. Returns where its earlier model, if there was one, is now kept."""
    folder.mkdir(parents=True, exist_ok=True)
    try:  # the system lets go of this lock when the process dies
        held.enter_context(FileLock(folder / ".lock", timeout=0))
    except Timeout:
        raise ModelError(
            f"Another run is training in {folder}. Wait for it, or train in another folder."
        ) from None
    model, checkpoint = folder / MODEL_FILE, folder / _CHECKPOINT_FILE
    if (resume and checkpoint.exists()) or not (model.exists() or checkpoint.exists()):
        return None
    for number in itertools.count(1):
        shelf = folder / ("previous" if number == 1 else f"previous-{number}")
        copy = shelf / MODEL_FILE
        if not shelf.exists():
            break
        # A rerun that stopped in its first epoch has left nothing new to keep.
        if not checkpoint.exists() and copy.exists() and filecmp.cmp(model, copy, shallow=False):
            return copy
    shelf.mkdir()
    if model.exists():  # it stays in use until the new run has a model
        shutil.copy2(model, copy)
    for pattern in (_CHECKPOINT_FILE, _LOG_FILE, CURVES_FILE, EPOCH_FILE.format("*")):
        for file in list(folder.glob(pattern)):
            file.replace(shelf / file.name)
    return copy if copy.exists() else None
