"""The switch that shades a reply, and where its probabilities come from."""

import re
import threading

import pytest
from PySide6.QtCore import Qt

from fireside import Format
from fireside.engine.loaded_model import LoadedModel
from fireside.engine.scoring import ScoringTurn
from fireside.formats.saved import NamedFormat
from fireside.values.template import Template
from tests.fake_remote import calling, saying
from tests.gui.comparing import send_for
from tests.gui.shading import (
    click_word,
    opened_on,
    reply_of,
    shaded,
    tokens_of,
    wait_for_scoring,
    words,
)
from tests.gui.test_never_wait import text_in_memory
from tests.gui.test_remote import connect
from tests.gui.tool_user import Notes, decide, note
from tests.helpers import save_chat


@pytest.fixture
def scored(monkeypatch):
    """The requests that the engine has scored."""
    requests, scoring = [], LoadedModel.scoring

    def recording(model, request, cancel):
        requests.append(request)
        return scoring(model, request, cancel)

    monkeypatch.setattr(LoadedModel, "scoring", recording)
    return requests


@pytest.fixture
def held(monkeypatch, cleanup):
    """Scoring pauses after its first batch, until this event is set."""
    go_on, score = threading.Event(), ScoringTurn._score
    cleanup.callback(go_on.set)

    def pausing(turn, logits):
        while turn._done > turn._prompt.slot.context.most_outputs:
            if go_on.wait(0.01) or turn._cancel.is_set():
                break
        return score(turn, logits)

    monkeypatch.setattr(ScoringTurn, "_score", pausing)
    return go_on


@pytest.fixture
def user(start, babbler):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 60)
    return user


def logprobs(node):
    return [each.logprob for each in node.probabilities.tokens("answer")]


def shown_text(user):
    return "".join(text for text, _ in words(user))


def test_nothing_is_computed_until_it_is_on_and_then_new_replies_are_recorded(user, sent, scored):
    user.ask("One")
    assert (sent[0].logprobs, scored, user.nodes[1].probabilities) == (None, [], None)
    user.follow("confidence", 1)
    wait_for_scoring(user)
    assert shown_text(user) == user.texts[1].replace(" ", "")
    assert "Scored afterwards by attention." in user.transcript
    assert "Probable does not mean true." in user.transcript.replace("\xa0", " ")
    user.wait(lambda: text_in_memory(user).endswith("user\n"))  # Reading ahead has resumed.

    user.ask("Two")
    assert shown_text(user) == (user.texts[1] + user.texts[3]).replace(" ", "")
    assert "Recorded while attention wrote." in user.transcript
    assert (len(scored), "Score with" in user.transcript) == (1, False)

    user.keys("Ctrl+P")
    user.ask("Three")
    assert (sent[-1].logprobs, words(user), "Probable" in user.transcript) == (None, [], False)


def test_scoring_finds_what_recording_did_with_the_replys_own_settings(user, scored):
    user.state.options.set_system("Be brief.")
    user.state.options.set_sampling("top_k", 2)
    user.ask("One")
    user.keys("Ctrl+P")
    user.choose("Regenerate")
    user.wait_for_reply()
    recorded = user.nodes[1].probabilities.tokens("answer")
    user.state.options.set_system("Ramble.")
    user.state.options.set_sampling("top_k", 40)
    user.choose("Score with the loaded model")
    wait_for_scoring(user)
    assert "Scored afterwards" in user.transcript
    assert logprobs(user.nodes[1]) == pytest.approx([it.logprob for it in recorded], abs=0.05)
    assert (scored[-1].system, scored[-1].sampling.top_k) == ("Be brief.", 2)
    card = click_word(user, words(user)[0][0])
    assert card.list.rows[-1].note == "removed by the sampler"


def test_a_reply_is_shaded_while_it_is_written(start, endless):
    user = opened_on(start(endless), reply_of(tokens_of("Hello")))
    user.send("Go")
    user.wait(lambda: "tock" in shown_text(user))
    assert user.state.chat.run
    assert user.transcript.count("Probability of each word:") == 2
    assert user.transcript.rstrip().endswith(("tick", "tock"))
    user.state.stop()
    user.wait_for_reply()
    assert user.transcript.count("Probability of each word:") == 2
    assert shown_text(user) == "Hello" + user.texts[-1].replace("\n", "")


