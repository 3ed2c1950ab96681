from contextlib import closing

import pytest
from PySide6.QtCore import QRect, Qt, QUrl
from PySide6.QtGui import QAccessible, QColor, QGuiApplication, QTextCursor
from PySide6.QtWidgets import QToolTip

from fireside.chats.database import Database, database_path
from fireside.chats.records import ChatRecord, Node, new_id
from fireside.chats.writer import ChatWriter
from fireside.values.messages import Message
from fireside.values.tools import ToolCall
from fireside_gui.widgets import thumbnails as decoding
from fireside_gui.widgets.picture_viewer import PictureViewer
from fireside_gui.widgets.thumbnails import thumbnails
from tests.gui.test_find import find, highlighted
from tests.pictures import drawn

RED = drawn("red", (400, 300), name="<b>red</b>.png")
BLUE = drawn("blue", (300, 400), name="blue.png")


def asking(text, *images):
    return Message("user", text, parts=images)


def save_messages(*messages):
    first = new_id()
    nodes = [
        Node(each, id=first + at, parent=first + at - 1 if at else None)
        for at, each in enumerate(messages)
    ]
    with closing(Database(database_path())) as database:
        ChatWriter(database).add_tree(ChatRecord(title="Chat", head=nodes[-1].id), nodes)


def reading(start, *messages, model=None):
    save_messages(*messages)
    user = start(model)
    user.open_chat("Chat")
    return user


def frames(user):
    """Return where each thumbnail is in the viewport."""
    view, places = user.window.transcript, []
    for placed in view.typesetter.placed:
        cursor = QTextCursor(view.document())
        for number, span in enumerate(placed.part.spans):
            if span.thumbnail:
                cursor.setPosition(placed.start + number + 1)
                size, end = cursor.charFormat().toImageFormat(), view.cursorRect(cursor)
                width, height = int(size.width()), int(size.height())
                places.append(QRect(end.x() - width, end.y(), width, height))
    return places


def colours(user):
    """Return the colour that is painted in the middle of each thumbnail."""
    viewport = user.window.transcript.viewport()
    viewport.grab()
    user.wait(lambda: thumbnails().is_idle)
    shot = viewport.grab().toImage()
    return [shot.pixelColor(each.center()) for each in frames(user)]


def opened(user):
    [viewer] = (each for each in user.window.findChildren(PictureViewer) if each.isVisible())
    return viewer


def test_thumbnails_show_in_order_and_a_click_opens_one(start):
    user = reading(start, asking("Which?", RED, BLUE), Message("assistant", "Both."))
    assert colours(user) == [QColor("red"), QColor("blue")]
    assert "Pictures: <b>red</b>.png · blue.png\nWhich?" in user.transcript
    viewport = user.window.transcript.viewport()
    user.qtbot.mouseClick(viewport, Qt.MouseButton.LeftButton, pos=frames(user)[1].center())
    assert opened(user).image == BLUE


def test_the_keyboard_opens_pictures_and_a_screen_reader_names_them(start, monkeypatch):
    user, said = reading(start, asking("Which?", RED, BLUE), Message("assistant", "Both.")), []
    user.keys("Ctrl+Shift+J")
    assert user.alerts == "This message has no pictures."
    monkeypatch.setattr(QAccessible, "updateAccessibility", lambda it: said.append(it.message()))
    user.keys("Alt+Up")
    user.keys("Alt+Up")
    assert said[-1] == "Picture: <b>red</b>.png. Picture: blue.png. Which?"
    user.keys("Ctrl+Shift+J")
    assert opened(user).image == RED


def test_a_result_and_an_imported_reply_show_their_pictures(start):
    call = ToolCall("1", "shoot", {})
    result = Message.result_of(call, "")
    user = reading(
        start,
        asking("Go"),
        Message("assistant", "", parts=(call,)),
        Message("tool", "", parts=(*result.parts, RED)),
        Message("assistant", "I drew this.", parts=(BLUE,)),
    )
    assert colours(user) == [QColor("red"), QColor("blue")]
    user.window.transcript.highlighted.emit(QUrl(f"picture.0:{user.nodes[3].id}"))
    assert "300 × 400 pixels · Not sent" in QToolTip.text()
    assert (find(user, ".png"), highlighted(user)) == ("1 of 2", ["[.png]", ".png"])


@pytest.mark.parametrize("size", [(1, 1), (16, 16), (5000, 20), (20, 5000), (1600, 1200)])
def test_any_shape_shows_within_a_narrow_column(start, size):
    image = drawn("lime", size)
    user = reading(start, asking("", image), Message("assistant", "", parts=(image,) * 3))
    user.window.resize(720, 1300)
    user.window.widen_sidebar(100)
    user.qtbot.wait(1)
    geometry = user.window.transcript.typesetter.geometry
    column = QRect(int(geometry.left) - 1, 0, int(geometry.styles.width) + 2, 10_000)
    places = frames(user)
    assert all(column.contains(it) and 80 <= it.height() <= 260 for it in places)
    assert not any(a.intersects(b) for a in places for b in places if a is not b)
    assert colours(user) == [QColor("lime")] * 4


def test_only_pictures_in_sight_are_decoded_and_nothing_moves_when_they_arrive(start, monkeypatch):
    decoded, decode = [], decoding._decoded
    monkeypatch.setattr(
        decoding, "_decoded", lambda it, size: decoded.append(it.name) or decode(it, size)
    )
    photos = [drawn("grey", (400, 300), seed, f"{seed}.png") for seed in range(12)]
    user = reading(start, *(it for each in photos for it in (asking("", each), asking("And?"))))
    before = frames(user)
    user.window.transcript.viewport().grab()
    user.wait(lambda: thumbnails().is_idle)
    assert (frames(user), len(before)) == (before, 12)
    assert {"11.png"} <= set(decoded) <= {"9.png", "10.png", "11.png"}


def test_a_selection_gives_the_names_and_a_message_with_no_text_gives_its_picture(start):
    user = reading(start, asking("Look", RED), Message("assistant", "Red."), asking("", BLUE))
    user.window.transcript.selectAll()
    copied = user.window.transcript.createMimeDataFromSelection().text()
    assert copied == "Picture: <b>red</b>.png\nLook\nRed.\nPicture: blue.png"
    QGuiApplication.clipboard().clear()
    user.choose("Copy message")
    user.wait(lambda: not QGuiApplication.clipboard().image().isNull())
    picture = QGuiApplication.clipboard().image()
    assert (picture.width(), picture.pixelColor(0, 0)) == (300, QColor("blue"))
