"""The model file: safetensors with a version, a JSON description and a checksum."""

import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from stackner.errors import ModelError
from stackner.files import PathLike, replacing
from stackner.nn.component import Component, build, describe
from stackner.storage.bundled import bundled_files

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"

# Vocabularies can outgrow safetensors' limit on its header, so the JSON travels as a tensor.
_DESCRIPTION = "__description__"


def write_file(path: PathLike, kind: str, description: Any, tensors: dict[str, Tensor]) -> None:
    packed = bytearray(zlib.compress(json.dumps(description).encode(), level=1))
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    stored[_DESCRIPTION] = torch.frombuffer(packed, dtype=torch.uint8)
    header = {"stackner_format": str(FORMAT_VERSION), "kind": kind, "crc32": _checksum(stored)}
    with replacing(path) as scratch:
        scratch.write_bytes(save(stored, header))


def read_file(path: PathLike) -> tuple[str, Any, dict[str, Tensor]]:
    """The kind, description and tensors that `write_file` was given."""
    remedy = "Copy or download it again."
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if "stackner_format" not in header:
                raise ModelError(f"{path} holds another library's tensors. Load a stackner model.")
            if header["stackner_format"] != str(FORMAT_VERSION):
                raise ModelError(
                    f"{path} has format version {header['stackner_format']}, and this release "
                    f"reads version {FORMAT_VERSION}. Upgrade stackner."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}
    except SafetensorError as error:
        raise ModelError(f"{path} is not a usable model: {_contents(path)}. {remedy}") from error
    if _checksum(tensors) != header.get("crc32") or _DESCRIPTION not in tensors:
        raise ModelError(f"{path} is damaged: its checksum does not match. {remedy}")
    description = json.loads(zlib.decompress(tensors.pop(_DESCRIPTION).numpy().tobytes()))
    return header.get("kind", ""), description, tensors


def is_ours(path: Path) -> bool:
    try:
        with safe_open(path, "pt") as file:
            return "stackner_format" in (file.metadata() or {})
    except (OSError, SafetensorError):
        return False


def save_model(
    path: PathLike, model: Component, facts: dict[str, Any], shared: Mapping[str, Component] = {}
) -> None:
    """Write `model`, and `facts` about it, as one file.

    The parts in `shared` are left out: they are the bundled models of those names.
    """
    parts = list(shared.values())
    tensors = {name: _narrowed(tensor) for name, tensor in _distinct_tensors(model, parts).items()}
    description = {
        "shared": {name: _checksum(_distinct_tensors(part)) for name, part in shared.items()},
        "model": describe(model, list(parts)),
        "facts": facts,
    }
    write_file(path, type(model).__name__, description, tensors)


def fingerprint(model: Component) -> str:
    """A short text that changes with the model's settings or weights."""
    tensors = _distinct_tensors(model)
    return f"{zlib.crc32(json.dumps(describe(model)).encode()):08x}{_checksum(tensors)}"


def load_model(path: PathLike) -> Component:
    kind, description, tensors = read_file(path)
    if "model" not in description:
        raise ModelError(f"{path} holds a {kind}, not a model. Load the {MODEL_FILE} beside it.")
    try:
        with torch.random.fork_rng(devices=[]):  # initialising must not use up the caller's seed
            parts = [_bundled_part(*named) for named in description.get("shared", {}).items()]
            model = build(description["model"], list(parts))
        model.facts = dict(description["facts"])
        wanted = _distinct_tensors(model, parts)
        if _shapes(wanted) != _shapes(tensors):
            raise ModelError("its tensors do not fit its description. Save it again")
        with torch.no_grad():
            for name, tensor in wanted.items():
                tensor.copy_(tensors[name])
    except (ValueError, TypeError, LookupError, RuntimeError, AttributeError) as error:
        raise ModelError(f"{path} cannot be loaded: {error}.") from error
    return model.eval()


def _bundled_part(name: str, checksum: str) -> Component:
    part = load_model(bundled_files()[name]).requires_grad_(False)
    if _checksum(_distinct_tensors(part)) != checksum:
        raise ModelError(f"it was copied out of a release with another {name}. Load it by its name")
    return part


def _distinct_tensors(model: nn.Module, without: Sequence[nn.Module] = ()) -> dict[str, Tensor]:
    """The state dict, with a tensor that has several names under the first of them."""
    first_names: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in model.state_dict(keep_vars=True).items():
        first_names.setdefault(id(tensor), (name, tensor))
    skipped = {id(weight) for part in without for weight in part.parameters()}
    return dict(named for key, named in first_names.items() if key not in skipped)


def _shapes(tensors: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _narrowed(tensor: Tensor) -> Tensor:
    """Half precision where that loses nothing."""
    if tensor.dtype == torch.float32 and torch.equal(half := tensor.half(), tensor):
        return half
    return tensor


def _checksum(tensors: dict[str, Tensor]) -> str:
    checksum = 0
    for name in sorted(tensors):
        data = tensors[name].detach().cpu().reshape(-1).view(torch.uint8).numpy().data
        checksum = zlib.crc32(data, checksum)
    return f"{checksum:08x}"


def _contents(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        start = file.read(64)
    if not start:
        return "it is empty"
    if start[8:9] == b"{":
        return "it is cut short or damaged"
    if start.lstrip().startswith(b"<"):
        return "it holds an HTML page"
    if start.startswith(b"version https://git-lfs"):
        return "it holds a Git LFS pointer"
    return f"it holds other data, starting {start[:16]!r}"
