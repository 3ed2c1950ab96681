"""Calls by a model in our own engine."""

import pytest

from fireside.tools.loop import STEP_LIMIT
from fireside.values.parts import Document
from tests.calling_models import write_calling
from tests.gui.test_long_chats import with_context
from tests.gui.test_never_wait import come_to_rest, text_in_memory
from tests.gui.tool_user import Notes, decide, links, roles


@pytest.fixture
def notes():
    notes = Notes()
    notes.text = {"const": "milk"}
    return notes


@pytest.fixture
def calling_user(start, notes, tmp_path):
    def begin(**options):
        user = start(write_calling(tmp_path / "calling.gguf", **options))
        notes.offer_in(user.state)
        return with_context(user, 4096)

    return begin


def test_all_but_the_result_is_read_while_the_user_decides(calling_user, notes):
    user = calling_user()
    user.ask("Shop")
    assert 'note · desk\n"text": "milk"' in user.transcript
    user.wait(lambda: text_in_memory(user).endswith("}}\ntool\n"))
    decide(user, "Allow once")
    assert (notes.written, user.texts[2:]) == (["milk"], ["Noted.", "Done."])
    outcome = user.nodes[-1].outcome
    control_tokens = 3  # Otherwise this model has a token for each byte.
    new = len("Noted.\nassistant\n") + control_tokens
    assert outcome.prompt_tokens - outcome.reused_tokens == new
    user.choose("What the model sees")
    user.wait(lambda: "Noted." in user.window.prompt_dialog.text.toPlainText())
    seen = user.window.prompt_dialog.text.toPlainText()
    assert "Write a note." in seen
    assert '<tool_call>{"name": "note", "arguments": {"text": "milk"}}</tool_call>' in seen


def test_all_but_the_result_is_read_while_a_tool_runs(calling_user, notes):
    user = calling_user()
    user.state.tools.grants.grant(notes.tool, user.state.chat.record.id)
    notes.gate.clear()
    user.send("Shop")
    user.wait(lambda: notes.written)
    come_to_rest(user)
    assert text_in_memory(user).endswith("}}\ntool\n")
    notes.gate.set()
    user.wait_for_reply()
    assert user.texts[-1] == "Done."


def test_continue_replaces_a_cut_call(calling_user, notes):
    user = calling_user()
    user.state.options.set_sampling("max_tokens", 8)
    user.ask("Shop")
    assert "Not run · " in user.transcript
    assert not user.has_button("Allow once")
    user.state.options.set_sampling("max_tokens", 200)
    user.follow("continue", -1)
    user.wait_for_reply()
    assert "Not run" not in user.transcript
    decide(user, "Allow once")
    assert roles(user) == ["user", "assistant", "ok", "assistant"]


def test_a_model_that_calls_for_ever_is_paused(calling_user, notes):
    user = calling_user(then=None)
    user.ask("Shop")
    decide(user, "Allow in this chat")
    assert (len(notes.written), links(user).count("continue")) == (STEP_LIMIT, 1)


def test_a_result_that_does_not_fit_says_what_to_do_and_is_kept(calling_user, notes):
    user = calling_user()
    user.ask("Shop")
    decide(user, "Allow once")
    for result in ("long " * 2000, "short"):
        user.window.transcript.message_actions.do("edit", user.nodes[2])
        user.window.message_editor.box.setPlainText(result)
        user.click("Save")
        user.follow("continue", -1)
        user.wait_for_reply()
        assert user.texts[2] == result
        assert user.has_button("Enlarge context") == ("do not fit" in user.alerts)
        assert ("do not fit" in user.alerts) == (result != "short")
    assert (notes.written, user.texts[-1]) == (["milk"], "Done.")


def test_the_sources_of_a_question_are_listed_once_under_its_answer(calling_user):
    user = calling_user()
    user.state.chat.drafting.attach(
        Document("lease.txt", "The rent is 900. Pets may stay.\n\n" * 400)
    )
    user.ask("What is the rent?")
    decide(user, "Allow once")
    assert user.texts[-1] == "Done."
    assert links(user).count("read-all") == 1
    assert user.transcript.index("Done.") < user.transcript.index("The model saw")
