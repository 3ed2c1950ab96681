import errno
import pathlib
import random
import shutil
import types

import pytest

import fireside
from fireside import Cancel, CancelledError, FiresideError
from fireside.models import download, listing, names
from fireside.models.source import Source, parse_source
from tests.helpers import greedy, split_model

CONTENT = random.Random(0).randbytes(300_000)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(download, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(download, "_REPORT_SECONDS", 0)


@pytest.fixture
def one_file(hub):
    hub.repositories["a/b"] = {"m-Q8_0.gguf": CONTENT}


def cancel_part_way(hub):
    cancel, hub.hold_after = Cancel(), 100_000
    with pytest.raises(CancelledError):
        fireside.pull("a/b", cancel=cancel, progress=lambda now: now.done and cancel.set())
    hub.release.set()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a/b.c-d", Source("a/b.c-d", "")),
        (" a/b:q4_k_m\n", Source("a/b", "q4_k_m")),
        ("hf.co/a/b:Q8_0", Source("a/b", "Q8_0")),
        ("https://huggingface.co/a/b/tree/main", Source("a/b", "")),
        ("https://huggingface.co/a/b/resolve/main/m.gguf?download=true", Source("a/b", "m.gguf")),
        ("../b", None),
        ("a/..", None),
        ("a/b/c", None),
        ("b", None),
    ],
)
def test_what_names_a_repository(text, expected):
    assert parse_source(text) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Qwen3-8B-Q4_K_M.gguf", "Q4_K_M"),
        ("m.iq2_xxs.gguf", "IQ2_XXS"),
        ("m-fp16-00001-of-00002.gguf", "F16"),
        ("m-BF16.gguf", "BF16"),
        ("Q6_K/model.gguf", "Q6_K"),
        ("m_q8_0_instruct.gguf", "Q8_0"),
        ("QwQ32.gguf", ""),
    ],
)
def test_the_quantization_in_a_name(name, expected):
    assert names.quantization(name) == expected


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("a/b", "m-Q4_K_M.gguf"),
        ("a/b:f16", "m-F16.gguf"),
        ("a/b:Q4_K", "m-Q4_K.gguf"),
        ("a/b:m-BF16.gguf", "m-BF16.gguf"),
    ],
)
def test_the_named_quantization_or_a_sensible_one_is_taken(hub, source, name):
    files = ("mmproj-F16", "m-BF16", "m-F16", "m-Q2_K", "m-Q4_K", "m-Q4_K_M", "m-Q8_0")
    hub.repositories["a/b"] = {f"{each}.gguf": each.encode() for each in files}
    assert fireside.pull(source).name == name
    assert hub.transfers == [(name, 0), ("mmproj-F16.gguf", 0)]


def test_all_shards_are_taken_and_later_use_needs_no_network(hub, load, babbler, tmp_path):
    shards = split_model(babbler, tmp_path / "tiny-Q4_0.gguf")
    hub.repositories["a/b"] = {f"Q4_0/{each.name}": each.read_bytes() for each in shards}
    events = []
    fireside.pull("a/b", progress=events.append)
    assert events[-1].done == events[-1].total == sum(each.stat().st_size for each in shards)
    assert [each.done for each in events] == sorted(each.done for each in events)
    hub.requests.clear()
    for name in ("a/b", "a/b:q4_0", "tiny-Q4_0", "b"):
        assert load(name).reply("hi", sampling=greedy(2)).finish == "length"
    assert hub.requests == []


@pytest.mark.usefixtures("one_file")
def test_a_cancelled_download_is_no_model_and_resumes(hub):
    cancel_part_way(hub)
    assert listing.scan(Cancel()) == []
    path = fireside.pull("a/b")
    assert path.read_bytes() == CONTENT
    assert hub.transfers[-1][1] > 0
    assert not list(path.parent.glob(".partial*"))


@pytest.mark.usefixtures("one_file")
def test_a_server_that_ignores_ranges_still_gives_the_right_file(hub):
    cancel_part_way(hub)
    hub.honours_ranges = False
    assert fireside.pull("a/b").read_bytes() == CONTENT


