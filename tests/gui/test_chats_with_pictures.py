"""What becomes of a message's pictures after Send."""

import itertools
import threading
from contextlib import closing

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from fireside.engine.loaded_model import LoadedModel
from fireside.native.projector import Projector
from fireside.tools.outcome import Outcome
from fireside.values.messages import Message
from fireside_gui.state import titles
from fireside_gui.state.branch import PAGE, Branch
from tests import tiny_vision
from tests.fake_remote import FakeRemote, calling, saying
from tests.gui.test_remote import connect
from tests.gui.test_transcript_pictures import BLUE, RED, asking, colours, reading
from tests.gui.tool_user import Notes, decide, note
from tests.pictures import drawn

OLD_CHAT = (asking("Which?", RED, BLUE), Message("assistant", "Both."))


@pytest.fixture
def seeing(tmp_path):
    return tiny_vision.write_scripted(tmp_path / "seeing", [b"A square."])


@pytest.fixture
def remote():
    with closing(FakeRemote()) as server:
        yield server


def attach(user, *images):
    for each in images:
        user.state.chat.drafting.attach(each)


def labels(user, index=0):
    node, pictures = user.nodes[index], user.window.transcript.pictures
    return [pictures.of(node, at).label for at in range(len(node.message.images))]


def prompt_view(user):
    user.click("What the model sees")
    view = user.window.prompt_dialog.text
    user.wait(lambda: view.pictures)
    return view


def test_pictures_outlast_editing_regenerating_versions_and_undo(start, seeing, sent):
    user = start(seeing)
    attach(user, RED, BLUE)
    user.ask("Which?")
    user.follow("again", 1)
    user.wait_for_reply()
    user.follow("edit", 0)
    user.window.message_editor.box.insertPlainText(" Say.")
    user.press(Qt.Key.Key_Return)
    user.wait_for_reply()
    user.follow("edit", 0)
    user.click(f"Remove {RED.name}")
    user.click("Save")
    user.wait_for_reply()
    assert [it.messages[0].images for it in sent] == [(RED, BLUE)] * 3 + [(BLUE,)]
    assert colours(user) == [QColor("blue")]
    user.follow("previous", 0)
    assert colours(user) == [QColor("red"), QColor("blue")]
    for _ in range(2):
        user.follow("delete", 0)
    assert colours(user) == [QColor("blue")]
    user.click("Undo")
    assert colours(user) == [QColor("red"), QColor("blue")]
    user.window.close()
    assert start().nodes[0].message.images[0].data == RED.data


def test_the_cost_shows_on_the_thumbnail_and_at_its_place_in_the_prompt(start, seeing):
    user = reading(start, *OLD_CHAT, model=seeing)
    view, prompt = prompt_view(user), user.state.prompt_preview.view
    costs = [f"{each} tokens" for each in prompt.image_tokens]
    assert labels(user) == [each.label for each in view.pictures.values()] == costs
    assert f"{sum(prompt.image_tokens)} of them for 2 pictures" in user.labels()
    first, second = (each.span for each in prompt.images)
    before, after = prompt.text[: first.start], prompt.text[second.stop :]
    names = "".join(f"\ufffc[picture: {each.name}]" for each in (RED, BLUE))
    assert view.text() == before + names + after
    view.selectAll()
    assert view.createMimeDataFromSelection().text() == view.text().replace("\ufffc", "")


def test_a_dropped_picture_is_marked_and_named_and_can_be_kept(start, seeing):
    user = start(seeing)
    user.state.models.set_engine("context", 512)
    user.state.models.reload()
    attach(user.wait_for_model(), RED)
    user.ask("Look")
    while user.nodes[0].id not in user.state.chat.dropped:
        user.ask("x" * 100)
    assert f"the model no longer sees the picture “{RED.name}”." in user.labels()
    view = prompt_view(user)
    user.wait(lambda: [*view.pictures.values()] == [(RED, "Dropped", True)])
    assert labels(user) == ["Dropped"]
    user.click("Keep in view")
    user.wait(lambda: [each.is_unseen for each in view.pictures.values()] == [False])
    assert labels(user)[0].endswith("tokens")
    assert "no longer sees the picture" not in user.labels()


def crowded(start, seeing):
    """Return a user whose context holds only a few of the chat's ten pictures."""
    turns = ((asking("Look", drawn(seed=it, name=f"{it}.png")), OLD_CHAT[1]) for it in range(10))
    user = reading(start, *itertools.chain(*turns), model=seeing)
    user.state.models.set_engine("context", 256)
    user.state.models.reload()
    user.wait(lambda: user.has_button("Keep in view"))
    return user


