"""Chat templates of families that do not exist, each with another way to mark its reasoning."""


def family(thought, answer, prompt="", head=""):
    """Return a template. In `thought` and `answer`, R and A stand for the reply's two texts."""
    thought = thought.replace("R", "{{ m.reasoning_content }}")
    return (
        head + "{% for m in messages %}<|im_start|>{{ m.role }}:"
        "{% if m.role != 'assistant' %}{{ m.content }}{% else %}"
        "{% if m.reasoning_content and loop.last %}" + thought + "{% endif %}"
        + answer.replace("A", "{{ m.content }}") + "{% endif %}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant:" + prompt + "{% endif %}"
    )  # fmt: skip


PONDERS = family("<ponder>R</ponder>", "A")
OPENS = family(
    "<muse>R</muse>",
    "A",
    prompt="<muse>{% if enable_thinking is false %}</muse>{% endif %}",
    head="{% if reasoning_effort in ('low', 'high') %}Effort {{ reasoning_effort }}.{% endif %}"
    "{% if reasoning_effort == 'medium' %}{{ raise_exception('no') }}{% endif %}",
)
LANES = family("<|lane|>inner<|go|>R<|halt|>me", "<|lane|>outer<|go|>A")
