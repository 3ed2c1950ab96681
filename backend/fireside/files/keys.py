"""Access keys. They go in the system's keyring; with none, they last until Fireside ends."""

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
    """Return a key as pasted, without the space around it. A bad one must not be quoted."""
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("The key holds characters that no key has. Copy it again.")
    return key


def get(name: str) -> str:
    try:
        # Asking a keyring can raise a password prompt, so it is asked only for what it was given.
        if name not in _known and name in _names(_record().read()):
            import keyring

            _known[name] = keyring.get_password(_SERVICE, name) or ""
    except Exception as error:  # Each system's backend has errors of its own.
        _log.info("The keyring did not answer: %s", type(error).__name__)
    return _known.get(name, "")


def put(name: str, key: str) -> bool:
    """Return whether the key will still be there after a restart."""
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
    import keyring

    found = keyring.get_keyring()
    return str(found.name) if found.priority > 0 else "none, so keys are not kept"


def _names(data: Json) -> list[str]:
    names = data.get("names")
    return [each for each in names if isinstance(each, str)] if isinstance(names, list) else []


def _record() -> Record:
    return Record(data_folder() / "keyring.json", _FORMAT_VERSION)
