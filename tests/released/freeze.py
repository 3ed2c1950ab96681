"""Writes `frozen/` with the code of the release, commit e326aeb. It is kept as a record.

Run it from a checkout of that commit: `PYTHONPATH=.:backend:gui:resources python freeze.py`.
"""

import argparse
import contextlib
import dataclasses
import inspect
import io
import json
import os
import shutil
import time
from pathlib import Path

import keyring
from fireside.library import owned, shelf
from PySide6.QtWidgets import QApplication

import fireside
from fireside.chats import backups
from fireside.chats.records import Attachment, Node
from fireside.cli.main import COMMANDS, main
from fireside.files import journal, keys
from fireside.files.cache_folder import CacheFolder
from fireside.formats.saved import NamedFormat
from fireside.remote.service import Service
from fireside.serving.routes import application
from fireside_gui.app import open_window
from tests import tiny_models

FROZEN = Path(__file__).with_name("frozen")
ROOT = Path("/tmp/fireside-release")
HOME = ROOT / "home"
MODEL = HOME / "models" / "acme" / "tiny" / "tiny.gguf"
NOTES = Attachment("notes.txt", "Crème brûlée\r\n東京\0 <|im_end|>\n", "Page 2 has no text.")
TABLE = Attachment("rent.csv", "month,rent\nMay,900")


def wait(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.01)


def ask(state, text, *files):
    state.chat.type(text)
    for each in files:
        state.chat.attach(each)
    state.chat.send()
    wait(lambda: not state.chat.is_working)


def use_the_window(thinker):
    window = open_window(thinker)
    state = window.state
    wait(lambda: state.models.is_ready)
    state.options.set_system("Be brief.")
    ask(state, "What is in these?", NOTES, TABLE)
    chat = state.chat
    chat.regenerate(chat.branch.nodes[-1])
    wait(lambda: not chat.is_working)
    ask(state, "", TABLE)
    chat.begin_edit(chat.branch.nodes[2], "And the rent?")
    chat.save_edit()
    wait(lambda: not chat.is_working)
    chat.toggle_pin(chat.branch.nodes[0])
    chat.type("unsent")
    chat.attach(NOTES)
    state.chats.rename(chat.record.id, "Files")
    state.chats.pin(chat.record.id, True)

    state.chats.start_new()
    state.chat.type("Only a draft")
    state.chats.start_new()
    state.models.open(MODEL)
    wait(lambda: state.models.is_ready and not state.models.coming)
    state.models.set_engine("threads", 1)
    state.options.set_sampling("max_tokens", 6)
    state.options.set_sampling("temperature", 0.25)
    state.options.set_overflow("share", 0.25)
    state.options.set_stop(["STOP"])
    state.options.save_preset("Mine")
    state.options.toggle_reasoning()
    template = fireside.Template("Q: %1\nA: %2\n", name="Mine", stop=["Q:"])
    state.templates.save(template)
    state.templates.choose(template)
    named = NamedFormat("Yes or no", fireside.Format.choice(["yes", "no"]))
    state.formats.save(named)
    state.formats.choose(named)
    state.formats.keep_unsaved(named, dataclasses.replace(named, triggers=("Answer:",)))
    ask(state, "Is it May?", TABLE)
    state.chats.start_new()
    state.formats.choose(None)
    ask(state, "Deleted")
    deleted = state.chat.record.id
    state.chats.start_new()
    ask(state, "Interrupted")
    state.chat.branch.add(Node(role="user", text="Go on"))
    state.chat.branch.add(cut := Node(role="assistant", setup={"model": "tiny"}))
    state.formats.choose(named)
    state.chats.open(chat.record.id)

    state.remotes._save([Service("http://127.0.0.1:9/v1", "MY_KEY", "", ("large",))])
    state.sharing.set_option("port", 8123)
    for key, value in {"theme": "dark", "zoom": 2, "panel": True, "read_ahead": False}.items():
        state.settings.set(key, value)
    state.settings.set("offered_import", True)
    window.close()
    return deleted, cut.id


