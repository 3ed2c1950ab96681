"""The log probabilities that are recorded while a reply is written."""

import math
from dataclasses import replace

import numpy as np
import pytest

from fireside import Format, Overflow, Piece, Sampling
from fireside.decode.logprobs import LogprobReader
from fireside.values.logprobs import Logprob
from fireside.values.tools import Tool
from tests import tiny_models
from tests.calling_models import write_calling
from tests.helpers import chat, greedy, log_softmax, rewrite_model
from tests.logprob_checks import approx, assert_fresh, assert_same, places
from tests.seeing import blotches, showing
from tests.turns import request

QUESTION = "the quick brown fox jumps over the lazy dog"
SEEDED = Sampling(seed=1, max_tokens=40, temperature=1.5)
RECORD = {
    "type": "object",
    "properties": {"name": {"type": "string", "pattern": "^[a-f]{6}$"}, "age": {"const": 7}},
    "required": ["name", "age"],
    "additionalProperties": False,
}


@pytest.mark.usefixtures("eager")
def test_they_match_a_fresh_evaluation_and_change_no_reply(turns, load_inner, any_babbler):
    model, fresh = turns(any_babbler), load_inner(any_babbler)
    prompt = fresh.view(request(QUESTION)).tokens
    for options in (
        {"sampling": SEEDED},
        {"sampling": greedy(40, repeat_penalty=1.5, logit_bias={"e": 4})},
        {"sampling": SEEDED, "constraint": Format.regex("([a-f]{4}, and ){3}")},
        {"sampling": replace(SEEDED, max_tokens=99), "constraint": Format.json_schema(RECORD)},
    ):
        plain, unasked = model.write(QUESTION, **options)
        reply, logprobs = model.write(QUESTION, logprobs=5, **options)
        assert (reply.text, reply.finish, unasked) == (plain.text, plain.finish, [])
        assert places(logprobs) == [
            (letter, "answer", range(at, at + 1)) for at, letter in enumerate(reply.text)
        ]
        assert {len(each.top_logprobs) for each in logprobs} == {5}
        assert_fresh(fresh, prompt, logprobs)

    whole, logprobs = model.write(QUESTION, sampling=SEEDED, logprobs=0)
    stop = whole.text[20:24]
    _, stopped = model.write(QUESTION, sampling=SEEDED, logprobs=0, stop=(stop,))
    assert_same(stopped, logprobs[: whole.text.index(stop)])


@pytest.mark.usefixtures("eager")
def test_they_are_right_past_the_end_of_the_context(turns, load_inner, any_babbler):
    def note(_ids, logits, _reply):
        seen.append(plain.model.scheduler.jobs[0].slot.tokens.copy())
        return logits

    options, seen = {"overflow": Overflow(mode="recalculate"), "logprobs": 1}, []
    plain, fresh = turns(any_babbler, context=128, speculate="off"), load_inner(any_babbler)
    _, logprobs = plain.write(QUESTION, sampling=greedy(160, samplers=[note]), **options)
    cuts = [at for at in range(1, len(seen)) if len(seen[at]) < len(seen[at - 1])]
    assert len(cuts) > 1
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        assert_fresh(fresh, seen[start], logprobs[start:stop])
    drafting = turns(any_babbler, context=128)
    assert_same(drafting.write(QUESTION, sampling=greedy(160), **options)[1], logprobs)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("seed", [0, 7], ids=["always right", "mostly wrong"])
def test_they_are_right_with_a_draft_model(turns, load_inner, babbler, tmp_path, seed):
    small = tiny_models.write_random(tmp_path / "small.gguf", "attention", seed)
    model, fresh = turns(babbler, draft_model=small), load_inner(babbler)
    _, logprobs = model.write(QUESTION, sampling=greedy(60), logprobs=3)
    assert any(6 in batch.values() for batch in model.batches)
    assert_fresh(fresh, fresh.view(request(QUESTION)).tokens, logprobs)