def test_keep_in_view_pins_no_more_than_the_context_holds(start, seeing):
    user = crowded(start, seeing)
    newest = [it for it in user.nodes[::2] if it.id in user.state.chat.dropped][-1]
    user.click("Keep in view")
    user.wait(lambda: "no room to keep" in user.alerts)
    assert ("“0.png”" in user.alerts, user.nodes[0].pinned, newest.pinned) == (True, False, True)
    user.wait(lambda: newest.id not in user.state.chat.dropped)
    assert user.state.prompt_preview.problem == ""


def test_what_a_local_model_dropped_is_not_said_of_a_remote_one(start, seeing, remote):
    user = connect(crowded(start, seeing), remote.host)
    user.wait(lambda: user.state.prompt_preview.remote_request)
    assert "no longer sees" not in user.labels()


def test_a_model_that_cannot_see_says_so_before_sending_and_only_once(start, scripted, seeing):
    user = reading(start, *OLD_CHAT, model=scripted("Yes.", name="blind"))
    told = "blind cannot see pictures. Of this chat’s 2 pictures, it gets only the names."
    assert (told in user.labels(), labels(user)) == (True, ["Not seen"] * 2)
    assert QColor("red") not in colours(user)
    user.click("Go on as text")
    user.ask("And now?")
    assert (user.texts[-1], "cannot see" in user.labels()) == ("Yes.", False)
    user.state.models.open(seeing)
    user.wait(lambda: labels(user)[0].endswith("tokens"))
    assert colours(user) == [QColor("red"), QColor("blue")]


def test_a_long_chat_is_read_in_slices_and_its_first_picture_counts(start, scripted, monkeypatch):
    def recording(branch, count=PAGE):
        counts.append(count if not branch.is_whole else PAGE)
        read_earlier(branch, count)

    counts, read_earlier = [], Branch.read_earlier
    monkeypatch.setattr(Branch, "read_earlier", recording)
    monkeypatch.setattr("fireside_gui.state.branch._SLICE_SECONDS", 1e-4)
    later = [asking("And?"), Message("assistant", "No.")] * 2 * PAGE
    user = reading(start, asking("Look", RED), OLD_CHAT[1], *later, model=scripted("Yes."))
    user.wait(lambda: f"Of “{RED.name}”, it gets only the name." in user.labels())
    assert set(counts) == {PAGE}


def test_a_server_that_refuses_old_pictures_is_quoted_until_it_takes_them(start, remote):
    user = connect(reading(start, *OLD_CHAT), remote.host)
    for _ in range(2):
        remote.scripts = [[413]]
        user.ask("And now?")
        assert (user.labels().count("refused the pictures"), user.alerts) == (1, "")
        assert (user.texts[-1], labels(user)) == ("Hello", ["Not seen"] * 2)
    user.ask("And now?")
    assert ("refused" in user.labels(), labels(user)) == (False, ["≈ 256 tokens"] * 2)


def test_a_tools_picture_is_stored_shown_and_sent_and_the_request_is_readable(start, remote):
    user, notes = connect(start(), remote.host), Notes()
    notes.answer = Outcome("", images=(RED,))
    notes.offer_in(user.state)
    remote.scripts = [calling(note("screen")), saying("It is red.")]
    user.ask("Look")
    decide(user, "Allow once")
    assert (colours(user), user.texts[-1]) == ([QColor("red")], "It is red.")
    assert "base64,iVBOR" in str(remote.bodies[-1])
    view = prompt_view(user)
    assert '"url": \ufffc"data:image/png;base64,… (<b>red</b>.png' in view.text()
    assert "iVBOR" not in view.text()
    user.window.close()
    assert start().nodes[2].message.images[0].data == RED.data


def test_stop_does_not_wait_for_a_picture_to_be_encoded(start, seeing, monkeypatch):
    def held(*arguments):
        release.wait()
        return encode(*arguments)

    encode, release = Projector.encode, threading.Event()
    monkeypatch.setattr(Projector, "encode", held)
    user = start(seeing)
    attach(user, RED)
    user.send("Look")
    try:
        user.wait(lambda: "Encoding pictures" in user.labels())
        user.click("Stop")
        assert (user.state.chat.is_working, user.draft, user.nodes) == (False, "Look", [])
        assert user.state.chat.outbox.draft.images == (RED,)
    finally:
        release.set()
    user.ask("")
    assert user.texts == ["Look", "A square."]


def test_a_title_is_written_without_the_picture(start, seeing, monkeypatch):
    def recording(model, request, cancel):
        asked.append(request)
        return run_idle(model, request, cancel)

    asked, run_idle = [], LoadedModel.run_idle
    monkeypatch.setattr(LoadedModel, "run_idle", recording)
    monkeypatch.setattr(titles, "QUIET_MS", 20)
    user = start(seeing)
    user.state.settings.set("read_ahead", False)  # It would cancel a title that comes so soon.
    attach(user, RED)
    user.ask("")
    user.state.settings.set("model_titles", True)
    user.wait(lambda: "A square" in user.titles)
    assert not any(each.images for each in asked[-1].messages)
