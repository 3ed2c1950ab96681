"""`/v1/responses`."""

import itertools
import json

import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent

from fireside import FiresideError, Format, Message, Reply
from fireside.serving.choice import Choice, Delta
from fireside.serving.errors import ApiError
from fireside.serving.responses import store
from fireside.serving.responses.encoder import ResponseEncoder
from fireside.serving.responses.request import response_request
from fireside.values.events import CallPiece, Piece
from fireside.values.tools import CutCall, ToolCall, ToolChoice

EVENT = pydantic.TypeAdapter(ResponseStreamEvent)
CITY = {"type": "object", "properties": {"city": {"const": "Lyon"}}, "required": ["city"]}
WEATHER = {
    "type": "function",
    "name": "weather",
    "parameters": CITY | {"additionalProperties": False},
    "strict": True,
}
PATCH = {"type": "custom", "name": "patch", "format": {"type": "text"}}
SKY = {"type": "namespace", "name": "sky", "description": "Looks up.", "tools": [WEATHER]}


def read(**fields):
    return response_request(store.ResponseStore(), {"input": "hi"} | fields)


def checked(events):
    """Return the events' kinds, with repeats merged, once each has passed OpenAI's own types."""
    for number, each in enumerate(events):
        assert EVENT.validate_python(each).sequence_number == number
    kinds = (each["type"].removeprefix("response.") for each in events)
    return [kind for kind, _ in itertools.groupby(kinds)]


def streamed(served, **fields):
    with served.client.responses.create(model="", input="hi", stream=True, **fields) as stream:
        return [each.to_dict() for each in stream]


def item_events(*inner):
    return ["output_item.added", *inner, "output_item.done"]


def text_events(kind):
    return item_events("content_part.added", f"{kind}.delta", f"{kind}.done", "content_part.done")


CALL_EVENTS = item_events("function_call_arguments.delta", "function_call_arguments.done")


@pytest.fixture
def thinker(scripted):
    return scripted("<think>", "Hmm", ", yes", "</think>", "Hello", " wörld")


def test_a_whole_response(serve, thinker):
    answer = serve(thinker).client.responses.create(model="", input="hi", instructions="Be kind.")
    Response.model_validate(answer.to_dict())
    assert (answer.status, answer.instructions) == ("completed", "Be kind.")
    assert (answer.output[0].content[0].text, answer.output_text) == ("Hmm, yes", "Hello wörld")
    usage = answer.usage
    assert (usage.output_tokens, usage.output_tokens_details.reasoning_tokens) == (6, 2)


def test_a_streamed_response(serve, thinker):
    served = serve(thinker)
    events = streamed(served)
    middle = [*text_events("reasoning_text"), *text_events("output_text")]
    assert checked(events) == ["created", "in_progress", *middle, "completed"]
    done = [each["item"] for each in events if each["type"] == "response.output_item.done"]
    assert events[-1]["response"]["output"] == done
    with served.client.responses.stream(model="", input="hi") as stream:
        deltas = [each for each in stream if each.type == "response.output_text.delta"]
        assert deltas[-1].snapshot == stream.get_final_response().output_text == "Hello wörld"


def test_a_response_that_is_cut_short(serve, thinker):
    response = streamed(serve(thinker), max_output_tokens=5)[-1]["response"]
    assert response["incomplete_details"] == {"reason": "max_output_tokens"}
    statuses = [each["status"] for each in (response, *response["output"])]
    assert statuses == ["incomplete", "completed", "incomplete"]


def test_truncation_can_be_refused(serve, babbler):
    create = serve(babbler, context=256).client.responses.create
    long = [{"role": ("user", "assistant")[at % 2], "content": "word " * 10} for at in range(11)]
    assert create(model="", input=long, max_output_tokens=1).dropped_messages > 0
    with pytest.raises(openai.BadRequestError, match="context holds 256"):
        create(model="", input=long, truncation="disabled")


