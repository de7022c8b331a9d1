"""Downloading a file once, into stackner's cache."""

import http.client
import os
import shutil
import urllib.request
from pathlib import Path

from tqdm import tqdm

from stackner.errors import DownloadError
from stackner.files import replacing

_TIMEOUT_SECONDS = 60


def cache_folder() -> Path:
    return Path(os.environ.get("STACKNER_CACHE") or Path.home() / ".cache" / "stackner")


def cached_file(url: str, name: str) -> Path:
    """The file at `url`, downloaded once. `name` is its path inside stackner's cache."""
    path = cache_folder() / name
    if path.is_file():
        return path
    try:
        with (
            urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply,
            replacing(path) as part,
        ):
            size = int(reply.headers.get("Content-Length", 0))
            with (
                part.open("wb") as file,
                tqdm.wrapattr(file, "write", size, desc=path.name, disable=None) as out,
            ):
                shutil.copyfileobj(reply, out)
            if part.stat().st_size < size:
                raise ConnectionError("the transfer was cut short")
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(
            f"Could not download {url} ({error}). Try again, or put the file at {path}."
        ) from error
    return path
