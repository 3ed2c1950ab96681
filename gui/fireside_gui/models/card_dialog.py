"""The window that shows a model's card."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QTextOption
from PySide6.QtWidgets import QTextBrowser, QWidget

from fireside.chats.links import is_web_address
from fireside_gui.state.model_card import ModelCard
from fireside_gui.theme.colors import colors
from fireside_gui.widgets.basic import Button, Label, column, row
from fireside_gui.widgets.cards import Line
from fireside_gui.widgets.tab_order import Dialog

_STYLE = """
a[href] {{ color: {0.accent}; }}
h1 {{ font-size: x-large; }}
h2 {{ font-size: large; }}
h3 {{ font-size: medium; }}
pre {{ white-space: pre-wrap; background: {0.bubble}; }}
blockquote {{ color: {0.quiet}; }}
table {{ border-collapse: collapse; margin: 6px 0; }}
th, td {{ border: 1px solid {0.line}; padding: 4px 8px; }}
"""


class CardDialog(Dialog):
    """Shows the card that the user asked for. A link opens in the browser, if it is to the web."""

    def __init__(self, parent: QWidget, card: ModelCard) -> None:
        super().__init__(parent)
        self._card = card
        self._title = Label(look="strong", wrap=True)
        self._status = Label(look="hint", wrap=True)
        self._problem = Label(look="problem", wrap=True)
        self.text = QTextBrowser(openLinks=False)
        self.text.setProperty("look", "framed")
        self.text.setAccessibleName("The model card")
        # Breaking inside words, the default, takes seconds for a very long one.
        self.text.setWordWrapMode(QTextOption.WrapMode.WordWrap)
        self.text.anchorClicked.connect(_open)
        target = Line("", "hint")
        self.text.highlighted.connect(lambda url: target.setText(url.toString()))
        online = Button("Open on Hugging Face", lambda: _open(QUrl(card.address)), "link")
        footer = row(online, target, Button("Close", self.reject))
        footer.setStretch(1, 1)
        parts = (self._title, self._status, self._problem, self.text, footer)
        self.setLayout(column(*parts, spacing=10, margins=(20, 18, 20, 16)))
        self.setWindowTitle("Model card – Fireside")
        self.resize_within_screen(760, 600)
        card.requested.connect(self._present)
        card.changed.connect(self._refresh)
        self.rejected.connect(card.abandon)

    def _present(self) -> None:
        self.show()
        self.raise_()

    def _refresh(self) -> None:
        card = self._card
        self._title.setText(card.repository)
        self._status.say(card.status)
        self._problem.say(card.problem)
        self.text.document().setDefaultStyleSheet(_STYLE.format(colors()))
        self.text.setHtml(card.html)


def _open(url: QUrl) -> None:
    if is_web_address(url.toString()):
        QDesktopServices.openUrl(url)
