import pytest

import fireside
from fireside.models.catalogue import offers, suggestions
from fireside.models.source import parse_source
from fireside.sizing.estimate import Placement
from fireside.sizing.free_memory import FreeMemory, Gpu
from tests.helpers import rewrite_model

GB = 1_000_000_000


def machine(ram, gpu=0, name="Vulkan0", is_integrated=False):
    gpus = (Gpu(name, "a GPU", int(gpu * GB), is_integrated),) if gpu else ()
    return FreeMemory(int(ram * GB), gpus)


@pytest.mark.parametrize(
    ("free", "titles"),
    [
        (machine(21), ["Gemma 4 26B-A4B", "gpt-oss 20B", "LFM2.5 24B-A2B", "Qwen3.5 4B"]),
        (machine(4.5), ["Qwen3.5 4B", "LFM3 1.7B", "Qwen3.5 0.8B", "SmolLM2 360M"]),
        (machine(11, 7.5), ["Gemma 4 26B-A4B", "Gemma 4 12B", "Qwen3.5 9B", "Qwen3.5 4B"]),
        (machine(27, 7.5), ["Qwen3.6 35B-A3B", "Gemma 4 26B-A4B", "Gemma 4 12B", "Qwen3.5 9B"]),
        (machine(27, 16), ["Qwen3.8 27B", "Qwen3.6 35B-A3B", "Gemma 4 26B-A4B", "Qwen3.5 4B"]),
        (machine(27, 24), ["Qwen3.8 27B", "Gemma 4 31B", "Qwen3.6 35B-A3B", "Qwen3.5 4B"]),
        (machine(10, 11, "MTL0", True), ["Gemma 4 12B", "Qwen3.5 9B", "Qwen3.5 4B", "LFM3 1.7B"]),
        (machine(0.1), ["SmolLM2 360M"]),
    ],
)
def test_each_kind_of_computer_gets_its_own_suggestions(free, titles):
    assert [each.title for each in suggestions(free)] == titles


def test_a_smaller_gpu_gets_the_smaller_file_of_the_same_model():
    tags = [suggestions(machine(27, gpu))[0].source.wanted for gpu in (16, 24)]
    assert tags == ["UD-Q3_K_XL", "Q4_K_M"]


@pytest.mark.parametrize(
    ("free", "best"),
    [(machine(0.1), "Qwen3.5 0.8B"), (machine(4.5), "Qwen3.5 0.8B"), (machine(5.5), "Qwen3.5 4B")],
)
def test_every_computer_is_offered_a_model_that_can_see(free, best):
    offered = suggestions(free, must_see=True)
    assert offered[0].title == best
    assert all("pictures" in each.abilities for each in offered)


def test_only_a_mixture_of_experts_runs_well_beyond_a_small_gpu():
    def placement(title, free):
        return next(each for each in offers() if each.title == title).placement(free)

    assert placement("Qwen3.6 35B-A3B", machine(60, 7.5)) is Placement.SPLIT
    assert placement("Qwen3.8 27B", machine(60, 7.5)) is Placement.SLOW
    assert placement("Qwen3.6 35B-A3B", machine(8, 7.5)) is Placement.TOO_LARGE


def test_an_integrated_gpu_adds_neither_memory_nor_speed():
    assert suggestions(machine(10, 11, is_integrated=True)) == suggestions(machine(10))


@pytest.mark.parametrize(
    "offer", [it for it in offers() if it.source.wanted], ids=lambda it: it.title
)
def test_an_offer_pulls_its_model_and_not_the_draft_head(hub, offer):
    name = f"m-{offer.source.wanted}.gguf"
    hub.repositories[offer.source.repository] = {f"mtp-{name}": b"head", name: b"model"}
    assert parse_source(str(offer.source)) == offer.source
    assert fireside.pull(str(offer.source)).read_bytes() == b"model"


@pytest.mark.parametrize("architecture", sorted({it.architecture for it in offers()} - {"llama"}))
def test_the_engine_knows_the_architecture_of_every_offer(babbler, tmp_path, architecture):
    path = rewrite_model(babbler, tmp_path / "m.gguf", {"general.architecture": architecture})
    with pytest.raises(fireside.FiresideError, match=f"key not found in model: {architecture}"):
        fireside.load(path)
