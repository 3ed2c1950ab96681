from contextlib import closing

import numpy as np
import pytest

import fireside
from fireside import Cancel, CancelledError, FiresideError
from fireside.models import listing, owned
from fireside.native.projector import Projector
from tests import tiny_checkpoint as llama
from tests import tiny_smolvlm as tiny
from tests.backend.models.test_convert import TOKENS, assert_same_logits
from tests.tiny_vision import projector_of


@pytest.fixture
def convert(hub):
    def pull(changes=None, **options):
        hub.repositories["a/Tiny-VLM"] = tiny.repository(changes)
        return fireside.pull("a/Tiny-VLM", **options)

    return pull


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my tuned").mkdir()
    for name, content in tiny.repository().items():
        (tmp_path / "my tuned" / name).write_bytes(content)
    return tmp_path / "my tuned"


def listed():
    return [(each.name, each.can_see) for each in listing.scan(Cancel()) if not each.is_missing]


def test_both_files_compute_what_the_checkpoint_does(convert, load_inner):
    path = convert()
    assert listed() == [("Tiny-VLM-Q8_0", True)]
    model = load_inner(path)
    assert_same_logits(model, llama.logits(llama.weights(), TOKENS))
    pixels = np.random.default_rng(0).integers(0, 256, (tiny.TILE, tiny.TILE, 3), np.uint8)
    with (
        closing(
            Projector(projector_of(path), model.context.weights, 1, "", 512, Cancel())
        ) as projector,
        closing(projector.preprocess(tiny.TILE, tiny.TILE, pixels.tobytes())) as chunks,
    ):
        encoded = projector.encode(chunks, 0, lambda: True)
    expected = tiny.embeddings(pixels)
    assert (encoded - expected).std() < 0.05 * expected.std()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"config.json": tiny.config(text={"model_type": "mistral"})}, "language model is mistral"),
        ({"config.json": tiny.config(vision={"hidden_act": "relu"})}, "hidden_act is relu"),
        ({"preprocessor_config.json": None}, "no preprocessor_config.json"),
        ({"preprocessor_config.json": {}}, "lacks 'image_mean'"),
    ],
)
def test_a_refusal_comes_before_the_weights(convert, hub, changes, reason):
    with pytest.raises(FiresideError, match=f"cannot be converted: .*{reason}"):
        convert(changes)
    assert "model.safetensors" not in dict(hub.transfers)


def test_a_cancel_in_the_projector_leaves_neither_file(convert, home):
    cancel = Cancel()

    def cancel_at_the_projector(_now):
        if any(home.rglob("mmproj-*.part")):
            cancel.set()

    with pytest.raises(CancelledError):
        convert(cancel=cancel, progress=cancel_at_the_projector)
    assert not list(home.rglob("*.gguf")) + list(home.rglob("model.part"))


def test_a_lost_projector_is_converted_again(convert):
    path = convert()
    written = path.stat().st_mtime_ns
    projector_of(path).unlink()
    assert convert().stat().st_mtime_ns == written
    assert listed() == [("Tiny-VLM-Q8_0", True)]


def test_a_folder_is_converted_without_the_network_and_left_as_it_is(folder, home):
    path = fireside.pull(str(folder))
    assert fireside.pull(str(folder)) == path
    assert listed() == [("my tuned-Q8_0", True)]
    owned.erase(path)
    assert not list(home.rglob("*.gguf"))
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == tiny.repository()


def test_a_folder_that_has_changed_is_another_model(folder):
    first = fireside.pull(str(folder))
    (folder / "model.safetensors").write_bytes(llama.safetensors(tiny.weights(), "F32"))
    assert fireside.pull(str(folder)) != first
    assert first.exists()


def test_a_folder_without_weights_is_refused(tmp_path):
    with pytest.raises(FiresideError, match="holds no model in safetensors"):
        fireside.pull(str(tmp_path))
