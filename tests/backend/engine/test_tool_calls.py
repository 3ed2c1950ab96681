"""Turns with tools, through the real engine, by a model that tries to write a given text."""

import dataclasses

import numpy as np
import pytest

from fireside import (
    CallPiece,
    Cancel,
    FiresideError,
    Format,
    Message,
    Piece,
    Reply,
    Sampling,
    Tool,
    ToolCall,
)
from fireside.call_syntax.syntax import GENERAL
from fireside.engine.job import Job, Priority
from fireside.formats.calls import grammar_for_calls
from fireside.formats.matchers import CallMatcher
from fireside.values.request import TurnRequest
from fireside.values.tools import CutCall, ToolChoice
from fireside.values.work import ReadAhead
from tests.call_families import FAMILIES, tags_of
from tests.calling_models import write_calling
from tests.helpers import greedy
from tests.tiny_models import CHATML, TURN_END, write_random

CITY = {
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city"],
}
TOOLS = (Tool("weather", "Forecasts.", CITY), Tool("time", "Tells the time."))
LYON = '<call>{"name": "weather", "arguments": {"city": "Lyon"}}</call>'
TIME = '<call>{"name": "time", "arguments": {}}</call>'
ASKED = (Message("user", "Hi"),)


class Writer:
    """A model that writes as much of a text as it is allowed to, in the longest tokens."""

    def __init__(self, model):
        self.model, vocabulary = model, model.table.vocabulary
        spellings = {token: text.encode() for text, token in vocabulary.specials.items()}
        self.texts = [spellings.get(at, it) for at, it in enumerate(model.table.pieces)]

    def events(self, text, messages=ASKED, max_tokens=300, choice="auto", **options):
        def stage(ids, logits, reply):
            rest = text.encode()[len(b"".join(self.texts[each] for each in reply)) :]
            scores = [len(self.texts[it]) * rest.startswith(self.texts[it]) for it in ids]
            return 10.0 * np.array(scores) + (ids == TURN_END) + ids / 1e4

        request = TurnRequest(
            messages=tuple(messages),
            sampling=Sampling(
                samplers=[stage, "temperature"], temperature=0, max_tokens=max_tokens
            ),
            tool_choice=ToolChoice.of(choice) if isinstance(choice, str) else choice,
            **{"tools": TOOLS} | options,
        )
        return list(self.model.run(request, Cancel()))

    def reply(self, text, *arguments, **options):
        return self.events(text, *arguments, **options)[-1]


@pytest.fixture
def writer(scripted, load_inner):
    def make(template=FAMILIES["markers"], *more, as_tokens=True, **engine):
        pieces = [*(tags_of(template) if as_tokens else []), *more]
        return Writer(load_inner(scripted(*pieces, chat_template=template), **engine))

    return make


def called(reply):
    return [(each.name, each.arguments) for each in reply.tool_calls]


@pytest.mark.parametrize("as_tokens", [True, False])
def test_a_reply_may_reason_speak_and_then_make_several_calls(writer, as_tokens):
    events = writer(as_tokens=as_tokens).events(
        f"<ponder>Hm.</ponder>Let me <b>see.\n{LYON}\n{TIME}"
    )
    reply = events[-1]

    assert (reply.reasoning, reply.text, reply.finish) == ("Hm.", "Let me <b>see.", "tool_calls")
    assert called(reply) == [("weather", {"city": "Lyon"}), ("time", {})]
    assert len({each.id for each in reply.tool_calls}) == 2
    assert "".join(it.text for it in events if isinstance(it, Piece)) == "Hm.Let me <b>see."


@pytest.mark.parametrize("text", ["Just words.", "A tag <cal", "Ends in space. \n"])
def test_a_reply_need_not_call(writer, text):
    reply = writer(as_tokens=False).reply(text)

    assert (reply.text, reply.finish, reply.tool_calls, reply.cut_calls) == (text, "end", (), ())


@pytest.mark.parametrize("as_tokens", [True, False])
def test_lm_studio_453_a_call_in_the_reasoning_is_only_text(writer, as_tokens):
    reply = writer(as_tokens=as_tokens).reply(f"<ponder>Or {LYON}?</ponder>No.")

    assert (reply.reasoning, reply.text, reply.tool_calls) == (f"Or {LYON}?", "No.", ())


def test_a_marker_that_is_spelled_out_opens_a_call_although_it_is_a_token_too(writer):
    writing = writer()
    writing.texts[writing.model.table.vocabulary.specials["<call>"]] = b"\0"

    assert called(writing.reply(LYON)) == [("weather", {"city": "Lyon"})]


