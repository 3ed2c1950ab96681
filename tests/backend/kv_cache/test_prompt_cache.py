import errno
import json
import logging
import os
import shutil
import stat
import subprocess
import sys
import threading

import numpy as np
import pytest

import fireside
from fireside import Cancel, Engine, Progress, Sampling
from fireside.files.cache_folder import CacheFolder
from fireside.kv_cache import prompt_cache
from fireside.native.sequence import Sequence
from tests import tiny_models
from tests.helpers import chat, greedy

LONG = "the quick brown fox jumps over the lazy dog " * 8
KILLED_WHILE_WRITING = """
import os, sys
from fireside.cli.main import main
os.fsync = lambda _file: os._exit(9)
main(sys.argv[1:])
"""


def session(path, messages=LONG, sampling=None, system="", **engine):
    """Load the model, get one reply, and close it."""
    with fireside.load(path, engine=Engine(threads=1, **engine)) as model:
        return model.reply(messages, system=system, sampling=sampling or greedy())


def states():
    return sorted(CacheFolder().path.glob("*.state"))


def test_llama_cpp_25913_after_a_restart_only_new_tokens_are_read(any_babbler):
    first = session(any_babbler)
    messages = chat(LONG, first.text, "more")
    second = session(any_babbler, messages)
    assert second.reused_tokens == first.prompt_tokens + first.generated_tokens - 1
    assert second.text == session(any_babbler, messages, cache=False).text
    assert len(states()) == 1


def test_a_restored_turn_samples_as_a_fresh_one_does(any_babbler):
    sampling = Sampling(
        seed=3, max_tokens=60, repeat_penalty=1.5, repeat_last_n=-1, dry_multiplier=1
    )
    first, again = (session(any_babbler, sampling=sampling) for _ in "12")
    assert again.prompt_tokens - again.reused_tokens <= 16
    assert again.text == first.text


def test_a_shared_system_prompt_serves_another_chat(any_babbler):
    session(any_babbler, "one " * 30, system=LONG)
    other = session(any_babbler, "two", system=LONG)
    assert other.reused_tokens > len(LONG)
    assert other.text == session(any_babbler, "two", system=LONG, cache=False).text


def test_llama_cpp_python_997_chats_come_back_after_being_left_short_after_long(load, any_babbler):
    model, texts = load(any_babbler), [LONG, "x" + LONG * 3]
    first = [model.reply(text, sampling=greedy()) for text in texts]
    again = [model.reply(text, sampling=greedy()) for text in texts]
    assert [each.text for each in again] == [each.text for each in first]
    assert all(each.prompt_tokens - each.reused_tokens <= 16 for each in again)


def test_a_shifted_state_is_restored_for_its_own_history_only(babbler):
    with fireside.load(babbler, engine=Engine(threads=1, context=512)) as model:
        messages = chat(LONG, "ok", "b" * 60, "ok", "c")
        model.reply(messages, sampling=greedy(1))
        messages += chat("", "d" * 200, "e")[1:]
        before = model.reply(messages, sampling=greedy())
    assert (before.dropped_messages, before.reused_tokens > 60) == (2, True)
    after = session(babbler, messages, context=512)
    assert (after.text, after.prompt_tokens - after.reused_tokens) == (before.text, 1)
    assert session(babbler, [*chat("z" + LONG), *messages[1:]], context=512).reused_tokens == 0


def test_a_short_state_or_no_cache_leaves_no_file(babbler):
    session(babbler, "hi")
    session(babbler, cache=False)
    assert states() == []


