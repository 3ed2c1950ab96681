"""Sending with attachments of any length, and with collections."""

import threading

import pytest

from fireside import Document
from fireside.documents.replying_model import EngineModel, ServerModel
from fireside.documents.retrieval import Retriever
from fireside.readers.read import FileReader
from fireside_gui.documents.passage_dialog import PassageDialog
from tests.gui.test_never_wait import text_in_memory
from tests.gui.test_remote import connect
from tests.long_documents import FACTS, lease


@pytest.fixture
def user(start, scripted):
    user = start(scripted("Hello"))
    user.state.chat.drafting.attach(lease())
    return user


@pytest.fixture
def held(monkeypatch):
    """Make a method of a background job wait until the returned event is set."""

    def hold(owner, name):
        def waiting(*arguments, **options):
            gate.wait()
            return method(*arguments, **options)

        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, waiting)
        return gate

    gate = threading.Event()
    yield hold
    gate.set()


def pages(node):
    return [each.page for each in node.message.sources.passages]


def add_folder(user, tmp_path):
    (folder := tmp_path / "Flat").mkdir()
    (folder / "rules.txt").write_text(FACTS[5])
    user.state.take_files([folder])
    user.wait(lambda: user.state.collections.all["Flat"].is_complete)
    return folder


def test_each_question_gets_its_passages_and_earlier_turns_are_reused(user):
    user.ask("What is the deposit?")
    user.ask("Which animals may a tenant keep?")
    first, reply, second, last = user.nodes
    assert (pages(first), pages(second)) == ([2], [5])
    assert last.outcome.reused_tokens >= reply.outcome.prompt_tokens


def test_passages_are_read_ahead_and_shown_as_the_model_will_see_them(user):
    user.qtbot.keyClicks(user.window.composer.box, "What is the deposit?")
    user.wait(lambda: text_in_memory(user).endswith("deposit?\nassistant\n"))
    user.wait(lambda: (view := user.state.prompt_preview.view) and FACTS[2] in view.text)
    assert user.state.chat.will_be_searched(lease())
    user.ask("")
    assert user.nodes[-1].outcome.reused_tokens == user.nodes[-1].outcome.prompt_tokens


def test_stop_during_a_search_gives_the_message_back(user, held):
    gate = held(Retriever, "prepare")
    user.send("What is the deposit?")
    user.wait(lambda: "Searching the documents" in user.labels())
    assert user.state.chat.record.draft.content == "What is the deposit?"
    user.click("Stop")
    gate.set()
    assert (user.texts, user.draft) == ([], "What is the deposit?")
    assert user.state.chat.outbox.draft.parts == (lease(),)
    user.ask("")
    assert pages(user.nodes[0]) == [2]


def test_a_search_goes_on_when_another_chat_is_opened(user, held):
    gate, chat = held(Retriever, "prepare"), user.state.chat
    user.send("What is the deposit?")
    user.send("Which animals may a tenant keep?")
    user.state.chats.start_new()
    gate.set()
    user.wait(lambda: not chat.is_working)
    assert [pages(node) for node in chat.branch.nodes[::2]] == [[2], [5]]


def test_regenerating_keeps_the_passages_and_editing_finds_new_ones(user):
    user.ask("What is the deposit?")
    chat, asked = user.state.chat, user.nodes[0]
    user.follow("again", 1)
    user.wait_for_reply()
    assert (user.nodes[0], len(chat.branch.siblings(user.nodes[1]))) == (asked, 2)
    chat.drafting.begin_edit(asked)
    assert not chat.outbox.edit.is_worth_saving
    chat.drafting.set_edit(chat.outbox.edit._replace(text="Which animals may a tenant keep?"))
    chat.save_edit()
    user.wait_for_reply()
    assert (pages(user.nodes[0]), pages(asked), len(user.nodes)) == ([5], [2], 2)


def test_regenerating_uses_a_collection_that_was_chosen_since(start, scripted, tmp_path):
    user = start(scripted("Hello"))
    user.ask("Which animals may a tenant keep?")
    add_folder(user, tmp_path)
    user.follow("again", 1)
    user.wait_for_reply()
    assert [each.file for each in user.nodes[0].message.sources.passages] == ["rules.txt"]
    assert len(user.state.chat.branch.siblings(user.nodes[0])) == 2


def test_a_reply_says_that_its_collection_was_still_being_indexed(start, scripted, tmp_path, held):
    user, gate = start(scripted("Hello")), held(FileReader, "read")
    (tmp_path / "Flat").mkdir()
    (tmp_path / "Flat" / "rules.txt").write_text(FACTS[5])
    user.state.take_files([tmp_path / "Flat"])
    user.ask("Which animals may a tenant keep?")
    assert "Nothing relevant was found in Flat, before indexing had finished" in user.transcript
    gate.set()
    user.wait(lambda: "Finished indexing" in user.alerts)
    user.follow("again", 1)
    user.wait_for_reply()
    assert user.nodes[0].message.sources.summary == "The model saw passages only, from Flat"


def test_a_draft_is_searched_again_when_its_collection_changes(start, scripted, tmp_path):
    user = start(scripted("Hello"))
    folder, preview = add_folder(user, tmp_path), user.state.prompt_preview
    user.window.composer.box.setPlainText("What is the deposit?")
    user.wait(lambda: preview.view and "found nothing relevant" in preview.view.text)
    (folder / "new.txt").write_text(FACTS[2])
    user.state.collections.refresh()
    user.wait(lambda: preview.view and FACTS[2] in preview.view.text)