@pytest.mark.parametrize(
    "wrong",
    [
        '<call>{"name": "weathex", "arguments": {"city": "Lyon"}}</call>',
        '<call>{"name": "weather", "arguments": {"citi": "Lyon"}}</call>',
        "<call>['name': 'weather', 'arguments': {'city': \"Lyon\"}}</call>",
    ],
)
def test_llama_cpp_24644_a_call_that_has_opened_cannot_go_wrong(writer, wrong):
    assert called(writer().reply(wrong)) == [("weather", {"city": "Lyon"})]


def test_parameters_may_come_in_any_order(writer):
    reply = writer().reply(
        '<call>{"name": "weather", "arguments": {"days": 2, "city": "A"}}</call>'
    )

    assert called(reply) == [("weather", {"days": 2, "city": "A"})]


def test_a_token_that_opens_a_call_wrongly_is_cut_at_the_marker(writer):
    reply = writer(FAMILIES["markers"], "l>(", as_tokens=False).reply(LYON.replace(">{", ">("))

    assert (reply.text, called(reply)) == ("", [("weather", {"city": "Lyon"})])


def test_one_token_may_end_the_thought_and_begin_the_marker(writer):
    reply = writer(FAMILIES["markers"], "er><ca", as_tokens=False).reply(
        f"<ponder>A</ponder>{TIME}"
    )

    assert (reply.reasoning, reply.text, called(reply)) == ("A", "", [("time", {})])


def test_a_call_that_is_cut_short_is_not_among_the_calls(writer):
    reply = writer().reply(f"{TIME}\n{LYON}", max_tokens=82)

    assert (reply.finish, called(reply)) == ("length", [("time", {})])
    assert reply.cut_calls == (CutCall("weather", '{"city": "Ly'),)


@pytest.mark.parametrize("name", ["markers", "bare"])
def test_a_required_call_that_is_cut_within_its_opening_leaves_no_text(writer, name):
    reply = writer(FAMILIES[name], as_tokens=False).reply(TIME, max_tokens=3, choice="required")

    assert (reply.finish, reply.text, reply.cut_calls) == ("length", "", (CutCall("", ""),))


def test_stop_in_the_middle_of_a_call_leaves_it_cut(tmp_path, load):
    model, cancel, streamed = load(write_calling(tmp_path / "calling.gguf")), Cancel(), ""
    tools = [Tool("weather", "", {"properties": {"city": {"const": "Lyon"}}, "required": ["city"]})]
    for event in model.stream("Hi", tools=tools, cancel=cancel):
        streamed += event.arguments if isinstance(event, CallPiece) else ""
        if streamed.endswith("Ly"):
            cancel.set()

    assert (event.finish, event.tool_calls) == ("cancelled", ())
    assert event.cut_calls == (CutCall("weather", '{"city": "Ly'),)


def test_a_reverse_prompt_does_not_end_a_call(writer):
    assert called(writer().reply(LYON, stop=("Lyon",))) == [("weather", {"city": "Lyon"})]


def test_ollama_17921_the_tool_choice_is_followed(writer):
    writing, thought = writer(), "<ponder>Hm.</ponder>"
    required = writing.reply(f"{thought}No call for me.", choice="required", tools=TOOLS[1:])
    named = writing.reply(f"{LYON}\n{LYON}", choice="time")
    single = writing.reply(f"{LYON}\n{TIME}", choice=ToolChoice(is_parallel=False))
    none = writing.reply(LYON, choice="none")

    assert (required.reasoning, required.text, called(required)) == ("Hm.", "", [("time", {})])
    assert called(named) == [("time", {})]
    assert called(single) == [("weather", {"city": "Lyon"})]
    assert (none.finish, none.tool_calls) == ("end", ())
    assert none.prompt_tokens < 30


def test_a_line_break_after_a_call_does_not_force_another(writer):
    assert called(writer().reply(f"{TIME}\n")) == [("time", {})]


