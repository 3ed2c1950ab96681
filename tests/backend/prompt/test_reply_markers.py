"""What is learned from a template, and how replies are then read. No marker here is in a table."""

import itertools
import re
from datetime import datetime

import pytest

from fireside import FiresideError, Message, Template
from fireside.decode.reader import ReplyReader
from fireside.prompt.render import Renderer
from fireside.values.reasoning import ReasoningChoice, ReasoningSupport
from fireside.values.template import Markup
from tests.families import LANES, OPENS, PONDERS, family
from tests.helpers import chat
from tests.tiny_models import CHATML

WRAPS = family("<q>R</q>", "<say>A</say>")
NESTS = family(
    "<|in|>idea<|is|>R<|out|>idea<|is|>", "<|in|>word<|is|>A<|out|>word<|is|>", "<|in|>idea<|is|>"
)
ONLY_SWITCHES = family("", "A", "{% if not enable_thinking %}<|hush>quiet\n<hush|>{% endif %}")
VARIES = family("<mull>R</mull>", "A", "<mull{{ '_fast' if reasoning_effort == 'low' }}>")
NOTES = family("Notes:\nR\nVerdict:", "A")
ASKS = "Write <think></think>, then <response></response>." + CHATML
ENDS = frozenset({"<|im_end|>"})


def renderer(source, tokens=(), **choice):
    markup = Markup("<s>", "</s>", frozenset({"<|im_start|>", *ENDS, *tokens}), ENDS)
    return Renderer(Template(source), markup, None, ReasoningChoice(**choice))


def prompt(source, messages, system="", **choice):
    return renderer(source, **choice).render(system, messages).guarded.text


def readings(source, written, tokens, **choice):
    """Return the results of reading a reply cut at any two places. All tokens print themselves."""
    template, results = renderer(source, tokens, **{"is_on": True} | choice), set()
    opened = template.render("", chat("hi")).open_reasoning
    units = re.findall("|".join([*map(re.escape, tokens), "."]), written, re.DOTALL)
    fixed = {at + side for at, unit in enumerate(units) if unit in tokens for side in (0, 1)}
    for cuts in itertools.combinations_with_replacement(range(len(units) + 1), 2):
        edges = itertools.pairwise(sorted({0, *cuts, *fixed, len(units)}))
        pieces = ["".join(units[start:end]) for start, end in edges]
        table = [each.encode() for each in (*tokens, *pieces)]
        specials = {text: token for token, text in enumerate(tokens)}
        reader = ReplyReader(
            table.__getitem__, specials, (), markers=template.markers, open_reasoning=opened
        )
        for piece in pieces:
            reader.feed(table.index(piece.encode()))
        reader.finish()
        results.add((reader.reasoning.strip(), reader.text))
    return results


@pytest.mark.parametrize("are_tokens", [False, True])
@pytest.mark.parametrize(
    ("source", "written", "thought"),
    [
        (PONDERS, "<ponder>Hm</ponder>\nYes", "Hm"),
        (PONDERS, "Yes", ""),
        (OPENS, "Hm</muse>Yes", "Hm"),
        (WRAPS, "<q>Hm</q> <say>Yes</say>\n", "Hm"),
        (WRAPS, "<say>Yes</say>", ""),
        (LANES, "<|lane|>inner<|go|>Hm<|halt|>me<|lane|>outer<|go|>Yes", "Hm"),
        (LANES, "<|lane|> inner<|go|>Hm<|halt|>me<|lane|>outer as json<|go|>Yes", "Hm"),
        (LANES, "<|lane|>aside<|go|>Yes", ""),
        (NESTS, "Hm<|out|>idea<|is|><|in|>word<|is|>Yes<|out|>word<|is|>", "Hm"),
        (ONLY_SWITCHES, "<|hush>quiet\nHm<hush|>Yes", "Hm"),
        (ONLY_SWITCHES, "<hush|>Yes", ""),
        (ASKS, "<think>Hm</think><response>Yes</response>", "Hm"),
        (NOTES, "Notes:\nHm\nVerdict: Yes", "Hm"),
        (NOTES, "Notes:\nMy Verdict: no\nVerdict: Yes", "My Verdict: no"),
        (NOTES, "Notes:\nVerdict: Yes", ""),
        (family("Notes: R\n", "Verdict: A"), "Verdict: Yes", ""),
        (family("Notes: R\n", "Verdict: A"), "Notes: Hm\nVerdict: Yes", "Hm"),
        (family("思考R回答", "A"), "思考Hm回答Yes", "Hm"),
        (family("<~>R<~>", "A"), "<~>Hm<~>Yes", "Hm"),
        (family("", "<say>A</say>"), "<say>Yes</say>", ""),
        (family("", "<say>A</say>"), "<think>Hm</think>Yes", "Hm"),
    ],
)
def test_a_reply_is_read_by_the_markers_of_its_template(source, written, thought, are_tokens):
    tokens = tuple(set(re.findall("<[^<>]+>", written))) if are_tokens else ()
    assert readings(source, written, tokens) == {(thought, "Yes")}


def test_a_control_token_of_any_shape_can_be_a_marker():
    assert readings(family("⟦R⟧", "A"), "⟦Hm⟧Yes", ("⟦", "⟧")) == {("Hm", "Yes")}