def test_reading_all_shows_its_progress_and_its_prompts_and_can_be_stopped(user, held):
    user.ask("What is this about?")
    chat, before, preview = user.state.chat, list(user.nodes), user.state.prompt_preview
    gate = held(EngineModel, "reply")
    chat.read_all(user.nodes[0])
    user.wait(lambda: "Reading all of it · 0 of" in user.labels())
    user.wait(lambda: preview.view and "A part of lease.pdf" in preview.view.text)
    user.click("Stop")
    assert (user.nodes, chat.is_working) == (before, False)
    gate.set()
    chat.read_all(user.nodes[0])
    user.wait_for_reply()
    assert user.nodes[0].message.sources.are_notes
    assert user.texts == ["What is this about?", "Hello"]
    assert not chat.can_read_all(user.nodes[0])
    assert chat.can_read_all(before[0])


def test_a_document_that_drops_out_is_announced_and_searched(start, scripted):
    user = start(scripted("Hello"))
    user.state.chat.drafting.attach(lease(pages=6))
    user.ask("Read this.")
    user.ask(f"Which animals may a tenant keep? {'.' * 1200}")
    assert "no longer sees all of “lease.pdf”" in user.labels()
    assert pages(user.nodes[2]) == [5]


@pytest.mark.parametrize(
    ("listed", "is_searched"),
    [({}, False), ({"meta": {"n_ctx": 1024}}, True), ({"max_model_len": 1024}, True)],
)
def test_a_remote_model_gets_what_fits_its_context(start, remote, listed, is_searched):
    remote.listed = listed
    user = connect(start(), remote.host)
    user.state.chat.drafting.attach(lease())
    user.ask("What is the deposit?")
    [message] = remote.bodies[0]["messages"]
    assert FACTS[2] in message["content"]
    assert (FACTS[5] not in message["content"]) == is_searched


def test_a_remote_model_reads_all_of_it(start, remote):
    user = connect(start(), remote.host)
    log = "".join(f"{number}: A line of the log.\n" for number in range(8000))
    user.state.chat.drafting.attach(Document("log.txt", log))
    user.ask("What is this about?")
    user.state.chat.read_all(user.nodes[0])
    user.wait_for_reply()
    texts = [each["messages"][0]["content"] for each in remote.bodies[1:]]
    assert sum(each.count("A line of the log.") for each in texts) == 8000
    assert texts[-1].count("Hello") == len(texts) - 1


def test_an_edit_without_a_model_leaves_a_long_file_searched(user, scripted):
    user.ask("What is the deposit?")
    chat = user.state.chat
    user.state.models.unload()
    chat.drafting.begin_edit(user.nodes[0])
    chat.drafting.set_edit(chat.outbox.edit._replace(text="Here is my lease."))
    chat.save_edit()
    user.state.models.open(scripted("Hello"))
    user.wait_for_model().ask("Which animals may a tenant keep?")
    assert 5 in pages(user.nodes[1])


def test_the_search_for_one_edit_does_not_save_another(user, held):
    user.ask("What is the deposit?")
    chat, before, gate = user.state.chat, list(user.nodes), held(Retriever, "prepare")
    chat.drafting.begin_edit(before[0])
    chat.drafting.set_edit(chat.outbox.edit._replace(text="Which animals?"))
    chat.save_edit()
    chat.drafting.begin_edit(before[1])
    gate.set()
    user.wait_for_reply()
    assert (user.nodes, chat.outbox.edit.node, user.draft) == (before, before[1], "Which animals?")


def test_a_reading_stops_when_its_server_is_left(start, remote, scripted, held):
    remote.listed = {"max_model_len": 1024}
    user = connect(start(), remote.host)
    user.state.chat.drafting.attach(lease())
    user.ask("What is the deposit?")
    held(ServerModel, "reply")
    user.state.chat.read_all(user.nodes[0])
    user.send("And then?")
    user.state.models.open(scripted("Hello"))
    user.wait_for_model()
    assert "The reading has stopped. Its model was changed" in user.alerts
    assert (user.state.chat.is_working, user.draft) == (False, "And then?")


def test_the_sources_can_be_opened_while_the_reply_is_written(start, endless):
    user = start(endless)
    user.state.chat.drafting.attach(lease())
    user.send("What is the deposit?")
    user.wait(lambda: "tick" in user.transcript)
    assert "The model saw passages only, from lease.pdf" in user.labels()
    user.click("Show the reply’s sources")
    assert FACTS[2] in user.window.findChild(PassageDialog).text.text()
    user.state.chat.stop()
    user.wait_for_reply()
    assert not user.has_button("Show the reply’s sources")


def test_what_the_model_sees_during_a_reply_is_what_it_was_sent(start, endless):
    user = start(endless)
    user.state.chat.drafting.attach(lease())
    user.send("What is the deposit?")
    user.wait(lambda: "tick" in user.transcript)
    user.choose("What the model sees")
    user.wait(lambda: FACTS[2] in user.window.prompt_dialog.text.toPlainText())
    assert "tick" not in user.window.prompt_dialog.text.toPlainText()
