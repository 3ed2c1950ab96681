"""Pictures in the composer, up to Send."""

import threading

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QApplication, QFileDialog

import fireside
from fireside.files.cache_folder import CacheFolder
from fireside.files.paths import models_folder
from fireside.models import catalogue
from fireside.native.projector import Projector
from fireside.readers import images
from fireside.values.parts import Document
from fireside_gui.chat.pages_dialog import PagesDialog
from tests import tiny_vision
from tests.documents import pdf
from tests.gui.test_attachments import drop
from tests.gui.test_never_wait import come_to_rest
from tests.gui.test_remote import connect
from tests.helpers import save_chat
from tests.pictures import drawing, drawn, jpeg, png, saved, scanned_pdf

KEYS = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
ADDRESS = "https://example.invalid/cats/tom.png"


@pytest.fixture
def seeing(tmp_path):
    return tiny_vision.write_scripted(tmp_path / "seeing", [b"Red"])


@pytest.fixture
def held(monkeypatch):
    """Pictures are read only once this is set."""
    release, image_from = threading.Event(), images.image_from
    monkeypatch.setattr(images, "image_from", lambda *it: release.wait() and image_from(*it))
    yield release
    release.set()


def offering(formats):
    data = QMimeData()
    for name, content in formats.items():
        if name == "bitmap":
            data.setImageData(QImage.fromData(content))
        else:
            data.setData(name, content.encode() if isinstance(content, str) else content)
    return data


def paste(user, formats, *, waits=True):
    QApplication.clipboard().setMimeData(offering(formats))
    user.keys("Ctrl+V")
    if waits:
        finish_reading(user)


def finish_reading(user):
    user.wait(lambda: not user.state.chat.outbox.files_being_read)


def attach(user, *names):
    for seed, name in enumerate(names):
        user.state.chat.drafting.attach(drawn(seed=seed, name=name))


def attached(user):
    return [each.name for each in user.state.chat.outbox.draft.parts]


def focused():
    return QApplication.focusWidget().accessibleName()


def test_a_paste_gives_a_picture_unless_that_is_only_a_picture_of_text(start, babbler):
    picture, cells = {"image/png": png()}, "<table><tr><td>{}</td></tr></table>"
    tag = f'<meta charset="utf-8"><img src="{ADDRESS}" alt="Tom">'
    cases = [
        (picture, "Pasted picture", ""),
        ({"bitmap": png()}, "Pasted picture", ""),
        ({"image/jpeg": jpeg()}, "Pasted picture", ""),
        (picture | {"text/html": tag}, "Pasted picture", ""),
        (picture | {"text/html": tag, "text/plain": ADDRESS}, "Pasted picture", ""),
        (picture | {"text/uri-list": ADDRESS}, "tom.png", ""),
        (picture | {"text/plain": "\ufffc"}, "Pasted picture", ""),
        (picture | {"text/plain": "1\t2"}, None, "1\t2"),
        (picture | {"text/plain": ADDRESS, "text/html": cells.format(ADDRESS)}, None, ADDRESS),
        (picture | {"text/plain": "See", "text/html": f"<p>See</p>{tag}"}, None, "See"),
        ({"text/uri-list": ADDRESS}, None, ADDRESS),
    ]
    user = start(babbler)
    for formats, name, text in cases:
        user.state.chats.start_new()
        paste(user, formats)
        assert (attached(user), user.draft) == ([name] if name else [], text), list(formats)


def test_a_picture_dragged_from_a_browser_is_taken_and_a_bare_address_is_not(start):
    user = start()
    link = {"text/uri-list": ADDRESS}
    for formats in (link, link | {'application/octet-stream;name="tom.png"': png()}):
        data, copy = offering(formats), Qt.DropAction.CopyAction
        QApplication.sendEvent(
            user.window, entered := QDragEnterEvent(QPointF(), copy, data, *KEYS)
        )
        assert entered.isAccepted() == (formats is not link)
    QApplication.sendEvent(user.window, QDropEvent(QPointF(), copy, data, *KEYS))
    finish_reading(user)
    assert [it.data for it in user.state.chat.outbox.draft.images] == [png()]


