"""Pictures in `fireside run`, and in the Python API."""

import json
import sys

import PIL.Image
import pytest

import fireside
from fireside import Message, Progress, Sampling
from fireside.cli import calls
from fireside.cli.console import Console
from tests import tiny_vision
from tests.backend.cli.test_terminal_chat import chat as chat
from tests.backend.cli.test_terminal_chat import saved as saved
from tests.backend.serving.test_pictures import CALL, picture, text, url_of, user
from tests.pictures import drawn, jpeg, png, scanned_pdf


@pytest.fixture
def seer(tmp_path):
    return tiny_vision.write_scripted(tmp_path / "seer", [b"Seen"])


@pytest.fixture
def file(tmp_path):
    def write(name, data):
        (path := tmp_path / name).write_bytes(data)
        return path

    return write


def names(node):
    return [each.name for each in (*node.message.documents, *node.message.images)]


def test_pictures_are_attached_from_files_and_standard_input(cli, seer, file, saved):
    files = ("--attach", file("a.png", png()), "--attach", file("b.txt", b"B"), "--attach", "-")
    result = cli("run", seer, "What?", *files, "--save", stdin=jpeg("blue"))
    assert (result.status, result.out) == (0, "Seen\n")
    [(_, [asked, _])] = saved()
    assert [each.name for each in asked.message.parts] == ["a.png", "b.txt", "Standard input"]
    assert asked.message.images[0] == drawn(name="a.png")


def test_every_way_in_gives_the_same_prompt(cli, seer, file):
    def shown(*arguments):
        return json.loads(cli("run", seer, *arguments, "--show-prompt").out)["tokens"]

    messages = json.dumps([user(picture(url_of(png())), text("What?"))]).encode()
    tokens = shown("What?", "--attach", path := file("a.png", png()))
    assert sum(each < 0 for each in tokens) >= 16
    assert shown("--messages", file("chat.json", messages)) == tokens
    with fireside.load(seer) as model:
        for source in (path, str(path), png()):
            asked = [Message("user", "What?", parts=[fireside.read_image(source)])]
            assert list(model.prompt(asked).tokens) == tokens
        assert (model.can_see, model.reply(asked).text) == (True, "Seen")


def test_the_library_turns_a_picture_upright_and_refuses_it_for_a_blind_model(babbler):
    (exif := PIL.Image.Exif())[0x112] = 6
    image = fireside.read_image(jpeg(size=(64, 48), exif=exif), name="photo")
    assert (image.name, image.width, image.height) == ("photo", 48, 64)
    asked, short = [Message("user", "What?", parts=[image])], Sampling(max_tokens=1)
    with fireside.load(babbler) as model:
        assert not model.can_see
        for ask in (model.reply, model.stream):
            with pytest.raises(fireside.FiresideError, match="photo was not sent"):
                list(ask(asked, sampling=short))
        events = model.stream([*asked, Message("assistant", "It")], sampling=short)
        assert any("only its name" in it.text for it in events if isinstance(it, fireside.Notice))


def test_a_blind_model_refuses_a_new_picture_and_goes_on_with_an_old_chat(
    cli, seer, scripted, file, saved
):
    blind, attach = scripted("Hello"), ("--attach", file("a.png", png()))
    chat_id = json.loads(cli("run", seer, "What?", *attach, "--save", "--json").out)["chat"]
    refused = cli("run", blind, "And this?", *attach, "--chat", chat_id)
    assert (refused.status, "so a.png was not sent" in refused.err) == (1, True)
    later = cli("run", blind, "Sure?", "--chat", chat_id)
    assert (later.out, "gets only its name" in later.err) == ("Hello\n", True)
    assert [node.text for node in saved()[0][1]] == ["What?", "Seen", "Sure?", "Hello"]


def test_a_scan_goes_as_pictures_of_its_pages(cli, seer, file, saved):
    scan = ("--attach", file("scan.pdf", scanned_pdf(3)))
    assert "pictures of its 3 pages" in cli("run", seer, "Read", *scan, "--save").err
    assert cli("run", seer, "Read", *scan, "--pages", "3,1", "--save").status == 0
    whole, chosen = (nodes[0].message.images for _, nodes in saved())
    assert (len(whole), chosen) == (3, (whole[2], whole[0]))


def test_what_cannot_be_sent_says_why(cli, seer, babbler, file):
    def failure(model, *arguments, status=1, stdin=b""):
        result = cli("run", model, "Read", *arguments, stdin=stdin)
        assert result.status == status
        return result.err

    scan, long = file("scan.pdf", scanned_pdf()), file("long.pdf", scanned_pdf(31))
    assert "cannot see pictures of its pages" in failure(babbler, "--attach", scan)
    assert "--pages" in failure(seer, "--attach", long)
    assert "attach the file itself" in failure(seer, "--attach", "-", stdin=scanned_pdf())
    assert "`--attach -`" in cli("run", seer, stdin=png()).err
    assert "--pages needs" in failure(seer, "--pages", "1", status=2)
    assert "not a list of pages" in failure(seer, "--attach", scan, "--pages", "x", status=2)
    assert "cut.png" in failure(seer, "--attach", file("cut.png", png()[:60]))
    messages = file("chat.json", json.dumps([user(picture(str(scan)))]).encode())
    assert "chat.json: messages[0].content[0].image_url.url" in failure(
        seer, "--messages", messages
    )


def test_a_picture_waits_in_a_terminal_chat_for_a_model_that_can_see(chat, seer, file, saved):
    attach = f"/attach {file('a.png', png())}"
    lines = (attach, "/detach", "Hi", attach, "Refused", f"/model {seer}", "What?")
    result = chat(*lines, flags=["--save"])
    assert "takes a.png (64 × 48)" in result.err
    assert "The message was not sent." in result.err
    [(record, nodes)] = saved()
    assert [(it.text, names(it)) for it in nodes[::2]] == [("Hi", []), ("What?", ["a.png"])]
    assert "> [a.png] What?" in chat(flags=["--chat", record.id]).err


def test_a_result_for_a_saved_call_keeps_its_picture(cli, seer, file, saved):
    def messages(*entries):
        return "--messages", file("chat.json", json.dumps(entries).encode())

    tools = ("--tools", file("tools.json", b'[{"name": "look"}]'))
    cli("run", seer, *messages(user(text("Look")), CALL), *tools, "--save")
    result = {"role": "tool", "tool_call_id": "a", "content": [text("Here"), picture()]}
    assert cli("run", seer, *messages(result), "--chat", saved()[0][0].id).out == "Seen\n"
    answered = saved()[0][1][2].message
    assert (answered.result.name, calls.result_line(answered)) == ("look", "← Here [image.png]")


def test_a_terminal_shows_at_once_that_a_picture_is_being_encoded(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    Console().progress(Progress("encode", 0, 1))
    assert "Encoding pictures" in capsys.readouterr().err
