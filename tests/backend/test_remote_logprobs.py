"""A remote server's log probabilities, as events."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fireside import FiresideError, Logprob, Piece, Sampling
from fireside.remote.token_alignment import TokenAlignment
from fireside.values.sampling import MAX_SEED
from tests.backend.serving.conftest import serve as serve
from tests.backend.serving.test_as_remote import model_of
from tests.backend.test_remote_turns import QUESTION, TOOLS, body_of, events_of, model_at, notices
from tests.fake_remote import delta, saying
from tests.helpers import greedy

NONE_GIVEN = "The server gave no probabilities for this reply."


def entry(token, **fields):
    data = token if isinstance(token, bytes) else token.encode()
    return {"token": data.decode(errors="replace"), "bytes": list(data), "logprob": -1} | fields


def chunk(text, *tokens, field="content"):
    entries = [entry(each) if isinstance(each, str | bytes) else each for each in tokens]
    return {"choices": [{"delta": {field: text}, "logprobs": {"content": entries}}]}


def tokens_of(events):
    return [each for each in events if isinstance(each, Logprob) and each.span]


def placed(events):
    """Return each token's start and text, in capitals for reasoning. That text must have come."""
    shown, found = {"answer": "", "reasoning": ""}, []
    for each in events:
        if isinstance(each, Piece):
            shown["reasoning" if each.is_reasoning else "answer"] += each.text
        elif isinstance(each, Logprob) and each.span:
            text = "".join(shown[each.section][at] for at in each.span)
            found.append(f"{each.span.start}{text if each.section == 'answer' else text.upper()}")
    return found


def played(remote, *chunks, logprobs=2):
    remote.script = [*chunks, delta("stop"), "[DONE]"]
    return events_of(model_at(remote.host), logprobs=logprobs)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        pytest.param(
            [chunk("a", "a"), chunk("", b"\xc3"), chunk("ö", b"\xb6"), chunk("bc", "b", "c")],
            ["0a", "1ö", "1ö", "2b", "3c"],
            id="a character in two tokens",
        ),
        pytest.param(
            [chunk("so", field="reasoning"), chunk("so", "so")], ["0so"], id="reasoning without"
        ),
        pytest.param(
            [
                chunk("", "<think>"),
                chunk("so", "so", field="reasoning"),
                chunk("", "</think>", "\n\n"),
                chunk("so", " so"),
                chunk("\n\n", "\n\n"),
            ],
            ["0SO", "0so", "2\n\n"],
            id="markers in no text",
        ),
        pytest.param(
            [chunk(it, it) for it in ("<", "think", ">", "think", "</", "think", ">", "\n", "ok")],
            ["0THINK", "0ok"],
            id="markers in the text",
        ),
        pytest.param(
            [chunk("", "one"), chunk("on", " two"), chunk("e tw", " end"), delta(content="o")],
            ["0one", "3 two"],
            id="text after its tokens",
        ),
        pytest.param(
            [chunk("x", "x"), chunk("aa", "a"), chunk("a", "a")],
            ["0x", "2a", "3a"],
            id="only the last token of a chunk",
        ),
        pytest.param([chunk("one t", "one", " two")], ["0one", "3 t"], id="cut by a stop"),
        pytest.param(
            [chunk("ö", entry("ö", id=7, top_logprobs=[entry(b"\xb6", id=7)])), chunk("k", "k")],
            ["1k"],
            id="the figures of a character's last byte",
        ),
        pytest.param(
            [chunk("ab", {"token": "a", "logprob": 0, "bytes": None}, entry("b", logprob=None))],
            ["0a"],
            id="null fields",
        ),
    ],
)
def test_tokens_are_placed_in_the_text(remote, chunks, expected):
    assert placed(played(remote, *chunks)) == expected


@given(
    st.lists(st.text("ab \nö", min_size=1, max_size=3), max_size=12),
    st.lists(st.booleans(), min_size=12, max_size=12),
)
def test_whichever_tokens_are_left_out_the_rest_keep_their_places(words, are_sent):
    alignment, spans, expected, length = TokenAlignment(), [], [], 0
    for word, is_sent in zip(words, are_sent, strict=False):
        tokens = [Logprob(word.encode(), -1, ())] * is_sent
        spans += (each.span for each in alignment.feed(tokens, [Piece(word)]))
        expected += [range(length, length + len(word))] * is_sent
        length += len(word)
    assert spans == expected