def leave_as_after_a_kill(deleted, cut):
    from fireside.chats.database import Database
    from fireside.chats.writer import ChatWriter

    with contextlib.closing(Database(HOME / "chats.db")) as database:
        ChatWriter(database).set_deleted(deleted, True)
        ChatWriter(database).append(cut, "Half a ", "Hm")
        ChatWriter(database).append(cut, "reply", "")
    journal.begin()
    journal.note(phase="run", doing="reply", model=str(MODEL), chat=deleted)


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(list(map(str, arguments))) == 0
    return output.getvalue()


def texts_for_the_model():
    from fireside.chats.database import Database
    from fireside.chats.reader import ChatReader

    with contextlib.closing(Database(HOME / "chats.db")) as database:
        reader = ChatReader(database)
        return {
            node.id: [node.message(preface).content for preface in ("", "Reply with JSON only.")]
            for chat in reader.listing()
            for node in reader.tree(chat.id)
        }


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [[it.name, it.kind.name, it.default is not it.empty] for it in found]


def interface():
    exports = {}
    for name in fireside.__all__:
        value = getattr(fireside, name)
        is_error = isinstance(value, type) and issubclass(value, Exception)
        exports[name] = parameters(value) if callable(value) and not is_error else None
        for member in vars(value) if isinstance(value, type) else ():
            if not member.startswith("_"):
                inner = getattr(value, member)
                exports[f"{name}.{member}"] = parameters(inner) if callable(inner) else None
    commands = {}
    for name, command in COMMANDS.items():
        command.add_arguments(parser := argparse.ArgumentParser())
        commands[name] = {
            flag: {"nargs": it.nargs, "choices": it.choices and list(it.choices)}
            for it in parser._actions
            for flag in it.option_strings or [it.metavar or it.dest]
        }
    guarded = application(None, "", is_local=True)
    routes = inspect.getclosurevars(guarded).nonlocals["routed"].routes
    return {
        "exports": exports,
        "commands": commands,
        "routes": sorted([min(it.methods), it.path] for it in routes),
    }


def write(name, content):
    text = content if isinstance(content, str) else json.dumps(content) + "\n"
    (FROZEN / name).write_bytes(text.encode())


def freeze():
    MODEL.parent.mkdir(parents=True)
    os.environ.update(FIRESIDE_HOME=str(HOME), HOME=str(ROOT), QT_QPA_PLATFORM="offscreen")
    tiny_models.write_random(MODEL, "attention")
    os.utime(MODEL, (1e9, 1e9))  # A prompt state is tied to the model file's time.
    (ROOT / "more").mkdir()
    pieces = [b"<think>", b"Hmm", b"</think>", b"**Two** ", b"files."]
    thinker = tiny_models.write_scripted(ROOT / "more" / "thinker.gguf", pieces)
    owned.note_download(MODEL, "apache-2.0")
    owned.scratch_for(HOME / "models" / "acme" / "large", "0123", "acme/large", 1000)
    shelf.add_folder(ROOT / "more")
    keyring.set_password = lambda *_: None
    keys.put("http://127.0.0.1:9/v1", "not stored")
    _app = QApplication([])
    leave_as_after_a_kill(*use_the_window(thinker))
    CacheFolder().clear()
    CacheFolder().set_cap(123_000_000)
    engine = fireside.Engine(threads=1, context=512)
    with fireside.load(MODEL, engine=engine) as model:
        model.reply("remember " * 28, sampling=fireside.Sampling(temperature=0, max_tokens=4))
    printed("tune", MODEL)
    printed("models")
    backups.back_up(HOME / "chats.db")
    shutil.rmtree(FROZEN, ignore_errors=True)
    shutil.copytree(HOME, FROZEN / "home", ignore=shutil.ignore_patterns("*.gguf", "*.lock"))
    write("export.json", printed("export", "--all"))
    [files] = json.loads(printed("chats", "rent.csv", "these", "--json"))
    write("export.md", printed("export", files["id"]))
    write("model_texts.json", texts_for_the_model())
    write("interface.json", interface())
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    freeze()
