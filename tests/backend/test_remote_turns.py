import json

import pytest

from fireside import Cancel, FiresideError, Format, Message, Sampling
from fireside.remote.body import body_for
from fireside.remote.client import RemoteTurn, with_models
from fireside.remote.service import RemoteModel, Service
from fireside.values.events import CallPiece, Notice
from fireside.values.request import TurnRequest
from fireside.values.tool_history import NOT_RUN
from fireside.values.tools import CutCall, Tool, ToolCall, ToolChoice
from tests.fake_remote import call_delta, calling, delta, saying

CITY = {"properties": {"city": {"const": "Lyon"}}, "required": ["city"]}
TOOLS = (Tool("weather", "The weather.", CITY), Tool("time"))
QUESTION = Message("user", "Weather in Lyon?")
LYON, OSLO = '{"city": "Lyon"}', '{"city": "Oslo"}'
BOTH = [("weather", LYON), ("weather", OSLO)]


def model_at(host):
    service = with_models(Service(f"http://{host}/v1"), "", Cancel())
    return RemoteModel(service, service.models[0])


def events_of(model, *messages, **options):
    events, request = [], TurnRequest(messages=messages or (QUESTION,), **options)
    RemoteTurn(model, request, Cancel(), events.append).run()
    return events


def body_of(kind, *messages, **options):
    model = RemoteModel(Service("http://box/v1", kind=kind), "big")
    return body_for(model, TurnRequest(messages=messages or (QUESTION,), **options))


def notices(events):
    return " ".join(each.text for each in events if isinstance(each, Notice))


def whole_calls(**fields):
    return [call_delta(arguments, name, **fields) for name, arguments in BOTH]


STREAMS = {
    "in pieces": (calling(*BOTH)[:-2], BOTH),
    "no index or id": (whole_calls(), BOTH),
    "one index and id": (whole_calls(index=0, id="call"), BOTH),
    "one index": (
        [
            call_delta("", "weather", index=0, id="a"),
            call_delta(LYON, index=0),
            call_delta("", "weather", index=0, id="b"),
            call_delta(OSLO, index=0),
        ],
        BOTH,
    ),
    "the same call twice": ([call_delta(LYON, "weather")] * 2, BOTH[:1] * 2),
    "all in one chunk": (
        [delta(tool_calls=[{"function": {"name": it, "arguments": text}} for it, text in BOTH])],
        BOTH,
    ),
    "interleaved": (
        [
            call_delta(LYON[:5], "weather", index=1),
            call_delta(OSLO[:5], "weather", index=2),
            call_delta(LYON[5:], index=1),
            call_delta(OSLO[5:], index=2),
        ],
        BOTH,
    ),
    "the name each time, and then all again": (
        [call_delta(it, "weather", index=0, id="a") for it in (LYON[:5], LYON[5:], "", LYON)],
        BOTH[:1],
    ),
    "a new id each time": (
        [call_delta(LYON[:5], "weather", index=0, id="a"), call_delta(LYON[5:], index=0, id="b")],
        BOTH[:1],
    ),
    "the name in pieces": ([call_delta("", "wea"), call_delta(LYON, "ther")], BOTH[:1]),
    "an object": ([call_delta({"city": "Lyon"}, "weather")], BOTH[:1]),
    "no arguments": (
        [call_delta(None, "time"), call_delta("", "weather"), call_delta("null", "time", index=5)],
        [("time", "{}"), ("weather", "{}"), ("time", "{}")],
    ),
}


@pytest.mark.parametrize("finish", ["tool_calls", "stop"])
@pytest.mark.parametrize("way", STREAMS)
def test_calls_are_read_however_a_server_streams_them(remote, way, finish):
    script, expected = STREAMS[way]
    remote.script = [*script, delta(finish), "[DONE]"]
    *events, reply = events_of(model_at(remote.host), tools=TOOLS)
    assert [(each.name, each.text) for each in reply.tool_calls] == expected
    assert (reply.finish, reply.cut_calls) == ("tool_calls", ())
    assert all(isinstance(each, CallPiece) for each in events)
    for call in reply.tool_calls:
        pieces = [each for each in events if each.id == call.id]
        assert {each.name for each in pieces} == {call.name}
        assert (json.loads("".join(it.arguments for it in pieces) or "{}") or {}) == call.arguments


