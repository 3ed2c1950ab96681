import pytest

import fireside
from fireside import Cancel, CancelledError, FiresideError
from fireside.files import keys
from fireside.models import owned
from fireside.models.hub import TOKEN_NAME, Hub
from fireside.models.repository import Repository, search
from tests.helpers import split_model


@pytest.fixture
def client(hub):
    return Hub(Cancel(), id)


def test_a_search_comes_a_page_at_a_time(hub, client):
    hub.repositories = {f"a/tiny-{number:02}": {"m.gguf": b"x"} for number in range(20)}
    hub.repositories |= {"a/tiny-other": {"model.safetensors": b"x"}, "a/large": {"m.gguf": b"x"}}
    first = search(client, "tiny")
    second = search(client, "", first.next_page)
    assert [each.repository for each in first.hits + second.hits] == list(hub.repositories)[:20]
    assert (len(first.hits), first.hits[0].licence, second.next_page) == (12, "mit", "")


def test_a_repository_lists_its_quantizations_over_several_pages(hub, client):
    sizes = {"m-Q8_0": 80, "m-Q2_K": 20, "mmproj-F16": 5, "m-Q6_K-00001-of-00002": 9}
    sizes |= {f"big/m-Q4_K_M-0000{part}-of-00002": 20 for part in (1, 2)}
    hub.repositories["a/b"] = {f"{name}.gguf": bytes(size) for name, size in sizes.items()}
    variants = [(it.label, it.size, it.is_usual) for it in Repository("a/b", client).variants()]
    assert variants == [("Q2_K", 25, False), ("Q4_K_M", 45, True), ("Q8_0", 85, False)]


@pytest.mark.parametrize("limited", ["/api/", "/resolve/"])
def test_waiting_for_a_rate_limit_reports_progress(hub, limited):
    hub.repositories["a/b"], hub.limits = {"m.gguf": b"x"}, {limited: 1}
    events = []
    assert fireside.pull("a/b", progress=events.append).read_bytes() == b"x"
    assert fireside.Progress("wait", 0, 1) in events


def test_a_long_limit_can_be_stopped_and_a_longer_one_is_reported(hub):
    cancel, hub.limits = Cancel(), {"/api/": 300}
    with pytest.raises(CancelledError):
        fireside.pull("a/b", cancel=cancel, progress=lambda _: cancel.set())
    hub.limits = {"/api/": 3600}
    with pytest.raises(FiresideError, match=r"limiting requests.* 60 min"):
        fireside.pull("a/b")


def test_the_token_opens_a_gated_repository_and_goes_only_to_the_hub(hub, home):
    hub.repositories["a/b"], hub.gated = {"m.gguf": b"x"}, {"a/b"}
    keys.put(TOKEN_NAME, "hf_wrong")
    with pytest.raises(FiresideError, match="did not take your token"):
        fireside.pull("a/b")
    assert keys.get(TOKEN_NAME) == ""
    keys.put(TOKEN_NAME, f" {hub.token}\n")
    hub.has_agreed = False
    with pytest.raises(FiresideError, match="does not open it yet"):
        fireside.pull("a/b")
    hub.has_agreed = True
    fireside.pull("a/b")
    assert ["Authorization" in headers for path, headers in hub.requests if "/cdn/" in path] == [
        False
    ]
    assert not any(hub.token.encode() in it.read_bytes() for it in home.rglob("*") if it.is_file())


def test_no_shard_appears_before_all_are_here(hub, babbler, tmp_path, home):
    shards = split_model(babbler, tmp_path / "m.gguf")
    hub.repositories["a/b"] = {each.name: each.read_bytes() for each in shards}
    cancel, hub.on_transfer = Cancel(), lambda name: name == shards[1].name and cancel.set()
    with pytest.raises(CancelledError):
        fireside.pull("a/b", cancel=cancel)
    assert list(home.rglob("*.gguf")) == []
    assert [each.source for each in owned.unfinished()] == ["a/b"]
    fireside.pull("a/b")
    assert [name for name, _ in hub.transfers].count(shards[0].name) == 1
    assert list(owned.unfinished()) == []
