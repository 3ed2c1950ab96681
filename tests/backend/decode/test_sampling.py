"""Each stage on four tokens of probability 0.4, 0.3, 0.2 and 0.1, worked by hand."""

import dataclasses
from collections import Counter

import numpy as np
import pytest

from fireside import FiresideError, Sampling
from fireside.decode.sampler_chain import SamplerChain
from fireside.decode.sampling import Sampler
from tests.helpers import greedy, rewrite_model
from tests.tiny_models import EOS

OFF = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}
A, B, C, D = FOUR = [300, 301, 302, 303]
SHARES = [0.4, 0.3, 0.2, 0.1]
NEWLINE = 5 + 0x0A


@pytest.fixture
def vocabulary(load_inner, babbler):
    return load_inner(babbler).context.weights.vocabulary


@pytest.fixture
def sampler(vocabulary):
    def make(seed=0, history=(), **options):
        pipeline = SamplerChain(vocabulary, Sampling(**OFF | options), seed, history, 256)
        return Sampler(pipeline, vocabulary.size)

    return make


@pytest.fixture
def logits(vocabulary):
    """Every other token is masked, which must not spoil a stage."""

    def make(shares=SHARES, tokens=FOUR):
        values = np.full(vocabulary.size, -np.inf, np.float32)
        values[tokens] = np.log(shares)
        return values

    return make


@pytest.fixture
def left(sampler, logits):
    """The probabilities that reach the choice, as a custom stage at the end sees them."""

    def run(shares=SHARES, tokens=FOUR, **options):
        def watch(ids, values, _reply):
            seen.update(zip(ids.tolist(), np.exp(values) / np.exp(values).sum(), strict=True))
            return values

        seen, order = {}, options.pop("samplers", Sampling().samplers)
        sampler(**options, samplers=(*order, watch)).choose(logits(shares, tokens))
        return [seen.get(token, 0) for token in tokens]

    return run


def normalized(weights):
    return pytest.approx(np.array(weights) / sum(weights), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [4, 3, 2, 1]),
        ({"temperature": 0.5}, [16, 9, 4, 1]),
        # The entropy is 1.2799 of at most 1.3863, so the temperature is 0.5 + 0.9232.
        ({"dynatemp_range": 0.5}, np.power(SHARES, 1 / 1.4232)),
        ({"dynatemp_range": 0.5, "dynatemp_exp": 2}, np.power(SHARES, 1 / 1.3523)),
        ({"top_k": 2}, [4, 3, 0, 0]),
        ({"top_k": -1}, [4, 3, 2, 1]),
        ({"top_p": 0.8}, [4, 3, 2, 0]),
        ({"min_p": 0.6}, [4, 3, 0, 0]),
        # The logits' deviation is 0.52, and they lie 0, 0.29, 0.69 and 1.39 below the best.
        ({"top_n_sigma": 1}, [4, 3, 0, 0]),
        ({"top_n_sigma": 2}, [4, 3, 2, 0]),
        # The surprises lie 0.36, 0.08, 0.33 and 1.02 from the entropy.
        ({"typical": 0.45}, [0, 3, 2, 0]),
        ({"xtc_probability": 1, "xtc_threshold": 0.25}, [0, 3, 2, 1]),
        ({"logit_bias": {A: -np.inf, D: np.log(5)}}, [0, 3, 2, 5]),
        ({"logit_bias": ["300-inf"], "typical": 0.99}, [0, 3, 2, 1]),
        ({"top_n_sigma": 1, "typical": 0.1}, [4, 0, 0, 0]),
        # Doubling a log probability squares it.
        ({"repeat_penalty": 2, "history": [A, 99]}, [0.16, 0.3, 0.2, 0.1]),
        ({"repeat_penalty": 2, "history": [A, 99], "repeat_last_n": 1}, [4, 3, 2, 1]),
        ({"repeat_penalty": 2, "history": [A] + [99] * 99, "repeat_last_n": -1}, [1.6, 3, 2, 1]),
        ({"frequency_penalty": np.log(2), "history": [A, A, B]}, [1, 1.5, 2, 1]),
        ({"presence_penalty": np.log(2), "history": [A, A, B]}, [2, 1.5, 2, 1]),
        # A would carry on a repeat of three tokens, one more than is allowed: ln 2 times 2.
        (
            {"dry_multiplier": np.log(2), "dry_base": 2, "history": [B, C, D, A, B, C, D]},
            [1, 3, 2, 1],
        ),
        # After temperature 0.5 the first token has 16/30, which is more than a half.
        ({"temperature": 0.5, "top_p": 0.5}, [16, 9, 0, 0]),
        ({"temperature": 0.5, "top_p": 0.5, "samplers": ["temperature", "top_p"]}, [1, 0, 0, 0]),
        ({"top_k": 1, "samplers": ["temperature"]}, [4, 3, 2, 1]),
    ],
)
def test_each_stage(left, options, weights):
    assert left(**options) == normalized(weights)


