"""One server in the Tools dialog."""

import functools
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QCheckBox, QFrame

from fireside.values.wording import count
from fireside_gui.documents.names import one_line, shortened
from fireside_gui.state.tool_server import ToolServer
from fireside_gui.state.tools import Tools
from fireside_gui.theme.style import font
from fireside_gui.tools.names import state_of
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, row
from fireside_gui.widgets.cards import Line, action, wrapping
from fireside_gui.widgets.growing_box import GrowingBox

_RUNS = (
    "This command runs a program on your computer, which can do all that you can. "
    "Confirm it only if you trust where it comes from."
)
_CONNECTS = "Fireside connects to this address, and sends it each call that you allow."
_LOOKS = {"ready": "good", "failed": "problem", "unconfirmed": "badge"}
_LONGEST_DESCRIPTION = 2000


class ServerCard(QFrame):
    """Its command and state, its tools or its log, and what can be done with it."""

    def __init__(self, tools: Tools, server: ToolServer, edit: Callable[[], object]) -> None:
        super().__init__()
        self._tools, self._server = tools, server
        name, servers, is_remote = server.name, tools.servers, bool(server.config.url)
        self._state = Label()
        self._used = QCheckBox("Use in this chat")
        self._used.setAccessibleName(f"Use {name} in this chat")
        self._used.clicked.connect(self._use)
        self._summary = Line(server.config.description.partition("\n")[0], "hint")
        self._problem = wrapping("", "problem")
        self.command = _output(f"What {name} runs", most_lines=40)
        self._review = frame(
            column(self.command, wrapping(_CONNECTS if is_remote else _RUNS, "hint"), spacing=6)
        )
        verb = "Confirm and connect" if is_remote else "Confirm and start"
        self._confirm = Button(verb, self._agree, "primary", name=f"{verb} {name}")
        self._switch = Button("", self._start_or_stop, "link")
        self._listing, self._log = (self._tab(it) for it in ("tools", "log"))
        self.details = _output(f"Details of {name}", most_lines=12)
        self._shown = self._details = ""
        buttons = row(
            *(self._listing, self._log, STRETCH, self._switch),
            action("Edit…", name, edit, "link"),
            action("Remove", name, lambda: servers.remove(server), "link"),
            self._confirm,
            spacing=6,
        )
        heading = row(Line(name, "strong"), self._state, STRETCH, self._used)
        parts = (heading, self._summary, self._problem, self._review, buttons, self.details)
        self.setLayout(column(*parts, spacing=4, margins=(16, 10, 10, 10)))
        self.setProperty("look", "card")

    def refresh(self) -> None:
        server, state = self._server, self._server.state
        self._state.setText(state_of(server))
        if (look := _LOOKS.get(state, "hint")) != self._state.property("look"):
            self._state.setProperty("look", look)
            self._state.style().polish(self._state)
        self._problem.say(server.problem)
        for widget in (self._review, self._confirm):
            widget.setVisible(not server.is_trusted)
        for control in (self._summary, self._switch, self._log):
            control.setVisible(server.is_trusted)
        self._confirm.setEnabled(server.to_confirm is not None)
        command = server.to_confirm.description if server.to_confirm else "Asking the keyring…"
        if command != self.command.text():
            self.command.setPlainText(command)
        verb = "Stop" if self._is_live else "Start"
        self._switch.setText(verb)
        self._switch.setAccessibleName(f"{verb} {server.name}")
        self._listing.setVisible(bool(server.offered) or state == "ready")
        self._show_use()
        self._show_details()

    @property
    def _is_live(self) -> bool:
        return self._server.state in ("starting", "ready")

    def _tab(self, what: str) -> Button:
        return Button("", functools.partial(self._toggle, what), "fold")

    def _label(self, tab: Button, what: str, text: str) -> None:
        is_open = what == self._shown
        tab.relabel(f"{text} ", "chevron-down" if is_open else "chevron-right")
        tab.setAccessibleName(f"Show the {what} of {self._server.name}")
        tab.setAccessibleDescription("Expanded" if is_open else "Collapsed")

    def _toggle(self, what: str) -> None:
        self._shown, self._details = "" if what == self._shown else what, ""
        self._show_details()

    def _agree(self) -> None:
        self._tools.servers.confirm(self._server)

    def _start_or_stop(self) -> None:
        servers = self._tools.servers
        (servers.stop if self._is_live else servers.start)(self._server)

    def _use(self) -> None:
        keys = {each.key for each in self._server.offered}
        self._tools.choose(keys, not keys <= {*self._tools.chosen})

    def _show_use(self) -> None:
        used, states = [it.key in self._tools.chosen for it in self._server.offered], Qt.CheckState
        some = states.PartiallyChecked if any(used) else states.Unchecked
        self._used.setCheckState(states.Checked if all(used) else some)
        self._used.setVisible(bool(used))

    def _show_details(self) -> None:
        """A log that is scrolled to its end stays there as it grows."""
        server, is_log, bar = self._server, self._shown == "log", self.details.verticalScrollBar()
        left_out = f", {len(faults)} left out" if (faults := server.connection.faults) else ""
        self._label(self._listing, "tools", count(len(server.offered), "tool") + left_out)
        self._label(self._log, "log", "Log")
        self.details.setVisible(bool(self._shown))
        if not self._shown or (self._details and self.details.textCursor().hasSelection()):
            return
        text = (server.connection.log or "It has said nothing.") if is_log else _listing(server)
        if text != self._details:
            follows = is_log and (not self._details or bar.value() == bar.maximum())
            place, self._details = bar.value() if self._details else 0, text
            self.details.setPlainText(text)
            bar.setValue(bar.maximum() if follows else place)


def _output(name: str, most_lines: int) -> GrowingBox:
    box = GrowingBox(name, "", 1, most_lines)
    box.setProperty("look", "output")
    box.setFont(font(-2, fixed=True))
    box.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    box.setReadOnly(True)
    box.setTextInteractionFlags(
        box.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard
    )
    return box


def _listing(server: ToolServer) -> str:
    entries = (
        f"{shortened(each.name, 128)}\n{one_line(each.description[:_LONGEST_DESCRIPTION])}".strip()
        for each in server.connection.tools
    )
    return "\n\n".join((*map(one_line, server.connection.faults), *entries)) or "It lists no tools."
