"""The mask and the final check agree with the standard, and so with each other."""

import json

import pytest
from llguidance import LLMatcher, LLTokenizer

from fireside import Cancel, Format
from fireside.formats.check import check, violation

NODE = {"$ref": "#/definitions/node"}


def verdicts(schema, *documents):
    """For each document: whether the mask lets it be written, and whether it passes the check."""
    of, found = Format.json_schema(schema), []
    for text in (json.dumps(each, ensure_ascii=False) for each in documents):
        matcher = LLMatcher(LLTokenizer("byte"), check(of, Cancel()).grammar, log_level=0)
        is_written = matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()
        found.append((is_written, not violation(of, text, Cancel())))
    return found


def unenforced(schema):
    return check(Format.json_schema(schema), Cancel()).unenforced


def tree(child):
    node = {"type": "object", "properties": {"name": {"type": "string"}, "child": child}}
    return NODE | {"definitions": {"node": node}}


@pytest.mark.parametrize(
    ("child", "bad"),
    [
        ({"type": "object"} | NODE, {"name": 1}),
        (NODE | {"required": ["name"]}, {}),
        ({"allOf": [NODE, {"required": ["name"]}]}, {}),
        ({"type": "object", "anyOf": [NODE, {"type": "null"}]}, None),
        (NODE | {"properties": {"name": {"maxLength": 1}}}, {"name": "long"}),
        ({"$ref": "#", "required": ["name"]}, {}),
    ],
)
def test_a_recursive_ref_is_enforced_with_what_stands_beside_it(child, bad):
    good, bad = (
        {"child": {"name": "a", "child": {"name": "b", "child": each}}}
        for each in ({"name": "c"}, bad)
    )
    assert unenforced(tree(child)) == ()
    assert verdicts(tree(child), good, bad) == [(True, True), (False, False)]


def test_where_both_sides_recurse_the_rest_is_named_and_checked_afterwards():
    schema = tree(NODE | {"properties": {"child": {"required": ["name"]}}})
    assert unenforced(schema) == ("properties beside $ref",)
    documents = ({"child": {"child": each}} for each in ({"name": "a"}, {}, 1))
    assert verdicts(schema, *documents) == [(True, True), (True, False), (False, False)]


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("^[^]{2}$", "a\n", "a"),
        ("^a[]?$", "a", "ab"),
        (r"^\[[^]]+\]$", "[ab]", "[a]]"),
        ("^[]a]+$", "]a", "b"),
        ("^[^][ab]$", "]a", "]c"),
        (r"^\cJ[\b]\t$", "\n\b\t", "cJb\t"),
        (r"^a\0?$", "a", "a0"),
        (r"^\uD83D\uDE00\u{1F600}\u00e9\x41$", "😀😀éA", "😀"),
        (r"^[\w-.]+$", "a-.", "a,"),
        ("^[[a&&b~~]+$", "[&~", "c"),
        ("^[+--]$", ",", "."),
        ("^{a}x{2}$", "{a}xx", "axx"),
        (r"^\<\_\/\>\e$", "<_/>e", "_/"),
        (r"^\d\w$", "1a", "१é"),
        (r"^[^\W\d]\D$", "aé", "éé"),
        ("^a$", "a", "a\n"),
        ("^.$", "é", "\r"),
        (r"^\p{Script=Greek}[[:digit:]]$", "λ1", "a1"),
        ("(?i)^a$", "A", "b"),
    ],
)
def test_a_pattern_means_what_it_does_in_ecmascript(pattern, good, bad):
    text = {"type": "string", "pattern": pattern}
    keys = {"patternProperties": {pattern: {}}, "additionalProperties": False}
    assert unenforced(text) == unenforced(keys) == ()
    expected = [(True, True), (False, False)]
    assert verdicts(text, good, bad) == verdicts(keys, {good: 1}, {bad: 1}) == expected


@pytest.mark.parametrize(
    ("pattern", "good", "bad"), [(r"^(?<q>.)[^]\k<q>$", "aba", "abc"), (r"a\b", "aé", "ab")]
)
def test_a_pattern_beyond_the_mask_is_checked_afterwards(pattern, good, bad):
    assert unenforced({"pattern": pattern}) == ("pattern",)
    assert verdicts({"pattern": pattern}, good, bad) == [(True, True), (True, False)]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date-time", "2024-02-29t10:00:00.5+01:00", "2024-02-29 2024-02-29T10:00:00 20240229T10Z"),
        ("date", "2024-02-29", "2023-02-29 20240229 2024-W01-1"),
        ("time", "15:59:60-08:00", "10:00:00 24:00:00Z 10:00:60Z"),
        ("duration", "P1Y2MT3H", "P PT P1H 1D"),
        ("email", "a.b+c@e.invalid", "@ a@ a..b@e.invalid a@[300.1.1.1]"),
        ("hostname", "a-b.invalid", "-a a_b a..b"),
        ("ipv4", "192.0.2.1", "192.0.2 192.0.2.256"),
        ("ipv6", "2001:db8::1", "::1%eth0 1:2"),
        ("uri", "https://u@[2001:db8::1]:80/a%20?b#c", "a /a h://a/%z h://[1] h://a:b h:é h:#a#"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567e89b12d3a456426614174000"),
    ],
)
def test_every_format_that_the_mask_knows_is_checked(name, good, bad):
    assert verdicts({"format": name}, good, 1) == [(True, True)] * 2
    assert not any(
        passes for _, passes in verdicts({"format": name}, *bad.split(), "", f"{good}\n")
    )
