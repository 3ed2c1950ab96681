"""The flag that stops work."""

from fireside.values.errors import CancelledError


class Cancel:
    """Stops a load, a download or a reply. Any thread or signal handler may set it."""

    _linked: "Cancel | None" = None

    def __init__(self) -> None:
        # A C string, empty until set, which the engine reads in mid-batch without the GIL.
        self._flag = bytearray(2)

    def set(self) -> None:
        """Ask the work to stop as soon as it can."""
        self._flag[0] = 1
        if linked := self._linked:
            linked.set()

    def is_set(self) -> bool:
        """Return whether `set` has been called."""
        return bool(self._flag[0])


def raise_if_set(cancel: Cancel) -> None:
    if cancel.is_set():
        raise CancelledError


def link(cancels: list[Cancel], to: Cancel) -> None:
    """From now on, setting any of `cancels` sets `to`, in place of the flag linked before.

    The engine can watch only one flag, while any of several turns may abort a batch.
    """
    for each in cancels:
        each._linked = to
        if each.is_set():
            to.set()


def c_string(cancel: Cancel) -> bytearray:
    """Return the live bytes behind the flag, for the native layer."""
    return cancel._flag
