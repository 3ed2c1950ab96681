"""What the window says about memory, and what it leaves to Fireside."""

from PySide6.QtWidgets import QFileDialog, QLabel, QPushButton

from fireside import Engine
from fireside_gui.settings.engine_section import EngineSection
from tests import foreign_stores, tiny_vision
from tests.helpers import rewrite_model


def picker_note(user):
    menu = user.window.model_picker.menu()
    menu.aboutToShow.emit()
    return " ".join(each.text() for each in menu.findChildren(QLabel))


def test_a_size_that_fireside_chose_is_never_saved(start, babbler, tmp_path, free_ram):
    model = rewrite_model(babbler, tmp_path / "m.gguf", {"llama.context_length": 10**6})
    free_ram(100_000_000)
    user = start(model)
    short = user.state.models.info.context
    assert (user.state.models.engine, user.state.models.needs_reload) == (Engine(), False)
    assert f"A chat can reach {short:,} tokens, against the 1,000,000" in picker_note(user)
    assert "more RAM free, a chat could reach 1,000,000" in picker_note(user)
    user.window.close()
    free_ram(10**10)
    assert start().state.models.info.context == 10**6 > short


def test_the_models_page_plans_without_loading(start, scripted):
    foreign_stores.gpt4all(scripted("Hello"))
    user = start()
    user.wait(lambda: "up to 4,096 tokens" in user.labels())
    assert user.state.models.info is None


def test_a_file_that_kills_the_engine_only_lacks_its_plan(start, babbler, scripted, tmp_path):
    foreign_stores.gpt4all(scripted("Hello"))
    fatal = rewrite_model(babbler, tmp_path / "a.gguf", {"llama.expert_used_count": 5})
    local_models = (user := start()).state.local_models
    local_models.add_folder(tmp_path)
    user.wait(lambda: not local_models.is_scanning and local_models.plan(fatal) is None)
    user.wait(lambda: "up to 4,096 tokens" in user.labels() and not local_models._plans._is_working)
    assert local_models.plan(fatal) is None


def test_memory_that_runs_short_in_a_chat_is_told(start, scripted, free_ram):
    user = start(scripted("Hello"))
    user.ask("a" * 1200)
    free_ram(0)
    user.ask("b" * 1200)
    assert "can now reach only 2,048 tokens" in user.alerts
    assert (user.texts[-1], "no longer sees" in user.transcript) == ("Hello", True)
    assert "A chat can reach 2,048 tokens" in picker_note(user)


def picker_choices(user):
    menu = user.window.model_picker.menu()
    menu.aboutToShow.emit()
    return [each.text() for each in menu.actions()]


def test_the_models_that_can_see_are_marked(start, seeing_babbler, babbler):
    foreign_stores.gpt4all(babbler)
    local_models = (user := start()).state.local_models
    local_models.add_folder(seeing_babbler.parent)
    user.wait(lambda: "Sees pictures" in user.labels() and not local_models.is_scanning)
    assert user.labels().count("Sees pictures") == 1
    assert picker_choices(user)[:2] == ["tiles\tSees pictures", "tiny-Q8_0"]
    assert [each.path for each in local_models.seeing()] == [seeing_babbler]


def test_a_projector_is_chosen_for_one_model(start, scripted, babbler, tmp_path, monkeypatch):
    file = str(tiny_vision.write_projector(tmp_path / "eyes.gguf", "non_causal"))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (file, ""))
    user = start(babbler)
    section = EngineSection(user.state.models, user.state.local_models)
    [choose] = [it for it in section.findChildren(QPushButton) if "projector" in it.text()]
    choose.click()
    user.state.models.reload()
    user.wait(lambda: user.state.models.is_ready and "Pictures are encoded" in picker_note(user))
    assert picker_choices(user)[0].endswith("\tSees pictures")
    assert user.state.models.engine_of(scripted("Hello")).mmproj is None
