"""The server as OpenAI's own client sees it."""

import os
import signal
import socket
import subprocess
import sys

import httpx2
import openai
import pydantic
import pytest

from fireside import FiresideError, Message, Sampling, Template
from fireside.serving.body import MAX_BODY_BYTES
from fireside.serving.request import MAX_MESSAGES, chat_request
from fireside.serving.served_models import ServedModels
from fireside.serving.server import Server
from fireside.values.listening import Listening
from tests import foreign_stores as stores
from tests.families import OPENS
from tests.helpers import chat, greedy

PLAIN = Template("%1")
HI = [{"role": "user", "content": "hi"}]


@pytest.fixture
def thinker(scripted):
    return scripted("<think>", "Hmm", "</think>", "Hello", " wörld")


def test_a_whole_reply(serve, thinker):
    answer = serve(thinker).chat(model="scripted")
    type(answer).model_validate(answer.to_dict())
    [choice] = answer.choices
    assert (choice.message.content, choice.message.reasoning_content) == ("Hello wörld", "Hmm")
    assert (answer.model, choice.finish_reason, answer.dropped_messages) == ("scripted", "stop", 0)
    assert answer.usage.total_tokens == answer.usage.prompt_tokens + 5


def test_a_streamed_reply(serve, thinker):
    *chunks, usage = serve(thinker).chat(stream=True, stream_options={"include_usage": True})
    for each in (*chunks, usage):
        type(each).model_validate(each.to_dict())
    deltas = [each.choices[0].delta for each in chunks]
    assert "".join(each.content or "" for each in deltas) == "Hello wörld"
    assert "".join(getattr(each, "reasoning_content", "") for each in deltas) == "Hmm"
    assert [each.choices[0].finish_reason for each in chunks] == [None] * len(chunks[1:]) + ["stop"]
    assert (deltas[0].role, usage.choices, usage.usage.completion_tokens) == ("assistant", [], 5)
    assert len({each.id for each in chunks}) == 1


