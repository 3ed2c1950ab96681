"""The fields that clients of other servers send."""

import json
import math

import openai
import pytest

from fireside import FiresideError, Format, Message
from fireside.serving.request import chat_request
from tests.families import OPENS

HI = [{"role": "user", "content": "hi"}]
SCHEMA = {"type": "object", "properties": {"a": {"const": 1}}}


def read(**fields):
    return chat_request({"messages": HI} | fields)


def test_sampling_options_under_other_names():
    request = read(repetition_penalty=1.2, typical_p=0.5, n_predict=3, logit_bias=[[7, False]])
    expected = {"repeat_penalty": 1.2, "typical": 0.5, "max_tokens": 3}
    assert request.sampling == expected | {"logit_bias": ((7, -math.inf),)}


@pytest.mark.parametrize(
    ("fields", "constraint"),
    [
        (
            {"response_format": {"type": "json_object", "schema": SCHEMA}},
            Format.json_schema(SCHEMA),
        ),
        (
            {"response_format": {"type": "json_schema", "schema": SCHEMA}},
            Format.json_schema(SCHEMA),
        ),
        ({"json_schema": SCHEMA}, Format.json_schema(SCHEMA)),
        ({"grammar": 'root ::= "a"'}, Format.gbnf('root ::= "a"')),
        ({"structured_outputs": {"json": json.dumps(SCHEMA)}}, Format.json_schema(SCHEMA)),
        ({"structured_outputs": {"regex": "a+"}}, Format.regex("a+")),
        ({"structured_outputs": {"choice": ["a", "b"]}}, Format.choice(["a", "b"])),
        ({"structured_outputs": {"lark": 'start: "a"'}}, Format.lark('start: "a"')),
        ({"response_format": {"type": "text"}, "grammar": ""}, None),
    ],
)
def test_each_way_to_ask_for_a_format(fields, constraint):
    assert read(**fields).turn.constraint == constraint


def test_each_way_to_speak_of_reasoning():
    said = {"role": "assistant", "content": "b", "reasoning": "hmm", "annotations": []}
    assert read(messages=[*HI, said, *HI]).turn.messages[1] == Message(
        "assistant", "b", reasoning="hmm"
    )
    for fields in (
        {"chat_template_kwargs": {"reasoning_effort": "high"}},
        {"reasoning": {"effort": "high"}},
        {"think": "high"},
    ):
        assert read(**fields).turn.reasoning_effort == "high"
    switches = {"think": False, "enable_thinking": False, "thinking": {"type": "disabled"}}
    for name, value in (*switches.items(), ("chat_template_kwargs", {"thinking": False})):
        assert read(**{name: value}).turn.reasoning is False


def test_an_unknown_field_is_ignored_with_a_notice():
    plain = read()
    inner = [HI[0] | {"id": "1", "cache_control": {"type": "ephemeral"}}]
    assert read(messages=inner, store=True, prediction={}, stream_options={"x": 1}) == plain
    request = read(chat_id="7", tool_ids=[])
    assert (request.turn, request.sampling) == (plain.turn, {})
    assert request.notices == ("Fireside ignored fields that it does not know: chat_id, tool_ids.",)
    assert read(model="tiny", mode="chat").notices[0].endswith("know: mode.")


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"ignore_eos": True}, "ignore_eos"),
        ({"min_tokens": 5}, "min_tokens"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"repetition_penalty": 0}, "repetition_penalty"),
        ({"logit_bias": ["\ud83d"]}, "logit_bias"),
        ({"maxTokens": 5}, "maxTokens"),
        ({"structured_outputs": {"regx": "a"}}, "structured_outputs.regx"),
        ({"response_format": {"type": "json_object", "shema": SCHEMA}}, "response_format.shema"),
        ({"reasoning": {"efort": "low"}}, "reasoning.efort"),
        ({"tools": [{"function": {"name": "f", "paramters": {}}}]}, "tools[0].function.paramters"),
        ({"json_schema": SCHEMA, "grammar": "x"}, "grammar"),
        ({"continue_final_message": True}, "continue_final_message"),
        ({"messages": [HI[0] | {"images": ["AAAA"]}]}, "messages[0].images"),
    ],
)
def test_a_field_that_would_change_the_answer_is_refused(fields, param):
    with pytest.raises(FiresideError, match=param.replace("[", r"\[")) as refused:
        read(**fields)
    assert refused.value.param == param


def test_the_cache_can_be_passed_over(serve, babbler):
    served = serve(babbler)
    usages = [
        served.chat("word " * 60, max_tokens=1, extra_body={"cache_prompt": it}).usage
        for it in (True, False, True)
    ]
    cached = [each.prompt_tokens_details.cached_tokens for each in usages]
    assert cached[:2] == [0, 0]
    assert cached[2] >= usages[0].prompt_tokens - 1


def test_a_template_variable_is_refused_only_if_the_template_has_it(serve, scripted):
    served = serve(scripted("Yes", chat_template=OPENS + "{{ persona }}"))
    assert served.chat(extra_body={"chat_template_kwargs": {"mood": "calm"}}).choices
    with pytest.raises(openai.BadRequestError, match=r"chat_template_kwargs\.persona"):
        served.chat(extra_body={"chat_template_kwargs": {"persona": "cat"}})


@pytest.mark.filterwarnings("ignore:deprecated")  # The client says so of this route.
@pytest.mark.parametrize(
    ("tokens", "prompt"),
    [
        (("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"), "{}one {} two{}"),
        ((), " two\n\none "),
    ],
)
def test_a_suffix_reaches_the_model(serve, scripted, tokens, prompt):
    create = serve(scripted(*tokens, "A", "B")).client.completions.create
    filled = create(model="", prompt="one ", suffix=" two")
    spelled = create(model="", prompt=prompt.format(*tokens))
    assert filled.choices[0].text == spelled.choices[0].text == "AB"
    assert spelled.usage.prompt_tokens_details.cached_tokens == filled.usage.prompt_tokens - 1
    assert any("filling in" in each for each in getattr(filled, "notices", ())) == (not tokens)
