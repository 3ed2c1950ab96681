"""The passages that a reply was given: their list, and the dialog that opens one."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices, QImage
from PySide6.QtWidgets import QCheckBox

from fireside.chats.records import Node
from fireside.readers.read import render_page
from fireside.values.cancel import Cancel
from fireside.values.messages import Message
from fireside.values.sources import Passage, Sources
from fireside_gui.documents.passage_dialog import PassageDialog
from tests.documents import pdf
from tests.long_documents import lease

RENT = Passage(
    file="flat/lease.pdf", page=2, text="The rent is 900.", before="Terms 😀. ", after=" Pets stay."
)
MARKUP = Passage(file="<b>a&b</b>.md", heading="<i>Keys</i>", text='<img src="x"> **two** keys')


def answered(start, *passages, **options):
    user = start()
    sources = Sources(searched=("Flat",), collections=("Flat",), passages=passages, **options)
    user.state.chat.branch.add(Node(Message("user", "How much?", parts=[sources])))
    user.state.chat.branch.add(Node(Message("assistant", "It is 900.")))
    user.state.chats.signals.status_changed.emit()
    user.state.chats.signals.changed.emit()
    return user


def shown(user):
    return user.transcript.replace("\u00a0", " ").replace("\u2060", "")


def opened(user, number=0):
    user.follow(f"source.{number}", -1)
    dialog = user.window.findChild(PassageDialog)
    user.wait(dialog.isActiveWindow)
    return dialog


def highlighted(dialog):
    block = dialog.text.document().begin()
    [run] = (it for it in block.textFormats() if it.format.background().style() != Qt.NoBrush)
    return block.text().encode("utf-16-le")[2 * run.start :][: 2 * run.length].decode("utf-16-le")


@pytest.fixture
def launched(monkeypatch):
    paths = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda it: not paths.append(it.toLocalFile()))
    monkeypatch.setattr("sys.platform", "linux")
    return paths


def test_the_passages_are_listed_under_the_reply_as_the_model_saw_them_after_a_restart(start):
    answered(start, RENT, MARKUP).window.close()
    user = start()
    assert "It is 900.\n The model saw passages only, from Flat\n[1] lease.pdf, p. 2" in shown(user)
    assert "[2] b>.md, <i>Keys</i>" in shown(user)
    user.window.transcript.selectAll()
    copied = user.window.transcript.createMimeDataFromSelection().text()
    assert copied == "How much?\nIt is 900."


def test_a_search_that_found_nothing_says_so(start):
    user = answered(start)
    assert "Nothing relevant was found in Flat" in shown(user)
    user.choose("Sources")
    assert "given no passages" in user.alerts


def test_notes_are_not_passed_off_as_the_documents_words(start):
    user = answered(start, RENT, are_notes=True)
    assert "read all of Flat in parts, and answered from its notes" in shown(user)
    opened(user)
    assert "The model’s own notes" in user.labels()


def test_a_long_list_is_cut_short_and_the_rest_is_a_click_away(start):
    user = answered(start, *(Passage(file=f"{it}.txt", text=f"text {it}") for it in range(1, 31)))
    assert "[8] 8.txt\u200322 more" in shown(user)
    assert opened(user, 8).text.text() == "text 9"


def test_the_keyboard_opens_a_passage_in_its_surroundings_and_steps_on(start):
    user = answered(start, RENT, MARKUP)
    user.keys("Ctrl+Shift+S")
    dialog = user.window.findChild(PassageDialog)
    user.wait(dialog.isActiveWindow)
    assert dialog.text.text() == "Terms 😀. The rent is 900. Pets stay."
    assert highlighted(dialog) == RENT.text
    user.qtbot.keyClick(dialog.text, Qt.Key.Key_BracketRight, Qt.KeyboardModifier.ControlModifier)
    user.wait(lambda: "[2] <b>a&b</b>.md, <i>Keys</i>" in user.labels())
    assert highlighted(dialog) == MARKUP.text


def test_a_passage_far_down_its_surroundings_is_in_view(start):
    around = "A line of other text.\n" * 80
    dialog = opened(answered(start, Passage(file="a", text="Here", before=around, after=around)))
    assert 0 < dialog.text.cursorRect().top() < dialog.text.height() / 2


def test_a_pdfs_page_is_shown_while_the_file_is_there_and_the_text_always(start, tmp_path):
    path = tmp_path / "lease.pdf"
    path.write_bytes(pdf("", RENT.text))
    user = answered(start, Passage(file="lease.pdf", page=2, text=RENT.text, path=str(path)))
    dialog = opened(user)
    user.wait(lambda: not dialog.page.image.isNull())
    expected = render_page(path, 2, dialog.page.image.width(), Cancel(), marking=RENT.text)
    assert dialog.page.image == QImage.fromData(expected)
    dialog.resize(760, 300)
    dialog.findChild(QCheckBox).click()
    user.wait(lambda: dialog.page.width() > 700)
    top = dialog.page.widget().height() * 0.45 - dialog.page.verticalScrollBar().value()
    assert 0 < top < dialog.page.height() / 2
    dialog.reject()
    path.unlink()
    user.wait(lambda: user.window.findChild(PassageDialog) is None)
    dialog = opened(user)
    assert (dialog.text.text(), dialog.page.isVisible()) == (RENT.text, False)
    assert "no longer there" in user.labels()
    assert (user.has_button("Open the file"), user.has_button("Show in folder")) == (False, False)


def test_a_page_that_cannot_be_rendered_says_why(start, tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(pdf("one page"))
    user = answered(start, Passage(file="a.pdf", page=7, text="gone", path=str(path)))
    opened(user)
    user.wait(lambda: "The page cannot be shown. a.pdf" in user.labels())


def test_a_document_is_opened_but_a_program_only_shown(start, tmp_path, launched):
    paths = [tmp_path / name for name in ("notes.txt", "run.py", "link.txt")]
    for path in paths[:2]:
        path.write_text("text")
    paths[2].symlink_to(paths[1])
    user = answered(start, *(Passage(file=it.name, text="text", path=str(it)) for it in paths))
    dialog = opened(user)
    user.click("Open the file", dialog)
    for _ in paths[1:]:
        user.click("Next passage", dialog)
        assert not user.has_button("Open the file")
    user.click("Show in folder", dialog)
    assert launched == [str(paths[0]), str(tmp_path)]


def test_a_long_attachment_is_marked_as_searched_and_can_be_read_in_full(start, scripted):
    user = start(scripted("Hello"))
    user.state.chat.drafting.attach(lease())
    user.wait(lambda: "will be searched" in user.button("Open lease.pdf").text())
    user.ask("What is the deposit?")
    assert "Attached: lease.pdf (searched)" in shown(user)
    assert "passages only, from lease.pdf\u2003Read all of it\n[1] p. 2" in shown(user)
    user.follow("read-all", -1)
    user.wait(lambda: "answered from its notes" in shown(user))
    assert "Read all of it" not in shown(user)
    user.choose("Read all of the attachments")
    assert "No attachment was searched" in user.alerts
