"""Reading what `torch.save` wrote, in its zip or its older form, without running any of it."""

import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from stackner.interop.pickles import InertUnpickler

_ZIP_START = b"PK\x03\x04"
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_DTYPES = {
    "torch.FloatStorage": torch.float32,
    "torch.DoubleStorage": torch.float64,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.IntStorage": torch.int32,
    "torch.ByteStorage": torch.uint8,
    "torch.BoolStorage": torch.bool,
}


@dataclass
class _Storage:
    dtype: torch.dtype
    content: bytes = b""


@dataclass
class StoredTensor:
    """A view of a storage, whose bytes come after the pickle that mentions it."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def value(self) -> Tensor:
        content = torch.from_numpy(np.frombuffer(self.storage.content, np.uint8).copy())
        elements = content.view(self.storage.dtype)
        if np.prod(self.shape, dtype=object) > len(elements):
            raise ValueError("a tensor is larger than its storage")
        return elements.as_strided(self.shape, self.strides, self.offset).float()


_BUILDERS: dict[str, Any] = {
    "torch._utils._rebuild_tensor_v2": lambda *fields: StoredTensor(*fields[:4]),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
}


def is_torch_file(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(32)
    return start.startswith(_ZIP_START) or _LEGACY_MAGIC in start


def read_torch_file(path: Path) -> Any:
    """The saved value, with `Record`s in place of objects and `StoredTensor`s for tensors."""
    storages: dict[str, _Storage] = {}

    def resolve(identifier: tuple[Any, ...]) -> Any:
        if identifier[0] == "module":  # a class, followed by its source text
            return identifier[1]
        kind, key = identifier[1].path.replace(".cuda", ""), identifier[2]
        return storages.setdefault(key, _Storage(_DTYPES[kind]))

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
