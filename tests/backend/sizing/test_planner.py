"""Placing a model of 8 layers, each with 100 MB of dense weights and perhaps 400 MB of experts."""

from dataclasses import replace

import hypothesis.strategies as st
import pytest
from hypothesis import given, settings

from fireside import Engine
from fireside.native import runtime
from fireside.sizing.explain import explained
from fireside.sizing.free_memory import FreeMemory, Gpu, free_memory
from fireside.sizing.model_sizes import ContextSample, ModelSizes
from fireside.sizing.planner import Correction, Planner
from fireside.values.plan import MemoryUse, Placement

MB, GB = 10**6, 10**9
PER_TOKEN = 4000
DENSE = ModelSizes(
    input=50 * MB,
    dense=(100 * MB,) * 9,
    experts=(0,) * 9,
    tied_output=0,
    samples=tuple(ContextSample(it, (it * PER_TOKEN,) * 8 + (0,), 20 * MB) for it in (1024, 65536)),
    per_sequence=(0,) * 9,
    trained_context=65536,
)
MIXTURE = replace(DENSE, experts=(400 * MB,) * 8 + (0,))


def planner(sizes, ram, *gpus, is_integrated=False, **engine):
    cards = tuple(Gpu(f"G{at}", f"card {at}", it, is_integrated) for at, it in enumerate(gpus))
    return Planner(sizes, Engine(**engine), FreeMemory(int(ram), cards))


@pytest.mark.parametrize(
    ("ram", "context", "fit"),
    [(8 * GB, 65536, "fits"), (2 * GB, 24576, "fits"), (1.1 * GB, 4096, "tight")],
)
def test_the_context_is_as_long_as_the_ram_allows(ram, context, fit):
    plan = planner(DENSE, ram).plan()
    assert (plan.placement, plan.longest_context, plan.fit) == (Placement(), context, fit)


def test_weights_that_exceed_the_ram_still_get_a_useful_context():
    plan = explained(planner(MIXTURE, 2 * GB))
    assert (plan.fit, plan.context) == ("too large", 4096)
    assert "It needs 2.4 GB more RAM than is free" in plan.advice[0]


@pytest.mark.parametrize("gpus", [(), (800 * MB,), (24 * GB,)])
def test_more_ram_never_gives_a_shorter_chat(gpus):
    lengths = [
        planner(DENSE, ram * MB, *gpus).plan().longest_context for ram in range(50, 3500, 50)
    ]
    assert lengths == sorted(lengths)
    assert lengths[0] == 65536 or gpus != (24 * GB,)


def test_a_kv_cache_that_a_gpu_would_abort_on_stays_in_ram():
    limited = replace(planner(DENSE, 16 * GB, 24 * GB), largest_tensor=2**27)
    assert (limited.plan().context, limited.place(49152)) == (32768, Placement())


def test_a_correction_that_was_measured_on_a_split_does_not_shrink_a_whole_model():
    whole = Placement((("G0", 9),))
    plain = planner(DENSE, 16 * GB, 8 * GB)
    corrected = replace(plain, correction=Correction({"G0": -100 * MB}, is_split=True))
    assert corrected.use(whole, 4096) == plain.use(whole, 4096)


def test_a_short_chat_has_every_layer_and_a_long_one_makes_room():
    tight = planner(DENSE, 16 * GB, 1500 * MB)
    plan = explained(tight)
    assert (plan.placement.gpu_layers, plan.context, plan.longest_context) == (9, 8192, 65536)
    assert [tight.place(cells).gpu_layers for cells in (8192, 16384, 65536)] == [9, 7, 3]
    assert plan.summary[0] == "It runs wholly on card 0."
    assert plan.summary[2].startswith("Past 8,192 tokens")


def test_experts_leave_the_gpu_before_any_layer():
    placements = [planner(MIXTURE, 16 * GB, it * MB).plan().placement for it in (6000, 3000, 1500)]
    assert [(it.gpu_layers, it.cpu_experts) for it in placements] == [(9, 0), (9, 6), (6, 8)]


