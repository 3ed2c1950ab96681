import errno
import time
from pathlib import Path

import pytest

from fireside.files.disk import replacing


@pytest.fixture
def refuse_renames(monkeypatch):
    """Fail some renames as Windows would, and return the pauses that are made."""

    def refuse(times, winerror):
        def replace(source, target):
            if len(pauses) < times:
                error = PermissionError(errno.EACCES, "The file is being used by another process")
                error.winerror = winerror
                raise error
            return real_replace(source, target)

        pauses, real_replace = [], Path.replace
        monkeypatch.setattr(Path, "replace", replace)
        monkeypatch.setattr(time, "sleep", pauses.append)
        return pauses

    return refuse


@pytest.mark.parametrize("winerror", [5, 32])
def test_a_rename_waits_for_a_scanner_to_let_go(home, refuse_renames, winerror):
    refuse_renames(3, winerror)
    with replacing(home / "a") as file:
        file.write(b"new")
    assert [each.read_bytes() for each in home.iterdir()] == [b"new"]


@pytest.mark.parametrize(("winerror", "seconds"), [(32, 2), (None, 0)])
def test_a_rename_that_keeps_failing_gives_up(home, refuse_renames, winerror, seconds):
    pauses = refuse_renames(99, winerror)
    with pytest.raises(PermissionError), replacing(home / "a"):
        pass
    assert (round(sum(pauses)), list(home.iterdir())) == (seconds, [])
