import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from fireside import FiresideError
from fireside.chats import backups, schema
from fireside.chats.database import Database, database_path
from fireside.chats.export import export_all
from fireside.chats.reader import ChatReader
from fireside.chats.store import Store
from fireside.chats.upgrade import copy_path
from tests.released.files import FROZEN, frozen_text

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs fork and resource limits")

# For each step of an upgrade in turn: copy the database, and upgrade the copy in a child process
# that is killed at that step. A step is a line of Python, or 40 instructions inside a statement.
KILL_AT_EVERY_STEP = """
import itertools, os, shutil, signal, sqlite3, sys
from pathlib import Path
from fireside.chats.database import Database

def upgrade(path, last_step):
    steps, real_connect = itertools.count(), sqlite3.connect
    def step():
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)
    def trace(frame, event, argument):
        if frame.f_code.co_filename.endswith(("upgrade.py", "schema.py")):
            step()
            return trace
    def connect(*arguments, **options):
        connection = real_connect(*arguments, **options)
        connection.execute("PRAGMA cache_size = 1")  # Uncommitted pages then reach the disk.
        connection.set_progress_handler(step, 40)
        return connection
    sqlite3.connect = connect
    sys.settrace(trace)
    Database(path).close()

for number in itertools.count():
    (folder := Path(sys.argv[2], str(number))).mkdir(parents=True)
    path = Path(shutil.copy(sys.argv[1], folder))
    if not (child := os.fork()):
        upgrade(path, number)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        sys.exit(status)
"""
OPEN = """
import sys
from pathlib import Path
from fireside import FiresideError
from fireside.chats.database import Database
{}
try:
    Database(Path(sys.argv[1])).close()
except FiresideError as error:
    print(error)
"""


@pytest.fixture
def old(home):
    home.mkdir()
    return Path(shutil.copy(FROZEN / "home" / "chats.db", database_path()))


def dump(path):
    with closing(sqlite3.connect(path)) as raw:
        tables = [name for (name,) in raw.execute("SELECT name FROM sqlite_master WHERE rootpage")]
        names = {name for (name,) in raw.execute("SELECT tbl_name FROM sqlite_master")}
        rows = {it: raw.execute(f"SELECT * FROM {it}").fetchall() for it in tables if it in names}
        return raw.execute("PRAGMA user_version").fetchone()[0], rows


def alter(path, statement, *values):
    with closing(sqlite3.connect(path)) as raw, raw:
        raw.execute(statement, values)


def exported(path):
    with closing(Database(path)) as database:
        return "".join(export_all(ChatReader(database), pytest.fail))


def open_in_child(path, preparation):
    command = [sys.executable, "-c", OPEN.format(preparation), path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_attachments_are_stored_once_and_the_copy_goes(old):
    with closing(Database(old)) as database:
        counts = [database.value(f"SELECT count(*) FROM {it}") for it in ("parts", "blobs")]
        assert Path(f"{old}-wal").stat().st_size == 0
    assert (counts, list(old.parent.iterdir())) == ([6, 2], [old])


@posix_only
def test_a_kill_at_any_step_loses_nothing(old, tmp_path):
    subprocess.run([sys.executable, "-c", KILL_AT_EVERY_STEP, old, tmp_path / "kills"], check=True)
    before, expected, seen = dump(old), exported(old), set()
    after = dump(old)
    for folder in (tmp_path / "kills").iterdir():
        path = folder / old.name
        found, has_copy = dump(path), copy_path(path).exists()
        assert found in (before, after)
        assert not has_copy or dump(copy_path(path)) == before
        seen.add((found[0], has_copy))
        assert (exported(path), list(folder.iterdir())) == (expected, [path])
    assert seen == {(1, False), (1, True), (after[0], True), (after[0], False)}


def test_a_failed_migration_changes_nothing_and_keeps_the_copy(old, monkeypatch):
    before, failing = dump(old), lambda connection: connection.execute("DROP TABLE absent")
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, failing))
    with pytest.raises(FiresideError, match="could not be upgraded"):
        Database(old)
    assert dump(old) == dump(copy_path(old)) == before


