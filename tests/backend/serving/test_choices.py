"""`n`, `best_of` and `echo`."""

import statistics

import openai
import pytest

from fireside.decode.loop import TokenLoop
from fireside.engine import client_queue
from fireside.native.context import LlamaContext
from fireside.values.errors import ModelError
from tests.backend.serving.test_crowd import FOR_EVER, body, call
from tests.backend.serving.test_logprobs import valid
from tests.backend.serving.test_pictures import picture, text, user
from tests.backend.serving.test_tools import HI, LYON, WEATHER, calls
from tests.helpers import until

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # The client says so of completions.


def texts(answer):
    assert [each.index for each in answer.choices] == list(range(len(answer.choices)))
    return [each.message.content for each in answer.choices]


def final(served, **fields):
    with served.client.chat.completions.stream(model="", messages=HI, **fields) as stream:
        list(stream)
        return stream.current_completion_snapshot


def is_idle(served):
    return not served.worker._clients and served.worker._runner.is_idle()


@pytest.mark.parametrize("parallel", [2, 8])
def test_each_choice_is_the_reply_of_the_next_seed(serve, any_babbler, parallel):
    served = serve(any_babbler, parallel=parallel)
    answer = valid(served.chat(n=3, seed=7, max_tokens=10))
    alone = [served.chat(seed=seed, max_tokens=10) for seed in (7, 8, 9)]
    assert texts(answer) == [texts(each)[0] for each in alone]
    assert len(set(texts(answer))) == 3
    usage, prompt = answer.usage, alone[0].usage.prompt_tokens
    assert (usage.prompt_tokens, usage.completion_tokens) == (prompt, 30)
    assert (usage.total_tokens, usage.prompt_tokens_details.cached_tokens) == (prompt + 30, 0)


@pytest.mark.parametrize("cache_prompt", [True, False])
@pytest.mark.parametrize(("n", "max_tokens"), [(4, 5), (16, 1)])
def test_the_prompt_is_read_once(serve, babbler, monkeypatch, n, max_tokens, cache_prompt):
    def counting(context, batch, *arguments):
        decoded.extend(len(each.tokens) for each in batch)
        return decode(context, batch, *arguments)

    served, decoded, decode = serve(babbler, speculate="off"), [], LlamaContext.decode
    monkeypatch.setattr(LlamaContext, "decode", counting)
    extra = {"cache_prompt": cache_prompt}
    usage = served.chat("word " * 60, n=n, max_tokens=max_tokens, extra_body=extra).usage
    assert usage.prompt_tokens <= sum(decoded) <= usage.total_tokens


def test_a_stream_gives_each_choice_its_text_tokens_and_finish_reason(serve, babbler):
    served = serve(babbler)
    fields = {"n": 4, "seed": 1, "max_tokens": 12, "logprobs": True}
    uncut = texts(served.chat(**fields))
    fields["stop"] = uncut[1][4:8]
    whole = served.chat(**fields)
    streamed = final(served, stream_options={"include_usage": True}, **fields)
    for answer in (whole, streamed):
        assert texts(answer) == [each.partition(fields["stop"])[0] for each in uncut]
        assert [each.finish_reason for each in answer.choices[:2]] == ["length", "stop"]
        tokens = (each.logprobs.content for each in answer.choices)
        assert ["".join(it.token for it in each) for each in tokens] == texts(answer)
    assert streamed.usage.completion_tokens == whole.usage.completion_tokens


def test_each_choice_has_its_own_calls(serve, caller):
    served = serve(caller)
    for answer in (served.chat(n=3, seed=1, tools=[WEATHER]), final(served, n=3, tools=[WEATHER])):
        assert [calls(each.message) for each in answer.choices] == [[("weather", LYON)]] * 3
        assert {each.finish_reason for each in answer.choices} == {"tool_calls"}
        assert len({each.message.tool_calls[0].id for each in answer.choices}) == 3


def test_each_choice_says_whether_it_follows_the_format(serve, babbler):
    either = {"structured_outputs": {"regex": "[a-m]|[n-z]{20}"}}
    answer = serve(babbler).chat(n=8, seed=1, temperature=2, max_tokens=5, extra_body=either)
    ends = {(len(it.message.content), it.finish_reason, it.valid) for it in answer.choices}
    assert ends == {(1, "stop", True), (5, "length", False)}
    assert "valid" not in answer.to_dict()


def test_choices_share_a_picture(serve, any_seeing_babbler):
    served = serve(any_seeing_babbler)
    fields = {"messages": [user(picture(), text("What?"))], "max_tokens": 6}
    answer = served.chat(n=2, seed=3, **fields)
    assert texts(answer) == [texts(served.chat(seed=seed, **fields))[0] for seed in (3, 4)]


def test_a_notice_comes_once_and_an_error_has_its_status(serve, scripted):
    served = serve(scripted("Hello", chat_template=None), context=256)
    fields = {"reasoning_effort": "high"}
    assert served.chat(n=3, **fields).notices == served.chat(**fields).notices
    with pytest.raises(openai.BadRequestError, match="This message takes"):
        served.chat("word " * 100, n=3, stream=True)


def test_best_of_returns_the_likeliest_and_counts_all(serve, babbler):
    create = serve(babbler).client.completions.create
    fields = {"model": "", "prompt": "hi", "seed": 1, "max_tokens": 6}
    written = create(n=5, logprobs=0, **fields).choices
    ranked = sorted(written, key=lambda it: -statistics.fmean(it.logprobs.token_logprobs))
    assert ranked[:2] != written[:2]
    best = valid(create(n=2, best_of=5, **fields))
    assert [(each.index, each.text) for each in best.choices] == [
        (0, ranked[0].text),
        (1, ranked[1].text),
    ]
    assert (best.usage.completion_tokens, best.choices[0].logprobs) == (30, None)


def test_echo_puts_the_prompt_before_each_choice(serve, scripted):
    create = serve(scripted("Hello")).client.completions.create
    fields = {"model": "", "prompt": "Say: ", "echo": True, "n": 2, "best_of": 1}
    parts = [each.choices[0] for each in create(stream=True, **fields)]
    streamed = ["".join(it.text for it in parts if it.index == index) for index in range(2)]
    assert [each.text for each in create(**fields).choices] == streamed == ["Say: Hello"] * 2


def test_choices_enter_and_leave_the_queue_together(serve, babbler, monkeypatch):
    monkeypatch.setattr(client_queue, "MOST_WAITING", 4)
    served = serve(babbler, parallel=2)
    with call(served, body("hi", n=4, max_tokens=FOR_EVER, stream=True)) as running:
        running.recv(1)
        until(lambda: len(served.worker._clients) == 2)
        with pytest.raises(openai.RateLimitError):
            served.chat(n=3)
        assert len(served.worker._clients) == 2
    until(lambda: is_idle(served))


@pytest.mark.parametrize("streams", [False, True])
def test_one_choice_that_fails_ends_them_all(serve, babbler, monkeypatch, streams):
    def failing(loop, *arguments):
        shown.append(None)
        if len(shown) == 20:
            raise ModelError("It broke.")
        return show(loop, *arguments)

    served, shown, show = serve(babbler), [], TokenLoop._show
    monkeypatch.setattr(TokenLoop, "_show", failing)
    with pytest.raises(openai.APIError, match="It broke"):
        list(served.chat(n=3, max_tokens=FOR_EVER, stream=streams))
    until(lambda: is_idle(served))
    assert len(served.chat(n=2, max_tokens=1).choices) == 2