def test_a_bad_file_is_refused_by_name_and_the_others_stay(start, tmp_path, monkeypatch):
    files = {"a.png": png(), "cut.jpg": jpeg()[:200], "b.webp": saved(drawing(), "WEBP")}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    chosen = [str(tmp_path / name) for name in files]
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (chosen, ""))
    user = start()
    user.window.input.ask_for_files()
    finish_reading(user)
    assert (attached(user), "cut.jpg" in user.alerts) == (["a.png", "b.webp"], True)


def test_every_bad_file_of_many_is_named(start, tmp_path):
    paths = [tmp_path / f"cut{number}.png" for number in range(6)]
    for each in paths:
        each.write_bytes(png()[:50])
    user = start()
    user.state.take_files(paths)
    finish_reading(user)
    assert [line.split()[0] for line in user.alerts.splitlines()] == [it.name for it in paths]


def test_the_pages_that_a_picture_leaves_out_are_told_of(start, tmp_path):
    pages = saved(drawing(), "TIFF", save_all=True, append_images=[drawing("blue")])
    (tmp_path / "fax.tif").write_bytes(pages)
    user = start()
    drop(user, tmp_path / "fax.tif")
    assert (attached(user), user.alerts) == (["fax.tif"], "Only the first page of fax.tif is used.")


@pytest.mark.parametrize("is_in_the_search", [False, True])
def test_a_picture_can_be_pasted_before_there_is_a_model(start, is_in_the_search):
    user = start()
    user.wait(lambda: user.state.suggestions.free)
    (user.window.browser.query if is_in_the_search else user.button("Add a folder…")).setFocus()
    paste(user, {"image/png": png()})
    assert user.has_button("Open Pasted picture")
    assert (attached(user), "need a model that can see" in user.labels()) == (
        ["Pasted picture"],
        True,
    )


def test_a_paste_reaches_the_composer_from_a_button(start, seeing):
    user = start(seeing)
    attach(user, "a.png")
    user.button("Open a.png").setFocus()
    paste(user, {"image/png": png()})
    assert (attached(user), focused()) == (["a.png", "Pasted picture"], "Message")


def test_undo_brings_back_every_picture_that_was_removed(start, seeing):
    user, names = start(seeing), [f"{number}.png" for number in range(5)]
    attach(user, *names)
    for name in names:
        user.click(f"Remove {name}")
    for _ in names:
        user.click("Undo")
    assert attached(user) == names


def test_pictures_alone_are_a_draft_that_survives_and_is_sent(start, seeing, sent):
    save_chat("Other", "Question", "Answer")
    user = start(seeing)
    paste(user, {"image/png": png("red")})
    paste(user, {"image/png": png("blue")})
    chat, draft = user.state.chat.record.id, user.state.chat.outbox.draft
    assert attached(user) == ["Pasted picture", "Pasted picture 2"]
    user.open_chat("Other")
    assert not user.has_button("Open Pasted picture")
    user.state.chats.open(chat)
    user.state.chats.delete(chat)
    user.click("Undo")
    assert user.state.chat.outbox.draft == draft
    user.window.close()

    user = start()
    assert user.has_button("Open Pasted picture 2")
    user.click("Send")
    user.wait_for_reply()
    assert [it.data for it in sent[0].messages[0].images] == [png("red"), png("blue")]
    assert (user.texts, attached(user)) == (["", "Red"], [])
    paste(user, {"image/png": png("lime")})
    assert attached(user) == ["Pasted picture 3"]


def test_a_picture_shows_its_cost_and_the_meter_counts_it(start, seeing):
    user = start(seeing)
    preview = user.state.prompt_preview
    user.window.composer.box.insertPlainText("What?")
    user.wait(lambda: preview.view and "What?" in preview.view.text)
    before = len(preview.view.tokens)
    attach(user, "a.png")
    user.wait(lambda: preview.costs and preview.view.images)
    [cost] = preview.costs.values()
    assert f"{cost} tokens" in user.labels().splitlines()
    assert user.button("Open a.png").accessibleDescription() == f"64 × 48 pixels · {cost} tokens"
    assert user.window.composer.meter.label.text().startswith(f"{before + cost} / ")


