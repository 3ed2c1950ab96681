"""Each chat has its own set-up, and offers its model back."""

import dataclasses

import pytest

from fireside import Format, Piece
from fireside.chats.chat_setup import ChatSetup, ModelRef
from fireside.chats.writer import ChatWriter
from fireside.formats.saved import NamedFormat
from fireside.values.reasoning import ReasoningChoice
from fireside.values.work import Done, Ticket
from fireside_gui.state.services import Services
from tests.gui.test_settings import control
from tests.helpers import save_chat
from tests.released.files import install

YES = NamedFormat("Yes", Format.choice(["yes"]))


@pytest.fixture
def asked(monkeypatch):
    """Each request with its listener. The test answers in place of the engine."""
    calls = []
    monkeypatch.setattr(Services, "ask", lambda _, *call: (calls.append(call), Ticket())[1])
    return calls


def change_everything(user):
    options = user.state.options
    user.window.panel.system.setPlainText("Be a pirate.")
    options.set_sampling("temperature", 0.1)
    options.set_stop(["END"])
    options.set_overflow("mode", "stop")
    options.set_reasoning(ReasoningChoice(False))
    user.state.formats.choose(YES)
    user.pick(user.window.template_picker, "Vicuna")


def settings_of(request):
    """Leave out the reasoning switch, which is dropped once a template is found to have none."""
    return dataclasses.replace(request, messages=(), chat="", reasoning=None)


def answer(call):
    call[1](Piece("ok"))
    call[1](Done(None))


def test_a_change_stays_in_its_chat_and_outlasts_the_window(start, scripted, sent):
    user = start(scripted("yes"))
    user.ask("plain")
    user.click("New chat")
    change_everything(user)
    user.ask("pirate")
    user.click("New chat")
    user.ask("third")
    user.window.close()
    user = start()
    for title, system in (("plain", ""), ("pirate", "Be a pirate.")):
        user.open_chat(title)
        assert (user.window.panel.system.text(), user.alerts) == (system, "")
        user.ask("again")
    plain, pirate, third, plain_again, pirate_again = map(settings_of, sent)
    assert (third, plain_again, pirate_again) == (plain, plain, pirate)
    assert (pirate.template.name, pirate.constraint, pirate.stop) == (
        "vicuna",
        YES.format,
        ("END",),
    )
    assert (pirate.sampling.temperature, pirate.overflow.mode) == (0.1, "stop")


def test_a_message_queued_in_the_background_keeps_its_chats_set_up(start, babbler, asked):
    user = start(babbler)
    user.send("one")
    user.send("two")
    user.click("New chat")
    change_everything(user)
    answer(asked[0])
    assert settings_of(asked[1][0]) == settings_of(asked[0][0])


def test_a_message_queued_in_the_background_goes_to_no_other_model(start, scripted, asked):
    user = start(scripted("Hello", name="one"))
    user.send("first")
    user.send("second")
    user.click("New chat")
    user.state.models.open(scripted("Bye", name="two"))
    user.wait_for_model()
    answer(asked[0])
    user.open_chat("first")
    assert (len(asked), user.draft, user.has_button("Load it")) == (1, "second", True)
    assert "Nothing was sent" in user.alerts


def two_chats_with_their_own_models(start, scripted):
    one = scripted("Hello", name="one")
    user = start(one)
    user.pick(user.window.template_picker, "ChatML")
    user.ask("first")
    user.click("New chat")
    user.state.models.open(scripted("Bye", name="two"))
    user.wait_for_model().ask("second")
    user.wait(lambda: not user.state.local_models.is_scanning)
    return user, one


def test_opening_a_chat_offers_its_model_and_template_back(start, scripted):
    user, _ = two_chats_with_their_own_models(start, scripted)
    user.open_chat("first")
    assert (user.state.models.name, user.state.models.coming) == ("two", "")
    assert (user.state.templates.chosen, "model is one" in user.alerts) == (None, True)
    user.click("Load it")
    user.wait_for_model().ask("again")
    assert (user.texts[-1], user.state.templates.chosen.name, user.alerts) == (
        "Hello",
        "chatml",
        "",
    )


def test_writing_on_makes_the_loaded_model_the_chats(start, scripted):
    user, _ = two_chats_with_their_own_models(start, scripted)
    user.open_chat("first")
    user.ask("again")
    user.open_chat("second")
    user.open_chat("first")
    assert (user.texts[-1], user.alerts) == ("Bye", "")


def test_a_model_whose_file_is_gone_is_said_to_be(start, scripted):
    user, one = two_chats_with_their_own_models(start, scripted)
    one.unlink()
    user.open_chat("first")
    assert ("its file is gone" in user.alerts, user.has_button("Load it")) == (True, False)


def test_a_stored_set_up_cannot_add_a_server_or_break_the_chat(start, scripted, database):
    chat, _ = save_chat("Imported", "q", "a")
    ChatSetup(model=ModelRef("<b>x</b>", address="http://unknown.invalid/v1")).write_to(chat)
    bad = {"sampling": {"top_p": 9}, "template": 3, "format": {"name": "F", "kind": "regex"}}
    bad["format"]["text"] = "("
    ChatWriter(database).set_setup(chat.id, chat.setup | bad)
    user = start(scripted("Hello"))
    user.open_chat("Imported")
    assert ("none of your servers" in user.alerts, user.has_button("Use it")) == (True, False)
    user.ask("hi")
    assert (user.draft, bool(user.alerts)) == ("hi", True)
    user.state.formats.choose(None)
    user.ask("")
    assert user.texts[-1] == "Hello"


def test_what_is_written_in_a_blank_chat_waits_there(start, babbler):
    save_chat("Old", "q", "a")
    user = start(babbler)
    user.window.panel.system.setPlainText("Long thought.")
    user.open_chat("Old")
    user.click("New chat")
    assert user.window.panel.system.text() == "Long thought."
    user.window.composer.box.insertPlainText("A draft makes it a chat")
    user.click("New chat")
    assert user.window.panel.system.text() == ""


def test_chats_of_the_first_release_do_not_follow_later_changes(start, home):
    install(home)
    user = start()
    user.window.show_sidebar()
    user.state.chats.start_new()
    state = user.state
    assert (state.options.system, state.options.sampling.temperature) == ("Be brief.", 0.25)
    assert (state.templates.chosen.name, state.formats.chosen.name) == ("Mine", "Yes or no")
    change_everything(user)
    state.presets.use_for_new_chats()
    state.templates.make_usual()
    user.open_chat("Interrupted")
    assert (state.options.stop, state.options.sampling.temperature) == (["STOP"], 0.25)
    assert (state.templates.chosen.name, state.formats.chosen) == ("Mine", None)


def test_a_value_that_is_still_being_typed_stays_in_its_chat(start, scripted, qtbot):
    user = start(scripted("Hello"))
    user.ask("first")
    first = user.state.chat.record.id
    user.click("Settings")
    entry = control(user, "max_tokens").entry
    entry.setFocus()
    qtbot.keyClicks(entry, "77")
    user.keys("Ctrl+N")
    assert (user.texts, entry.text(), user.state.options.sampling.max_tokens) == ([], "", None)
    user.state.chats.open(first)
    assert user.state.options.sampling.max_tokens == 77
