"""Real launches: crashes, signals, and a second launch."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from unittest import mock

import psutil
import pytest

from fireside.files import journal
from fireside.files.journal import Crash
from fireside.values.errors import FiresideError
from fireside_gui import instance
from fireside_gui.instance import Instance, LaunchRequest
from fireside_gui.state.failures import describe_crash
from tests.fake_remote import FakeRemote, calling
from tests.gui.conftest import User
from tests.gui.launch import Launch
from tests.gui.puppet.sitecustomize import DRAFT
from tests.gui.test_remote import connect
from tests.gui.tool_user import note
from tests.helpers import save_chat

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these crashes are POSIX signals")
CAUSES = {
    "abort": "The engine gave up: ggml.c:7: GGML_ASSERT(sound) failed.",
    "segfault": "segmentation fault",
    "kill": "lack of memory",
}
ACTIVITIES = {"load": "loading", "restore": "restoring what", "reply": "writing a reply with"}


@pytest.fixture
def launch(tmp_path_factory, cleanup):
    def start(plays, *arguments, death="kill", **options):
        tally = tmp_path_factory.mktemp("launch") / "tally"
        process = Launch(tally, plays, arguments, death, **options)
        cleanup.callback(process.end)
        return process

    return start


@pytest.mark.parametrize("death", CAUSES)
@pytest.mark.parametrize("moment", ACTIVITIES)
def test_gpt4all_1268_2810_a_crash_comes_back_with_nothing_lost(
    launch, babbler, home, moment, death
):
    process = launch(f"{moment} look", babbler, death=death)
    before, after = process.reports()
    assert process.returncode == 0
    assert after["pid"] != before["pid"]
    assert (after["draft"], after["texts"][0]) == (DRAFT, before["texts"][0])
    assert after["texts"][1].startswith(before["texts"][1])
    assert f"while {ACTIVITIES[moment]} {babbler.name}" in after["alerts"]
    assert CAUSES[death] in after["alerts"]
    assert not after["model"]
    assert "secret" not in (home / "crash.log").read_text()
    if moment == "restore":
        assert not list((home / "cache").glob("*.state"))


def test_an_interrupted_reply_continues_with_one_click(launch, babbler):
    _, back, later = launch("reply carry_on", babbler).reports()
    assert "Interrupted" in back["transcript"]
    assert "Continue" in back["transcript"]
    assert later["texts"][1].startswith(back["texts"][1])
    assert len(later["texts"][1]) == len(back["texts"][1]) + 20


@pytest.fixture
def remote_in_use(start):
    with closing(FakeRemote()) as remote:
        connect(start(), remote.host).window.close()
        yield remote


def test_a_call_that_may_have_run_is_run_again_only_on_request(launch, remote_in_use):
    remote_in_use.scripts = [calling(note("a"), note("b"))]
    back, later = launch("die_in_a_tool rest_and_run_again").reports()
    assert "this call may have run." in back["transcript"]
    assert (back["notes"], later["notes"]) == ("a\n", "a\na\n")
    assert later["texts"][2:] == ["Noted."]
    assert len(remote_in_use.bodies) == 1


def test_a_call_that_was_on_screen_outlasts_a_kill_as_cut(launch, remote_in_use, home):
    remote_in_use.scripts = [calling(("note", '{"text": "half a thought'), finish=...)]
    [back] = launch("die_in_a_call look").reports()
    assert '"text": "half a thought\nNot run · It was cut short.' in back["transcript"]
    assert not (home / "notes").exists()


def test_a_second_crash_in_a_row_is_shown_in_the_window(launch, babbler):
    process = launch("load look_and_die look", babbler, death="segfault")
    _, first, second = process.reports()
    assert "in a row" not in first["alerts"]
    assert "(a segmentation fault). That makes 2 times in a row." in second["alerts"]
    assert (second["draft"], process.returncode) == (DRAFT, 0)


def test_restarts_never_loop_and_the_model_that_crashed_stays_unloaded(launch, babbler):
    process = launch("load look_and_die look_and_die Close look", babbler, death="segfault")
    *windows, last = process.reports()
    assert (len(windows), process.returncode) == (3, 128 + signal.SIGSEGV)
    assert "(a segmentation fault). That makes 3 times in a row." in last["dialog"]
    [next_day] = launch("look").reports()
    assert ("segmentation fault" in next_day["alerts"], next_day["model"]) == (True, None)
    [day_after] = launch("look").reports()
    assert (day_after["alerts"], day_after["model"]) == ("", None)


def test_after_a_third_crash_the_user_gets_the_window_back_on_a_new_chat(launch, babbler):
    process = launch("load look_and_die look_and_die Open look", babbler, death="segfault")
    *_, third, asked, reopened = process.reports()
    assert (third["draft"], reopened["texts"], process.returncode) == (DRAFT, [], 0)
    assert reopened["alerts"] == asked["dialog"]


@pytest.mark.parametrize(
    ("name", "target", "status"),
    [
        ("SIGINT", "group", 130),
        ("SIGTERM", "group", 0),
        ("SIGHUP", "group", 0),
        ("SIGTERM", "launcher", 0),
        ("SIGTERM", "window", 0),
    ],
)
def test_ctrl_c_and_logging_out_end_it(launch, home, name, target, status):
    process = launch("stay look")
    targets = {
        "window": process.next_report()["pid"],
        "launcher": process.pid,
        "group": -process.pid,
    }
    os.kill(targets[target], getattr(signal, name))
    assert (process.reports(), process.returncode) == ([], status)
    assert not list(home.glob("*.log"))


def test_a_crash_while_quitting_does_not_bring_it_back(launch):
    assert len(launch("die_while_closing look").reports()) == 1
    assert launch("look").reports()[0]["alerts"] == ""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's libraries")
def test_the_launcher_holds_neither_qt_nor_the_engine(launch, babbler):
    process = launch("stay", babbler)
    window = process.next_report()["pid"]
    mapped = [str(psutil.Process(pid).memory_maps()) for pid in (process.pid, window)]
    assert ["Qt6" in each for each in mapped] == [False, True]
    assert "libllama" not in mapped[0]


def test_the_mac_app_is_its_own_window_and_still_comes_back(launch, babbler, monkeypatch):
    monkeypatch.setenv("AS_MAC_APP", "1")
    process = launch("reply look_and_die look_and_die Open look", babbler, death="segfault")
    before, after, _, asked, reopened = process.reports()
    assert "3 times in a row" in asked["dialog"]
    assert reopened["alerts"] == asked["dialog"]
    assert (before["pid"], after["draft"]) == (process.pid, DRAFT)
    assert "segmentation fault" in after["alerts"]


@pytest.mark.parametrize("plays", ["look look", "look_and_die look"])
def test_the_mac_app_stays_away_after_quit_and_force_quit(launch, monkeypatch, plays):
    monkeypatch.setenv("AS_MAC_APP", "1")
    assert len(launch(plays, death="kill").reports()) == 1


def test_a_program_without_standard_streams_writes_to_a_file(home):
    code = "import sys; sys.stdout = sys.stderr = None; import fireside_gui.__main__"
    assert subprocess.run([sys.executable, "-c", code, "export", "nothing"]).returncode == 1
    assert (home / "output.log").read_text().startswith("fireside: ")


def test_a_second_launch_raises_the_window_and_hands_it_the_file(launch, scripted):
    model = scripted("Hi", name="zwölf Äpfel")
    first = launch("await_a_visit")
    first.next_report()
    second = launch("look", model.name, cwd=model.parent)
    assert (second.reports(), second.returncode) == ([], 0)
    [seen] = first.reports()
    assert (seen["model"], seen["minimized"]) == ("zwölf Äpfel", False)


def test_an_unexpected_error_is_shown_and_the_window_works_on(launch, babbler):
    stumbled, later = launch("stumble", babbler).reports()
    assert "KeyError" in stumbled["alerts"]
    assert "ZeroDivisionError" in stumbled["alerts"]
    assert ("KeyError" in stumbled["journal"], "secret" in stumbled["journal"]) == (True, False)
    assert len(later["texts"][1]) == 20


def test_a_launch_takes_over_from_a_window_that_was_closing(monkeypatch):
    with closing(Instance()) as first, closing(Instance()) as second:
        assert first.claim(LaunchRequest.of(None))
        monkeypatch.setattr(instance.time, "sleep", lambda _: first.close())
        assert second.claim(LaunchRequest.of(None))
        assert second.take_requests() == []


def test_a_window_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(instance, "_TIMEOUT_SECONDS", 0.1)
    with closing(Instance()) as first, closing(Instance()) as second:
        first.claim(LaunchRequest.of(None))
        with pytest.raises(FiresideError, match="does not answer"):
            second.claim(LaunchRequest.of(None))


@pytest.mark.parametrize(
    "left",
    [b'{"phase": "run", "model": "m.gguf", "doing": ""}\n', b"", b'\0\xff[1]\n7\n{"status": "x"}'],
)
def test_a_power_cut_while_idle_is_not_reported_as_a_crash(home, monkeypatch, left):
    monkeypatch.setattr(journal, "faulthandler", mock.Mock())
    home.mkdir()
    (home / "running.log").write_bytes(left)
    crash = journal.begin()
    journal.end()
    assert (crash, list(home.iterdir())) == (None, [])


def test_a_chat_that_crashed_the_start_is_not_opened_again(qtbot):
    record, _ = save_chat("Poison", "Hi")
    user = User(qtbot, None, Crash(phase="start", chat=record.id, status=-11))
    assert (user.texts, "Poison" in user.titles) == ([], True)
    assert "while starting" in user.alerts


def test_an_old_journal_is_not_blamed_for_a_later_failure(home):
    home.mkdir()
    (home / "running.log").write_text('{"began": 5, "phase": "run", "model": "m.gguf"}\n')
    assert journal.note_death(-6, launched=6) is None
    assert journal.note_death(-6, launched=4).model == "m.gguf"


def test_the_model_that_crashed_is_offered_until_a_model_has_loaded(
    qtbot, start, babbler, scripted
):
    user = User(qtbot, None, Crash(phase="run", model=str(babbler), status=-9))
    assert f"with {babbler.name} loaded" in user.alerts
    user.window.close()
    user = start()
    user.send("Hi")
    assert user.button("Load the model again")
    user.state.models.open(scripted("Hello"))
    assert (user.wait_for_model().alerts, user.state.models.suspect) == ("", None)


def test_a_long_draft_comes_back_at_its_height(start, babbler):
    user = start(babbler)
    user.window.resize(760, 600)  # Qt would shrink a restored window that is wider than the screen.
    user.qtbot.wait(1)
    box = user.window.composer.box
    line = box.fontMetrics().lineSpacing()
    one_line = box.height()
    box.insertPlainText("Many words in one paragraph. " * 8)
    user.wait(lambda: box.height() >= one_line + 2 * line)
    height, draft = box.height(), user.draft
    user.window.close()
    user = start()
    assert (user.draft, user.window.composer.box.height()) == (draft, height)


def test_windows_statuses_are_put_into_words():
    assert "segmentation fault" in describe_crash(Crash(status=0xC0000005))


@pytest.mark.parametrize(
    ("facts", "is_blamed"),
    [
        ({}, True),
        ({"status": 0xC0000005}, True),
        ({"fault": "ggml-vulkan.cpp:7: fatal error"}, True),
        ({"doing": "", "starting_gpu": True}, True),
        ({"fault": "llama-vocab.cpp:7: GGML_ASSERT(id) failed"}, False),
        ({"status": -9}, False),
        ({"doing": ""}, False),
        ({"restoring": True}, False),
        ({"gpu": ""}, False),
    ],
)
def test_the_gpu_is_blamed_only_for_a_fault_with_no_other_cause(facts, is_blamed):
    crash = Crash(**{"gpu": "Radeon", "doing": "reply", "status": -11} | facts)
    assert ("now run on the CPU" in describe_crash(crash)) == is_blamed
