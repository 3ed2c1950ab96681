"""A projector is downloaded and deleted with its model."""

import json
import shutil
import types

import pytest

import fireside
from fireside import Cancel, CancelledError, FiresideError
from fireside.models import download, listing, owned
from fireside.models.hub import Hub
from fireside.models.missing_projector import is_projector_missing
from fireside.models.projector_names import projector_for
from fireside.models.repository import Repository, search
from fireside.values.events import ignore_progress
from tests.helpers import greedy
from tests.tiny_vision import projector_of, write_projector

MODEL, OTHER, PROJECTOR = "m-Q4_K_M.gguf", "m-Q8_0.gguf", "mmproj-F16.gguf"
FIRST_RELEASE_NOTE = {"version": 1, "licence": "mit"}


@pytest.fixture
def files(hub, seeing_babbler, monkeypatch):
    monkeypatch.setattr(download, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(download, "_REPORT_SECONDS", 0)
    model, projector = seeing_babbler.read_bytes(), projector_of(seeing_babbler).read_bytes()
    hub.repositories["a/b"] = {
        MODEL: model,
        OTHER: model,
        PROJECTOR: projector,
        "mmproj-F32.gguf": b"large",
    }
    return hub.repositories["a/b"]


@pytest.fixture
def pulled_by_the_first_release(files, home):
    def put(name=MODEL, repository="a/b"):
        (folder := home / "models" / repository).mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name])
        (folder / f".{name}.json").write_text(json.dumps(FIRST_RELEASE_NOTE))
        return folder / name

    return put


def sight():
    return {each.name: each.can_see for each in listing.scan(Cancel()) if not each.is_missing}


@pytest.mark.parametrize(
    ("models", "projectors", "expected"),
    [
        ("m-Q4_0", "mmproj-F32 mmproj-BF16 mmproj-F16", "mmproj-F16"),
        ("m-Q4_0", "mmproj-m-BF16 mmproj-m-Q8_0", "mmproj-m-Q8_0"),
        ("m.Q4_0", "m.mmproj-Q8_0 m.mmproj-f16", "m.mmproj-f16"),
        ("ggml-model-Q4_0", "mmproj-model-f16", "mmproj-model-f16"),
        ("Q8_0/m-Q8_0-00001-of-00002", "mmproj-F16", "mmproj-F16"),
        ("m-Q4_0", "mmproj/F32 mmproj/F16", "mmproj/F16"),
        ("m-2B m-7B", "mmproj-m-7B-F16 mmproj-m-2B-F32", "mmproj-m-2B-F32"),
        ("m-2B m-7B", "mmproj-m-7B-F16", None),
        ("m-2B m-7B-Instruct", "mmproj-m-7B-F16", None),
        ("2B/m 7B/m", "7B/mmproj-F16 2B/mmproj-F32 mmproj-F16", "2B/mmproj-F32"),
        ("2B/m 7B/m", "7B/mmproj-F16", None),
        ("Q4_0/m-Q4_0 BF16/m-BF16", "BF16/mmproj-m-BF16", "BF16/mmproj-m-BF16"),
        ("m-tuned-Q4_0 m-Q4_0", "mmproj-m-F16", "mmproj-m-F16"),
        ("tuned-Q4_0", "mmproj-original-F16", "mmproj-original-F16"),
        ("tuned-Q4_0", "mmproj-one-F16 mmproj-two-F16", None),
        ("m-Q4_0", "", None),
    ],
)
def test_which_projector_belongs_to_the_first_model(models, projectors, expected):
    models, projectors = ([f"{it}.gguf" for it in each.split()] for each in (models, projectors))
    assert projector_for(models[0], models, models + projectors) == (
        expected and f"{expected}.gguf"
    )


def test_it_comes_with_the_model_in_one_progress_and_only_once(hub, files):
    events = []
    fireside.pull("a/b", progress=events.append)
    assert {each.total for each in events} == {len(files[MODEL]) + len(files[PROJECTOR])}
    assert [each.done for each in events] == sorted(each.done for each in events)
    assert events[-1].done == events[-1].total
    fireside.pull("a/b:Q8_0")
    assert [name for name, _ in hub.transfers] == [MODEL, PROJECTOR, OTHER]
    assert sight() == {"m-Q4_K_M": True, "m-Q8_0": True}
    hub.requests.clear()
    fireside.pull("a/b")
    assert (hub.requests, list(owned.unfinished())) == ([], [])


@pytest.mark.parametrize(
    ("model", "projector"),
    [(f"Q4/{MODEL}", PROJECTOR), (MODEL, "mmproj/F16.gguf"), (f"x/y/{MODEL}", "x/mmproj-m.gguf")],
)
def test_it_is_put_where_it_is_found_and_deleted_from_there(hub, files, home, model, projector):
    hub.repositories["a/b"] = {model: files[MODEL], projector: files[PROJECTOR]}
    path = fireside.pull("a/b")
    assert sight() == {"m-Q4_K_M": True}
    owned.erase(path)
    assert not list(home.rglob("*.gguf*"))


def test_a_second_variant_from_the_repository_takes_no_models_projector_away(files, tmp_path):
    files[PROJECTOR] = write_projector(tmp_path / "mmproj-Base.gguf").read_bytes()
    files["m-uncensored-Q4_0.gguf"] = files[MODEL]
    fireside.pull("a/b:Q4_K_M")
    fireside.pull("a/b:Q4_0")
    assert sight() == {"m-Q4_K_M": True, "m-uncensored-Q4_0": True}


