import threading

import pytest

from fireside import Cancel, ContextUse, FiresideError, Piece, Progress, Reply, Sampling, Template
from fireside.values.errors import ModelError
from fireside.values.request import TurnRequest
from tests.helpers import chat, greedy

EMOJI = [bytes([byte]) for byte in "🙂".encode()]


def test_a_turn_reports_progress_then_pieces_then_the_reply(load, scripted):
    events = list(load(scripted("Hello", " there")).stream("hi"))
    use, *progress, hello, there, reply = events
    assert (progress[0].done, progress[-1]) == (
        0,
        Progress("read", reply.prompt_tokens, reply.prompt_tokens),
    )
    assert use == ContextUse(reply.prompt_tokens, 4096, ())
    assert (hello, there) == (Piece("Hello"), Piece(" there"))
    assert (reply.text, reply.finish, reply.generated_tokens) == ("Hello there", "end", 2)


@pytest.mark.parametrize("end", ["<|im_end|>", "<|eot_id|>", "<|endoftext|>"])
def test_every_end_token_ends_the_reply(load, scripted, end):
    reply = load(scripted("Hello", end, " never")).reply("hi")
    assert (reply.text, reply.finish) == ("Hello", "end")


def test_llama_cpp_9867_text_before_a_reverse_prompt_in_one_token_is_shown(load, scripted):
    reply = load(scripted("Really", "?\n", "never")).reply("hi", stop="\n")
    assert (reply.text, reply.finish) == ("Really?", "stop")


@pytest.mark.parametrize(
    ("template", "text", "finish"),
    [("alpaca", "Title\n", "stop"), ("chatml", "Title\n### Context is", "end")],
)
def test_a_heading_stops_only_a_template_of_headings(load, scripted, template, text, finish):
    reply = load(scripted("Title\n##", "# Con", "text is")).reply("hi", template=template)
    assert (reply.text, reply.finish) == (text, finish)


@pytest.mark.parametrize(("limit", "finish"), [(None, "end"), (2, "length")])
def test_held_text_is_released_however_the_reply_ends(load, scripted, limit, finish):
    model = load(scripted("I use", " C#"))
    reply = model.reply("hi", template="alpaca", sampling=Sampling(max_tokens=limit))
    assert (reply.text, reply.finish) == ("I use C#", finish)


def test_held_text_is_released_on_stop(load, scripted):
    cancel = Cancel()
    for event in load(scripted("I use C#", " never")).stream(
        "hi", template="alpaca", cancel=cancel
    ):
        if isinstance(event, Piece):
            cancel.set()
    assert (event.text, event.finish) == ("I use C#", "cancelled")


def test_the_users_text_never_triggers_a_reverse_prompt(load, scripted):
    reply = load(scripted("OP it")).reply("STOP, ST", template="raw", stop=["STOP"])
    assert (reply.text, reply.finish) == ("OP it", "end")


@pytest.mark.parametrize(("count", "text"), [(2, ""), (4, "🙂")])
def test_llama_cpp_4036_stop_gives_a_whole_character_or_none(
    load_inner, scripted, monkeypatch, count, text
):
    model, cancel, added = load_inner(scripted(*EMOJI, "never")), Cancel(), []
    decode = model.context.decode

    def stop_after_count(batch, abort):
        added.append(len(batch[0].tokens) == 1)
        if sum(added) == count:
            cancel.set()
        return decode(batch, abort)

    monkeypatch.setattr(model.context, "decode", stop_after_count)
    *_, reply = model.run(TurnRequest(messages=tuple(chat("hi"))), cancel)
    assert (reply.text, reply.generated_tokens, reply.finish) == (text, count, "cancelled")


def test_gpt4all_2376_stop_works_on_invisible_tokens(load, scripted):
    model, cancel = load(scripted("<a>", "<b>", loop=True), context=100_000), Cancel()
    for event in model.stream("hi", cancel=cancel):
        if isinstance(event, Progress) and event.done:
            threading.Timer(0.05, cancel.set).start()
    assert (event.text, event.finish) == ("", "cancelled")


def test_reasoning_tokens_are_split_off(load, scripted):
    reply = load(scripted("<think>", "Hm, </think>?", "</think>", "\n\nYes.")).reply("hi")
    assert (reply.reasoning, reply.text) == ("Hm, </think>?", "Yes.")


def test_reasoning_that_the_template_opens_is_split_off(load, scripted):
    reply = load(scripted("Hmm.", "</think>", "Yes.")).reply("hi", template=Template("%1<think>\n"))
    assert (reply.reasoning, reply.text) == ("Hmm.", "Yes.")


def test_a_continued_reply_goes_on_as_if_never_cut(load, babbler):
    model = load(babbler)
    whole = model.reply("hi", sampling=greedy(30)).text
    assert model.reply(chat("hi", whole[:10]), sampling=greedy(20)).text == whole[10:]


def test_ollama_4967_a_message_too_long_is_refused_before_any_work(load, babbler):
    with pytest.raises(FiresideError, match=r"1,000 tokens.* makes 1,005, .* 256"):
        next(load(babbler, context=256).stream("x" * 1000, template="raw"))


def test_a_failure_in_mid_reply_keeps_the_text(load_inner, scripted, monkeypatch):
    model, events = load_inner(scripted("C#", "never")), []

    def fail(*_arguments):
        raise ModelError("The device is gone.")

    def run():
        for event in model.run(TurnRequest(messages=tuple(chat("hi")), stop=("##",)), Cancel()):
            events.append(event)
            if isinstance(event, Piece):
                monkeypatch.setattr(model.context, "decode", fail)

    with pytest.raises(ModelError, match="device is gone"):
        run()
    assert isinstance(events[-1], Reply)
    assert (events[-1].text, events[-1].finish) == ("C#", "error")


def test_the_real_model_answers(load, real_model):
    # Asked plainly, how long it goes on depends on the processor's rounding.
    question = "What is the capital of France? Answer in one word."
    reply = load(real_model, threads=2).reply(question, sampling=greedy(40))
    assert "Paris" in reply.text
    assert reply.finish == "end"
