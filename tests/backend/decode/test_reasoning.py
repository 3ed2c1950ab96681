"""Reasoning through the real engine: learned markers, effort, the budget and a full context."""

import logging

import pytest

from fireside import FiresideError, Format, Message, Notice, Overflow, Template
from fireside.engine.turn_prompt import TurnPrompt
from tests.families import LANES, OPENS, PONDERS
from tests.helpers import chat, greedy
from tests.tiny_models import CHATML

WORDS = ("one ", "two ", "three ", "four ")


@pytest.fixture
def thinker(scripted):
    return scripted("<ponder>", *WORDS, "</ponder>", "[1", "]", chat_template=PONDERS)


@pytest.mark.parametrize("constraint", [None, Format.json()])
@pytest.mark.parametrize("budget", [None, 0, 1, 3, 4, 5])
def test_the_answer_follows_when_the_budget_runs_out(load, thinker, budget, constraint):
    reply = load(thinker).reply("hi", reasoning_budget=budget, constraint=constraint)
    assert (reply.reasoning, reply.text, reply.finish) == ("".join(WORDS[:budget]), "[1]", "end")


def test_a_continued_thought_has_what_is_left_of_the_budget(load, thinker):
    messages = [*chat("hi"), Message("assistant", "", reasoning="abc")]
    reply = load(thinker).reply(messages, reasoning_budget=3)
    assert (reply.reasoning, reply.text) == ("", "[1]")


def test_the_budget_does_not_cut_a_character(load, scripted):
    pieces = ("<ponder>", b"\xc3", b"\xa9", "more", "</ponder>", "Yes")
    reply = load(scripted(*pieces, chat_template=PONDERS)).reply("hi", reasoning_budget=1)
    assert (reply.reasoning, reply.text) == ("é", "Yes")


@pytest.mark.parametrize("drafts", ["off", "auto", "model"])
@pytest.mark.parametrize("budget", [0, 40])
def test_the_model_answers_as_if_it_had_closed_the_thought(load, any_babbler, budget, drafts):
    engine = {"draft_model": any_babbler} if drafts == "model" else {"speculate": drafts}
    model = load(any_babbler, cache=False, **engine)
    options = {"template": Template(OPENS), "sampling": greedy(budget + 30)}
    reply = model.reply("hi", reasoning_budget=budget, **options)
    assert budget - 1 <= len(reply.reasoning) <= budget  # A leading space is not shown.
    unlimited = load(any_babbler, cache=False).reply("hi", **options)
    assert unlimited.reasoning.startswith(reply.reasoning)
    thought = " " * (budget - len(reply.reasoning)) + reply.reasoning
    closed = Template(f"<|im_start|>user:%1<|im_end|><|im_start|>assistant:<muse>{thought}</muse>")
    expected = model.reply("hi", template=closed, sampling=greedy(30 - len("</muse>")))
    assert reply.text == expected.text.lstrip()


def test_a_format_begins_after_the_whole_header(load, scripted):
    """Left to itself, this model would write an endless header."""
    pieces = ("Hm", "<|halt|>", "and ", "on ")
    model = load(scripted(*pieces, loop=True, chat_template=LANES))
    messages = [*chat("hi"), Message("assistant", "", reasoning="So")]
    reply = model.reply(messages, constraint=Format.regex("ok"), sampling=greedy(99))
    assert (reply.text, reply.valid) == ("ok", True)
    assert reply.generated_tokens == 2 + len("me<|lane|>outer<|go|>") + len("ok")


def test_a_format_has_no_part_of_a_header_that_the_model_cuts_short(load, scripted):
    model = load(scripted("Hm", "<|lane|>", chat_template=LANES))
    messages = [*chat("hi"), Message("assistant", "", reasoning="So")]
    reply = model.reply(messages, constraint=Format.regex("ok"), sampling=greedy(99))
    assert (reply.text, reply.generated_tokens) == ("ok", 2 + len("outer<|go|>ok"))


def test_an_end_token_that_closes_a_thought_does_not_end_the_reply(load, scripted):
    template = PONDERS.replace("</ponder>", "<|end|>")
    reply = load(scripted("<ponder>", "Hm", "<|end|>", "Yes", chat_template=template)).reply("hi")
    assert (reply.reasoning, reply.text) == ("Hm", "Yes")


