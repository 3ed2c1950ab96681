"""The actions on a message that do not depend on how the transcript shows it."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from fireside.chats.records import Node
from fireside_gui.chat.attachment_dialog import AttachmentDialog
from fireside_gui.chat.regenerate_menu import fill_regenerate_menu
from fireside_gui.chat.reply_details import show_details
from fireside_gui.documents.passage_dialog import PassageDialog
from fireside_gui.state.alerts import Alert
from fireside_gui.state.app_state import AppState
from fireside_gui.state.chat import Chat


def message_actions(
    state: AppState, node: Node, number: str, parent: QWidget, place: QPoint
) -> dict[str, Callable[[], object]]:
    """Return the actions by name. `number` picks a file or a passage. Menus pop up at `place`."""

    def offer_other_setups() -> None:
        menu = QMenu(parent)
        menu.setAccessibleName("Regenerate with")
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        fill_regenerate_menu(menu, state, node)
        menu.popup(place)

    def show_file() -> None:
        AttachmentDialog(parent, node.message.documents[int(number)], state.chats).show()

    def show_source() -> None:
        if (sources := chat.branch.sources_of(node)) and sources.passages:
            PassageDialog(parent, state.backend, sources, int(number or 0)).show()
        else:
            state.alerts.show(Alert("The model was given no passages for this.", is_error=False))

    def read_all() -> None:
        if chat.can_read_all(node):
            chat.read_all(node)
        else:
            state.alerts.show(Alert("No attachment was searched for this.", is_error=False))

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
        "read-all": read_all,
        "source": show_source,
        "file": show_file,
    }


def actions_without_object(chat: Chat, node: Node) -> set[str]:
    """Return those of `message_actions` for which a message has nothing to act on."""
    has_object = {
        "continue": node.role == "assistant" and node is chat.branch.nodes[-1],
        "source": chat.branch.sources_of(node) is not None,
        "read-all": chat.can_read_all(node),
    }
    return {name for name, it in has_object.items() if not it}
