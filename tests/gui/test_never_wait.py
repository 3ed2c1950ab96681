import threading

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFileDialog

from fireside.engine import tuning
from tests.helpers import save_chat


def text_in_memory(user):
    model = user.state.backend.worker._runner.model
    tokens = [token for slot in model.slots.idle.copy() for token in slot.tokens.copy()]
    return b"".join(map(model.context.weights.vocabulary.piece, tokens)).decode()


def come_to_rest(user):
    """Wait until no timer of reading ahead is running, and the engine has nothing left to do."""
    timers, worker = user.state.reading_ahead.findChildren(QTimer), user.state.backend.worker
    assert timers
    user.wait(
        lambda: (
            not any(each.isActive() for each in timers)
            and worker._started_ahead is worker._ahead
            and not worker.activity
        )
    )


def test_enter_after_a_pause_finds_everything_read(start, babbler):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 5)
    user.qtbot.keyClicks(user.window.composer.box, "Hello you")
    user.wait(lambda: text_in_memory(user).endswith("Hello you\nassistant\n"))
    user.ask("")
    assert user.nodes[-1].outcome.reused_tokens == user.nodes[-1].outcome.prompt_tokens
    user.wait(lambda: text_in_memory(user).endswith(f"{user.texts[1]}\nuser\n"))


def test_an_opened_chat_is_read_and_then_the_engine_rests(start, babbler):
    save_chat("Old", "Question", "Answer")
    user = start(babbler)
    user.open_chat("Old")
    user.wait(lambda: text_in_memory(user).endswith("Answer\nuser\n"))
    come_to_rest(user)
    assert text_in_memory(user).endswith("Answer\nuser\n")


@pytest.mark.parametrize("is_on", [True, False])
def test_it_can_be_switched_off(start, babbler, is_on):
    user = start()
    if not is_on:
        user.window.preferences.read_ahead.click()
    user.state.models.open(babbler)
    user.wait_for_model().qtbot.keyClicks(user.window.composer.box, "Hello you ")
    come_to_rest(user)
    assert (user.state.backend.worker._ahead is not None) == is_on
    user.wait(lambda: bool(text_in_memory(user)) == is_on)


def test_tuning_reports_and_a_stopped_one_leaves_the_model_loaded(start, babbler, monkeypatch):
    def compare(*_unused):
        assert may_go_on.wait(60)
        return compare_really(*_unused)

    may_go_on, compare_really = threading.Event(), tuning._Trials.compare
    monkeypatch.setattr(tuning._Trials, "compare", compare)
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