def test_the_keyboard_reaches_and_removes_a_picture_and_undo_brings_it_back(start, seeing):
    user = start(seeing)
    attach(user, "a.png", "b.png")
    user.state.chat.drafting.attach(Document("c.txt", "Text"))
    reached = []
    for _ in range(6):
        user.press(Qt.Key.Key_Backtab)
        reached.insert(0, focused())
    names = ["a.png", "b.png", "c.txt"]
    assert reached == [f"{verb} {name}" for name in names for verb in ("Open", "Remove")]
    user.press(Qt.Key.Key_Delete)
    assert (attached(user), focused()) == (names[1:], "Message")
    user.keys("Ctrl+Z")
    assert attached(user) == names


def test_many_pictures_scroll_and_do_not_grow_the_composer(start, seeing):
    user = start(seeing)
    attach(user, "first.png")
    user.qtbot.wait(10)
    size = user.window.composer.size()
    attach(user, *(f"{number}.png" for number in range(30)))
    user.qtbot.wait(10)
    assert not user.button("Remove 29.png").visibleRegion().isEmpty()
    user.button("Open 0.png").setFocus()
    user.press(Qt.Key.Key_Delete)
    user.qtbot.wait(10)
    assert not user.button("Open 1.png").visibleRegion().isEmpty()
    assert user.window.composer.width() == size.width()
    assert user.window.composer.height() < size.height() + 20


@pytest.mark.parametrize("meanwhile", ["nothing", "typing", "refusal"])
def test_enter_while_a_picture_is_read_sends_once_it_is_there(start, seeing, held, meanwhile):
    user = start(seeing)
    paste(user, {"image/png": png()[:50] if meanwhile == "refusal" else png()}, waits=False)
    user.send("What?")
    assert ("then sending" in user.labels(), user.nodes) == (True, [])
    if meanwhile == "typing":
        user.qtbot.keyClicks(user.window.composer.box, " And")
    held.set()
    finish_reading(user)
    user.wait_for_reply()
    assert (user.draft, [len(it.message.images) for it in user.nodes]) == {
        "nothing": ("", [1, 0]),
        "typing": ("What? And", []),
        "refusal": ("What?", []),
    }[meanwhile]


def test_a_model_that_cannot_see_gets_no_picture_and_one_that_can_is_offered(start, scripted, sent):
    tiny_vision.write_seeing(models_folder())
    user = start(scripted("Blind"))
    attach(user, "a.png")
    user.send("What?")
    assert (sent, user.draft, attached(user)) == ([], "What?", ["a.png"])
    assert "scripted cannot see pictures" in user.labels()
    assert not user.button("Send").isEnabled()
    user.state.options.set_sampling("max_tokens", 1)
    user.wait(lambda: not user.state.local_models.is_scanning)
    [model] = user.state.local_models.seeing()
    user.click(f"Use {model.name}")
    user.ask("")
    assert (len(sent[0].messages[0].images), "cannot see" in user.labels()) == (1, False)


def test_a_message_that_waited_for_a_model_that_cannot_see_comes_back(start, scripted, sent):
    user = start()
    attach(user, "a.png", "b.png")
    assert "you need a model that can see" in user.labels()
    user.state.models.open(scripted("Blind"))
    user.send("What?")
    assert user.has_button("Withdraw")
    user.wait_for_model()
    assert (sent, user.draft, attached(user)) == ([], "What?", ["a.png", "b.png"])
    user.click("Remove the pictures")
    user.ask("")
    assert (user.texts, user.nodes[0].message.parts) == (["What?", "Blind"], ())