def test_they_outlast_a_restart_deleting_and_copying(start, user, babbler, scored):
    user.ask("One")
    user.keys("Ctrl+P")
    wait_for_scoring(user)
    before = logprobs(user.nodes[1])
    user.follow("delete", 1)
    user.click("Undo")
    user.window.close()
    user = start(babbler)
    assert logprobs(user.nodes[1]) == pytest.approx(before, abs=0.001)
    assert shaded(user)
    [copy] = user.state.chats.filing.duplicate([user.state.chats.current_listing()])
    user.state.chats.open(copy)
    assert shaded(user)
    assert (len(scored), "changed since" in user.transcript) == (1, False)


def test_another_model_or_another_history_is_said_and_can_be_scored(start, babbler):
    user = opened_on(start(), reply_of(tokens_of("It was red", red=0.2)))
    assert shaded(user) == [("red", "under 30%")]
    assert user.transcript.count("Recorded while Elder wrote.\n") == 1
    user.state.models.open(babbler)
    user.wait(lambda: user.state.models.is_ready and "Score with attention" in user.transcript)
    user.state.options.set_sampling("max_tokens", 9)
    user.ask("More")
    user.follow("delete", 0)
    assert user.transcript.count("The messages before it have changed since.") == 2
    user.follow("score", 2)
    wait_for_scoring(user)
    assert user.transcript.count("changed since") == 1


def test_continue_adds_to_them_or_leaves_a_gap_that_is_named(user):
    user.ask("One")
    user.keys("Ctrl+P")
    wait_for_scoring(user)
    user.follow("continue", 1)
    user.wait_for_reply()
    assert shown_text(user) == user.texts[1].replace(" ", "")
    assert "Scored afterwards by attention, then recorded while it wrote.\n" in user.transcript
    user.keys("Ctrl+P")
    user.follow("continue", 1)
    user.wait_for_reply()
    user.keys("Ctrl+P")
    assert "Some of the text has no probabilities." in user.transcript
    user.follow("score", 1)
    wait_for_scoring(user)
    assert len(logprobs(user.nodes[1])) == 180
    assert "Some of the text" not in user.transcript


def test_with_no_model_it_says_what_is_needed_and_scores_once_there_is_one(start, babbler):
    save_chat("Old", "Well?", "an old reply")
    user = start()
    user.open_chat("Old")
    user.follow("confidence", 1)
    assert "Scoring it needs a model on this computer." in user.transcript
    user.follow("models", 1)
    assert user.window.browser.isVisible()
    user.state.models.open(babbler)
    user.wait(lambda: "Scored afterwards" in user.transcript)
    assert [text for text, _ in shaded(user)] == ["an", "old", "reply"]


def test_shading_arrives_in_batches_and_stop_keeps_the_best_there_is(start, babbler, held):
    save_chat("Old", "Well?", "long reply " * 120)
    user = start(babbler)
    user.open_chat("Old")
    user.keys("Ctrl+P")
    user.wait(lambda: len(words(user)) > 2)
    assert "Scoring the reply · " in user.labels()
    user.click("Stop scoring")
    assert 0 < len(words(user)) < 240
    assert "Some of the text has no probabilities." in user.transcript
    held.set()
    user.follow("score", 1)
    wait_for_scoring(user)
    held.clear()
    user.choose("Score with the loaded model")
    user.wait(lambda: 2 < len(words(user)) < 240)
    user.press(Qt.Key.Key_Escape)
    assert (len(words(user)), user.has_button("Stop scoring")) == (240, False)


def test_scoring_gives_way_to_a_message_and_is_done_afterwards(start, babbler, held, monkeypatch):
    save_chat("Old", "Well?", "long reply " * 120)
    user = start(babbler)
    user.open_chat("Old")
    user.state.options.set_sampling("max_tokens", 5)
    user.keys("Ctrl+P")
    user.wait(lambda: words(user))
    with monkeypatch.context() as patch:
        patch.setattr(user.state.backend, "read_ahead", lambda _: pytest.fail("it read ahead"))
        user.window.composer.box.insertPlainText("What ")
        user.qtbot.wait(20)
    user.ask("next")
    assert (len(user.texts[3]), user.has_button("Stop scoring")) == (5, True)
    held.set()
    wait_for_scoring(user)
    assert user.nodes[1].probabilities.covers("answer", user.texts[1])


