"""Reading text files and replacing files without ever leaving half of one."""

import codecs
import gzip
import os
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from stackner.errors import CorpusError, NotFoundError

PathLike = str | os.PathLike[str]

# In characters. The longest novels have a fifth of this.
LONGEST_TEXT = 50_000_000


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if, and only if, the block finishes."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the path of a file to write.")
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)  # a private file stays private
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing_text(path: PathLike) -> Iterator[IO[str]]:
    """UTF-8, or gzip of it, that appears at `path` only once it is whole."""
    opener: Any = gzip.open if Path(path).suffix == ".gz" else open
    with replacing(path) as scratch:
        with opener(scratch, "wt", encoding="utf-8", errors="backslashreplace", newline="") as out:
            yield out


def files_under(folder: PathLike) -> list[Path]:
    """In order of their paths, leaving out hidden ones."""
    return [
        file
        for file in sorted(Path(folder).rglob("*"))
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(folder).parts)
    ]


def plain_suffix(path: Path) -> str:
    """`.jsonl` for `a.JSONL` and `a.jsonl.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: PathLike) -> Path:
    if not Path(path).exists() or Path(path).is_dir():
        raise NotFoundError(f"{path} is not a file. Check the path.")
    return Path(path)


@contextmanager
def open_text(
    path: PathLike | None,
    encoding: str = "utf-8",
    newline: str | None = None,
    errors: str = "strict",
) -> Iterator[IO[str]]:
    """Open plain or gzip text, or with None standard input. Errors name the file and remedy."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise CorpusError(f"Unknown encoding {encoding!r}. Try utf-8 or latin-1.") from None
    opener: Any = gzip.open if path and require_file(path).suffix == ".gz" else open
    source = os.dup(sys.stdin.fileno()) if path is None else path
    try:
        with opener(source, "rt", encoding=codec, errors=errors, newline=newline) as stream:
            yield stream
    except UnicodeError as error:
        place = str(path or "Standard input")
        if path and Path(path).is_file():
            with opener(path, "rt", encoding="utf-8", errors="replace") as stream:
                line = next((n for n, text in enumerate(stream, 1) if "\ufffd" in text), 1)
            place += f", line {line},"
        raise CorpusError(
            f"{place} is not {encoding} text. Save it as UTF-8, or name its encoding with the "
            "`encoding` option, such as latin-1 or utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CorpusError(f"{path} is not a whole gzip file ({error}). Fetch it again.") from error
