"""The actions on a message that do not depend on how the transcript shows it."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from fireside.chats.records import Node
from fireside_gui.chat.attachment_dialog import AttachmentDialog
from fireside_gui.chat.regenerate_menu import fill_regenerate_menu
from fireside_gui.chat.reply_details import show_details
from fireside_gui.state.app_state import AppState


def message_actions(
    state: AppState, node: Node, number: str, parent: QWidget, place: QPoint
) -> dict[str, Callable[[], object]]:
    """Return the actions by name. `number` picks an attachment, and menus pop up at `place`."""

    def offer_other_setups() -> None:
        menu = QMenu(parent)
        menu.setAccessibleName("Regenerate with")
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        fill_regenerate_menu(menu, state, node)
        menu.popup(place)

    chat = state.chat
    return {
        "edit": lambda: chat.begin_edit(node),
        "again": lambda: chat.regenerate(node),
        "with": offer_other_setups,
        "continue": chat.continue_reply,
        "pin": lambda: chat.toggle_pin(node),
        "delete": lambda: chat.delete(node),
        "enlarge": state.models.engine_requested.emit,
        "details": lambda: show_details(node, parent, place),
        "file": lambda: AttachmentDialog(parent, node.message.documents[int(number)]).show(),
    }
