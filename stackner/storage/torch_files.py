"""Reading what `torch.save` wrote, in its zip or its older form, without running any of it."""

import math
import re
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from stackner.storage.pickles import InertUnpickler

_ZIP_START = b"PK\x03\x04"
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_BFLOAT16 = np.dtype("<u2")  # numpy has no such type: it is the upper half of a float32
_DTYPES: dict[str, Any] = {
    "torch.FloatStorage": "<f4",
    "torch.DoubleStorage": "<f8",
    "torch.HalfStorage": "<f2",
    "torch.BFloat16Storage": _BFLOAT16,
    "torch.LongStorage": "<i8",
    "torch.IntStorage": "<i4",
    "torch.ByteStorage": "u1",
    "torch.BoolStorage": "?",
}


@dataclass
class _Storage:
    dtype: np.dtype
    content: bytes = b""


@dataclass
class StoredTensor:
    """A view of a storage, whose bytes come after the pickle that mentions it."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def value(self) -> np.ndarray:
        """A copy in float32."""
        dtype, content = self.storage.dtype, self.storage.content
        if math.prod(self.shape) * dtype.itemsize > len(content):
            raise ValueError("a tensor is larger than its storage")
        strides = [stride * dtype.itemsize for stride in self.strides]
        view = np.ndarray(self.shape, dtype, content, self.offset * dtype.itemsize, strides)
        if dtype == _BFLOAT16:
            return (view.astype(np.uint32) << 16).view(np.float32)
        return view.astype(np.float32)


_BUILDERS: dict[str, Any] = {
    "torch._utils._rebuild_tensor_v2": lambda *fields: StoredTensor(*fields[:4]),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
}


def is_torch_file(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(32)
    return start.startswith(_ZIP_START) or _LEGACY_MAGIC in start


def is_flair_file(path: Path) -> bool:
    """Every release of Flair pickles a dict whose first key is `state_dict`."""
    with path.open("rb") as file:
        return re.search(rb"\n(\0\0\0)?state_dict", file.read(1024)) is not None


def read_torch_file(path: Path) -> Any:
    """The saved value, with `Record`s in place of objects and `StoredTensor`s for tensors."""
    storages: dict[str, _Storage] = {}

    def resolve(identifier: tuple[Any, ...]) -> Any:
        if identifier[0] == "module":  # a class, followed by its source text
            return identifier[1]
        kind, key = identifier[1].path.replace(".cuda", ""), identifier[2]
        return storages.setdefault(key, _Storage(np.dtype(_DTYPES[kind])))

    def unpickle(file: IO[bytes]) -> Any:
        return InertUnpickler(file, _BUILDERS, resolve).load()

    with path.open("rb") as file:
        is_zip = file.read(4) == _ZIP_START
        file.seek(0)
        if is_zip:
            with zipfile.ZipFile(file) as archive:
                if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                    raise ValueError("it is a compressed archive; unpack it first")
                root = archive.namelist()[0].split("/")[0]
                with archive.open(f"{root}/data.pkl") as pickled:
                    value = unpickle(pickled)
                for key, storage in storages.items():
                    storage.content = archive.read(f"{root}/data/{key}")
            return value
        *_, value, keys = (unpickle(file) for _ in range(5))
        for key in keys:
            size = struct.unpack("<q", file.read(8))[0] * storages[key].dtype.itemsize
            if not 0 <= size <= path.stat().st_size - file.tell():
                raise EOFError("it is cut short")
            storages[key].content = file.read(size)
        return value