@pytest.mark.usefixtures("one_file")
def test_a_file_that_changed_meanwhile_is_fetched_anew(hub):
    cancel_part_way(hub)
    hub.repositories["a/b"]["m-Q8_0.gguf"] = CONTENT[::-1]
    path = fireside.pull("a/b")
    assert (path.read_bytes(), list(path.parent.glob(".partial*"))) == (CONTENT[::-1], [])


@pytest.mark.usefixtures("one_file")
def test_a_mirror_without_the_commit_that_it_names_gives_its_main_branch(hub):
    hub.has_only_main = True
    assert fireside.pull("a/b").read_bytes() == CONTENT


@pytest.mark.usefixtures("one_file")
def test_dropped_connections_resume_by_themselves(hub):
    hub.drop_after = 70_000
    assert fireside.pull("a/b").read_bytes() == CONTENT
    assert [start for _, start in hub.transfers] == list(range(0, 300_000, 70_000))


@pytest.mark.usefixtures("one_file")
def test_lmstudio_1031_a_stalled_download_resumes_by_itself(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT", 0.5)
    hub.hold_after = 200_000
    assert fireside.pull("a/b").read_bytes() == CONTENT
    assert hub.transfers[-1][1] == 200_000


@pytest.mark.usefixtures("one_file")
@pytest.mark.parametrize(
    ("source", "fault", "message"),
    [
        ("a/b", {"corrupts": True}, "checksum is wrong"),
        ("a/b", {"drop_after": 0}, "Check the network"),
        ("a/b", {"gated": {"a/b"}}, "gated.*HF_TOKEN"),
        ("a/b:Q2_K", {}, "has no Q2_K. It has: Q8_0"),
        ("a/typo", {}, "a/typo was not found"),
        ("words", {}, "not a Hugging Face repository"),
        (
            "a/b",
            {"repositories": {"a/b": {"README.md": b"x", "../up.gguf": b"x"}}},
            "holds no model",
        ),
        (
            "a/b",
            {"repositories": {"a/b": {"m-00001-of-00002.gguf": b"x"}}},
            "lacks the shard m-00002",
        ),
    ],
)
def test_a_failed_download_names_its_cause(hub, source, fault, message):
    vars(hub).update(fault)
    with pytest.raises(FiresideError, match=message):
        fireside.pull(source)
    assert listing.scan(Cancel()) == []


def test_no_network_is_named():
    with pytest.raises(FiresideError, match=r"Cannot reach .*Check the network"):
        fireside.pull("a/b")


@pytest.mark.usefixtures("one_file")
def test_too_little_space_is_refused_before_the_download(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _folder: types.SimpleNamespace(free=1000))
    with pytest.raises(FiresideError, match=r"too full: 300 kB is needed .* 1 kB is free"):
        fireside.pull("a/b")
    assert hub.transfers == []


@pytest.mark.usefixtures("one_file")
def test_a_disk_that_fills_on_the_way_is_named(monkeypatch):
    def open_unless_appending(path, mode="r", *arguments, **options):
        if mode == "ab":
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *arguments, **options)

    real_open = pathlib.Path.open
    monkeypatch.setattr(pathlib.Path, "open", open_unless_appending)
    with pytest.raises(FiresideError, match="the disk is full"):
        fireside.pull("a/b")


@pytest.mark.usefixtures("one_file")
def test_the_hub_is_asked_only_for_the_repository_and_told_nothing_more(hub):
    fireside.pull("a/b")
    for path, headers in hub.requests:
        assert "/a/b" in path
        assert [part.split("/")[0] for part in headers["User-Agent"].split("; ")] == [
            "unknown",
            "hf_hub",
            "python",
        ]


def test_a_damaged_download_is_fetched_again(hub, babbler):
    hub.repositories["a/b"] = {"m.gguf": babbler.read_bytes()}
    path = fireside.pull("a/b")
    path.write_bytes(babbler.read_bytes()[:-100])
    assert fireside.pull("a/b").read_bytes() == babbler.read_bytes()


def test_a_files_address_tells_folders_apart(hub, babblers):
    hub.repositories["a/b"] = {
        f"{kind}/m.gguf": path.read_bytes() for kind, path in babblers.items()
    }
    for kind in ("hybrid", "sliding"):
        assert fireside.pull(f"hf.co/a/b/blob/main/{kind}/m.gguf").parent.name == kind
