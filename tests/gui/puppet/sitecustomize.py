"""Put on a launch's PYTHONPATH, this works the window from inside its own process.

PLAYS names a function below for each time that the window starts. Each prints what it sees.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from pathlib import Path

QUESTION, DRAFT = "A secret question. " * 20, "Half a secret thought"


def die(*_unused):
    how = os.environ["DEATH"]
    if how == "abort":
        from llama_cpp._ggml import libggml

        libggml.ggml_abort(b"/src/ggml.c", 7, b"GGML_ASSERT(sound) failed")
    elif how == "segfault":
        ctypes.string_at(0)
    os.kill(os.getpid(), signal.SIGKILL)


def until(condition):
    while not condition():
        yield


def report(window, **more):
    state = window.state
    seen = {
        "alerts": "\n".join(each.text for each in state.alerts.shown),
        "texts": [node.text for node in state.chat.branch.nodes],
        "transcript": window.transcript.toPlainText(),
        "draft": window.composer.box.text(),
        "model": state.models.coming or (state.models.info and state.models.info.name),
        "pid": os.getpid(),
    }
    print(json.dumps(seen | more), flush=True)


def send(window, text):
    yield from until(lambda: window.state.models.is_ready)
    window.composer.box.setPlainText(text)
    window.composer.button.click()


def chat(window):
    window.state.options.set_sampling("max_tokens", 20)
    yield from send(window, QUESTION)
    yield from until(lambda: not window.state.chat.is_working)


def die_in(window, module, name):
    """Type, and then die at the next call of a function of the engine."""
    window.composer.box.setPlainText(DRAFT)
    report(window)
    setattr(module, name, die)


def load(window):
    import llama_cpp

    yield from chat(window)
    die_in(window, llama_cpp, "llama_model_load_from_file")
    window.state.models.reload()
    yield from until(lambda: False)


def restore(window):
    import llama_cpp

    yield from chat(window)
    window.state.models.reload()
    yield from until(lambda: window.state.models.is_ready)
    die_in(window, llama_cpp, "llama_state_seq_set_data_ext")
    window.state.chat.continue_reply()
    yield from until(lambda: False)


def reply(window):
    import llama_cpp

    yield from send(window, QUESTION)
    yield from until(lambda: len(window.state.chat.branch.nodes) == 2)
    die_in(window, llama_cpp, "llama_decode")
    yield from until(lambda: False)


def reply_as_the_driver_fails(window):
    yield from send(window, QUESTION)
    yield from until(lambda: len(window.state.chat.branch.nodes) == 2)
    report(window)
    Path(os.environ["TEST_GPU_TRIGGER"]).touch()
    yield from until(lambda: False)


def carry_on_and_retry_the_gpu(window):
    from PySide6.QtGui import QAction

    models = window.state.models
    yield from carry_on(window)
    Path(os.environ["TEST_GPU_TRIGGER"]).unlink()
    on_the_cpu = models.info
    next(it for it in window.findChildren(QAction) if "GPU again" in it.text()).trigger()
    yield from until(lambda: models.is_ready and models.info is not on_the_cpu)
    report(window, gpu=[on_the_cpu.gpu, models.info.gpu])


def reply_and_look(window):
    yield from until(lambda: window.state.models.is_ready)
    at_first = "\n".join(each.text for each in window.state.alerts.shown)
    yield from chat(window)
    report(window, at_first=at_first)


def look(window):
    yield
    report(window)


def look_and_die(window):
    yield from look(window)
    die()


def carry_on(window):
    yield from look(window)
    window.state.options.set_sampling("max_tokens", 20)
    window.transcript.message_actions.do("continue", window.state.chat.branch.nodes[-1])
    yield from until(lambda: not window.state.chat.is_working)
    report(window)


def stay(window):
    yield from look(window)
    yield from until(lambda: False)


def die_while_closing(window):
    window.state.backend.close = die
    yield from look(window)


def await_a_visit(window):
    window.showMinimized()
    yield from look(window)
    yield from until(lambda: window.state.models.is_ready)
    report(window, minimized=window.isMinimized())


def stumble(window):
    from PySide6.QtCore import QTimer

    QTimer.singleShot(0, lambda: {}[DRAFT])
    threading.Thread(target=lambda: 1 / 0).start()
    yield from until(lambda: len(window.state.alerts.shown) == 2)
    report(window, journal=Path(os.environ["FIRESIDE_HOME"], "running.log").read_text())
    yield from chat(window)
    report(window)


def offer_a_note(window, run):
    """Each run of the tool leaves a line in the file `notes`."""
    from fireside.tools.toolbox import OfferedTool, Toolbox

    def write(arguments, _cancel):
        with Path(os.environ["FIRESIDE_HOME"], "notes").open("a") as notes:
            print(arguments["text"], file=notes)
        return run()

    tool = OfferedTool.of("desk", "note", "", {}, write)
    window.state.tools.toolbox_for = lambda *_, **__: Toolbox([tool])
    window.state.tools.grants.grant(tool, "")


def die_in_a_tool(window):
    offer_a_note(window, die)
    yield from send(window, QUESTION)
    yield from until(lambda: False)


def die_in_a_call(window):
    offer_a_note(window, die)
    yield from send(window, QUESTION)
    yield from until(lambda: "half a thought" in window.transcript.toPlainText())
    die()


def rest_and_run_again(window):
    from fireside.tools.outcome import Outcome

    offer_a_note(window, lambda: Outcome("Noted."))
    chat = window.state.chat
    yield from until(lambda: window.state.models.is_ready)
    yield from [None] * 50
    report(window, notes=Path(os.environ["FIRESIDE_HOME"], "notes").read_text())
    window.transcript.message_actions.do("rerun", chat.branch.nodes[-1])
    yield from until(lambda: not chat.is_working)
    report(window, notes=Path(os.environ["FIRESIDE_HOME"], "notes").read_text())


def next_play():
    tally = Path(os.environ["TALLY"])
    tally.write_text(tally.read_text() + "|")
    return os.environ["PLAYS"].split()[len(tally.read_text()) - 1]


def take_over_the_crash_dialog():
    """Its play is the start of the label of the button to click."""
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QPushButton

    from fireside_gui.widgets.crash_dialog import CrashDialog

    def show_and_click(dialog, show=CrashDialog.show):
        show(dialog)
        print(json.dumps({"dialog": dialog.message.text()}), flush=True)
        label = f"&{next_play()}"
        [button] = [it for it in dialog.findChildren(QPushButton) if it.text().startswith(label)]
        QTimer.singleShot(0, button.click)

    CrashDialog.show = show_and_click


def take_over():
    from PySide6.QtCore import QTimer

    from fireside_gui import app

    def open_and_play(*arguments, open_window=app.open_window):
        def step():
            if next(steps, "done"):
                window.close()

        window = open_window(*arguments)
        steps = globals()[next_play()](window)
        timer = QTimer(window, interval=10)
        timer.timeout.connect(step)
        timer.start()
        return window

    app.open_window = open_and_play


if "--report-crash" in sys.orig_argv:
    take_over_the_crash_dialog()
elif os.environ.get("AS_MAC_APP") and "fireside_gui.supervisor" not in sys.orig_argv:
    from fireside_gui import launcher

    launcher.is_mac_app = lambda: True
    take_over()
elif "fireside_gui.supervised" in sys.orig_argv:
    take_over()
