"""`run --save`, `--chat` and `--preset`."""

import json
import os
import signal
import subprocess
import sys

import pytest

from fireside import Document, Message, Template
from fireside.chats import presets, store
from fireside.chats.chat_setup import ChatSetup, ModelRef
from fireside.chats.reader import ChatReader
from fireside.chats.records import draft_of
from fireside.formats.saved import format_of
from fireside.values.errors import DiskFullError
from tests.helpers import save_chat

SHORT = ("--max-tokens", 8)


@pytest.fixture
def run(cli):
    def run_for_json(*arguments):
        result = cli("run", *arguments, "--json")
        assert result.status == 0, result.err
        return json.loads(result.out)

    return run_for_json


@pytest.fixture
def reader(database):
    return ChatReader(database)


def shown(reader, chat):
    return [node.text for node in reader.path(chat, reader.chat(chat).head)]


def test_without_the_flags_nothing_of_the_windows_is_read_or_written(run, babbler, home):
    presets.save(presets.Preset("Mine", ChatSetup(system="Secret")))
    presets.set_default("Mine")
    assert "Secret" not in run(babbler, "hi", "--show-prompt")["text"]
    assert "chat" not in run(babbler, "hi", *SHORT)
    run(babbler, "hi", "--save", "--show-prompt")
    assert not (home / "chats.db").exists()


def test_save_keeps_all_that_the_window_would(run, reader, scripted, tmp_path):
    (file := tmp_path / "notes.txt").write_text("Notes")
    model = scripted("<think>", "Hm", "m", "</think>", "Hello")
    flags = ("--system", "S", "--temperature", 0.3, "--stop", "x", "--attach", file)
    reply = run(model, "A question", *flags, "--save")
    record, (asked, answered) = reader.chat(reply["chat"]), reader.tree(reply["chat"])
    assert (record.title, record.head) == ("A question", answered.id)
    assert ChatSetup.of_chat(record) == ChatSetup(
        model=ModelRef("scripted", str(model)),
        system="S",
        sampling={"temperature": 0.3},
        stop=("x",),
    )
    assert asked.message == Message("user", "A question", parts=[Document("notes.txt", "Notes")])
    assert answered.message == Message("assistant", "Hello", reasoning="Hmm")
    assert (answered.setup["model"], answered.reasoning_seconds > 0) == ("scripted", True)
    assert answered.outcome.first_token_seconds == reply["first_token_seconds"]


def test_chat_goes_on_from_the_prompt_cache(run, reader, babbler):
    first = run(babbler, "word " * 80, *SHORT, "--save")
    second = run(babbler, "More", "--chat", first["chat"][:5])
    assert (second["chat"], second["generated_tokens"]) == (first["chat"], 8)
    assert second["reused_tokens"] >= first["prompt_tokens"]
    assert shown(reader, first["chat"])[1:] == [first["text"], "More", second["text"]]


def test_with_no_prompt_the_last_reply_is_continued_and_the_draft_stays(run, reader, babbler):
    draft = draft_of("Half a thought", [Document("a.txt", "A")])
    chat, _ = save_chat("Mine", "q", "So far", draft=draft)
    more = run(babbler, "--chat", chat.id, *SHORT)["text"]
    assert shown(reader, chat.id) == ["q", f"So far{more}"]
    assert (reader.chat(chat.id).draft, reader.chat(chat.id).title) == (draft, "Mine")


def test_flags_win_over_the_preset_which_wins_over_the_chat(run, reader, babbler):
    chat = run(babbler, "hi", *SHORT, "--system", "Chat's", "--stop", "chat", "--save")["chat"]
    setup = ChatSetup(system="Preset's", sampling={"max_tokens": 3, "top_k": 5})
    presets.save(presets.Preset("Terse", setup, frozenset({"system", "sampling"})))
    run(babbler, "hi", "--chat", chat, "--preset", "terse", "--top-k", 9)
    stored = ChatSetup.of_chat(reader.chat(chat))
    assert (stored.system, stored.stop, stored.preset) == ("Preset's", ("chat",), "Terse")
    assert stored.sampling == {"max_tokens": 3, "top_k": 9}
    cleared = run(babbler, "hi", "--chat", chat, "--system", "", "--show-prompt")
    assert ("Preset's" in cleared["text"], reader.chat(chat).system) == (False, "Preset's")


