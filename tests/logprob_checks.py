"""What the tests of log probabilities share."""

import pytest

from fireside import Cancel
from tests.helpers import fresh_logits, log_softmax

TOLERANCE = 0.05


def approx(logprob):
    """The tokens that a tiny model never says have huge logits, and so a larger error."""
    return pytest.approx(logprob, abs=TOLERANCE, rel=0.01)


def assert_fresh(fresh, prompt, logprobs):
    """Check a babbler's reply against a model that is given the same tokens one by one."""
    slot, vocabulary = fresh.slots.idle[-1], fresh.context.weights.vocabulary
    fresh_logits(fresh, list(prompt))
    assert logprobs
    for each in logprobs:
        [token], expected = vocabulary.tokenize(each.token), log_softmax(slot.sequence.logits[-1])
        assert each.logprob == approx(expected[token])
        best = sorted(expected, reverse=True)[: len(each.top_logprobs)]
        assert [other.logprob for other in each.top_logprobs] == approx(best)
        for other in each.top_logprobs:
            assert other.logprob == approx(expected[vocabulary.tokenize(other.token)[0]])
        slot.extend([token], Cancel())


def places(logprobs):
    return [(each.token, each.section, each.span) for each in logprobs]


def assert_same(logprobs, expected):
    assert places(logprobs) == places(expected) != []
    assert [each.logprob for each in logprobs] == approx([each.logprob for each in expected])
