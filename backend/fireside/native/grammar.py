"""llama.cpp's GBNF sampler. Only for a helper process: a grammar can take all memory."""

import os
import tempfile
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from fireside.native import runtime
from fireside.native.candidates import Candidates
from fireside.native.samplers import NativeStage
from fireside.values.errors import ModelError

_STANDARD_ERROR = 2


class GrammarRefusedError(Exception):
    """llama.cpp has refused a grammar. The message is what it printed."""


class GrammarSampler:
    """Follows one document through a GBNF grammar."""

    def __init__(self, vocabulary: Any, grammar: str, root: str) -> None:
        """With no vocabulary, the grammar is only parsed."""
        runtime.start()
        logged = runtime.collect_errors()
        with tempfile.TemporaryFile() as printed:  # The parser does not use the log.
            usual = os.dup(_STANDARD_ERROR)
            os.dup2(printed.fileno(), _STANDARD_ERROR)
            try:
                texts = (each.encode() for each in (grammar, root))
                pointer = llama_cpp.llama_sampler_init_grammar(vocabulary, *texts)
            finally:
                os.dup2(usual, _STANDARD_ERROR)
                os.close(usual)
            if not pointer:
                printed.seek(0)
                words = printed.read().decode(errors="replace")
                raise GrammarRefusedError(words or runtime.cause(logged))
        self._stage = NativeStage(pointer)

    def allowed_among(self, ids: NDArray[np.integer]) -> NDArray[np.int32]:
        candidates = Candidates(len(ids))
        candidates.fill(np.zeros(len(ids), np.float32), ids)
        self._stage.apply(candidates)
        return candidates.ids[candidates.logits == 0]

    def accept(self, token: int) -> bool:
        """Accepting a forbidden token would abort."""
        is_allowed = bool(len(self.allowed_among(np.array([token]))))
        if is_allowed:
            self._stage.accept(token)
        return is_allowed


def load_vocabulary(path: Path) -> Any:
    """Return a model's vocabulary without its weights. It lasts as long as the process."""
    runtime.start()
    parameters = llama_cpp.llama_model_default_params()
    parameters.vocab_only = True
    errors = runtime.collect_errors()
    model = llama_cpp.llama_model_load_from_file(os.fsencode(path), parameters)
    if not model:
        raise ModelError(f"{path.name} cannot be read for its grammar: {runtime.cause(errors)}.")
    return llama_cpp.llama_model_get_vocab(model)
