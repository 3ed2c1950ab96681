"""`logprobs` and `top_logprobs`, on the three routes."""

import math

import pytest

from fireside import Logprob, Piece, Template
from fireside.serving.choice import Choice
from tests.backend.serving.test_responses import checked, streamed
from tests.backend.serving.test_tools import HI, WEATHER
from tests.calling_models import TEMPLATE
from tests.helpers import greedy

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # The client says so of completions.
INCLUDE = ["message.output_text.logprobs"]
ANSWER = [b"Hello", b" w", b"\xc3", b"\xb6", b"rld"]


@pytest.fixture
def thinker(scripted):
    return scripted("<think>", "Hmm", "</think>", *ANSWER)


def valid(answer):
    type(answer).model_validate(answer.to_dict())
    return answer


def figures(tokens):
    return [it.logprob for each in tokens for it in (each, *each.top_logprobs)]


def own_tokens(model, **options):
    events = model.stream("hi", sampling=greedy(8), logprobs=3, **options)
    return [each for each in events if isinstance(each, Logprob)]


def test_chat_and_responses_give_the_figures_of_the_library(serve, load, babbler):
    served, own = serve(babbler), own_tokens(load(babbler))
    fields = {"temperature": 0, "top_logprobs": 3}
    chat = valid(served.chat(logprobs=True, max_tokens=8, **fields)).choices[0].logprobs.content
    response = served.client.responses.create(
        model="", input="hi", include=INCLUDE, max_output_tokens=8, **fields
    )
    assert valid(response).top_logprobs == 3
    for tokens in (chat, response.output[0].content[0].logprobs):
        assert [each.token for each in tokens] == [each.token for each in own]
        assert figures(tokens) == pytest.approx(figures(own), abs=0.02)
        assert len(figures(tokens)) == 8 * 4


def test_only_the_content_has_tokens_and_their_bytes_join_to_it(serve, thinker):
    served = serve(thinker)
    tokens = valid(served.chat(logprobs=True)).choices[0].logprobs.content
    assert [bytes(each.bytes) for each in tokens] == ANSWER
    assert [each.token for each in tokens[1:4]] == [" w", "\\xc3", "\\xb6"]
    assert [each.top_logprobs for each in tokens] == [[]] * 5
    assert served.chat().choices[0].logprobs is None


@pytest.mark.parametrize(("stop", "count"), [([], 5), (["lo wöx"], 5), (["örl"], 2)])
def test_each_chunk_has_the_tokens_of_its_text(serve, thinker, stop, count):
    tokens = []
    for chunk in serve(thinker).chat(logprobs=True, top_logprobs=2, stream=True, stop=stop):
        [choice] = valid(chunk).choices
        new = [bytes(each.bytes) for each in choice.logprobs.content] if choice.logprobs else []
        assert b"".join(new).decode() == (choice.delta.content or "")
        tokens += new
    assert tokens == ANSWER[:count]


def test_text_waits_until_all_tokens_of_a_character_have_come():
    choice = Choice(0, has_logprobs=True)
    assert choice.add(Piece("aö")) + choice.release() == []
    sent = []
    for data, at in ((b"a", 0), (b"\xc3", 1), (b"\xb6", 1)):
        choice.logprobs.append(Logprob(data, -1, (), "answer", range(at, at + 1)))
        sent.append([(each.piece.text, len(each.logprobs)) for each in choice.release()])
    assert sent == [[("a", 1)], [], [("ö", 2)]]


def test_a_streamed_response_has_them_in_deltas_and_at_the_end(serve, thinker):
    served = serve(thinker)
    events = streamed(served, include=INCLUDE, top_logprobs=1)
    checked(events)
    deltas = [each for each in events if each["type"] == "response.output_text.delta"]
    [done] = (each for each in events if each["type"] == "response.output_text.done")
    response = events[-1]["response"]
    tokens = response["output"][1]["content"][0]["logprobs"]
    assert [it for each in deltas for it in each["logprobs"]] == done["logprobs"] == tokens
    assert [bytes(each["bytes"]) for each in tokens] == ANSWER
    following = streamed(served, previous_response_id=response["id"])[-1]["response"]
    assert following["output"][1]["content"][0]["logprobs"] == []


