"""What is known of the GPU's driver from earlier runs: its last trial, and any crash in use."""

from contextlib import suppress

from fireside.files.paths import data_folder
from fireside.files.record import Json, Record
from fireside.values.errors import StorageError
from fireside.values.version import VERSION

_FORMAT_VERSION = 1


def crash() -> str:
    """Return the name of the GPU with which this version of Fireside crashed, if any."""
    known = _read()
    return str(known.get("crashed_with", "")) if known.get("crashed_in") == VERSION else ""


def note_crash(gpu: str) -> None:
    _write(crashed_with=gpu, crashed_in=VERSION)


def trial(conditions: str) -> str | None:
    """Return how the driver failed under these conditions: "" if it did not, `None` if untried."""
    known = _read()
    return str(known.get("failure", "")) if known.get("conditions") == conditions else None


def note_trial(conditions: str, failure: str) -> None:
    _write(conditions=conditions, failure=failure)


def has_failure() -> bool:
    return bool(crash() or _read().get("failure"))


def forget() -> None:
    _write(crashed_with="", conditions="", failure="")


def _record() -> Record:
    return Record(data_folder() / "gpu.json", _FORMAT_VERSION)


# The engine must start even if this file is damaged or cannot be written.
def _read() -> Json:
    with suppress(StorageError):
        return _record().read()
    return {}


def _write(**facts: str) -> None:
    with suppress(StorageError):
        _record().update(lambda known: known.update(facts))
