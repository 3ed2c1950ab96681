"""API keys and tokens, kept in the system's keyring or, without one, until Fireside exits."""

import logging

from fireside.files.paths import data_folder
from fireside.files.record import Json, Record
from fireside.values.errors import InputError, StorageError

NO_KEYRING = "This system offers no keyring, so the key is kept only until you quit."
_SERVICE = "Fireside"
_FORMAT_VERSION = 1
_known: dict[str, str] = {}
_log = logging.getLogger(__name__)


def checked(key: str) -> str:
    """Return a pasted key without surrounding space. The error for a bad one never quotes it."""
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("The key holds characters that no key has. Copy it again.")
    return key


def get(name: str) -> str:
    """Return the key stored under `name`, or an empty string."""
    try:
        # Reading a keyring can open a password prompt, so look up only keys that we stored.
        if name not in _known and name in _names(_record().read()):
            import keyring

            _known[name] = keyring.get_password(_SERVICE, name) or ""
    except Exception as error:  # Each system's backend has errors of its own.
        _log.info("The keyring did not answer: %s", type(error).__name__)
    return _known.get(name, "")


def put(name: str, key: str) -> bool:
    """Store a key. Return whether it reached the keyring, and so will survive a restart."""
    import keyring

    _known[name] = key = checked(key)
    try:
        keyring.set_password(_SERVICE, name, key)
        _record().update(lambda data: data.update(names=sorted({*_names(data), name})))
    except Exception as error:
        _log.info("The keyring took no key: %s", type(error).__name__)
        return False
    return True


def forget(name: str) -> None:
    """Remove a key from memory and from the keyring."""
    _known.pop(name, None)
    if name in _names(_record().read()):
        import keyring

        _record().update(lambda data: data.update(names=sorted({*_names(data)} - {name})))
        try:
            keyring.delete_password(_SERVICE, name)
        except Exception as error:
            raise StorageError(
                f"The key for {name} could not be taken from the keyring."
            ) from error


def backend() -> str:
    """Return the name of the system's keyring, for `fireside doctor`."""
    import keyring

    found = keyring.get_keyring()
    return str(found.name) if found.priority > 0 else "none, so keys are not kept"


def _names(data: Json) -> list[str]:
    names = data.get("names")
    return [each for each in names if isinstance(each, str)] if isinstance(names, list) else []


def _record() -> Record:
    return Record(data_folder() / "keyring.json", _FORMAT_VERSION)
