"""The same message from several models or presets."""

import shutil
from pathlib import Path

import pytest

from fireside.engine.beside import fits_beside
from fireside.engine.loaded_model import LoadedModel
from fireside.files.cache_folder import CacheFolder
from fireside.remote.service import RemoteModel
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.template import Template
from fireside_gui.state.variants import Variant
from tests.fake_remote import delta
from tests.gui.comparing import (
    columns,
    compare_reply,
    have_text,
    open_dialog,
    send_for,
    shown,
    stored,
    versions,
)
from tests.gui.test_remote import add_server
from tests.pictures import drawn


@pytest.fixture
def models(scripted):
    return [scripted(f"From {name}", name=name) for name in ("ash", "birch", "cedar")]


@pytest.fixture
def loads(monkeypatch):
    """Each load and unload, in order, as "+name" and "-name"."""

    def opening(model, file, *others, **options):
        events.append(f"+{file.path.stem}")
        init(model, file, *others, **options)

    def closing(model):
        close(model)
        events.append(f"-{model.info.path.stem}")

    events, init, close = [], LoadedModel.__init__, LoadedModel.close
    monkeypatch.setattr(LoadedModel, "__init__", opening)
    monkeypatch.setattr(LoadedModel, "close", closing)
    return events


def ask(user, text, *variants):
    user.window.resize(1240, 780)
    user.window.composer.box.insertPlainText(text)
    user.state.chat.send(tuple(it if isinstance(it, Variant) else Variant(it) for it in variants))


def come_to_an_end(user):
    user.wait_for_reply()
    user.wait(lambda: not user.state.backend.holds_loads)
    user.wait_for_model()


def test_presets_are_chosen_in_the_dialog_and_the_pick_keeps_its_own(start, models, sent):
    user = start(models[0])
    send_for(user, "Hi", "Other models or presets…")
    dialog = open_dialog(user)
    user.pick(user.button("Preset 2", dialog), "Precise")
    user.click("Compare", dialog)
    user.wait_for_reply()
    usual = user.state.options.sampling.temperature
    assert [each.sampling.temperature for each in sent] == [usual, 0.3]
    assert [each.preset.text() for each in columns(user)] == ["", "Precise"]
    user.click("Go on from version 2")
    assert (user.state.presets.current, usual != 0.3) == ("Precise", True)
    compare_reply(user, "Other models or presets…")
    assert user.button("Preset 2", open_dialog(user)).face.title == "Precise"


def test_models_that_fit_are_loaded_beside_the_chats_with_their_own_templates(
    start, models, loads, sent
):
    ash, birch, cedar = models
    user = start(ash)
    user.state.templates.choose(Template("Q: %1\nA: %2\n", name="mine"))
    user.state.settings.set_for_model(birch, "template", "alpaca")
    ask(user, "Hi", birch, None, cedar)
    come_to_an_end(user)
    assert [text for _, text in shown(user)] == ["From birch", "From ash", "From cedar"]
    assert loads == ["+ash", "+birch", "-birch", "+cedar", "-cedar"]
    assert [each.template.name for each in sent[:2]] == ["mine", "alpaca"]
    assert "### Response:" in versions(user)[0].prompt.text
    user.send("More")
    user.click("Go on from version 1")
    user.wait_for_reply()
    assert user.texts == ["Hi", "From birch", "More", "From birch"]
    assert sent[-1].template.name == "alpaca"


def test_models_that_do_not_fit_take_turns_and_the_chats_comes_back(start, models, loads, free_ram):
    user = start(models[0])
    free_ram(40 << 20)
    ask(user, "Hi", *models)
    come_to_an_end(user)
    assert [text for _, text in shown(user)] == ["From ash", "From birch", "From cedar"]
    assert loads == ["+ash", "-ash", "+birch", "-birch", "+cedar", "-cedar", "+ash"]
    assert "do not fit in memory together" in user.labels()
    user.wait(lambda: all(each.prompt for each in versions(user)))
    user.click("Go on from version 1")
    user.ask("More")
    assert (user.texts[-1], len(loads)) == ("From ash", 7)


@pytest.mark.parametrize("is_the_chats", [True, False])
def test_the_eye_works_while_a_version_is_being_written(start, models, endless, is_the_chats):
    user = start(endless if is_the_chats else models[0])
    ask(user, "Hi", endless, endless)
    have_text(user, 2)
    user.click("Stop version 1")
    for number in (1, 2):
        user.click_soon(f"What the model saw for version {number}")
        assert "Hi" in open_dialog(user).text.toPlainText()
        open_dialog(user).close()
    assert versions(user)[1].is_writing


