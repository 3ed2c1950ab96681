"""The text of one version in a comparison, typeset as the transcript does it."""

from PySide6.QtCore import QMimeData, Qt, QUrl, Signal
from PySide6.QtGui import QCursor, QDesktopServices, QFocusEvent, QGuiApplication, QKeyEvent
from PySide6.QtWidgets import QToolTip, QWidget

from fireside.chats.links import is_web_address
from fireside_gui.chat.call_parts import CallDisplay
from fireside_gui.chat.copying import COPIED_BLOCKS, block_data, plain
from fireside_gui.chat.display_state import DisplayState
from fireside_gui.chat.message_layout import MessageLayout
from fireside_gui.chat.transcript_view import TranscriptView
from fireside_gui.state.answers import calls_at
from fireside_gui.state.versions import Version
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import Part
from fireside_gui.widgets.basic import is_enter, tooltip
from fireside_gui.widgets.inline_thumbnails import InlineThumbnails, Labelled
from fireside_gui.widgets.picture_viewer import show_picture


class VersionText(TranscriptView):
    """An answer without the transcript's controls. Reasoning and results start folded."""

    side_margin, top_margin = 14, 10
    focused = Signal()
    entered = Signal()

    def __init__(self, version: Version, assets: Assets, footer: QWidget) -> None:
        super().__init__(assets, footer)
        self.follows = False  # Versions are read from their start.
        self._version = version
        self._layouts: dict[int, MessageLayout] = {}
        self._unfolded: set[int] = set()
        self._shown: list[tuple[int, list[Part]]] = []
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        InlineThumbnails(self, lambda it: self._picture(QUrl(it.toCharFormat().anchorHref())))
        self.anchorClicked.connect(self._follow_link)
        self.highlighted.connect(self._explain_link)
        assets.arrived.connect(self._on_assets)

    def refresh(self) -> None:
        nodes, is_writing, messages = self._version.nodes, self._version.is_writing, []
        for at, node in enumerate(nodes):
            if node.id not in self._layouts:
                self._layouts[node.id] = MessageLayout(node, self._assets)
            calls = CallDisplay(calls_at(nodes, at), "writing" if is_writing else "waiting")
            display = DisplayState(
                is_unfolded=node.id in self._unfolded, is_writing=is_writing, calls=calls
            )
            messages.append((node.id, self._layouts[node.id].get(display)))
        if self.has_caret != (has_caret := is_writing and bool(nodes)):
            self.has_caret = has_caret
            self.viewport().update()
        if messages != self._shown:
            self._shown = messages
            self.set_messages([(id_, list(map(_narrowed, parts))) for id_, parts in messages])

    def toggle_folds(self) -> None:
        self._unfolded = set() if self._unfolded else {each.id for each in self._version.nodes}
        self.refresh()

    def copy_answer(self) -> None:
        texts = (it.text for it in self._version.nodes if it.role != "tool" and it.text.strip())
        self._copy(plain("\n\n".join(texts)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.entered.emit() if is_enter(event) else super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.focused.emit()

    def _on_assets(self) -> None:
        self._layouts = {id_: it for id_, it in self._layouts.items() if not it.lacks_assets}
        self.typesetter.forget_incomplete()
        self._shown = []
        self.refresh()

    def _picture(self, link: QUrl) -> Labelled | None:
        action, _, number = link.scheme().partition(".")
        layout = self._layouts.get(int(link.path())) if action == "picture" else None
        return Labelled(layout.node.message.images[int(number)], "") if layout else None

    def _follow_link(self, link: QUrl) -> None:
        self.clear_selection()  # Qt selects a link that is clicked.
        if is_web_address(link.toString()):
            QDesktopServices.openUrl(link)
        elif link.scheme() == "fold":
            self._unfolded ^= {int(link.path())}
            self.refresh()
        elif picture := self._picture(link):
            show_picture(picture.image, self)
        elif data := block_data(self.parts_of(int(link.path())), link.scheme()):
            self._copy(data)

    def _explain_link(self, link: QUrl) -> None:
        text = COPIED_BLOCKS.get(link.scheme().partition(".")[0], "")
        if is_web_address(link.toString()):
            text = link.toString(QUrl.ComponentFormattingOption.FullyEncoded)
        QToolTip.showText(QCursor.pos(), tooltip(text), self)

    def _copy(self, data: QMimeData) -> None:
        QGuiApplication.clipboard().setMimeData(data)
        QToolTip.showText(self.mapToGlobal(self.rect().center()), "Copied", self)


def _narrowed(part: Part) -> Part:
    """A table's head has room for only one way to copy it."""
    return part._replace(spans=part.spans[:2]) if part.kind == "table_head" else part
