"""A model's file changes while it is loaded."""

import os
import shutil

import llama_cpp
import pytest

import fireside
from fireside import Engine, FiresideError
from fireside.files.cache_folder import CacheFolder
from tests import tiny_models
from tests.helpers import greedy, split_model

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows locks a model that is in use")
LONG = "the quick brown fox jumps over the lazy dog " * 8


@pytest.fixture(params=tiny_models.KINDS)
def pair(request, tmp_path):
    """Two models of the same size."""
    return [tiny_models.write_random(tmp_path / f"{n}.gguf", request.param, n) for n in (1, 2)]


@pytest.mark.parametrize("change", [lambda _, path: os.truncate(path, 100), shutil.copyfile])
def test_a_truncated_or_overwritten_model_says_so(load, pair, change):
    model = load(pair[0])
    model.reply("hi", sampling=greedy())
    change(pair[1], pair[0])
    with pytest.raises(FiresideError, match=r"1\.gguf was changed"):
        model.reply("more", sampling=greedy())


def test_a_model_that_is_replaced_by_a_rename_goes_on(load, pair):
    model = load(pair[0])
    before = model.reply("hi", sampling=greedy()).text
    pair[1].replace(pair[0])
    assert model.reply("hi", sampling=greedy()).text == before


def test_every_shard_is_watched(load, babbler, tmp_path):
    shards = split_model(babbler, tmp_path / "m.gguf")
    model = load(shards[0])
    os.truncate(shards[-1], 0)
    with pytest.raises(FiresideError, match=f"{shards[-1].name} was changed"):
        model.reply("hi")


def test_a_batch_that_saw_other_weights_is_not_cached(pair, monkeypatch):
    def overwrite_in_the_fifth(*arguments):
        if len(batches) == 4:
            shutil.copyfile(pair[1], pair[0])
        batches.append(arguments)
        return decode(*arguments)

    batches, decode = [], llama_cpp.llama_decode
    monkeypatch.setattr(llama_cpp, "llama_decode", overwrite_in_the_fifth)
    model = fireside.load(pair[0], engine=Engine(threads=1, batch_size=64))
    with model, pytest.raises(FiresideError, match="was changed"):
        model.reply(LONG, sampling=greedy())
    assert (len(batches), CacheFolder().size()) == (5, 0)
