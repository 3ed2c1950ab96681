import json
import re

import pytest

from fireside import Cancel, FiresideError, Format, Overflow, Piece, Progress, Sampling, Template
from fireside.decode.constrained import ConstrainedSampler
from fireside.native.context import LlamaContext
from fireside.process import helper
from tests.helpers import chat, greedy

RECORD = {
    "type": "object",
    "properties": {"name": {"type": "string", "maxLength": 9}, "alive": {"type": "boolean"}},
    "required": ["name", "alive"],
    "additionalProperties": False,
}
# Each allows just "[", then 1 to 3 of a to c, then "]".
BRACKETS = {
    "regex": Format.regex(r"\[[a-c]{1,3}\]"),
    "gbnf": Format.gbnf('top ::= "[" [a-c]{1,3} "]"', "top"),
    "lark": Format.lark('top: "[" /[a-c]{1,3}/ "]"', "top"),
}
ENGINES = pytest.mark.parametrize("brackets", BRACKETS.values(), ids=BRACKETS)
SAMPLERS = [
    {},
    {"temperature": 0},
    {"top_k": 1},
    {"top_k": 0, "top_p": 1, "min_p": 0, "temperature": 50},
    {"repeat_penalty": 2, "frequency_penalty": 1, "presence_penalty": 1, "penalize_nl": False},
    {"dry_multiplier": 5},
    {"top_n_sigma": 0.5, "min_keep": 50},
    {"tfs": 0.5},
    {"typical": 0.3},
    {"xtc_probability": 1},
    {"dynatemp_range": 0.8},
    {"infill": True},
    {"mirostat": 1},
    {"mirostat": 2},
    {"adaptive_target": 0.3},
    {"logit_bias": {"z": 100, "</s>": 100}},
    {"samplers": [lambda ids, logits, reply: -logits, "top_k"]},
]


class Spelling:
    """A user's own constraint: one word, a letter at a time."""

    def __init__(self, word, *, rejects=b""):
        self.word, self.rejects = word, rejects

    def start(self, tokens):
        self.tokens, self.rest = tokens, self.word

    def allowed(self):
        return (id_ for id_, text in enumerate(self.tokens) if self.rest.startswith(text))

    def accept(self, token):
        self.rest = self.rest.removeprefix(self.tokens[token])
        return self.tokens[token] != self.rejects

    def is_complete(self):
        return not self.rest


def events_until_failure(stream):
    events = []
    with pytest.raises(FiresideError) as caught:
        events.extend(stream)
    return events[-1], str(caught.value)


@ENGINES
def test_every_sampler_stays_under_the_mask(load, babbler, brackets):
    model = load(babbler)
    for seed, options in enumerate(SAMPLERS * 2):
        reply = model.reply("Hi", constraint=brackets, sampling=Sampling(seed=seed, **options))
        assert re.fullmatch(r"\[[a-c]{1,3}\]", reply.text), options
        assert (reply.finish, reply.valid) == ("end", True)


@pytest.mark.parametrize("options", [{}, {"top_k": 3}, {"temperature": 0}])
def test_trying_the_best_tokens_first_changes_no_gbnf_reply(load, babbler, options):
    model, sampling = load(babbler), Sampling(seed=3, **options)
    formats = (Format.gbnf("root ::= [a-m]{40}"), Format.regex("[a-m]{40}"))
    assert len({model.reply("Hi", constraint=it, sampling=sampling).text for it in formats}) == 1


def test_a_schema_with_properties_and_no_type_gives_an_object(load, scripted):
    untyped = Format.json_schema({key: it for key, it in RECORD.items() if key != "type"})
    assert load(scripted("7")).reply("Hi", constraint=untyped, sampling=greedy(3)).text[0] == "{"


def test_json_has_one_layout_on_every_kind_of_memory(load, any_babbler):
    spacious = RECORD | {"x-guidance": {"whitespace_pattern": " +"}}
    reply = load(any_babbler).reply(
        "Hi", constraint=Format.json_schema(spacious), sampling=greedy(99)
    )
    assert (reply.text, reply.valid) == (json.dumps(json.loads(reply.text)), True)


@ENGINES
def test_an_end_token_in_mid_document_is_not_taken(load, scripted, brackets):
    reply = load(scripted("[", "a")).reply("Hi", constraint=brackets, sampling=greedy())
    assert re.fullmatch(r"\[a[a-c]*\]", reply.text)


def test_a_document_that_may_go_on_ends_at_the_end_token(load, scripted):
    reply = load(scripted("12", "34")).reply("Hi", constraint=Format.regex("[0-9]+"))
    assert (reply.text, reply.finish, reply.valid) == ("1234", "end", True)


