"""Replies with known probabilities, and reading their shading off the window."""

import math
import re
from contextlib import closing

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor

from fireside.chats.database import Database, database_path
from fireside.chats.probabilities import Origin, Probabilities, history_digest
from fireside.chats.records import ChatRecord, Node
from fireside.chats.writer import ChatWriter
from fireside.values.logprobs import Alternative, Logprob
from fireside.values.messages import Message
from fireside_gui.chat.confidence.bands import band_of


def token(text, probability=0.99, *others):
    """Each of the `others` is a text or bytes, a probability, and more fields of `Alternative`."""
    top = [
        Alternative(it if isinstance(it, bytes) else it.encode(), math.log(chance), *rest)
        for it, chance, *rest in others
    ]
    return text, math.log(probability), tuple(top)


def tokens_of(text, **unsure):
    """Split a text much as a tokenizer would. The words that are named get that probability."""
    pieces = re.findall(r" ?[^\W\d_]+|\d| ?[^\w\s]+|\s|_", text)
    return [token(each, unsure.get(each.strip(), 0.99)) for each in pieces]


def reply_of(answer, reasoning=(), **fields):
    probabilities, texts = Probabilities.after(history_digest([1])), {}
    for section, tokens in (("reasoning", reasoning), ("answer", answer)):
        texts[section] = ""
        for text, logprob, top in tokens:
            span = range(len(texts[section]), len(texts[section]) + len(text))
            logprob = Logprob(text.encode(), logprob, top, section, span)
            probabilities.add(logprob, Origin("Elder", is_recorded=True))
            texts[section] += text
    message = Message("assistant", texts["answer"], reasoning=texts["reasoning"])
    return Node(message, probabilities=probabilities, **fields)


def opened_on(user, reply, *later):
    """Open a chat with the switch on: a question, this reply, and later messages in turn."""
    roles = ("user", "assistant")
    others = [Node(Message(roles[at % 2], text)) for at, text in enumerate(later)]
    nodes = [Node(Message("user", "Well?"), created=1), reply, *others]
    for number, node in enumerate(nodes, 1):
        node.id, node.parent = number, number - 1 or None
    record = ChatRecord(title="Chat", head=nodes[-1].id, shows_confidence=True)
    with closing(Database(database_path())) as database:
        ChatWriter(database).add_tree(record, nodes)
    user.state.chats.open(record.id)
    user.wait(lambda: user.window.transcript.assets.is_idle)
    return user


def words(user):
    """Return the shown words, each with the text of the document that it lies on."""
    view, found = user.window.transcript, []
    for shown in view.words.shading.walk(0, 1):
        cursor = QTextCursor(view.document())
        cursor.setPosition(shown.positions[0])
        cursor.setPosition(shown.positions[1], QTextCursor.MoveMode.KeepAnchor)
        found.append((cursor.selectedText(), shown))
    return found


def shaded(user):
    return [(text, band.label) for text, shown in words(user) if (band := band_of(shown.word))]


def point_of(user, text):
    view, shown = user.window.transcript, next(it for own, it in words(user) if own == text)
    view.bring_into_view(*shown.positions)
    point = shown.in_document()[0].center().toPoint()
    point.setY(point.y() - view.verticalScrollBar().value())
    return point


def click_word(user, text):
    point = point_of(user, text)
    user.qtbot.mouseClick(user.window.transcript.viewport(), Qt.MouseButton.LeftButton, pos=point)
    return user.window.transcript.words.card


def pick(user, title):
    options = user.window.transcript.words.card.list
    item = options.item([each.title for each in options.rows].index(title))
    point = options.visualItemRect(item).center()
    user.qtbot.mouseClick(options.viewport(), Qt.MouseButton.LeftButton, pos=point)


def wait_for_scoring(user):
    user.wait(lambda: not user.state.chat.confidence.scoring)
    user.qtbot.wait(1)
