"""The end of a saved chat, as a terminal shows it before the chat goes on."""

from collections.abc import Iterator, Sequence

from fireside.chats.records import Node
from fireside.cli import calls
from fireside.cli.attachments import Attachment

_MESSAGES, _CHARACTERS = 2, 600


def recap_lines(nodes: Sequence[Node]) -> Iterator[str]:
    for node in nodes[-_MESSAGES:]:
        message = node.message
        files = "".join(f"[{it.name}] " for it in message.parts if isinstance(it, Attachment))
        cut = "…" * (len(node.text) > _CHARACTERS)
        prompt = "> " * (node.role == "user")
        if node.role == "tool":
            yield calls.result_line(message)
        elif node.text or files:
            yield f"{prompt}{files}{cut}{node.text[-_CHARACTERS:]}"
        yield from map(calls.step_line, message.tool_calls)
