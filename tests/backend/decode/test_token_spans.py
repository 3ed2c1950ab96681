"""Whatever a model writes, each token's span is where its text is shown."""

import random

import pytest

from fireside import Piece
from fireside.decode.reader import ReplyReader
from fireside.decode.token_spans import TokenSpans
from fireside.values.logprobs import Logprob
from fireside.values.reasoning import ReplyMarkers, split_at_tags

THINK = ReplyMarkers("<think>\n", "\n</think>\n\n")
HARMONY = ReplyMarkers(
    "<|channel|>analysis<|message|>",
    "<|end|><|start|>assistant<|channel|>final<|message|>",
    answer="<|channel|>final<|message|>",
)
# They are like the markers and the reverse prompts, so that a search could find the wrong place.
WORDS = ["final", "fin", "a", "aa", "think", "analysis", ">", " ", "\n", "é", "€", "🙂"]
STOPS = ["ab", "aaX", "\n\nUser:"]


def text(rng):
    return rng.choice(WORDS[:7]) + "".join(rng.choices(WORDS, k=rng.randint(0, 4))) + "."


def cut(data, rng):
    """Return the ranges of tokens of up to six bytes."""
    edges = [0]
    while edges[-1] < len(data):
        edges.append(min(len(data), edges[-1] + rng.randint(1, 6)))
    return list(map(range, edges, edges[1:]))


def record(tokens, markers, specials, stops=STOPS):
    """Read tokens, each with what it prints, as the token loop does."""
    reader = ReplyReader(lambda it: tokens[it], specials, stops, markers=[markers])
    spans, placed = TokenSpans(), []
    for token in tokens.order:
        spans.add(Logprob(tokens[token], 0, ()), tokens[token], is_marker=reader.is_marker(token))
        for piece in reader.feed(token):
            placed += spans.place(piece, reader.gaps)
        if reader.stopped:
            break
    for piece in reader.finish():
        placed += spans.place(piece, reader.gaps)
    return reader, [*placed, *spans.finish()]


class Script(list):
    """What each id prints, and the `order` of a reply's ids with the place that each must get."""

    def __init__(self, rng, tags, prints_tags):
        super().__init__(each.encode() * prints_tags for each in tags)
        self.specials = {each: at for at, each in enumerate(tags)}
        self.rng, self.order, self.places = rng, [], []
        self.shown = {"reasoning": "", "answer": ""}
        self._bytes = []

    def mark(self, marker):
        for part in split_at_tags(marker, self.specials):
            if part in self.specials:
                self.flush()
                self.order.append(self.specials[part])
                self.places.append(("markup", range(0)))
            else:
                self._bytes += [(byte, "markup", 0) for byte in part.encode()]

    def say(self, words, section):
        self.shown[section] += "\n\n" * bool(self.shown[section][-1:].strip())
        for character in words:
            self._bytes += [(it, section, len(self.shown[section])) for it in character.encode()]
            self.shown[section] += character

    def flush(self):
        for span in cut(self._bytes, self.rng):
            held = self._bytes[span.start : span.stop]
            section = next((it for _, it, _ in held if it != "markup"), "markup")
            offsets = [at for _, it, at in held if it == section != "markup"]
            self.order.append(len(self))
            self.append(bytes(byte for byte, _, _ in held))
            self.places.append(
                (section, range(offsets[0], offsets[-1] + 1) if offsets else range(0))
            )
        self._bytes = []


@pytest.mark.parametrize(
    ("markers", "tags", "prints_tags"),
    [
        (ReplyMarkers("<think>", "</think>"), [], False),
        (ReplyMarkers("<think>", "</think>"), ["<think>", "</think>"], True),
        (ReplyMarkers("<think>", "</think>"), ["<think>", "</think>"], False),
        (HARMONY, ["<|channel|>", "<|message|>", "<|end|>", "<|start|>"], False),
        (HARMONY, ["<|channel|>", "<|message|>", "<|end|>", "<|start|>"], True),
    ],
)
def test_each_token_is_placed_on_its_own_characters(markers, tags, prints_tags):
    for seed in range(200):
        rng = random.Random(seed)
        script = Script(rng, tags, prints_tags)
        for _ in range(rng.randint(1, 2) if tags else 1):
            if script.shown["answer"] or rng.random() < 0.8:
                script.mark(markers.opening + rng.choice(["", "\n", " \n"]))
                script.say(text(rng), "reasoning")
                script.mark(markers.closing + rng.choice(["", "\n\n"]))
            else:
                script.mark(markers.answer)
            script.say(text(rng), "answer")
        if has_stop := rng.random() < 0.5:
            script.mark(rng.choice(STOPS) + "more")
        script.flush()
        reader, placed = record(script, markers, script.specials)
        assert {"reasoning": reader.reasoning, "answer": reader.text} == script.shown
        assert reader.stopped == has_stop
        assert [(each.section, each.span) for each in placed] == script.places[: len(placed)], seed
        assert not any(span for _, span in script.places[len(placed) :])


def test_any_bytes_leave_no_character_without_a_token():
    parts = [b"<think>", b"</think>", b"\xe2", b"\x82", b"\xac", b"\xff", b"a", b"b", b"\n", b"<"]
    for seed in range(500):
        rng = random.Random(seed)
        script = Script(rng, ["<think>", "</think>"], prints_tags=seed % 2)
        script += parts[2:]
        script.order = rng.choices(range(len(parts)), k=rng.randint(1, 20))
        reader, placed = record(script, THINK, script.specials)
        for section, shown in (("reasoning", reader.reasoning), ("answer", reader.text)):
            own = [each for each in placed if each.section == section]
            covered = {at for each in own for at in each.span}
            assert all(at in covered or shown[at] == "\n" for at in range(len(shown))), seed
            for each in own:  # A broken character comes to light with the token after it.
                under = shown[each.span.start : each.span.stop].strip("\ufffd")
                assert each.token not in "ab" or under in (each.token, ""), seed


def test_a_control_token_that_a_thought_quotes_is_placed_on_its_spelling():
    spans, placed = TokenSpans(), []
    for spelled, printed in ((b"Use ", b"Use "), (b"<call>", b""), (b".", b".")):
        spans.add(Logprob(spelled, 0, ()), printed)
        placed += spans.place(Piece(spelled.decode(), is_reasoning=True), {})
    assert [each.span for each in placed] == [range(4), range(4, 10), range(10, 11)]