@pytest.mark.parametrize(
    ("arguments", "reason", "finish", "problem"),
    [
        ('{"city": "Ly', "length", "length", "cut short"),
        ("", "length", "length", "cut short"),
        ("", "content_filter", "end", "cut short"),
        ('{"city": "Ly', "tool_calls", "tool_calls", "not JSON"),
        ('{"city": NaN}', "stop", "tool_calls", "NaN"),
        ('{"city": 1e999}', "stop", "tool_calls", "not JSON"),
        ('["Lyon"]', "stop", "tool_calls", "must be an object"),
    ],
)
def test_a_call_that_is_not_whole_is_kept_apart(remote, arguments, reason, finish, problem):
    remote.script = calling(("time", {}), ("weather", arguments), text="Well.", finish=reason)
    reply = events_of(model_at(remote.host), tools=TOOLS)[-1]
    [call], [cut] = reply.tool_calls, reply.cut_calls
    assert (reply.text, reply.finish, call.name) == ("Well.", finish, "time")
    assert (cut.name, cut.arguments, problem in cut.problem) == ("weather", arguments, True)


def test_a_broken_connection_keeps_the_open_call(remote):
    remote.script, events = [call_delta('{"ci', "weather")], []
    request = TurnRequest(messages=(QUESTION,), tools=TOOLS)
    with pytest.raises(FiresideError, match="broke off"):
        RemoteTurn(model_at(remote.host), request, Cancel(), events.append).run()
    assert (events[-1].finish, events[-1].cut_calls) == ("error", (CutCall("weather", '{"ci'),))


def test_a_choice_holds_even_if_the_server_ignores_it(remote):
    model, options = model_at(remote.host), {"tools": TOOLS, "tool_choice": ToolChoice.of("time")}
    remote.scripts = [calling(("weather", LYON), ("time", {}), ("time", {})), saying("No.")]
    reply = events_of(model, **options)[-1]
    assert [each.name for each in reply.tool_calls] == ["time"]
    assert [each.name for each in reply.cut_calls] == ["weather", "time"]
    assert "was required" in notices(events_of(model, **options))
    body = remote.bodies[0]
    assert (body["tools"], body["tool_choice"]) == ([TOOLS[1].as_json()], "required")
    assert body["parallel_tool_calls"] is False
    assert "tools" not in body_of("", tools=TOOLS, tool_choice=ToolChoice("none"))


def test_each_call_in_the_history_has_a_result_and_only_recent_reasoning_is_sent():
    first, second = ToolCall("a", "weather", {"city": "Lyon"}), ToolCall("b", "time", {})
    history = (
        Message.result_of(first, "Left over"),
        Message("assistant", "Hi.", reasoning="Old"),
        QUESTION,
        Message("assistant", "", parts=(first, second), reasoning="New"),
        Message.result_of(second, "Noon"),
        Message("assistant", "", parts=(CutCall("time", "{"),)),
    )
    body = body_of("llamacpp", *history)
    orphan, old, _, reply, *results = body["messages"]
    assert (orphan["role"], old) == ("user", {"role": "assistant", "content": "Hi."})
    assert (reply["content"], reply["reasoning_content"]) == ("", "New")
    assert reply["tool_calls"][0] == {
        "id": "a",
        "type": "function",
        "function": {"name": "weather", "arguments": LYON},
    }
    assert [(it["tool_call_id"], it["content"]) for it in results] == [
        ("a", NOT_RUN),
        ("b", "Noon"),
    ]
    assert "continue_final_message" not in body
    assert "New" not in json.dumps(body_of("openai", *history))


