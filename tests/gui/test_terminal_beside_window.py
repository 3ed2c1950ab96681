"""The window and `fireside run`, on the same chats."""

import json
import subprocess
import sys

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from fireside.chats.chat_setup import ChatSetup


def run(*arguments):
    command = [sys.executable, "-m", "fireside_gui", "run", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))


def return_to(user):
    QApplication.sendEvent(user.window.sidebar, QEvent(QEvent.Type.ActivationChange))
    user.qtbot.wait(50)


def test_a_terminal_chat_opens_in_the_window_and_goes_on_alike(start, scripted, sent, tmp_path):
    (file := tmp_path / "notes.txt").write_text("Notes")
    model = scripted("<think>", "Hmm", "</think>", "Hello", name="pebble")
    flags = ("--system", "Be brief.", "--top-k", 7, "--template", "chatml", "--attach", file)
    chat = run(model, "A question", *flags, "--save")["chat"]
    user = start(model)
    user.state.chats.open(chat)
    user.wait(lambda: "Hello" in user.transcript)
    assert ("notes.txt" in user.transcript, "pebble" in user.transcript) == (True, True)
    assert user.nodes[1].reasoning == "Hmm"
    user.ask("Another")
    last = sent[-1]
    assert (last.system, last.sampling.top_k, last.template.name) == ("Be brief.", 7, "chatml")


def test_an_open_window_keeps_its_draft_and_shows_the_terminals_turn(start, babbler):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 6)
    user.ask("word " * 80)
    user.window.composer.box.insertPlainText("Half a thought")
    chat = user.state.chat.record.id
    user.state.unload()  # Which saves what it has read.
    user.wait(lambda: not user.state.models.info)
    reply = run(babbler, "From the terminal", "--chat", chat)
    assert (reply["generated_tokens"], reply["reused_tokens"] > 400) == (6, True)
    user.window.composer.box.insertPlainText(", and more")
    return_to(user)
    assert user.texts[2:] == ["From the terminal", reply["text"]]
    assert user.draft == "Half a thought, and more"
    assert len(user.state.repository.reader.listing()) == 1
    more = run(babbler, "--chat", chat, "--system", "New")["text"]
    return_to(user)
    assert user.texts[-1] == reply["text"] + more
    assert ChatSetup.of_chat(user.state.chat.record).system == "New"