def test_a_call_has_no_tokens_but_the_text_before_it_has(serve, scripted):
    pieces = ("Let", " me", "<tool_call>", "</tool_call>")
    served = serve(scripted(*pieces, chat_template=TEMPLATE))
    fields = {"model": "", "messages": HI, "tools": [WEATHER], "logprobs": True}
    with served.client.chat.completions.stream(**fields) as stream:
        answers = [stream.get_final_completion(), served.chat(**fields)]
    for [choice] in (each.choices for each in answers):
        assert [each.token for each in choice.logprobs.content] == ["Let", " me"]
        assert choice.finish_reason == "tool_calls"
    tool = {"type": "function"} | WEATHER["function"]
    message, _ = streamed(served, tools=[tool], include=INCLUDE)[-1]["response"]["output"]
    assert [each["token"] for each in message["content"][0]["logprobs"]] == ["Let", " me"]


@pytest.mark.parametrize("streams", [False, True])
def test_a_completion_has_columns_whose_offsets_follow_the_prompt(serve, scripted, streams):
    create = serve(scripted(*ANSWER)).client.completions.create
    answer = create(model="", prompt="é:", logprobs=0, stream=streams)
    parts = [each.choices[0].logprobs for each in (answer if streams else [valid(answer)])]
    parts = list(filter(None, parts))
    names = ["Hello", " w", "bytes:\\xc3", "bytes:\\xb6", "rld"]
    assert [it for each in parts for it in each.tokens] == names
    assert [it for each in parts for it in each.text_offset] == [2, 7, 9, 9, 10]
    assert [list(it) for each in parts for it in each.top_logprobs] == [[it] for it in names]


def test_a_completion_lists_the_chosen_token_beside_the_likeliest(serve, load, babbler):
    create = serve(babbler).client.completions.create
    fields = {"model": "", "prompt": "hi", "temperature": 0, "max_tokens": 8}
    own = own_tokens(load(babbler), template=Template("%1"))
    given = create(logprobs=3, **fields).choices[0].logprobs
    assert given.token_logprobs == pytest.approx([each.logprob for each in own], abs=0.02)
    assert list(given.top_logprobs[0]) == [each.token for each in own[0].top_logprobs]
    bias = {"logit_bias": [[own[0].token, False]]}
    second = create(logprobs=1, extra_body=bias, **fields).choices[0].logprobs
    assert list(second.top_logprobs[0]) == list(given.top_logprobs[0])[:2]
    assert sum(map(math.exp, second.top_logprobs[0].values())) <= 1


@pytest.mark.parametrize(
    ("route", "fields", "param"),
    [
        ("chat/completions", {"top_logprobs": 2}, "top_logprobs"),
        ("chat/completions", {"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
        ("chat/completions", {"logprobs": True, "top_logprobs": -1}, "top_logprobs"),
        ("chat/completions", {"logprobs": 5}, "logprobs"),
        ("chat/completions", {"logprob": True}, "logprob"),
        ("chat/completions", {"n": 0}, "n"),
        ("chat/completions", {"n": 17}, "n"),
        ("chat/completions", {"n": "2"}, "n"),
        ("completions", {"logprobs": True}, "logprobs"),
        ("completions", {"logprobs": 21}, "logprobs"),
        ("completions", {"top_logprobs": 2}, "top_logprobs"),
        ("completions", {"echo": True, "logprobs": 0}, "echo"),
        ("completions", {"echo": True, "suffix": "x"}, "echo"),
        ("completions", {"n": 3, "best_of": 2}, "best_of"),
        ("completions", {"best_of": 17}, "best_of"),
        ("completions", {"best_of": 2, "stream": True}, "best_of"),
    ],
)
def test_a_bad_field_is_named(serve, route, fields, param):
    prompt = {"prompt": "hi"} if route == "completions" else {"messages": HI}
    answer = serve().http.post(route, json=prompt | fields)
    error = answer.json()["error"]
    assert (answer.status_code, error["param"], param in error["message"]) == (400, param, True)
