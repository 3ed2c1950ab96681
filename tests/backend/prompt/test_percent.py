import pytest

from fireside import Message, Template
from fireside.prompt.render import Renderer
from fireside.prompt.templates import built_in
from fireside.values.errors import TemplateError
from fireside.values.template import Markup
from tests.helpers import chat

CHATML = Markup(
    specials=frozenset({"<|im_start|>", "<|im_end|>"}), end_tokens=frozenset({"<|im_end|>"})
)
HEADINGS = {
    f"### {word}" for word in ("Instruction", "Prompt", "Response", "Human", "Assistant", "Context")
}
LLAMA3_USER = "<|start_header_id|>user<|end_header_id|>\n\n"
LLAMA3_REPLY = "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"


def render(template, messages, system="", markup=CHATML):
    template = built_in()[template].template if template in built_in() else Template(template)
    return Renderer(template, markup).render(system, messages).guarded.text


@pytest.mark.parametrize(
    ("template", "closer"),
    [
        ("%1", "\n\n"),
        ("### Instruction:\n%1\n### Response:\n", "\n\n"),
        ("### User:\n%1\n\n### Response:\n", "\n\n"),
        ("### Human:\n%1\n\n### Assistant:\n", "\n\n"),
        ("[INST] %1 [/INST]", "\n\n"),
        ("USER: %1 ASSISTANT: ", "\n\n"),
        ("<|im_start|>user\n%1<|im_end|>\n<|im_start|>assistant\n", "<|im_end|>\n"),
        ("<|im_start|>user\n%1<|im_end|>\n<|im_start|>assistant\n%2<|im_end|>\n", "<|im_end|>\n"),
        (f"{LLAMA3_USER}%1{LLAMA3_REPLY}%2", "<|eot_id|>"),
        (f"{LLAMA3_USER}%1{LLAMA3_REPLY}%2\n", "<|eot_id|>\n"),
        ("<|user|>\n%1</s>\n<|assistant|>\n%2</s>\n", "</s>\n"),
        ("<|user|>\n%1<|end|>\n<|assistant|>\n%2<|end|>\n", "<|end|>\n"),
        ("Q: %1\nA: %2\n", "\n"),
    ],
)
def test_templates_from_the_wild_replay_a_chat(template, closer):
    turn = template.partition("%2")[0]
    expected = turn.replace("%1", "one") + "two" + closer + turn.replace("%1", "three")
    assert render(template, chat("one", "two", "three"), system=" ") == expected


def test_a_placeholder_followed_by_a_digit_is_text():
    assert render("%0 %10 %3 %1 %21:", chat("hi")) == "%0 %10 %3 hi %21:"


def test_placeholders_in_messages_stay_text():
    assert render("<%1|%2>", chat("%2", "%1", "%1 %2")) == "<%2|%1><%1 %2|"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("%1 %2 %1 %2", "has 4 placeholders"),
        ("%2 %1", "first placeholder must be %1"),
        ("%2", "first placeholder must be %1"),
        ("%1 %1", "second placeholder must be %2"),
    ],
)
def test_each_placeholder_error_has_its_own_message(template, message):
    with pytest.raises(TemplateError, match=message):
        render(template, chat("hi"))


def test_with_no_placeholder_the_template_is_the_prompt():
    assert render("Once upon a time", chat("hi")) == "Once upon a time"
    assert "not sent" in Renderer(Template("Once upon a time"), CHATML).warning


def test_a_template_over_the_limit_is_refused():
    with pytest.raises(TemplateError, match="1 MB"):
        Template("x" * 1_000_001)


def test_a_wrapper_needs_its_placeholder():
    with pytest.raises(TemplateError, match="wrapper needs %1"):
        Renderer(Template("%1", system="System:"), CHATML)


@pytest.mark.parametrize(
    ("template", "system", "start"),
    [
        ("chatml", "Be kind.", "<|im_start|>system\nBe kind.<|im_end|>\n<|im_start|>user\nhi"),
        ("chatml", " \n", "<|im_start|>user\nhi"),
        (
            "chatml",
            "<|im_start|>system\nS<|im_end|>",
            "<|im_start|>system\nS<|im_end|>\n<|im_start|>user",
        ),
        (
            "<|im_start|>user\n%1<|im_end|>\n",
            "S",
            "<|im_start|>system\nS<|im_end|>\n<|im_start|>user",
        ),
        ("llama2", "S", "<s>[INST] <<SYS>>\nS\n<</SYS>>\n\nhi [/INST]"),
        ("llama2", "<<SYS>>\nS\n<</SYS>>", "<s>[INST] <<SYS>>\nS\n<</SYS>>\n\nhi [/INST]"),
        ("chatml", "### System\nS", "<|im_start|>system\n### System\nS<|im_end|>"),
        ("gemma", "S", "<start_of_turn>user\nS\n\nhi<end_of_turn>"),
        ("alpaca", "### System:\nS\n\n", "### System:\nS\n\n### Instruction:\nhi"),
        ("zephyr", "<rules> apply", "<|system|>\n<rules> apply</s>\n<|user|>"),
    ],
)
def test_the_system_prompt_is_wrapped_once(template, system, start):
    assert render(template, chat("hi"), system).startswith(start)


def test_a_system_message_joins_the_system_prompt():
    assert render("raw", [Message("system", "B"), *chat("hi")], "A") == "A\n\nB\n\nhi"


def test_a_chat_that_ends_in_a_reply_continues_it():
    assert render("Q: %1\nA: %2\n", chat("hi", "Well,")) == "Q: hi\nA: Well,"


def test_two_user_turns_in_a_row_are_joined():
    assert render("Q: %1\nA:", [*chat("one"), *chat("two")]) == "Q: one\n\ntwo\nA:"


@pytest.mark.parametrize(
    ("template", "stops"),
    [
        ("USER: %1 ASSISTANT: ", {"USER:"}),
        ("Read this.\n\n### User:\n%1\n### Response:\n", {"### User:", *HEADINGS}),
        ("<s>[INST] %1 [/INST]%2 </s>", {"[INST]", "</s>"}),
        ("<|im_start|>user\n%1<|im_end|>\n<|im_start|>assistant\n", set()),
        ("<|user|>\n%1<|end|>\n<|assistant|>\n", {"<|user|>", "<|end|>"}),
        ("%1", set()),
        ('User:\n"%1"\nAI:', {"User:"}),
        ("```\n%1\n```\n", set()),
        ("- %1\n- %2\n", set()),
        ("### Task:\nAnswer this: %1\n### Response:\n", {"### Task:", *HEADINGS}),
        ("<|im_start|>user\nQuestion: %1<|im_end|>", set()),
    ],
)
def test_markers_that_the_model_reads_as_text_are_reverse_prompts(template, stops):
    assert set(Renderer(Template(template, stop=["mine"]), CHATML).stops) == stops | {"mine"}
