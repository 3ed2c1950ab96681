"""A turn's prompt, from the request's messages to a slot that holds its tokens."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fireside.decode.feeder import Speculation
from fireside.engine.job import SlotRequest, Step
from fireside.formats.table import TokenTable
from fireside.kv_cache.decode_request import SlotLostError
from fireside.kv_cache.slot import Slot
from fireside.kv_cache.target import SyncTarget
from fireside.prompt.chat_tokenizer import ChatTokenizer
from fireside.prompt.layout import Layout
from fireside.prompt.render import Renderer
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import CancelledError
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest
from fireside.values.timeline import Timeline
from fireside.vision.encoder import Encoder
from fireside.vision.prompt_tiles import PromptTiles


@dataclass(frozen=True)
class ModelResources:
    """What a turn uses of a loaded model. The window and the server's clients each have a set."""

    info: ModelInfo
    table: TokenTable
    chats: ChatTokenizer
    speculation: Speculation | None
    needs_checkpoints: bool
    is_for_clients: bool
    encoder: Encoder | None
    """For a model that can see."""

    def renderer(self, request: TurnRequest, cancel: Cancel) -> Renderer:
        template = request.template or self.info.template
        choice, tools = request.reasoning_choice, request.listed_tools
        return Renderer(
            template, self.info.markup, cancel, choice, tools, sees=self.encoder is not None
        )


class TurnPrompt:
    """The tokens that a turn needs in the KV cache, and the slot that holds them.

    Making one renders and tokenizes. Only `sync` needs the engine's thread.
    """

    slot: Slot

    def __init__(
        self,
        model: ModelResources,
        request: TurnRequest,
        cancel: Cancel,
        *,
        is_temporary: bool = False,
    ) -> None:
        raise_if_set(cancel)
        self._request, self._cancel, self._is_temporary = request, cancel, is_temporary
        self._is_client = model.is_for_clients
        self.renderer = model.renderer(request, cancel)
        self.layout = Layout(self.renderer, model.chats, request)
        self._resume_points = self.layout.resume_points if model.needs_checkpoints else set()
        self._tools_end = self.layout.head_length if request.listed_tools else 0
        self._tiles = None
        if model.encoder and (images := [each.image for each in self.layout.images]):
            self._tiles = PromptTiles(
                model.encoder, images, request.chat, is_client=self._is_client
            )
        self.extend([])

    def extend(self, reply: list[int]) -> None:
        """Make the `target` the prompt and a reply so far, less what a full context drops."""
        history = np.append(self.layout.tokens, np.array(reply, np.int32))
        cut = self.layout.cut(reply)
        self.dropped_messages = self.layout.dropped_messages(cut)
        self.target = SyncTarget(
            Timeline.of(history, cut.spans),
            may_shift=self._request.overflow.mode == "shift",
            may_reuse=self._request.reuses_cache or bool(reply),
            resume_points=self._resume_points,
            save_point=self._tools_end,
            chat=self._request.chat,
            is_client=self._is_client,
            tiles=self._tiles,
            group=self._request.group,
            is_temporary=self._is_temporary,
        )

    def acquire_slot(self) -> Generator[Step, None, None]:
        """Wait for the scheduler to give this turn a `slot`."""
        request = SlotRequest(self.target)
        yield request
        if request.slot is None:
            raise CancelledError
        self.slot = request.slot

    def sync(self) -> Generator[Step, None, int]:
        """Bring the slot to the `target`, in another if preempted. Return the tokens reused."""
        while True:
            with suppress(SlotLostError):
                return (yield from self.slot.sync(self.target, self._cancel))
            if self.target.length > self.slot.context.size:  # Memory has run short meanwhile.
                if self.target.is_read_ahead:
                    raise CancelledError
                self.extend(self.target.timeline.history[len(self.layout.tokens) :].tolist())
            yield from self.acquire_slot()
