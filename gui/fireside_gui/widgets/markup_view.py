"""A prompt as the model gets it, with its control tokens marked."""

import itertools
from collections.abc import Sequence

from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor

from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import TextBox

_LONGEST_DROPPED = 20_000


class MarkupView(TextBox):
    """A read-only view of a prompt, with control tokens coloured and dropped text struck out."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "output")
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setFont(font(-1, fixed=True))

    def show_text(
        self, text: str, controls: Sequence[range], dropped: Sequence[range] = ()
    ) -> None:
        """The ranges count characters, and each list is in order."""
        position = self.verticalScrollBar().value()
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for part, is_dropped in _alternating(range(len(text)), dropped):
            if is_dropped:
                cursor.insertText(
                    _abridged(text[part.start : part.stop]), _format(colors().quiet, True)
                )
                continue
            for piece, is_control in _alternating(part, [c for c in controls if c.start in part]):
                color = colors().accent if is_control else colors().text
                cursor.insertText(text[piece.start : piece.stop], _format(color, False))
        cursor.endEditBlock()
        self.verticalScrollBar().setValue(position)


def _alternating(whole: range, marked: Sequence[range]) -> list[tuple[range, bool]]:
    edges = (
        whole.start,
        *(edge for span in marked for edge in (span.start, span.stop)),
        whole.stop,
    )
    return [(range(*pair), bool(n % 2)) for n, pair in enumerate(itertools.pairwise(edges))]


def _abridged(text: str) -> str:
    if len(text) <= _LONGEST_DROPPED:
        return text
    half = _LONGEST_DROPPED // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} more dropped characters]\n{text[-half:]}"


def _format(color: str, is_struck: bool) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setForeground(QColor(color))
    style.setFontStrikeOut(is_struck)
    return style