def test_the_hub_says_which_can_see_and_counts_both_files(hub, files):
    hub.repositories |= {"a/blind": {MODEL: b"x"}, "a/by-ear": files}
    hub.facts["a/by-ear"] = {"pipeline_tag": "audio-text-to-text"}
    client = Hub(Cancel(), ignore_progress)
    assert [it.repository for it in search(client, "a/b").hits if it.can_see] == ["a/b"]
    both = len(files[MODEL]) + len(files[PROJECTOR])
    assert [(it.size, it.can_see) for it in Repository("a/b", client).variants()] == [
        (both, True)
    ] * 2
    assert not any(it.can_see for it in Repository("a/by-ear", client).variants())


def test_the_disk_must_have_room_for_both(hub, files, monkeypatch):
    free = len(files[MODEL]) + 1
    monkeypatch.setattr(shutil, "disk_usage", lambda _folder: types.SimpleNamespace(free=free))
    with pytest.raises(FiresideError, match="too full"):
        fireside.pull("a/b")
    assert hub.transfers == []


@pytest.mark.usefixtures("files")
def test_a_damaged_projector_does_not_lose_the_model(hub, load):
    hub.on_transfer = lambda name: setattr(hub, "corrupts", name == PROJECTOR)
    with pytest.raises(FiresideError, match=r"The model is here .* checksum is wrong"):
        fireside.pull("a/b")
    hub.requests.clear()
    assert load("a/b").reply("hi", sampling=greedy(2)).finish == "length"
    assert hub.requests == []
    hub.on_transfer, hub.corrupts, hub.transfers = id, False, []
    fireside.pull("a/b")
    assert (hub.transfers, sight()) == ([(PROJECTOR, 0)], {"m-Q4_K_M": True})


def test_a_cancelled_projector_resumes_even_after_a_try_without_network(
    hub, files, monkeypatch, dead_endpoint
):
    cancel = Cancel()
    hub.on_transfer = lambda name: setattr(hub, "hold_after", 1000 if name == PROJECTOR else None)
    with pytest.raises(CancelledError):
        fireside.pull(
            "a/b", cancel=cancel, progress=lambda now: now.done > len(files[MODEL]) and cancel.set()
        )
    hub.release.set()
    assert [(it.done, it.total) for it in owned.unfinished()] == [(1000, len(files[PROJECTOR]))]
    with monkeypatch.context() as offline:
        offline.setenv("HF_ENDPOINT", dead_endpoint)
        assert is_projector_missing(fireside.pull("a/b"))
    assert not is_projector_missing(fireside.pull("a/b"))
    assert hub.transfers[-1] == (PROJECTOR, 1000)


def test_one_that_is_cut_off_later_is_fetched_again(files):
    projector = fireside.pull("a/b").with_name(PROJECTOR)
    projector.write_bytes(files[PROJECTOR][:-100])
    fireside.pull("a/b")
    assert projector.read_bytes() == files[PROJECTOR]


def test_an_earlier_download_gets_only_its_projector(hub, files, pulled_by_the_first_release):
    path = pulled_by_the_first_release()
    files[MODEL] += b"a newer revision"
    assert fireside.pull("a/b") == path
    assert (hub.transfers, sight()) == ([(PROJECTOR, 0)], {"m-Q4_K_M": True})
    assert (
        json.loads(path.with_name(f".{MODEL}.json").read_text()).items()
        >= FIRST_RELEASE_NOTE.items()
    )


def test_an_earlier_download_that_has_none_asks_once(hub, files, pulled_by_the_first_release):
    pulled_by_the_first_release()
    hub.repositories["a/b"] = {MODEL: files[MODEL]}
    fireside.pull("a/b")
    hub.requests.clear()
    fireside.pull("a/b")
    assert (hub.requests, hub.transfers) == ([], [])


def test_a_projector_that_the_user_added_is_enough_and_stays(
    hub, files, pulled_by_the_first_release
):
    path = pulled_by_the_first_release()
    (own := path.with_name("mmproj-BF16.gguf")).write_bytes(files[PROJECTOR])
    owned.erase(fireside.pull("a/b"))
    assert (hub.requests, own.exists()) == ([], True)


def test_it_is_deleted_with_the_last_quantization_and_comes_back_with_it(
    home, pulled_by_the_first_release
):
    last = pulled_by_the_first_release(OTHER)
    owned.erase(fireside.pull("a/b:Q4_K_M"))
    assert sight() == {"m-Q8_0": True}
    owned.move_to_trash(last)
    assert not list(home.rglob("*.gguf"))
    owned.restore(last)
    assert sight() == {"m-Q8_0": True}
    owned.erase(last)
    assert not list(home.rglob("*.gguf*"))


def test_it_stays_for_a_model_that_the_user_put_beside_it(files):
    path = fireside.pull("a/b")
    path.with_name(OTHER).write_bytes(files[OTHER])
    owned.erase(path)
    assert sight() == {"m-Q8_0": True}


@pytest.mark.usefixtures("files")
def test_an_edited_note_deletes_nothing_outside_our_folder(tmp_path):
    path = fireside.pull("a/b")
    (outside := tmp_path / PROJECTOR).touch()
    note = FIRST_RELEASE_NOTE | {"projector": f"../../../../{PROJECTOR}"}
    path.with_name(f".{MODEL}.json").write_text(json.dumps(note))
    owned.erase(path)
    assert outside.exists()
