from collections import Counter

import numpy as np
import pytest

from fireside import FiresideError, Sampling
from fireside.decode.sampling import Sampler
from tests.helpers import greedy, rewrite_model

OFF = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}
FOUR = [10, 11, 12, 13]


@pytest.fixture
def shares(load_inner, babbler):
    """Draw many times from four tokens of probability 0.4, 0.3, 0.2 and 0.1."""
    vocabulary = load_inner(babbler).context.memory.weights.vocabulary

    def draw(history=(), **options):
        logits = np.full(vocabulary.size, -50, np.float32)
        logits[FOUR] = np.log([0.4, 0.3, 0.2, 0.1])
        sampling = Sampling(**OFF | options)
        drawn = Counter(
            Sampler(vocabulary, sampling, seed, history, 256).choose(logits) for seed in range(1500)
        )
        return pytest.approx([drawn[token] / 1500 for token in FOUR], abs=0.035)

    return draw


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.4, 0.3, 0.2, 0.1]),
        ({"temperature": 0}, [1, 0, 0, 0]),
        ({"temperature": 0.5}, [16 / 30, 9 / 30, 4 / 30, 1 / 30]),
        ({"top_k": 2}, [4 / 7, 3 / 7, 0, 0]),
        ({"top_k": -1}, [0.4, 0.3, 0.2, 0.1]),
        ({"top_p": 0.8}, [4 / 9, 3 / 9, 2 / 9, 0]),
        ({"min_p": 0.6}, [4 / 7, 3 / 7, 0, 0]),
    ],
)
def test_each_stage_on_four_tokens(shares, options, expected):
    assert shares(**options) == expected


@pytest.mark.parametrize(("window", "first"), [(2, 0.16), (-1, 0.16), (1, 0.4), (0, 0.4)])
def test_the_repeat_penalty_covers_the_prompt_within_its_window(shares, window, first):
    weights = np.array([first, 0.3, 0.2, 0.1])  # Doubling a log probability squares it.
    assert shares([10, 99], repeat_penalty=2, repeat_last_n=window) == list(weights / weights.sum())


def test_the_shortlist_holds_the_best_tokens(load_inner, real_model):
    vocabulary = load_inner(real_model, context=256).context.memory.weights.vocabulary
    logits = np.random.default_rng(0).normal(size=vocabulary.size).astype(np.float32)
    logits[100:103] = 9  # Neighbours, which share a block.
    sampler = Sampler(vocabulary, Sampling(**OFF | {"top_k": 8, "temperature": 99}), 0, [], 256)
    assert {sampler.choose(logits) for _ in range(300)} == set(np.argsort(logits)[-8:])


def test_a_seed_repeats_a_reply_and_a_drawn_one_is_reported(load, babbler):
    model = load(babbler)
    first, second = (model.reply("hi", sampling=Sampling(seed=-1, max_tokens=40)) for _ in "12")
    assert first.seed != second.seed
    assert first.text != second.text
    assert model.reply("hi", sampling=Sampling(seed=first.seed, max_tokens=40)).text == first.text


def test_the_penalty_covers_the_reply(load, babbler):
    model = load(babbler)
    plain, penalized = (
        model.reply("", sampling=greedy(16, repeat_penalty=n)).text for n in (1, 10)
    )
    assert len(set(penalized)) > len(set(plain))


@pytest.mark.parametrize(("value", "symptom"), [(np.nan, "not numbers"), (0, "all equal")])
def test_damaged_weights_are_named(load, babbler, tmp_path, value, symptom):
    def spoil(name, data):
        return np.full_like(data, value) if name == "output.weight" else data

    model = load(rewrite_model(babbler, tmp_path / "m.gguf", change_tensor=spoil))
    with pytest.raises(FiresideError, match=f"damaged.*{symptom}"):
        model.reply("hi")
