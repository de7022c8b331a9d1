"""The model file: safetensors with a version, a JSON description and a checksum."""

import json
import zlib
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from stackner.component import Component, build, describe
from stackner.errors import ModelError
from stackner.files import PathLike, replacing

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


def save_model(path: PathLike, model: Component, facts: dict[str, Any]) -> None:
    """Write `model`, and `facts` about it, as one file."""
    tensors = {name: _narrowed(tensor) for name, tensor in _distinct_tensors(model).items()}
    write_file(path, type(model).__name__, {"model": describe(model), "facts": facts}, tensors)


def load_model(path: PathLike) -> tuple[Component, dict[str, Any]]:
    kind, description, tensors = read_file(path)
    if "model" not in description:
        raise ModelError(f"{path} holds a {kind}, not a model. Load the {MODEL_FILE} beside it.")
    try:
        with torch.random.fork_rng(devices=[]):  # initialising must not use up the caller's seed
            model = build(description["model"])
        wanted = _distinct_tensors(model)
        if _shapes(wanted) != _shapes(tensors):
            raise ModelError("its tensors do not fit its description. Save it again")
        with torch.no_grad():
            for name, tensor in wanted.items():
                tensor.copy_(tensors[name])
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise ModelError(f"{path} cannot be loaded: {error}.") from error
    return model.eval(), description["facts"]


def _distinct_tensors(model: nn.Module) -> dict[str, Tensor]:
    """The state dict, with a tensor that has several names under the first of them."""
    first_names: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in model.state_dict(keep_vars=True).items():
        first_names.setdefault(id(tensor), (name, tensor))
    return dict(first_names.values())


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
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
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
