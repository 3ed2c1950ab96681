"""Pygments lexers and rendered formulas, made on a thread while the plain text is shown."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from fireside.chats.formulas import Formula, draw_formula
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.work import Done
from fireside_gui.state.backend import Backend, Listener

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_MOST_KEPT = 4000


class Assets(QObject):
    """A cache of lexers and formulas. A missing one is `None` until it has been made."""

    arrived = Signal()

    def __init__(self, parent: QObject, backend: Backend) -> None:
        super().__init__(parent)
        self.misses = 0
        """Grows whenever something that is asked for is not ready."""
        self._backend = backend
        self._made: dict[object, Any] = {}
        self._wanted: dict[object, Callable[[], object]] = {}
        self._is_working = False

    @property
    def is_idle(self) -> bool:
        return not self._is_working

    def lexer(self, language: str) -> "Lexer | None":
        lexer: Lexer | None = (
            self._get(language, lambda: _load_lexer(language)) if language else None
        )
        return lexer

    def formula(self, latex: str, size: int, color: str, *, is_display: bool) -> Formula | None:
        key = (latex, size, color, is_display)
        formula: Formula | None = self._get(
            key, lambda: draw_formula(*key[:3], is_display=is_display)
        )
        return formula

    def _get(self, key: object, make: Callable[[], object]) -> Any:
        if key not in self._made:
            self.misses += 1
            self._wanted[key] = make
            self._start()
        return self._made.get(key)

    def _start(self) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            for key, make in batch.items():
                raise_if_set(cancel)
                send((key, make()))

        def listen(answer: tuple[object, object] | Done) -> None:
            if not isinstance(answer, Done):
                self._made[answer[0]] = answer[1]
                return
            self._made = dict.fromkeys(batch) | dict(list(self._made.items())[-_MOST_KEPT:])
            self._is_working = False
            self._start()
            if not self._is_working:
                self.arrived.emit()

        batch = {key: make for key, make in self._wanted.items() if key not in self._made}
        if batch and not self._is_working:
            self._is_working, self._wanted = True, {}
            self._backend.spawn(job, listen)


def _load_lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, startinline=True)
    except ClassNotFound:
        return None
