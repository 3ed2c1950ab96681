"""Telling the user of a crash, and of an error that nothing else has caught."""

import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal

from fireside.files import journal
from fireside.files.journal import Crash
from fireside.values.errors import FiresideError, for_user
from fireside_gui.state.alerts import Alert, Alerts

_DOING = {
    "load": "loading {}",
    "restore": "restoring what {} had read",
    "reply": "writing a reply with {}",
    "read": "reading with {}",
    "save": "saving what {} had read",
}
_BAD_ACCESS = "It used memory that was not its own (a segmentation fault)."
_ABORTED = "It met a fault that it could not recover from."
_BAD_INSTRUCTION = "It used an instruction that this processor lacks."
_GPU_SET_ASIDE = "The GPU’s driver may be the cause, so models now run on the CPU."
_CAUSES = {
    "SIGKILL": "It was killed, most likely for lack of memory: try a smaller model or context.",
    "SIGSEGV": _BAD_ACCESS,
    "SIGBUS": "A file that it was using was changed, or its drive was removed.",
    "SIGABRT": _ABORTED,
    "SIGILL": _BAD_INSTRUCTION,
    "0xc0000005": _BAD_ACCESS,
    "0xc0000409": _ABORTED,
    "0x3": _ABORTED,
    "0xc000001d": _BAD_INSTRUCTION,
}


def describe_crash(crash: Crash) -> str:
    """Say what was being done, and why it failed."""
    doing = _DOING.get("restore" if crash.restoring else crash.doing, "").format(
        Path(crash.model).name
    )
    if crash.starting_gpu:
        doing = "starting the GPU"
    when = f" while {doing}" if doing else " while starting" if crash.phase == "start" else ""
    if crash.model and not when:
        when = f" with {Path(crash.model).name} loaded"
    cause = _CAUSES.get(_name_of(crash.status), "")
    if crash.fault:
        cause = f"The engine gave up: {crash.fault[:200].rstrip('.')}."
    gpu = _GPU_SET_ASIDE if crash.may_be_the_gpus else ""
    safe = f"Your chats and drafts are saved. The details are in {journal.crash_log()}."
    series = f"That makes {crash.in_a_row} times in a row." if crash.in_a_row > 1 else ""
    sentences = (f"Fireside ended unexpectedly{when}.", cause, series, gpu, safe)
    return " ".join(filter(None, sentences))


def _name_of(status: int) -> str:
    with suppress(ValueError):
        return signal.Signals(-status).name
    return hex(status)


class ExceptionHook(QObject):
    """Once installed, turns an error that escapes a Qt callback or a thread into an alert."""

    _caught = Signal(str)

    def __init__(self, parent: QObject, alerts: Alerts) -> None:
        super().__init__(parent)
        self._alerts = alerts
        # Queued, since the error may come from another thread, or from the midst of painting.
        self._caught.connect(self._show, Qt.ConnectionType.QueuedConnection)

    def install(self) -> None:
        sys.excepthook = self._catch
        threading.excepthook = lambda it: self._catch(it.exc_type, it.exc_value, it.exc_traceback)

    def _catch(
        self, kind: type[BaseException], error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, FiresideError):
            self._caught.emit(str(error))
        elif isinstance(error, Exception):
            # Without its message, which could quote a chat.
            places = (f"{Path(it.filename).name}:{it.lineno}" for it in traceback.extract_tb(trace))
            journal.note(error=f"{kind.__name__} at {' '.join(places)}")
            sys.__excepthook__(kind, error, trace)
            self._caught.emit(f"Something went wrong, but you can carry on. {for_user(error)}")

    def _show(self, text: str) -> None:
        # Showing it again would repaint, and would loop if painting is what raises the error.
        if all(each.text != text for each in self._alerts.shown):
            self._alerts.show(Alert(text))
