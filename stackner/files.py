"""Reading text files and replacing files without ever leaving half of one."""

import gzip
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from stackner.errors import CorpusError, NotFoundError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if, and only if, the block finishes."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def require_file(path: PathLike) -> Path:
    if not Path(path).exists() or Path(path).is_dir():
        raise NotFoundError(f"{path} is not a file. Check the path.")
    return Path(path)


@contextmanager
def open_text(path: PathLike, encoding: str = "utf-8", newline: str | None = None) -> Iterator[IO[str]]:
    """Open a plain or gzip text file. A failure to decode it names the file and the remedy."""
    opener = gzip.open if require_file(path).suffix == ".gz" else open
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    try:
        with opener(path, "rt", encoding=codec, newline=newline) as stream:
            yield stream
    except UnicodeDecodeError as error:
        with opener(path, "rt", encoding=codec, errors="replace") as stream:
            line = next((n for n, text in enumerate(stream, 1) if "\ufffd" in text), 1)
        raise CorpusError(
            f"{path}, line {line}: the file is not {encoding} text. Save it as UTF-8, or name its "
            "encoding with the `encoding` option, such as latin-1 or utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CorpusError(f"{path} is not a whole gzip file ({error}). Fetch it again.") from error
