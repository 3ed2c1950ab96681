"""A projector, through llama.cpp's mtmd library: it turns pixels into embeddings for the model."""

import ctypes
import itertools
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from fireside.native import runtime
from fireside.native.batch import Embeddings
from fireside.native.dry_load import DryLoad
from fireside.native.weights import Weights
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import CancelledError, ModelError
from fireside.values.plan import Placement

try:
    from llama_cpp import mtmd_cpp as mtmd
except (OSError, RuntimeError) as error:
    raise ModelError("This build of the engine, llama.cpp, cannot read pictures.") from error

_NODES_BETWEEN_CHECKS = 8
_LARGE_SIDE = 4096


class TileShape(NamedTuple):
    """What a tile takes in a prompt, whatever it shows."""

    rows: int
    positions: int
    grid: NDArray[np.int32] | None
    """With M-RoPE: the four positions of each row, if the tile's first is 0, and if it is 1."""


class Projector:
    """Any thread may ask for a `layout`, and one at a time may `encode`."""

    def __init__(
        self, path: Path, weights: Weights, threads: int, gpu: str, batch_size: int, cancel: Cancel
    ) -> None:
        """`gpu` is a device's name, or empty for the CPU."""
        self._path, self._is_abandoned = path, False
        self._may_go_on: Callable[[], bool] = lambda: True
        self._nodes = itertools.count(1)
        self._on_node = llama_cpp.ggml_backend_sched_eval_callback(self._check)
        mtmd.mtmd_log_set(runtime.on_log, None)
        parameters = mtmd.mtmd_context_params_default()
        parameters.n_threads, parameters.use_gpu = threads, bool(gpu)
        parameters.device = next((it.pointer for it in runtime.devices() if it.name == gpu), None)
        parameters.print_timings = parameters.warmup = False
        parameters.progress_callback = mtmd.mtmd_progress_callback(lambda *_: not cancel.is_set())
        if not gpu:  # A GPU is soon done, and would have to be waited for at each check.
            parameters.cb_eval = self._on_node
        with ExitStack() as stack:
            model = weights.pointer
            if weights.gpu:  # mtmd keeps a pointer into the model, and weights on a GPU may move.
                model = stack.enter_context(closing(DryLoad(weights.path, Placement(), {}))).pointer
            self._width = llama_cpp.llama_model_n_embd_inp(model)
            self._pointer = self._load(model, parameters, cancel)
            stack.callback(lambda: mtmd.mtmd_free(self._pointer))
            self.is_causal = not mtmd.mtmd_decode_use_non_causal(self._pointer, None)
            # Such a tile must be one batch, and the plan leaves a GPU no room for a larger one.
            if weights.gpu and not self.is_causal and self._largest_tile() > batch_size:
                parameters.image_max_tokens = batch_size
                mtmd.mtmd_free(self._pointer)
                self._pointer = None
                self._pointer = self._load(model, parameters, cancel)
            self.close = stack.pop_all().close

    def layout(self, width: int, height: int) -> list[list[int] | TileShape]:
        """Return the tiles of a picture of this size, and the tokens that go around them."""
        with closing(self.preprocess(width, height, None)) as chunks:
            pieces = [self._shape(it) if _is_tile(it) else _tokens(it) for it in chunks.each]
        if any(isinstance(each, list) and llama_cpp.LLAMA_TOKEN_NULL in each for each in pieces):
            raise ModelError(
                f"{self._path.name} is another model's projector: this model lacks the tokens "
                "that it puts around a picture."
            )
        return pieces

    def preprocess(self, width: int, height: int, pixels: bytes | None) -> "Chunks":
        """Scale and cut a picture of RGB bytes. Without any, the result can only be measured."""
        if pixels is not None and len(pixels) != 3 * width * height:
            raise ValueError(f"{len(pixels)} bytes are not a picture of {width} by {height}")
        data = ctypes.cast(ctypes.c_char_p(pixels), ctypes.POINTER(ctypes.c_uint8))
        bitmap, chunks = mtmd.mtmd_bitmap_init(width, height, data), Chunks()
        part = ctypes.pointer(mtmd.mtmd_input_part(None, bitmap))
        errors = runtime.collect_errors()
        status = mtmd.mtmd_tokenize_from_parts(
            self._pointer, chunks.pointer, ctypes.pointer(part), 1, False
        )
        mtmd.mtmd_bitmap_free(bitmap)
        if status:
            chunks.close()
            size = f"{width:,} by {height:,} pixels"
            raise ModelError(f"The model cannot take a picture of {size}: {runtime.cause(errors)}.")
        return chunks

    def encode(self, chunks: "Chunks", index: int, may_go_on: Callable[[], bool]) -> Embeddings:
        """Encode one tile. On a CPU, `may_go_on` is asked often, and may block to pause it."""
        tile = list(filter(_is_tile, chunks.each))[index]
        self._may_go_on, self._is_abandoned = may_go_on, False
        errors = runtime.collect_errors()
        status = mtmd.mtmd_encode_chunk(self._pointer, tile)
        if self._is_abandoned:  # mtmd reports success, although it has skipped the rest.
            raise CancelledError
        if status:
            raise ModelError(f"A picture cannot be encoded: {runtime.cause(errors)}.")
        shape = mtmd.mtmd_input_chunk_get_n_tokens(tile), self._width
        return np.ctypeslib.as_array(mtmd.mtmd_get_output_embd(self._pointer), shape).copy()

    def _load(self, model: Any, parameters: Any, cancel: Cancel) -> Any:
        errors = runtime.collect_errors()
        if pointer := mtmd.mtmd_init_from_file(os.fsencode(self._path), model, parameters):
            return pointer
        raise_if_set(cancel)
        cause = runtime.cause(errors)
        raise ModelError(f"The projector {self._path.name} cannot be loaded: {cause}.")

    def _check(self, _node: int, is_asking: bool, _data: object) -> bool:
        """ggml asks after which nodes to call back, and then whether to go on."""
        if is_asking:
            return self._is_abandoned or next(self._nodes) % _NODES_BETWEEN_CHECKS == 0
        self._is_abandoned = self._is_abandoned or not self._may_go_on()
        return not self._is_abandoned

    def _largest_tile(self) -> int:
        layout = self.layout(_LARGE_SIDE, _LARGE_SIDE)
        return max(each.rows for each in layout if isinstance(each, TileShape))

    def _shape(self, tile: Any) -> TileShape:
        rows, grid = mtmd.mtmd_input_chunk_get_n_tokens(tile), None
        if mtmd.mtmd_decode_use_mrope(self._pointer):
            places = np.empty((2, rows, 4), np.int32)
            for first, each in enumerate(places):
                target = each.ctypes.data_as(ctypes.POINTER(mtmd.mtmd_decoder_pos))
                tokens = mtmd.mtmd_input_chunk_get_tokens_image(tile)
                mtmd.mtmd_helper_image_get_decoder_pos(tokens, first, target)
            grid = places[..., [0, 2, 1, 3]]  # mtmd gives t, x, y and z. A batch has y before x.
        return TileShape(rows, mtmd.mtmd_input_chunk_get_n_pos(tile), grid)


class Chunks:
    """A preprocessed picture: its tiles, and the text between them. Close it."""

    def __init__(self) -> None:
        self.pointer = mtmd.mtmd_input_chunks_init()

    @property
    def each(self) -> list[Any]:
        count = mtmd.mtmd_input_chunks_size(self.pointer)
        return [mtmd.mtmd_input_chunks_get(self.pointer, index) for index in range(count)]

    def close(self) -> None:
        mtmd.mtmd_input_chunks_free(self.pointer)


def _is_tile(chunk: Any) -> bool:
    return mtmd.mtmd_input_chunk_get_type(chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_IMAGE


def _tokens(chunk: Any) -> list[int]:
    count = ctypes.c_size_t()
    return mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(count))[: count.value]
