"""The flag that stops work."""

from fireside.values.errors import CancelledError


class Cancel:
    """Stops a load, a download or a reply. Any thread or signal handler may set it."""

    def __init__(self) -> None:
        # A C string, empty until set, which the engine reads in mid-batch without the GIL.
        self._flag = bytearray(2)

    def set(self) -> None:
        """Ask the work to stop as soon as it can."""
        self._flag[0] = 1

    def is_set(self) -> bool:
        """Return whether `set` has been called."""
        return bool(self._flag[0])


def raise_if_set(cancel: Cancel) -> None:
    if cancel.is_set():
        raise CancelledError


def c_string(cancel: Cancel) -> bytearray:
    """Return the live bytes behind the flag, for the native layer."""
    return cancel._flag