@pytest.mark.parametrize(("share", "weights"), [(0.5, [1, 0, 0, 0, 0]), (0.9, [50, 25, 0, 0, 0])])
def test_tail_free(left, share, weights):
    # The second differences are 13, 6 and 5; their running shares are 0.54, 0.79 and 1.
    assert left([0.5, 0.25, 0.13, 0.07, 0.06], [*FOUR, 304], tfs=share) == normalized(weights)


@pytest.mark.parametrize(
    "options",
    [{"top_k": 1}, {"top_p": 0}, {"min_p": 1}, {"typical": 0}, {"tfs": 0}, {"top_n_sigma": 0.1}],
)
def test_each_filter_keeps_its_minimum(left, options):
    shares = [0.6, 0.2, 0.15, 0.05]
    assert np.count_nonzero(left(shares, **options)) == 1
    assert np.count_nonzero(left(shares, **options, min_keep=3)) == 3


@pytest.mark.parametrize(
    ("penalize", "weights"), [(True, [1.6, 0.9, 2, 1]), (False, [4, 0.9, 2, 1])]
)
def test_the_newline_can_be_exempt(left, penalize, weights):
    options = {"repeat_penalty": 2, "history": [NEWLINE, B], "penalize_nl": penalize}
    assert left(SHARES, [NEWLINE, B, C, D], **options) == normalized(weights)


def test_infill_drops_unlikely_tokens_and_ends_when_the_end_is_plausible(left):
    assert left([0.5, 0.35, 0.1, 0.05], infill=True) == normalized([50, 35, 0, 0])
    assert left(SHARES, [A, B, C, EOS], infill=True) == normalized([0, 0, 0, 1])


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [4, 3, 2, 1]),
        ({"temperature": 0}, [1, 0, 0, 0]),
        ({"temperature": 0, "typical": 0.45}, [0, 1, 0, 0]),
        # It starts at twice the target, 2 bits; the surprises are 1.3, 1.7, 2.3 and 3.3.
        ({"mirostat": 2, "mirostat_ent": 1}, [4, 3, 0, 0]),
        # The slope of these four is 0.70, which at 2 bits gives k = 0.15: one token is left.
        ({"mirostat": 1, "mirostat_ent": 1}, [1, 0, 0, 0]),
        ({"mirostat": 1, "mirostat_ent": 5}, [4, 3, 2, 1]),
        # Each logit becomes -10 d² / (1 + d), where d is the distance from the target over 0.3.
        ({"adaptive_target": 0.1}, np.exp([-5, -2.667, -0.833, 0])),
    ],
)
def test_each_choice(sampler, logits, options, weights):
    drawn = Counter(sampler(seed, **options).choose(logits()) for seed in range(1000))
    expected = np.array(weights) / sum(weights)
    assert [drawn[token] / 1000 for token in FOUR] == pytest.approx(expected, abs=0.04)


def test_a_dynamic_temperature_near_zero_keeps_the_best_token(sampler, logits):
    sure = logits([1e9, 0.4, 0.1, 0.1])
    assert sampler(dynatemp_range=1, dynatemp_exp=5).choose(sure) == A


@pytest.mark.parametrize("version", [1, 2])
def test_mirostat_follows_temperature_alone(left, version):
    cuts = {"top_k": 1, "top_p": 0, "min_p": 1, "typical": 0, "tfs": 0, "top_n_sigma": 0.1}
    cuts |= {"xtc_probability": 1, "infill": True}
    assert left(mirostat=version, temperature=0.5, **cuts) == normalized([16, 9, 4, 1])
    assert left(mirostat=version, repeat_penalty=2, history=[A]) == normalized([1.6, 3, 2, 1])
    assert left(mirostat=version, temperature=0, top_k=2) == normalized([4, 3, 0, 0])