def test_with_none_here_a_download_is_offered_and_not_begun(start, babbler, hub):
    user = start(babbler)
    attach(user, "a.png")
    user.wait(lambda: user.state.suggestions.free and not user.state.local_models.is_scanning)
    offer = catalogue.suggestions(user.state.suggestions.free, must_see=True)[0]
    label = user.state.seeing_offer.action().label
    assert ("pictures" in offer.abilities, offer.title in label, hub.requests) == (True, True, [])
    user.click(label)
    assert list(user.state.downloads.all) == [str(offer.source)]


def test_a_model_that_lacks_only_its_projector_is_offered_that(start, seeing, hub):
    files = {"m-F32.gguf": seeing, "mmproj-F32.gguf": tiny_vision.projector_of(seeing)}
    hub.repositories["acme/m"] = {name: path.read_bytes() for name, path in files.items()}
    model = fireside.pull("acme/m")
    model.with_name("mmproj-F32.gguf").unlink()
    user = start(model)
    attach(user, "a.png")
    user.click_soon("Enable pictures")
    user.click_soon("Load it with its projector")
    user.ask("What?")
    assert (user.texts, len(user.nodes[0].message.images)) == (["What?", "Red"], 1)


@pytest.mark.parametrize("modalities", [["text"], ["text", "image"], None])
def test_a_remote_model_is_sent_a_picture_unless_it_says_that_it_cannot_see(
    start, remote, modalities
):
    remote.listed = {"architecture": {"input_modalities": modalities}} if modalities else {}
    user, is_sent = connect(start(), remote.host), modalities != ["text"]
    attach(user, "a.png")
    assert ("≈" in user.button("Open a.png").accessibleDescription()) == is_sent
    user.ask("What?")
    assert (len(remote.bodies), attached(user)) == ((1, []) if is_sent else (0, ["a.png"]))


def test_an_edit_adds_no_picture_for_a_model_that_cannot_see(start, scripted):
    user = start(scripted("Blind"))
    user.ask("What?")
    user.follow("edit", 0)
    user.window.message_editor.box.insertPlainText(" Now?")
    paste(user, {"image/png": png()})
    user.click("Save")
    assert (user.texts[0], user.has_button("Open Pasted picture")) == ("What?", True)
    user.click("Remove the picture")
    user.click("Save")
    assert (user.texts[0], user.nodes[0].message.parts) == ("What? Now?", ())


def test_a_picture_is_read_ahead_before_any_text_and_send_reuses_it(start, seeing_babbler):
    user = start(seeing_babbler)
    user.state.options.set_sampling("max_tokens", 1)
    attach(user, "a.png", "b.png", "c.png")
    user.wait(lambda: len(user.state.prompt_preview.costs) == 3)
    come_to_rest(user)
    user.click("Remove c.png")
    user.wait(lambda: len(user.state.prompt_preview.costs) == 2)
    come_to_rest(user)
    pictures = sum(user.state.prompt_preview.costs.values())
    user.ask("What?")
    assert user.nodes[1].outcome.reused_tokens > pictures


def test_a_picture_that_is_removed_unsent_leaves_no_tile(start, seeing, monkeypatch):
    def saved_pictures():
        come_to_rest(user)
        return {each.name.split("-")[-2] for each in CacheFolder().path.glob("tile-*.state")}

    user, encoded, encode = start(seeing), [], Projector.encode
    monkeypatch.setattr(Projector, "encode", lambda *it: encoded.append(it) or encode(*it))
    first, second = (drawn(seed=seed).digest for seed in range(2))
    attach(user, "a.png")
    user.ask("What?")
    attach(user, "again.png", "b.png")
    user.wait(lambda: saved_pictures() == {first, second})
    tiles = len(encoded)
    user.click("Remove again.png")
    user.click("Remove b.png")
    user.wait(lambda: second not in saved_pictures())
    assert saved_pictures() == {first}
    user.keys("Ctrl+Z")
    user.wait(lambda: saved_pictures() == {first, second})
    assert len(encoded) == tiles


