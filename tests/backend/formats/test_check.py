import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fireside import Cancel, CancelledError, Format
from fireside.formats import saved
from fireside.formats.check import check, check_triggers, violation
from fireside.formats.json_text import indented, schema_from_sample
from fireside.formats.saved import NamedFormat
from fireside.process import helper
from fireside.values.errors import FormatError, StorageError

schema, gbnf, lark = Format.json_schema, Format.gbnf, Format.lark
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text('a,{["\\ é'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab}"), inner, max_size=3),
)
CHAIN = "".join(f'r{n}: r{n + 1} "a"\n' for n in range(30_000))


@pytest.mark.parametrize(
    ("bad", "line", "words"),
    [
        (schema('{"a":\n 1,}'), 2, "column 4: This is not JSON"),
        (schema('{\n"minimum": NaN}'), 2, "no NaN"),
        (schema("[" * 5000), 1, "100 levels"),
        (schema("[]"), 1, "is an object"),
        (schema('{"properties": {\n"a": {},\n"b": {"type": "strin"}}}'), 3, "strin"),
        (schema('{"items": [{},\n{"maxLength": "3"}]}'), 1, "not of type"),
        (schema('{\n"pattern": "a("}'), 2, "not a regular expression"),
        (schema('{"properties": {"a":\n{"$ref": "#/x"}}}'), 2, "#/x does not exist"),
        (
            schema('{"type": "object", "required": ["a"], "properties": {"a":\n{"enum": []}}}'),
            2,
            "Unsat",
        ),
        (schema({"$ref": "#"}), 0, "No text at all"),
        (schema(False), 0, "no document"),
        (Format.regex("ab(c"), 1, "column 3: unclosed group"),
        (Format.regex(r"(a)\1"), 1, "backreferences"),
        (Format.choice(["a", ""]), 0, "no empty one"),
        (lark('start: a\na: "x" b'), 2, 'unknown name: "b"'),
        (lark('a: "x"'), 0, "no start rule"),
        (lark(f'start: r0\n{CHAIN}r30000: "b"'), 0, "too complex"),
        (gbnf(" "), 0, "empty"),
        (gbnf('root ::= a\na ::= "é" | ("x"'), 2, "expecting ')'"),
        (gbnf('root ::= "a" # b\n\nc ::= b'), 3, "The rule b is not defined"),
        (gbnf('a ::= "b"'), 0, "no rule named root"),
        (gbnf('root ::= a\na ::= a "x" | "y"'), 2, "left recursion"),
        (gbnf('root ::= e root "a" | "b"\ne ::= f\nf ::= ""'), 1, "left recursion"),
        (gbnf('root ::= "a"\nb ::= ("x" | "")*'), 2, "may be empty"),
        (gbnf(f'root ::= {"(" * 101}"a"{")" * 101}'), 1, "100 levels"),
    ],
    ids=lambda value: value.text[:30] if isinstance(value, Format) else None,
)
def test_llama_cpp_4492_6492_a_bad_format_is_named_with_its_place(bad, line, words):
    with pytest.raises(FormatError) as caught:
        check(bad, Cancel())
    assert (caught.value.line, words in str(caught.value)) == (line, True), caught.value


def test_right_recursion_and_a_rule_spelled_in_a_string_are_valid():
    assert not check(gbnf('root ::= "root" root? | [root] ("a" root)* # root'), Cancel()).warning


def test_a_lark_grammar_may_start_at_another_rule():
    rooted = lark('start: item+\nitem: "start" | "[" start "]"', "item")
    check_triggers(rooted, ["start", "[startstart]"], Cancel())
    with pytest.raises(FormatError, match="'startstart' is part of the match"):
        check_triggers(rooted, ["startstart"], Cancel())


def test_a_format_over_the_limit_is_refused():
    with pytest.raises(FormatError, match="1 MB"):
        Format.regex("a" * 1_000_001)


def test_a_ref_fetches_nothing(hub):
    remote = schema({"$ref": f"{hub.url}/a.json"})
    with pytest.raises(FormatError, match="nothing is fetched"):
        check(remote, Cancel())
    assert "could not be checked" in violation(remote, "1", Cancel())
    assert not hub.requests


