"""The model file: safetensors with a version, a JSON description and a checksum."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open
from safetensors.numpy import save

from stackner.errors import ModelError
from stackner.files import PathLike, replacing
from stackner.storage.bundled import bundled_files
from stackner.storage.description import Arrays, Part, from_json, to_json
from stackner.storage.facts import Facts
from stackner.storage.saveable import Saveable, class_of

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"

# Vocabularies can outgrow safetensors' limit on its header, so the JSON travels as a tensor.
_DESCRIPTION = "__description__"
_LONGEST_DESCRIPTION = 500_000_000  # in bytes: a vocabulary of some thirty million words
_WRONG_VALUES = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def write_file(path: PathLike, kind: str, description: Any, tensors: Mapping[str, Any]) -> None:
    """`tensors` are numpy's or torch's."""
    stored = {name: np.asarray(as_array(each), order="C") for name, each in tensors.items()}
    packed = zlib.compress(json.dumps(description).encode(), level=1)
    stored[_DESCRIPTION] = np.frombuffer(packed, np.uint8)
    header = {"stackner_format": str(FORMAT_VERSION), "kind": kind, "crc32": _checksum(stored)}
    with replacing(path) as scratch:
        scratch.write_bytes(save(stored, header))


def as_array(tensor: Any) -> np.ndarray:
    """A view where that is possible. NumPy has no bfloat16, which becomes float32."""
    if isinstance(tensor, np.ndarray):
        return tensor
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy(force=True)


def read_file(path: PathLike) -> tuple[str, Any, Arrays]:
    """The kind, description and arrays that `write_file` was given."""
    remedy = "Copy or download it again."
    try:
        with safe_open(path, "np") as file:
            header = file.metadata() or {}
            if "stackner_format" not in header:
                raise ModelError(f"{path} holds another library's tensors. Load a stackner model.")
            if header["stackner_format"] != str(FORMAT_VERSION):
                raise ModelError(
                    f"{path} has format version {header['stackner_format']}, and this release "
                    f"reads version {FORMAT_VERSION}. Upgrade stackner."
                )
            halves = {name for name in file.keys() if file.get_slice(name).get_dtype() == "BF16"}
            arrays = {name: file.get_tensor(name) for name in file.keys() if name not in halves}
    except (SafetensorError, TypeError, AttributeError) as error:  # the last two: an odd type
        raise ModelError(f"{path} is not a usable model: {_contents(path)}. {remedy}") from error
    for name, raw in deserialize(Path(path).read_bytes()) if halves else ():
        if name in halves:
            arrays[name] = np.frombuffer(raw["data"], np.uint16).reshape(raw["shape"])
    if _checksum(arrays) != header.get("crc32") or _DESCRIPTION not in arrays:
        raise ModelError(f"{path} is damaged: its checksum does not match. {remedy}")
    for name in halves:  # bfloat16 is the upper half of float32
        arrays[name] = (arrays[name].astype(np.uint32) << 16).view(np.float32)
    with naming(path):
        text = zlib.decompressobj().decompress(arrays.pop(_DESCRIPTION).data, _LONGEST_DESCRIPTION)
        return header.get("kind", ""), json.loads(text), arrays


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Whatever a wrong description makes the block raise becomes an error about its file."""
    try:
        yield
    except (*_WRONG_VALUES, RuntimeError, zlib.error) as error:
        raise ModelError(f"{path} cannot be loaded: {str(error).rstrip('.')}.") from error


def is_ours(path: Path) -> bool:
    try:
        with safe_open(path, "np") as file:
            return "stackner_format" in (file.metadata() or {})
    except OSError, SafetensorError:
        return False


def save_model(
    path: PathLike, model: Saveable, facts: Any = None, shared: Mapping[str, Saveable] = {}
) -> None:
    """Write `model`, and `facts` about it, as one file.

    The parts in `shared` are left out: they are the bundled models of those names.
    """
    seen: dict[int, Part] = {}
    named = {name: each.as_part(seen) for name, each in shared.items()}
    left_out = {array.ctypes.data for each in named.values() for array in each.arrays.values()}
    part = model.as_part(seen)
    description = {
        "shared": {name: _weights_checksum(each.arrays) for name, each in named.items()},
        "model": to_json(part, list(named.values())),
        "facts": facts.to_json() if isinstance(facts, Facts) else facts or {},
    }
    arrays = {
        name: _narrowed(array)
        for name, array in distinct(part.arrays).items()
        if array.ctypes.data not in left_out
    }
    write_file(path, type(model).__name__, description, arrays)


def fingerprint(model: Saveable) -> str:
    """A short text that changes with the model's settings or weights."""
    part = model.as_part()
    settings = zlib.crc32(json.dumps(to_json(part, []), sort_keys=True).encode())
    return f"{settings:08x}{_weights_checksum(part.arrays)}"


def read_model(path: PathLike) -> tuple[Part, Facts]:
    kind, description, arrays = read_file(path)
    with naming(path):
        if "model" not in description:
            raise ModelError(f"it holds a {kind}, not a model. Load the {MODEL_FILE} beside it")
        shared = [_bundled_part(*named) for named in description.get("shared", {}).items()]
        part = from_json(description["model"], shared)
        part.arrays, part.prefix = arrays, ""
        return part, Facts.from_json(description["facts"])


def model_of(part: Part, facts: Facts, path: PathLike) -> Any:
    with naming(path):
        model = class_of(part).from_part(part)
    model.facts = facts
    return model


def _bundled_part(name: str, checksum: str) -> Part:
    part = read_model(bundled_files()[name])[0]
    if _weights_checksum(part.arrays) != checksum:
        raise ModelError(f"it was copied out of a release with another {name}. Load it by its name")
    return Part(part.kind, part.settings, bundled_arrays=part.arrays)


def distinct(named: Mapping[str, Any]) -> dict[str, Any]:
    """Each object under the first of its names."""
    first_names: dict[int, str] = {}
    for name, each in named.items():
        first_names.setdefault(id(each), name)
    return {name: named[name] for name in first_names.values()}


def _narrowed(array: np.ndarray) -> np.ndarray:
    """Half precision where that loses nothing."""
    if array.dtype == np.float32:
        with np.errstate(over="ignore"):
            for sample in (array.flat[:64], array):  # the first nearly always settles it
                if not np.array_equal(half := sample.astype(np.float16), sample):
                    return array
        return half
    return array


def _weights_checksum(arrays: Arrays) -> str:
    """The same whether or not they have been narrowed."""
    return _checksum(
        {
            name: array.astype(np.float32) if array.dtype == np.float16 else array
            for name, array in distinct(arrays).items()
        }
    )


def _checksum(arrays: Arrays) -> str:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].ravel().data, checksum)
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
