"""The helper process: answers questions from standard input until that ends."""

import faulthandler
import importlib
import os
import pickle
import sys
import time
from collections.abc import Callable
from typing import IO

from fireside.process.helper import Question, Report, Unexpected
from fireside.values.errors import FiresideError

_SECONDS_BETWEEN_REPORTS = 0.1


def serve(questions: IO[bytes], answers: IO[bytes]) -> None:
    def send(answer: object) -> None:
        pickle.dump(answer, answers)
        answers.flush()

    while True:
        try:
            question = pickle.load(questions)
        except EOFError:
            return
        send(_answer(question, send))


def _answer(question: Question, send: Callable[[object], None]) -> object:
    last_report = time.monotonic()

    def restart_timer() -> None:
        # This timer needs neither the GIL nor a living parent.
        faulthandler.dump_traceback_later(question.seconds, exit=True, file=2)

    def report(done: int, total: int) -> None:
        nonlocal last_report
        if time.monotonic() - last_report >= _SECONDS_BETWEEN_REPORTS:
            last_report = time.monotonic()
            restart_timer()
            send(Report(done, total))

    module, _, function = question.function.rpartition(".")
    try:
        work = getattr(importlib.import_module(module), function)
        restart_timer()
        return work(*question.arguments, *([report] if question.takes_report else []))
    except FiresideError as error:
        return error
    except Exception as error:
        return Unexpected(f"{type(error).__name__}: {error}")
    finally:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # A library that prints must not garble the answers.
        serve(sys.stdin.buffer, pipe)
