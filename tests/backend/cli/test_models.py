import json
from pathlib import Path

import pytest

import fireside
from fireside import Cancel, FiresideError
from fireside.models import inspect, owned
from fireside.models import listing as local_models
from fireside.native import cpu
from tests import foreign_stores as stores
from tests.helpers import rewrite_model, split_model


@pytest.fixture
def listing(cli):
    return lambda *flags: json.loads(cli("models", "--json", *flags).out)


def everything_in(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("how", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
@pytest.mark.parametrize(
    ("put", "source", "name"),
    [
        (stores.hugging_face, "Hugging Face", "tiny-Q8_0"),
        (stores.lm_studio, "LM Studio", "tiny-Q8_0"),
        (stores.ollama, "Ollama", "tiny:latest"),
        (stores.gpt4all, "GPT4All", "tiny-Q8_0"),
        (stores.jan, "Jan", "repo"),
        (stores.jan_elsewhere, "Jan", "linked"),
    ],
)
def test_each_store_is_used_in_place_and_only_read(cli, listing, scripted, put, source, name, how):
    path = put(scripted("Hello"), **how)
    before = everything_in(Path.home())
    [entry] = listing()
    assert (entry["name"], entry["path"], entry["source"]) == (name, str(path), source)
    assert (entry["size"], entry["fit"]) == (path.stat().st_size, "fits")
    assert entry["licence"] == ("MIT License" if source == "Ollama" else "")
    assert cli("run", name, "hi").out == "Hello\n"
    with pytest.raises(FiresideError, match="did not download"):
        owned.move_to_trash(path)
    assert everything_in(Path.home()) == before


@pytest.mark.parametrize(
    ("variable", "put", "inner"),
    [
        ("HF_HOME", stores.hugging_face, ".cache/huggingface"),
        ("HF_HUB_CACHE", stores.lm_studio, None),
        ("OLLAMA_MODELS", stores.ollama, ".ollama/models"),
        ("LMSTUDIO_HOME", stores.lm_studio, "Größere Platte"),
    ],
)
def test_a_store_is_followed_to_where_its_variable_points(
    listing, babbler, tmp_path, monkeypatch, variable, put, inner
):
    if inner:
        put(babbler)
        moved = (Path.home() / inner).rename(tmp_path / "moved")
        for link in filter(Path.is_symlink, list(moved.rglob("*"))):
            link.unlink()
            stores.put(babbler, link)
    else:
        stores.put(babbler, tmp_path / "moved/models--a--b/snapshots/c/m.gguf")
    assert listing() == []
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    assert Path(listing()[0]["path"]).is_relative_to(tmp_path / "moved")


def test_a_folder_lists_each_chat_model_once(cli, listing, babbler, tmp_path):
    folder = stores.put(babbler, tmp_path / "mine/a/same.gguf").parents[1]
    rewrite_model(babbler, stores.put(babbler, folder / "b/same.gguf"), {"general.license": "mit"})
    rewrite_model(babbler, folder / "embed.gguf", {"general.architecture": "bert"})
    rewrite_model(babbler, folder / "lora.gguf", {"general.type": "adapter"})
    shards = split_model(babbler, folder / "split.gguf")
    (folder / "z-link").symlink_to(folder)
    (folder / "b/z.gguf").symlink_to(folder / "a/same.gguf")
    (folder / "cut.gguf").write_bytes(babbler.read_bytes()[:-100])
    entries = {each["name"]: each for each in listing("--add-folder", folder)}
    assert entries.pop("embed")["use"] == "embedding"
    assert sorted(entries) == ["same", "same~2", "split"]
    assert entries["split"]["size"] == sum(each.stat().st_size for each in shards)
    assert (entries["same~2"]["licence"], entries["same"]["trained_context"] > 0) == ("mit", True)
    result = cli("models")
    assert ("cut.gguf is cut off" in result.err, "same~2" in result.out) == (True, True)
    assert listing("--remove-folder", folder) == []
    assert "There is no folder" in cli("models", "--add-folder", tmp_path / "typo").err


def test_a_header_is_read_again_only_when_its_file_changes(listing, babbler, monkeypatch):
    path, read, real = stores.gpt4all(babbler), [], inspect.read_header
    monkeypatch.setattr(inspect, "read_header", lambda path: read.append(path) or real(path))
    assert listing()[0]["name"] == listing()[0]["name"]
    assert read == [path]
    rewrite_model(babbler, path, {"general.license": "mit"})
    assert listing()[0]["licence"] == "mit"


@pytest.mark.parametrize("damage", ["{", '{"version": 1, "files": [1, {"path": 2}], "folders": 3}'])
def test_a_damaged_index_is_made_anew(listing, babbler, home, damage):
    stores.gpt4all(babbler)
    home.mkdir()
    (home / "models.json").write_text(damage)
    assert len(listing()) == 1


def test_an_unplugged_drive_is_marked_until_it_is_back(listing, babbler, tmp_path):
    drive = stores.put(babbler, tmp_path / "drive/m.gguf").parent
    listing("--add-folder", drive)
    listing("--add-folder", stores.put(babbler, tmp_path / "other/m.gguf").parent)
    drive.rename(tmp_path / "away")
    assert [(each["name"], each["missing"]) for each in listing()] == [("m", True), ("m~2", False)]
    (tmp_path / "away").rename(drive)
    assert [each["missing"] for each in listing()] == [False, False]
    (drive / "m.gguf").unlink()
    assert len(listing("--forget-missing")) == 1


@pytest.mark.parametrize(
    "put",
    [
        stores.hugging_face,
        stores.lm_studio,
        stores.jan,
        lambda model: stores.ollama(model, "hf.co/org/repo/Q8_0"),
    ],
)
def test_what_another_app_has_is_not_downloaded_again(hub, babbler, tmp_path, put):
    path = put(rewrite_model(babbler, tmp_path / "m.gguf", {"general.file_type": 7}))
    for source in ("org/repo", "Org/Repo:q8_0"):
        assert fireside.pull(source) == path
    assert hub.requests == []
    files = {"tiny-Q8_0.gguf": path.read_bytes(), "large-Q8_0.gguf": path.read_bytes() + bytes(32)}
    hub.repositories["org/repo"] = files
    same, other = (fireside.pull(f"org/repo/blob/main/{name}") for name in files)
    assert (same, other.name) == (path, "large-Q8_0.gguf")


def test_only_a_download_can_be_deleted(hub, babbler, home):
    hub.repositories["a/b"] = {"m.gguf": babbler.read_bytes()}
    ours, copied = fireside.pull("a/b"), stores.put(babbler, home / "models/a/b/copied.gguf")
    deletable = {each.path: each.can_be_deleted for each in local_models.scan(Cancel())}
    assert deletable == {ours: True, copied: False}
    copied.write_bytes(babbler.read_bytes()[:-100])
    ours.unlink()
    assert (fireside.pull("a/b"), copied.exists()) == (ours, True)


@pytest.mark.parametrize(("share", "verdict"), [(2, "fits"), (1.05, "tight"), (0.5, "too large")])
def test_the_estimate_warns_and_never_blocks(cli, listing, scripted, monkeypatch, share, verdict):
    stores.gpt4all(scripted("Hello"))
    need = listing("--context", 256)[0]["memory"] + 2**26  # And the margin.
    monkeypatch.setattr(cpu, "available_memory", lambda: round(need * share))
    assert listing("--context", 256)[0]["fit"] == verdict
    assert cli("run", "tiny-Q8_0", "hi").out == "Hello\n"


def test_suggestions_are_commands_to_copy_and_need_no_network(cli, hub, monkeypatch):
    monkeypatch.setattr("fireside.native.cpu.available_memory", lambda: 21_000_000_000)
    monkeypatch.setattr("fireside.sizing.free_memory._gpus", tuple)
    status, out, _ = cli("pull", "--suggest")
    assert (status, hub.requests) == (0, [])
    assert "21.0 GB of free RAM" in out
    assert "15.4 GB · Apache 2.0 · reasoning, tools, pictures\n  fireside pull ggml-org/gem" in out
    assert cli("pull").status == 2
