from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog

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
