"""Tools in chat completions."""

import json

import openai
import pytest

from fireside import FiresideError, Message
from fireside.serving.request import chat_request
from fireside.values.tools import CutCall, ToolCall, ToolChoice, ToolResult
from tests.calling_models import TEMPLATE

HI = [{"role": "user", "content": "hi"}]
LYON = {"city": "Lyon"}


def tool(name, **constants):
    properties = {key: {"const": value} for key, value in constants.items()}
    schema = {"properties": properties, "required": list(constants), "additionalProperties": False}
    function = {"name": name, "parameters": {"type": "object"} | schema, "strict": True}
    return {"type": "function", "function": function}


def named(name):
    return {"type": "function", "function": {"name": name}}


def allowed(mode, *names):
    return {
        "type": "allowed_tools",
        "allowed_tools": {"mode": mode, "tools": list(map(named, names))},
    }


WEATHER, CLOCK = tool("weather", **LYON), tool("clock")


def calls(message):
    return [
        (it.function.name, json.loads(it.function.arguments)) for it in message.tool_calls or ()
    ]


def test_a_call_and_its_result(serve, caller):
    served = serve(caller)
    first = served.chat(tools=[WEATHER])
    type(first).model_validate(first.to_dict())
    message = first.choices[0].message
    assert (first.choices[0].finish_reason, message.content) == ("tool_calls", None)
    assert calls(message) == [("weather", LYON)]
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Sunny"}
    second = served.chat(messages=[*HI, message, result], tools=[WEATHER])
    assert (second.choices[0].finish_reason, second.choices[0].message.content) == ("stop", "Done.")
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens


def test_a_streamed_call_is_named_once_and_then_comes_in_pieces(serve, caller):
    completions = serve(caller).client.chat.completions
    with completions.stream(model="", messages=HI, tools=[WEATHER]) as stream:
        chunks = [each.chunk for each in stream if each.type == "chunk"]
        [choice] = stream.get_final_completion().choices
    for each in chunks:
        type(each).model_validate(each.to_dict())
    first, *rest = (
        call.to_dict() for it in chunks for call in it.choices[0].delta.tool_calls or ()
    )
    opening = {"index": 0, "type": "function", "function": {"name": "weather", "arguments": ""}}
    assert first == opening | {"id": choice.message.tool_calls[0].id}
    assert {(*each, *each["function"]) for each in rest} == {("index", "function", "arguments")}
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert calls(choice.message) == [("weather", LYON)]


def test_the_choice_of_tool_is_enforced(serve, caller):
    served = serve(caller)
    for choice, expected in (
        ("none", []),
        (named("clock"), [("clock", {})]),
        (named("weather"), [("weather", LYON)]),
        (allowed("auto", "clock"), [("clock", {})]),
        (allowed("required", "weather"), [("weather", LYON)]),
    ):
        answer = served.chat(tools=[WEATHER, CLOCK], tool_choice=choice, max_tokens=200)
        assert calls(answer.choices[0].message) == expected


def test_a_required_call_comes_even_from_a_model_that_knows_no_tools(serve, babbler):
    fields = {"tool_choice": "required", "parallel_tool_calls": False, "max_tokens": 300}
    answer = serve(babbler, context=4096).chat(tools=[WEATHER], seed=1, **fields)
    assert calls(answer.choices[0].message) == [("weather", LYON)]


def test_a_cut_call_is_never_presented_as_finished(serve, caller):
    served, fields = serve(caller), {"tools": [tool("weather", city="Lyon" * 30)]}
    fields["max_tokens"] = served.chat(**fields).usage.completion_tokens - 30
    whole = served.chat(**fields)
    *_, last = served.chat(**fields, stream=True)
    assert whole.choices[0].message.tool_calls is None
    for each in (whole, last):
        assert (each.choices[0].finish_reason, each.cut_calls[0]["name"]) == ("length", "weather")


def test_a_call_beside_a_response_format(serve, scripted):
    pieces = ("<tool_call>", "</tool_call>", "<|im_end|>", "<answer>", '{"sky": "clear"}')
    caller = scripted(*pieces, chat_template="{% set answers = true %}" + TEMPLATE)
    wanted = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": "object"}}}
    served, fields = serve(caller), {"tools": [WEATHER], "response_format": wanted}
    message = served.chat(**fields).choices[0].message
    assert calls(message) == [("weather", LYON)]
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Sunny"}
    answer = served.chat(messages=[*HI, message, result], **fields)
    assert (answer.choices[0].message.content, answer.valid) == ('{"sky": "clear"}', True)


