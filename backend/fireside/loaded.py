"""A model in memory, as the library, the worker and the benchmarks use it."""

from collections.abc import Generator
from contextlib import ExitStack

from fireside.library.inspect import ModelFile
from fireside.memory.context import Context
from fireside.native.cpu import usable_cores
from fireside.native.memory import Memory
from fireside.native.weights import Weights
from fireside.prompt.templates import built_in, default_template
from fireside.turn import Turn
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.events import Event, Notice, OnProgress, Progress, Prompt
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest

_DEFAULT_CONTEXT_LIMIT = 8192
# Stop takes effect between two operations of a batch on a CPU, and between batches on a GPU.
_CPU_BATCH, _GPU_BATCH = 64, 256


class LoadedModel:
    def __init__(
        self, file: ModelFile, engine: Engine, cancel: Cancel, progress: OnProgress
    ) -> None:
        def on_fraction(fraction: float) -> None:
            progress(Progress("load", round(fraction * file.size), file.size))

        on_fraction(0)
        with ExitStack() as stack:
            gpu_layers = -1 if engine.gpu_layers is None else engine.gpu_layers
            weights = Weights(file.path, gpu_layers, cancel, on_fraction)
            stack.callback(weights.close)
            memory = _make_memory(weights, engine)
            stack.callback(memory.close)
            self.context = Context(memory)
            self.info = _describe(file, memory)
            self._resources = stack.pop_all()

    def run(self, request: TurnRequest, cancel: Cancel) -> Generator[Event, None, None]:
        turn = self._turn(request)
        if request.template is None and self.info.template_is_guess:
            yield Notice(
                f"This model has no chat template, so {self.info.template.name} is a guess. "
                f"If the replies look wrong, choose another: {', '.join(built_in())}."
            )
        yield from turn.run(cancel)

    def prompt(self, request: TurnRequest) -> Prompt:
        return self._turn(request).prompt()

    def close(self) -> None:
        self._resources.close()

    def _turn(self, request: TurnRequest) -> Turn:
        return Turn(self.context, request.template or self.info.template, request)


def _make_memory(weights: Weights, engine: Engine) -> Memory:
    trained = weights.trained_context or _DEFAULT_CONTEXT_LIMIT
    return Memory(
        weights,
        size=engine.context or min(trained, _DEFAULT_CONTEXT_LIMIT),
        batch_size=engine.batch_size or (_GPU_BATCH if weights.gpu else _CPU_BATCH),
        threads=engine.threads or usable_cores(),
    )


def _describe(file: ModelFile, memory: Memory) -> ModelInfo:
    markup = memory.weights.vocabulary.markup
    template, is_guess = default_template(file.chat_template, markup)
    return ModelInfo(
        path=file.path,
        name=file.name,
        quantization=file.quantization,
        size=file.size,
        context=memory.size,
        trained_context=memory.weights.trained_context,
        gpu=memory.weights.gpu,
        template=template,
        template_is_guess=is_guess,
        markup=markup,
    )
