"""Looking at the transcript as a reader does."""

from PySide6.QtCore import QPoint
from PySide6.QtGui import QTextCursor, QTextDocument

from tests.helpers import save_chat


def showing(start, *texts):
    """Open the window on a chat of these messages."""
    save_chat("Chat", *texts)
    user = start()
    user.open_chat("Chat")
    user.wait(lambda: user.window.transcript.assets.is_idle)
    return user


def found(user, text):
    cursor = user.window.transcript.document().find(
        text, 0, QTextDocument.FindFlag.FindCaseSensitively
    )
    assert cursor.hasSelection(), f"{text} is not laid out"
    return cursor


def ends_of(user, text):
    """Return the points in the viewport where a text begins and ends."""
    view, cursor = user.window.transcript, found(user, text)
    ends = QTextCursor(cursor), QTextCursor(cursor)
    ends[0].setPosition(cursor.selectionStart())
    return [QPoint(view.cursorRect(it).x(), view.cursorRect(it).center().y()) for it in ends]


def is_in_view(user, text):
    view = user.window.transcript
    left, width = view.typesetter.geometry.left, view.typesetter.styles.width
    return all(
        left <= point.x() <= left + width and 0 <= point.y() <= view.viewport().height()
        for point in ends_of(user, text)
    )
