import json

import pytest

from fireside import Format
from fireside.formats.saved import NamedFormat
from fireside_gui.settings.format_editor import FormatEditor


def choose_format(user, title):
    button = user.window.composer.format
    user.click(button.accessibleName())
    {action.text(): action for action in button.choices.actions()}[title].trigger()
    button.choices.close()


def new_format(user) -> FormatEditor:
    choose_format(user, "New format…")
    return user.window.format_editor


def test_a_sample_becomes_a_saved_format_and_the_reply_is_valid_json(start, scripted):
    model = scripted("Oslo", '"}')
    user = start(model)
    editor = new_format(user)
    editor.text.insertPlainText('{"city": "Rome"}')
    user.click("Turn this sample into a schema", editor)
    user.wait(editor.save_button.isEnabled)
    user.click("Save and use", editor)
    user.wait(editor.isHidden)
    user.window.close()

    user = start(model)
    assert user.button("Format: My format")
    user.wait(lambda: user.state.prompt_preview.view)
    assert '"required": ["city"]' in user.state.prompt_preview.view.text
    user.state.options.set_sampling("seed", 1)
    user.ask("Where?")
    city = json.dumps(json.loads(user.texts[1])["city"], ensure_ascii=False)
    assert f'{{\n  "city": {city}\n}}\nValid · My format' in user.transcript
    assert user.texts[0] == "Where?"


def test_the_editor_points_at_the_line_and_keeps_what_is_unsaved(start, babbler):
    user = start(babbler)
    editor = new_format(user)
    user.pick(editor.examples, "Three points")
    user.wait(editor.save_button.isEnabled)
    editor.text.appendPlainText("other ::= missing")
    user.wait(editor.problem.text)
    assert (editor.text.marked_line, editor.save_button.isEnabled()) == (3, False)
    assert "missing is not defined" in editor.problem.text()
    user.window.close()
    user = start(babbler)
    choose_format(user, "Date")
    choose_format(user, "Edit “Date”…")
    assert user.window.format_editor.kinds.face.title == "Regular expression"
    editor = new_format(user)
    assert (editor.kinds.face.title, editor.text.text()[-7:]) == ("GBNF grammar", "missing")


def test_a_cut_reply_continues_under_its_own_format(start, babbler, sent):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 12)
    choose_format(user, "Contact card")
    user.ask("Who?")
    assert "Cut short · Contact card" in user.transcript
    choose_format(user, "Free text")
    user.state.options.set_sampling("max_tokens", 900)
    user.follow("continue", 1)
    user.wait_for_reply()
    assert list(json.loads(user.texts[1])) == ["name", "age", "city", "interests"]
    assert "Valid · Contact card" in user.transcript
    assert sent[0].messages[0] == sent[1].messages[0]
    user.state.options.set_sampling("max_tokens", 5)
    user.ask("And?")
    assert (sent[2].constraint, sent[2].messages[0].content) == (None, "Who?")


def test_an_invalid_reply_gives_the_reason_after_a_restart_too(start, scripted):
    user = start(scripted("So: ", "[1", ", 1]"))
    unique = Format.json_schema({"type": "array", "uniqueItems": True})
    user.state.formats.save(NamedFormat("Set", unique, triggers=("[",)))
    user.ask("List")
    assert "uniqueItems" in user.alerts
    user.window.close()
    transcript = start().transcript
    assert "So:\n" in transcript
    assert "Invalid · Set · [1, 1] has non-unique elements." in transcript


@pytest.mark.parametrize("undoes", [False, True])
def test_deleting_a_format_offers_undo(start, babbler, undoes):
    user = start(babbler)
    named = NamedFormat("A & B", Format.regex("a"))
    user.state.formats.save(named)
    choose_format(user, "Edit “A && B”…")
    user.click("Delete", user.window.format_editor)
    if undoes:
        user.click("Undo")
    assert user.state.formats.own() == [named] * undoes
    assert user.state.formats.chosen == (named if undoes else None)