def test_the_server_gives_the_same_reply_as_the_python_api(serve, load, babbler):
    parts = [{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]
    messages = [{"role": "developer", "content": "be brief"}, {"role": "user", "content": parts}]
    served, fields = serve(babbler), {"messages": messages, "seed": 5, "extra_body": {"top_k": 9}}
    first, again = (
        served.chat(**fields, **{it: 20}) for it in ("max_tokens", "max_completion_tokens")
    )
    sampling = Sampling(seed=5, max_tokens=20, top_k=9)
    own = load(babbler).reply([Message("user", "one\ntwo")], system="be brief", sampling=sampling)
    assert first.choices[0].message.content == again.choices[0].message.content == own.text
    assert (first.choices[0].finish_reason, first.usage.prompt_tokens) == (
        "length",
        own.prompt_tokens,
    )
    assert first.usage.prompt_tokens_details.cached_tokens == 0
    assert again.usage.prompt_tokens_details.cached_tokens == own.prompt_tokens - 1


def test_any_integer_is_a_seed_and_a_reply_can_be_sent_back(serve, babbler):
    served = serve(babbler)
    one, two, other = (
        served.chat(seed=it, max_tokens=20).choices[0].message for it in (-1, -1, 2**62)
    )
    assert one.content == two.content != other.content
    assert served.chat(messages=[*HI, one.model_dump(), *HI], max_tokens=1).usage.total_tokens > 30


@pytest.mark.parametrize("stop", [" wö", ["x", "rld!", " w"]])
def test_stop(serve, thinker, stop):
    [choice] = serve(thinker).chat(stop=stop).choices
    assert (choice.message.content, choice.finish_reason) == ("Hello", "stop")


@pytest.mark.filterwarnings("ignore:deprecated")  # The client says so of this route.
def test_a_completion_has_no_template_and_no_reasoning(serve, scripted, babbler, load):
    create = serve(scripted("<think>H", "mm</think>H", "ello wörld")).client.completions.create
    whole = create(model="scripted", prompt=["x"])
    streamed = "".join(
        it.choices[0].text for it in create(model="scripted", prompt="x", stream=True)
    )
    assert whole.choices[0].text == streamed == "<think>Hmm</think>Hello wörld"
    answer = serve(babbler).client.completions.create(
        model="attention", prompt="abc", temperature=0
    )
    assert answer.usage.prompt_tokens < 6
    assert (
        answer.choices[0].text
        == load(babbler).reply("abc", template=PLAIN, sampling=greedy(16)).text
    )


def test_response_formats_on_a_real_model(serve, real_model):
    class City(pydantic.BaseModel):
        name: str
        is_capital: bool

    served, asked = serve(real_model), [{"role": "user", "content": "Describe Paris in JSON."}]
    fields = {"model": "", "messages": asked, "temperature": 0, "max_tokens": 200}
    parsed = served.client.chat.completions.parse(**fields, response_format=City)
    assert (parsed.choices[0].message.parsed.name, parsed.valid) == ("Paris", True)
    free = served.chat(**fields | {"max_tokens": 8}, response_format={"type": "json_object"})
    assert (free.choices[0].message.content[:2], free.valid) == ('{"', False)


def test_dropped_history_is_reported_and_too_much_is_refused(serve, babbler):
    served = serve(babbler, context=256)
    long = [{"role": ("user", "assistant")[at % 2], "content": "word " * 10} for at in range(11)]
    *_, last = served.chat(messages=long, max_tokens=2, stream=True)
    assert served.chat(messages=long, max_tokens=2).dropped_messages == last.dropped_messages > 0
    for words, cause in ((100, "This message takes"), (10_000, "many times what fits")):
        with pytest.raises(openai.BadRequestError, match=cause) as refused:
            served.chat("word " * words, stream=True)
        assert (refused.value.code, refused.value.param) == ("context_length_exceeded", "messages")
    for route, name in (("responses", "input"), ("completions", "prompt")):
        assert served.http.post(route, json={name: "word " * 100}).json()["error"]["param"] == name


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools[0].type"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"best_of": 2}, "best_of"),
        ({"audio": {}}, "audio"),
        ({"temprature": 1}, "temprature"),
        ({"temperature": 3}, "temperature"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_completion_tokens": 1.5}, "max_completion_tokens"),
        ({"response_format": {"type": "text", "schema": {}}}, "response_format.schema"),
        (
            {"messages": [{"role": "user", "content": [{"type": "text"}]}]},
            "messages[0].content[0].text",
        ),
        ({"stream": "yes"}, "stream"),
        ({"logit_bias": {"99999": 1}}, "logit_bias"),
        ({"stop": [1]}, "stop"),
        ({"stop": "x", "response_format": {"type": "json_object"}}, "stop"),
        ({"response_format": {"type": "xml"}}, "response_format.type"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": 1}}}},
            "response_format",
        ),
        ({"messages": []}, "messages"),
        ({"messages": None}, "messages"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "messages[0].tool_call_id"),
        (
            {"messages": [{"role": "assistant", "tool_calls": [{}]}]},
            "messages[0].tool_calls[0].name",
        ),
        (
            {"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]},
            "messages[0].content[0].type",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(serve, babbler, fields, param):
    answer = serve(babbler).http.post("chat/completions", json={"messages": HI} | fields)
    error = answer.json()["error"]
    assert (answer.status_code, error["param"], error["type"]) == (
        400,
        param,
        "invalid_request_error",
    )
    assert error.keys() == {"message", "type", "param", "code"}


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"stream": 1}, "invalid_type", "stream is not valid. Expected bool, got int."),
        ({"max_completion_tokens": 0}, "invalid_value", "max_completion_tokens is not valid"),
        ({"messages": [{"role": "user"}]}, "missing_required_parameter", "messages[0].content is"),
        ({"messages": [{"role": None}]}, "missing_required_parameter", "messages[0].role is"),
        ({"messages": [{"role": "x\ud83d"}]}, "unsupported_parameter", "'x?' as messages[0].role"),
        ({"max_token": 1}, "unsupported_parameter", "max_token. Did you mean max_tokens?"),
    ],
)
def test_an_error_names_the_field_and_the_fault(fields, code, words):
    with pytest.raises(FiresideError) as refused:
        chat_request({"messages": HI} | fields)
    assert (refused.value.code, words in str(refused.value)) == (code, True)


def test_too_many_messages_are_refused_before_any_is_read(serve, babbler):
    assert len(chat_request({"messages": HI * MAX_MESSAGES}).turn.messages) == MAX_MESSAGES
    # Reading the first message would raise another error.
    messages = [{"role": "nobody"}] + [{"role": "user", "content": ""}] * 399_999
    answer = serve(babbler).http.post("chat/completions", json={"messages": messages})
    error = answer.json()["error"]
    assert (answer.status_code, error["code"]) == (400, "array_above_max_length")
    assert "400,000 items, and the limit is 20,000" in error["message"]


def test_no_op_values_of_unsupported_fields_are_accepted(serve, thinker):
    neutral = {
        "tools": [],
        "tool_choice": "auto",
        "n": 1,
        "user": "me",
        "stop": None,
        "logprobs": False,
        "extra_body": {"grammar": " "},
    }
    answer = serve(thinker).chat(**neutral, max_tokens=-1, reasoning_effort="low")
    assert (answer.choices[0].message.content, "level" in answer.notices[0]) == (
        "Hello wörld",
        True,
    )


def test_names_and_a_last_instruction_reach_the_model():
    said = [{"role": "user", "name": "Ann", "content": "a"}, {"role": "assistant", "content": "b"}]
    turn = chat_request({"messages": [*said, {"role": "developer", "content": "c"}]}).turn
    assert turn.messages == tuple(chat("Ann: a", "b", "c"))


