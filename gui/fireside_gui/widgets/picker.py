"""A button that shows a choice and opens a menu of the others."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QColor, QFont, QFontMetrics, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QMenu, QPushButton, QSizePolicy, QWidget, QWidgetAction

from fireside_gui.theme.colors import colors
from fireside_gui.theme.icons import icon
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import is_enter, literal

_PADDING, _GAP, _DOT, _CHEVRON = 12, 6, 16, 16
_LONGEST_TITLE, _NARROWEST = 280, 136
_WIDEST_CHOICE = 560


@dataclass(frozen=True)
class Face:
    """What a `Picker` shows while its menu is closed."""

    title: str
    prefix: str = ""
    detail: str = ""
    dot: str = ""
    """The name of a colour."""
    fraction: float | None = None
    short_title: str = ""
    """For a narrow button, if the title makes no sense without its prefix."""


class Picker(QPushButton):
    """A drop-down button. A subclass lists its choices in `fill_menu`."""

    def __init__(self, name: str) -> None:
        super().__init__(autoDefault=False)
        self.face = Face("")
        self._menu = QMenu(self, toolTipsVisible=True)
        self._menu.aboutToShow.connect(self._refill)
        self.setMenu(self._menu)
        self.setAccessibleName(name)
        self.setProperty("look", "")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def fill_menu(self) -> None:
        """Call `offer` for each choice. This runs whenever the menu opens."""
        raise NotImplementedError

    def offer(
        self, text: str, choose: Callable[[], object], *, is_current: bool | None = None
    ) -> QAction:
        return add_choice(self._menu, text, choose, is_current=is_current)

    def embed(self, widget: QWidget) -> None:
        """Show a widget among the choices."""
        action = QWidgetAction(self._menu)
        action.setDefaultWidget(widget)
        self._menu.addAction(action)

    def submenu(self, title: str) -> QMenu:
        return self._menu.addMenu(literal(title))

    def separate(self) -> None:
        self._menu.addSeparator()

    def show_face(self, face: Face) -> None:
        self.face = face
        self.setAccessibleDescription(f"{face.title} {face.detail}".strip())
        self.updateGeometry()
        self.update()

    def fitting_face(self) -> Face:
        """Return as much of the face as there is room for. The title matters most."""
        face = self.face
        if self.width() >= _full_width(face):
            return face
        return replace(face, title=face.short_title or face.title, prefix="", detail="")

    def sizeHint(self) -> QSize:
        return QSize(_full_width(self.face), self.fontMetrics().height() + 18)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(_NARROWEST, 1000))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event) or event.key() == Qt.Key.Key_Down:
            self.showMenu()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        face, scheme, left = self.fitting_face(), colors(), _PADDING
        room = self.width() - _full_width(replace(face, title=""))
        title = QFontMetrics(_title_font()).elidedText(
            face.title, Qt.TextElideMode.ElideMiddle, room
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if face.dot:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(getattr(scheme, face.dot)))
                painter.drawEllipse(QPointF(left + 5, self.height() / 2), 4.5, 4.5)
                left += _DOT
            baseline = (self.height() + self.fontMetrics().capHeight()) // 2
            for text, typeface, color in (
                (face.prefix, font(), scheme.quiet),
                (title, _title_font(), scheme.text if self.isEnabled() else scheme.quiet),
                (face.detail, font(-2), scheme.quiet),
            ):
                painter.setFont(typeface)
                painter.setPen(QColor(color))
                painter.drawText(left, baseline, text)
                left += _width(text, typeface)
            chevron = QRect(self.width() - _PADDING - _CHEVRON + 2, 0, _CHEVRON, self.height())
            icon("chevron-down", scheme.text).paint(painter, chevron)
            if face.fraction is not None:
                done = (self.width() - 2 * _PADDING) * face.fraction
                painter.fillRect(
                    QRectF(_PADDING, self.height() - 3, done, 2), QColor(scheme.accent)
                )

    def _refill(self) -> None:
        for submenu in self._menu.findChildren(QMenu):
            submenu.deleteLater()
        self._menu.clear()
        self.fill_menu()
        _start_at_current_choice(self._menu)


def add_choice(
    menu: QMenu, text: str, choose: Callable[[], object], *, is_current: bool | None = None
) -> QAction:
    """Add an item to a menu. With `is_current`, it is one of several choices, and may be ticked."""
    line = " ".join(text.split())  # A menu reads what follows a tab as a shortcut.
    fitting = menu.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, _WIDEST_CHOICE)
    action = menu.addAction(literal(fitting))
    action.setCheckable(is_current is not None)
    action.setChecked(bool(is_current))
    action.triggered.connect(lambda: choose())
    return action


def pop_up_above(button: QWidget, menu: QMenu) -> None:
    """Open the menu of choices of a button at the foot of the window."""
    menu.popup(button.mapToGlobal(QPoint(0, -menu.sizeHint().height() - 4)))
    _start_at_current_choice(menu)


def _start_at_current_choice(menu: QMenu) -> None:
    """Have the arrow keys start from the first item that is ticked."""
    if current := next(filter(QAction.isChecked, menu.actions()), None):
        menu.setActiveAction(current)


def _full_width(face: Face) -> int:
    title = min(_LONGEST_TITLE, _width(face.title, _title_font()))
    texts = _width(face.prefix, font()) + title + _width(face.detail, font(-2))
    return 2 * _PADDING + (_DOT if face.dot else 0) + texts + _CHEVRON


def _title_font() -> QFont:
    title = font()
    title.setWeight(QFont.Weight.Medium)
    return title


def _width(text: str, typeface: QFont) -> int:
    return QFontMetrics(typeface).horizontalAdvance(text) + _GAP if text else 0
