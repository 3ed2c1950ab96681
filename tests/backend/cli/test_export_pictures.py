import base64
import dataclasses
import json
from urllib.parse import unquote

import PIL.Image
import pytest
from markdown_it import MarkdownIt

from fireside import Document, Image, Message, ToolCall
from fireside.chats.export_files import export_to
from fireside.chats.importing import run
from fireside.chats.reader import ChatReader
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, draft_of
from fireside.readers.images import image_from
from fireside.values.cancel import Cancel
from fireside.values.messages import amended
from tests.backend.cli.test_import_calls import change, save_messages, showing
from tests.foreign_pictures import encoded
from tests.pictures import drawing, drawn, jpeg, saved

NAME = '../a](b) "><script>*x*.png'
RED = dataclasses.replace(drawn("red", name=NAME), note="Only its first frame is shown.")
BLUE, PHOTO = drawn("blue", name=NAME), Image("photo.jpg", jpeg(seed=1), 64, 48)
CALL = ToolCall("c", "look", {})
RESULT = Message.result_of(CALL, "")
MESSAGES = [
    Message("user", "", parts=[RED, Document("a.txt", "A"), PHOTO]),
    Message("assistant", "", parts=[BLUE, CALL]),
    amended(RESULT, parts=(*RESULT.parts, RED)),
]
SHOWN = [RED, PHOTO, BLUE, RED]


@pytest.fixture
def chat():
    return save_messages(*MESSAGES)


@pytest.fixture
def move_house(tmp_path, monkeypatch):
    """Save an export, go on with an empty database, and return the file."""

    def move(text):
        monkeypatch.setenv("FIRESIDE_HOME", str(tmp_path / "other"))
        (tmp_path / "all.json").write_text(text, "utf-8")
        return tmp_path / "all.json"

    return move


def pictures_in(markdown):
    inline = [it for block in MarkdownIt().parse(markdown) for it in block.children or ()]
    assert "html_inline" not in {each.type for each in inline}
    images = [each for each in inline if each.type == "image"]
    return [("".join(it.content for it in each.children), each.attrs["src"]) for each in images]


def test_json_comes_back_byte_for_byte(cli, chat, move_house, monkeypatch):
    exif = PIL.Image.Exif()
    exif[274] = 6  # It is turned, so the reader has to write it anew.
    files = (saved(drawing(seed=2), kind, exif=exif) for kind in ("JPEG", "WEBP"))
    draft = draft_of("", [image_from(each, "turned", Cancel()) for each in files])
    change(lambda writer: writer.set_draft(chat, draft, EMPTY_DRAFT))
    exported = cli("export", "--all").out
    assert (json.loads(exported)["version"], exported.count(encoded(RED.data))) == (3, 1)
    monkeypatch.setattr(run, "LARGEST_FILE", 100)  # Our own export may have any size.
    assert cli("import", move_house(exported)).out == "Imported 1 chat.\n"
    assert [each.message for each in showing("Mine")] == MESSAGES
    assert cli("export", "--all").out == exported


def test_only_a_chat_with_pictures_needs_version_3(cli):
    plain, drafted = save_messages(Message("user", "Hi")), ChatRecord()
    change(lambda writer: writer.set_draft(drafted, draft_of("", [RED]), EMPTY_DRAFT))
    exports = (cli("export", each.id, "--format", "json").out for each in (plain, drafted))
    assert [json.loads(each)["version"] for each in exports] == [1, 3]


@pytest.mark.usefixtures("chat")
def test_a_damaged_picture_in_json_is_named_and_a_whole_copy_brings_it(cli, move_house):
    exported = cli("export", "--all").out
    result = cli("import", move_house(exported.replace(encoded(PHOTO.data), "AAAA")))
    assert ("photo.jpg is not a" in result.err, "picture or file (1)" in result.out) == (True, True)
    assert [each.name for each in showing("Mine")[0].message.documents] == ["a.txt", "photo.jpg"]
    assert "got what an earlier import missed" in cli("import", move_house(exported)).out
    assert cli("export", "--all").out == exported


def test_markdown_on_standard_output_holds_its_pictures(cli, chat):
    found = pictures_in(cli("export", chat.id).out)
    assert found == [(it.name, f"data:{it.media_type};base64,{encoded(it.data)}") for it in SHOWN]


@pytest.mark.parametrize("count", [1, 2])
def test_a_markdown_file_has_its_pictures_beside_it(database, chat, tmp_path, count):
    folder = tmp_path / "out"
    target = folder / "My (1) #chat.md" if count == 1 else folder
    export_to(target, ChatReader(database), [chat.id] * count, "markdown", pytest.fail)
    pages = list(folder.glob("*.md"))
    for page in pages:
        found = pictures_in(page.read_text("utf-8"))
        files = [(name, (folder / unquote(source)).read_bytes()) for name, source in found]
        assert files == [(each.name, each.data) for each in SHOWN]
    assert (len(pages), len(list(folder.glob("* pictures/*")))) == (count, 3 * count)


def test_html_holds_its_pictures_and_their_names_as_text(cli, chat):
    page = cli("export", chat.id, "--format", "html").out
    sources = [each.split('"')[0] for each in page.split(";base64,")[1:]]
    assert list(map(base64.b64decode, sources)) == [each.data for each in SHOWN]
    assert ("<script" in page, page.count("&quot;&gt;&lt;script&gt;")) == (False, 6)
