"""The largest tensor that a GPU takes. llama.cpp aborts on a KV cache with a larger one."""

import ctypes

from fireside.native import runtime

_F32, _F32_SIZE = 0, 4
_SIZES = [1 << power for power in range(36, 23, -1)]


class _InitParameters(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("buffer", ctypes.c_void_p), ("no_alloc", ctypes.c_bool))


def largest_tensor(device_name: str) -> int:
    """Return its bytes, rounded down to a power of two. Vulkan drivers have such a limit."""
    pointer, function = ctypes.c_void_p, runtime.ggml_function
    [device] = (each.pointer for each in runtime.devices() if each.name == device_name)
    new_tensor = function("ggml_new_tensor_1d", pointer, pointer, ctypes.c_int, ctypes.c_int64)
    square = function("ggml_sqr", pointer, pointer, pointer)
    supports = function("ggml_backend_dev_supports_op", ctypes.c_bool, pointer, pointer)
    context = function("ggml_init", pointer, _InitParameters)(_InitParameters(1 << 16, None, True))
    try:
        # Only a tensor that is computed is checked, so any simple operation will do.
        results = {it: square(context, new_tensor(context, _F32, it // _F32_SIZE)) for it in _SIZES}
        return next((size for size in _SIZES if supports(device, results[size])), _SIZES[0])
    finally:
        function("ggml_free", None, pointer)(context)
