import os
import random

import pytest

import fireside
from fireside import FiresideError
from fireside.models import header
from fireside.models.inspect import inspect_model
from tests.helpers import greedy, rewrite_model, split_model


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:300], "cut off inside its header"),
        (lambda data: data[:-5000], r"cut off: 5 kB of \d+ kB is missing"),
        (lambda data: b"Dear diary", "is not a GGUF model"),
        (lambda data: b"<!DOCTYPE html>", "web page"),
        (lambda data: b"version https://git-lfs.example/spec/v1", "Git LFS pointer"),
        (lambda data: b"tjgg" + data, "old GGML format"),
        (lambda data: b"GGUF\x09" + data[5:], "GGUF version 9"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(babbler, tmp_path, spoil, message):
    (tmp_path / "bad.gguf").write_bytes(spoil(babbler.read_bytes()))
    with pytest.raises(FiresideError, match=f"bad.gguf .*{message}"):
        fireside.load(tmp_path / "bad.gguf")


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"general.architecture": "mystery"}, "unknown model architecture: 'mystery'"),
        ({"general.architecture": "nomic-bert"}, "an embedding model"),
        ({"llama.pooling_type": 3}, "an embedding model"),
        ({"general.architecture": "clip"}, "a projector"),
        ({"general.type": "adapter"}, "a LoRA adapter"),
        ({"llama.block_count": 3}, r"blk\.2"),
    ],
)
def test_a_file_that_is_no_chat_model_says_what_it_is(babbler, tmp_path, metadata, message):
    with pytest.raises(FiresideError, match=message):
        fireside.load(rewrite_model(babbler, tmp_path / "m.gguf", metadata))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(FiresideError, match="no file at"):
        fireside.load(tmp_path / "gone.gguf")
    with pytest.raises(FiresideError, match="it is a folder"):
        fireside.load(tmp_path)
    with pytest.raises(FiresideError, match="no file or listed model named"):
        fireside.load("models/gone.gguf")


def test_any_shard_opens_the_whole_model_and_a_missing_one_is_named(load, babbler, tmp_path):
    shards = split_model(babbler, tmp_path / "größe 日本.gguf")
    assert (
        load(shards[1]).reply("hi", sampling=greedy()).text
        == load(babbler).reply("hi", sampling=greedy()).text
    )
    shards[2].rename(tmp_path / "renamed.gguf")
    with pytest.raises(FiresideError, match=f"Missing from .*{shards[2].name}"):
        load(shards[0])
    with pytest.raises(FiresideError, match="one shard of a model split into 3"):
        load(tmp_path / "renamed.gguf")


def test_a_header_damaged_anywhere_gives_a_message_or_is_read(babbler, tmp_path):
    rng, path, refused = random.Random(0), tmp_path / "m.gguf", 0
    for _ in range(300):
        data = bytearray(babbler.read_bytes())
        data[rng.randrange(700)] = rng.randrange(256)
        path.write_bytes(data)
        try:
            assert inspect_model(path).name
        except FiresideError:
            refused += 1
    assert refused > 50


@pytest.mark.skipif(os.name == "nt", reason="Windows locks a file that is open")
def test_a_file_that_is_truncated_while_its_header_is_read(scripted, monkeypatch):
    def truncate_first(*arguments):
        os.truncate(path, 0)
        return parse(*arguments)

    path, parse = scripted("Hello"), header._parse
    monkeypatch.setattr(header, "_parse", truncate_first)
    with pytest.raises(FiresideError, match="cut off inside its header"):
        inspect_model(path)
