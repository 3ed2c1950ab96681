import json
import logging

import pytest
from PySide6.QtCore import Qt

from fireside import FiresideError, Format
from fireside.files import keys
from fireside.formats.saved import NamedFormat
from fireside.remote import client
from fireside.remote.service import base_address
from fireside.values.reasoning import ReasoningChoice
from tests.fake_remote import delta, saying
from tests.families import PONDERS
from tests.gui.test_reasoning import choose_reasoning
from tests.gui.test_settings import control

KEY = "sk-very-secret"
CITY = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
CITY_FORMAT = NamedFormat("City", Format.json_schema(CITY | {"additionalProperties": False}))


def add_server(user, host, key=""):
    form = user.window.browser.remotes
    user.click("Models")
    if not form.address.isVisible():
        user.click("Add a server…")
    form.address.setText(host)
    form.key.setText(key)
    user.qtbot.keyClick(form.key, Qt.Key.Key_Return)
    user.wait(lambda: not user.state.remotes.status)


def connect(user, host, key=""):
    add_server(user, host, key)
    user.menu(user.window.model_picker)[f"Remote: {host}"].menu().actions()[0].trigger()
    return user


def test_against_a_real_llama_server(start, llama_server, real_model):
    process, host = llama_server(real_model, "--api-key", KEY)
    user = connect(start(), host, KEY)
    assert user.state.models.remote.service.dialect.title == "llama-server"
    user.state.options.set_sampling("temperature", 0)
    user.ask("What is the capital of France?")
    assert ("Paris" in user.texts[1], user.nodes[1].outcome.prompt_tokens > 20) == (True, True)

    user.state.formats.choose(CITY_FORMAT)
    user.follow("again", 1)
    user.wait_for_reply()
    assert (json.loads(user.texts[1]).keys(), user.nodes[1].outcome.valid) == ({"city"}, True)
    assert "2 / 2" in user.transcript

    user.state.formats.choose(None)
    for end, finish in ((lambda: user.click("Stop"), "cancelled"), (process.kill, "error")):
        user.choose("New chat")
        user.send("Write a very long story about a lighthouse.")
        user.wait(lambda: len(user.texts) == 2 and len(user.texts[1]) > 10)
        end()
        user.wait_for_reply()
        assert (len(user.texts[1]) > 10, user.nodes[1].outcome.finish) == (True, finish)
    assert ("broke off" in user.alerts, user.has_button("Try again")) == (True, True)


def test_reasoning_from_a_real_llama_server(start, llama_server, scripted):
    model = scripted("<thi", "nk>Hmm", "</thin", "k>Hello")
    user = connect(start(), llama_server(model)[1])
    user.ask("hi")
    assert (user.nodes[1].reasoning, user.texts[1]) == ("Hmm", "Hello")


def test_a_real_llama_server_keeps_to_the_budget(start, llama_server, scripted):
    pieces = ("one ", "two ", "three ", "four ", "</muse>", "Yes")
    model = scripted("<muse>", *pieces, chat_template=PONDERS.replace("ponder", "muse"))
    user = connect(start(), llama_server(model)[1])
    user.state.options.set_reasoning(ReasoningChoice(budget=2))
    user.ask("hi")
    assert (user.nodes[1].reasoning.strip(), user.texts[1]) == ("one two", "Yes")


def test_a_remote_model_is_marked_remembered_and_asked_only_on_enter(start, remote, babbler):
    remote.listed = {"architecture": {"input_modalities": ["text"]}}
    user = connect(start(babbler), remote.host)
    assert user.window.model_picker.accessibleDescription() == f"Remote: big {remote.host}"
    user.wait(lambda: user.state.backend.worker.info is None)
    user.window.close()
    user = start()
    user.window.composer.box.insertPlainText("hi")
    user.window.prompt_dialog.show()
    user.wait(lambda: '"hi"' in user.window.prompt_dialog.text.toPlainText())
    shown = json.loads(user.window.prompt_dialog.text.toPlainText())
    assert (remote.requests, user.state.models.remote.can_see) == (1, False)
    user.window.prompt_dialog.close()
    user.ask("")
    assert (user.texts, remote.bodies) == (["hi", "Hello"], [shown])
    user.pick(user.window.model_picker, "attention")
    assert user.wait_for_model().state.models.remote is None


