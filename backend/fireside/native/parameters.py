"""llama.cpp's parameters for a model and for a context, the same for a dry load and a real one."""

import ctypes
from collections.abc import Mapping

import llama_cpp
from gguf import GGMLQuantizationType

from fireside.native import cpu, runtime
from fireside.values.engine import Engine, cache_type_of
from fireside.values.plan import Placement

EXPERTS = r"\.ffn_(up|down|gate|gate_up)_(ch|)exps"
"""Matches the names of the tensors that hold a layer's experts, in Python and in C++."""
LONGEST_DRAFT_BATCH = 24
_USUAL_BATCH, _USUAL_PARALLEL = 64, 8
_FLASH_ATTENTION = {
    "auto": llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO,
    "on": llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED,
    "off": llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED,
}


class _TensorOverride(ctypes.Structure):
    _fields_ = (("pattern", ctypes.c_char_p), ("buffer_type", ctypes.c_void_p))


class ModelParameters:
    """A `llama_model_params`, and the arrays that it points to, which must outlive the model."""

    def __init__(self, placement: Placement, metadata: Mapping[str, str | int] = {}) -> None:
        """`metadata` takes the place of the file's values for those keys."""
        runtime.start()
        names, layers = [name for name, _ in placement.gpus], [it for _, it in placement.gpus]
        pointers = {each.name: each.pointer for each in runtime.devices()} if names else {}
        # Each list ends in an empty item. With no device, no operation is sent to a GPU either.
        self._devices = (ctypes.c_void_p * (len(names) + 1))(*map(pointers.get, names))
        self._split = (ctypes.c_float * llama_cpp.llama_max_devices())(*layers)
        self._in_ram = (_TensorOverride * 2)()
        self._metadata = (llama_cpp.llama_model_kv_override * (len(metadata) + 1))()
        if placement.cpu_experts:
            numbers = "|".join(map(str, range(placement.cpu_experts)))
            ram = runtime.ggml_function("ggml_backend_cpu_buffer_type", ctypes.c_void_p)()
            self._in_ram[0] = _TensorOverride(rf"blk\.({numbers}){EXPERTS}".encode(), ram)
        for override, (key, value) in zip(self._metadata, metadata.items(), strict=False):
            override.key = key.encode()
            if isinstance(value, str):
                override.tag = llama_cpp.LLAMA_KV_OVERRIDE_TYPE_STR
                override.value.val_str = value.encode()
            elif isinstance(value, bool):
                override.tag, override.value.val_bool = llama_cpp.LLAMA_KV_OVERRIDE_TYPE_BOOL, value
            else:
                override.tag, override.value.val_i64 = llama_cpp.LLAMA_KV_OVERRIDE_TYPE_INT, value
        self.struct = struct = llama_cpp.llama_model_default_params()
        struct.n_gpu_layers, struct.tensor_split = placement.gpu_layers, self._split
        struct.devices = ctypes.addressof(self._devices)
        struct.tensor_buft_overrides = ctypes.addressof(self._in_ram)
        struct.kv_overrides = self._metadata


def most_replies(engine: Engine) -> int:
    """Return how many replies of one priority may be written at once."""
    return engine.parallel or _USUAL_PARALLEL


def context_parameters(engine: Engine, cells: int) -> llama_cpp.llama_context_params:
    """Return the parameters of a context with as many sequences as it may ever need."""
    parameters: llama_cpp.llama_context_params = llama_cpp.llama_context_default_params()
    parameters.n_ctx = cells
    # One physical batch for each call, so that an abort takes back exactly that call.
    parameters.n_batch = parameters.n_ubatch = batch = min(engine.batch_size or _USUAL_BATCH, cells)
    # One more, so that the window has a slot while the server's are all in use. llama.cpp aborts
    # if there are more sequences than a batch has tokens.
    parameters.n_seq_max = min(most_replies(engine) + 1, batch)
    # Else the compute buffer has room for the logits of every token in a batch.
    parameters.n_outputs_max = min(parameters.n_seq_max + LONGEST_DRAFT_BATCH, batch)
    parameters.n_threads = parameters.n_threads_batch = engine.threads or cpu.usable_cores()
    parameters.kv_unified = True  # One buffer for all sequences, so a lone one has all of it.
    parameters.swa_full = False
    parameters.no_perf = True
    parameters.flash_attn_type = _FLASH_ATTENTION[engine.flash_attn]
    parameters.type_k = GGMLQuantizationType[cache_type_of(engine).upper()]
    is_quantized = engine.cache_type.startswith("q")
    if not (is_quantized and engine.flash_attn == "off"):  # Quantized values need it.
        parameters.type_v = parameters.type_k
    return parameters


def has_recurrent_state(model: llama_cpp.llama_model_p) -> bool:
    return llama_cpp.llama_model_is_hybrid(model) or llama_cpp.llama_model_is_recurrent(model)


def allocates_for_each_sequence(model: llama_cpp.llama_model_p) -> bool:
    """Whether each possible sequence gets a sliding window or a recurrent state, used or not."""
    return has_recurrent_state(model) or llama_cpp.llama_model_n_swa(model) > 0