def test_a_call_after_reasoning(serve, scripted):
    pieces = ("<think>", "Hmm", "</think>", "<tool_call>", "</tool_call>", "<|im_end|>")
    served = serve(scripted(*pieces, chat_template=TEMPLATE))
    message = served.chat(tools=[WEATHER]).choices[0].message
    assert (message.reasoning_content, calls(message)) == ("Hmm", [("weather", LYON)])


def test_a_bad_schema_is_blamed_on_its_field(serve, caller):
    served, bad = serve(caller), {"properties": {"a": {"$ref": "#/b"}}}
    broken = {"type": "function", "function": {"name": "broken", "parameters": bad}}
    for tools, schema, param, words in (
        ([broken], {}, "tools", "broken cannot be used. At properties.a.$ref: #/b does not exist."),
        ([tool("does")], bad, "response_format", "#/b does not exist."),
    ):
        with pytest.raises(openai.BadRequestError) as refused:
            served.chat(tools=tools, response_format={"type": "json_object", "schema": schema})
        assert (refused.value.param, words in str(refused.value)) == (param, True)


@pytest.mark.parametrize(
    ("fields", "choice"),
    [
        ({}, ToolChoice()),
        ({"parallel_tool_calls": False}, ToolChoice(is_parallel=False)),
        ({"tool_choice": named("clock")}, ToolChoice.of("clock")),
        ({"tool_choice": allowed("required", "clock")}, ToolChoice("required", ("clock",))),
        ({"tool_choice": allowed("auto")}, ToolChoice("none")),
    ],
)
def test_each_form_of_choice(fields, choice):
    turn = chat_request({"messages": HI, "tools": [WEATHER, CLOCK]} | fields).turn
    assert (turn.tool_choice, len(turn.tools)) == (choice, 2)


@pytest.mark.parametrize("name", ["parameters", "inputSchema", "input_schema"])
def test_each_name_for_a_schema(name):
    schema = WEATHER["function"]["parameters"]
    [read] = chat_request({"messages": HI, "tools": [{"name": "f", name: schema}]}).turn.tools
    assert read.parameters == schema


def test_earlier_calls_and_results_as_clients_send_them():
    def call(call_id, arguments):
        return {"id": call_id, "index": 0, "function": {"name": "f", "arguments": arguments}}

    made = [call("a", '{"x": 1}'), call("b", {"x": 2}), call("c", ""), call("d", '{"x"')]
    messages = [
        {"role": "assistant", "content": None, "tool_calls": made},
        {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "two"}]},
        {"role": "tool", "content": "one"},
        {"role": "tool", "tool_call_id": "c", "content": None},
        {"role": "system", "content": "Go on."},
    ]
    _, reply, *results, last = chat_request({"messages": HI + messages}).turn.messages
    expected = {"a": {"x": 1}, "b": {"x": 2}, "c": {}}
    assert reply.tool_calls == tuple(ToolCall(it, "f", given) for it, given in expected.items())
    assert reply.cut_calls == (CutCall("f", '{"x"', "Its arguments are not a JSON object."),)
    assert [(each.result, each.content) for each in results] == [
        (ToolResult(call_id, "f"), text)
        for call_id, text in (("b", "two"), ("a", "one"), ("c", ""))
    ]
    assert last == Message("system", "Go on.")


def test_a_blank_beside_a_call_is_no_text_and_a_picture_in_its_result_is_a_sentence():
    call = {"id": "a", "function": {"name": "f", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "data:"}}
    messages = [
        {"role": "assistant", "content": " ", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": [picture]},
    ]
    _, reply, result = chat_request({"messages": HI + messages}).turn.messages
    assert reply.content == ""
    assert result.content == "(A picture or a file, which this model cannot read.)"


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"tools": [CLOCK, CLOCK]}, "tools"),
        ({"tools": ["clock"]}, "tools[0]"),
        ({"tools": [named("a b")]}, "tools[0].function"),
        ({"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
        ({"tools": [CLOCK], "tool_choice": "any"}, "tool_choice"),
        ({"tools": [CLOCK], "tool_choice": named("weather")}, "tool_choice"),
        ({"tools": [CLOCK], "tool_choice": allowed("required")}, "tool_choice.allowed_tools.tools"),
        ({"messages": [HI[0] | {"tool_calls": [CLOCK]}]}, "messages[0].tool_calls"),
    ],
)
def test_a_fault_is_named(fields, param):
    with pytest.raises(FiresideError) as refused:
        chat_request({"messages": HI} | fields)
    assert refused.value.param == param
