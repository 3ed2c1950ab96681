"""`fireside rm`, and the name that is suggested for a mistyped model."""

import json
import os
import sys
from pathlib import Path

import pytest

from fireside.cli.main import main
from fireside.models import owned
from tests import foreign_stores as stores
from tests.helpers import split_model


@pytest.fixture
def pulled(cli, hub, scripted):
    data = scripted("Hello").read_bytes()
    hub.repositories["maker/Pebble"] = {"pebble-Q8_0.gguf": data, "pebble-Q4_0.gguf": data}
    return [Path(cli("pull", f"maker/Pebble:{tag}").out.strip()) for tag in ("Q8_0", "Q4_0")]


def listed(cli):
    return [each["name"] for each in json.loads(cli("models", "--json").out)]


@pytest.mark.parametrize("how", ["PEBBLE-q8_0", "maker/pebble:Q8_0", "{0}", "{0.parent}/../{1}"])
def test_a_model_is_deleted_by_name_repository_or_path(cli, pulled, how):
    result = cli("rm", how.format(pulled[0], "Pebble/pebble-Q8_0.gguf"), "--yes")
    assert (result.status, result.out[:20]) == (0, "Deleted pebble-Q8_0 ")
    assert listed(cli) == ["pebble-Q4_0"]
    assert not list(pulled[0].parent.glob("*Q8_0*"))


def test_every_shard_goes_whichever_is_named(cli, hub, babbler, tmp_path):
    shards = split_model(babbler, tmp_path / "big.gguf")
    hub.repositories["a/b"] = {each.name: each.read_bytes() for each in shards}
    first = Path(cli("pull", "a/b").out.strip())
    assert cli("rm", first.with_name(shards[-1].name), "-y").status == 0
    assert (len(shards) > 1, list(first.parent.glob("*big*"))) == (True, [])


@pytest.mark.parametrize("name", ["maker/Pebble", "pebble"])
def test_a_name_that_covers_two_models_deletes_neither(cli, pulled, name):
    result = cli("rm", name, "--yes")
    assert (result.status, "pebble-Q4_0" in result.err) == (1, True)
    assert all(map(Path.exists, pulled))


@pytest.mark.parametrize("put", [stores.lm_studio, stores.ollama, stores.hugging_face])
def test_another_apps_model_is_never_deleted(cli, scripted, put):
    path = put(scripted("Hello"))
    for name in (*listed(cli), path):
        result = cli("rm", name, "--yes")
        assert (result.status, "did not download" in result.err) == (1, True)
    assert path.exists()


def test_nor_is_a_file_that_the_user_put_in_our_folder(cli, pulled):
    (own := pulled[0].with_name("mine.gguf")).write_bytes(pulled[0].read_bytes())
    assert (cli("rm", "mine", "--yes").status, own.exists()) == (1, True)


def test_a_repository_that_is_not_here_is_not_fetched(cli, hub, babbler, home):
    hub.repositories["a/b"] = {"m.gguf": babbler.read_bytes()}
    assert (cli("rm", "a/b", "--yes").status, list(home.rglob("*.gguf"))) == (1, [])


def test_the_window_can_still_undo_its_own_deletion(cli, pulled):
    owned.move_to_trash(pulled[1])
    assert cli("rm", "pebble-Q8_0", "--yes").status == 0
    owned.restore(pulled[1])
    assert listed(cli) == ["pebble-Q4_0"]


def test_without_a_terminal_it_needs_yes(cli, pulled):
    result = cli("rm", "pebble-Q8_0", stdin=b"y\n")
    assert (result.status, "--yes" in result.err, pulled[0].exists()) == (1, True, True)


@pytest.mark.skipif(os.name == "nt", reason="uses a POSIX terminal")
@pytest.mark.parametrize(("typed", "stays"), [(b"y\n", False), (b"\n", True), (b"\x04", True)])
def test_on_a_terminal_it_asks(pulled, cleanup, monkeypatch, typed, stays):
    terminal, far_end = os.openpty()
    cleanup.callback(os.close, terminal)
    monkeypatch.setattr(sys, "stdin", cleanup.enter_context(os.fdopen(far_end)))
    os.write(terminal, typed)
    assert (main(["rm", "pebble-Q8_0"]), pulled[0].exists()) == (0, stays)


@pytest.mark.parametrize(
    "command",
    [
        "run peble-q8 hi",
        "run pebble-Q4_0 hi --draft-model peble-q8",
        "plan peble-q8",
        "tune peble-q8",
        "serve peble-q8 --port 0",
        "rm peble-q8 --yes",
    ],
)
def test_every_command_suggests_the_nearest_name(cli, pulled, command):
    result = cli(*command.split())
    assert (result.status, "Did you mean pebble-Q8_0?" in result.err) == (1, True)


def test_a_mistyped_repository_or_file_gets_a_suggestion_and_a_far_name_none(cli, pulled, babbler):
    assert "Did you mean maker/Pebble?" in cli("pull", "maker/Peble").err
    assert f"Did you mean {babbler}?" in cli("run", babbler.with_name("atention.gguf"), "hi").err
    for far in ("mistral", "other/Mistral", "maker/Pebble:Q2_K"):
        assert "Did you mean" not in cli("run", far, "hi").err
