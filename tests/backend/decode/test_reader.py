import itertools

import hypothesis.strategies as st
import pytest
from hypothesis import given, settings

from fireside.decode.reader import ReplyReader
from fireside.values.reasoning import COMMON_MARKERS

FRAGMENTS = ["a", "b", "c", "#", "\n", " ", "é", "🙂", "日", "<think>", "</think>", "<th"]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)
stop_lists = st.lists(st.text("abc#\né🙂", min_size=1, max_size=4), max_size=3)


def read(pieces, stops=(), tokens=(), **options):
    """Feed pieces, one token each; `tokens` are those that are control tokens. Return the reader
    and what it showed after each piece."""
    table = [
        b"" if each in tokens else each.encode() if isinstance(each, str) else each
        for each in pieces
    ]
    specials = {each: len(table) + index for index, each in enumerate(tokens)}
    table += [b""] * len(tokens)
    reader, shown = ReplyReader(table.__getitem__, specials, stops, **options), []
    for index, piece in enumerate(pieces):
        shown.append(reader.feed(specials.get(piece, index)))
        if reader.stopped:
            break
    shown.append(reader.finish())
    for is_reasoning, whole in ((False, reader.text), (True, reader.reasoning)):
        flat = itertools.chain(*shown)
        assert "".join(each.text for each in flat if each.is_reasoning == is_reasoning) == whole
    return reader, ["".join(each.text for each in step) for step in shown]


def split(data, cuts):
    edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in itertools.pairwise(edges)]


@settings(max_examples=1500)
@given(texts.map(str.encode) | st.binary(max_size=12), stop_lists, st.lists(st.integers(0, 99)))
def test_any_split_of_the_same_bytes_gives_the_same_text_and_stop(data, stops, cuts):
    whole, _ = read([data], stops)
    for pieces in (split(data, cuts), split(data, range(len(data)))):
        parts, _ = read(pieces, stops)
        assert (parts.text, parts.reasoning, parts.stopped) == (
            whole.text,
            whole.reasoning,
            whole.stopped,
        )


@settings(max_examples=500)
@given(st.text("abc#\né🙂", max_size=12), stop_lists, st.lists(st.integers(0, 99)))
def test_the_text_ends_before_the_earliest_match(text, stops, cuts):
    starts = [text.index(stop) for stop in stops if stop in text]
    reader, _ = read(split(text.encode(), cuts), stops)
    assert (reader.text, reader.stopped) == (text[: min(starts, default=None)], bool(starts))


def test_only_a_tail_that_could_match_is_held_and_only_while_it_could():
    _, shown = read(["I use C#", "# or", " F#"], ["### Human"])
    assert shown == ["I use C", "## or", " F", "#"]


def test_a_match_waits_for_one_that_began_earlier():
    assert read(list("xabcd"), ["bc", "abcd"])[0].text == "x"
    assert read(list("xabce"), ["bc", "abcd"])[0].text == "xa"


def test_reasoning_is_split_from_the_answer():
    reader, _ = read(["\n<thi", "nk>\nHm.</th", "ink>\n\nYes."])
    assert (reader.reasoning, reader.text) == ("Hm.", "Yes.")


def test_a_tag_in_mid_answer_is_a_quotation():
    assert read(["Use <think>x</think>."])[0].text == "Use <think>x</think>."


def test_where_the_tag_is_a_token_its_spelling_is_text():
    pieces = ["<think>", "a </", "think> b", "</think>", "<", "think>"]
    reader, _ = read(pieces, tokens=["<think>", "</think>"])
    assert (reader.reasoning, reader.text) == ("a </think> b", "<think>")
    assert read(["<", "think>x"], tokens=["<think>", "</think>"])[0].text == "<think>x"


def test_reasoning_that_the_template_opened():
    reader, _ = read(["Hm", "</think>", "Yes"], open_reasoning=COMMON_MARKERS[0])
    assert (reader.reasoning, reader.text) == ("Hm", "Yes")


@pytest.mark.parametrize(
    ("thought", "reasoning"),
    [("", ""), ("<|channel|> analysis <|message|> Hm <|end|> <|start|> assistant", "Hm")],
)
def test_channels_are_reasoning_and_answer(thought, reasoning):
    pieces = f"{thought} <|channel|> final <|message|> Yes".split()
    reader, _ = read(pieces, tokens=["<|channel|>", "<|message|>", "<|end|>", "<|start|>"])
    assert (reader.reasoning, reader.text) == (reasoning, "Yes")


def test_reverse_prompts_end_the_answer_but_not_the_reasoning():
    reader, _ = read(["<think>a\nb</think>\n\nc\nd"], ["\n"])
    assert (reader.reasoning, reader.text) == ("a\nb", "c")
