"""Tiny models that call tools."""

from pathlib import Path

from tests.tiny_models import write_scripted

# Its prompt ends in a token of the script after a result, so the model knows where it is.
TEMPLATE = """\
{% if tools %}<|im_start|>system
{{ tools | tojson }}<|im_end|>
{% endif %}
{% for message in messages %}
<|im_start|>{{ message.role }}
{{ message.content }}{% for call in message.tool_calls %}\
<tool_call>{"name": "{{ call.function.name }}", \
"arguments": {{ call.function.arguments | tojson }}}\
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% if answers and messages[-1].role == "tool" %}<answer>{% endif %}
{% endif %}"""


def write_calling(path: str | Path, then: str | None = "Done.") -> Path:
    """Write a model that opens one call after a user's message, and says `then` after a result.

    The grammar chooses the name and the arguments, so offer one tool with constants for values.
    With no `then`, it calls again after each result.
    """
    answer = [b"<answer>", *(bytes([byte]) for byte in then.encode())] if then else []
    template = f"{{% set answers = {bool(then)} %}}{TEMPLATE}"
    pieces = [b"<tool_call>", b"</tool_call>", b"<|im_end|>", *answer]
    return write_scripted(path, pieces, chat_template=template)