def test_reading_ahead_does_not_slow_another_model(start, models, endless, monkeypatch):
    user, asked = start(models[0]), []
    monkeypatch.setattr(user.state.backend.worker, "read_ahead", asked.append)
    user.window.composer.box.insertPlainText("Hi")
    user.wait(lambda: asked and asked[-1])
    ask(user, "", endless, endless)
    have_text(user, 2)
    assert asked[-1] is None


def test_room_is_left_for_the_weights_that_are_mapped(load_inner, real_model, free_ram):
    info, engine = load_inner(real_model, context=512).info, Engine(context=512)
    need = info.plan.need + (64 << 20)
    fits = []
    for free in (need + info.size // 2, 2 * need + info.size):
        free_ram(free)
        fits.append(fits_beside(info, real_model, engine, 512, Cancel()))
    assert fits == [False, True]


def test_a_change_of_model_waits_for_the_version_that_is_being_written(
    start, models, endless, loads
):
    user = start(models[0])
    ask(user, "Hi", None, endless)
    have_text(user, 2)
    user.state.models.open(models[1])
    user.wait(lambda: user.state.models.info is None)
    length = len(stored(user)[1].text)
    user.wait(lambda: len(stored(user)[1].text) > length)
    user.click("Stop version 2")
    come_to_an_end(user)
    assert loads == ["+ash", "+endless", "-ash", "-endless", "+birch"]


@pytest.mark.parametrize("ending", ["stop", "delete", "quit"])
def test_an_ending_while_the_chats_model_is_unloaded(
    start, models, endless, loads, free_ram, ending
):
    user = start(models[0])
    free_ram(40 << 20)
    ask(user, "Hi " * 100, endless, models[1])
    have_text(user, 1)
    if ending == "quit":
        user.window.close()
        assert loads[:4] == ["+ash", "-ash", "+endless", "-endless"]
        assert start().state.models.info.path == models[0]
        return
    chat = user.state.chat.record.id
    user.click("Stop") if ending == "stop" else user.state.chats.delete(chat)
    come_to_an_end(user)
    assert loads == ["+ash", "-ash", "+endless", "-endless", "+ash"]
    user.wait(lambda: any(CacheFolder().path.rglob(f"*{chat}*")) == (ending == "stop"))


def test_each_failure_stays_in_its_column(start, models, seeing_babbler, tmp_path):
    (broken := tmp_path / "broken.gguf").write_bytes(b"not a model")
    small = Path(shutil.copy(seeing_babbler, tmp_path / "small.gguf"))
    user = start(seeing_babbler)
    projector = str(user.state.models.info.projector)
    user.state.settings.set_for_model(small, "engine", {"context": 16, "mmproj": projector})
    user.state.options.set_sampling("max_tokens", 5)
    user.state.chat.drafting.attach(drawn())
    ask(user, "What is this?", broken, models[0], small, None)
    come_to_an_end(user)
    problems = [each.problem.text() for each in columns(user)]
    causes = ["GGUF", "cannot see pictures", "context"]
    assert [cause in problem for cause, problem in zip(causes, problems, strict=False)] == [1, 1, 1]
    assert (problems[3], len(stored(user)), user.alerts) == ("", 1, "")


def test_if_all_fail_the_message_comes_back_with_the_causes(start, models, tmp_path):
    user = start(models[0])
    ask(user, "Hi", tmp_path / "gone.gguf", tmp_path / "lost.gguf")
    come_to_an_end(user)
    assert (user.nodes, user.draft, user.state.chat.comparison) == ([], "Hi", None)
    assert ("gone: " in user.alerts, "lost: " in user.alerts) == (True, True)


def test_remote_models_run_beside_the_local_one(start, endless, remote):
    user = start(endless)
    add_server(user, remote.host)
    user.state.models.chat_requested.emit()
    remote.script = [delta(content="From afar"), ...]
    [service] = user.state.remotes.all()
    ask(user, "Hi", None, *(RemoteModel(service, name) for name in service.models))
    have_text(user, 3)
    assert [each.is_writing for each in versions(user)] == [True] * 3
    assert shown(user)[1:] == [("big", "From afar"), ("a&b", "From afar")]
    user.click("What the model saw for version 3")
    assert '"model": "a&b"' in open_dialog(user).text.toPlainText()
    user.click("Stop")
    user.wait_for_reply()
    user.click("Go on from version 3")
    assert (user.state.models.name, user.state.setups.current.model.name) == ("a&b", "a&b")
