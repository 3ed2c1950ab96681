"""Enter to first token with a collection: a typed question, against its passages sent cold."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from documents_data import MissingDataError, questions
from harness import MODELS, machine, spread
from peers_protocol import CONTEXT, Ask
from peers_window import answer, open_with, pause
from PySide6.QtWidgets import QApplication

from fireside.models.locate import locate
from fireside.values.cancel import Cancel
from fireside.values.events import ignore_progress
from fireside.values.work import DeleteCache
from fireside_gui.theme import style
from fireside_gui.window import MainWindow

_BEFORE_ENTER_SECONDS = 0.5


def typed_and_cold(window: MainWindow, question: str) -> tuple[float, float] | None:
    """Return the two waits, or nothing if no passage was found."""
    state = window.state
    state.settings.set("read_ahead", True)
    typed = answer(window, Ask([], question, 1, pause=_BEFORE_ENTER_SECONDS)).first
    asked = state.chat.branch.nodes[0]
    # Regenerating sends the very same passages.
    state.settings.set("read_ahead", False)
    state.backend.submit(DeleteCache(state.chat.record.id), id)
    pause(0.5)
    state.chat.regenerate(state.chat.branch.nodes[-1])
    while state.chat.is_working:
        pause(0.05)
    again, reply = state.chat.branch.nodes
    assert reply.outcome
    assert again.message == asked.message
    assert reply.outcome.reused_tokens < 64, "only the system prompt may be in the KV cache"
    has_passages = asked.message.sources and asked.message.sources.passages
    return (typed, reply.outcome.first_token_seconds) if has_passages else None


def measure(model: Path, folder: Path, asked: list[str]) -> list[tuple[float, float]]:
    window = open_with(model, {"context": CONTEXT})
    collections = window.state.collections
    collections.add_to_chat(folder)
    window.state.presets.use_for_new_chats()
    while not all(each.is_complete for each in collections.all.values()):
        pause(0.1)
    waits = [typed_and_cold(window, each) for each in asked]
    window.close()
    return [each for each in waits if each]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--data", type=Path, default=Path("shared"), help="holds public-pdfs/")
    parser.add_argument("--each", type=int, default=2, help="how many questions on each PDF")
    arguments = parser.parse_args()
    try:
        pdfs = questions(arguments.data)
    except MissingDataError as error:
        parser.exit(1, f"{error}\n")
    texts = [text for listed in pdfs.values() for _, text in listed[: arguments.each]]
    paths = [locate(each, Cancel(), ignore_progress) for each in arguments.models]
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    style.install(QApplication([]))
    print(machine())
    for path in paths:
        with tempfile.TemporaryDirectory() as home:
            os.environ["FIRESIDE_HOME"] = home
            pairs = measure(path, next(iter(pdfs)).parent.resolve(), texts)
        warm, cold = ([1000 * each for each in column] for column in zip(*pairs, strict=True))
        sooner = statistics.median(late / early for early, late in pairs)
        print(
            f"{path.stem}, {len(pairs)} questions: typed {spread(warm, 0)} ms, "
            f"cold {spread(cold, 0)} ms. The median is {sooner:.1f} times sooner, "
            f"and the total {sum(cold) / sum(warm):.1f}."
        )