def test_the_end_of_the_turn_is_told_from_other_markup(remote):
    top = list(map(entry, ("a", "<|tool_call|>", "<|im_end|>", "</s>", "")))
    [token] = tokens_of(played(remote, chunk("a", entry("a", top_logprobs=top)), logprobs=5))
    kinds = [(each.is_control, each.is_end) for each in token.top_logprobs]
    assert kinds == [(False, False), (True, False), *[(True, True)] * 3]


def test_alternatives_are_sorted_cut_and_finite(remote):
    top = [entry("c", logprob=-3e38), entry("a", logprob=-0.5), entry("<|end|>"), entry("d")]
    [token] = tokens_of(played(remote, chunk("a", entry("a", top_logprobs=top[:3])), logprobs=3))
    listed = [(each.token, each.logprob, each.is_control) for each in token.top_logprobs]
    assert listed == [("a", -0.5, False), ("<|end|>", -1, True), ("c", -9999, False)]
    [token] = tokens_of(played(remote, chunk("a", entry("a", top_logprobs=top)), logprobs=0))
    assert token.top_logprobs == ()


@pytest.mark.parametrize(
    "logprobs",
    [None, 3, {"content": 3}, {"content": [3, {}, entry("a", bytes=[999]), entry("token_id:5")]}],
)
def test_a_server_that_gives_none_or_nonsense_costs_no_reply(remote, logprobs):
    events = played(remote, {"choices": [{"delta": {"content": "a"}, "logprobs": logprobs}]})
    assert (events[-1].text, tokens_of(events), notices(events)) == ("a", [], NONE_GIVEN)


def test_a_refusal_is_asked_again_without_them_but_no_other_failure(remote):
    remote.scripts, model = [[400], saying("Hi"), [429]], model_at(remote.host)
    events = events_of(model, logprobs=5)
    asked, again = remote.bodies
    assert asked == again | {"logprobs": True, "top_logprobs": 5} != again
    assert (events[-1].text, "error 400" in notices(events)) == ("Hi", True)
    with pytest.raises(FiresideError, match="429"):
        events_of(model, logprobs=5)


@pytest.mark.parametrize(("seed", "sent"), [(5, 7), (MAX_SEED, 1), (None, None), (-1, None)])
def test_the_version_is_added_to_a_fixed_seed(seed, sent):
    assert body_of("", sampling=Sampling(seed=seed), version=2).get("seed") == sent


def test_another_fireside_gives_the_events_of_a_local_model(serve, load, scripted):
    path = scripted("<think>", "Hmm", "</think>", " Hello", b"\xc3", b"\xb6", "rld")
    own = tokens_of(load(path).stream([QUESTION], logprobs=1))
    remote = tokens_of(events_of(model_of(serve(path)), logprobs=1))
    assert (remote, len(remote)) == ([each for each in own if each.section == "answer"], 4)


def test_a_real_llama_server_gives_the_figures_of_a_local_model(llama_server, load, babbler):
    model, options = model_at(llama_server(babbler)[1]), {"sampling": greedy(8), "logprobs": 3}
    own, remote = list(load(babbler).stream([QUESTION], **options)), events_of(model, **options)
    assert placed(remote) == placed(own) != []
    for ours, theirs in zip(tokens_of(own), tokens_of(remote), strict=True):
        figures = [each.logprob for each in (theirs, *theirs.top_logprobs)]
        assert figures == pytest.approx([it.logprob for it in (ours, *ours.top_logprobs)], abs=0.1)
    refused = events_of(model, tools=TOOLS, **options)
    assert (refused[-1].finish, NONE_GIVEN in notices(refused)) == ("length", True)


def test_a_real_llama_server_has_no_figures_for_a_character_in_pieces(llama_server, scripted):
    model = model_at(llama_server(scripted("Hello", b"\xc3", b"\xb6", "rld"))[1])
    assert placed(events_of(model, logprobs=0)) == ["0Hello", "6rld"]