def test_a_file_cut_or_altered_anywhere_is_a_logged_miss(any_babbler, caplog):
    caplog.set_level(logging.INFO, "fireside")
    expected = session(any_babbler).text
    [path] = states()
    whole = path.read_bytes()
    places = [0, 8, 12, *np.geomspace(16, len(whole) - 20, 14).astype(int), len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for spoiled in [
        *flipped,
        *(whole[:at] for at in places[::2]),
        whole + b"x",
        whole[:-999] + bytes(999),
    ]:
        path.write_bytes(spoiled)
        reply = session(any_babbler)
        assert (reply.text, reply.reused_tokens) == (expected, 0)
    for reason in ("too short", "wrong magic", "format version", "wrong size", "bad checksum"):
        assert reason in caplog.text
    assert "quick" not in caplog.text


def test_other_weights_under_the_same_name_size_and_time_are_a_miss(tmp_path):
    path = tiny_models.write_random(tmp_path / "m.gguf", "attention", seed=1)
    session(path)
    [first], before = states(), path.stat()
    tiny_models.write_random(path, "attention", seed=2)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    right = session(path)
    assert right.reused_tokens == 0
    [second] = set(states()) - {first}
    shutil.copy(first, second)  # Another model's file, under this model's name.
    assert (session(path).text, right.reused_tokens) == (right.text, 0)


@pytest.mark.parametrize("engine", [{"flash_attn": "on"}, {"cache_type": "q8_0"}])
def test_other_engine_settings_are_a_miss_and_have_states_of_their_own(babbler, engine):
    session(babbler)
    assert session(babbler, **engine).reused_tokens == 0
    assert session(babbler, **engine).reused_tokens > 0
    assert session(babbler).reused_tokens > 0


def test_a_state_that_the_engine_refuses_is_a_miss(babbler, monkeypatch):
    state = Sequence.state
    monkeypatch.setattr(Sequence, "state", lambda sequence: state(sequence)[:-100])
    first, second = session(babbler), session(babbler)
    assert (second.text, second.reused_tokens) == (first.text, 0)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_stops_nothing_and_leaves_nothing(babbler, monkeypatch, code):
    def fail(file, *_arguments):
        file.write(b"half")
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(prompt_cache, "write_snapshot", fail)
    assert session(babbler).text == session(babbler, cache=False).text
    assert list(CacheFolder().path.iterdir()) == []


def test_a_cache_folder_that_cannot_be_made_stops_nothing(babbler, home):
    home.mkdir()
    (home / "cache").touch()
    assert session(babbler).text == session(babbler, cache=False).text


def command(path, prompt):
    return [
        "run",
        path,
        prompt,
        "--json",
        "--temperature",
        "0",
        "--max-tokens",
        "24",
        "--threads",
        "1",
    ]


def test_a_kill_during_the_write_leaves_no_state(babbler):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_WRITING, *command(babbler, LONG)], capture_output=True
    )
    [leftover] = CacheFolder().path.iterdir()
    assert (killed.returncode, states()) == (9, [])
    os.utime(leftover, (0, 0))
    assert session(babbler).text == session(babbler, cache=False).text
    assert not leftover.exists()


def test_processes_share_the_folder(babbler):
    prompts = [LONG, LONG, LONG + "more", LONG + "most"]
    for _ in "12":
        launch = [
            [sys.executable, "-m", "fireside_gui", *command(babbler, each)] for each in prompts
        ]
        running = [subprocess.Popen(each, stdout=subprocess.PIPE) for each in launch]
        replies = [json.loads(each.communicate()[0]) for each in running]
        assert [each["text"] for each in replies] == [
            session(babbler, each, cache=False).text for each in prompts
        ]
    assert all(each["reused_tokens"] for each in replies)


def test_a_script_that_never_closes_its_model_still_saves(scripted):
    script = "import sys, fireside; (model := fireside.load(sys.argv[1])).reply(300 * str(1))"
    subprocess.run([sys.executable, "-c", script, scripted("Hello")], check=True)
    assert len(states()) == 1


def test_a_slow_disk_delays_no_token(load, babbler, monkeypatch, cleanup):
    model, disk = load(babbler), threading.Event()
    cleanup.callback(disk.set)
    monkeypatch.setattr(prompt_cache, "write_snapshot", lambda *_arguments: disk.wait())
    first = model.reply(LONG, sampling=greedy())
    model.reply("another chat", sampling=greedy())
    again = model.reply(LONG, sampling=greedy())
    assert (again.text, again.prompt_tokens - again.reused_tokens) == (first.text, 1)


def test_restoring_reports_progress_and_can_be_stopped(load, babbler):
    expected = session(babbler).text
    model, cancel = load(babbler), Cancel()
    for event in model.stream(LONG, cancel=cancel):
        if isinstance(event, Progress):
            assert event.stage == "restore"
            cancel.set()
    assert event.finish == "cancelled"
    assert model.reply(LONG, sampling=greedy()).text == expected


def test_the_least_recently_used_state_goes_first(babbler):
    for age, opening in enumerate("ab"):
        session(babbler, opening + LONG)
        os.utime(max(states(), key=os.path.getmtime), (age, age))
    session(babbler, "a" + LONG)
    CacheFolder().set_cap(round(CacheFolder().size() * 1.2))
    session(babbler, "c" + LONG)
    assert len(states()) == 2
    assert session(babbler, "a" + LONG).reused_tokens > 0
    assert session(babbler, "b" + LONG).reused_tokens == 0


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_states_are_private(babbler):
    session(babbler)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (CacheFolder().path, *states())] == [
        0o700,
        0o600,
    ]


def test_a_document_serves_another_question(any_babbler):
    session(any_babbler, LONG * 2 + "who")
    assert session(any_babbler, LONG * 2 + "why not").reused_tokens > len(LONG) * 2 - 128


def test_a_state_over_the_cap_costs_no_other(babblers):
    session(babblers["recurrent"], "a" * 256, sampling=greedy(1))
    before = states()
    CacheFolder().set_cap(CacheFolder().size() + 100)
    session(babblers["recurrent"], LONG * 2, system=LONG)
    assert states() == before
