import pytest

from fireside.prompt import templates


def save(user):
    user.click("Save and use", user.window.editor)
    user.wait(lambda: not user.window.editor.isVisible() or user.window.editor.problem.isVisible())


def edit(user, text):
    if not user.window.editor.isVisible():
        user.pick(user.window.template_picker, "Edit template…")
    user.window.editor.text.setPlainText(text)
    return user.window.editor


def test_the_editor_previews_and_shows_errors_as_you_type(start, babbler):
    user = start(babbler)
    editor = edit(user, "%2 %1")
    user.wait(lambda: "first placeholder must be %1" in editor.problem.text())
    assert not editor.save_button.isEnabled()
    edit(user, "ok\n{% for %}")
    user.wait(lambda: "line 2" in editor.problem.text())
    edit(user, "Q: %1\nA: %2\n")
    user.wait(lambda: editor.preview.text().endswith("A: Paris.\nQ: And of Italy?\nA: "))
    assert (editor.problem.isVisible(), editor.implied.text()) == (False, "From its markers: Q:")


def test_a_saved_template_is_used_with_its_reverse_prompts(start, scripted, qtbot):
    user = start(scripted("Yes", "\nNo"))
    editor = edit(user, "Q: %1\nA:")
    editor.name.setText("Q&A")
    qtbot.keyClicks(editor.stops.entry, r"\n")
    save(user)
    user.ask("hi")
    assert user.texts == ["hi", "Yes"]
    assert templates.find_template("Q&A").stop == ("\n",)
    assert user.menu(user.window.template_picker)["Q&&A"].isChecked()


def test_an_edit_survives_a_refused_name_and_closing(start, babbler):
    user = start(babbler)
    editor = edit(user, "Mine: %1")
    editor.name.setText("chatml")
    save(user)
    assert "built-in" in editor.problem.text()
    user.click("Close", editor)
    user.pick(user.window.template_picker, "Edit template…")
    assert editor.text.text() == "Mine: %1"


def test_deleting_a_template_offers_undo(start, babbler):
    user = start(babbler)
    edit(user, "Mine: %1")
    save(user)
    user.pick(user.window.template_picker, "Edit template…")
    user.click("Delete", user.window.editor)
    assert (templates.saved(), user.window.template_picker.face.title) == ({}, "Model’s own")
    user.click("Undo")
    assert templates.saved()["My template"].text == "Mine: %1"


def test_gpt4all_3244_after_a_template_error_the_message_still_sends(start, scripted):
    user = start(scripted("Hello", chat_template="{% if %}"))
    user.ask("hi")
    assert "line 1" in user.alerts
    assert (user.draft, user.texts) == ("hi", [])
    user.click("Edit template")
    editor = edit(user, "Q: %1\nA:")
    user.wait(lambda: "Italy" in editor.preview.text())
    save(user)
    user.ask("")
    assert (user.texts, user.alerts) == (["hi", "Hello"], "")


def test_gpt4all_3287_a_guess_is_said_to_be_one(start, scripted):
    user = start(scripted("Hello", chat_template=None))
    assert user.window.template_picker.face.title == "ChatML (a guess)"
    assert "ChatML is a guess" in user.alerts
    assert user.button("Choose another")


def test_a_broken_template_is_not_saved_however_quick_the_click(start, babbler):
    user = start(babbler)
    edit(user, "%2 %1")
    save(user)
    assert templates.saved() == {}


@pytest.mark.parametrize(
    ("title", "reason"), [("Llama 3", "<|start_header_id|>"), ("Alpaca", "<|im_start|>")]
)
def test_a_template_that_does_not_suit_the_model_draws_a_warning(start, babbler, title, reason):
    user = start(babbler)
    picker = user.window.template_picker
    user.pick(picker, "ChatML")
    assert (user.alerts, picker.face.detail) == ("", "")
    user.pick(picker, title)
    assert (reason in user.alerts, picker.face.detail) == (True, "may not suit")
    user.click("Use the default")
    assert (user.alerts, user.state.templates.chosen) == ("", None)


@pytest.mark.parametrize("is_a_guess", [False, True])
def test_new_chats_get_a_template_on_request_or_in_place_of_a_guess(start, scripted, is_a_guess):
    user = start(scripted("Hello", **({"chat_template": None} if is_a_guess else {})))
    picker = user.window.template_picker
    user.pick(picker, "Alpaca")
    user.ask("hi")
    if not is_a_guess:
        user.pick(picker, "Use it for new chats with this model")
    user.window.close()
    user = start()
    user.click("New chat")
    assert user.window.template_picker.face.title == "Alpaca"
