"""The Python API: `pull`, `read_image`, `load` and the `Model` that it returns."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import ModelError
from fireside.values.events import Event, OnProgress, Prompt, Reply, ignore_progress
from fireside.values.format import Constraint, Format
from fireside.values.messages import Message
from fireside.values.overflow import Overflow
from fireside.values.parts import Image
from fireside.values.reasoning import ReasoningChoice
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling
from fireside.values.seeing import refuse_new_images
from fireside.values.template import Template, reverse_prompts
from fireside.values.tools import Tool, ToolChoice

if TYPE_CHECKING:
    from fireside.engine.loaded_model import LoadedModel

Messages = str | Sequence[Message]
TemplateChoice = Template | str | os.PathLike[str] | None


def pull(source: str, *, progress: OnProgress | None = None, cancel: Cancel | None = None) -> Path:
    """Download `owner/repo[:quant]` from Hugging Face, unless it is here; return the GGUF file."""
    from fireside.models import locate

    return locate.pull(source, cancel or Cancel(), progress or ignore_progress)


def read_image(source: str | os.PathLike[str] | bytes, *, name: str = "") -> Image:
    """Read a picture from a file or from its bytes, turn it upright, and drop its metadata."""
    from fireside.readers import images

    if isinstance(source, bytes | bytearray | memoryview):
        return images.image_from(bytes(source), name or "image", Cancel())
    return images.read_image(Path(source), Cancel(), name=name)


def load(
    model: str | os.PathLike[str],
    *,
    engine: Engine | None = None,
    progress: OnProgress | None = None,
    cancel: Cancel | None = None,
) -> "Model":
    """Load a GGUF file, a listed model by name, or `owner/repo[:quant]`, pulled if need be."""
    from fireside.engine.loaded_model import LoadedModel
    from fireside.models.inspect import inspect_model
    from fireside.models.locate import locate

    cancel, progress = cancel or Cancel(), progress or ignore_progress
    file = inspect_model(locate(model, cancel, progress))
    return Model(LoadedModel(file, engine or Engine(), cancel, progress))


class Model:
    """A loaded model; get one from `load`. Each call takes the whole conversation.

    The model remembers what it has read, and evaluates only from the first token that differs.
    It writes one reply at a time: starting another ends any stream that is still open.
    """

    def __init__(self, loaded: "LoadedModel") -> None:
        self._loaded = loaded
        self._close = weakref.finalize(self, loaded.close)
        self._lock = threading.RLock()
        self._running: Generator[Event, None, None] | None = None

    @property
    def name(self) -> str:
        """The model's name, for showing to a user."""
        return self._loaded.info.name

    @property
    def context_size(self) -> int:
        """How many tokens the model can see."""
        return self._loaded.info.context

    @property
    def can_see(self) -> bool:
        """Whether the model takes pictures."""
        return self._loaded.info.can_see

    @property
    def sampling(self) -> Sampling:
        """The default for replies: Fireside's, with what the model's file recommends."""
        return self._loaded.info.sampling

    def stream(
        self,
        messages: Messages,
        *,
        system: str = "",
        template: TemplateChoice = None,
        stop: Sequence[str] = (),
        sampling: Sampling | None = None,
        overflow: Overflow | None = None,
        reasoning: bool | None = None,
        reasoning_effort: str | None = None,
        reasoning_budget: int | None = None,
        constraint: Format | Constraint | None = None,
        triggers: Sequence[str] = (),
        tools: Sequence[Tool] = (),
        tool_choice: str = "auto",
        logprobs: int | None = None,
        cancel: Cancel | None = None,
    ) -> Generator[Event, None, None]:
        """Yield `Notice`, `ContextUse`, `Progress`, `Piece` and `CallPiece`, and last a `Reply`.

        With `logprobs`, each token also yields a `Logprob`, with that many of the likeliest tokens.
        """
        choice = ReasoningChoice(reasoning, reasoning_effort, reasoning_budget)
        request = _request(
            messages, system, template, overflow, choice, stop, sampling, constraint, triggers
        )
        request = replace(request, logprobs=logprobs)
        request = self._checked(_with_tools(request, tools, tool_choice))
        with self._lock:
            self._end_running()
            events = self._running = self._open().run(request, cancel or Cancel())
        while True:
            with self._lock:
                if self._running is not events:
                    raise ModelError("The reply was ended by a newer one, or by closing the model.")
                event = next(events, None)
            if event is None:
                return
            yield event

    def reply(
        self,
        messages: Messages,
        *,
        system: str = "",
        template: TemplateChoice = None,
        stop: Sequence[str] = (),
        sampling: Sampling | None = None,
        overflow: Overflow | None = None,
        reasoning: bool | None = None,
        reasoning_effort: str | None = None,
        reasoning_budget: int | None = None,
        constraint: Format | Constraint | None = None,
        triggers: Sequence[str] = (),
        tools: Sequence[Tool] = (),
        tool_choice: str = "auto",
        cancel: Cancel | None = None,
    ) -> Reply:
        """Return the whole reply at once."""
        choice = ReasoningChoice(reasoning, reasoning_effort, reasoning_budget)
        request = _request(
            messages, system, template, overflow, choice, stop, sampling, constraint, triggers
        )
        request = self._checked(_with_tools(request, tools, tool_choice))
        with self._lock:
            self._end_running()
            [last] = deque(self._open().run(request, cancel or Cancel()), maxlen=1)
        assert isinstance(last, Reply)
        return last

    def prompt(
        self,
        messages: Messages,
        *,
        system: str = "",
        template: TemplateChoice = None,
        overflow: Overflow | None = None,
        reasoning: bool | None = None,
        reasoning_effort: str | None = None,
        reasoning_budget: int | None = None,
        tools: Sequence[Tool] = (),
        tool_choice: str = "auto",
    ) -> Prompt:
        """Return what the model would be given, and generate nothing."""
        choice = ReasoningChoice(reasoning, reasoning_effort, reasoning_budget)
        with self._lock:
            request = _request(messages, system, template, overflow, choice)
            return self._open().view(_with_tools(request, tools, tool_choice)).kept()

    def close(self) -> None:
        """Save what the model has read to the prompt cache, and free it."""
        with self._lock:
            self._end_running()
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _open(self) -> "LoadedModel":
        if not self._close.alive:
            raise ModelError("The model has been closed.")
        return self._loaded

    def _checked(self, request: TurnRequest) -> TurnRequest:
        if not self.can_see:
            refuse_new_images(request.messages, self.name)
        return request

    def _end_running(self) -> None:
        if self._running:
            self._running.close()
            self._running = None


def _request(
    messages: Messages,
    system: str,
    template: TemplateChoice,
    overflow: Overflow | None,
    reasoning: ReasoningChoice,
    stop: Sequence[str] = (),
    sampling: Sampling | None = None,
    constraint: Format | Constraint | None = None,
    triggers: Sequence[str] = (),
) -> TurnRequest:
    from fireside.prompt.templates import find_template

    return TurnRequest(
        messages=(Message("user", messages),) if isinstance(messages, str) else tuple(messages),
        template=template if isinstance(template, Template | None) else find_template(template),
        system=system,
        overflow=overflow or Overflow(),
        reasoning=reasoning.is_on,
        reasoning_effort=reasoning.effort,
        reasoning_budget=reasoning.budget,
        stop=reverse_prompts(stop),
        sampling=sampling,
        constraint=constraint,
        triggers=reverse_prompts(triggers),
    )


def _with_tools(request: TurnRequest, tools: Sequence[Tool], choice: str) -> TurnRequest:
    return replace(request, tools=tuple(tools), tool_choice=ToolChoice.of(choice))