FORMATS = [
    (Format.regex("[0-9]+é"), {"regex": "[0-9]+é"}, "12é"),
    (Format.choice(["yes", "no"]), {"choice": ["yes", "no"]}, "no"),
    (Format.gbnf('root ::= [a-zé]+ "x"'), {"grammar": 'root ::= [a-zé]+ "x"'}, "éxx"),
    (
        Format.gbnf('root ::= "root"\ntwo ::= root root', "two"),
        {"grammar": 'r00t ::= "root"\ntwo ::= r00t r00t\nroot ::= two'},
        "rootroot",
    ),
    (Format.lark('two: "a" "b"', "two"), {"grammar": 'two: "a" "b"\nstart: two'}, "ab"),
]


@pytest.mark.parametrize(("of", "sent", "good"), FORMATS)
def test_a_format_is_sent_and_its_reply_is_checked(remote, of, sent, good):
    remote.owner, remote.scripts = "vllm", [saying(it) for it in (good, good[:1], f"{good}!")]
    model = model_at(remote.host)
    assert [events_of(model, constraint=of)[-1].valid for _ in range(3)] == [True, False, False]
    assert remote.bodies[0]["structured_outputs"] == sent


@pytest.mark.parametrize(
    ("kind", "last", "options", "cause"),
    [
        ("library", QUESTION, {"constraint": Format.choice("a")}, "only JSON and JSON Schema"),
        ("llamacpp", QUESTION, {"constraint": Format.regex("a")}, "choices and GBNF"),
        ("vllm", QUESTION, {"constraint": Format.json(), "triggers": ("{",)}, "without triggers"),
        ("llamacpp", QUESTION, {"constraint": Format.json(), "tools": TOOLS}, "together"),
        ("openai", Message("assistant", "It"), {}, "cannot go on with a reply"),
        ("vllm", Message("assistant", "", reasoning="Hm"), {}, "with reasoning"),
        ("llamacpp", Message("assistant", "{"), {"constraint": Format.json()}, "has a format"),
    ],
)
def test_what_a_server_would_ignore_is_refused(kind, last, options, cause):
    with pytest.raises(FiresideError, match=cause):
        body_of(kind, QUESTION, last, **options)


def test_continuing_and_grammars_on_a_real_llama_server(llama_server, real_model):
    model = model_at(llama_server(real_model)[1])

    def reply(*messages, tokens=20, **options):
        sampling = Sampling(temperature=0, max_tokens=tokens)
        return events_of(model, *messages, sampling=sampling, **options)

    question = Message("user", "What is the capital of France?")
    rest = reply(question, Message("assistant", "The capital of France is"), tokens=1)[-1]
    assert rest.text == " Paris"
    odd = 'é "a"\\\f\tb'
    for of, text in [
        (Format.choice([odd]), odd),
        (Format.gbnf('root ::= "a"\ntwo ::= root root "\\n"', "two"), "aa\n"),
    ]:
        formatted = reply(constraint=of)[-1]
        assert (formatted.text, formatted.valid) == (text, True)
    assert "not told of the tools" in notices(reply(tools=TOOLS, tokens=1))


def test_calls_from_a_real_llama_server(llama_server, real_model, tmp_path):
    (template := tmp_path / "calls.jinja").write_text(
        "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% for c in m.tool_calls or [] %}<tool_call>\n"
        '{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}'
        "\n</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    model = model_at(llama_server(real_model, "--chat-template-file", template)[1])
    shown = ToolCall("a", "weather", {"city": "Lyon"})
    example = (QUESTION, Message("assistant", "", parts=(shown,)), Message.result_of(shown, "Rain"))
    options = {"tools": TOOLS, "tool_choice": ToolChoice.of("weather")}
    sampling = Sampling(temperature=0, max_tokens=60)
    *events, reply = events_of(model, *example * 2, QUESTION, sampling=sampling, **options)
    assert [(each.name, each.text) for each in reply.tool_calls] == BOTH[:1]
    streamed = "".join(each.arguments for each in events if isinstance(each, CallPiece))
    assert (json.loads(streamed), reply.finish) == ({"city": "Lyon"}, "tool_calls")
    cut = events_of(model, *example, sampling=Sampling(max_tokens=1), tools=TOOLS)
    assert (cut[-1].finish, notices(cut)) == ("length", "")
