"""The helper processes in which files are read."""

from collections.abc import Iterator
from contextlib import contextmanager

from fireside.process.helper import HelperProcess, Limits
from fireside.values.errors import InputError

_LIMITS = Limits(seconds=60, memory=2_000_000_000, idle_seconds=30)
# At the lowest priority, the helper gets little time while a reply is being written.
_BACKGROUND_LIMITS = Limits(seconds=300, memory=2_000_000_000, idle_seconds=30, priority="low")


class _HelperError(InputError):
    """The helper has died or met a fault. The message does not name the file yet."""


def new_helper(*, is_background: bool = False) -> HelperProcess:
    limits = _BACKGROUND_LIMITS if is_background else _LIMITS
    return HelperProcess("fireside.readers.sandboxed", _HelperError, limits)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the file's name into the error for a helper that has died."""
    try:
        yield
    except _HelperError as error:
        raise InputError(f"{name} cannot be read, and may be damaged. {error}") from error
