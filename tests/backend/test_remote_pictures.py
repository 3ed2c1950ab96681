"""Pictures on their way to a remote model."""

import base64
import json
from dataclasses import replace

import PIL.Image
import pytest

import fireside
from fireside import Cancel, FiresideError, Message, Sampling, Text, ToolCall
from fireside.chats.chat_setup import ChatSetup
from fireside.documents.replying_model import ServerModel
from fireside.remote.body import body_to_show
from fireside.remote.client import RemoteTurn
from fireside.values.messages import amended
from fireside.values.request import TurnRequest
from tests.backend.test_remote_turns import QUESTION, body_of, events_of, model_at, notices
from tests.pictures import drawn, jpeg
from tests.tiny_vision import projector_of

RED, BLUE = drawn("red", name="red.png"), drawn("blue", name="blue.png")
ASKED = Message("user", "What is it?", parts=[RED])
OLD_CHAT = (ASKED, Message("assistant", "Red."), QUESTION)
CALLS = (ToolCall("a", "look", {}), ToolCall("b", "look", {}))
LOOKED = (
    QUESTION,
    Message("assistant", "", parts=CALLS),
    *(
        amended(result := Message.result_of(call, "Here"), parts=(*result.parts, image))
        for call, image in zip(CALLS, (RED, BLUE), strict=True)
    ),
)


def text(words):
    return {"type": "text", "text": words}


def part(image):
    url = f"data:image/png;base64,{base64.b64encode(image.data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def refusal(words):
    return [{"error": {"message": words}}]


def test_neighbouring_messages_are_joined_with_their_pictures_in_place():
    first = Message("user", "then", parts=[Text("First"), RED])
    [sent] = body_of("", first, QUESTION, Message("user", "", parts=[BLUE]))["messages"]
    between = text(f"then\n\n{QUESTION.content}")
    assert sent["content"] == [text("First"), part(RED), between, part(BLUE)]


def test_the_pictures_of_results_follow_them_unless_the_server_takes_them_there():
    *_, one, two, after = body_of("openai", *LOOKED, QUESTION)["messages"]
    assert [(it["tool_call_id"], it["content"]) for it in (one, two)] == [
        ("a", "(Picture 1 of the next message.)\n\nHere"),
        ("b", "(Picture 2 of the next message.)\n\nHere"),
    ]
    assert (after["role"], after["content"][:2]) == ("user", [part(RED), part(BLUE)])
    assert after["content"][2]["text"].endswith(QUESTION.content)
    assert body_of("llamacpp", *LOOKED)["messages"][-1]["content"] == [part(BLUE), text("Here")]


def test_neither_the_location_nor_the_name_of_a_photo_is_sent(remote, tmp_path):
    exif = PIL.Image.Exif()
    exif.get_ifd(0x8825)[18] = "secret datum"
    photo = jpeg(exif=exif, comment="secret comment", xmp=b"<secret/>")
    assert photo.count(b"secret") == 3
    (path := tmp_path / "secret.jpg").write_bytes(photo + b"secret trailer")
    events_of(model_at(remote.host), Message("user", "Where?", parts=[fireside.read_image(path)]))
    url = remote.bodies[0]["messages"][0]["content"][0]["image_url"]["url"]
    header, data = url.split(",")
    assert header == "data:image/jpeg;base64"
    assert b"secret" not in base64.b64decode(data) + json.dumps(remote.bodies).encode()


@pytest.mark.parametrize(
    ("owner", "listed", "routes", "vision"),
    [
        ("acme", {}, {}, (None, None)),
        ("acme", {"architecture": "llama"}, {}, (None, None)),
        ("acme", {"architecture": {"input_modalities": ["text", "image"]}}, {}, (True, True)),
        ("acme", {"architecture": {"input_modalities": ["text"]}}, {}, (False, False)),
        ("library", {}, {"/api/show": {"capabilities": ["completion", "vision"]}}, (True, True)),
        ("library", {}, {"/api/show": {"capabilities": ["completion"]}}, (False, False)),
        ("library", {}, {"/api/show": {}}, (None, None)),
        ("library", {}, {}, (None, None)),
        (
            "organization_owner",
            {},
            {"/api/v0/models": {"data": [{"id": "big", "type": "vlm"}]}},
            (True, None),
        ),
    ],
)
def test_what_a_server_says_of_seeing_is_found(remote, owner, listed, routes, vision):
    remote.owner, remote.listed, remote.routes = owner, listed, routes
    model = model_at(remote.host)
    assert (model.service.vision, model.can_see) == (vision, vision[0])


def test_a_model_that_cannot_see_gets_no_picture_and_none_is_counted(remote):
    def room_and_body():
        model = model_at(remote.host)
        room = ServerModel(model, ChatSetup()).room(OLD_CHAT, Cancel()).tokens
        return room, json.dumps(body_to_show(model, TurnRequest(messages=OLD_CHAT)))

    room, shown = room_and_body()
    assert "red.png" in shown
    assert "image_url" in shown
    assert part(RED)["image_url"]["url"] not in shown
    remote.listed = {"architecture": {"input_modalities": ["text"]}}
    assert room_and_body()[0] == room + 256
    assert "red.png, it gets only its name" in notices(events_of(model_at(remote.host), *OLD_CHAT))
    assert remote.bodies[0]["messages"][0]["content"] == ASKED.full_text


@pytest.mark.parametrize(
    "script",
    [
        refusal("big is not a multimodal model"),
        refusal("unknown variant `image_url`, expected `text`"),
        refusal("messages[0].content must be a string"),
        [413],
    ],
)
def test_after_a_refusal_an_old_chat_goes_on_as_text_and_a_new_picture_does_not(remote, script):
    model, remote.scripts = model_at(remote.host), [script, script]
    with pytest.raises(FiresideError, match=r"big did not take red\.png"):
        events_of(model, ASKED)
    events = events_of(model, *OLD_CHAT)
    assert (events[-1].text, "refused the pictures" in notices(events)) == ("Hello", True)
    assert remote.bodies[-1]["messages"][0]["content"] == ASKED.full_text


@pytest.mark.parametrize(
    "script", [[429], [{"choices": [{"delta": {"content": "A"}}]}, *refusal("image")]]
)
def test_another_failure_is_not_tried_again_without_the_pictures(remote, script):
    model, remote.script = model_at(remote.host), script
    with pytest.raises(FiresideError, match=r"error 429|failed: image"):
        RemoteTurn(model, TurnRequest(messages=OLD_CHAT), Cancel(), id).run()
    assert len(remote.bodies) == 1


def test_pictures_on_a_real_llama_server(llama_server, seeing_babbler):
    def tokens(*messages):
        return events_of(model, *messages, sampling=Sampling(max_tokens=1))[-1].prompt_tokens

    model = model_at(llama_server(seeing_babbler, "--mmproj", projector_of(seeing_babbler))[1])
    assert model.can_see is True
    assert tokens(ASKED) >= tokens(Message("user", ASKED.content)) + 16
    unseen = [amended(it, parts=it.parts[:1]) if it.images else it for it in LOOKED]
    assert tokens(*LOOKED) >= tokens(*unseen) + 32
    blind = model_at(llama_server(seeing_babbler)[1])
    assert blind.can_see is False
    outdated = replace(blind, service=replace(blind.service, vision=(True,)))
    events = events_of(outdated, *OLD_CHAT, sampling=Sampling(max_tokens=1))
    assert "image input is not supported" in notices(events)
