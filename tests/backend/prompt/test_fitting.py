import itertools

import hypothesis.strategies as st
import pytest
from hypothesis import given

from fireside import FiresideError, Overflow
from fireside.prompt.fitting import TurnSpan, fit


def turns(*sizes, head=10, pinned=()):
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=head))
    return [TurnSpan(range(*pair), range(n, n + 1), n in pinned) for n, pair in enumerate(edges)]


def dropped(spans, reply=0, window=110, **overflow):
    cut = fit(spans, spans[-1].tokens.stop + reply, window, Overflow(**overflow))
    return [turn.messages.start for turn in cut.turns]


def test_nothing_is_dropped_while_four_tokens_are_spare():
    assert dropped(turns(20, 20, 20, 20, 16)) == []


@pytest.mark.parametrize(("share", "expected"), [(0.5, [0, 1, 2]), (0.2, [0]), (0.9, [0, 1, 2, 3])])
def test_a_good_share_goes_at_once(share, expected):
    assert dropped(turns(20, 20, 20, 20, 17), share=share) == expected


def test_never_less_than_the_room_needed():
    assert dropped(turns(20, 20, 20, 20, 70), share=0.05) == [0, 1, 2]


def test_pinned_turns_stay():
    assert dropped(turns(20, 20, 20, 20, 17, pinned=[1])) == [0, 2]


def test_a_reply_makes_room_for_itself():
    assert dropped(turns(30, 30, 10), reply=50) == [0, 1]


def test_a_reply_that_alone_is_too_long_loses_its_oldest_tokens():
    spans = turns(20, 20)
    assert fit(spans, 50 + 80, 110, Overflow()).of_reply == ()
    assert fit(spans, 50 + 81, 110, Overflow()).of_reply == (range(50, 90),)


@pytest.mark.parametrize(
    ("spans", "mode", "message"),
    [
        (
            turns(20, 97),
            "shift",
            r"97 tokens. With 10 for the system .* 4 to begin .* makes 111, .* 110",
        ),
        (turns(60, 40, pinned=[0]), "shift", "60 for pinned messages .* makes 114, .* unpin"),
        (turns(60, 40), "stop", "60 for earlier messages .* let old turns be dropped"),
    ],
)
def test_what_cannot_fit_is_refused(spans, mode, message):
    with pytest.raises(FiresideError, match=message):
        dropped(spans, mode=mode)


@given(
    st.lists(st.tuples(st.integers(1, 90), st.integers(0, 300)), min_size=1, max_size=12),
    st.floats(0.05, 0.9),
)
def test_the_cut_fits_and_only_ever_grows(exchanges, share):
    gone, earlier = set(), []
    for question, answer in exchanges:
        spans = turns(*earlier, question)
        for length in range(spans[-1].tokens.stop, spans[-1].tokens.stop + answer + 1, 7):
            now = set(itertools.chain(*fit(spans, length, 110, Overflow(share=share)).spans))
            assert gone <= now
            assert length - len(now) <= 110
            assert not now & {*range(10), *spans[-1].tokens, length - 1}
            gone = now
        earlier.append(question + answer)