def test_a_word_can_be_replaced_while_the_rest_is_scored(start, babbler, held):
    save_chat("Old", "Well?", "long reply " * 120)
    user = start(babbler)
    user.open_chat("Old")
    user.state.options.set_sampling("max_tokens", 5)
    user.keys("Ctrl+P")
    user.wait(lambda: len(words(user)) > 2)
    click_word(user, "reply")
    user.press("x")
    user.press(Qt.Key.Key_Return)
    user.wait_for_reply()
    assert (user.texts[1][:6], len(user.texts[1])) == ("long x", 11)
    assert "Scored afterwards by attention, then recorded while it wrote.\n" in user.transcript


def test_a_failure_is_told_under_the_reply(user):
    user.ask("One")
    user.state.setups.change(template=Template("{{ raise_exception('Not today') }}"))
    user.follow("confidence", 1)
    wait_for_scoring(user)
    assert re.search("It could not be scored. .*Not today", user.transcript)


def test_a_document_is_shaded_as_it_is_laid_out_and_names_what_its_format_removed(user):
    schema = '{"properties": {"a": {"enum": [12]}}, "required": ["a"], "type": "object", '
    named = NamedFormat("Tiny", Format("json_schema", schema + '"additionalProperties": false}'))
    user.state.setups.change(format=named)
    user.ask("One")
    user.keys("Ctrl+P")
    wait_for_scoring(user)
    assert shown_text(user) == '{"a":12}'
    card = click_word(user, "12")
    assert {it.note for it in card.list.rows} == {"written", "removed by the format"}


def test_the_tokens_of_one_character_are_one_word(start, scripted):
    user = opened_on(
        start(scripted("5 ", b"\xe2", b"\x82", b"\xac", "!")), reply_of(tokens_of("Hi"))
    )
    user.ask("Price?")
    assert [text for text, _ in words(user)] == ["Hi", "5", "€", "!"]
    assert click_word(user, "€").list.rows[0].description == "€, >99%, written"


def test_every_reply_of_an_answer_with_calls_is_scored(start, babbler, remote):
    user, notes = connect(start(), remote.host), Notes()
    notes.offer_in(user.state)
    remote.scripts = [calling(note("milk"), text="First this."), saying("All done.")]
    user.ask("Shop")
    decide(user, "Allow once")
    user.keys("Ctrl+P")
    assert user.transcript.count("Scoring it needs a model on this computer.") == 2
    user.state.models.open(babbler)
    user.wait(lambda: user.transcript.count("Scored afterwards") == 2)
    assert shown_text(user) == "Firstthis.Alldone."


def test_a_remote_reply_is_recorded_if_its_server_can(start, llama_server, scripted):
    _, host = llama_server(scripted("Good", " day"))
    user = opened_on(connect(start(), host), reply_of(tokens_of("Hi")))
    user.ask("Again")
    assert [text for text, _ in words(user)] == ["Hi", "Good", "day"]
    assert user.transcript.count("Recorded while") == 2


@pytest.mark.parametrize("keys", ["Ctrl+P", "F8"])
def test_its_keys_say_why_they_do_nothing_in_a_comparison(user, keys):
    send_for(user, "One", "Send for 2 versions")
    user.wait_for_reply()
    user.keys(keys)
    assert "Pick a version first." in user.alerts
    assert not user.state.chat.confidence.is_on


def test_scoring_goes_on_behind_another_chat_and_follows_a_change_of_model(
    start, babbler, scripted, held
):
    save_chat("Other", "Hi", "Hello")
    save_chat("Old", "Well?", "long reply " * 120)
    user = start(babbler)
    user.open_chat("Old")
    user.keys("Ctrl+P")
    user.wait(lambda: words(user))
    user.open_chat("Other")
    assert (words(user), user.has_button("Stop scoring")) == ([], False)
    user.state.models.open(scripted("Hi"))
    held.set()
    user.wait_for_model()
    user.open_chat("Old")
    user.wait(lambda: "Scored afterwards" in user.transcript and len(words(user)) == 240)