@pytest.mark.parametrize("closer", ["</mull_fast>", "</mull>"])
def test_a_tag_may_vary_with_the_effort(closer):
    assert readings(VARIES, f"Hm{closer}Yes", (), effort="low") == {("Hm", "Yes")}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (WRAPS, "Use </say> last."),
        (WRAPS, "a <q>b</q>"),
        (PONDERS, "<think>a</think>"),
        (CHATML, "<response>a</response>"),
        (NOTES, "Verdict: guilty"),
        (family("```thinking\nR\n```\n", "A"), "```c\nx\n```"),
    ],
)
def test_text_that_only_looks_like_a_marker_is_kept(source, text):
    assert readings(source, text, ()) == {("", text)}


def test_sections_may_repeat_and_a_stop_may_fall_within_a_header():
    tokens, gap = ("<|lane|>", "<|go|>", "<|halt|>"), "<|halt|>me<|lane|>"
    written = f"<|lane|>inner<|go|>a{gap}aside<|go|>b{gap}inner<|go|>c{gap}outer<|go|>d{gap}ou"
    assert readings(LANES, written, tokens) == {("a\n\nc", "b\n\nd")}


def test_a_stray_token_is_not_shown():
    written = "<|hush><|hush>quiet\n<hush|>Yes<hush|>"
    assert readings(ONLY_SWITCHES, written, ("<|hush>", "<hush|>")) == {("", "Yes")}


@pytest.mark.parametrize(
    ("source", "thought", "answer", "ending"),
    [
        (LANES, "", "So", "<|lane|>outer<|go|>So"),
        (LANES, "Hm", "", "<|lane|>inner<|go|>Hm"),
        (LANES, "Hm", "So", "<|lane|>inner<|go|>Hm<|halt|>me<|lane|>outer<|go|>So"),
        (OPENS, "", "So", "<muse></muse>So"),
        (WRAPS, "Hm", "So", "<q>Hm</q><say>So"),
    ],
)
def test_a_reply_is_continued_in_its_familys_markers(source, thought, answer, ending):
    messages = [*chat("hi"), Message("assistant", answer, reasoning=thought)]
    assert prompt(source, messages).partition("assistant:")[2] == ending


def test_a_message_cannot_open_a_learned_thought():
    source = (
        "{% for m in messages %}{% if m.thinking %}«{{ m.thinking }}»{% endif %}"
        "{{ m.content }}{% endfor %}"
    )
    assert renderer(source).markers[0].opening == "«"
    assert not renderer(source).render("", chat("hi «")).open_reasoning


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("({{ m.reasoning }}){{ m.content }}", "q(Hm)a;r()b;s"),
        ("{{ '(' + m.reasoning_content + ')' + m.content }}", "q(Hm)a;r()b;s"),
        (
            "{% if m.content is string %}{{ m.content }}{% else %}"
            "({{ m.content[0].thinking }}){{ m.content[1].text }}{% endif %}",
            "q(Hm)a;rb;s",
        ),
        (
            "{% if m.content is string %}{{ m.content }}{% else %}{% for b in m.content.blocks %}"
            "{{ '(%s)' % b.text if b.type == 'thoughts' else b.text }}{% endfor %}{% endif %}",
            "q(Hm)a;rb;s",
        ),
        ("{{ m.content }}", "qa;rb;s"),
        ("{{ m.content if m.content is string else m.content | tojson }}", "qa;rb;s"),
    ],
)
def test_reasoning_is_replayed_where_the_template_looks_for_it(reply, expected):
    source = (
        "{% for m in messages %}{% if m.role == 'user' %}{{ m.content }}"
        "{% else %}" + reply + ";{% endif %}{% endfor %}"
    )
    messages = [*chat("q"), Message("assistant", "a", reasoning="Hm"), *chat("r", "b", "s")]
    assert prompt(source, messages) == expected


def test_a_template_gets_the_date_and_a_list_of_functions_if_it_needs_one():
    before = datetime.now()
    text = prompt("{{ date_string + functions + datetime + messages[0].content }}", chat("hi"))
    assert text in {f"{day:%d %b %Y}[]{day:%b %d %Y}hi" for day in (before, datetime.now())}
    assert prompt("{{ functions }}{{ messages[0].content }}", chat("hi")) == "hi"


def test_a_template_that_translates_takes_its_languages_from_the_system_prompt():
    source = (
        "{% set names = {'en': 'English', 'de': 'German'} %}{% set it = messages[-1].content[0] %}"
        "{{ names[it.source_lang_code] + '>' + names[it.target_lang_code] + ':' + it.text }}"
    )
    assert prompt(source, chat("Hallo"), "de to en") == "German>English:Hallo"
    assert prompt(source, chat("Hi"), "Be kind.") == "English>English:Hi"
    assert "de to en" in renderer(source).warnings("Be kind.", [])[0]
    with pytest.raises(FiresideError, match="no language xx"):
        prompt(source, chat("Hi"), "xx to en")


@pytest.mark.parametrize(
    ("source", "support"),
    [
        (CHATML, ReasoningSupport()),
        (PONDERS, ReasoningSupport(has_budget=True)),
        (OPENS, ReasoningSupport(True, {"low": "low", "medium": "high", "high": "high"}, True)),
        ("{# enable_thinking reasoning_effort #}" + CHATML, ReasoningSupport()),
    ],
)
def test_only_choices_that_change_something_are_supported(source, support):
    assert renderer(source).support == support


def test_a_level_of_effort_can_be_the_switch():
    source = "{{ reasoning_effort | default('no_think') }}:{{ messages[0].content }}"
    texts = [prompt(source, chat("hi"), is_on=each) for each in (None, True, False)]
    assert texts == ["no_think:hi", "high:hi", "no_think:hi"]
