import itertools
import threading

import numpy as np
import pytest

from fireside import Cancel, Message, Piece, Progress, Template
from tests.helpers import chat, greedy

LONG = "the quick brown fox jumps over the lazy dog " * 12


def test_a_second_turn_evaluates_only_what_is_new(load, any_babbler):
    model = load(any_babbler, cache=False)
    first = model.reply(LONG, sampling=greedy())
    messages = chat(LONG, first.text, "more")
    second = model.reply(messages, sampling=greedy())
    assert first.reused_tokens == 0
    assert second.reused_tokens == first.prompt_tokens + first.generated_tokens - 1
    assert second.text == load(any_babbler, cache=False).reply(messages, sampling=greedy()).text


def test_llama_cpp_python_2140_regenerating_reads_almost_nothing(load, any_babbler):
    model = load(any_babbler, cache=False)
    messages = chat(LONG, model.reply(LONG, sampling=greedy()).text, "more")
    first, again = (model.reply(messages, sampling=greedy(300)) for _ in "12")
    assert again.text == first.text
    assert again.prompt_tokens - again.reused_tokens <= 16


def test_a_template_that_rewrites_the_last_turn_keeps_the_rest(load, any_babbler):
    each = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}"
    options = {
        "template": Template(each + "now think it over, and then say:"),
        "sampling": greedy(),
    }
    model = load(any_babbler, cache=False)
    messages = chat(LONG, model.reply(LONG, **options).text, "more")
    second = model.reply(messages, **options)
    assert second.reused_tokens > len(LONG)
    assert second.text == load(any_babbler, cache=False).reply(messages, **options).text


def test_gpt4all_1807_an_edit_leaves_no_trace(load, any_babbler):
    model = load(any_babbler, cache=False)
    model.reply(chat(LONG + "secret", "ok", LONG), sampling=greedy())
    edited = chat(LONG + "public", "ok", LONG)
    assert (
        model.reply(edited, sampling=greedy()).text
        == load(any_babbler, cache=False).reply(edited, sampling=greedy()).text
    )


@pytest.mark.parametrize(("kind", "count"), [(Progress, 1), (Progress, 4), (Piece, 5)])
def test_koboldcpp_1178_after_stop_the_reply_is_the_same(load, any_babbler, kind, count):
    model, cancel, seen = load(any_babbler, cache=False), Cancel(), []
    for event in model.stream(LONG, sampling=greedy(), cancel=cancel):
        seen.append(event)
        if sum(isinstance(each, kind) for each in seen) == count:
            cancel.set()
    expected = load(any_babbler, cache=False).reply(LONG, sampling=greedy()).text
    assert seen[-1].finish == "cancelled"
    assert sum(isinstance(each, Piece) for each in seen) == (count if kind is Piece else 0)
    assert expected.startswith(seen[-1].text)
    assert model.reply(LONG, sampling=greedy()).text == expected


def test_a_batch_that_is_cancelled_leaves_nothing_behind(load_inner, any_babbler):
    slot, fresh = (load_inner(any_babbler).slots.idle[-1] for _ in "12")
    stopped = Cancel()
    stopped.set()
    for each in (slot, fresh):
        each.extend(list(range(300, 350)), Cancel())
    assert not slot.extend(list(range(270, 330)), stopped)
    assert len(slot.tokens) == len(slot.sequence) == 50
    for each in (slot, fresh):
        each.extend([333], Cancel())
    np.testing.assert_allclose(slot.sequence.logits[-1], fresh.sequence.logits[-1], atol=1e-4)


def test_stop_from_another_thread_at_any_moment_leaves_the_memory_right(load, any_babbler):
    model, messages = load(any_babbler, batch_size=256, cache=False), [Message("user", LONG * 3)]
    expected = model.reply(messages, sampling=greedy()).text
    for delay, opening in zip(np.linspace(0, 0.03, 12), itertools.cycle("ab")):
        model.reply(opening, sampling=greedy(1))
        cancel = Cancel()
        timer = threading.Timer(delay, cancel.set)
        timer.start()
        model.reply(messages, sampling=greedy(), cancel=cancel)
        timer.join()
        assert model.reply(messages, sampling=greedy()).text == expected


@pytest.mark.parametrize("batch", [[], [-1], [10**6], [1] * 65])
def test_a_batch_that_would_abort_the_engine_is_refused(load_inner, babbler, batch):
    slot = load_inner(babbler, batch_size=64).slots.idle[-1]
    with pytest.raises(ValueError, match="outside"):
        slot.extend(batch, Cancel())
    assert slot.tokens == []
