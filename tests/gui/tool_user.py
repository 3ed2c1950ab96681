"""A user of the window whose chats have one tool, `note`, which asks before it runs."""

import threading

from fireside.tools.outcome import Outcome
from fireside.tools.toolbox import OfferedTool, Toolbox


class Notes:
    """Keeps the text of each call. While `gate` is closed, a call hangs until it is cancelled."""

    def __init__(self):
        self.written, self.answer = [], Outcome("Noted.")
        self.description = "Write a note."
        self.text = {"type": "string"}
        self.gate, self.was_cancelled = threading.Event(), threading.Event()
        self.gate.set()

    def offer_in(self, state):
        state.tools.toolbox_for = lambda *_, **__: Toolbox([self.tool])
        state.tools.changed.emit()

    @property
    def tool(self):
        schema = {"properties": {"text": self.text}, "required": ["text"]}
        return OfferedTool.of("desk", "note", self.description, schema, self._run)

    def _run(self, arguments, cancel):
        assert threading.current_thread() is not threading.main_thread()
        self.written.append(arguments["text"])
        while not self.gate.wait(0.005):
            if cancel.is_set():
                self.was_cancelled.set()
                break
        return self.answer


def note(text):
    return "note", {"text": text}


def decide(user, label):
    user.wait(lambda: user.has_button(label) and user.button(label).isEnabled())
    user.click(label)
    user.wait_for_reply()


def roles(user):
    """Return each message's role, or a result's status."""
    return [it.message.result.status if it.message.result else it.role for it in user.nodes]


def links(user):
    """Return the actions of all the links in the transcript."""
    placed = user.window.transcript.typesetter.placed
    return [span.link for each in placed for span in each.part.spans if span.link]
