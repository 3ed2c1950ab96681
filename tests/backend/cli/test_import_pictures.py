"""Importing pictures. `version_4/chats.db` holds what its release made of `foreign_pictures`."""

import io
import os
import re
import shutil
import tracemalloc

import PIL.Image
import PIL.ImageColor
import pytest

from fireside.chats.database import database_path
from fireside.chats.importing import surroundings
from fireside.chats.importing.message import LEFT_OUT
from tests import foreign_pictures as foreign
from tests.backend.chats.test_pictures import VERSION_4
from tests.backend.cli.test_import_again import by_title
from tests.backend.cli.test_import_calls import showing
from tests.backend.cli.test_import_contents import files_of, webui
from tests.foreign_chats import save
from tests.pictures import png, saved

COLOURS = {PIL.ImageColor.getrgb(it): it for it in ("red", "lime", "blue", "yellow", "cyan")}
UNNAMED = "Picture.png"
# For each message that shows: its role, its text, and the colours of its pictures.
EXPECTED = {
    "ChatGPT": [
        ("user", "See", "red"),
        ("assistant", ""),
        ("tool", ""),
        ("assistant", "Drawn.", "lime"),
        ("user", "", "blue", "yellow"),
        ("assistant", ""),
        ("tool", "Done"),
        ("assistant", "", "cyan"),
        ("user", "Thanks"),
    ],
    "Open WebUI": [
        ("user", "", "red"),
        ("assistant", ""),
        ("tool", "Seen", "lime"),
        ("assistant", "", "blue"),
        ("user", "More"),
        ("assistant", "Here.\n\nLike it?", "yellow"),
        ("user", "Another"),
        ("assistant", "", "cyan"),
        ("user", "Thanks"),
    ],
    "llama.cpp": [
        ("user", "See", "red", "lime", "blue"),
        ("assistant", ""),
        ("tool", "Seen", "yellow"),
        ("assistant", "Yellow."),
    ],
    "Jan": [("user", "", "red"), ("assistant", ""), ("tool", "", "lime"), ("user", "Old", "blue")],
    "LM Studio": [("user", "See", "lime"), ("assistant", "Green.")],
    "Claude": [("user", "See", "red"), ("assistant", ""), ("tool", "", "lime")],
}


def colour_of(image):
    pixel = PIL.Image.open(io.BytesIO(image.data)).convert("RGB").getpixel((0, 0))
    return COLOURS[tuple(255 * (each > 127) for each in pixel)]


def outline(title):
    return [(it.role, it.text, *map(colour_of, it.message.images)) for it in showing(title)]


def paths():
    return {title: sorted(by_title()[title][2], key=repr) for title in EXPECTED}


@pytest.fixture
def exports(tmp_path):
    return foreign.write_all(tmp_path / "exports")


@pytest.mark.parametrize("is_zipped", [False, True])
def test_each_app_s_pictures_come_in_once(cli, exports, is_zipped):
    source = shutil.make_archive(exports, "zip", exports) if is_zipped else exports
    assert cli("import", source).out == "Imported 6 chats.\n"
    assert {title: outline(title) for title in EXPECTED} == EXPECTED
    names = [
        it.name
        for title in ("ChatGPT", "llama.cpp", "Jan")
        for it in showing(title)[0].message.parts
    ]
    assert names == ["a.jpg", "a.png", "scan.pdf, page 1", "scan.pdf, page 2", UNNAMED]
    assert cli("import", source).out == "Imported 0 chats. 6 were here already.\n"


def test_what_the_release_before_imported_gets_its_pictures(cli, exports, home, monkeypatch):
    home.mkdir(exist_ok=True)
    shutil.copy(VERSION_4 / "chats.db", database_path())
    assert (
        cli("import", exports).out
        == "Imported 0 chats. 6 chats got what an earlier import missed.\n"
    )
    assert {title: outline(title) for title in EXPECTED} == EXPECTED
    mended = paths()
    for again in (exports, VERSION_4 / "export.json"):
        assert re.fullmatch(r"Imported 0 chats. \d+ were here already.\n", cli("import", again).out)
    assert paths() == mended
    monkeypatch.setenv("FIRESIDE_HOME", str(home.with_name("other")))
    cli("import", exports)
    assert paths() == mended


