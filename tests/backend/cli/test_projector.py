"""What the commands say of a model's projector."""

import json
import re

import pytest

from tests import foreign_stores as stores
from tests import tiny_vision
from tests.backend.models.test_projector import BAD, found_for
from tests.helpers import rewrite_model


@pytest.mark.parametrize(("write", "cause"), BAD)
def test_a_bad_projector_that_was_only_found_leaves_text(cli, scripted, write, cause):
    model = scripted("Hello", name="m")
    write(tiny_vision.projector_of(model))
    result = cli("run", model, "hi")
    assert (result.out, found_for(model)) == ("Hello\n", None)
    assert re.search(f"This model cannot see pictures.*{cause}", result.err)


def test_models_says_which_can_see(cli, seeing_babbler, babbler):
    stores.gpt4all(babbler)
    entries = json.loads(cli("models", "--json", "--add-folder", seeing_babbler.parent).out)
    assert [(it["name"], it["can_see"], it["projector"]) for it in entries] == [
        ("tiles", True, str(tiny_vision.projector_of(seeing_babbler))),
        ("tiny-Q8_0", False, None),
    ]
    assert entries[0]["memory"] > entries[1]["memory"]
    assert [" yes " in line for line in cli("models").out.splitlines()] == [False, True, False]


def test_plan_counts_it(cli, seeing_babbler, tmp_path):
    file = tiny_vision.projector_of(seeing_babbler)
    alone = rewrite_model(seeing_babbler, tmp_path / "alone.gguf", {})
    text, found, named = (
        json.loads(cli("plan", *each, "--json", "--ram", "8G").out)
        for each in ([alone], [seeing_babbler], [alone, "--mmproj", file])
    )
    assert (text["projector_bytes"], found) == (0, named)
    assert found["ram_bytes"] - text["ram_bytes"] == found["projector_bytes"] > file.stat().st_size
    on_gpu = cli("plan", seeing_babbler, "--gpu-memory", "8G").out
    assert "Pictures are encoded on the GPU" in on_gpu
    assert re.search(r"Projector +\d+ kB", on_gpu)