@pytest.mark.parametrize(
    "constraint",
    [Format.lark('start: "ab" /[^\\s\\S]/ | "X"'), Format.gbnf('root ::= "ab" <[2]> "c" | "X"')],
)
def test_a_dead_end_is_an_error_that_keeps_the_text(load, scripted, constraint):
    reply, error = events_until_failure(load(scripted("ab")).stream("Hi", constraint=constraint))
    assert (reply.text, reply.finish, reply.valid) == ("ab", "error", False)
    assert "dead end: it allows nothing as token 2, after 'ab'" in error


def test_a_constraint_of_ones_own(load, babbler):
    model, word = load(babbler), Spelling(b"Word")
    assert [model.reply("Hi", constraint=word).text for _ in range(2)] == ["Word", "Word"]
    reply, error = events_until_failure(
        model.stream("Hi", constraint=Spelling(b"Word", rejects=b"r"))
    )
    assert reply.text == "Wo"
    assert re.search(r"rejected 'r' \(id \d+\) as token 3, after 'Wo'", error)


@ENGINES
@pytest.mark.parametrize(("limit", "finish", "valid"), [(2, "length", False), (3, "end", True)])
def test_the_limit_exactly_on_a_complete_document(load, scripted, brackets, limit, finish, valid):
    reply = load(scripted("[", "abc", "]")).reply("Hi", constraint=brackets, sampling=greedy(limit))
    assert (reply.finish, reply.valid, reply.generated_tokens) == (finish, valid, limit)


def test_the_limit_falls_among_forced_tokens(load, babbler):
    reply = load(babbler).reply("Hi", constraint=Format.choice(["abcdef"]), sampling=greedy(4))
    assert (reply.text, reply.finish) == ("abcd", "length")


@pytest.mark.parametrize(
    "constraint", [Format.regex("([a-z]--){9}"), Format.gbnf('root ::= ([a-z] "--"){9}')]
)
def test_stop_and_then_continuing_gives_the_whole_document(load, babbler, constraint):
    model, cancel, options = (
        load(babbler),
        Cancel(),
        {"constraint": constraint, "sampling": greedy(99)},
    )
    whole, shown = model.reply("Hi", **options).text, ""
    for event in model.stream("Hi", cancel=cancel, **options):
        shown += event.text if isinstance(event, Piece) else ""
        if len(shown) == 5:
            cancel.set()
    assert (event.text, event.finish, event.valid) == (whole[:5], "cancelled", False)
    rest = model.reply(chat("Hi", shown), **options)
    assert (shown + rest.text, rest.valid) == (whole, True)


def test_a_reply_that_does_not_fit_the_format_is_not_continued(load, babbler):
    with pytest.raises(FiresideError, match="does not follow the format"):
        load(babbler).reply(chat("Hi", "Hello"), constraint=Format.json())


@pytest.mark.parametrize("mode", ["shift", "recalculate", "stop"])
def test_an_overflow_in_mid_document(load, any_babbler, mode):
    pattern, model = "([a-z]{3}-------){20}", load(any_babbler, context=96)
    *events, reply = model.stream(
        "Hi", constraint=Format.regex(pattern), overflow=Overflow(mode=mode)
    )
    if mode == "stop":
        assert (reply.finish, reply.valid) == ("context", False)
    else:
        assert (bool(re.fullmatch(pattern, reply.text)), reply.valid) == (True, True)
        assert sum(isinstance(each, Progress) and each.done == each.total for each in events) > 1


@pytest.mark.parametrize(
    "constraint",
    [
        Format.choice(['Größe "本" 🔥']),
        Format.regex('Größe "[本]" 🔥'),
        Format.gbnf('root ::= "Größe \\"" [本] "\\" 🔥"'),
    ],
)
def test_text_beyond_ascii_comes_whole_from_byte_tokens(load, babbler, constraint):
    assert load(babbler).reply("Hi", constraint=constraint).text == 'Größe "本" 🔥'


def test_a_document_is_never_split_or_stopped(load, scripted):
    text = "  <think>a</think> STOP <|im_end|>"
    reply = load(scripted("x")).reply("Hi", constraint=Format.choice([text]), stop=["STOP"])
    assert (reply.text, reply.reasoning) == (text, "")


@pytest.mark.parametrize(
    "constraint", [Format.regex("LIST=[0-9]"), Format.gbnf('root ::= "LIST=" [0-9]')]
)
@pytest.mark.parametrize("last", ["ST=", "ST is", "ST"])
def test_a_trigger_split_over_tokens(load, scripted, constraint, last):
    model = load(scripted("Here", " a LI", last, "oops"))
    for _ in range(2):
        reply = model.reply("Hi", constraint=constraint, triggers=["LIST"], sampling=greedy())
        assert (bool(re.fullmatch("Here a LIST=[0-9]", reply.text)), reply.valid) == (True, True)
    rest = model.reply(chat("Hi", "So LIST"), constraint=constraint, triggers=["LIST"])
    assert re.fullmatch("=[0-9]", rest.text)


