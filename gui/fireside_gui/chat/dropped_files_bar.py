"""The notice by the composer that an attachment has left the model's view."""

from PySide6.QtWidgets import QFrame, QSizePolicy

from fireside.chats.records import Node
from fireside_gui.documents.names import listed
from fireside_gui.state.alerts import Alert
from fireside_gui.state.app_state import AppState
from fireside_gui.state.pinning import pin_what_fits
from fireside_gui.widgets.basic import Button, Label, row


class DroppedFilesBar(QFrame):
    """Offers to pin the messages that hold the files, so that other turns are dropped instead."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._checked: tuple[int, ...] = ()
        self._nodes: list[Node] = []
        self._dismissed: set[int] = set()
        self._text = Label(wrap=True)
        self._text.setMinimumWidth(1)
        self._text.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        keep = Button("Keep in view", self._keep, "link")
        enlarge = Button("Enlarge context", state.models.engine_requested.emit, "link")
        dismiss = Button("", self._dismiss, "flat", icon_name="close", name="Dismiss this notice")
        self.setProperty("look", "alert")
        self.setLayout(row(self._text, keep, enlarge, dismiss, spacing=4, margins=(14, 8, 6, 8)))
        self.hide()
        for signal in (state.chats.signals.opened, state.chats.signals.changed):
            signal.connect(self._on_changed)
        state.models.changed.connect(self._refresh)

    def _on_changed(self) -> None:
        if self._state.chat.dropped is not self._checked:  # This runs for each frame of a reply.
            self._refresh()

    def _refresh(self) -> None:
        chat = self._state.chat
        self._checked = chat.dropped
        nodes = (chat.branch.find(each) for each in chat.dropped if each not in self._dismissed)
        self._nodes = [
            it for it in nodes if it and not it.pinned and (_whole_files(it) or self._pictures(it))
        ]
        files = [name for node in self._nodes for name in _whole_files(node)]
        pictures = [name for node in self._nodes for name in self._pictures(node)]
        self._text.setText(_notice(files, pictures))
        self.setVisible(bool(self._nodes))

    def _pictures(self, node: Node) -> list[str]:
        """Only the user's count: a tool may take a screenshot at every step."""
        were_seen = node.role == "user" and not self._state.chat.misses_pictures
        return [each.name for each in node.message.images] if were_seen else []

    def _keep(self) -> None:
        def tell(refused: list[Node]) -> None:
            if names := [
                it for node in refused for it in (*_whole_files(node), *self._pictures(node))
            ]:
                text = f"The context has no room to keep {listed(names)} in view."
                state.alerts.show(Alert(text, is_error=False), chat.record.id)
            self._refresh()

        state, chat = self._state, self._state.chat
        pin_what_fits(state.backend, chat, self._nodes, tell)

    def _dismiss(self) -> None:
        self._dismissed |= {node.id for node in self._nodes}
        self._refresh()


def _notice(files: list[str], pictures: list[str]) -> str:
    lead = "The context is full, so the model no longer sees"
    shown = f"the {'picture' if len(pictures) == 1 else 'pictures'} {listed(pictures)}"
    if not files:
        return f"{lead} {shown}."
    passages = f"{lead} all of {listed(files)}. It gets the passages that match each message."
    return f"{passages} Nor does it see {shown}." if pictures else passages


def _whole_files(node: Node) -> list[str]:
    """Nothing changes for a file that was searched from the start."""
    return [each.name for each in node.message.documents if not each.is_searched]
