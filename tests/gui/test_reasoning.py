"""The composer's reasoning menu."""

from PySide6.QtWidgets import QInputDialog

from fireside.values.reasoning import ReasoningChoice
from fireside_gui.chat.reply_details import details_text
from tests.families import OPENS, PONDERS


def choose_reasoning(user, label, title):
    """Choose from the menu of the button that has this label, and return all that it offered."""
    user.wait(lambda: user.has_button(label))
    user.click(label)
    menu = user.window.composer.reasoning.choices
    actions = {action.text(): action for action in menu.actions() if action.text()}
    actions[title].trigger()
    menu.close()
    return list(actions)


def test_effort_and_budget_shape_the_reply_and_are_kept_with_it(start, scripted, monkeypatch):
    model = scripted("one ", "two ", "three ", "</muse>", "Yes", chat_template=OPENS)
    monkeypatch.setattr(QInputDialog, "getInt", lambda *_: (2, True))
    user = start(model)
    offered = choose_reasoning(user, "Reasoning: on", "Low effort")
    assert offered[:4] == ["Off", "The model’s own effort", "Low effort", "High effort"]
    choose_reasoning(user, "Reasoning: low", "Another limit…")
    user.ask("hi")
    assert (user.nodes[1].reasoning, user.texts[1]) == ("one two ", "Yes")
    user.window.close()
    user = start(model)
    assert "Reasoning: effort low · budget 2 tokens" in details_text(user.nodes[1])
    choose_reasoning(user, "Reasoning: low, 2 tokens", "Off")
    user.ask("again")
    assert "Reasoning: off" in details_text(user.nodes[3])
    assert "reasoning_budget" not in user.nodes[3].setup


def test_only_what_the_model_heeds_is_offered_and_recorded(start, scripted):
    user = start(scripted("<ponder>", "Hm", "</ponder>", "Yes", chat_template=PONDERS))
    user.state.options.set_reasoning(ReasoningChoice(effort="high"))
    offered = choose_reasoning(user, "Reasoning: auto", "At most 256 tokens")
    assert offered[0] == "No token limit"
    user.ask("hi")
    setup = user.nodes[1].setup
    assert (setup["reasoning_budget"], "reasoning_effort" in setup) == (256, False)
