from datetime import date

import pytest

from fireside import Message, Template
from fireside.prompt import sandbox
from fireside.prompt.render import Renderer
from fireside.values.errors import TemplateError
from fireside.values.template import Markup
from tests.helpers import chat
from tests.tiny_models import CHATML

MARKUP = Markup("<s>", "</s>", frozenset({"<s>", "</s>", "<|im_start|>", "<|im_end|>"}))
EACH = "{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}"
STRICT = (
    "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
    "{{ raise_exception('Roles must alternate') }}{% endif %}{% endfor %}" + EACH
)


def render(source, messages=None, system=""):
    return Renderer(Template(source), MARKUP).render(system, messages or chat("hi")).guarded.text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("  {% if true %}\nx\n  {% endif %}\n", "x\n"),
        ("{% for n in range(9) %}{% if n == 2 %}{% break %}{% endif %}{{ n }}{% endfor %}", "01"),
        ("{% generation %}x{% endgeneration %}", "x"),
        ("{{ {'b': '<é>', 'a': 1} | tojson }}", '{"b": "<é>", "a": 1}'),
        ("{{ bos_token }}{{ eos_token }}{{ add_generation_prompt }}", "<s></s>True"),
        ("{{ tools is defined }}", "False"),
        ("{% filter upper %}x{% endfilter %}{% set y | trim %} y {% endset %}{{ y }}", "Xy"),
        ("{% macro m() %}({{ caller() }}){% endmacro %}{% call m() %}x{% endcall %}", "(x)"),
        ("{{ '%s-%03d' % ('a', 7) }} {{ '{}!'.format(2 ** 3) }} {{ '=' * 2 }}", "a-007 8! =="),
    ],
)
def test_hugging_face_conventions(source, expected):
    assert render(source) == expected


def test_strftime_now():
    assert render("{{ strftime_now('%Y') }}") == str(date.today().year)


def test_gpt4all_3282_a_refused_system_role_is_folded():
    assert render(STRICT, system="S") == "[user:S\n\nhi]"


def test_gpt4all_3282_refused_neighbours_are_joined():
    assert render(STRICT, [*chat("a"), *chat("b")], "S") == "[user:S\n\na\n\nb]"


def test_a_system_prompt_that_the_template_would_drop_is_folded():
    source = "{% for m in messages if m.role != 'system' %}{{ m.content }}{% endfor %}"
    assert render(source, system="S") == "S\n\nhi"


def test_a_lenient_template_gets_the_chat_as_it_is():
    assert render(EACH, [*chat("a"), *chat("b")], "S") == "[system:S][user:a][user:b]"


def test_a_system_prompt_with_its_markup_is_not_wrapped_again():
    assert render(CHATML, system="<|im_start|>system\nS<|im_end|>\n") == render(CHATML, system="S")


def test_a_chat_that_ends_in_a_reply_continues_it():
    assert render(CHATML, chat("hi", "Well, ")).endswith("<|im_start|>assistant\nWell, ")


@pytest.mark.parametrize(
    ("opening", "answer", "ending", "is_open"),
    [
        ("", "", "<think>\nHm", True),
        ("", "So", "<think>\nHm</think>\n\nSo", False),
        ("<think>", "", "<think>Hm", True),
    ],
)
def test_a_reply_is_continued_with_its_reasoning(opening, answer, ending, is_open):
    messages = [*chat("hi"), Message("assistant", answer, reasoning="Hm")]
    rendered = Renderer(Template(EACH + opening), MARKUP).render("", messages)
    assert rendered.guarded.text == "[user:hi]" + ending
    assert bool(rendered.open_reasoning) == is_open


def test_a_message_cannot_open_the_reasoning():
    assert not Renderer(Template("%1"), MARKUP).render("", chat("<think>")).open_reasoning


def test_plain_markers_are_reverse_prompts_and_control_tokens_are_not():
    plain = "{% for m in messages %}{{ m.role | upper }}: {{ m.content }}</s>\n{% endfor %}"
    assert Renderer(Template(plain), MARKUP).stops == ("USER:",)
    assert Renderer(Template(CHATML), MARKUP).stops == ()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ok\n{% if %}", "line 2"),
        ("{{ x | nonesuch }}", "nonesuch"),
        ("{{ raise_exception('No poets') }}", "refuses this conversation: No poets"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ messages[0].clear() }}", "unsafe"),
        ("{% include 'other' %}", "no loader"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
        ("{{ 'x' * 10**10 }}", "output limit"),
        ("{{ 9 ** (9 ** 9) }}", "output limit"),
        ("{{ 'x' | center(10**10) }}", "output limit"),
        ("{{ 'x'.ljust(10**10) }}", "output limit"),
        ("{{ '%9999999999s' % 'x' }}", "output limit"),
        ("{{ '{:9999999999}'.format('x') }}", "output limit"),
        ("{{ ('x' * 10**6).replace('x', 'y' * 10**6) }}", "output limit"),
        ("{{ range(10**5) | join('y' * 10**6) }}", "output limit"),
        ("{% set x = 'x' * 10**6 %}{% for _ in range(999) %}{{ x }}{% endfor %}", "output limit"),
        (
            "{% set n = namespace(x='x') %}"
            "{% for _ in range(99) %}{% set n.x = n.x ~ n.x %}{% endfor %}",
            "output limit",
        ),
    ],
)
def test_a_broken_or_greedy_template_names_its_fault(source, message):
    with pytest.raises(TemplateError, match=message):
        render(source)


def test_an_endless_template_is_stopped(monkeypatch):
    monkeypatch.setattr(sandbox, "TIME_LIMIT_SECONDS", 0.05)
    with pytest.raises(TemplateError, match="time limit"):
        render("{% set r = range(99999) %}" + "{% for _ in r %}" * 3 + "{% endfor %}" * 3)


def test_harmless_text_reaches_the_template_unmarked():
    source = (
        "{{ messages[0].content | length }} {{ messages[0].content | tojson(ensure_ascii=True) }}"
    )
    assert render(source, chat("a<b")) == '3 "a<b"'


def test_a_supplied_reply_with_its_tags_loses_its_reasoning_as_the_template_wants():
    source = "{% for m in messages %}{{ m.content.split('</think>')[-1] }};{% endfor %}"
    assert render(source, chat("q", "<think>Hm</think>A", "r")) == "q;A;r;"


def test_half_a_surrogate_pair_from_a_template_is_cleaned(load, babbler):
    prompt = load(babbler).prompt(
        "hi", template=Template('{{ "\\ud800" }}{{ messages[0].content }}')
    )
    assert prompt.text.endswith("?hi")
