"""From a name, a folder or a file to a model of the kind that was asked for."""

from pathlib import Path
from typing import Any, TypeVar

from stackner.component import Component
from stackner.errors import ModelError, NotFoundError
from stackner.files import PathLike
from stackner.interop.torch_files import is_torch_file
from stackner.model import Model
from stackner.store import MODEL_FILE, load_model

BUNDLED_FOLDER = Path(__file__).parent / "pretrained"
# What programs written for Flair expect to find in a training folder.
_FLAIR_RESULT_FILES = ("best-model.pt", "final-model.pt", "best-lm.pt")

Kind = TypeVar("Kind", bound=Model)


def load_as(kind: type[Kind], source: PathLike) -> Kind:
    import stackner.embeddings  # a file can only name classes that are defined
    import stackner.models  # noqa: F401

    path = _find(source)
    if is_torch_file(path):
        from stackner.interop.flair import load_flair

        model: Component = load_flair(path)
        facts: dict[str, Any] = {}
    else:
        model, facts = load_model(path)
    if not isinstance(model, kind):
        held = type(model).__name__
        raise ModelError(f"{path} holds a {held}, not a {kind.__name__}. Use {held}.load.")
    model.facts = facts
    return model


def _find(source: PathLike) -> Path:
    bundled = {file.stem: file for file in sorted(BUNDLED_FOLDER.glob("*.safetensors"))}
    # A name wins over a folder that happens to share it; "./ner" or a Path means the folder.
    if isinstance(source, str) and source in bundled:
        return bundled[source]
    path = Path(source).expanduser()
    if path.is_file():
        return path
    folder = path.parent if path.name in _FLAIR_RESULT_FILES else path
    if (folder / MODEL_FILE).is_file():
        return folder / MODEL_FILE
    if path.is_dir():
        for name in (*_FLAIR_RESULT_FILES, "pytorch_model.bin"):
            if (path / name).is_file():
                return path / name
        raise NotFoundError(f"{path} has no {MODEL_FILE}. Give a training folder or a model file.")

    from stackner.interop import downloads

    if isinstance(source, str) and (fetched := downloads.fetch(source)):
        return fetched
    names = ", ".join([*bundled, *downloads.FLAIR_TAGGERS, *downloads.FLAIR_LANGUAGE_MODELS])
    raise NotFoundError(
        f"{str(source)!r} is neither a file nor a known model. Check the path, or use a hub id "
        f"or one of: {names}."
    )
