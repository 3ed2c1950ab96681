import threading

from PySide6.QtWidgets import QFileDialog

from fireside.engine import tuning
from fireside.native.context import LlamaContext
from tests.helpers import save_chat


def context_of(user):
    return user.state.backend.worker._model.context


def text_in_memory(user):
    context = context_of(user)
    return b"".join(map(context.memory.weights.vocabulary.piece, list(context.tokens))).decode()


def test_enter_after_a_pause_finds_everything_read(start, babbler):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 5)
    user.qtbot.keyClicks(user.window.composer.box, "Hello you")
    user.wait(lambda: text_in_memory(user).endswith("Hello you\nassistant\n"))
    user.ask("")
    assert user.nodes[-1].outcome.reused_tokens == user.nodes[-1].outcome.prompt_tokens
    user.wait(lambda: text_in_memory(user).endswith(f"{user.texts[1]}\nuser\n"))


def test_an_opened_chat_is_read_and_then_the_engine_rests(start, babbler, monkeypatch):
    save_chat("Old", "Question", "Answer")
    user = start(babbler)
    user.open_chat("Old")
    user.wait(lambda: text_in_memory(user).endswith("Answer\nuser\n"))
    batches = []
    monkeypatch.setattr(LlamaContext, "evaluate", lambda *arguments: batches.append(arguments))
    user.qtbot.wait(800)
    assert batches == []


def test_it_can_be_switched_off(start, babbler):
    user = start()
    user.window.preferences.read_ahead.click()
    user.state.models.open(babbler)
    user.wait_for_model().qtbot.keyClicks(user.window.composer.box, "Hello you ")
    user.qtbot.wait(800)
    assert text_in_memory(user) == ""


def test_tuning_reports_and_a_stopped_one_leaves_the_model_loaded(start, babbler, monkeypatch):
    def compare(*_unused):
        assert may_go_on.wait(60)
        return compare_really(*_unused)

    may_go_on, compare_really = threading.Event(), tuning._Bench.compare
    monkeypatch.setattr(tuning._Bench, "compare", compare)
    monkeypatch.setattr(tuning, "_DEEPEST", 64)
    user = start(babbler)
    user.state.models.engine_requested.emit()
    user.click("Tune for this computer")
    user.wait(lambda: "Tuning · 0 of" in user.labels())
    user.click("Cancel")
    may_go_on.set()
    user.wait(lambda: user.state.models.is_ready)
    assert user.alerts == ""
    user.click("Tune for this computer")
    assert "batches of" in user.wait_for_model().alerts


def test_a_draft_model_is_chosen_in_the_panel(start, babbler, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(babbler), ""))
    user = start(babbler)
    user.state.models.engine_requested.emit()
    user.click("Choose a draft model…")
    panel, window = user.window.panel, user.window
    assert panel.mapTo(window, panel.rect().topRight()).x() == window.rect().right()
    user.click("Reload with these settings")
    assert user.wait_for_model().state.models.engine_in_use.draft_model == str(babbler)
    assert (user.state.models.is_ready, user.alerts) == (True, "")