def test_lm_studio_1362_a_reply_cannot_call_for_ever(writer):
    reply = writer().reply(f"{TIME}\n" * 50, max_tokens=3000)

    assert (reply.finish, len(reply.tool_calls)) == ("tool_calls", 32)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("markers", TIME),
        ("bare", '{"name": "time", "parameters": {}}'),
        ("lanes", "<|channel|>commentary to=functions.time <|constrain|>json<|message|>{}"),
    ],
)
def test_with_a_format_a_reply_is_either_calls_or_a_document(writer, name, call):
    writing, header = writer(FAMILIES[name]), "<|channel|>final<|message|>" * (name == "lanes")
    person = Format.json_schema({"properties": {"name": {"const": "Ada"}}, "required": ["name"]})
    document = writing.reply(header + '{"name": "Ada"}', constraint=person)
    calling = writing.reply(call, constraint=person)

    assert (document.text, document.valid, document.finish) == ('{"name": "Ada"}', True, "end")
    assert (calling.text, calling.valid, called(calling)) == ("", None, [("time", {})])


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize(
    "call",
    [
        " to=functions.time<|channel|>commentary json<|message|>{}",
        "<|channel|>commentary to=functions.time <|constrain|>json<|message|>{}",
    ],
)
def test_a_call_in_a_channels_header_follows_a_thought(writer, call, choice):
    thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    writing = writer(FAMILIES["lanes"])
    free = writing.reply(thought + call, choice=choice)
    hurried = writing.reply(thought.replace("Hm.", "H") + call, choice=choice, reasoning_budget=1)

    assert (free.reasoning, free.text, called(free)) == ("Hm.", "", [("time", {})])
    assert (hurried.reasoning, hurried.text, called(hurried)) == ("H", "", [("time", {})])


def test_json_without_a_marker_is_a_call_only_where_the_answer_begins(writer):
    writing, call = writer(FAMILIES["bare"]), '{"name": "time", "parameters": {}}'
    continued = [*ASKED, Message("assistant", "Write ")]

    assert called(writing.reply('{\n  "name": "' + call[10:])) == [("time", {})]
    assert writing.reply(f"Write {call}").text == f"Write {call}"
    assert writing.reply(call, continued).text == call


def test_a_models_own_id_is_kept_unless_the_chat_has_used_it(writer):
    writing, text = writer(FAMILIES["ids"]), "<do>time<id>abc123XYZ<args>{}"
    [first] = writing.reply(text).tool_calls
    chat = [*ASKED, Message("assistant", "", parts=[first]), Message.result_of(first, "Noon")]
    [second] = writing.reply(text, chat).tool_calls

    assert first.id == "abc123XYZ" != second.id


def test_a_keyword_that_no_grammar_enforces_is_checked_afterwards(writer):
    tool = Tool("pick", "", {"properties": {"ids": {"type": "array", "uniqueItems": True}}})
    reply = writer().reply(
        '<call>{"name": "pick", "arguments": {"ids": [1, 1]}}</call>', tools=(tool,)
    )

    assert reply.valid is False
    assert "The call of pick breaks its schema. At ids:" in reply.problem


def test_tools_keep_their_own_definitions_under_one_name(writer):
    def tool(name, value):
        properties = {"properties": {"a": {"$ref": "#/$defs/it"}}, "required": ["a"]}
        return Tool(name, "", properties | {"$defs": {"it": {"const": value}}})

    writing, tools = writer(), (tool("one", 1), tool("two", 2))

    assert called(writing.reply("", choice="one", tools=tools)) == [("one", {"a": 1})]
    assert called(writing.reply("", choice="two", tools=tools)) == [("two", {"a": 2})]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tools": (Tool("odd", "", {"properties": {"a": {"type": "dict"}}}),)}, "the tool odd"),
        ({"tools": TOOLS * 2}, "Two tools are named weather"),
        ({"choice": "clock"}, "'clock', which is not among the tools"),
        ({"choice": "required", "tools": ()}, "there are no tools"),
        ({"constraint": Format.json(), "triggers": ("{",)}, "together with tools"),
        ({"tools": (Tool("big", "x" * 5000),)}, "choose fewer tools"),
    ],
)
def test_tools_that_cannot_be_used_are_refused_by_name(writer, options, message):
    with pytest.raises(FiresideError, match=message):
        writer().reply("", **options)


@pytest.mark.parametrize("name", [*FAMILIES, "general"])
def test_after_a_result_only_new_tokens_are_evaluated(writer, name):
    writing = writer(FAMILIES.get(name, CHATML))
    request = TurnRequest(messages=ASKED, tools=TOOLS)
    syntax = writing.model._for_window.renderer(request, Cancel()).tool_support.syntax
    text = " " * (name == "lanes") + syntax.write(
        [ToolCall("abcdefghi", "weather", {"city": "Lyon", "days": 2})]
    )
    first = writing.reply(text)
    [call] = first.tool_calls
    chat = [*ASKED, Message("assistant", first.text, parts=[call]), Message.result_of(call, "Sun")]
    second = writing.reply("Fine.", chat)

    assert call.arguments == {"city": "Lyon", "days": 2}
    # The last token was never decoded, and a run of forced ones before it need not have been.
    assert (
        second.reused_tokens
        >= first.prompt_tokens + first.generated_tokens - len(syntax.tail + syntax.closing) - 2
    )


