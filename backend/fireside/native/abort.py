"""Stopping llama.cpp in the middle of a batch."""

import ctypes
import functools
import sys
from typing import Any

import llama_cpp

from fireside.values.cancel import Cancel, c_string

ABORTED = 2
"""What `llama_decode` returns then."""


def abort_when_set(context: Any, abort: Cancel) -> None:
    """llama.cpp keeps a pointer into `abort`, so the caller must keep that alive."""
    address = ctypes.addressof(ctypes.c_char.from_buffer(c_string(abort)))
    llama_cpp.llama_set_abort_callback(context, _strlen(), ctypes.c_void_p(address))


@functools.cache
def _strlen() -> Any:
    """Return C's `strlen` as the abort callback: it is 1 for a `Cancel` that is set, else 0.

    The callback runs after every graph node. One in Python would wait for the GIL each time,
    so a busy window would slow the model down.
    """
    library = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
    return ctypes.cast(library.strlen, llama_cpp.ggml_abort_callback)
