"""Reading text files and replacing files without ever leaving half of one."""

import codecs
import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from stackner.errors import CorpusError, NotFoundError

PathLike = str | os.PathLike[str]

# In characters. The longest novels have a fifth of this.
LONGEST_TEXT = 50_000_000

JSON_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}  # and their formats
_MOST_LINKS = 40


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if, and only if, the block finishes.

    Nobody who cannot read the old file can read the scratch file or the new one.
    """
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the path of a file to write.")
    if _descriptor(path) is not None or (Path(path).exists() and not Path(path).is_file()):
        yield Path(path)  # a device or a pipe cannot be replaced
        return
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only. Name another file, or make it writable.")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.part")
    try:
        scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            _copy_permissions(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if hasattr(os, "chown"):
        try:
            os.chown(new, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        except OSError:  # what the old group was allowed must not pass to another
            new.chmod(status.st_mode & 0o707)
            return
    shutil.copystat(old, new)  # unlike copymode, it brings the access control list
    os.utime(new)


def _descriptor(path: PathLike) -> int | None:
    """The file, already open, that a name such as /dev/stdout or /dev/fd/3 stands for."""
    link = Path(path)
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and link.parent.resolve() == Path("/dev/fd").resolve():
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


@contextmanager
def writing_text(path: PathLike | None) -> Iterator[IO[str]]:
    """UTF-8, or gzip of it, that appears at `path` only once it is whole; or standard output."""
    if path is None:
        yield sys.stdout
        return
    with replacing(path) as scratch, ExitStack() as stack:
        # Opening /dev/stdout again would erase a file that the shell is appending to.
        descriptor = _descriptor(path)
        raw: Any = stack.enter_context(
            open(scratch if descriptor is None else os.dup(descriptor), "wb")
        )
        if _is_gzip(path):
            raw = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=6, fileobj=raw))
        with io.TextIOWrapper(raw, "utf-8", "backslashreplace", newline="") as out:
            yield out


def _is_gzip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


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
    opener: Any = gzip.open if path and _is_gzip(require_file(path)) else open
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