def test_a_call_and_three_ways_to_send_its_output(serve, caller):
    served = serve(caller)
    events = streamed(served, tools=[WEATHER])
    assert checked(events) == ["created", "in_progress", *CALL_EVENTS, "completed"]
    first = events[-1]["response"]
    [call] = first["output"]
    assert (call["name"], json.loads(call["arguments"])) == ("weather", {"city": "Lyon"})
    hi = {"role": "user", "content": "hi"}
    output = {"type": "function_call_output", "call_id": call["call_id"], "output": "Sunny"}
    answers = [
        served.client.responses.create(model="", tools=[WEATHER], **fields)
        for fields in (
            {"input": [hi, call, output]},
            {"input": [hi, {"type": "item_reference", "id": call["id"]}, output]},
            {"input": [output], "previous_response_id": first["id"]},
        )
    ]
    [(text, _)] = {(each.output_text, each.usage.input_tokens) for each in answers}
    assert text == "Done."


def test_only_what_was_stored_can_be_fetched_until_it_is_deleted(serve, thinker):
    responses = serve(thinker).client.responses
    kept, unkept = (responses.create(model="", input="hi", store=it) for it in (True, False))
    assert responses.retrieve(kept.id).to_dict() == kept.to_dict()
    responses.delete(kept.id)
    for gone in (kept, unkept):
        with pytest.raises(openai.NotFoundError):
            responses.retrieve(gone.id)
        with pytest.raises(openai.BadRequestError) as refused:
            responses.create(model="", input="hi", previous_response_id=gone.id)
        assert refused.value.code == "previous_response_not_found"


@pytest.mark.parametrize(("limit", "value"), [("MOST_RESPONSES", 2), ("MOST_BYTES", 2500)])
def test_the_oldest_responses_are_dropped(monkeypatch, limit, value):
    monkeypatch.setattr(store, limit, value)
    stored = store.ResponseStore()
    for name in "abc":
        stored.add({"id": name, "output": [{"id": name * 2}]}, [{"content": "x" * 1000}])
    assert [stored.conversation(name)[-1]["id"] for name in "bc"] == ["bb", "cc"]
    for find in (lambda: stored.response("a"), lambda: stored.item("aa", "input[0]")):
        with pytest.raises(ApiError, match="keeps only the latest"):
            find()


def encoded(pieces, ending, tools=(WEATHER,)):
    """Return the events for pieces that no tiny model would write."""
    encoder = ResponseEncoder("model", read(tools=list(tools)), store.ResponseStore())
    data = encoder.opening() + b"".join(encoder.delta(Delta(each)) for each in pieces)
    if isinstance(ending, ApiError):
        data += encoder.failure(ending)
    else:
        counts = ("prompt_tokens", "reused_tokens", "generated_tokens", "dropped_messages", "seed")
        figures = dict.fromkeys((*counts, "first_token_seconds", "tokens_per_second"), 0)
        choice = Choice(0)
        choice.reply = Reply(text="", reasoning="", gpu=False, **figures, **ending)
        data += encoder.choice_ending(choice) + encoder.ending([choice])
    lines = data.decode().splitlines()
    return [json.loads(each.removeprefix("data: ")) for each in lines if each.startswith("data: ")]


@pytest.mark.parametrize("arguments", ['{"ci', "{}"])
def test_a_cut_call_is_never_done(arguments):
    pieces = [
        Piece("Hm", True),
        CallPiece("a", "weather", "{}"),
        CallPiece("b", "weather", arguments),
    ]
    calls = {
        "tool_calls": (ToolCall("a", "weather", {}),),
        "cut_calls": (CutCall("weather", arguments),),
    }
    events = encoded(pieces, {"finish": "length"} | calls)
    middle = [*text_events("reasoning_text"), *CALL_EVENTS, *CALL_EVENTS[:2]]
    assert checked(events) == ["created", "in_progress", *middle, "incomplete"]
    assert [each.get("call_id") for each in events[-1]["response"]["output"]] == [None, "a"]


