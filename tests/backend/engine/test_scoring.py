"""Scoring a reply that is already written."""

from dataclasses import replace

import pytest

from fireside import Format, Message, Overflow, Progress, Sampling
from fireside.engine import flash_prefill
from fireside.values.errors import CancelledError, InputError
from fireside.values.tools import ToolCall
from tests import tiny_models
from tests.helpers import chat, greedy
from tests.logprob_checks import assert_fresh, assert_same, places
from tests.turns import request

QUESTION = "the quick brown fox jumps over the lazy dog"
ANSWER = "pack my box with five dozen liquor jugs " * 2
SEEDED = Sampling(seed=1, max_tokens=80, temperature=1.5, top_k=3, repeat_penalty=1.2)
CALL = ToolCall("1", "now", {})


def causes(logprobs):
    return [sorted(other.removed_by for other in each.top_logprobs) for each in logprobs]


def test_it_equals_recording_even_past_the_context(turns, any_babbler):
    model = turns(any_babbler, context=256)
    for options in (
        {"sampling": SEEDED},
        {"sampling": SEEDED, "constraint": Format.regex("([a-m]{4}, and ){3}")},
        {"sampling": greedy(330), "overflow": Overflow(mode="recalculate")},
        {"sampling": greedy(330), "overflow": Overflow(mode="shift")},
    ):
        reply, recorded = model.write(QUESTION, logprobs=5, **options)
        scored = model.score(chat(QUESTION, reply.text), logprobs=5, **options)
        assert_same(scored, recorded)
        assert causes(scored) == causes(recorded)


def test_a_reply_is_scored_wherever_it_stands(turns, load_inner, babbler):
    model, fresh, reply = turns(babbler), load_inner(babbler), Message("assistant", ANSWER)
    calling = [Message("user", "when"), Message("assistant", "", parts=[CALL])]
    for before, after in (
        ([], []),
        ([Message("system", "be brief")], []),
        (chat("one", "two"), []),
        ([*calling, Message.result_of(CALL, "noon")], []),
        (chat("one"), [Message("system", "be brief")]),
    ):
        messages = [*before, reply, *after]
        scored = model.score(messages, logprobs=2)
        assert "".join(each.token for each in scored) == ANSWER
        assert_fresh(fresh, fresh.view(request(messages)).tokens[: -len(ANSWER)], scored)
    with_call = model.score([calling[0], replace(reply, parts=(CALL,))])
    assert_same(with_call, model.score([calling[0], reply]))
    assert model.score(chat(QUESTION, "")) == []
    for messages in ([], chat(QUESTION), [Message("system", "be brief")]):
        with pytest.raises(InputError, match="Only a reply"):
            model.score(messages)


@pytest.mark.parametrize("opening", ["", "<think>\n"], ids=["by the model", "by the template"])
def test_a_thought_is_placed_even_if_it_is_like_its_marker(turns, tmp_path, opening):
    template = tiny_models.CHATML.replace("assistant\\n'", f"assistant\\n{opening}'")
    model = turns(
        tiny_models.write_random(tmp_path / "m.gguf", "attention", chat_template=template)
    )
    for answer in ("<so>", ""):
        messages = [Message("user", "Hi"), Message("assistant", answer, reasoning="think")]
        scored = model.score(messages)
        written = "".join(each.token for each in scored)
        start = 0 if opening else written.index("think", len("<think>"))
        assert places(scored[start : start + 5]) == [
            (letter, "reasoning", range(at, at + 1)) for at, letter in enumerate("think")
        ]
        assert [each.token for each in scored if each.section == "answer"] == list(answer)
        assert sum(each.section != "markup" for each in scored) == 5 + len(answer)


def test_a_reply_that_leaves_its_format_is_scored_to_its_end(turns, babbler):
    options = {"constraint": Format.regex("[0-9]{2}"), "logprobs": 1}
    scored = turns(babbler).score(chat("Hi", "12 or so"), **options)
    assert [each == ["format"] for each in causes(scored)] == [True] * 2 + [False] * 6


