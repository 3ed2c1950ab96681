"""Chat templates of families that do not exist, each with another way to write a tool call."""

import re

_EACH = "{% for key, value in call.function.arguments.items() %}"
_RAW = "{{ value if value is string else value | tojson }}"
_NESTED = (
    "{% macro xml(key, it) %}<ns><{{ key }}>"
    "{% if it is mapping %}{% for k, v in it.items() %}{{ xml(k, v) }}{% endfor %}"
    "{% elif it is string %}{{ it }}"
    "{% elif it is iterable %}{% for v in it %}{{ xml('li', v) }}{% endfor %}"
    "{% else %}{{ it | tojson }}{% endif %}<ns></{{ key }}>{% endmacro %}"
)
_QUOTED = (
    "{% macro show(it) %}{% if it is mapping %}{{ '{' }}{% for k, v in it.items() %}"
    "{{ k }}:{{ show(v) }}{{ ',' * (not loop.last) }}{% endfor %}}"
    "{% elif it is string %}<|q|>{{ it }}<|q|>{% elif it is iterable %}[{% for v in it %}"
    "{{ show(v) }}{{ ',' * (not loop.last) }}{% endfor %}]"
    "{% else %}{{ it | tojson }}{% endif %}{% endmacro %}"
)


def family(call, before="", between="", after="", head="", thought="", answer="", listed=True):
    """Return a template. In `call`, NAME stands for the tool, and JSON for its arguments."""
    call = call.replace("NAME", "{{ call.function.name }}")
    call = call.replace("JSON", "{{ call.function.arguments | tojson }}")
    tools = "{% if tools %}<|im_start|>tools:{{ tools | tojson }}<|im_end|>{% endif %}" * listed
    return (
        head + tools + "{% for m in messages %}<|im_start|>{{ m.role }}:"
        "{% if m.reasoning_content %}" + thought.replace("R", "{{ m.reasoning_content }}") +
        "{% endif %}{% if m.role == 'assistant' and m.content %}" + answer + "{% endif %}"
        "{{ m.content }}{% if m.tool_calls %}" + before + "{% for call in m.tool_calls %}"
        + call + "{% if not loop.last %}" + between + "{% endif %}{% endfor %}" + after +
        "{% endif %}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}"
    )  # fmt: skip


_ONE_ONLY = (
    "{% for m in messages if m.tool_calls and m.tool_calls[1:] %}"
    "{{ raise_exception('One call at a time.') }}{% endfor %}"
)
FAMILIES = {
    "markers": family(
        '<call>{"name": "NAME", "arguments": JSON}</call>',
        between="{{ '\\n' }}",
        thought="<ponder>R</ponder>",
    ),
    "bare": family('{"name": "NAME", "parameters": JSON}', head=_ONE_ONLY),
    "ids": family("<do>NAME<id>{{ call.id }}<args>JSON"),
    "numbered": family("<one>f.NAME:{{ loop.index0 }}<args>JSON</one>", "<all>", "", "</all>"),
    "text": family("NAME\n{{ call.function.arguments + '' }}", between=">>>"),
    "unlisted": family("<do>NAME<args>JSON</do>", listed=False),
    "tagged": family(
        "<call>\n<fn=NAME>" + _EACH + "{{ '\\n' }}<arg={{ key }}>\n" + _RAW + "\n</arg>"
        "{% endfor %}{{ '\\n' }}</call>"
    ),
    "typed": family(
        "<call>NAME" + _EACH + '<arg name="{{ key }}" text="{{ (value is string) | tojson }}">'
        + _RAW + "</arg>{% endfor %}</call>"
    ),
    "nested": family(
        "<call>NAME" + _EACH + "{{ xml(key, value) }}{% endfor %}</call>", head=_NESTED
    ),
    "python": family(
        "NAME(" + _EACH + "{{ key }}={{ value | tojson }}{{ ', ' * (not loop.last) }}{% endfor %})",
        "<py>[",
        ", ",
        "]</py>",
    ),
    "quoted": family("<call>NAME{{ show(call.function.arguments) }}</call>", head=_QUOTED),
    "lanes": family(
        " to=functions.NAME<|channel|>commentary json<|message|>JSON",
        head=_ONE_ONLY,
        thought="<|channel|>analysis<|message|>R<|end|><|start|>assistant",
        answer="<|channel|>final<|message|>",
    ),
}  # fmt: skip


def tags_of(template):
    """Return what a vocabulary may have as control tokens."""
    found = re.findall(r"<[/|]?\w+\|?>", template) + ["<|constrain|>"] * ("<|channel|>" in template)
    return [each for each in dict.fromkeys(found) if not each.startswith("<|im_")]