@pytest.mark.parametrize("is_whole_first", [False, True])
def test_an_export_without_its_files_neither_doubles_nor_loses_a_picture(
    cli, exports, is_whole_first
):
    bare = shutil.copytree(exports, exports.with_name("bare"))
    for each in bare.rglob("*.*"):
        if each.suffix in (".jpg", ".webp", ".dat", ".png") and "00000002" not in each.name:
            each.unlink()
    first, second = (exports, bare) if is_whole_first else (bare, exports)
    cli("import", first)
    counts = {title: len(each) for title, each in paths().items()}
    cli("import", second)
    assert {title: outline(title) for title in EXPECTED} == EXPECTED
    assert {title: len(each) for title, each in paths().items()} == counts


def test_a_question_asked_again_with_another_picture_is_another_version(cli, tmp_path):
    for at, colour in enumerate(("red", "lime")):
        files = [{"type": "image", "url": foreign.url(colour)}]
        message = {"role": "user", "content": "See", "timestamp": 1e9 + at, "files": files}
        cli("import", save(tmp_path / "chat.json", webui(message)))
    assert [colour_of(it.images[0]) for [it] in by_title()["See"][2]] == ["red", "lime"]


def test_a_picture_that_cannot_be_read_is_named_and_costs_nothing_else(cli, tmp_path):
    whole = png(seed=1)
    files = {
        "cut.png": foreign.encoded(whole[: len(whole) // 2]),
        "huge.png": foreign.encoded(saved(PIL.Image.new("1", (20_000, 20_000)))),
        "garbled.png": "é=",
        "good.png": foreign.encoded(whole),
    }
    listed = [{"name": name, "url": f"data:image/png;base64,{it}"} for name, it in files.items()]
    listed.append({"name": "server.png", "url": "/api/v1/files/1/content"})
    message = {"role": "user", "content": "See", "files": listed}
    result = cli("import", save(tmp_path / "chat.json", webui(message)))
    [node] = showing("See")
    assert result.out == "Imported 1 chat. Left out: picture or file (4).\n"
    assert re.findall(r"fireside: In .*?: (\S+)", result.err) == ["cut.png", "huge.png"]
    assert list(files_of(node)) == ["cut.png", "huge.png", "garbled.png", "server.png"]
    assert [each.data for each in node.message.images] == [whole]


def test_a_picture_in_a_block_of_code_stays_text(cli, tmp_path):
    text = f"```\n![Example]({foreign.url('red')})\n```"
    cli(
        "import",
        save(tmp_path / "chat.json", webui({"role": "user", "content": "See"}, {"content": text})),
    )
    assert outline("See") == [("user", "See"), ("assistant", text)]


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_no_name_or_link_leads_out_of_the_export(cli, tmp_path):
    outside, folder = tmp_path / "outside" / "file-AAAAAAAA.png", tmp_path / "export"
    foreign.put(outside, png())
    addresses = ("file-AAAAAAAA", "../outside/file-AAAAAAAA", outside.as_uri(), str(outside))
    chat = foreign.chatgpt_chat("See", ("user", ["See", *map(foreign.pointer, addresses)], {}))
    source = save(folder / "conversations.json", [chat])
    (folder / outside.name).symlink_to(outside)
    (folder / "dalle-generations").symlink_to(outside.parent)
    assert "picture or file (4)" in cli("import", source).out
    assert {each.text for each in showing("See")[0].message.parts} == {LEFT_OUT}


def test_only_one_chat_s_pictures_are_in_memory_at_a_time(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(surroundings, "_LARGEST_ATTACHMENT", 2_000_000)  # A read reserves this.
    data = saved(PIL.Image.effect_noise((1000, 1000), 99), compress_level=0)
    foreign.put(tmp_path / "export" / "file-AAAAAAAA.png", data)
    said = ("user", [foreign.pointer("file-AAAAAAAA")], {})
    chats = [foreign.chatgpt_chat(f"Chat {number}", said) for number in range(20)]
    source = save(tmp_path / "export" / "conversations.json", chats)
    cli("import", save(tmp_path / "export" / "first.json", chats[:1]))
    tracemalloc.start()
    result, (_, peak) = cli("import", source), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.out == "Imported 19 chats. 1 was here already.\n"
    assert peak < 10 * len(data)
