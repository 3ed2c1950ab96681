"""The ways into a comparison: the menu of a reply, and the composer's button."""

import functools
from collections.abc import Callable

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from fireside.chats.records import Node
from fireside_gui.state.app_state import AppState
from fireside_gui.state.variants import MOST_VARIANTS, Variant, Variants, why_alike
from fireside_gui.widgets.basic import Button
from fireside_gui.widgets.picker import add_choice, pop_up_above


class CompareButton(Button):
    """Sends the draft for several answers."""

    def __init__(self, state: AppState) -> None:
        super().__init__("", self.pop_up, "flat", icon_name="compare", name="Send and compare")
        self._state = state

    def pop_up(self) -> None:
        def send(variants: Variants) -> None:
            QGuiApplication.inputMethod().commit()
            state.chats.readings.send_when_read(chat, lambda: chat.send(variants))

        state, chat, menu = self._state, self._state.chat, _menu(self)
        if chat.outbox.draft.is_blank and not chat.outbox.files_being_read:
            menu.addAction("Write a message, and compare the answers to it").setEnabled(False)
        else:
            _offer_writing(menu, state, "Send for {} versions", send, fewest=2)
        pop_up_above(self, menu)


def offer_comparisons(state: AppState, node: Node, parent: QWidget, place: QPoint) -> None:
    """Pop up the choices for the answer that a message is in, or asks for."""
    chat, menu = state.chat, _menu(parent)
    if (versions := chat.comparing.versions_of(node)) > 1:
        add_choice(menu, f"Compare the {versions} versions", lambda: chat.comparing.open(node))
        menu.addSeparator()
    write = functools.partial(chat.regenerate, node)
    _offer_writing(menu, state, "Write {} new versions", write, fewest=1 if versions else 2)
    menu.popup(place)


def _menu(parent: QWidget) -> QMenu:
    menu = QMenu(parent)
    menu.setAccessibleName("Compare")
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return menu


def _offer_writing(
    menu: QMenu, state: AppState, title: str, write: Callable[[Variants], object], *, fewest: int
) -> None:
    def choose_variants() -> None:
        from fireside_gui.chat.variants_dialog import VariantsDialog

        VariantsDialog(window, state, write, fewest).open()

    parent = menu.parentWidget()
    assert parent
    window = parent.window()
    for number in range(2, MOST_VARIANTS + 1):
        add_choice(menu, title.format(number), functools.partial(write, (Variant(),) * number))
    if why := why_alike(state.options.sampling):
        menu.addAction(why).setEnabled(False)
    menu.addSeparator()
    add_choice(menu, "Other models or presets…", choose_variants)
