"""What a model makes of a prompt with pictures, by llama.cpp's own helper and none of our code."""

import ctypes
import io
import itertools
import os
from contextlib import ExitStack

import llama_cpp
import numpy as np
import PIL.Image
from llama_cpp import mtmd_cpp as mtmd

from fireside.native import runtime
from fireside.values.parts import Image

_BATCH = 512


class Reference:
    """A prompt is a list of text with control tokens, pictures, and ids of text."""

    def __init__(self, model, projector, threads=1):
        runtime.start()
        mtmd.mtmd_helper_log_set(runtime.on_log, None)
        parameters = llama_cpp.llama_model_default_params()
        parameters.n_gpu_layers = 0
        self._model = llama_cpp.llama_model_load_from_file(os.fsencode(model), parameters)
        self._vocabulary = llama_cpp.llama_model_get_vocab(self._model)
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx, parameters.n_batch, parameters.n_ubatch = 4096, _BATCH, _BATCH
        parameters.n_threads = parameters.n_threads_batch = threads
        parameters.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        self._context = llama_cpp.llama_init_from_model(self._model, parameters)
        parameters = mtmd.mtmd_context_params_default()
        parameters.n_threads = threads
        parameters.use_gpu = parameters.warmup = parameters.print_timings = False
        self._mtmd = mtmd.mtmd_init_from_file(os.fsencode(projector), self._model, parameters)
        assert self._mtmd

    def close(self):
        mtmd.mtmd_free(self._mtmd)
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    def tokens(self, prompt):
        """Return the ids of the text, and `None` for each row of a picture."""
        ids = []
        with ExitStack() as stack:
            chunks = self._chunks(prompt, stack)
            for index in range(mtmd.mtmd_input_chunks_size(chunks)):
                chunk = mtmd.mtmd_input_chunks_get(chunks, index)
                count = mtmd.mtmd_input_chunk_get_n_tokens(chunk)
                text = mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(ctypes.c_size_t()))
                ids += text[:count] if text else [None] * count
        return ids

    def logits(self, prompt):
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self._context), True)
        position = llama_cpp.llama_pos(0)
        for are_ids, group in itertools.groupby(prompt, lambda it: isinstance(it, int)):
            if are_ids:
                position.value += self._decode(list(group))
                continue
            with ExitStack() as stack:
                chunks, end = self._chunks(group, stack), ctypes.byref(position)
                assert not mtmd.mtmd_helper_eval_chunks(
                    self._mtmd, self._context, chunks, position.value, 0, _BATCH, True, end
                )
        size = llama_cpp.llama_vocab_n_tokens(self._vocabulary)
        logits = llama_cpp.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, [size]).copy()

    def _decode(self, ids):
        for start in range(0, len(ids), _BATCH):
            some = ids[start : start + _BATCH]
            array = (llama_cpp.llama_token * len(some))(*some)
            batch = llama_cpp.llama_batch_get_one(array, len(some))
            assert not llama_cpp.llama_decode(self._context, batch)
        return len(ids)

    def _chunks(self, prompt, stack):
        parts = []
        for each in prompt:
            if isinstance(each, Image):
                pixels = np.asarray(PIL.Image.open(io.BytesIO(each.data)).convert("RGB"))
                data = pixels.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
                bitmap = mtmd.mtmd_bitmap_init(each.width, each.height, data)
                stack.callback(mtmd.mtmd_bitmap_free, bitmap)
                parts.append(mtmd.mtmd_input_part(None, bitmap))
            else:
                text = mtmd.mtmd_input_text(each.encode(), len(each.encode()), False, True)
                parts.append(mtmd.mtmd_input_part(ctypes.pointer(text), None))
        array = (ctypes.POINTER(mtmd.mtmd_input_part) * len(parts))(*map(ctypes.pointer, parts))
        chunks = mtmd.mtmd_input_chunks_init()
        stack.callback(mtmd.mtmd_input_chunks_free, chunks)
        assert not mtmd.mtmd_tokenize_from_parts(self._mtmd, chunks, array, len(parts), False)
        return chunks
