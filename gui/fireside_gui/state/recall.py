"""Bringing the user's earlier messages back into the composer, as a shell's history does."""

from fireside.chats.records import Node
from fireside_gui.state.chat import Chat


class Recall:
    """Steps only from an empty draft or an unchanged recalled one, so nothing typed is replaced."""

    def __init__(self) -> None:
        self._recalled: Node | None = None

    def step(self, chat: Chat, distance: int) -> bool:
        """Recall the message before (-1) or after (1). Return whether the key is used up."""
        text = chat.outbox.draft.content
        if text and not (self._recalled and self._recalled.text == text):
            return False
        sent = _sent(chat)
        if text and self._recalled not in sent:
            return False
        is_at_the_first = not sent or (text and self._recalled is sent[0])
        if distance < 0 and is_at_the_first:
            chat.branch.read_earlier()
            sent = _sent(chat)
        at = (sent.index(self._recalled) if text and self._recalled else len(sent)) + distance
        if 0 <= at <= len(sent):
            self._recalled = sent[at] if at < len(sent) else None
            chat.drafting.type(self._recalled.text if self._recalled else "")
        return True


def _sent(chat: Chat) -> list[Node]:
    return [each for each in chat.branch.nodes if each.role == "user" and each.text]
