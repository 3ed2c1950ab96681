import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fireside.chats import presets
from fireside.chats.chat_setup import ChatSetup, ModelRef
from fireside.chats.preset_file import MAX_PRESET_BYTES, read_preset, write_preset
from fireside.chats.presets import MODEL_DEFAULTS, Preset
from fireside.chats.records import ChatRecord, Node
from fireside.formats.saved import NamedFormat
from fireside.values.errors import InputError
from fireside.values.format import Format
from fireside.values.messages import Message
from fireside.values.reasoning import ReasoningChoice
from fireside.values.sampling import Sampling
from fireside.values.template import Template
from tests.released.files import frozen_json, install

FULL = ChatSetup(
    model=ModelRef("tiny", "/home/someone/tiny.gguf"),
    template=Template("Q: %1\nA: %2\n", name="Mine", stop=["Q:"]),
    system="Be brief. 简",
    stop=("END",),
    reasoning=ReasoningChoice(False, "high", 64),
    format=NamedFormat("Yes or no", Format.choice(["yes", "no"]), ("Answer:",)),
).with_sampling({"temperature": 0.25, "logit_bias": [(5, float("-inf"))]})
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["name", "path", "text", "kind", "stop", "is_on", "top_k", "samplers"]),
            inner,
        )
    ),
    max_leaves=5,
)


def test_a_set_up_comes_back_from_its_record_and_makes_the_request():
    chat = ChatRecord()
    FULL.write_to(chat)
    chat.setup = json.loads(json.dumps(chat.setup))
    assert (ChatSetup.of_chat(chat), chat.system) == (FULL, FULL.system)
    request = FULL.request([Message("user", "May?")], Sampling(top_k=7))
    assert (request.sampling.top_k, request.sampling.temperature) == (7, 0.25)
    assert (request.constraint, request.triggers) == (FULL.format.format, ("Answer:",))
    assert "yes\nno" in request.messages[0].parts[-1].text


@given(st.dictionaries(st.sampled_from(sorted(presets.EVERYTHING)), JSON))
def test_any_json_gives_a_set_up_that_can_be_used_and_stored(data):
    reply = Node(Message("assistant", ""), setup=data)
    for setup in (ChatSetup.from_json(data), ChatSetup.of_chat(ChatRecord(), [reply])):
        assert setup.request([], Sampling()).system == setup.system
        assert ChatSetup.from_json(json.loads(json.dumps(setup.as_json()))) == setup


def test_a_template_stays_with_its_model_even_if_the_file_moves():
    assert FULL.with_model(ModelRef("tiny", "D:\\tiny.gguf")).template == FULL.template
    assert FULL.with_model(ModelRef("other", "/other.gguf")).template is None


def test_a_chat_of_the_first_release_goes_on_like_its_last_reply():
    stored = frozen_json("export.json")["chats"][0]
    branch = [Node(Message(it["role"], ""), setup=it["setup"]) for it in stored["messages"]]
    setup = ChatSetup.of_chat(ChatRecord(system="Now."), branch)
    assert (setup.model.file_name, setup.template.name) == ("tiny.gguf", "Mine")
    assert setup.sampling == {"max_tokens": 6, "temperature": 0.25}
    assert (setup.overflow, setup.stop, setup.system) == ({"share": 0.25}, ("STOP",), "Now.")


def test_the_first_releases_settings_become_the_default_preset(home):
    install(home)
    before = presets.load()
    new = before.for_new_chat()
    assert (new.system, new.format.name, new.reasoning.is_on) == ("Be brief.", "Yes or no", False)
    assert before.own["Mine"].applied_to(FULL).format == FULL.format
    presets.rename(before.default, "Usual")
    assert presets.load().for_new_chat() == dataclasses.replace(new, preset="Usual")
    presets.delete("Usual")
    assert (list(presets.load().own), presets.load().default) == (["Mine"], MODEL_DEFAULTS)


def test_a_preset_is_found_as_it_is_typed(home):
    assert presets.load().find("model's DEFAULTS").applied_to(FULL) == ChatSetup(
        model=FULL.model, preset=MODEL_DEFAULTS
    )
    with pytest.raises(InputError, match="Did you mean “Precise”"):
        presets.load().find("precsie")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exported_preset_comes_back_without_the_models_folder(tmp_path, encoding):
    path = tmp_path / "mine.json"
    write_preset(Preset("Mine", FULL), path)
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    portable = dataclasses.replace(FULL, model=ModelRef("tiny", "tiny.gguf"))
    assert read_preset(path) == (Preset("Mine", portable), [])


def test_what_is_wrong_in_a_preset_file_is_named(tmp_path):
    path, head = tmp_path / "odd.json", {"format": "fireside-preset", "version": 1}
    setup = {"sampling": {"top_p": 9, "top_k": 3.0}, "format": {"kind": "x"}, "stop": ["a"] * 5000}
    path.write_text(json.dumps(head | {"setup": setup}))
    preset, skipped = read_preset(path)
    assert (preset.name, preset.setup.sampling) == ("odd", {"top_k": 3})
    assert skipped == ["stop", "format", "top_p"]
    for text, message in (
        ("[" * 100_000, "not a Fireside preset"),
        ("{\n,}", "line 2 is not valid JSON"),
        (json.dumps(head), "not a Fireside preset"),
        (json.dumps(head | {"version": 2}), "newer Fireside"),
        (" " * (MAX_PRESET_BYTES + 1), "over the limit"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_preset(path)
