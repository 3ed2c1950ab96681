"""One column of a comparison: who wrote a version, its text, its speed, and the pick."""

import dataclasses
import functools
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from fireside.values import narration, wording
from fireside_gui.chat.prompt_dialog import PromptViewer
from fireside_gui.chat.reply_details import details_text, model_name, show_details
from fireside_gui.chat.version_text import VersionText
from fireside_gui.state.comparison import Comparison
from fireside_gui.state.prompt_preview import shown_request
from fireside_gui.state.versions import NewVersion, Version
from fireside_gui.text.assets import Assets
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, row, tooltip
from fireside_gui.widgets.cards import Line, facts, wrapping

_LONGEST_NOTE = 400


class VersionColumn(QFrame):
    """`refresh` shows the version as it is now."""

    def __init__(
        self, comparison: Comparison, number: int, assets: Assets, pick: Callable[[], object]
    ) -> None:
        """`number` counts from 1, as the transcript does."""
        super().__init__()
        self._comparison, self.version = comparison, comparison.versions[number - 1]
        self._new = self.version if isinstance(self.version, NewVersion) else None
        self.title, self.preset = Line("", "strong"), Line("", "hint")
        self.speed, self.notes = wrapping("", "hint"), wrapping("", "hint")
        self.problem, self.ending = wrapping("", "problem"), wrapping("", "hint")
        self.activity = Activity(f"Progress of version {number}", is_narrow=True)
        self.text = VersionText(self.version, assets, frame(column(self.activity, self.ending)))
        self.text.setAccessibleName(f"Version {number}")
        self.text.entered.connect(pick)
        self._pick = Button("Pick", pick, "small", name=f"Go on from version {number}")
        self._stop = self._tool("stop", f"Stop version {number}", self._stop_writing)
        self._copy = self._tool("copy", f"Copy version {number}", self.text.copy_answer)
        self._eye = self._tool(
            "eye", f"What the model saw for version {number}", self._ask_for_prompt
        )
        names = column(self.title, self.preset, spacing=0)
        badge = Label(str(number), "number")
        head = row(badge, names, spacing=8, margins=(12, 8, 12, 2))
        head.setStretch(1, 1)
        head.setAlignment(badge, Qt.AlignmentFlag.AlignTop)
        tools = row(self._pick, STRETCH, self._stop, self._eye, self._copy, spacing=6)
        self._remarks = frame(column(self.problem, self.notes, margins=(14, 6, 12, 0)))
        foot = column(self.speed, tools, spacing=4, margins=(14, 4, 10, 8))
        body = column(head, self._remarks, self.text, foot, spacing=0, margins=(1, 1, 1, 1))
        body.setStretchFactor(self.text, 1)
        self.setLayout(body)
        self.setProperty("look", "version")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)

    def set_current(self, is_current: bool) -> None:
        if self.property("current") != is_current:
            self.setProperty("current", is_current)
            self.style().polish(self)
            self.update()

    def refresh(self) -> None:
        version, new, reply = self.version, self._new, self.version.reply
        self.title.setText(title_of(version))
        self.title.setToolTip(tooltip(details_text(reply) if reply else self.title.text()))
        self.preset.setText(_preset_of(version))
        self.preset.setVisible(any(map(_preset_of, self._comparison.versions)))
        self.activity.setVisible(bool(new and new.is_writing and (new.progress or not reply)))
        if new:
            self.activity.show_progress(new.progress, new.waits_for)
        self.problem.say(str(new.error)[:_LONGEST_NOTE] if new and new.error else "")
        self.notes.say(_notes(version)[:_LONGEST_NOTE])
        self._remarks.setVisible(bool(self.problem.text() or self.notes.text()))
        outcome = reply.outcome if reply else None
        self.ending.say(narration.ENDINGS.get(outcome.finish, "") if outcome else "")
        self.speed.setText(_speed(version))
        is_picked = self._comparison.picked is version
        self._pick.setText("Picked" if is_picked else "Pick")
        self._pick.setEnabled(bool(reply) and not self._comparison.picked)
        self._pick.setVisible(bool(reply) or version.is_writing)
        self._stop.setVisible(version.is_writing)
        self._copy.setVisible(bool(reply))
        self._eye.setVisible(bool(new and self._comparison.can_show_prompt(new)))
        self.text.refresh()

    def show_details(self) -> None:
        if reply := self.version.reply:
            show_details(reply, self, self.title.mapToGlobal(self.title.rect().bottomLeft()))

    def _ask_for_prompt(self) -> None:
        assert self._new
        show = functools.partial(_show_prompt, self._new, self.window())
        if self._new.prompt or self._new.remote_request:
            show()
        else:
            self._comparison.ask_for_prompt(self._new, show)

    def _stop_writing(self) -> None:
        if self._new:
            self._new.stop()

    def _tool(self, icon: str, name: str, run: Callable[[], object]) -> Button:
        return Button("", run, "tiny", icon_name=icon, name=name)


def title_of(version: Version) -> str:
    if isinstance(version, NewVersion):
        return version.model_name
    setup = version.reply.setup if version.reply else {}
    named = model_name(version.reply) if version.reply else ""
    return named or str(setup.get("imported_from") or ("A reply" if setup else "Written by you"))


def _show_prompt(version: NewVersion, window: QWidget) -> None:
    viewer = PromptViewer(window, f"What {version.model_name} saw")
    viewer.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if version.remote_request:
        viewer.show_request(*shown_request(*version.remote_request))
    elif version.prompt:
        viewer.show_view(version.prompt)
    viewer.show()


def _preset_of(version: Version) -> str:
    if isinstance(version, NewVersion):
        return version.variant.preset
    return str(version.reply.setup.get("preset", "")) if version.reply else ""


def _speed(version: Version) -> str:
    reply = version.reply
    if version.is_writing:
        return "Writing…" if reply else ""
    if reply and reply.outcome:  # How it ended stands below its text.
        return narration.outcome(dataclasses.replace(reply.outcome, finish="end"))
    if reply and (app := reply.setup.get("imported_from")):
        return f"From {app}"
    if isinstance(version, NewVersion) and not reply:
        return "" if version.error else "Stopped before its first word"
    return "Interrupted" if reply and reply.setup else "Edited"


def _notes(version: Version) -> str:
    reply, notes = version.reply, []
    if reply and reply.outcome and (dropped := reply.outcome.dropped_messages):
        notes.append(f"Its context was too small for the first {wording.count(dropped, 'message')}")
    if reply and reply is version.nodes[-1] and reply.message.tool_calls:
        notes.append("Nothing is run unless you pick it")
    return facts(*notes, *(version.notices if isinstance(version, NewVersion) else ()))
