import time

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QKeySequence, QTextCursor
from PySide6.QtWidgets import QApplication, QLabel, QMenuBar, QPushButton

from fireside.engine.loaded_model import LoadedModel
from fireside.native.context import LlamaContext
from fireside_gui.app import open_window
from fireside_gui.theme import style

PATIENCE_MS = 60_000


class User:
    """Works the real window, through its controls."""

    def __init__(self, qtbot, model, crash=None):
        self.qtbot = qtbot
        self.window = open_window(model, crash)
        self.state = self.window.state
        self.state.settings.set("model_titles", False)  # Tests find a chat by its first message.
        qtbot.addWidget(self.window)
        qtbot.waitUntil(self.window.isActiveWindow)

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def wait_for_model(self):
        self.wait(lambda: not self.state.models.coming)
        return self

    def wait_for_reply(self):
        self.wait(lambda: not self.state.chat.is_working)
        self.qtbot.wait(50)  # The transcript draws a frame later.

    def button(self, name, within=None):
        buttons = (within or self.window).findChildren(QPushButton)
        [match] = (each for each in buttons if each.isVisible() and each.accessibleName() == name)
        return match

    def click(self, name, within=None):
        self.qtbot.wait(1)  # Lets a new button be laid out.
        self.qtbot.mouseClick(self.button(name, within), Qt.MouseButton.LeftButton)

    def has_button(self, name):
        buttons = self.window.findChildren(QPushButton)
        return any(each.isVisible() and each.accessibleName() == name for each in buttons)

    def click_soon(self, name):
        self.wait(lambda: self.has_button(name) and not self.state.local_models.is_scanning)
        self.click(name)

    def find_model(self, text):
        self.click("Models")
        self.qtbot.keyClicks(self.window.browser.query, text)
        self.qtbot.keyClick(self.window.browser.query, Qt.Key.Key_Return)

    def menu(self, picker):
        picker.menu().aboutToShow.emit()
        return {action.text(): action for action in picker.menu().actions()}

    def pick(self, picker, text):
        self.menu(picker)[text].trigger()

    def point_at_link(self, address):
        """Scroll a link of the transcript into view, and return where it is."""
        view, block = self.window.transcript, self.window.transcript.document().begin()
        while block.isValid():
            for run in block.textFormats():
                if run.format.anchorHref() == address:
                    cursor = QTextCursor(block)
                    cursor.setPosition(block.position() + run.start)
                    view.setTextCursor(cursor)
                    return view.cursorRect(cursor).center() + QPoint(5, 0)
            block = block.next()
        raise AssertionError(f"no link to {address}")

    def follow(self, action, index=None):
        """Click a link: a web address, or an action on the message at `index`."""
        point = self.point_at_link(action if index is None else f"{action}:{self.nodes[index].id}")
        self.qtbot.mouseClick(
            self.window.transcript.viewport(), Qt.MouseButton.LeftButton, pos=point
        )

    def choose(self, title):
        """Choose from the menu bar."""
        actions = self.window.findChild(QMenuBar).findChildren(QAction)
        [match] = (each for each in actions if each.text().replace("&", "") == title)
        match.trigger()

    def keys(self, sequence):
        self.wait(self.window.isActiveWindow)
        self.qtbot.keySequence(QApplication.focusWidget() or self.window, QKeySequence(sequence))

    def open_chat(self, title):
        chats, row = self.window.sidebar.list, self.titles.index(title)
        centre = chats.visualItemRect(chats.item(row)).center()
        self.qtbot.mouseClick(chats.viewport(), Qt.MouseButton.LeftButton, pos=centre)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(QApplication.focusWidget() or self.window, key, modifier)

    def send(self, text):
        self.window.composer.box.insertPlainText(text)
        self.qtbot.keyClick(self.window.composer.box, Qt.Key.Key_Return)

    def ask(self, text):
        self.send(text)
        self.wait_for_reply()

    def labels(self):
        return "\n".join(
            each.text() for each in self.window.findChildren(QLabel) if each.isVisible()
        )

    @property
    def draft(self):
        return self.window.composer.box.text()

    @property
    def transcript(self):
        return self.window.transcript.toPlainText().replace("\ufffc", "")

    @property
    def alerts(self):
        labels = self.window.alert_bar.findChildren(QLabel)
        return "\n".join(each.text() for each in labels if each.isVisible())

    @property
    def nodes(self):
        return self.state.chat.branch.nodes

    @property
    def titles(self):
        self.qtbot.wait(1)
        chats = self.window.sidebar.list
        return [chats.item(row).text() for row in range(chats.count())]

    @property
    def texts(self):
        return [node.text for node in self.nodes]


@pytest.fixture(scope="session", autouse=True)
def styled(qapp):
    style.install(qapp)
    yield
    qapp.clipboard().clear()  # The offscreen platform would free its data after Python has ended.


@pytest.fixture
def start(qtbot):
    """Open the window, and wait for any model to load."""
    return lambda model=None: User(qtbot, model).wait_for_model()


@pytest.fixture
def endless(scripted, monkeypatch):
    """A model that talks until it is stopped, at about the pace of a real one."""
    decode = LlamaContext.decode

    def slowly(*arguments):
        time.sleep(0.005)
        return decode(*arguments)

    monkeypatch.setattr(LlamaContext, "decode", slowly)
    return scripted("tick\n", "tock\n", name="endless", loop=True)


@pytest.fixture
def sent(monkeypatch):
    """The requests of the turns that the engine has run."""
    requests, turn = [], LoadedModel.turn

    def recording(model, request, *others, **options):
        requests.append(request)
        return turn(model, request, *others, **options)

    monkeypatch.setattr(LoadedModel, "turn", recording)
    return requests
