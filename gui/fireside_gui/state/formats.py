"""The open chat's format, and the others on offer."""

from collections.abc import Callable
from contextlib import suppress

from PySide6.QtCore import QObject, Signal

from fireside.files.record import Json
from fireside.formats import saved
from fireside.formats.saved import NamedFormat
from fireside.values.cancel import Cancel
from fireside.values.errors import FiresideError, FormatError
from fireside.values.work import Done, Ticket
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.saved_items import delete_with_undo
from fireside_gui.state.settings import Settings
from fireside_gui.state.setups import Setups

CheckResult = FiresideError | str
"""The error in a format or, for a valid one, a warning, which may be empty."""


class Formats(QObject):
    """The chosen format, the saved ones, and the editor's unsaved edits."""

    changed = Signal()
    editor_requested = Signal(object)
    """Carries the format to edit, or `None` for a new one."""

    def __init__(
        self, parent: QObject, backend: Backend, settings: Settings, alerts: Alerts, setups: Setups
    ) -> None:
        super().__init__(parent)
        self._backend = backend
        self._settings = settings
        self._alerts = alerts
        self._checking: Ticket | None = None
        self._setups = setups
        setups.changed.connect(self.changed)

    @property
    def chosen(self) -> NamedFormat | None:
        return self._setups.current.format

    def own(self) -> list[NamedFormat]:
        try:
            return saved.saved()
        except FiresideError as error:
            self._alerts.show(Alert(str(error)))
            return []

    def offered(self) -> list[NamedFormat]:
        """Return the user's own formats, and then the examples."""
        own = {each.name: each for each in self.own()}
        return [*own.values(), *(each for each in saved.examples() if each.name not in own)]

    def choose(self, named: NamedFormat | None) -> None:
        self._setups.change(format=named)

    def save(self, named: NamedFormat) -> None:
        """Store a format and use it. Raises a `FiresideError` for the editor to show."""
        saved.save(named)
        self.choose(named)

    def delete(self, named: NamedFormat) -> None:
        delete_with_undo(self, named, "format", saved.delete, self._alerts)

    def unsaved(self, of: NamedFormat | None) -> NamedFormat | None:
        """Return the unsaved edit of a format, or of a new one. It outlasts the window."""
        with suppress(FormatError):
            return NamedFormat.from_json(self._edits().get(of.name if of else "", {}))
        return None

    def keep_unsaved(self, of: NamedFormat | None, edit: NamedFormat | None) -> None:
        name = of.name if of else ""
        others = {key: each for key, each in self._edits().items() if key != name}
        self._settings.set("unsaved_formats", others | ({name: edit.as_json()} if edit else {}))

    def check(self, named: NamedFormat, show: Callable[[CheckResult], object]) -> None:
        """Check in the background. Only the latest call is answered."""

        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.formats.check import check, check_triggers

            check_triggers(named.format, named.triggers, cancel)
            send(check(named.format, cancel).warning)

        def listen(answer: str | Done) -> None:
            if not isinstance(answer, Done):
                show(answer)
            elif answer.error:
                show(answer.error)

        self.stop_checking()
        self._checking = self._backend.spawn(job, listen)

    def stop_checking(self) -> None:
        self._backend.abandon(self._checking)

    def _edits(self) -> Json:
        return self._settings.get("unsaved_formats", Json())
