import dataclasses

import numpy as np
import pytest

from fireside import (
    Cancel,
    ContextUse,
    FiresideError,
    Message,
    Notice,
    Overflow,
    Progress,
    Sampling,
    Template,
)
from fireside.values.request import TurnRequest
from tests.helpers import chat, greedy, rewrite_model

SHIFT, RECALCULATE = Overflow(mode="shift"), Overflow(mode="recalculate")
TURNS = chat(*(f"{word} " * 6 for word in ["aa", "bb", "cc", "dd", "ee", "ff", "gg", "hh", "ii"]))
SYSTEM_GOES_LAST = (
    "{% for m in messages[1:] %}{% if m.role == 'user' %}[INST]{% if loop.last %}"
    "{{ messages[0].content }}\n\n{% endif %}{{ m.content }}[/INST]{% else %}{{ m.content }}</s>"
    "{% endif %}{% endfor %}"
)


@pytest.mark.parametrize(
    "template", [None, "llama2", "gemma", "alpaca", "raw", Template(SYSTEM_GOES_LAST)]
)
@pytest.mark.parametrize("share", [0.3, 0.9])
def test_the_cut_prompt_is_that_of_the_kept_messages(load, babbler, template, share):
    model, options = load(babbler, context=180), {"system": "Be kind.", "template": template}
    cut = model.prompt(TURNS, overflow=Overflow(share=share), **options)
    first_kept = next(at for at, each in enumerate(TURNS) if each.content[:5] in cut.text)
    assert first_kept > 0
    assert cut == model.prompt(TURNS[first_kept:], **options)


def test_a_pinned_reply_keeps_its_turn(load, babbler):
    messages = [*TURNS[:3], dataclasses.replace(TURNS[3], pinned=True), *TURNS[4:]]
    model = load(babbler, context=256)
    [use, *_, reply] = model.stream(messages, sampling=greedy(1))
    assert (use.dropped, reply.dropped_messages) == ((0, 1, 4, 5), 4)
    assert model.prompt(messages) == model.prompt([*TURNS[2:4], *TURNS[6:]])


@pytest.mark.parametrize("overflow", [SHIFT, RECALCULATE])
def test_a_reply_three_times_the_window_completes(load, any_babbler, overflow):
    events = list(
        load(any_babbler, context=128).stream(TURNS[:3], sampling=greedy(384), overflow=overflow)
    )
    reply = events[-1]
    assert (reply.finish, len(reply.text), reply.dropped_messages) == ("length", 384, 2)
    assert max(each.used for each in events if isinstance(each, ContextUse)) <= 128
    recalculated = any(
        isinstance(each, Progress) and each.stage == "recalculate" for each in events
    )
    assert recalculated == (overflow == RECALCULATE or any_babbler.stem != "attention")


def test_recalculating_gives_what_a_fresh_start_does(load, any_babbler):
    def continued(start, tokens):
        model = load(any_babbler, context=128)
        return model.reply(
            [*TURNS[:3], Message("assistant", start)], sampling=greedy(tokens), overflow=RECALCULATE
        )

    whole = continued("", 300).text
    assert continued(whole[:200], 100).text == whole[200:]


def test_a_shift_moves_the_keys_to_their_new_places(load_inner, babbler, tmp_path):
    def mute_first_attention(name, data):  # Then no kept token has taken in a dropped one.
        return data * 0 if name == "blk.0.attn_output.weight" else data

    path = rewrite_model(babbler, tmp_path / "m.gguf", change_tensor=mute_first_attention)
    shifted, fresh = (load_inner(path, context=256, cache=False) for _ in "12")
    pinned = (*TURNS[:2], dataclasses.replace(TURNS[2], pinned=True), *TURNS[3:])
    list(shifted.run(TurnRequest(messages=pinned[:7], sampling=greedy(1)), Cancel()))
    replies = [
        list(each.run(TurnRequest(messages=pinned, sampling=greedy(1)), Cancel()))[-1]
        for each in (shifted, fresh)
    ]
    assert replies[0].dropped_messages == 4
    assert replies[0].reused_tokens == len(
        fresh.view(TurnRequest(messages=pinned[2:4] + pinned[6:7])).tokens
    )
    one, other = (each.slots.idle[-1].sequence.logits[-1] for each in (shifted, fresh))
    np.testing.assert_allclose(one[other > -50], other[other > -50], atol=0.05)


@pytest.fixture
def shifted(load, babbler):
    model = load(babbler, context=256, cache=False)
    model.reply(TURNS[:7], sampling=greedy(1))
    assert model.reply(TURNS, sampling=greedy(1)).reused_tokens > 30
    return model


