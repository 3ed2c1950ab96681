"""The actions on a message that do not depend on how the transcript shows it."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from fireside.chats.records import Node
from fireside_gui.chat.attachment_dialog import AttachmentDialog
from fireside_gui.chat.compare_menu import offer_comparisons
from fireside_gui.chat.regenerate_menu import fill_regenerate_menu
from fireside_gui.chat.reply_details import last_reply, show_details
from fireside_gui.documents.passage_dialog import PassageDialog
from fireside_gui.state.alerts import Alert
from fireside_gui.state.app_state import AppState
from fireside_gui.state.branch import Branch
from fireside_gui.state.chat import Chat
from fireside_gui.widgets.picture_viewer import show_picture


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

    def open_picture() -> None:
        if images := node.message.images:
            show_picture(images[int(number or 0)], parent, images)
        else:
            state.alerts.show(Alert("This message has no pictures.", is_error=False))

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
        "edit": lambda: chat.drafting.begin_edit(node),
        "again": lambda: chat.regenerate(node),
        "with": offer_other_setups,
        "compare": lambda: offer_comparisons(state, node, parent, place),
        "continue": chat.continue_reply,
        "rerun": lambda: chat.calls.run_again(_to_repeat(chat, node)),
        "pin": lambda: chat.toggle_pin(node),
        "confidence": lambda: chat.confidence.toggle(node),
        "score": lambda: chat.confidence.score(node),
        "models": state.models.browser_requested.emit,
        "delete": lambda: chat.delete(node),
        "enlarge": state.models.engine_requested.emit,
        "details": lambda: show_details(reply_at(chat.branch, node), parent, place),
        "read-all": read_all,
        "source": show_source,
        "file": show_file,
        "picture": open_picture,
    }


def actions_without_object(chat: Chat, node: Node) -> set[str]:
    """Return those of `message_actions` for which a message has nothing to act on."""
    has_object = {
        "continue": node.role != "user" and node is chat.branch.nodes[-1] and not chat.calls.asked,
        "rerun": node in chat.calls.repeatable,
        "source": chat.branch.sources_of(node) is not None,
        "read-all": chat.can_read_all(node),
        "confidence": node.role != "user",
        "score": node.role == "assistant" and chat.confidence.shows(node),
        "picture": bool(node.message.images),
    }
    return {name for name, it in has_object.items() if not it}


def reply_at(branch: Branch, node: Node) -> Node:
    """Return a message itself or, for a result, the reply that made its call."""
    return last_reply([each for each in branch.answer_of(node) if each.id <= node.id])


def text_to_copy(chat: Chat, node: Node) -> str:
    """Return all that the model wrote in an answer. A result on the way gives its own text."""
    answer = chat.branch.whole_answer_of(node)
    if len(answer) == 1 or (node.role == "tool" and node is not answer[-1]):
        replies = [node]
    else:
        replies = [each for each in answer if each.role != "tool" and each.text.strip()]
    calls = "\n".join(each.text for each in node.message.tool_calls)
    return "\n\n".join(each.text for each in replies) or node.text or calls


def _to_repeat(chat: Chat, node: Node) -> Node:
    """The menu acts on the last message, which may be the result of a later call."""
    results = chat.calls.repeatable
    return results[0] if len(results) == 1 and node is chat.branch.nodes[-1] else node
