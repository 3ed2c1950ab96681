"""llama-cpp-python's own `Llama` class as a contestant."""

import functools
import sys
import time
from typing import Any

from llama_cpp.llama import Llama
from peers_protocol import CONTEXT, Answer, Ask, serve


def answer(model: Any, ask: Ask) -> Answer:
    shape = ask.schema and {"type": "json_object", "schema": ask.schema}
    began, first, text = time.perf_counter(), 0.0, ""
    for chunk in model.create_chat_completion(
        ask.messages(), max_tokens=ask.tokens, stream=True, response_format=shape, **ask.sampling()
    ):
        text += chunk["choices"][0]["delta"].get("content", "")
        first = first or (time.perf_counter() - began if text else 0)
    return Answer(text, first, time.perf_counter() - began)


if __name__ == "__main__":
    threads = int(sys.argv[2])
    llama = Llama(
        sys.argv[1], n_ctx=CONTEXT, n_threads=threads, n_threads_batch=threads, verbose=False
    )
    serve(functools.partial(answer, llama))