@pytest.mark.parametrize(
    ("rules", "keyword", "good", "bad"),
    [
        ({"uniqueItems": True}, "uniqueItems", [1, 2], [1, 1]),
        ({"not": {"const": 1}}, "not", 2, 1),
        ({"pattern": "^(?!a)"}, "pattern", "b", "a"),
        ({"oneOf": [{"type": "integer"}, {"minimum": 2}]}, "oneOf", 1, 3),
        (
            {"patternProperties": {"a": {"type": "null"}, "b": {}}},
            "patternProperties",
            {},
            {"a": 1},
        ),
        ({"pattern": r"^\p{L}+$"}, None, "é", "1"),
        ({"format": "date"}, None, "2024-02-29", "2023-02-29"),
        ({"minimum": 1, "exclusiveMinimum": True}, None, 2, 1),
        ({"items": [{"type": "null"}], "additionalItems": False}, None, [None], [None, 1]),
        ({"properties": {"a": {"required": True}}}, None, {"a": 1}, {}),
        ({"dependencies": {"a": ["b"]}}, "dependencies", {"b": 1}, {"a": 1}),
        ({"multipleOf": 0.01}, None, 19.99, 0.005),
        ({"divisibleBy": 2}, None, 4, 3),
        ({"format": "date-time"}, None, "2024-02-29T00:00:00Z", "2023-02-29T00:00:00Z"),
        ({"maximum": 1.7976931348623157e308, "type": "number"}, "maximum", 1, "1"),
        ({"$schema": "https://json-schema.org/draft-07/schema#", "type": "null"}, None, None, 1),
        ({"$ref": "#/x/y", "x": {"y": {"pattern": "^(?!a)"}}}, "pattern", "b", "a"),
        ({"patternProperties": {r"^\p{L}$": {"type": "null"}}}, None, {"é": None}, {"é": 1}),
        ({"maxItems": 1.0}, None, [1], [1, 2]),
    ],
)
def test_what_the_mask_cannot_enforce_is_named_and_checked_afterwards(rules, keyword, good, bad):
    assert check(schema(rules), Cancel()).unenforced == ((keyword,) if keyword else ())
    verdicts = [violation(schema(rules), json.dumps(each), Cancel()) for each in (good, bad)]
    assert list(map(bool, verdicts)) == [False, True]


def test_an_endless_check_is_given_up_or_cancelled(monkeypatch):
    slow = schema({"patternProperties": {"^(a|aa)+$": {}}})
    document, cancel = json.dumps({"a" * 80 + "b": 1}), Cancel()
    cancel.set()
    with pytest.raises(CancelledError):
        violation(slow, document, cancel)
    monkeypatch.setattr(helper, "SECONDS", 0.5)
    assert "time allowed" in violation(slow, document, Cancel())
    monkeypatch.undo()
    assert violation(slow, "{}", Cancel()) == ""


@given(VALUES)
def test_a_sample_follows_the_schema_derived_from_it(value):
    sample = json.dumps(value)
    assert violation(schema(schema_from_sample(sample)), sample, Cancel()) == ""


def test_a_derived_schema_requires_what_every_item_has():
    items = json.loads(schema_from_sample('[{"a": 1, "b": "x"}, {"a": 1.5}]'))["items"]
    assert (items["required"], items["properties"]["a"]) == (["a"], {"type": "number"})


@given(VALUES, st.integers(0, 200))
def test_json_is_laid_out_as_usual_and_a_cut_one_loses_nothing(value, cut):
    line = json.dumps(value)
    assert indented(line) == json.dumps(value, indent=2)
    assert "".join(indented(line[:cut]).split()) == "".join(line[:cut].split())


def test_saved_formats_come_back_and_a_damaged_file_is_kept(home):
    named = NamedFormat("Mine", Format.choice(["é", "b"]), ("é",), tells=False)
    for each in (*saved.examples(), named):
        check(each.format, Cancel())
    saved.save(named)
    assert saved.saved() == [named]
    (home / "formats.json").write_text('{"version": 1, "formats": [{"name": "x", "kind": "y"}]}')
    with pytest.raises(StorageError, match="kept as"):
        saved.saved()
