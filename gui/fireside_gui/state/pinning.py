"""Pinning dropped messages without leaving the chat too long to go on."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import shiboken6

from fireside.chats.records import Node
from fireside.values.errors import FiresideError, TooLongError
from fireside.values.messages import amended
from fireside.values.request import TurnRequest
from fireside.values.work import Answer, Done, ShowPrompt
from fireside_gui.state.backend import Backend
from fireside_gui.state.chat import Chat


def pin_what_fits(
    backend: Backend, chat: Chat, nodes: Sequence[Node], then: Callable[[list[Node]], object]
) -> None:
    """Try each message, newest first. `then` gets those for which there was no room."""
    untried, refused = list(nodes), list[Node]()

    def try_next() -> None:
        if not untried:
            then(refused)
        elif request := _upcoming(chat):
            wanted = untried[-1].message
            messages = (amended(it, pinned=True) if it is wanted else it for it in request.messages)
            backend.submit(ShowPrompt(replace(request, messages=tuple(messages))), on_answer)
        else:
            on_answer(Done(None))

    def on_answer(answer: Answer) -> None:
        if isinstance(answer, Done) and shiboken6.isValid(chat):
            node = untried.pop()
            if isinstance(answer.error, TooLongError):
                refused.insert(0, node)
            elif chat.branch.find(node.id) and not node.pinned:
                chat.toggle_pin(node)
            try_next()

    try_next()


def _upcoming(chat: Chat) -> TurnRequest | None:
    """Return nothing while documents are searched, or if there is no request to measure."""
    with suppress(FiresideError):
        return chat.upcoming.now()
    return None
