import errno
import os

import pytest

from fireside import FiresideError
from fireside.files.record import Record


@pytest.fixture
def record(home):
    home.mkdir()
    return Record(home / "r.json", 1)


def test_an_update_keeps_what_another_process_wrote(record):
    record.update(lambda data: data.update(a=1))
    Record(record.path, 1).update(lambda data: data.update(b=2))
    assert record.read() == {"version": 1, "a": 1, "b": 2}


@pytest.mark.parametrize("content", [b"", b'{"version": 1, "a"', b"[]", b"\0" * 99])
def test_a_damaged_file_is_kept_aside_and_named(record, content):
    record.path.write_bytes(content)
    with pytest.raises(FiresideError, match=r"kept as .*r\.json\.damaged"):
        record.read()
    assert [each.read_bytes() for each in record.path.parent.glob("*damaged*")] == [content]
    assert record.read() == {}


def test_a_newer_file_is_left_untouched(record):
    record.path.write_text('{"version": 2}')
    with pytest.raises(FiresideError, match="newer Fireside"):
        record.update(lambda data: data.update(a=1))
    assert record.path.read_text() == '{"version": 2}'


def test_a_full_disk_is_named_and_keeps_the_old_file(record, monkeypatch):
    def fail(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    record.update(lambda data: data.update(a=1))
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(FiresideError, match="the disk is full"):
        record.update(lambda data: data.update(a=2))
    assert record.read()["a"] == 1
    assert not list(record.path.parent.glob("*.tmp"))