def test_the_cut_stays_put_on_the_next_turn(shifted):
    before = len(shifted.prompt(TURNS).tokens)
    assert (
        shifted.reply([*TURNS, *chat("", "ok")[1:], *chat("x")], sampling=greedy(1)).reused_tokens
        == before
    )


@pytest.mark.parametrize(
    ("first", "overflow"), [("zz " * 6, SHIFT), (TURNS[0].content, RECALCULATE)]
)
def test_shifted_memory_serves_only_the_history_that_it_saw(
    shifted, load, babbler, first, overflow
):
    messages, options = [*chat(first), *TURNS[1:]], {"sampling": greedy(), "overflow": overflow}
    reply = shifted.reply(messages, **options)
    assert reply.reused_tokens < 10
    assert reply.text == load(babbler, context=256, cache=False).reply(messages, **options).text


@pytest.mark.parametrize("overflow", [SHIFT, RECALCULATE])
def test_held_back_text_and_the_sampler_survive_an_overflow(load, scripted, overflow):
    def count_calls(_ids, logits, reply):
        calls.append(len(reply))
        return logits

    calls, model = (
        [],
        load(scripted(*(bytes([byte]) for byte in "#🙂".encode()), loop=True), context=32),
    )
    sampling = Sampling(max_tokens=100, samplers=[count_calls])
    assert (
        model.reply("hi", stop=["#🙂#x"], sampling=sampling, overflow=overflow).text == "#🙂" * 20
    )
    assert calls == list(range(100))


def test_a_cancelled_recalculation_reports_its_end_and_harms_nothing(load, any_babbler):
    model, cancel, seen = load(any_babbler, context=256, batch_size=16), Cancel(), []
    options = {"sampling": greedy(), "overflow": RECALCULATE}
    for event in model.stream(TURNS, cancel=cancel, **options):
        if isinstance(event, Progress):
            seen.append(event)
            if event.done:
                cancel.set()
    assert {each.stage for each in seen} == {"recalculate"}
    assert seen[-1].done == seen[-1].total < seen[0].total
    assert (
        model.reply(TURNS, **options).text
        == load(any_babbler, context=256).reply(TURNS, **options).text
    )


def test_stop_ends_the_reply_at_a_full_window(load, babbler):
    model, stop = load(babbler, context=64), Overflow(mode="stop")
    reply = model.reply("hi", overflow=stop)
    assert (reply.finish, reply.prompt_tokens + reply.generated_tokens) == ("context", 65)
    with pytest.raises(FiresideError, match="holds 64"):
        model.reply(chat("hi", reply.text), overflow=stop)


def test_with_no_limit_a_reply_stops_at_four_windows(load, babbler):
    reply = load(babbler, context=64).reply("hi")
    assert (reply.finish, reply.generated_tokens) == ("length", 256)


def test_a_context_above_the_trained_length_is_warned_of_once(load, scripted):
    model = load(scripted("Hello"), context=5000)
    notices = [each.text for _ in "12" for each in model.stream("hi") if isinstance(each, Notice)]
    assert len(notices) == 1
    assert "above the 4,096" in notices[0]


@pytest.mark.parametrize("overflow", [SHIFT, RECALCULATE])
def test_a_fact_in_the_system_prompt_survives_several_overflows(load, real_model, overflow):
    model, messages, cuts = load(real_model, context=160, threads=2), [], set()
    options = {"system": "You are a helpful assistant named Bartholomew.", "overflow": overflow}
    for subject in ["rain", "bread", "trains", "owls", "chess", "rivers", "tea", "snow", "bees"]:
        messages.append(Message("user", f"Tell me one thing about {subject}."))
        reply = model.reply(messages, sampling=greedy(24), **options)
        messages.append(Message("assistant", reply.text))
        cuts.add(reply.dropped_messages)
    assert len(cuts) > 3
    assert (
        "Bartholomew"
        in model.reply([*messages, *chat("What is your name?")], sampling=greedy(), **options).text
    )


def test_a_template_that_deletes_a_switch_from_a_message_can_still_be_cut(load, babbler):
    source = "{% for m in messages %}<{{ m.content.replace('/think', '').strip() }}>{% endfor %}"
    messages = [*TURNS[:2], *chat("/think " + TURNS[2].content), *TURNS[3:]]
    model, template = load(babbler, context=150), Template(source)
    assert model.prompt(messages, template=template) == model.prompt(TURNS[4:], template=template)


def test_regenerating_a_reply_that_overflowed_reads_almost_nothing(load, any_babbler):
    model = load(any_babbler, context=400)
    first, again = (model.reply(TURNS, sampling=greedy(200)) for _ in "12")
    assert first.dropped_messages > 0
    assert (again.text, again.prompt_tokens - again.reused_tokens) == (first.text, 1)
