"""Fetching published models once, and reusing them without a network."""

import http.client
import os
import re
import shutil
import urllib.request
from pathlib import Path

from tqdm import tqdm

from stackner.errors import DownloadError, NotFoundError
from stackner.files import PathLike, replacing

FLAIR_URL = "https://flair.informatik.hu-berlin.de/resources/embeddings/flair"
FLAIR_LANGUAGE_MODELS = {
    "news-forward": "news-forward-0.4.1.pt",
    "news-backward": "news-backward-0.4.1.pt",
    "news-forward-fast": "lm-news-english-forward-1024-v0.2rc.pt",
    "news-backward-fast": "lm-news-english-backward-1024-v0.2rc.pt",
}
# Flair's short names, less `ner` and `upos`, which are stackner's own.
FLAIR_TAGGERS = {
    "ner-fast": "flair/ner-english-fast",
    "ner-ontonotes-fast": "flair/ner-english-ontonotes-fast",
    "ner-multi": "flair/ner-multi",
    "de-ner": "flair/ner-german",
    "pos": "flair/pos-english",
    "chunk": "flair/chunk-english",
}
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.pt)(?<!\.bin)(?<!\.safetensors)")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_TOKENIZER_FILES = (
    "tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json vocab.txt "
    "vocab.json merges.txt spm.model spiece.model sentencepiece.bpe.model"
).split()
_TIMEOUT_SECONDS = 60


def fetch(name: str) -> Path | None:
    """The cached file or folder of a published model, or None if `name` cannot be one."""
    if name in FLAIR_LANGUAGE_MODELS:
        return _from_flair(FLAIR_LANGUAGE_MODELS[name])
    repository = FLAIR_TAGGERS.get(name, name)
    owner = repository.split("/")[0]
    # A slip in a path under a local folder is not sent to the hub.
    if _HUB_ID.fullmatch(repository) and (owner == "flair" or not Path(owner).exists()):
        return _from_hub(repository)
    return None


def _from_flair(file_name: str) -> Path:
    cache = Path(os.environ.get("STACKNER_CACHE") or Path.home() / ".cache" / "stackner")
    path, url = cache / file_name, f"{FLAIR_URL}/{file_name}"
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
                tqdm.wrapattr(file, "write", size, desc=file_name, disable=None) as out,
            ):
                shutil.copyfileobj(reply, out)
            if part.stat().st_size < size:
                raise ConnectionError("the transfer was cut short")
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(
            f"Could not download {url} ({error}). Try again, or put the file at {path}."
        ) from error
    return path


def hub_folder(source: PathLike) -> Path:
    """A local folder, or the cached one of a hub id."""
    return Path(source) if Path(source).is_dir() else _from_hub(str(source))


def _from_hub(repository: str) -> Path:
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        cached = {
            name: Path(path)
            for name in (*_WEIGHTS, "config.json", *_TOKENIZER_FILES)
            if isinstance(path := try_to_load_from_cache(repository, name), str)
        }
        # A cached model is used as it is, so results do not change from one day to the next.
        is_whole = "config.json" not in cached or cached.keys() & set(_TOKENIZER_FILES)
        weights = next((cached[name] for name in _WEIGHTS if name in cached and is_whole), None)
        if weights is None:
            for name in _TOKENIZER_FILES if _hub_file(repository, "config.json") else ():
                _hub_file(repository, name)
            # The weights come last, so that a folder that has them is whole.
            weights = next(filter(None, (_hub_file(repository, name) for name in _WEIGHTS)), None)
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        weights = None
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        raise DownloadError(
            f"{repository!r} is not a file, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection, then try again."
        ) from error
    if weights is None:
        raise NotFoundError(
            f"{repository!r} is neither a file nor a model on the Hugging Face hub. Check the "
            "spelling, and log in if the model is private."
        )
    return weights.parent


def _hub_file(repository: str, name: str) -> Path | None:
    """None if the repository has no such file."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:
        replies = [getattr(each, "response", None) for each in (error, error.__cause__)]
        is_absent = any(getattr(reply, "status_code", None) == 404 for reply in replies)
        if is_absent and not isinstance(error, errors.RepositoryNotFoundError):
            return None
        raise
