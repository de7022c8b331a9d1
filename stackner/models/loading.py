"""From a name, a folder or a file to a model of the kind that was asked for."""

import contextlib
from pathlib import Path
from typing import Any

from stackner.errors import ModelError, NotFoundError
from stackner.extras import require_torch
from stackner.files import PathLike
from stackner.storage.bundled import BUNDLED, BUNDLED_FOLDER, LANGUAGE_MODELS, bundled_files
from stackner.storage.model import Model
from stackner.storage.store import MODEL_FILE, is_ours, model_of, read_model

# What programs written for Flair expect to find in a training folder.
_FLAIR_RESULT_FILES = ("best-model.pt", "final-model.pt", "best-lm.pt")
_MODEL_FILES = (MODEL_FILE, *_FLAIR_RESULT_FILES, "pytorch_model.bin")


def load_as[Kind: Model](kind: type[Kind], source: PathLike, **options: Any) -> Kind:
    """`options` are those of the kind's own `load`."""
    path = _find(source)
    model = _read(path) if is_ours(path) else _convert(path)
    if not isinstance(model, kind):
        held = type(model).__name__
        raise ModelError(f"{path} holds a {held}, not a {kind.__name__}. Use {held}.load.")
    if path.parent == BUNDLED_FOLDER:
        model.facts.skips_addresses = True
        name = "language-models" if path.stem in LANGUAGE_MODELS else path.stem
        with contextlib.suppress(FileNotFoundError):
            model.facts.card = (BUNDLED_FOLDER / f"{name}.md").read_text(encoding="utf-8")
    model.get_ready(path, **options)
    return model


def _read(path: Path) -> Model:
    part, facts = read_model(path)
    if part.kind not in ("SequenceTagger", "TextClassifier"):
        require_torch(f"Loading {path}")
        import stackner.embeddings  # noqa: F401  a file can only name classes that are defined
    return model_of(part, facts, path)


def _convert(path: Path) -> Model:
    from stackner.storage.torch_files import is_torch_file

    if not (path.is_dir() or is_torch_file(path)):
        return _read(path)  # which says what the file holds instead
    require_torch(f"Reading {path}, which another library saved,")
    if path.is_dir():
        from stackner.interop.hub_models import load_transformers

        return load_transformers(path)
    from stackner.interop.flair import load_flair

    return load_flair(path)


def names_language_model(source: str) -> bool:
    """Rather than word vectors."""
    from stackner.storage.downloads import FLAIR_LANGUAGE_MODELS

    path = Path(source)
    is_saved = path.is_dir() or path.suffix in (".pt", ".safetensors")
    return is_saved or source.removeprefix(BUNDLED) in (*LANGUAGE_MODELS, *FLAIR_LANGUAGE_MODELS)


def _find(source: PathLike) -> Path:
    """A model's file, or the folder of a transformers model."""
    bundled = bundled_files()
    if isinstance(source, str) and (name := source.removeprefix(BUNDLED)) in bundled:
        if source == name and _holds_model(Path(name)):
            raise ModelError(
                f"{name!r} is both a bundled model and a model in {Path.cwd()}. Use "
                f'"./{name}" for that one, or "{BUNDLED}{name}".'
            )
        return bundled[name]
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
    raise NotFoundError(
        f"{str(source)!r} is neither a file nor a known model. Check the path, or use a hub id, "
        f"a short name of Flair's or one of: {', '.join(bundled)}."
    )


def _holds_model(path: Path) -> bool:
    """Rather than data or a program that happens to have a model's name."""
    return is_ours(path) or any((path / name).is_file() for name in _MODEL_FILES)


def _in_folder(folder: Path) -> Path:
    from stackner.storage.downloads import is_transformers_folder

    if not is_ours(folder / MODEL_FILE) and is_transformers_folder(folder):
        return folder
    for name in _MODEL_FILES:
        if (folder / name).is_file():
            return folder / name
    raise NotFoundError(f"{folder} has no {MODEL_FILE}. Give a training folder or a model file.")
