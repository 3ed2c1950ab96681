"""Errors and notices, in place above the composer."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from fireside.values.errors import FiresideError
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.widgets.basic import Button, Label, column, frame, refill, row

_LONGEST_TEXT = 600


class AlertBar(QWidget):
    """Shows each current alert as a card, with its action and a button to dismiss it.

    Of the offers to undo, only the last shows. Taking it brings back the one before.
    """

    def __init__(self, alerts: Alerts) -> None:
        super().__init__()
        self._alerts = alerts
        self._cards = column()
        self.setLayout(self._cards)
        alerts.changed.connect(self._refresh)
        self._refresh()

    def offers_to_undo(self) -> list[Alert]:
        return [each for each in self._alerts.shown if each.offers_undo]

    def take(self, alert: Alert) -> None:
        """Do what an alert's button offers."""
        assert alert.remedy
        self._alerts.dismiss(alert)
        try:
            alert.remedy.run()
        except FiresideError as error:
            self._alerts.show(Alert(str(error), alert.remedy))

    def _refresh(self) -> None:
        earlier = set(map(id, self.offers_to_undo()[:-1]))
        shown = [each for each in self._alerts.shown if id(each) not in earlier]
        refill(self._cards, [self._card(alert) for alert in shown])
        self.setHidden(not shown)
        if shown:
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, shown[-1].text))

    def _card(self, alert: Alert) -> QWidget:
        cut = "…" if len(alert.text) > _LONGEST_TEXT else ""
        text = Label(alert.text[:_LONGEST_TEXT] + cut, wrap=True)
        text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        # A long path has no spaces to wrap at, and must not widen the window.
        text.setMinimumWidth(1)
        text.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        layout = row(text, margins=(14, 8, 6, 8))
        if remedy := alert.remedy:
            layout.addWidget(Button(remedy.label, lambda: self.take(alert), "link"))
        dismiss = Button(
            "", lambda: self._dismiss(alert), "flat", icon_name="close", name="Dismiss"
        )
        layout.addWidget(dismiss)
        return frame(layout, "error" if alert.is_error else "alert")

    def _dismiss(self, alert: Alert) -> None:
        for each in self.offers_to_undo() if alert.offers_undo else [alert]:
            self._alerts.dismiss(each)