def test_a_seed_and_a_length_beside_chat_hold_for_that_run_only(run, reader, babbler):
    chat = run(babbler, "hi", *SHORT, "--save")["chat"]
    once = run(babbler, "hi", "--chat", chat, "--seed", 7, "--max-tokens", 2, "--top-k", 9)
    assert (once["seed"], once["generated_tokens"]) == (7, 2)
    assert ChatSetup.of_chat(reader.chat(chat)).sampling == {"max_tokens": 8, "top_k": 9}


def test_a_format_beside_chat_holds_for_that_run_only(run, reader, babbler):
    chat = run(babbler, "hi", *SHORT, "--regex", "a", "--save")["chat"]
    assert run(babbler, "hi", "--chat", chat, "--regex", "b")["text"] == "b"
    assert format_of(reader.tree(chat)[-1].setup) != ChatSetup.of_chat(reader.chat(chat)).format
    assert run(babbler, "hi", "--chat", chat)["text"] == "a"


def test_a_template_stays_with_the_model_that_it_was_chosen_for(cli, run, babbler, scripted):
    chat = run(babbler, "hi", *SHORT, "--template", "vicuna", "--save")["chat"]
    look, other = ("q", "--chat", chat, "--show-prompt"), scripted("x")
    assert "USER: q" in cli("run", babbler, *look).out
    moved = cli("run", other, *look)
    assert ("USER: q" in moved.out, "uses its own" in moved.err) == (False, True)
    presets.save(presets.Preset("T", ChatSetup(template=Template("?%1!")), frozenset({"template"})))
    with_preset = cli("run", other, *look, "--preset", "T")
    assert ("?q!" in with_preset.out, with_preset.err) == (True, "")


def test_earlier_turns_are_saved_and_give_the_same_prompt_again(run, babbler, tmp_path):
    roles = ("system", "user", "assistant")
    (file := tmp_path / "m").write_text(json.dumps([{"role": it, "content": it} for it in roles]))
    flags = ("hi", "--messages", file, "--system", "S")
    chat = run(babbler, *flags, *SHORT, "--save")["chat"]
    before = run(babbler, *flags, "--show-prompt")["text"]
    assert run(babbler, "--chat", chat, "--show-prompt")["text"].startswith(before)


def test_a_message_that_is_too_long_is_kept_and_does_not_block_the_chat(cli, run, reader, babbler):
    chat, _ = save_chat("T", "q", "a")
    flags = ("--chat", chat.id, "--context", 256, *SHORT)
    assert cli("run", babbler, "long " * 200, *flags).status == 1
    assert shown(reader, chat.id)[-1] == "long " * 200
    reply = run(babbler, "short", *flags)
    assert shown(reader, chat.id) == ["q", "a", "short", reply["text"]]
    assert len(reader.tree(chat.id)) == 5


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--chat", "abc"], 1, "No chat has the id 'abc'"),
        (["--chat", ""], 2, "needs an id"),
        (["--preset", "Precize"], 1, "Did you mean “Precise”?"),
        (["--save"], 1, "no file or listed model"),
    ],
)
def test_a_mistake_is_named_and_saves_nothing(cli, reader, flags, status, message):
    result = cli("run", "gone", "hi", *flags)
    assert (result.status, message in result.err, reader.listing()) == (status, True, [])


@pytest.mark.parametrize(("refused", "status"), [({3}, 0), (range(3, 1000), 1)])
def test_a_full_disk_does_not_end_the_reply(cli, reader, scripted, monkeypatch, refused, status):
    def apply(database, changes, apply=store._apply):
        if database.path and next(writes) in refused:
            raise DiskFullError("The disk is full.")
        apply(database, changes)

    writes = iter(range(1000))
    monkeypatch.setattr(store, "_apply", apply)
    monkeypatch.setattr(store, "evicting_when_full", lambda _folder, write: write())
    result = cli("run", scripted("one ", "two ", "three"), "hi", "--save")
    assert (result.status, result.out) == (status, "one two three\n")
    assert ("was not saved. The disk is full." in result.err) == bool(status)
    assert shown(reader, reader.listing()[0].id) == ["hi", "one " if status else "one two three"]


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_all_that_was_printed_outlives_the_process(reader, scripted, name):
    model = scripted("tick ", "tock ", loop=True)
    command = [sys.executable, "-m", "fireside_gui", "run", model, "hi", "--save"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as process:
        printed = process.stdout.read(30)
        process.send_signal(getattr(signal, name))
        printed += process.stdout.read()
    asked, answered = shown(reader, reader.listing()[0].id)
    assert (asked, answered.startswith(printed.decode().removesuffix("\n"))) == ("hi", True)
