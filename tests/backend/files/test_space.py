"""A disk that is really full: a 20 MB tmpfs, which any user can mount in a namespace of its own."""

import errno
import functools
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import fireside
from fireside.chats.backups import back_up, backups_of
from fireside.chats.database import database_path
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, draft_of
from fireside.chats.store import Store
from fireside.files.paths import cache_folder, data_folder
from fireside.files.record import Record
from fireside.files.space import evicting_when_full
from tests import tiny_models
from tests.fake_hub import FakeHub
from tests.helpers import greedy, save_chat

MB = 1 << 20
RESERVE = MB
UNSHARE = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
MOUNT = 'mount -t tmpfs -o size=20m small "$FIRESIDE_HOME"'
CALL = "import runpy, sys; runpy.run_path(sys.argv[1])[sys.argv[2]].scenario(sys.argv[3])"


def on_small_disk(scenario):
    """Run a test in a process whose data folder is the small disk. It gets a folder elsewhere."""

    def test(home, tmp_path):
        home.mkdir()
        if not shutil.which("unshare") or subprocess.run([*UNSHARE, MOUNT]).returncode:
            pytest.skip("needs Linux's user namespaces")
        call = [sys.executable, "-c", CALL, __file__, scenario.__name__, tmp_path]
        root = Path(__file__).parents[3]
        subprocess.run([*UNSHARE, f'{MOUNT} && exec "$@"', "-", *call], check=True, cwd=root)

    test.scenario = lambda elsewhere: scenario(Path(elsewhere))
    return test


def add_states(names, size=MB):
    """The first is the least recently used."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    for used, name in enumerate(names):
        (path := cache_folder() / f"{name}.state").write_bytes(bytes(size))
        os.utime(path, (used, used))


def states():
    return "".join(sorted(each.stem if len(each.stem) == 1 else "+" for each in cached()))


def cached():
    return list(cache_folder().iterdir())


def free():
    return shutil.disk_usage(data_folder()).free


def fill(leaving=0):
    with (data_folder() / "another program's").open("ab") as file:
        file.write(bytes(free() - leaving))


def session(model, *messages):
    with fireside.load(model, engine=fireside.Engine(threads=1)) as loaded:
        return loaded.reply([fireside.Message("user", "x" * 1500), *messages], sampling=greedy(4))


@on_small_disk
def test_a_new_state_evicts_the_least_recently_used_and_leaves_room(elsewhere):
    model = tiny_models.write_random(elsewhere / "m.gguf", "attention")  # Its state takes 0.8 MB.
    add_states("cadb")
    fill()
    session(model)
    assert (states(), free() >= RESERVE) == ("+bd", True)
    assert session(model).reused_tokens > 1500


@on_small_disk
def test_a_state_that_is_superseded_goes_before_any_other(elsewhere):
    model = tiny_models.write_random(elsewhere / "m.gguf", "attention")
    first = session(model)
    [earlier] = cached()
    add_states("ab")
    fill(leaving=RESERVE + MB // 4)
    session(model, fireside.Message("assistant", first.text), fireside.Message("user", "y" * 99))
    assert (states(), earlier.exists()) == ("+ab", False)


@on_small_disk
def test_a_state_that_would_fill_the_disk_is_not_saved_and_evicts_nothing(elsewhere):
    add_states("a", size=MB // 8)
    fill(leaving=MB)
    session(tiny_models.write_random(elsewhere / "m.gguf", "attention"))
    assert states() == "a"


@on_small_disk
def test_states_give_way_to_chats_backups_and_settings(elsewhere):
    add_states("abcde")
    fill()
    with closing(Store(database_path())) as store:
        assert (store.error, states()) == (None, "bcde")
        fill()
        chat, draft = ChatRecord(), draft_of("word " * 50_000)
        store.save([lambda writer: writer.set_draft(chat, draft, EMPTY_DRAFT)])
        assert (store.error, store.has_unsaved, states()) == (None, False, "cde")
        save_chat("Kept", "hi")
        fill()
        back_up(database_path())
        assert (len(backups_of(database_path())), states()) == (1, "de")
        fill()
        (record := Record(data_folder() / "settings.json", 1)).update(lambda it: it.update(a=1))
        assert (record.read()["a"], states()) == (1, "e")


@on_small_disk
def test_states_give_way_to_a_download_if_that_is_enough(elsewhere):
    with closing(FakeHub()) as hub:
        os.environ["HF_ENDPOINT"] = hub.url
        hub.repositories["a/huge"] = {"m-Q8_0.gguf": bytes(9 * MB)}
        hub.repositories["a/small"] = {"m-Q8_0.gguf": bytes(3 * MB // 2)}
        add_states("abcdef")
        fill(leaving=MB // 4)
        with pytest.raises(fireside.FiresideError, match="The disk is too full"):
            fireside.pull("a/huge")
        assert states() == "abcdef"
        fireside.pull("a/small")
        assert states() == "cdef"


@on_small_disk
def test_a_download_goes_on_if_the_disk_fills_meanwhile(elsewhere):
    with closing(FakeHub()) as hub:
        os.environ["HF_ENDPOINT"] = hub.url
        content = os.urandom(5 * MB // 2)
        hub.repositories["a/b"] = {"m-Q8_0.gguf": content}
        add_states("abcdef")
        fill_once = functools.cache(fill)
        path = fireside.pull("a/b", progress=lambda _: fill_once())
        assert (path.read_bytes() == content, states()) == (True, "def")


@on_small_disk
def test_states_stay_when_another_disk_is_full(elsewhere):
    def write():
        raise OSError(errno.ENOSPC, "No space left on device")

    add_states("a")
    with pytest.raises(OSError, match="No space"):
        evicting_when_full(elsewhere, write)
    assert states() == "a"


def test_a_used_up_quota_evicts_and_a_read_only_disk_does_not(home):
    def write(code):
        if len(cached()) > 2:
            raise OSError(code, os.strerror(code))

    add_states("abcd", size=1)
    with pytest.raises(OSError, match="Read-only"):
        evicting_when_full(home, lambda: write(errno.EROFS))
    assert states() == "abcd"
    evicting_when_full(home, lambda: write(errno.EDQUOT))
    assert states() == "d"