def read_ahead(model, request):
    turn = model.read_ahead(ReadAhead(request, is_whole=False), Cancel())
    list(model.scheduler.run_alone(Job(turn.run(), Priority.READ_AHEAD, Cancel())))


def test_definitions_that_were_read_ahead_serve_a_new_chat_after_a_restart(any_babbler, load_inner):
    draft = TurnRequest(messages=(Message("user", ""),), tools=TOOLS, sampling=greedy(1), chat="a")
    before = load_inner(any_babbler)
    read_ahead(before, draft)
    before.close()
    asked = dataclasses.replace(draft, messages=(Message("user", "Hello"),), chat="b")
    *_, reply = load_inner(any_babbler).run(asked, Cancel())

    assert reply.prompt_tokens > 400
    assert reply.prompt_tokens - reply.reused_tokens == len("Hello\n\nassistant\n") + 1


def test_while_a_tool_runs_all_up_to_its_result_is_read_ahead(tmp_path, load_inner):
    model = load_inner(
        write_random(tmp_path / "m.gguf", "attention", chat_template=FAMILIES["markers"])
    )
    call = ToolCall("abcdefghi", "time", {})
    chat = (*ASKED, Message("assistant", "", parts=[call]))
    request = TurnRequest(
        messages=(*chat, Message.result_of(call, "")), tools=TOOLS, sampling=greedy(1)
    )
    read_ahead(model, request)
    *_, reply = model.run(
        dataclasses.replace(request, messages=(*chat, Message.result_of(call, "Noon"))), Cancel()
    )

    assert reply.prompt_tokens - reply.reused_tokens == len("Noon" + "assistant:") + 2


def test_a_turn_that_outgrows_the_context_loses_its_oldest_results(writer):
    chat = [*ASKED]
    for letter in "xyz":
        call = ToolCall(letter * 9, "time", {})
        chat += [Message("assistant", "", parts=[call]), Message.result_of(call, letter * 200)]
    writing = writer(context=1024)
    view = writing.model.view(TurnRequest(messages=tuple(chat), tools=TOOLS[1:]))

    assert view.dropped_messages == (2,)
    assert "tool:(This result was dropped to make room.)" in view.text
    assert ["x" * 200 in view.text, "y" * 200 in view.text, "z" * 200 in view.text] == [
        False,
        True,
        True,
    ]
    assert writing.reply("Done.", chat, tools=TOOLS[1:]).text == "Done."


def test_the_library_returns_calls_and_takes_their_results(tmp_path, load):
    model = load(write_calling(tmp_path / "calling.gguf"))
    tools = [Tool("weather", "", {"properties": {"city": {"const": "Lyon"}}, "required": ["city"]})]
    first = model.reply("Hi", tools=tools)
    [call] = first.tool_calls
    chat = [
        *ASKED,
        Message("assistant", first.text, parts=first.tool_calls),
        Message.result_of(call, "Sun"),
    ]
    *_, second = model.stream(chat, tools=tools)

    assert (call.name, call.arguments) == ("weather", {"city": "Lyon"})
    assert isinstance(second, Reply)
    assert second.text == "Done."
    assert "tool\nSun" in model.prompt(chat, tools=tools).text


def test_a_real_model_can_close_a_call_in_the_tokens_that_lead_to_another(real_model, load_inner):
    table = load_inner(real_model).table
    tool = Tool("go", "", {"properties": {"by": {"enum": ["bus", "train"]}}, "required": ["by"]})
    grammar = grammar_for_calls(GENERAL, (tool,), {}, Cancel(), is_parallel=True)
    matcher = CallMatcher(table, grammar)
    for token in table.tokenize(b'<tool_call>[{"name": "go", "arguments": {"by": "bus'):
        assert matcher.accept(token)
    mask = matcher.mask(np.zeros(table.vocabulary.size, np.float32), 0)

    assert matcher.forced() == []
    assert {table.pieces[each] for each in mask.nonzero()[0]} == {b'"', b'"}'}


def test_a_real_model_fills_in_a_call(real_model, load):
    reply = load(real_model).reply(
        "What is the weather in Lyon?", tools=TOOLS, tool_choice="weather", sampling=greedy(60)
    )

    assert reply.tool_calls[0].arguments["city"] == "Lyon"