@pytest.mark.parametrize(("kind", "size"), [*zip(tiny_models.KINDS, (1, 2, 3, 8), strict=True)])
def test_two_go_on_beside_other_turns_in_any_batch(turns, load_inner, babblers, kind, size):
    crowd, fresh = turns(babblers[kind], batch_size=size), load_inner(babblers[kind])
    scorings = {text: crowd.add_scoring(chat(text, ANSWER), logprobs=1) for text in "ab"}
    crowd.step(40 // size + 2)
    writing = {
        text: crowd.add(text, sampling=greedy(30), logprobs=1, is_client=text == "d")
        for text in "cd"
    }
    crowd.finish()
    for text, job in (scorings | writing).items():
        assert len(crowd.logprobs(job)) == (30 if text in writing else len(ANSWER))
        assert_fresh(fresh, fresh.view(request(text)).tokens, crowd.logprobs(job))


def test_a_message_does_not_wait_for_it_and_stop_ends_it(turns, babbler):
    model = turns(babbler)
    scoring = model.add_scoring(chat("Hi", ANSWER * 10))
    model.step(3)
    writing = model.add(QUESTION, sampling=greedy(5))
    model.step(6)
    assert model.reply(writing).generated_tokens == 5
    scoring.cancel.set()
    model.step()
    assert isinstance(model.outputs[scoring][-1].error, CancelledError)
    assert 0 < len(model.logprobs(scoring)) < 200


def test_it_costs_the_chat_no_kv_cache_and_reads_no_prompt_again(turns, any_babbler):
    model, messages = turns(any_babbler), chat(QUESTION * 8, ANSWER, "and then " * 20)
    model.write(messages[:1], sampling=greedy(1), chat="a")
    reply, _ = model.write(messages, sampling=greedy(20), chat="a")
    saved = model.model.slots._cache.prefixes()
    job = model.add_scoring(messages[:2], chat="a")
    model.finish()
    assert model.decoded(job) < len(ANSWER) + 20
    model.model.slots.compact()
    later = [*messages, Message("assistant", reply.text), Message("user", "more")]
    job = model.add(later, sampling=greedy(1), chat="a")
    model.finish()
    assert model.decoded(job) < 30
    assert not any(isinstance(it, Progress) and it.stage == "restore" for it in model.outputs[job])
    assert model.model.slots._cache.prefixes().keys() == saved.keys()


def test_a_branch_starts_from_what_was_scored_in_another_chat(turns, babbler):
    model = turns(babbler, cache=False)
    model.write("Hi", sampling=greedy(1), chat="a")
    model.score(chat(QUESTION, ANSWER), chat="b")
    model.model.slots.compact()
    job = model.add(chat(QUESTION, ANSWER[:40] + "x"), sampling=greedy(1), chat="b")
    model.finish()
    assert model.decoded(job) == 1


def test_with_no_second_slot_the_chat_is_saved_first(turns, babbler):
    model, messages = turns(babbler, batch_size=1), chat("one", "two", QUESTION * 6)
    model.write(messages, sampling=greedy(1), chat="a")
    model.score(messages[:2], chat="a")
    assert model.write(messages, sampling=greedy(1), chat="a")[0].reused_tokens > 256


def test_a_long_reply_is_read_with_flash_attention(turns, load_inner, babbler, monkeypatch):
    monkeypatch.setattr(flash_prefill, "LEAST_BYTES", 0)
    model, fresh = turns(babbler), load_inner(babbler)
    model.write("Hi", sampling=greedy(4))
    job = model.add_scoring(chat("Hi", ANSWER * 8))
    model.step(4)
    assert (model.model.context.is_flash_prefilling, model.batches[-1]) == (True, {job: 64})
    model.finish()
    assert not model.model.context.is_flash_prefilling
    assert_fresh(fresh, fresh.view(request("Hi")).tokens, model.logprobs(job))
