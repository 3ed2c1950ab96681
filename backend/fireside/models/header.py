"""A quick reader of GGUF headers. `gguf.GGUFReader` takes seconds on a large vocabulary."""

import math
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from gguf import GGML_QUANT_SIZES, GGUF_DEFAULT_ALIGNMENT, GGUFValueType

from fireside.values.errors import ModelError
from fireside.values.wording import size

_SCALARS = {
    GGUFValueType[name].value: struct.Struct(f"<{code}")
    for name, code in {
        "UINT8": "B",
        "UINT16": "H",
        "UINT32": "I",
        "UINT64": "Q",
        "FLOAT32": "f",
        "INT8": "b",
        "INT16": "h",
        "INT32": "i",
        "INT64": "q",
        "FLOAT64": "d",
        "BOOL": "?",
    }.items()
}
_U32, _U64 = _SCALARS[GGUFValueType.UINT32], _SCALARS[GGUFValueType.UINT64]
_LONGEST_KEPT_ARRAY = 1024
_CHUNK = 1 << 20
_OTHER_FORMATS = {
    (b"lmgg", b"fmgg", b"tjgg"): "is in the old GGML format, which llama.cpp no longer reads",
    (b"version https://git-lfs",): "is a Git LFS pointer, not the model that it points to",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "is a web page that was saved in place of the model",
    (b"PK\x03\x04",): "is a zip archive or a PyTorch file, not a GGUF model",
}


class DamagedError(ModelError):
    """The file is truncated, corrupt or no GGUF file, so downloading it again may help."""


@dataclass(frozen=True)
class Header:
    """What the header of one GGUF file says."""

    metadata: dict[str, Any]
    """Long arrays are `None`, and so are arrays of strings."""
    tensors: dict[str, int]
    """The bytes of each, by name."""
    shapes: dict[str, tuple[int, ...]]
    vocabulary_size: int
    file_size: int


class _Tensor(NamedTuple):
    start: int
    end: int
    name: str
    shape: tuple[int, ...]


def read_header(path: Path) -> Header:
    """Read a file's metadata, and check that all its tensors are there."""
    try:
        with path.open("rb") as file:
            _check_magic(path, file.read(32))
            return _parse(path, _Reader(file))
    except FileNotFoundError as error:
        raise ModelError(f"There is no file at {path}.") from error
    except OSError as error:
        cause = "it is a folder" if path.is_dir() else error.strerror
        raise ModelError(f"Cannot read {path}: {cause}.") from error
    except (struct.error, OverflowError) as error:
        raise DamagedError(
            f"{path.name} is cut off inside its header. Download it again."
        ) from error
    except (KeyError, TypeError, ZeroDivisionError, RecursionError) as error:
        raise DamagedError(f"{path.name} has a damaged header. Download it again.") from error


def _check_magic(path: Path, start: bytes) -> None:
    if start.startswith(b"GGUF"):
        return
    if not start:
        raise DamagedError(f"{path.name} is empty. Download it again.")
    if path.suffix == ".safetensors":
        raise DamagedError(
            f"{path.name} is not a GGUF model. Give its Hugging Face repository to convert it."
        )
    known = (verdict for magics, verdict in _OTHER_FORMATS.items() if start.startswith(magics))
    raise DamagedError(f"{path.name} {next(known, 'is not a GGUF model')}.")


def _parse(path: Path, reader: "_Reader") -> Header:
    _magic, version = reader.number(_U32), reader.number(_U32)
    if version not in (2, 3):
        raise ModelError(f"{path.name} is GGUF version {version}; llama.cpp reads 2 and 3.")
    tensor_count, key_count = reader.number(_U64), reader.number(_U64)
    metadata, vocabulary_size = dict[str, Any](), 0
    for _ in range(key_count):
        key = reader.text()
        metadata[key] = reader.value(reader.number(_U32))
        if key == "tokenizer.ggml.tokens":
            vocabulary_size = reader.last_array_length
    tensors = sorted(reader.tensor() for _ in range(tensor_count))
    data_size = max((each.end for each in tensors), default=0)
    padding = -reader.offset % metadata.get("general.alignment", GGUF_DEFAULT_ALIGNMENT)
    needed, present = reader.offset + padding + data_size, reader.size
    if tensor_count and present < needed:
        raise DamagedError(
            f"{path.name} is cut off: {size(needed - present)} of {size(needed)} is missing. "
            "Download it again."
        )
    # From one start to the next, which holds for tensor types that `gguf` does not know, too.
    ends = [*(each.start for each in tensors[1:]), present - reader.offset - padding]
    sizes = {each.name: end - each.start for each, end in zip(tensors, ends, strict=False)}
    shapes = {each.name: each.shape for each in tensors}
    return Header(metadata, sizes, shapes, vocabulary_size, present)


class _Reader:
    """Reads and does not map: a mapped file that another program truncates raises SIGBUS."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        file.seek(0)
        self.last_array_length = 0

    @property
    def offset(self) -> int:
        return self._file.tell()

    def number(self, layout: struct.Struct) -> Any:
        [value] = layout.unpack(self._file.read(layout.size))
        return value

    def text(self) -> str:
        return self._file.read(self._within_file(self.number(_U64))).decode(errors="replace")

    def value(self, kind: int) -> Any:
        if kind == GGUFValueType.STRING:
            return self.text()
        if kind != GGUFValueType.ARRAY:
            return self.number(_SCALARS[kind])
        kind, count = self.number(_U32), self.number(_U64)
        self.last_array_length = count
        if kind == GGUFValueType.STRING:
            self._skip_texts(count)
        elif count <= _LONGEST_KEPT_ARRAY:
            return [self.value(kind) for _ in range(count)]
        else:
            self._file.seek(self._within_file(count * _SCALARS[kind].size), os.SEEK_CUR)
        return None

    def tensor(self) -> _Tensor:
        """Read one tensor's description."""
        name = self.text()
        shape = tuple(self.number(_U64) for _ in range(min(self.number(_U32), 8)))
        kind, start = self.number(_U32), self.number(_U64)
        # The engine may know types that this table does not; it checks those itself.
        block_weights, block_bytes = GGML_QUANT_SIZES.get(kind, (1, 0))
        return _Tensor(start, start + math.prod(shape) // block_weights * block_bytes, name, shape)

    def _skip_texts(self, count: int) -> None:
        """A vocabulary has up to a million, so they are skipped within chunks."""
        chunk, start, at = b"", self.offset, 0
        for _ in range(count):
            try:
                at += _U64.size + _U64.unpack_from(chunk, at)[0]
            except struct.error:
                start = self._file.seek(min(start + at, self.size))
                chunk = self._file.read(_CHUNK)
                at = _U64.size + _U64.unpack_from(chunk)[0]
        self._file.seek(start)
        self._file.seek(self._within_file(at), os.SEEK_CUR)

    def _within_file(self, length: int) -> int:
        if self.offset + length > self.size:
            raise struct.error
        return length
