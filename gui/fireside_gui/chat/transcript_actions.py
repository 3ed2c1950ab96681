"""What the links in the transcript do, and what they say when they are pointed at."""

from collections.abc import Callable

from PySide6.QtCore import QMimeData, QObject, QPoint, QSize, QUrl
from PySide6.QtGui import QCursor, QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QToolTip

from fireside.chats.links import is_web_address
from fireside.chats.records import Node
from fireside_gui.chat.copying import COPIED_BLOCKS, block_data, plain
from fireside_gui.chat.message_actions import (
    actions_without_object,
    message_actions,
    reply_at,
    text_to_copy,
)
from fireside_gui.chat.message_layout import HINTS
from fireside_gui.chat.picture_labels import PictureLabels
from fireside_gui.chat.reply_details import details_text
from fireside_gui.chat.sources import preview
from fireside_gui.chat.transcript_view import TranscriptView
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import tooltip
from fireside_gui.widgets.thumbnails import thumbnails


class TranscriptActions(QObject):
    """A link is `ACTION:MESSAGE`, or a web address. The menus name the same actions."""

    def __init__(
        self,
        state: AppState,
        view: TranscriptView,
        pictures: PictureLabels,
        fold: Callable[[Node], object],
    ) -> None:
        super().__init__(view)
        self._state, self._view, self._pictures, self._fold = state, view, pictures, fold
        view.anchorClicked.connect(self._follow_link)
        view.highlighted.connect(self._explain_link)

    def do(self, action: str, node: Node) -> None:
        """Do an action on a message. `action` is the scheme of one of its links."""
        name, _, number = action.partition(".")
        actions: dict[str, Callable[[], object]] = {
            "copy": lambda: self._copy_message(node),
            **dict.fromkeys(COPIED_BLOCKS, lambda: self._copy_block(node, action)),
            "previous": lambda: self._step(node, -1),
            "next": lambda: self._step(node, 1),
            "fold": lambda: self._fold(node),
        }
        actions |= message_actions(self._state, node, number, self._view, self._popup_place())
        actions[name]()

    def useless(self, node: Node) -> set[str]:
        """Return the actions that would do nothing to a message that is laid out."""
        links = {span.link for part in self._view.parts_of(node.id) for span in part.spans}
        absent = {"previous", "next", "fold", "details"} - links
        return absent | actions_without_object(self._state.chat, node)

    def _step(self, node: Node, distance: int) -> None:
        chat = self._state.chat
        node = chat.branch.last_with_versions(node)
        chat.step(node, distance)
        if self._view.selected is not None:
            versions = (each.id for each in chat.branch.nodes if each.parent == node.parent)
            self._view.mark(next(versions, None))

    def _copy_message(self, node: Node) -> None:
        """A message with no text gives its first picture."""
        text, images = text_to_copy(self._state.chat, node), node.message.images
        if text or not images:
            self._copy(plain(text))
        else:
            size = QSize(images[0].width, images[0].height)
            thumbnails().decode(images[0], size, QGuiApplication.clipboard().setImage)
            QToolTip.showText(self._popup_place(), "Copied the picture", self._view)

    def _copy_block(self, node: Node, link: str) -> None:
        if data := block_data(self._view.parts_of(node.id), link):
            self._copy(data)

    def _copy(self, data: QMimeData) -> None:
        QGuiApplication.clipboard().setMimeData(data)
        QToolTip.showText(self._popup_place(), "Copied", self._view)

    def _popup_place(self) -> QPoint:
        view = self._view
        return QCursor.pos() if view.underMouse() else view.mapToGlobal(view.rect().center())

    def _resolve(self, link: QUrl) -> Node | None:
        return self._state.chat.branch.find(int(link.path())) if link.path().isdecimal() else None

    def _follow_link(self, link: QUrl) -> None:
        self._view.clear_selection()  # Qt selects a link that is clicked.
        if is_web_address(link.toString()):
            QDesktopServices.openUrl(link)
        elif node := self._resolve(link):
            self.do(link.scheme(), node)

    def _explain_link(self, link: QUrl) -> None:
        action, _, number = link.scheme().partition(".")
        text = (HINTS | COPIED_BLOCKS).get(action, "")
        if is_web_address(link.toString()):
            text = link.toString(QUrl.ComponentFormattingOption.FullyEncoded)
        elif action == "details" and (node := self._resolve(link)):
            text = details_text(reply_at(self._state.chat.branch, node))
        elif action == "source" and (node := self._resolve(link)):
            sources = self._state.chat.branch.sources_of(node)
            text = preview(sources.passages[int(number)]) if sources else ""
        elif action == "picture" and (node := self._resolve(link)):
            text = self._pictures.details(node, int(number))
        QToolTip.showText(QCursor.pos(), tooltip(text), self._view)
