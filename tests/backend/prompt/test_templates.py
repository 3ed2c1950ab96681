import json

import pytest

from fireside import FiresideError, Notice, Template
from fireside.prompt import templates
from fireside.values.template import Markup


def test_the_built_in_names():
    expected = "chatml llama3 llama2 mistral gemma phi3 zephyr alpaca vicuna raw"
    assert set(templates.built_in()) == set(expected.split())


@pytest.mark.parametrize(
    ("specials", "name"),
    [
        ("<s> </s> <|im_start|> <|im_end|>", "chatml"),
        ("<|start_header_id|> <|eot_id|>", "llama3"),
        ("<start_of_turn> <end_of_turn>", "gemma"),
        ("<s> </s> <|user|> <|end|>", "phi3"),
        ("<s> </s> [INST]", "mistral"),
        ("<s> </s>", "llama2"),
        ("<|endoftext|>", "alpaca"),
    ],
)
def test_the_guess_follows_the_vocabulary(specials, name):
    template, is_guess = templates.default_template(
        "", Markup(specials=frozenset(specials.split()))
    )
    assert (template.name, is_guess) == (name, True)


def test_gpt4all_3287_a_guess_is_said_to_be_one_and_others_are_offered(load, scripted):
    model = load(scripted("Hello", chat_template=None))
    [notice] = [event.text for event in model.stream("hi") if isinstance(event, Notice)]
    assert "chatml is a guess" in notice
    assert "llama3" in notice
    assert not any(isinstance(event, Notice) for event in model.stream("hi", template="chatml"))


def test_a_saved_template_comes_back_whole():
    template = Template("Frage: %1\n", name="../mein/Ü", system="S %1", stop=["\n"])
    templates.save(template)
    assert templates.find_template("../mein/Ü") == template
    templates.delete(template.name)
    assert templates.saved() == {}


def test_version_1_of_the_saved_templates_opens(home):
    home.mkdir()
    entry = {"text": "Q: %1", "system": "%1\n", "stop": ["Q:"]}
    (home / "templates.json").write_text(json.dumps({"version": 1, "templates": {"mine": entry}}))
    assert templates.saved() == {"mine": Template("Q: %1", name="mine", system="%1\n", stop=["Q:"])}


@pytest.mark.parametrize("name", ["ChatML", "Llama 3", "model", " "])
def test_a_name_that_would_be_ambiguous_is_refused(name):
    with pytest.raises(FiresideError, match="name"):
        templates.save(Template("%1", name=name))


def test_a_files_final_newline_counts(tmp_path):
    (tmp_path / "t.txt").write_bytes(b"Q: %1\r\nA:\r\n")
    assert templates.find_template(str(tmp_path / "t.txt")).text == "Q: %1\nA:\n"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(FiresideError, match=r"'chatlm'.*chatml, llama3"):
        templates.find_template("chatlm")
