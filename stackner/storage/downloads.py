"""Fetching published models, and reusing them without a network."""

import json
import os
import re
from pathlib import Path

from stackner.errors import DownloadError, MissingExtraError, ModelError, NotFoundError
from stackner.fetching import cached_file
from stackner.files import PathLike
from stackner.storage import flair_names
from stackner.storage.flair_names import LANGUAGE_MODELS as FLAIR_LANGUAGE_MODELS
from stackner.storage.flair_names import TAGGERS as FLAIR_TAGGERS
from stackner.storage.torch_files import is_flair_file

FLAIR_URL = "https://flair.informatik.hu-berlin.de/resources/embeddings/flair"
FLAIR_VECTORS_URL = "https://flair.informatik.hu-berlin.de/resources/embeddings/token"
FLAIR_MODELS_URL = "https://nlp.informatik.hu-berlin.de/resources/models"
GENSIM_URL = "https://github.com/RaRe-Technologies/gensim-data/releases/download"

_GENSIM_VECTORS = [
    *(f"glove-wiki-gigaword-{width}" for width in (50, 100, 200, 300)),
    *(f"glove-twitter-{width}" for width in (25, 50, 100, 200)),
    "conceptnet-numberbatch-17-06-300",
    "fasttext-wiki-news-subwords-300",
    "word2vec-google-news-300",
    "word2vec-ruscorpora-300",
]
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.pt)(?<!\.bin)(?<!\.safetensors)(@\w[\w./-]*)?")
_CONFIG = "config.json"
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_VOCABULARIES = (
    "tokenizer.json vocab.txt vocab.json spm.model spiece.model sentencepiece.bpe.model "
    "tokenizer.model"
).split()
_TOKENIZER_SETTINGS = (
    "tokenizer_config.json special_tokens_map.json added_tokens.json merges.txt".split()
)


def fetch(name: str) -> Path | None:
    """The cached file or folder of a published model, or None if `name` cannot be one."""
    if file := FLAIR_LANGUAGE_MODELS.get(name):
        return cached_file(f"{FLAIR_URL}/{file}", file)
    if file := flair_names.MODELS.get(name):
        return cached_file(f"{FLAIR_MODELS_URL}/{file}", Path(file).name)
    if reason := flair_names.REFUSED.get(name):
        raise ModelError(f"Flair's {name!r} {reason}.")
    repository = FLAIR_TAGGERS.get(name, name)
    return _from_hub(repository) if _is_hub_id(repository) else None


def names_encoder(source: str) -> bool:
    """Whether this is a transformers model, rather than word vectors or a language model."""
    if (path := Path(source).expanduser()).exists():
        return is_transformers_folder(path)
    # The first encoders, such as xlm-roberta-base, are also known without their owners.
    if re.fullmatch(r"[\w-]*bert[\w-]*", source):
        return True
    return _is_hub_id(source) and is_transformers_folder(_from_hub(source))


def _is_hub_id(name: str) -> bool:
    owner = name.split("/")[0]
    # A slip in a path under a local folder is not sent to the hub.
    return bool(_HUB_ID.fullmatch(name)) and (owner == "flair" or not Path(owner).exists())


def fetch_vectors(name: str) -> Path:
    """The cached file of word vectors that Flair or gensim-data publishes."""
    if file := flair_names.word_vector_file(name):
        cached_file(f"{FLAIR_VECTORS_URL}/{file}.vectors.npy", f"{file}.vectors.npy")
        return cached_file(f"{FLAIR_VECTORS_URL}/{file}", file)
    name = "glove-wiki-gigaword-100" if name in ("glove", "en-glove") else name
    if name not in _GENSIM_VECTORS:
        raise NotFoundError(
            f"{name!r} is neither a file nor known word vectors. Use a path, glove, or one of: "
            f"{', '.join(_GENSIM_VECTORS)}."
        )
    # In gensim's own cache, so that what it has downloaded is found.
    folder = Path(os.environ.get("GENSIM_DATA_DIR", "~/gensim-data")).expanduser().absolute()
    return cached_file(f"{GENSIM_URL}/{name}/{name}.gz", str(folder / name / f"{name}.gz"))


def hub_folder(source: PathLike) -> Path:
    """A local folder, or the cached one of a hub id, which may end in `@revision`."""
    folder = Path(source).expanduser()
    return folder if folder.is_dir() else _from_hub(str(source))


def is_transformers_folder(folder: Path) -> bool:
    """Some of Flair's repositories hold a config.json too."""
    pickles = [*folder.glob("pytorch_model.bin"), *folder.glob("*.pt")]
    return (folder / _CONFIG).is_file() and not any(map(is_flair_file, pickles))


def weight_files(folder: Path) -> list[Path]:
    """The one file of a folder's weights, or the shards that its index lists."""
    first = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if first is None or first.suffix != ".json":
        return [first] if first else []
    try:
        shards = json.loads(first.read_bytes())["weight_map"].values()
        return sorted({folder / Path(shard).name for shard in shards})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{first} does not list the weights' files. Fetch it again.") from error


def _from_hub(source: str) -> Path:
    try:
        from huggingface_hub import errors
    except ImportError as error:
        raise MissingExtraError(
            f"{source!r} is not a file, and the slim install cannot fetch from the Hugging Face "
            "hub. Add its client with: pip install huggingface-hub"
        ) from error
    repository, _, revision = source.partition("@")
    try:
        folder = _unchanged_copy(repository, revision or None)
        folder = folder or _download(repository, revision or None)
    except errors.RepositoryNotFoundError, errors.HFValidationError:
        folder = None
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        raise DownloadError(
            f"{source!r} is not a file, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection, then try again."
        ) from error
    if folder is None:
        raise NotFoundError(
            f"{source!r} is neither a file nor a model on the Hugging Face hub. Check the "
            "spelling, and log in if the model is private."
        )
    return folder


def _unchanged_copy(repository: str, revision: str | None) -> Path | None:
    """A whole cached model, unless one request finds a newer upload. Offline, none does."""
    from huggingface_hub import try_to_load_from_cache

    for name in (_CONFIG, *_WEIGHTS):
        if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
            folder = Path(cached).parent
            weights = weight_files(folder)
            has_vocabulary = any((folder / each).is_file() for each in _VOCABULARIES)
            is_whole = weights and all(file.is_file() for file in weights)
            if not is_whole or (is_transformers_folder(folder) and not has_vocabulary):
                return None
            newest = _hub_file(repository, revision, name)
            return folder if newest and newest.parent.name == folder.name else None
    return None


def _download(repository: str, revision: str | None) -> Path | None:
    if _hub_file(repository, revision, _CONFIG):
        for name in (*_VOCABULARIES, *_TOKENIZER_SETTINGS):
            _hub_file(repository, revision, name)
    # The weights come last, so that a folder that has them is whole.
    for name in _WEIGHTS:
        if first := _hub_file(repository, revision, name):
            for shard in weight_files(first.parent):
                if shard != first:
                    _hub_file(repository, revision, shard.name)
            return first.parent
    return None


def _hub_file(repository: str, revision: str | None, name: str) -> Path | None:
    """None if the repository has no such file."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:
        replies = [getattr(each, "response", None) for each in (error, error.__cause__)]
        is_absent = any(getattr(reply, "status_code", None) == 404 for reply in replies)
        if is_absent and not isinstance(error, errors.RepositoryNotFoundError):
            return None
        raise
