"""`image_url` and `input_image`."""

import base64
import threading

import openai
import pytest

from fireside import Engine, Message, Sampling
from fireside.serving import body, images
from fireside.serving.request import chat_request
from fireside.serving.served_models import ServedModels
from fireside.values.errors import FieldError
from tests.backend.serving.test_as_remote import model_of
from tests.backend.test_remote_pictures import ASKED, LOOKED
from tests.backend.test_remote_turns import events_of
from tests.pictures import drawn, png

GREEDY = {"max_tokens": 6, "temperature": 0}
CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "look"}}]}


def url_of(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


RED, BLUE = url_of(png("red", seed=1)), url_of(png("blue", seed=2))


def picture(url=RED):
    return {"type": "image_url", "image_url": {"url": url, "detail": "high"}}


def input_image(url=RED):
    return {"type": "input_image", "image_url": url, "detail": "auto"}


def text(words):
    return {"type": "text", "text": words}


def user(*content):
    return {"role": "user", "content": list(content)}


def refusal(call, **fields):
    with pytest.raises(openai.APIStatusError) as caught:
        call(model="", **fields)
    return caught.value


@pytest.fixture
def decodings(monkeypatch):
    """The name of the thread on which each picture was decoded."""

    def image_from(*arguments):
        threads.append(threading.current_thread().name)
        return decode(*arguments)

    threads, decode = [], images.image_from
    monkeypatch.setattr(images, "image_from", image_from)
    return threads


def test_texts_and_pictures_keep_their_order():
    bare = {"type": "image_url", "image_url": BLUE}
    said = user(text("a"), text("b"), picture(), text("c"), bare, picture(), text("d"))
    [message] = chat_request({"messages": [said | {"name": "Ann"}]}).turn.messages
    red, blue = drawn("red", seed=1, name="image.png"), drawn("blue", seed=2, name="image.png")
    assert message.segments == ["Ann: a\nb", red, "c", blue, red, "d"]


def test_a_data_url_is_read_as_clients_write_it():
    data = png("red", seed=1) + b"\xff\xfe\xfb" * 2 + b"\0"
    plain = base64.b64encode(data).decode()
    for url in (
        f"data:image/jpeg;base64,{plain.rstrip('=')}",
        f"DATA:application/octet-stream;name=a.png;BASE64,{base64.encodebytes(data).decode()}",
        f"data:;base64,{base64.urlsafe_b64encode(data).decode()}",
        f"data:image/png;base64,{plain.replace('+', '%2B').replace('/', '%2F')}",
    ):
        assert images.file_in(url)[0] == data


@pytest.mark.parametrize(
    ("message", "param", "cause"),
    [
        (user({"type": "image_url"}), "image_url", "is required"),
        (user({"type": "image_url", "image_url": {}}), "image_url.url", "is required"),
        (user({"type": "image_url", "image_url": 1}), "image_url", "not valid"),
        (user(picture("data:image/png;base64,é")), "image_url.url", "not valid base64"),
        (user(picture(url_of(b"<svg/>"))), "image_url.url", "is not a PNG"),
        (user(picture(url_of(png()[:60]))), "image_url.url", "damaged"),
        (user(picture()) | {"role": "system"}, "type", "only a user's message"),
        (user(picture()) | {"role": "assistant"}, "type", "only a user's message"),
    ],
)
def test_a_bad_picture_is_refused_by_its_place(message, param, cause):
    with pytest.raises(FieldError, match=cause) as caught:
        chat_request({"messages": [message]})
    assert caught.value.param == f"messages[0].content[0].{param}"


def test_no_address_is_fetched_and_no_path_is_opened(
    serve, seeing_babbler, remote, tmp_path, decodings
):
    client = serve(seeing_babbler).client
    chat, respond = client.chat.completions.create, client.responses.create
    (path := tmp_path / "red.png").write_bytes(png())
    address = f"http://{remote.host}/red.png"
    for url in (address, f"{address}?data:image/png;base64,", path.as_uri(), str(path)):
        error = refusal(chat, messages=[user(picture(), picture(url))])
        assert (error.status_code, error.param) == (400, "messages[0].content[1].image_url.url")
        assert "never fetches an address or opens a file" in error.message
        assert (
            refusal(respond, input=[user(input_image(url))]).param
            == "input[0].content[0].image_url"
        )
        result = {"role": "tool", "tool_call_id": "a", "content": [picture(url)]}
        read = chat_request({"messages": [user(), CALL, result]}).turn.messages[-1]
        assert read.segments == ["(A picture or a file, which this model cannot read.)"]
    by_id = user({"type": "input_image", "file_id": str(path)})
    assert refusal(respond, input=[by_id]).param == "input[0].content[0].file_id"
    assert (remote.requests, decodings) == (0, [])


def test_a_picture_is_seen_and_decoded_once_off_the_servers_thread(
    serve, seeing_babbler, decodings
):
    served = serve(seeing_babbler)
    chat = [user(text("See"), picture(), text("What?"))]
    first = served.chat(messages=chat, **GREEDY)
    other = served.chat(messages=[user(text("See"), picture(BLUE), text("What?"))], **GREEDY)
    assert other.usage.prompt_tokens == first.usage.prompt_tokens
    assert other.usage.prompt_tokens_details.cached_tokens < first.usage.prompt_tokens - 16
    served.chat(messages=chat, **GREEDY)
    result = {"role": "tool", "tool_call_id": "a", "content": [picture(BLUE)]}
    later = served.chat(messages=[*chat, CALL, result], **GREEDY)
    assert later.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens - 16
    assert decodings == ["fireside-server-images_0"] * 2


def test_a_stored_response_keeps_its_pictures(serve, seeing_babbler, decodings):
    def respond(*items, **fields):
        return create(model="", input=list(items), max_output_tokens=2, temperature=0, **fields)

    def tokens_with(*output):
        result = {"type": "function_call_output", "call_id": "a", "output": list(output)}
        return respond(call, result, previous_response_id=first.id).usage.input_tokens

    served = serve(seeing_babbler)
    create, call = (
        served.client.responses.create,
        {"type": "function_call", "call_id": "a", "name": "look"},
    )
    first = respond(user(input_image(), {"type": "input_text", "text": "What?"}))
    as_chat = served.chat(messages=[user(picture(), text("What?"))], max_tokens=1)
    assert first.usage.input_tokens == as_chat.usage.prompt_tokens
    cost = first.usage.input_tokens - served.chat("What?", max_tokens=1).usage.prompt_tokens
    assert cost >= 16
    assert tokens_with() > first.usage.input_tokens
    assert tokens_with(input_image(BLUE)) == pytest.approx(tokens_with() + cost, abs=2)
    assert len(decodings) == 2


def test_a_model_that_cannot_see_refuses_a_new_picture_and_goes_on_after_an_old_one(serve, babbler):
    served, reply = serve(babbler), {"role": "assistant", "content": "Red"}
    for messages in ([user(picture())], [user(picture()), user(text("What?"))]):
        error = refusal(served.client.chat.completions.create, messages=messages, stream=True)
        assert (error.status_code, error.param) == (400, "messages")
        assert "cannot see pictures" in error.message
    result = {"role": "tool", "tool_call_id": "a", "content": "See below"}
    for messages in ([user(picture()), reply, user()], [user(), CALL, result, user(picture())]):
        assert "gets only its name" in " ".join(served.chat(messages=messages, **GREEDY).notices)


def test_the_limits_are_checked_before_any_decoding(serve, seeing_babbler, decodings, monkeypatch):
    served = serve(seeing_babbler)
    chat = served.client.chat.completions.create
    many = served.http.post(
        "chat/completions", json={"messages": [user(*[picture()] * (images.MAX_IMAGES + 1))]}
    )
    assert many.json()["error"]["code"] == "array_above_max_length"
    monkeypatch.setattr(body, "MAX_BODY_BYTES", 300)
    monkeypatch.setattr(body, "MAX_BYTES_WITH_IMAGES", 300 + 2 * len(RED))
    assert refusal(chat, messages=[user(picture(), text("a" * 300))]).status_code == 413
    assert refusal(chat, messages=[user(*[picture()] * 3)]).status_code == 413
    assert not decodings
    assert served.chat(messages=[user(picture())], max_tokens=1).usage.completion_tokens == 1


def test_decoded_pictures_are_limited_in_a_request_and_in_memory(
    serve, babbler, decodings, monkeypatch
):
    def ask(*urls):
        old = [user(*map(picture, urls)), {"role": "assistant", "content": "A"}]
        return served.http.post("chat/completions", json={"messages": old, **GREEDY}).status_code

    served, sizes = serve(babbler), [len(png("red", seed=1)), len(png("blue", seed=2))]
    monkeypatch.setattr(images, "MAX_DECODED_BYTES", sum(sizes) - 1)
    assert [ask(RED, BLUE), ask(BLUE), len(decodings), ask(RED), len(decodings)] == [
        413,
        200,
        2,
        200,
        3,
    ]


def test_another_fireside_learns_which_model_can_see_and_sends_it_pictures(
    serve, seeing_babbler, babbler
):
    def tokens(*messages):
        return events_of(model, *messages, sampling=Sampling(max_tokens=1))[-1].prompt_tokens

    model = model_of(serve(seeing_babbler))
    assert (model.can_see, model_of(serve(babbler)).can_see) == (True, False)
    cost = tokens(ASKED) - tokens(Message("user", ASKED.content))
    assert cost >= 16
    assert tokens(*LOOKED) > tokens(*LOOKED[:1]) + 2 * cost


def test_a_named_projector_is_only_for_the_default_model(tmp_path):
    served = ServedModels(None, Engine(mmproj="mine.gguf"), default=tmp_path / "a.gguf")
    projectors = [served.engine_for(tmp_path / it).mmproj for it in ("a.gguf", "b.gguf")]
    assert projectors == ["mine.gguf", None]
