"""Each chat has its own reply state, and a request costs what has changed."""

import threading

import pytest

from fireside import Document, Message, Piece
from fireside.chats.reader import ChatReader
from fireside.values import messages
from fireside.values.errors import RemoteError
from fireside.values.work import Done, Ticket
from fireside_gui.state.reply_states import Idle, Replying, Stopping
from fireside_gui.state.services import Services
from tests.helpers import save_chat


@pytest.fixture
def asked(monkeypatch):
    """Each request with its listener. The test answers in place of the engine."""
    calls = []

    def ask(_services, request, listener):
        calls.append((request, listener))
        return Ticket()

    monkeypatch.setattr(Services, "ask", ask)
    return calls


def start_two_replies(user):
    user.send("one")
    first = user.state.chat
    user.click("New chat")
    user.send("two")
    return first, user.state.chat


def test_interleaved_replies_go_to_their_own_chats_and_stop_alone(start, babbler, asked, database):
    user = start(babbler)
    first, second = start_two_replies(user)
    (_, to_first), (_, to_second) = asked
    for letter in "ab":
        to_first(Piece(letter))
        to_second(Piece(letter.upper()))
    user.click("Stop")
    assert [type(it._replies.state) for it in (first, second)] == [Replying, Stopping]
    assert [it.run.ticket.cancel.is_set() for it in (first, second)] == [False, True]
    to_second(Done(None))
    to_first(Piece("c"))
    assert (second._replies.state, user.state.chats.busy) == (Idle(), {first.record.id})
    user.open_chat("one")
    to_first(Piece("d"))
    to_first(Done(None))
    user.wait(lambda: "abcd" in user.transcript)
    saved = [
        [node.text for node in ChatReader(database).tree(it.record.id)] for it in (first, second)
    ]
    assert saved == [["one", "abcd"], ["two", "AB"]]


def test_each_failed_chat_withdraws_its_own_offer_to_send_again(start, babbler, asked):
    user = start(babbler)
    first, second = start_two_replies(user)
    for (_, listener), cause in zip(asked, ("First failed.", "Second failed."), strict=True):
        listener(Done(RemoteError(cause)))
    user.state.chats.open(first.record.id)
    assert "First failed." in [each.text for each in user.state.alerts.shown]
    user.state.chat.drafting.type("one, and half a wor")
    assert not user.state.alerts.shown
    user.state.chats.open(second.record.id)
    assert [each.text for each in user.state.alerts.shown] == ["Second failed."]


def calls_on_this_thread(monkeypatch, owner, name):
    """Other threads must render the prompt, and so read the messages."""

    def recording(argument):
        if threading.current_thread() is threading.main_thread():
            calls.append(argument)
        return function(argument)

    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, recording)
    return calls


def test_typing_and_sending_rebuild_no_message_and_read_no_document(
    start, babbler, asked, monkeypatch, qtbot
):
    save_chat("Long", *(f"message {number}" for number in range(400)))
    user = start(babbler)
    user.state.settings.set("read_ahead", False)
    user.open_chat("Long")
    chat, document = user.state.chat, Document("big.txt", "word " * 100)
    chat.drafting.attach(document)
    earlier = chat.branch.messages()
    built = calls_on_this_thread(monkeypatch, messages, "_normalize")
    hashed = calls_on_this_thread(monkeypatch, Document, "__post_init__")
    quoted = calls_on_this_thread(monkeypatch, Document, "for_model")
    monkeypatch.setattr("fireside.chats.writer.blob_of", pytest.fail)
    qtbot.keyClicks(user.window.composer.box, "Why?")
    user.send("")
    user.wait(lambda: asked)
    [(request, listener)] = asked
    assert list(map(id, request.messages[:-1])) == list(map(id, earlier))
    assert request.messages[-1] == Message("user", "Why?", parts=[document])
    assert len(built) < 20
    assert hashed == quoted == []
    listener(Piece("Because."))
