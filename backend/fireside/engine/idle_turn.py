"""A short turn for an idle engine, in a small context of its own.

The chats' context is not touched. A second slot in it would cost a sliding-window or recurrent
model a resize, and could push a chat out of a full KV cache.
"""

from contextlib import ExitStack, closing

from fireside.engine.allocator import Allocator
from fireside.engine.job import SlotRequest
from fireside.engine.turn import Turn
from fireside.engine.turn_prompt import ModelResources
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.kv_cache.slot import Slot
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.events import Reply
from fireside.values.request import TurnRequest


def run_idle_turn(
    model: ModelResources, allocator: Allocator, request: TurnRequest, cancel: Cancel
) -> Reply:
    """Return the reply to a request that sets `max_tokens`. Its context is freed by then."""
    most_tokens = request.sampling.max_tokens if request.sampling else None
    assert most_tokens
    turn = Turn(model, request, cancel)
    turn.prepare()
    with ExitStack() as stack:
        for step in stack.enter_context(closing(turn.run())):
            raise_if_set(cancel)
            match step:
                case SlotRequest(target):
                    cells = target.length + most_tokens
                    context = stack.enter_context(closing(allocator.second_context(cells)))
                    slot = step.slot = Slot(context, None)
                case DecodeRequest(tokens, outputs) if tokens:
                    slot.extend(tokens, cancel, outputs)
                case Reply():
                    reply = step
    return reply