def test_the_copy_outlives_the_loss_of_its_database(old):
    before = dump(old)
    old.replace(copy_path(old))
    Database(old).close()
    assert [dump(each) for each in old.parent.glob("backups/before-upgrade-*.db")] == [before]


def test_without_room_the_chats_are_shown_and_the_upgrade_waits(old, monkeypatch):
    before, usage = dump(old), shutil.disk_usage(old)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=100_000))
        store = Store(old)
    with closing(store):
        assert "are unchanged. The disk is too full" in str(store.error)
        assert "".join(export_all(store.reader, pytest.fail)) == frozen_text("export.json")
        chat = store.reader.listing()[0].id
        store.save([lambda writer: writer.rename(chat, "Meanwhile")])
        assert dump(old) == before
        store.flush()
        assert (store.error, store.reader.chat(chat).title) == (None, "Meanwhile")


@posix_only
@pytest.mark.parametrize("limit", [0, 500_000, 1_500_000], ids=["opening", "copying", "migrating"])
def test_a_write_that_fails_midway_loses_nothing(old, limit):
    large = json.dumps([{"name": "large", "text": "x" * 1_000_000}])
    alter(old, "UPDATE messages SET attachments = ? WHERE text = 'Deleted'", large)
    before = dump(old)
    preparation = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    assert "chat database" in open_in_child(old, preparation)
    assert copy_path(old).exists() == (limit > 1_000_000)
    assert (dump(old), exported(old)) == (before, frozen_text("export.json"))


@posix_only
def test_a_read_only_folder_is_named_as_the_cause(old):
    before = old.read_bytes()
    old.parent.chmod(0o555)
    # Permissions do not bind root. A relative path needs no access to the folders above.
    as_user = (
        "import os; os.chdir(Path(sys.argv[1]).parent); sys.argv[1] = 'chats.db'\n"
        "if not os.getuid(): os.setuid(65534)"
    )
    message = open_in_child(old, as_user)
    old.parent.chmod(0o755)
    assert ("read-only" in message, old.read_bytes()) == (True, before), message


def test_processes_that_start_together_upgrade_once(old):
    command = [sys.executable, "-c", OPEN.format("print(flush=True); input()"), old]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    children = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for each in children:
        each.stdout.readline()
    for each in children:
        each.stdin.write(b"\n")
    assert [each.communicate()[0] for each in children] == [b""] * 3
    assert exported(old) == frozen_text("export.json")


@pytest.mark.parametrize("damage", [b"[3]", b"\xff{", b'[{"name": "a", "text": 1}]'])
def test_unreadable_attachments_are_kept_and_cost_only_their_chat(old, damage):
    alter(old, "UPDATE messages SET attachments = CAST(? AS TEXT) WHERE text = 'Go on'", damage)
    warnings = []
    with closing(Database(old)) as database:
        chats = json.loads("".join(export_all(ChatReader(database), warnings.append)))["chats"]
        assert database.value("SELECT 1 FROM blobs WHERE bytes = ?", damage)
    assert (len(chats), "“Interrupted” is damaged" in warnings[0]) == (3, True)


def test_chats_are_recovered_from_a_file_too_damaged_to_upgrade(old):
    alter(old, "UPDATE messages SET text = ? WHERE text = 'Go on'", "word " * 20_000)
    data = old.read_bytes()
    old.write_bytes(data[:-60_000] + bytes(20_000) + data[-40_000:])
    assert backups.is_unreadable(old)
    assert backups.recover(backups.set_aside(old), old) == 3
    whole = [
        it for it in json.loads(frozen_text("export.json"))["chats"] if it["title"] != "Interrupted"
    ]
    assert json.loads(exported(old))["chats"] == whole
