import time

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog

from fireside.readers.read import attach_file
from fireside.values.cancel import raise_if_set
from fireside.values.events import Progress
from fireside.values.parts import Document
from fireside_gui.chat.attachment_dialog import AttachmentDialog
from tests.documents import pdf


def drop(user, path):
    dropped, keys = QMimeData(), (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    dropped.setUrls([QUrl.fromLocalFile(path)])
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *keys))
    user.wait(lambda: not user.state.chat.outbox.files_being_read)


def test_files_show_their_cost_survive_a_restart_and_reach_the_model(
    start, scripted, tmp_path, monkeypatch, sent
):
    (tmp_path / "a.pdf").write_bytes(pdf("rent is 900"))
    (tmp_path / "b.txt").write_text("x")
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(tmp_path / "a.pdf")], ""))
    user = start(scripted("Hello"))
    user.click("Attach files")
    drop(user, tmp_path / "b.txt")
    user.wait(lambda: "20 tokens" in user.button("Open a.pdf").text())
    user.click("Remove b.txt")
    user.window.close()

    user = start()
    user.ask("How much?")
    assert (
        sent[0].messages[0].full_text == 'File: a.pdf\n"""\n[Page 1]\nrent is 900\n"""\n\nHow much?'
    )
    assert "Attached: a.pdf\nHow much?" in user.transcript


def test_ollama_4967_a_document_too_large_is_counted_and_never_cut(start, scripted, tmp_path):
    (tmp_path / "big.txt").write_text("x" * 5000)
    user = start(scripted("Hello"))
    drop(user, tmp_path / "big.txt")
    user.wait(lambda: "5,000 tokens" in user.button("Open big.txt").text())
    user.ask("Why?")
    [document] = user.nodes[0].message.documents
    assert (document.text, document.is_searched) == ("x" * 5000, True)


def test_a_scan_says_so(start, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(pdf(""))
    user = start()
    drop(user, tmp_path / "scan.pdf")
    assert "scan.pdf is a scanned PDF" in user.alerts


def test_files_are_read_in_order_with_progress_and_can_be_cancelled(
    start, babbler, tmp_path, monkeypatch
):
    def stalling(path, cancel, progress, encoding):
        while path.name == "long.txt":
            progress(Progress("extract", 3, 12))
            raise_if_set(cancel)
            time.sleep(0.01)
        return attach_file(path, cancel, progress, encoding=encoding)

    monkeypatch.setattr("fireside.readers.read.attach_file", stalling)
    (tmp_path / "a.pdf").write_bytes(pdf("first"))
    (tmp_path / "b.txt").write_text("second")
    user = start(babbler)
    user.state.take_files([tmp_path / it for it in ("a.pdf", "b.txt", "long.txt", "b.txt")])
    user.wait(lambda: "Reading long.txt · 25% · 1 more" in user.labels())
    user.click("Stop reading")
    assert [it.name for it in user.state.chat.outbox.draft.documents] == ["a.pdf", "b.txt"]
    assert ("Reading" in user.labels(), user.button("Send").isEnabled()) == (False, True)


def test_a_drafts_encoding_can_be_corrected_but_not_a_sent_ones(start, scripted, tmp_path):
    data = "Größe und Maße für die Küche".encode("cp1252")
    (tmp_path / "a.txt").write_bytes(data)
    (tmp_path / "b.txt").write_text("other")
    user = start(scripted("Hello"))
    drop(user, tmp_path / "a.txt")
    drop(user, tmp_path / "b.txt")
    user.click("Open a.txt")
    dialog = user.window.findChild(AttachmentDialog)
    user.pick(dialog.encoding, "Cyrillic (Windows-1251)")
    user.wait(lambda: dialog.text.text() == data.decode("cp1251"))
    (tmp_path / "a.txt").write_text(" ")
    user.pick(dialog.encoding, "Unicode (UTF-8)")
    user.wait(lambda: "a.txt holds no text" in user.labels())
    dialog.reject()
    user.ask("What?")
    assert [it.text for it in user.nodes[0].message.documents] == [data.decode("cp1251"), "other"]
    user.follow("file.0", 0)
    assert not user.window.findChild(AttachmentDialog).encoding.isVisible()
    assert "Cyrillic (Windows-1251)" in user.labels()


def test_all_of_a_long_text_can_be_read_a_part_at_a_time(start):
    text = "".join(f"Line {number}\n" for number in range(9000)) + "word " * 12_000
    user = start()
    user.state.chat.drafting.attach(Document("long.txt", text))
    user.click("Open long.txt")
    dialog, parts = user.window.findChild(AttachmentDialog), []
    for _ in range(3):
        parts.append(dialog.text.text())
        user.click("Next part of the text", dialog)
    assert ("".join(parts), parts[1][:5], dialog.text.text()) == (text, "Line ", parts[0])
