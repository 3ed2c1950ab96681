"""Converting a sequence's state between its layouts with and without flash attention.

The two differ only in the values: without flash attention, each layer's are transposed. The format
is that of `llama_kv_cache::state_write`, for a model with a single cache of plain attention.
"""

import struct

import numpy as np
from numpy.typing import NDArray

_START = struct.Struct("<8xII")  # After a magic number and a sequence id: the streams, the cells.
_CELL_SIZE, _MROPE_CELL_SIZE = 12, 24
_LAYERS = struct.Struct("<II8x")  # Whether the values are transposed, and how many layers follow.
_ROWS = struct.Struct("<iQ")  # A type, and the bytes for each cell.
_COLUMNS = struct.Struct("<iII")  # A type, the bytes of one value, and the values for each cell.
_F16, _F16_SIZE = 1, 2


def swap_layout(state: NDArray[np.uint8], uses_mrope: bool = False) -> None:
    """Convert a state in place. Raise a `ValueError` if it is not of that format, in F16."""
    try:
        _swap(state, _MROPE_CELL_SIZE if uses_mrope else _CELL_SIZE)
    except struct.error as error:
        raise ValueError("the state ends too soon") from error


def _swap(state: NDArray[np.uint8], cell_size: int) -> None:
    data = state.data
    streams, cells = _START.unpack_from(data)
    at = _START.size + cells * cell_size
    is_transposed, layers = _LAYERS.unpack_from(data, at)
    _require(streams == 1 and is_transposed in (0, 1))
    state[at] = not is_transposed
    at += _LAYERS.size
    for _ in range(layers):  # The keys.
        at += _ROWS.size + cells * _ROWS.unpack_from(data, at)[1]
    for _ in range(layers):
        if is_transposed:
            kind, _, width = _COLUMNS.unpack_from(data, at)
            _ROWS.pack_into(data, at, kind, width * _F16_SIZE)
        else:
            kind, row_size = _ROWS.unpack_from(data, at)
            _COLUMNS.pack_into(data, at, kind, _F16_SIZE, width := row_size // _F16_SIZE)
        _require(kind == _F16)
        start, at = at + _ROWS.size, at + _ROWS.size + cells * width * _F16_SIZE
        values = state[start:at].view(np.uint16)
        values[:] = values.reshape((width, cells) if is_transposed else (cells, width)).T.ravel()
    _require(at == state.size)


def _require(is_as_expected: bool) -> None:
    if not is_as_expected:
        raise ValueError("the state is of another kind of cache")