def test_an_empty_reply_has_a_message_and_a_failure_ends_the_stream():
    [message] = encoded([], {"finish": "end"})[-1]["response"]["output"]
    assert message["content"][0]["text"] == ""
    events = encoded([Piece("Hi")], ApiError("Gone.", status=503))
    assert (checked(events)[-1], events[-1]["response"]["error"]["message"]) == ("failed", "Gone.")


def test_custom_and_namespaced_tools_are_functions_only_to_the_model():
    calls = (ToolCall("a", "patch", {"input": 'say "a"\n'}), ToolCall("b", "sky__weather", {}))
    pieces = [CallPiece(each.id, each.name, each.text) for each in calls]
    events = encoded(pieces, {"finish": "tool_calls", "tool_calls": calls}, (PATCH, SKY))
    custom_events = item_events("custom_tool_call_input.delta", "custom_tool_call_input.done")
    assert checked(events)[2:-1] == [*custom_events, *CALL_EVENTS]
    custom, inner = output = events[-1]["response"]["output"]
    assert (custom["type"], custom["input"]) == ("custom_tool_call", 'say "a"\n')
    assert (inner["namespace"], inner["name"]) == ("sky", "weather")
    turn = read(input=output, tools=[PATCH, SKY], tool_choice=PATCH).completion.turn
    assert [each.name for each in turn.tools] == ["patch", "sky__weather"]
    assert (turn.messages[0].tool_calls, turn.tool_choice) == (calls, ToolChoice.of("patch"))


def test_a_request_as_codex_makes_it():
    def said(role, kind, text):
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    thought = {"type": "reasoning", "summary": [], "encrypted_content": None}
    picture = {"type": "input_image", "image_url": "data:"}
    completion = read(
        instructions="Write code.",
        input=[
            said("developer", "input_text", "Ask first."),
            said("user", "input_text", "hi"),
            thought | {"content": [{"type": "reasoning_text", "text": "Hmm"}]},
            said("assistant", "output_text", "Looking."),
            {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": [picture]},
        ],
        tools=[WEATHER, {"type": "web_search", "external_web_access": False}],
        reasoning={"effort": "high", "summary": "auto"},
        text={"format": {"type": "json_schema", "name": "x", "schema": CITY, "strict": True}},
        include=["reasoning.encrypted_content"],
        store=False,
        prompt_cache_key="1",
    ).completion
    turn, call = completion.turn, ToolCall("a", "weather", {})
    assert turn.messages == (
        Message("system", "Write code."),
        Message("system", "Ask first."),
        Message("user", "hi"),
        Message("assistant", "Looking.", reasoning="Hmm", parts=[call]),
        Message.result_of(call, "(A picture or a file, which this model cannot read.)"),
    )
    assert (turn.reasoning_effort, turn.constraint) == ("high", Format.json_schema(CITY))
    assert completion.notices == (
        "Fireside runs no tools, so the model was not offered web_search.",
    )


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"input": []}, "input"),
        ({"metadata": {"a": 1}}, "metadata"),
        ({"input": [{"type": "web_search_call"}]}, "input[0].type"),
        ({"input": [{"type": "function_call_output", "output": ""}]}, "input[0].call_id"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_file"}]}]},
            "input[0].content[0].type",
        ),
        ({"input": [{"id": "msg_1"}]}, "input[0].id"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"tools": [WEATHER], "tool_choice": {"type": "web_search"}}, "tool_choice.type"),
        ({"tools": [SKY | {"tools": [{"type": "mcp", "name": "a"}]}]}, "tools[0].tools[0].type"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
        ({"top_logprobs": 21}, "top_logprobs"),
        ({"n": 2}, "n"),
        ({"background": True}, "background"),
        ({"conversation": "conv_1"}, "conversation"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(fields, param):
    with pytest.raises(FiresideError) as refused:
        read(**fields)
    assert refused.value.param == param