def test_the_projector_loads_while_the_picture_is_read(start, seeing, held, monkeypatch):
    user, loads, load = start(seeing), [], Projector._load
    monkeypatch.setattr(Projector, "_load", lambda *it: loads.append(it) or load(*it))
    paste(user, {"image/png": png()}, waits=False)
    user.wait(lambda: bool(loads))
    held.set()
    user.wait(lambda: bool(user.state.prompt_preview.costs))
    assert len(loads) == 1


def test_a_pasted_bitmap_waits_for_no_helper_process(start, babbler, monkeypatch):
    user = start(babbler)
    monkeypatch.setattr(images, "_helper", None)
    paste(user, {"bitmap": png(seed=1)})
    [image] = user.state.chat.outbox.draft.images
    assert QImage.fromData(image.data) == QImage.fromData(png(seed=1))


def test_a_picture_added_to_an_edit_is_read_ahead(start, seeing_babbler):
    user = start(seeing_babbler)
    user.state.options.set_sampling("max_tokens", 1)
    user.ask("First")
    user.ask("What?")
    user.follow("edit", 2)
    paste(user, {"image/png": png()})
    user.wait(lambda: user.state.prompt_preview.costs)
    come_to_rest(user)
    [cost] = user.state.prompt_preview.costs.values()
    user.click("Save")
    user.wait_for_reply()
    outcome = user.nodes[3].outcome
    assert outcome.prompt_tokens - outcome.reused_tokens < cost


def test_sending_early_shows_the_encoding_and_takes_it_over(start, seeing, monkeypatch):
    encodings, finish, encode = [], threading.Event(), Projector.encode

    def slowly(projector, chunks, number, may_go_on):
        encodings.append(number)
        while may_go_on() and not finish.wait(0.005):
            pass
        return encode(projector, chunks, number, may_go_on)

    monkeypatch.setattr(Projector, "encode", slowly)
    user = start(seeing)
    attach(user, "a.png")
    user.wait(lambda: encodings)
    user.qtbot.keyClicks(user.window.composer.box, "Which is red? ")
    paste(user, {"image/png": png("blue")}, waits=False)
    user.send("")
    user.wait(lambda: "Encoding pictures" in user.labels())
    tiles = user.state.chat.run.progress.total
    finish.set()
    user.wait_for_reply()
    assert (encodings, user.texts[1]) == (2 * list(range(tiles // 2)), "Red")


def test_a_short_scan_is_attached_as_pictures_in_one_click(start, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(scanned_pdf(2))
    user = start()
    drop(user, tmp_path / "scan.pdf")
    user.click("Attach as pictures")
    finish_reading(user)
    assert (len(user.state.chat.outbox.draft.images), user.alerts) == (2, "")


@pytest.mark.parametrize("is_all_scanned", [True, False])
def test_pages_are_chosen_of_a_long_scan_or_a_partly_scanned_file(start, tmp_path, is_all_scanned):
    (tmp_path / "scan.pdf").write_bytes(scanned_pdf(5) if is_all_scanned else pdf(*"ab", "", *"de"))
    user = start()
    drop(user, tmp_path / "scan.pdf")
    user.click("Attach pages as pictures…")
    dialog = user.window.findChild(PagesDialog)
    for typed, problem in (("x", "not a list of pages"), ("6", "no page 6")):
        dialog.pages.setText(typed)
        user.click("Attach", dialog)
        assert problem in user.labels()
    dialog.pages.setText("3")
    user.qtbot.keyClick(dialog.pages, Qt.Key.Key_Return)
    finish_reading(user)
    [page] = user.state.chat.outbox.draft.images
    colour = QImage.fromData(page.data).pixelColor(5, 5)
    assert ("3" in page.name, colour.red() < QColor("grey").red()) == (True, is_all_scanned)


def test_too_many_pictures_for_the_context_say_so_before_they_are_sent(start, seeing):
    user = start(seeing)
    user.state.models.set_engine("context", 512)
    user.state.models.reload()
    attach(user.wait_for_model(), *(f"{number}.png" for number in range(30)))
    user.wait(lambda: user.state.prompt_preview.problem)
    assert "Remove a picture from it, shorten it or enlarge the context." in user.labels()