@pytest.mark.parametrize(
    ("template", "effort", "start", "notice"),
    [
        (OPENS, "low", "<s>Effort low.", ""),
        (OPENS, "medium", "<s>Effort high.", "no medium reasoning effort: high is used"),
        (PONDERS, "low", "<s><|im_start|>", "no levels"),
    ],
)
def test_the_effort_reaches_the_template(load, scripted, template, effort, start, notice):
    model = load(scripted("Hm", chat_template=template))
    assert model.prompt("hi", reasoning_effort=effort).text.startswith(start)
    said = [it.text for it in model.stream("hi", reasoning_effort=effort) if isinstance(it, Notice)]
    assert [notice in each for each in said] == [True] * bool(notice)


@pytest.mark.parametrize(
    ("template", "notices"),
    [(PONDERS, ["no switch for reasoning. A reasoning budget can"]), (OPENS, []), (CHATML, [])],
)
def test_a_switch_that_does_nothing_is_pointed_out(load, scripted, template, notices):
    events = load(scripted("Hm", chat_template=template)).stream("hi", reasoning=False)
    said = [each.text for each in events if isinstance(each, Notice)]
    assert all(part in text for part, text in zip(notices, said, strict=True))


def test_no_budget_is_advised_for_a_model_that_does_not_reason(load, scripted):
    events = load(scripted("Hm")).stream("hi", reasoning_effort="low")
    said = [each.text for each in events if isinstance(each, Notice)]
    assert said == ["This model has no levels of reasoning effort."]


def test_a_budget_of_minus_one_is_no_limit(load, thinker):
    assert load(thinker).reply("hi", reasoning_budget=-1).reasoning == "".join(WORDS)


@pytest.mark.parametrize("choice", [{"reasoning_effort": "huge"}, {"reasoning_budget": -2}])
def test_a_bad_choice_is_refused(load, thinker, choice):
    with pytest.raises(FiresideError, match=r"The reasoning (effort|budget) must be"):
        load(thinker).reply("hi", **choice)


def test_reasoning_that_the_template_leaves_out_costs_no_context(load, thinker):
    messages = [*chat("first"), Message("assistant", "a", reasoning="hm " * 500), *chat("b")]
    assert "first" in load(thinker, context=256).prompt(messages).text


@pytest.mark.parametrize("mode", ["shift", "recalculate"])
def test_a_thought_longer_than_the_context_keeps_its_opening(load, scripted, monkeypatch, mode):
    def extending(prompt, reply):
        extend(prompt, reply)
        visible = prompt.target.timeline.visible.tolist()
        seen.append((reply[:1], visible[len(prompt.layout.tokens) :]))

    seen, extend = [], TurnPrompt.extend
    monkeypatch.setattr(TurnPrompt, "extend", extending)
    letters = [bytes([97 + at % 26]) for at in range(600)]
    model = load(scripted("<ponder>", *letters, chat_template=PONDERS), context=256)
    assert len(model.reply("hi", overflow=Overflow(mode=mode)).reasoning) == 600
    assert len(seen) > 2
    assert all(kept[:1] == opening for opening, kept in seen)


def test_a_long_reply_that_is_continued_keeps_both_markers(load, thinker):
    reply = Message("assistant", "y" * 400, reasoning="x" * 400)
    prompt = load(thinker, context=256).prompt([*chat("hi"), reply])
    assert "assistant:<ponder></ponder>yyy" in prompt.text
    assert len(prompt.tokens) <= 256


def test_each_turn_is_logged_without_its_text(load, thinker, caplog):
    model = load(thinker)
    with caplog.at_level(logging.INFO, "fireside.decode"):
        reply = model.reply("secret")
    [line] = [each.getMessage() for each in caplog.records if "turn:" in each.getMessage()]
    assert f"prompt={reply.prompt_tokens} reused=0 generated=8 " in line
    assert line.endswith("finish=end")
    assert not any(text in caplog.text for text in ("secret", "three", "[1]"))