def test_mirostat_reaches_tokens_that_the_default_cuts_would_drop(vocabulary):
    logits = np.linspace(0, -6, vocabulary.size, dtype=np.float32)
    chain = SamplerChain(vocabulary, Sampling(mirostat=2, mirostat_ent=8), 0, [], 256)
    sampler = Sampler(chain, vocabulary.size)
    assert max(sampler.choose(logits) for _ in range(100)) > Sampling().top_k


def test_mirostat_learns_within_a_reply(sampler, logits):
    chosen = sampler(mirostat=2, mirostat_ent=1, mirostat_lr=0.5)
    assert C in {chosen.choose(logits()) for _ in range(200)}


def test_the_shortlist_holds_the_best_tokens(load_inner, real_model):
    vocabulary = load_inner(real_model, context=256).context.weights.vocabulary
    logits = np.random.default_rng(0).normal(size=vocabulary.size).astype(np.float32)
    logits[100:103] = 9  # Neighbours, which share a block.
    pipeline = SamplerChain(
        vocabulary, Sampling(**OFF | {"top_k": 8, "temperature": 99}), 0, [], 256
    )
    sampler = Sampler(pipeline, vocabulary.size)
    assert {sampler.choose(logits) for _ in range(300)} == set(np.argsort(logits)[-8:])


def test_a_callers_stage_sees_the_reply_and_can_mask(load, babbler):
    def never_repeat(ids, logits, reply):
        return np.where(np.isin(ids, reply), -np.inf, logits)

    text = load(babbler).reply("hi", sampling=greedy(26, samplers=[never_repeat])).text
    assert len(set(text)) == len(text) == 26


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samplers": [lambda _ids, logits, _reply: logits - np.inf]}, "every token"),
        ({"samplers": [lambda _ids, logits, _reply: logits * np.nan]}, "must return a number"),
        ({"samplers": [lambda *_: None]}, "must return a number"),
        ({"logit_bias": {9999: 1}}, "ids go up to 355"),
        ({"logit_bias": {"two": 1}}, "not one token"),
    ],
)
def test_sampling_that_cannot_work_says_why(load, babbler, options, message):
    with pytest.raises(FiresideError, match=message):
        load(babbler).reply("hi", sampling=Sampling(**options))


def test_a_seed_repeats_a_reply_and_a_drawn_one_is_reported(load, babbler):
    model, sampling = (
        load(babbler),
        Sampling(seed=-1, max_tokens=40, mirostat=2, xtc_probability=0.5),
    )
    first, second = (model.reply("hi", sampling=sampling) for _ in "12")
    assert first.seed != second.seed
    assert first.text != second.text
    assert (
        model.reply("hi", sampling=dataclasses.replace(sampling, seed=first.seed)).text
        == first.text
    )


def test_the_penalty_covers_the_reply(load, babbler):
    model = load(babbler)
    plain, penalized = (
        model.reply("", sampling=greedy(16, repeat_penalty=n)).text for n in (1, 10)
    )
    assert len(set(penalized)) > len(set(plain))


def test_the_files_recommendations_are_the_defaults(load, babbler, tmp_path):
    stated = {"temp": 0.0, "top_p": 0.6, "min_p": 7.0, "sequence": "penalties;min-p;top-p;temp"}
    metadata = {f"general.sampling.{key}": value for key, value in stated.items()}
    model = load(rewrite_model(babbler, tmp_path / "m.gguf", metadata), context=32)
    order = model.sampling.samplers
    assert order[:3] == ("min_p", "top_p", "temperature")
    assert model.sampling == Sampling(temperature=0, top_p=0.6, top_k=0, samplers=order)
    assert model.reply("").text == model.reply("").text


@pytest.mark.parametrize(("value", "symptom"), [(np.nan, "not numbers"), (0, "all equal")])
def test_damaged_weights_are_named(load, babbler, tmp_path, value, symptom):
    def spoil(name, data):
        return np.full_like(data, value) if name == "output.weight" else data

    model = load(rewrite_model(babbler, tmp_path / "m.gguf", change_tensor=spoil))
    with pytest.raises(FiresideError, match=f"damaged.*{symptom}"):
        model.reply("hi")
