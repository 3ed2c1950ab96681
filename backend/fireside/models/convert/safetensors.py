"""Reading safetensors in blocks of rows. That library's NumPy interface has no bfloat16."""

import json
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from fireside.models.convert import UnsupportedError

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class StoredTensor:
    """A tensor's type, shape and place in a safetensors file."""

    path: Path
    offset: int
    kind: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(_STORED_AS[self.kind]).itemsize

    def part(self, start: int, count: int) -> "StoredTensor":
        offset = self.offset + start * self.size // self.shape[0]
        return replace(self, offset=offset, shape=(count, *self.shape[1:]))

    def rows(self, start: int, end: int) -> NDArray[np.float32]:
        stored, width = np.dtype(_STORED_AS[self.kind]), math.prod(self.shape[1:])
        count = (min(end, self.shape[0]) - start) * width
        offset = self.offset + start * width * stored.itemsize
        values = np.fromfile(self.path, stored, count, offset=offset).reshape(-1, *self.shape[1:])
        if self.kind == "BF16":  # The upper half of a float32.
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32)


def read_tensors(path: Path) -> dict[str, StoredTensor]:
    """Return the tensors of a safetensors file by name, without loading their data."""
    file_size = path.stat().st_size
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(min(header_size, file_size)))
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        offset = 8 + header_size + entry["data_offsets"][0]
        tensors[name] = StoredTensor(path, offset, entry["dtype"], tuple(entry["shape"]))
        if entry["dtype"] in _STORED_AS and offset + tensors[name].size > file_size:
            raise UnsupportedError(f"{path.name} is cut off")
    return tensors


def matching(
    stored: dict[str, StoredTensor],
    shapes: dict[str, tuple[int, ...]],
    unneeded: re.Pattern[str],
    names: gguf.TensorNameMap,
) -> dict[str, StoredTensor]:
    """Check that `stored` has just the tensors in `shapes`, and return them by their GGUF names."""
    for name in stored.keys() - shapes.keys():
        if not unneeded.fullmatch(name):
            raise UnsupportedError(f"it has the unknown tensor {name}")
    tensors = {}
    for name, shape in shapes.items():
        if (tensor := stored.get(name)) is None:
            raise UnsupportedError(f"it lacks the tensor {name}")
        if tensor.kind not in _STORED_AS:
            raise UnsupportedError(f"its tensor {name} is stored as {tensor.kind}")
        if tensor.shape != shape:
            raise UnsupportedError(f"its tensor {name} is {tensor.shape}, not {shape}")
        layer, _, role = name.rpartition(".")
        tensors[f"{names[layer]}.{role}"] = tensor
    return tensors
