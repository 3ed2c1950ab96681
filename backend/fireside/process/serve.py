"""The helper process: answers questions from standard input until that ends."""

import faulthandler
import importlib
import os
import pickle
import sys
from typing import IO

from fireside.process.helper import Unexpected
from fireside.values.errors import FiresideError


def serve(questions: IO[bytes], answers: IO[bytes]) -> None:
    while True:
        try:
            seconds, name, arguments = pickle.load(questions)
        except EOFError:
            return
        pickle.dump(_answer(seconds, name, arguments), answers)
        answers.flush()


def _answer(seconds: float, name: str, arguments: tuple[object, ...]) -> object:
    module, _, function = name.rpartition(".")
    try:
        work = getattr(importlib.import_module(module), function)
        # This timer needs neither the GIL nor a living parent.
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
        return work(*arguments)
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