def test_only_listed_models_can_be_named_and_the_loaded_one_is_first(serve, scripted, hub):
    stores.ollama(scripted("Llama", name="other"))
    unlisted, served = scripted("No", name="unlisted"), serve(scripted("Given", name="zebra"))

    def listed():
        return [each.id for each in served.client.models.list()]

    assert listed() == ["zebra", "tiny:latest"]
    assert served.chat(model="tiny:latest").choices[0].message.content == "Llama"
    assert listed() == ["tiny:latest", "zebra"]
    assert served.chat().choices[0].message.content == "Given"
    assert served.client.models.retrieve("tiny:latest").owned_by == "fireside"
    for name in (str(unlisted), "unlisted", "owner/repo"):
        with pytest.raises(openai.NotFoundError, match="not on offer"):
            served.chat(model=name)
    with pytest.raises(openai.NotFoundError, match=r"Did you mean zebra\?"):
        served.chat(model="zerba")
    assert hub.requests == []


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Origin": "https://example.com"}, "foreign_origin"),
        ({"Origin": "app://obsidian.md"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Host": "example.com"}, "foreign_host"),
        ({"Host": "127.0.0.1.example.com:80"}, "foreign_host"),
        ({"Host": "example.com", "Origin": "http://example.com"}, "foreign_host"),
        ({"Host": "localhost:1"}, None),
        ({"Host": "[::1]:1"}, None),
    ],
)
def test_a_web_page_cannot_use_it(serve, headers, code):
    answer = serve().http.get("models", headers=headers)
    assert (answer.status_code, answer.json().get("error", {}).get("code")) == (
        403 if code else 200,
        code,
    )


def test_a_key_is_checked_on_every_route(serve, thinker):
    served = serve(thinker, key="secret")
    assert served.chat().choices
    for route in ("models", "chat/completions", "nowhere"):
        for headers in ({}, {"Authorization": "Bearer secre"}, {"Authorization": "secret"}):
            assert served.http.post(route, headers=headers).status_code == 401


def test_bad_bodies_and_routes_get_errors_in_the_same_shape(serve, thinker):
    http = serve(thinker).http
    answers = [
        *(
            http.post("chat/completions", content=it)
            for it in (b"{", b"[]", b"\xff", b"[" * 99_999)
        ),
        http.post("completions", content=b'{"prompt": "x", "temperature": NaN}'),
        http.post("completions", content=b'{"prompt": "x", "temperature\\ud83d": 1}'),
        http.post("completions", content=bytes(MAX_BODY_BYTES + 1)),
        http.post("completions", content=(bytes(MAX_BODY_BYTES // 2) for _ in range(3))),
        http.post("moderations"),
        http.get("completions"),
    ]
    assert [each.status_code for each in answers] == [400] * 6 + [413, 413, 404, 405]
    assert all(each.json()["error"]["message"] for each in answers)


def test_an_address_that_others_could_reach_needs_a_key(serve):
    with pytest.raises(FiresideError, match="needs an API key"):
        Server(ServedModels(serve().worker), Listening(host="0.0.0.0", port=0), "")


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
def test_the_command(thinker, cleanup):
    command = [sys.executable, "-m", "fireside_gui", "serve", thinker, "--context", "256"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = subprocess.run([*command, "--port", str(taken.getsockname()[1])], **pipes)
    assert (refused.returncode, "already in use" in refused.stderr) == (1, True)
    options = ["--port", "0", "--allow-origin", "app://one", "--allow-origin", "app://two"]
    process = cleanup.enter_context(subprocess.Popen([*command, *options], **pipes))
    cleanup.callback(process.kill)
    url = f"{process.stdout.readline().split()[-1]}/completions"
    answers = [
        httpx2.post(url, json={"prompt": "x" * it}, headers={"Origin": origin}, trust_env=False)
        for it, origin in ((9, "app://one"), (300, "app://two"), (9, "app://three"))
    ]
    assert [each.status_code for each in answers] == [200, 400, 403]
    process.send_signal(signal.SIGINT)
    assert (process.communicate(), process.returncode) == (("", ""), 130)


@pytest.mark.parametrize("name", ["reasoning_budget_tokens", "thinking_budget_tokens"])
def test_reasoning_takes_an_effort_and_a_budget(serve, scripted, name):
    served = serve(scripted("one ", "two ", "</muse>", "Yes", chat_template=OPENS))
    limited = served.chat(extra_body={name: 1}, reasoning_effort="minimal")
    free = served.chat(extra_body={name: -1})
    thoughts = [each.choices[0].message.reasoning_content for each in (limited, free)]
    assert thoughts == ["one ", "one two "]
    assert limited.usage.prompt_tokens - free.usage.prompt_tokens == len("Effort low.")
    with pytest.raises(openai.BadRequestError, match=name):
        served.chat(extra_body={name: -2})


@pytest.mark.parametrize(("effort", "is_on"), [("low", True), ("huge", False), ("none", False)])
def test_only_a_known_effort_overrides_the_switch(effort, is_on):
    fields = {"reasoning_effort": effort, "chat_template_kwargs": {"enable_thinking": False}}
    assert chat_request({"messages": HI, **fields}).turn.reasoning is is_on
