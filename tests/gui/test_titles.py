"""Titles that the model writes."""

import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from fireside import Cancel
from fireside.chats.reader import ChatReader
from fireside.engine.loaded_model import LoadedModel
from fireside_gui.state import titles
from tests.fake_remote import FakeRemote
from tests.gui.test_remote import connect

QUESTION = "how do I feed a sourdough starter"


@pytest.fixture
def start_with(start, monkeypatch):
    def begin(model):
        user = start(model)
        user.state.settings.set("model_titles", True)
        user.state.settings.set("read_ahead", False)  # It would cancel a title that comes so soon.
        return user

    monkeypatch.setattr(titles, "QUIET_MS", 20)
    return begin


@pytest.fixture
def held(monkeypatch):
    """Titles wait for `release`. `calls` has the `Cancel` of each."""

    def run_idle(model, request, cancel):
        held.calls.append(cancel := Cancel() if held.ignores_cancel else cancel)
        while not (held.release.wait(0.005) or cancel.is_set()):
            pass
        return real(model, request, cancel)

    held = SimpleNamespace(release=threading.Event(), calls=[], ignores_cancel=False)
    real = LoadedModel.run_idle
    monkeypatch.setattr(LoadedModel, "run_idle", run_idle)
    yield held
    held.release.set()


def is_settled(database):
    return not ChatReader(database).awaiting_title(since=0)


def test_the_model_replaces_the_provisional_title(start_with, scripted):
    user = start_with(scripted('Title: "Sourdough care."\n', "Enjoy"))
    user.ask(QUESTION)
    user.wait(lambda: user.titles == ["Today", "Sourdough care"])
    assert len(user.nodes) == 2


def test_nonsense_leaves_the_provisional_title_for_good(start_with, scripted, database):
    user = start_with(scripted("Hello"))
    user.ask(QUESTION)
    user.wait(lambda: is_settled(database))
    assert user.titles == ["Today", QUESTION]


def test_a_rename_while_the_title_is_written_stands(start_with, scripted, held):
    user, held.ignores_cancel = start_with(scripted("Sourdough care")), True
    user.ask(QUESTION)
    user.wait(lambda: held.calls)
    user.state.chats.rename(user.state.chat.record.id, "Mine")
    with user.qtbot.waitSignal(user.state.chats.titles.written, timeout=60_000):
        held.release.set()
    assert (user.titles, user.state.chat.record.title) == (["Today", "Mine"], "Mine")


def test_a_reply_goes_first_and_the_title_follows(start_with, scripted, held):
    user = start_with(scripted("Sourdough care"))
    user.ask(QUESTION)
    user.wait(lambda: held.calls)
    user.ask("more")
    assert (len(user.nodes), held.calls[0].is_set(), user.titles[1]) == (4, True, QUESTION)
    held.release.set()
    user.wait(lambda: user.titles[1] == "Sourdough care")


def test_the_switch_stops_a_title_that_is_under_way(start_with, scripted, held):
    user = start_with(scripted("Sourdough care"))
    user.ask(QUESTION)
    user.wait(lambda: held.calls)
    user.state.settings.set("model_titles", False)
    asked = len(held.calls)
    user.qtbot.wait(200)
    assert (held.calls[-1].is_set(), len(held.calls), user.titles[1]) == (True, asked, QUESTION)


def test_a_remote_model_is_never_asked_for_a_title(start_with, held, cleanup, database):
    remote = cleanup.enter_context(closing(FakeRemote()))
    user = connect(start_with(None), remote.host)
    user.ask(QUESTION)
    user.qtbot.wait(200)
    assert (len(remote.bodies), held.calls, is_settled(database)) == (1, [], False)
