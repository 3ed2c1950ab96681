from collections import Counter

import pytest

from fireside import Cancel, FiresideError, Format, Overflow, Piece, Sampling
from fireside.decode.speculative.budget import DraftBudget
from fireside.decode.speculative.ngram import NgramDrafter
from fireside.native.context import LlamaContext
from tests import tiny_models
from tests.helpers import chat, greedy


@pytest.fixture
def batches(monkeypatch):
    """How many tokens got logits in each batch."""
    sizes, decode = [], LlamaContext.decode

    def recording(context, batch, abort):
        sizes.append(sum(each.outputs for each in batch))
        return decode(context, batch, abort)

    monkeypatch.setattr(LlamaContext, "decode", recording)
    return sizes


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    "options",
    [
        {"sampling": greedy(300)},
        {"sampling": greedy(300), "overflow": Overflow(mode="recalculate")},
        {"sampling": greedy(300), "overflow": Overflow(mode="stop")},
        {"sampling": greedy(120, repeat_penalty=1.3, dry_multiplier=1)},
        {"sampling": Sampling(seed=1, max_tokens=120, temperature=0.4, mirostat=2)},
        {"sampling": Sampling(seed=2, max_tokens=120), "stop": ["e ", "q"]},
        {"sampling": greedy(120), "constraint": Format.regex("([a-f]{4}, and )+")},
    ],
)
def test_drafts_change_no_reply(load, any_babbler, batches, options):
    def two_turns(speculate):
        model = load(any_babbler, speculate=speculate, context=256, cache=False)
        first = model.reply("the quick brown fox jumps over the lazy dog", **options)
        second = model.reply(chat("the quick brown fox", first.text[:50], "again"), **options)
        return [(each.text, each.finish, each.generated_tokens) for each in (first, second)]

    plain = two_turns("off")
    assert max(batches) == 1
    assert two_turns("auto") == plain
    assert (max(batches) > 1) == (any_babbler.stem in ("attention", "sliding"))


@pytest.mark.usefixtures("eager")
def test_sampled_drafts_keep_the_distribution(load, babbler):
    """Each token is drawn as without drafts, so even seed for seed the replies are the same."""
    models = [load(babbler, speculate=each) for each in ("off", "auto")]
    samplings = [Sampling(seed=seed, max_tokens=6, top_k=2, temperature=2) for seed in range(200)]
    plain, drafted = (
        Counter(model.reply("abcdefghijklmnopqrstuvwxyz", sampling=it).text for it in samplings)
        for model in models
    )
    assert (drafted, len(plain) > 20) == (plain, True)


def test_a_repeating_reply_takes_few_batches_and_stops_at_once(
    load, scripted, batches, monkeypatch
):
    # The length of a draft would otherwise follow the clock.
    monkeypatch.setattr(DraftBudget, "measure", lambda *_: None)
    model, cancel = load(scripted("one ", "two ", "three ", loop=True)), Cancel()
    assert model.reply("Hi", sampling=greedy(300)).text == "one two three " * 100
    assert len(batches) < 60
    for count, event in enumerate(model.stream("Hi", cancel=cancel)):
        if count > 100 and isinstance(event, Piece):
            cancel.set()
    assert count < 104


def test_guesses_that_keep_failing_are_given_up():
    matches, budget = NgramDrafter([]), DraftBudget(is_gpu=False)

    def guessed_after_a_phrase(ending):
        for token in (1, 2, 3, 4, 5, 6, 7):
            matches.add(token)
        length = matches.plan(budget, 20).length
        matches.add(ending)
        matches.add(ending + 1000)
        return length

    lengths = [guessed_after_a_phrase(ending) for ending in range(10, 60)]
    assert (lengths[0], lengths[1] > 0, lengths[-1]) == (0, True, 0)


@pytest.mark.parametrize(("seconds", "expected"), [(1.1, range(11, 24)), (3.6, [3]), (9, [0])])
def test_the_length_follows_the_measured_cost(seconds, expected):
    budget = DraftBudget(is_gpu=False)
    for size, took in [(1, 1)] * 5 + [(8, seconds)] * 9:
        budget.measure(size, took)
    assert budget.plan(lambda _: 0.85, 99).length in expected


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("seed", [0, 7], ids=["always right", "mostly wrong"])
def test_a_draft_model_changes_no_reply(load, babbler, tmp_path, batches, seed):
    small = tiny_models.write_random(tmp_path / "small.gguf", "attention", seed)
    plain = load(babbler, speculate="off", context=128).reply("Hi", sampling=greedy(200)).text
    drafted = load(babbler, draft_model=small, context=128).reply("Hi", sampling=greedy(200))
    assert drafted.text == plain
    assert (sum(size > 1 for size in batches) < 60) == (seed == 0)


def test_an_unfit_draft_model_is_refused(load, babbler, babblers, real_model):
    with pytest.raises(FiresideError, match="vocabularies differ"):
        load(babbler, draft_model=real_model)
    with pytest.raises(FiresideError, match="cannot be rolled back"):
        load(babbler, draft_model=babblers["recurrent"])