@pytest.mark.parametrize(
    "script",
    [
        [delta(reasoning_content="Hm"), delta(content="a\u2028b"), delta("stop")],
        [delta(reasoning="Hm"), {"choices": []}, delta(content="a\u2028b"), "[DONE]"],
        [delta(content="<thi"), delta(content="nk>Hm</think>\n\na\u2028b"), "[DONE]"],
    ],
)
def test_reasoning_in_each_servers_way(start, remote, script):
    remote.script = script
    user = connect(start(), remote.host)
    user.ask("hi")
    assert (user.nodes[1].reasoning, user.texts[1], user.alerts) == ("Hm", "a\u2028b", "")


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ([], "broke off"),
        ([delta("error"), "[DONE]"], "broke off"),
        ([...], "sent nothing"),
        ([{"error": "No memory"}], "No memory"),
        (["{"], "did not answer as"),
    ],
)
def test_a_failure_keeps_the_partial_reply_and_offers_a_retry(
    start, remote, monkeypatch, ending, cause
):
    monkeypatch.setattr(client, "STALL_SECONDS", 0.3)
    good, remote.script = remote.script, [delta(content="Part"), *ending]
    user = connect(start(), remote.host)
    user.ask("hi")
    assert (user.texts, cause in user.alerts) == (["hi", "Part"], True)
    remote.script = good
    user.click("Try again")
    user.wait_for_reply()
    assert user.texts == ["hi", "Hello"]
    user.follow("previous", 1)
    assert user.texts == ["hi", "Part"]


def test_a_refusal_gives_the_message_back_and_offers_a_retry(start, remote):
    good, remote.script = remote.script, [503]
    user = connect(start(), remote.host)
    user.ask("hi")
    assert (user.draft, "error 503. Busy" in user.alerts) == ("hi", True)
    remote.script = good
    user.click("Try again")
    user.wait_for_reply()
    assert user.texts == ["hi", "Hello"]
    remote.close()
    user.follow("again", 1)
    user.wait_for_reply()
    assert (user.texts, "Cannot reach" in user.alerts) == (["hi", "Hello"], True)


def test_a_retry_repeats_just_what_failed(start, remote):
    user = connect(start(), remote.host)
    user.ask("one"), user.ask("two")
    remote.script = [503]
    user.follow("again", 1)
    user.wait_for_reply()
    remote.script = [delta(content="New"), "[DONE]"]
    user.click("Try again")
    user.wait_for_reply()
    assert user.texts == ["one", "New"]
    remote.script = [503]
    user.ask("three")
    user.window.composer.box.insertPlainText(" and half a thou")
    assert not user.has_button("Try again")


def test_a_server_that_silently_drops_history_is_detected(start, remote):
    remote.script = [delta(content="Eh?"), {"usage": {"prompt_tokens": 19}}, "[DONE]"]
    user = connect(start(), remote.host)
    user.ask("word " * 100)
    assert "read only 19 tokens" in user.alerts


@pytest.mark.parametrize("script", [[...], [delta(content="Part"), ...]])
def test_stop_disconnects_from_a_silent_server(start, remote, script):
    remote.script = script
    user = connect(start(), remote.host)
    user.send("hi")
    user.wait(lambda: remote.bodies and len(user.texts) == len(script))
    user.click("Stop")
    user.wait(remote.hung_up.is_set)
    user.wait_for_reply()
    assert (user.texts or user.draft) == (["hi", "Part"] if script[1:] else "hi")