def test_they_are_right_for_a_reply_that_is_preempted(turns, load_inner, any_babbler):
    both, fresh = turns(any_babbler, context=256), load_inner(any_babbler)
    _, last = (both.add(it, sampling=greedy(150), logprobs=2, chat=it) for it in "ab")
    both.finish()
    assert both.has_waited(last)
    assert len(both.logprobs(last)) == 150
    assert_fresh(fresh, fresh.view(request("b")).tokens, both.logprobs(last))


@pytest.mark.parametrize("kind", ["tiles", "hybrid_mrope", "non_causal"])
def test_recording_and_scoring_agree_after_a_picture(turns, seeing_babblers, kind):
    def note(_ids, logits, _reply):
        best.append(log_softmax(logits).max())
        return logits

    model, question, best = turns(seeing_babblers[kind]), showing(blotches()), []
    reply, logprobs = model.write([question], sampling=greedy(12, samplers=[note]), logprobs=1)
    assert [each.logprob for each in logprobs] == approx(best)
    answer = replace(question, role="assistant", content=reply.text, parts=())
    assert_same(model.score([question, answer]), logprobs)


def test_alternatives_say_what_removed_them(turns, babbler):
    def first(sampling, **options):
        one = replace(sampling, max_tokens=1, seed=1)
        [logprob] = model.write(QUESTION, sampling=one, logprobs=6, **options)[1]
        return logprob.top_logprobs

    def causes(sampling, **options):
        return [each.removed_by for each in first(sampling, **options)]

    model, free = turns(babbler), Sampling(top_k=0, top_p=1, min_p=0)
    top = first(free)
    assert causes(free) == [""] * 6
    assert causes(greedy()) == [""] + ["sampler"] * 5
    assert causes(replace(free, top_k=3)) == [""] * 3 + ["sampler"] * 3
    between = math.exp((top[1].logprob + top[2].logprob) / 2 - top[0].logprob)
    assert causes(replace(free, min_p=between)) == [""] * 2 + ["sampler"] * 4
    assert causes(replace(free, logit_bias={top[1].token: -math.inf})) == ["", "sampler", *[""] * 4]
    assert causes(greedy(logit_bias={top[2].token: 50})) == ["sampler"] * 2 + [""] + ["sampler"] * 3
    allowed = top[1].token + top[3].token + top[4].token
    for constraint in (Format.regex(f"[{allowed}]"), Format.gbnf(f"root ::= [{allowed}]")):
        expected = ["format", "", "format", "", "sampler", "format"]
        assert causes(replace(free, top_k=2), constraint=constraint) == expected
    forced = Format.regex(top[2].token * 3)
    assert causes(free, constraint=forced) == ["format"] * 2 + [""] + ["format"] * 3
    assert [each.logprob for each in first(free, constraint=forced)] == approx(
        [each.logprob for each in top]
    )


def test_a_grammar_with_a_trigger_removes_nothing_before_it(turns, load_inner, babbler):
    model, fresh = turns(babbler), load_inner(babbler)
    free = replace(SEEDED, top_k=0, top_p=1, min_p=0)
    text = model.write(QUESTION, sampling=free)[0].text
    trigger, end = text[8:11], text.index(text[8:11]) + 3
    grammar = Format.gbnf(f'root ::= "{trigger}" [qx]{{4}}')
    options = {"sampling": free, "constraint": grammar, "triggers": (trigger,)}
    reply, logprobs = model.write(QUESTION, logprobs=3, **options)
    assert reply.text == model.write(QUESTION, **options)[0].text
    assert len(logprobs) == end + 4
    for at, each in enumerate(logprobs):
        expected = ["format" * (at >= end and it.token not in "qx") for it in each.top_logprobs]
        assert [other.removed_by for other in each.top_logprobs] == expected
    assert_fresh(fresh, fresh.view(request(QUESTION)).tokens, logprobs)