@pytest.mark.parametrize(
    "constraint",
    [Format.lark('start: <call> "7"'), Format.gbnf('root ::= "<call>7"'), Format.regex("<call>7")],
)
def test_a_control_token_is_a_trigger(load, scripted, constraint):
    model = load(scripted("Well", "<call>", "oops"))
    assert model.reply("Hi", constraint=constraint, triggers=["<call>"]).text == "Well7"


def test_a_trigger_that_never_comes_or_cannot_match(load, scripted):
    model = load(scripted("Just", " words"))
    reply = model.reply("Hi", constraint=Format.json(), triggers=["{"])
    assert (reply.text, reply.finish, reply.valid) == ("Just words", "end", False)
    with pytest.raises(FiresideError, match="'JSON:' is part of the match"):
        model.reply("Hi", constraint=Format.json(), triggers=["JSON:"])


@ENGINES
@pytest.mark.parametrize("triggers", [(), ["["]])
@pytest.mark.parametrize("opened_by_template", [False, True])
def test_ollama_10929_reasoning_is_free(load, scripted, brackets, triggers, opened_by_template):
    model = load(scripted("<think>", "Say [x]", "</think>", "\n", "[", "b", "]"))
    template = Template("%1\n<think>") if opened_by_template else None
    reply = model.reply("Hi", constraint=brackets, triggers=triggers, template=template)
    assert (reply.reasoning, reply.valid) == ("Say [x]", True)
    assert re.fullmatch(r"\[[a-c]+\]", reply.text)


def test_the_break_after_reasoning_is_not_part_of_the_document(load, scripted):
    model = load(scripted("<think>", "Hm", "</think>", "\n\n", "So"))
    reply = model.reply("Hi", constraint=Format.gbnf("root ::= .+"), sampling=greedy())
    assert (reply.reasoning, reply.text) == ("Hm", "So")


def test_a_silent_token_does_not_stand_for_its_spelling(load, scripted):
    model = load(scripted("<s>"))
    assert model.reply("Hi", constraint=Format.gbnf('root ::= "<s>"')).text == "<s>"


def test_reasoning_cannot_end_the_reply(load, scripted):
    model = load(scripted("<think>", "Hm"))
    reply = model.reply("Hi", constraint=Format.json(), sampling=greedy(6))
    assert (reply.finish, reply.valid) == ("length", False)


def test_forced_tokens_go_in_one_batch_and_change_nothing(load, babbler, monkeypatch):
    def reply():
        model, sampling = load(babbler, cache=False), Sampling(seed=5, repeat_penalty=1.5)
        return model.reply("Hi", constraint=Format.json_schema(RECORD), sampling=sampling).text

    batches, decode = [], LlamaContext.decode
    monkeypatch.setattr(
        LlamaContext, "decode", lambda *it: batches.append(len(it[1][0].tokens)) or decode(*it)
    )
    batched = reply()
    assert batches[1] >= len('{"name":')
    monkeypatch.setattr(ConstrainedSampler, "forced", lambda _: None)
    batches.clear()
    assert (reply(), set(batches[1:])) == (batched, {1})


def test_what_the_mask_lets_through_can_still_be_invalid(load, scripted):
    unique = Format.json_schema({"type": "array", "uniqueItems": True})
    notice, *_, reply = load(scripted("[1", ", 1]")).stream("Hi", constraint=unique)
    assert "uniqueItems" in notice.text
    assert (reply.finish, reply.valid, reply.problem) == (
        "end",
        False,
        "[1, 1] has non-unique elements.",
    )


def test_a_grammar_that_explodes_in_mid_reply_is_an_error(load, babbler, monkeypatch):
    doubling = Format.gbnf('root ::= b | c\nb ::= [a-z] root "b"\nc ::= [a-y] root "c"')
    model = load(babbler)
    model.reply("Hi", constraint=doubling, sampling=greedy(2))
    monkeypatch.setattr(helper, "SECONDS", 1)
    reply, error = events_until_failure(
        model.stream("Hi", constraint=doubling, sampling=greedy(99))
    )
    assert (len(reply.text) > 5, "too complex" in error) == (True, True)
    monkeypatch.undo()
    assert model.reply("Hi", constraint=BRACKETS["gbnf"]).valid


def test_a_real_model_fills_a_schema(load, real_model):
    places = {
        "type": "object",
        "properties": {"capital": {"enum": ["Rome", "Paris"]}},
        "required": ["capital"],
    }
    constraint = Format.json_schema(places | {"additionalProperties": False})
    reply = load(real_model).reply(
        "What is the capital of France?", constraint=constraint, sampling=greedy()
    )
    assert (reply.text, reply.valid) == ('{"capital": "Paris"}', True)


@pytest.mark.parametrize("blank", [Format.gbnf(""), Format.lark(" \n")])
def test_a_blank_grammar_is_no_constraint(load, scripted, blank):
    reply = load(scripted("Hello")).reply("hi", constraint=blank, sampling=greedy(-1))
    assert (reply.text, reply.valid) == ("Hello", None)
