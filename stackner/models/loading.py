"""From a name, a folder or a file to a model of the kind that was asked for."""

import contextlib
from pathlib import Path
from typing import TypeVar

from stackner.errors import ModelError, NotFoundError
from stackner.files import PathLike
from stackner.interop.torch_files import is_torch_file
from stackner.nn.model import Model
from stackner.storage.bundled import BUNDLED_FOLDER, LANGUAGE_MODELS, bundled_files
from stackner.storage.store import MODEL_FILE, is_ours, load_model

# What programs written for Flair expect to find in a training folder.
_FLAIR_RESULT_FILES = ("best-model.pt", "final-model.pt", "best-lm.pt")

Kind = TypeVar("Kind", bound=Model)


def load_as(kind: type[Kind], source: PathLike) -> Kind:
    import stackner.embeddings  # a file can only name classes that are defined
    import stackner.models  # noqa: F401

    path = _find(source)
    if path.is_dir():
        from stackner.interop.hub_models import load_transformers

        model: object = load_transformers(path)
    elif is_torch_file(path):
        from stackner.interop.flair import load_flair

        model = load_flair(path)
    else:
        model = load_model(path)
    if not isinstance(model, kind):
        held = type(model).__name__
        raise ModelError(f"{path} holds a {held}, not a {kind.__name__}. Use {held}.load.")
    if path.parent == BUNDLED_FOLDER:
        name = "language-models" if path.stem in LANGUAGE_MODELS else path.stem
        with contextlib.suppress(FileNotFoundError):
            model.facts["card"] = (BUNDLED_FOLDER / f"{name}.md").read_text(encoding="utf-8")
    return model


def names_language_model(source: str) -> bool:
    """Rather than word vectors."""
    from stackner.storage.downloads import FLAIR_LANGUAGE_MODELS

    path = Path(source)
    is_saved = path.is_dir() or path.suffix in (".pt", ".safetensors")
    return is_saved or source in (*LANGUAGE_MODELS, *FLAIR_LANGUAGE_MODELS)


def _find(source: PathLike) -> Path:
    """A model's file, or the folder of a transformers model."""
    bundled = bundled_files()
    # A name wins over a folder that happens to share it; "./ner" or a Path means the folder.
    if isinstance(source, str) and source in bundled:
        return bundled[source]
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.name in _FLAIR_RESULT_FILES and (path.parent / MODEL_FILE).is_file():
        return path.parent / MODEL_FILE
    if path.is_dir():
        return _in_folder(path)

    from stackner.storage import downloads

    if isinstance(source, str) and (fetched := downloads.fetch(source)):
        return _in_folder(fetched) if fetched.is_dir() else fetched
    names = ", ".join([*bundled, *downloads.FLAIR_TAGGERS, *downloads.FLAIR_LANGUAGE_MODELS])
    raise NotFoundError(
        f"{str(source)!r} is neither a file nor a known model. Check the path, or use a hub id "
        f"or one of: {names}."
    )


def _in_folder(folder: Path) -> Path:
    if (folder / "config.json").is_file() and not is_ours(folder / MODEL_FILE):
        return folder
    for name in (MODEL_FILE, *_FLAIR_RESULT_FILES, "pytorch_model.bin"):
        if (folder / name).is_file():
            return folder / name
    raise NotFoundError(f"{folder} has no {MODEL_FILE}. Give a training folder or a model file.")