def test_the_memory_that_the_advice_asks_for_is_enough():
    short = planner(MIXTURE, 16 * GB, 3 * GB)
    lack = short.gpu_shortfall(4096)
    assert f"With {lack / GB:.1f} GB more free on the GPU" in explained(short).advice[0]
    assert not planner(MIXTURE, 16 * GB, 3 * GB + lack + MB).plan().is_split
    assert planner(MIXTURE, 16 * GB, 3 * GB + lack - 20 * MB).plan().is_split


def test_a_second_gpu_is_used_only_if_the_first_is_too_small():
    assert planner(DENSE, 16 * GB, 8 * GB, 4 * GB).plan().placement.gpus == (("G0", 9),)
    assert planner(DENSE, 16 * GB, GB, 900 * MB).plan().placement.gpus == (("G1", 4), ("G0", 5))


def test_an_integrated_gpu_adds_no_memory():
    assert planner(MIXTURE, 3 * GB, 3 * GB).plan().fit != "too large"
    assert planner(MIXTURE, 3 * GB, 3 * GB, is_integrated=True).plan().fit == "too large"


def test_an_integrated_gpu_is_left_out_beside_a_dedicated_one(monkeypatch):
    small = runtime.Device("Vulkan1", "card", True, 4 * GB, 4 * GB)
    shared = runtime.Device("Vulkan0", "chip", True, 16 * GB, 16 * GB, is_integrated=True)
    monkeypatch.setattr(runtime, "devices", lambda: [shared, small])
    assert free_memory().gpu == 4 * GB
    monkeypatch.setattr(runtime, "devices", lambda: [shared])
    assert free_memory().gpu == 16 * GB


@pytest.mark.parametrize(
    ("settings", "layers", "experts", "fit"),
    [
        ({"gpu_layers": 0}, 0, 0, "fits"),
        ({"gpu_layers": 2}, 2, 0, "fits"),
        ({"cpu_moe": True}, 9, 8, "fits"),
        ({"gpu_layers": -1, "n_cpu_moe": 1}, 9, 1, "too large"),
    ],
)
def test_the_users_settings_win_and_the_advice_names_them(settings, layers, experts, fit):
    plan = explained(planner(MIXTURE, 16 * GB, 3 * GB, **settings))
    assert (plan.placement.gpu_layers, plan.placement.cpu_experts) == (layers, experts)
    assert plan.fit == fit
    assert "on Automatic, it would run on card 0, with the experts of 6" in plan.advice[0]


def test_a_context_that_the_user_set_is_fixed():
    plan = explained(planner(DENSE, 16 * GB, 1500 * MB, context=16384))
    assert (plan.context, plan.longest_context, plan.placement.gpu_layers) == (16384, 16384, 7)
    assert "On Automatic, it would grow with the chat, up to 65,536" in plan.advice[0]


def test_a_draft_model_takes_its_room():
    alone = planner(DENSE, 16 * GB, 1500 * MB)
    draft = replace(DENSE, dense=(20 * MB,) * 9)
    assert replace(alone, draft=draft).plan().placement.gpu_layers < 9


def test_what_the_margins_were_left_for_does_not_change_the_plan():
    first = planner(DENSE, 16 * GB, 8 * GB)
    held = MemoryUse(GB, {"G0": 5 * GB})

    def later(ram, gpu):
        return first.unless_changed(planner(DENSE, ram, gpu).free.plus(held))

    assert later(14.5 * GB, 2500 * MB) == first.free
    assert (later(10 * GB, GB).ram, later(10 * GB, GB).gpu) == (11 * GB, 6 * GB)


@settings(max_examples=60)
@given(
    st.sampled_from([DENSE, MIXTURE]),
    st.integers(0, 8 * GB),
    st.lists(st.integers(0, 5 * GB), max_size=3).map(lambda it: sorted(it, reverse=True)),
)
def test_no_gpu_is_overfilled_and_no_byte_is_left_out(sizes, ram, gpus):
    plan = planner(sizes, ram, *gpus).plan()
    for at, free in enumerate(gpus):
        assert plan.use.gpus.get(f"G{at}", 0) <= max(0, free - 256 * MB)
    assert plan.use.total >= plan.weights_bytes + plan.kv_cache_bytes + plan.compute_bytes
    assert plan.fit == "too large" or plan.use.ram < ram
