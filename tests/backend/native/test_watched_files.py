import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from fireside.files import journal
from fireside.native.watched_files import WatchedFiles
from fireside.values.errors import ModelChangedError
from fireside_gui.state.failures import describe_crash

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows locks a model that is in use")
SIZE = 16 << 20  # Too large to be sampled whole.
READ_PAST_THE_END = """
import mmap, os, sys, threading, numpy
from pathlib import Path
from fireside.files import journal
from fireside.native.watched_files import WatchedFiles
watched, mapped, who = sys.argv[1:]
if who == "window":
    journal.begin()
files = WatchedFiles([Path(watched)])
with open(mapped, "rb") as file:
    weights = numpy.frombuffer(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ), "u1")
os.truncate(mapped, 0)
for _ in range(4):
    threading.Thread(target=weights.sum).start()
"""


@pytest.fixture
def shards(tmp_path):
    paths = [tmp_path / "first.gguf", tmp_path / "second.gguf"]
    for path in paths:
        path.write_bytes(bytes(SIZE))
    return paths


@pytest.fixture
def watched(shards, cleanup):
    files = cleanup.enter_context(closing(WatchedFiles(shards)))
    time.sleep(0.02)  # A file's times advance in ticks.
    return files


def write_at(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def other_file(path):
    (other := path.with_name("other")).write_bytes(b"\x01" * SIZE)
    return other


def overwrite_and_restore_times(path):
    before = path.stat()
    shutil.copyfile(other_file(path), path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda path: os.truncate(path, SIZE - 1),
        lambda path: shutil.copyfile(other_file(path), path),
        lambda path: write_at(path, 20_000, b"between two samples"),
        overwrite_and_restore_times,
    ],
)
def test_a_changed_shard_is_named_from_then_on(watched, shards, change):
    watched.check()
    change(shards[1])
    for _ in range(2):
        with pytest.raises(ModelChangedError, match=r"second\.gguf was changed"):
            watched.check()


@pytest.mark.parametrize(
    "change",
    [
        os.unlink,
        os.utime,
        lambda path: os.utime(path, (1, 2)),
        lambda path: path.chmod(0o600),
        lambda path: path.rename(path.with_name("moved")),
        lambda path: other_file(path).replace(path),
    ],
)
def test_what_leaves_the_weights_intact_passes_and_the_watch_goes_on(watched, shards, change):
    with shards[0].open("r+b") as file:
        change(shards[0])
        watched.check()
        file.truncate(5)
    with pytest.raises(ModelChangedError):
        watched.check()


@pytest.mark.parametrize("change", [os.unlink, lambda path: other_file(path).replace(path)])
def test_a_path_that_has_lost_its_file_must_not_be_opened_again(watched, shards, change):
    assert watched.are_at_their_paths()
    change(shards[1])
    assert not watched.are_at_their_paths()


def read_past_the_end(watched, mapped, who):
    command = [sys.executable, "-c", READ_PAST_THE_END, watched, mapped, who]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_a_bus_error_ends_a_command_with_one_message(shards):
    result = read_past_the_end(shards[0], shards[0], "command")
    assert result.returncode == 1
    assert result.stderr.strip() == f"fireside: {ModelChangedError(shards[0])}"


def test_a_bus_error_is_explained_in_the_windows_crash_report(shards):
    assert read_past_the_end(shards[0], shards[0], "window").returncode == -signal.SIGBUS
    assert "first.gguf was changed" in describe_crash(journal.note_death(-signal.SIGBUS, 0))


def test_another_files_bus_error_is_not_blamed_on_the_model(shards):
    result = read_past_the_end(shards[0], shards[1], "command")
    assert (result.returncode, result.stderr) == (-signal.SIGBUS, "")
