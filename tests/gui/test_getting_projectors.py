import pytest

from tests.tiny_vision import projector_of

MODEL, PROJECTOR = "m-Q4_K_M.gguf", "mmproj-F16.gguf"


@pytest.fixture
def put_earlier_download(hub, home, seeing_babbler):
    """Offer a model that sees, and store it as a release without projectors did."""

    def put(repository):
        hub.repositories[repository] = {
            MODEL: seeing_babbler.read_bytes(),
            PROJECTOR: projector_of(seeing_babbler).read_bytes(),
        }
        (folder := home / "models" / repository).mkdir(parents=True)
        (folder / MODEL).write_bytes(seeing_babbler.read_bytes())
        (folder / f".{MODEL}.json").write_text('{"version": 1, "licence": "mit"}')

    return put


def can_see(user):
    return [each.can_see for each in user.state.local_models.models()] == [True]


def test_a_suggested_model_from_an_earlier_release_is_offered_its_projector(
    start, hub, put_earlier_download
):
    put_earlier_download("unsloth/Qwen3.5-4B-GGUF")
    user = start()
    user.wait(lambda: user.has_button("Enable pictures for m-Q4_K_M"))
    assert hub.requests == []
    user.click("Enable pictures for m-Q4_K_M")
    user.wait(lambda: can_see(user) and user.state.models.is_ready)
    assert hub.transfers == [(PROJECTOR, 0)]


def test_any_other_is_offered_it_in_its_repository(start, hub, put_earlier_download):
    put_earlier_download("a/b")
    user = start()
    user.wait(lambda: user.has_button("Use m-Q4_K_M"))
    assert not user.has_button("Enable pictures for m-Q4_K_M")
    user.find_model("b")
    user.wait(lambda: "mit · pictures" in user.labels())
    user.click_soon("Show a/b")
    user.wait(lambda: user.has_button("Enable pictures for Q4_K_M"))
    user.click("Enable pictures for Q4_K_M")
    user.wait(lambda: can_see(user))
    assert hub.transfers == [(PROJECTOR, 0)]


def test_a_model_whose_projector_failed_is_listed_and_can_try_again(start, hub, seeing_babbler):
    hub.repositories["a/b"] = {
        MODEL: seeing_babbler.read_bytes(),
        PROJECTOR: projector_of(seeing_babbler).read_bytes(),
    }
    hub.on_transfer = lambda name: setattr(hub, "corrupts", name == PROJECTOR)
    user = start()
    user.find_model("a/b:Q4_K_M")
    user.wait(lambda: "The model is here and can chat" in user.labels())
    user.wait(lambda: [each.name for each in user.state.local_models.models()] == ["m-Q4_K_M"])
    hub.on_transfer, hub.corrupts = id, False
    user.click_soon("Try again")
    user.wait(lambda: can_see(user))
    assert [name for name, _ in hub.transfers] == [MODEL, PROJECTOR, PROJECTOR]