def test_a_key_is_only_in_the_keyring(start, remote, keyring, home, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    remote.key = KEY
    user = start()
    add_server(user, remote.host, "wrong")
    assert ("does not take this key" in user.labels(), keyring) == (True, {})
    connect(user, remote.host, KEY).ask("hi")
    user.window.close()
    monkeypatch.setattr(keys, "_known", {})
    user, remote.script = start(), [500]
    user.ask("again")
    assert "Busy, dear [the key]" in user.alerts
    user.state.repository.export(None, "json", home / "export.json")
    user.wait(lambda: "Exported" in user.alerts)
    assert KEY not in caplog.text
    assert not any(KEY.encode() in it.read_bytes() for it in home.rglob("*") if it.is_file())
    assert list(keyring.values()) == [KEY]
    user.click("Models")
    user.click(f"Remove {remote.host}")
    assert (keyring, user.state.models.remote) == ({}, None)


def test_a_key_can_come_from_the_environment(start, remote, monkeypatch, keyring):
    remote.key = KEY
    monkeypatch.setenv("MY_KEY", KEY)
    user = connect(start(), remote.host, "$MY_KEY")
    user.ask("hi")
    monkeypatch.delenv("MY_KEY")
    user.ask("again")
    assert (user.texts, keyring, "MY_KEY is not set" in user.alerts) == (["hi", "Hello"], {}, True)


@pytest.mark.parametrize(("owner", "has_min_p"), [("acme", False), ("vllm", True)])
def test_controls_that_do_not_apply_say_why(start, remote, owner, has_min_p):
    remote.owner = owner
    user = connect(start(), remote.host)
    user.window.toggle_panel()
    user.ask("hi")
    user.click("Advanced")
    min_p = control(user, "min_p")
    assert min_p.isEnabled() == ("min_p" in remote.bodies[0]) == has_min_p
    assert ("Not sent" in min_p.help.text()) != has_min_p
    assert "The remote server decides this." in user.labels()
    picker = user.window.template_picker
    assert (picker.isEnabled(), "applies the template" in picker.toolTip()) == (False, True)
    user.state.formats.choose(NamedFormat("Digits", Format.regex("[0-9]+"), ("1",)))
    user.ask("more")
    assert (user.draft, "only JSON" in user.alerts, len(remote.bodies)) == ("more", True, 1)


def test_a_server_that_ignores_the_schema_is_detected(start, remote):
    remote.script = [delta(content='{"city": "Oslo"}'), "[DONE]"]
    user = connect(start(), remote.host)
    user.state.formats.choose(CITY_FORMAT)
    user.ask("hi")
    assert (user.nodes[1].outcome.valid, "Invalid" in user.transcript) == (False, True)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (" box:11434 ", "http://box:11434/v1"),
        ("box.local", "http://box.local/v1"),
        ("api.example.com", "https://api.example.com/v1"),
        ("http://[::1]:8080/", "http://[::1]:8080/v1"),
        ("https://example.com/api/v1/chat/completions", "https://example.com/api/v1"),
    ],
)
def test_addresses_as_people_paste_them(typed, expected):
    assert base_address(typed) == expected


@pytest.mark.parametrize("typed", ["", "ftp://a", "a:port", "a b", "http://u:p@a", "a/v1?key=1"])
def test_addresses_that_are_refused(typed):
    with pytest.raises(FiresideError, match="address"):
        base_address(typed)


@pytest.mark.parametrize(("kind", "budget"), [("llamacpp", 256), ("openai", None)])
def test_a_server_gets_the_effort_and_any_budget_that_it_takes(start, remote, kind, budget):
    remote.owner = kind
    user = connect(start(), remote.host)
    user.state.options.set_reasoning(ReasoningChoice(budget=256))
    choose_reasoning(user, f"Reasoning: {'256 tokens' if budget else 'auto'}", "Low effort")
    user.ask("hi")
    [body], setup = remote.bodies, user.nodes[1].setup
    assert (body["reasoning_effort"], body.get("thinking_budget_tokens")) == ("low", budget)
    assert (setup["reasoning_effort"], setup.get("reasoning_budget")) == ("low", budget)


def test_a_chat_offers_its_remote_model_back_and_sends_nothing_until_asked(start, remote, babbler):
    user = connect(start(), remote.host)
    user.ask("far")
    model = user.state.models.remote
    user.click("New chat")
    user.state.models.open(babbler)
    user.wait_for_model().open_chat("far")
    assert (user.state.models.remote, remote.host in user.alerts) == (None, True)
    user.click("Use it")
    assert (user.state.models.remote, user.alerts, len(remote.bodies)) == (model, "", 1)


def test_continue_is_offered_only_where_the_server_has_it(start, remote):
    remote.script = [delta(content="It is"), delta("length"), "[DONE]"]
    user = connect(start(), remote.host)
    user.ask("hi")
    user.state.chats.current.continue_reply()
    assert ("Continue" in user.transcript, "cannot go on" in user.alerts) == (False, True)
    remote.owner, remote.script = "vllm", saying(" so.")
    add_server(user, remote.host)
    user.wait(lambda: "Continue" in user.transcript)
    user.state.chats.current.continue_reply()
    user.wait_for_reply()
    assert (user.texts, len(remote.bodies)) == (["hi", "It is so."], 2)
    last = remote.bodies[-1]
    assert (last["messages"][-1]["content"], last["continue_final_message"]) == ("It is", True)
