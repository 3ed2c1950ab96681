"""Schemas as tools really have them: what each notation's grammar admits, and how that is read."""

import pytest
from llguidance import LLMatcher, LLTokenizer

from fireside import Template, Tool, ToolCall
from fireside.call_syntax.parser import CallParser
from fireside.formats.sandboxed.calls import compile_calls
from fireside.prompt.render import Renderer
from fireside.values.template import Markup
from tests.call_families import FAMILIES

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
MANY = {f"p{at}": at for at in range(70)}


def one(schema, key="a"):
    return {"properties": {key: schema}, "required": [key]}


# A schema, arguments that follow it, and arguments that do not.
CASES = {
    "a longest length": (one(TEXT | {"maxLength": 255}), {"a": "x" * 255}, {"a": "x" * 256}),
    "a shortest length": (one(TEXT | {"minLength": 3}), {"a": "<b>"}, {"a": "<b"}),
    "a duration": (one(TEXT | {"format": "duration"}), {"a": "P1DT2H"}, {"a": "soon"}),
    "a parameter that nothing fits": (
        {"properties": {"a": {"enum": ["x"]}, "b": {"type": "object", "enum": ["y"]}}},
        {"a": "x"},
        {"a": "z"},
    ),
    "many that are optional": ({"properties": dict.fromkeys(MANY, WHOLE)}, MANY, {"p70": 1}),
    "many that are required": (
        {"properties": dict.fromkeys(MANY, WHOLE), "required": list(MANY)},
        MANY,
        dict(list(MANY.items())[:-1]),
    ),
    "a tuple": (
        one({"type": "array", "prefixItems": [WHOLE, TEXT], "minItems": 2, "maxItems": 2}),
        {"a": [1, "x"]},
        {"a": ["x", "x"]},
    ),
    "a required key that is not listed": (
        {"required": ["a"], "additionalProperties": WHOLE},
        {"a": 1},
        {"a": "x"},
    ),
    "a string that looks like a number": (one({"enum": ["1", 2]}), {"a": "1"}, {"a": 3}),
    **{f"the key {key}": (one(WHOLE, key), {key: 1}, {}) for key in ("sent>", "dc:title", "/a")},
}


def syntax_of(name):
    markup = Markup(end_tokens=frozenset({"<|im_end|>"}))
    return Renderer(Template(FAMILIES[name]), markup).tool_support.syntax


def read_back(name, schema, arguments):
    """Return the arguments that the parser finds, or `None` if the grammar forbids the call."""
    syntax, tools = syntax_of(name), [Tool("t", "", schema)]
    written = syntax.write([ToolCall("a12345678", "t", arguments)])
    grammar = compile_calls(syntax, tools, {}, is_parallel=False)
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
    if not (matcher.consume_tokens(list(written.encode())) and matcher.is_accepting()):
        return None
    matcher.compute_bitmask()
    assert not matcher.is_error()
    parser = CallParser(syntax, tools)
    step = 1 + len(written) // 5000
    for at in range(0, len(written), step):
        parser.feed(written[at : at + step])
    [call] = parser.calls
    return call.arguments


@pytest.mark.parametrize("name", ["markers", "tagged", "typed", "nested", "python", "quoted"])
@pytest.mark.parametrize("case", CASES)
def test_the_grammar_admits_just_what_follows_the_schema(case, name):
    schema, right, wrong = CASES[case]

    assert read_back(name, schema, right) == right
    assert read_back(name, schema, wrong) is None


def test_a_long_string_does_not_use_up_the_lexers_states():
    arguments = {"a": "x" * 300_000}

    assert read_back("quoted", one(TEXT | {"maxLength": 10**6}), arguments) == arguments


@pytest.mark.parametrize("name", ["tagged", "typed"])
def test_a_string_within_json_may_hold_the_closing_tag(name):
    arguments = {"a": ["\n</arg>", "it's </arg>"]}

    assert read_back(name, one({"type": "array"}), arguments) == arguments


@pytest.mark.parametrize("text", ["1,000", "12 # left", "0x10", "NaN", "-" * 9000 + "1"], ids=len)
def test_tagged_text_that_only_python_would_read_as_a_value_stays_text(text):
    assert read_back("tagged", one({}), {"a": text}) == {"a": text}


@pytest.mark.parametrize("name", ["markers", "tagged", "typed", "python", "quoted"])
def test_the_model_may_choose_keys_that_are_no_identifiers(name):
    arguments = {"Content Type": 1, "a.b[0]": 2, "größe": 3, "404": 4}

    assert read_back(name, {"additionalProperties": WHOLE}, arguments) == arguments


@pytest.mark.parametrize("name", ["markers", "tagged", "python", "quoted"])
@pytest.mark.parametrize(
    "keys",
    [{"properties": {}}, {"patternProperties": {"^.*$": WHOLE}, "additionalProperties": False}],
    ids=["none listed", "by pattern"],
)
def test_a_parameter_may_be_an_object_with_any_keys(name, keys):
    assert read_back(name, one({"type": "object", **keys}), {"a": {"b": 1}}) == {"a": {"b": 1}}