def test_markers_are_markup_and_a_budget_forces_its_own(turns, scripted):
    model = turns(scripted("<think>", "\nOne", " two", "</think>", "\n\nSo", "."))
    _, logprobs = model.write("Hi", logprobs=1)
    assert places(logprobs) == [
        ("<think>", "markup", range(0)),
        ("\nOne", "reasoning", range(3)),
        (" two", "reasoning", range(3, 7)),
        ("</think>", "markup", range(0)),
        ("\n\nSo", "answer", range(2)),
        (".", "answer", range(2, 3)),
    ]
    assert logprobs[0].top_logprobs[0].is_control
    reply, logprobs = model.write("Hi", logprobs=1, reasoning_budget=1, sampling=greedy(4))
    forced = logprobs[2]
    assert reply.reasoning.strip() == "One"
    assert forced.logprob < -100
    assert [(it.token, it.removed_by) for it in forced.top_logprobs] == [(" two", "sampler")]


def test_the_end_of_the_turn_is_told_from_other_markers(turns, scripted):
    options = {"sampling": greedy(3, logit_bias={tiny_models.EOS: -math.inf}), "logprobs": 1}
    _, logprobs = turns(scripted("<think>", "</think>")).write("Hi", **options)
    best = [each.top_logprobs[0] for each in logprobs]
    assert [(it.token, it.is_control, it.is_end) for it in best] == [
        ("<think>", True, False),
        ("</think>", True, False),
        ("</s>", True, True),
    ]


def test_the_tokens_of_a_call_are_markup(turns, tmp_path):
    model = turns(write_calling(tmp_path / "calling.gguf"))
    tools = (Tool("now", "", {"properties": {"zone": {"const": "UTC"}}, "required": ["zone"]}),)
    plain, _ = model.write("Hi", tools=tools, sampling=greedy(99))
    reply, logprobs = model.write("Hi", tools=tools, sampling=greedy(99), logprobs=1)
    assert [each.arguments for each in reply.tool_calls] == [plain.tool_calls[0].arguments]
    assert {each.section for each in logprobs} == {"markup"}
    assert len(logprobs) == reply.generated_tokens
    written = "".join(each.token for each in logprobs).replace(" ", "")
    assert written.startswith('<tool_call>{"name":"now","arguments":{"zone":"UTC"}}')


def test_the_tokens_of_a_character_come_after_it_and_overlap(turns, scripted):
    model = turns(scripted(b"a\xe2", b"\x82", b"\xacb", b"\xff", b"cd", b"\xf0"))
    job = model.add("Hi", logprobs=0)
    model.finish()
    shown = [it for it in model.outputs[job] if isinstance(it, Piece | Logprob)]
    assert [it.text if isinstance(it, Piece) else (it.bytes, it.span) for it in shown] == [
        *("a", "€b", (b"a\xe2", range(2)), (b"\x82", range(1, 2)), (b"\xacb", range(1, 3))),
        *("\ufffd", (b"\xff", range(3, 4)), "cd", (b"cd", range(4, 6)), (b"\xf0", range(0))),
    ]


def test_sentencepiece_adds_no_space_to_a_reply(turns, babbler, tmp_path):
    changes = {"tokenizer.ggml.add_space_prefix": True}
    model = turns(rewrite_model(babbler, tmp_path / "spaced.gguf", changes))
    for start in (" ", "x"):
        options = {"constraint": Format.regex(f"{start}[a-z]{{3}} [a-z]{{3}}"), "logprobs": 0}
        reply, logprobs = model.write("Hi", sampling=SEEDED, **options)
        assert "".join(each.token for each in logprobs) == reply.text
        assert reply.text[0] == start
        assert_same(model.score(chat("Hi", reply.text), **options), logprobs)


def test_a_large_vocabulary_gives_the_very_likeliest():
    class Numbers:
        size, specials = 20_000, dict[str, int]()

        def piece(self, token):
            return b"%d" % token

        def is_end(self, _token):
            return False

    logits = np.random.default_rng(0).normal(0, 4, Numbers.size).astype(np.float32)
    logits[600:610] += 30  # The best are found block by block, and these share one.
    logits[7] = -np.inf
    read = LogprobReader(Numbers(), 20).read(logits, 7, lambda ids: [""] * len(ids))
    best = np.argsort(-logits)[:20]
    assert [int(each.token) for each in read.top_logprobs] == best.tolist()
    expected = pytest.approx(log_softmax(logits)[best], abs=1e-4)
    assert ([each.logprob for each in read.top_logprobs], read.logprob) == (expected, -9999)
