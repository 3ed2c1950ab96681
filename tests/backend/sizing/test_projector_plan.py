"""A projector of 300 MB beside the models of `test_planner`, and a real one beside a tiny model."""

import os
import re
from dataclasses import replace

import hypothesis.strategies as st
import llama_cpp
import pytest
from hypothesis import given, settings

from fireside import Cancel, Message
from fireside.models.projector import inspect_projector
from fireside.models.projector_size import compute_bytes
from fireside.native import runtime
from fireside.sizing.explain import explained
from fireside.sizing.projector_plan import left_beside
from fireside.values.request import TurnRequest
from tests import tiny_vision
from tests.backend.sizing.test_planner import DENSE, GB, MB, MIXTURE, planner
from tests.helpers import greedy, rewrite_model
from tests.pictures import drawn

SIZE = 300 * MB


def seeing(*arguments, **engine):
    return explained(replace(planner(*arguments, **engine), projector_bytes=SIZE))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from([DENSE, MIXTURE]),
    st.integers(500 * MB, 8 * GB),
    st.lists(st.integers(100 * MB, 6 * GB), max_size=2),
    st.booleans(),
)
def test_it_costs_a_text_chat_nothing_and_overfills_no_gpu(sizes, ram, gpus, is_integrated):
    arguments = sizes, ram, *sorted(gpus, reverse=True)
    blind = planner(*arguments, is_integrated=is_integrated)
    text, plan = blind.plan(), seeing(*arguments, is_integrated=is_integrated)
    for name in ("placement", "context", "longest_context"):
        assert getattr(plan, name) == getattr(text, name)
    assert (plan.need, plan.fit == "too large") == (text.need + SIZE, text.fit == "too large")
    assert 0 < plan.context_with_pictures <= plan.context
    assert all(plan.use.gpus.get(it.name, 0) < it.free for it in blind.free.gpus)
    assert plan.use.total >= blind.use(plan.placement, plan.context_with_pictures).total + SIZE


def test_with_room_to_spare_it_is_on_the_gpu():
    plan, text = seeing(DENSE, 16 * GB, 8 * GB), planner(DENSE, 16 * GB, 8 * GB).plan()
    assert (plan.projector_gpu, plan.use.gpus["G0"]) == ("G0", text.use.gpus["G0"] + SIZE)
    assert plan.summary[-1] == "Pictures are encoded on card 0, by a projector that takes 300 MB."
    assert plan.advice == ()


def test_it_takes_the_room_of_a_long_chat_only_from_one_with_pictures():
    plan = seeing(DENSE, 16 * GB, 1800 * MB)
    assert (plan.projector_gpu, plan.context, plan.context_with_pictures) == ("G0", 16384, 8192)
    assert plan.summary[-1].endswith("and leaves room for 8,192 tokens.")


def test_once_it_is_on_a_gpu_a_growing_chat_leaves_its_room():
    first = replace(planner(DENSE, 16 * GB, 1800 * MB), projector_bytes=SIZE)
    plan = explained(first)
    unloaded, loaded = (
        replace(first, free=left_beside(first, gpu, first.free)) for gpu in (None, "G0")
    )
    assert unloaded.place(plan.context) == plan.placement != loaded.place(plan.context)
    assert loaded.place(plan.context_with_pictures) == plan.placement


def test_a_second_gpu_that_the_model_does_not_need_takes_it():
    assert seeing(DENSE, 16 * GB, 4 * GB, 3900 * MB).projector_gpu == "G1"


@pytest.mark.parametrize("engine", [{"gpu_layers": 0}, {"context": 65536}])
def test_the_users_settings_can_keep_it_off_the_gpu(engine):
    plan = seeing(DENSE, 16 * GB, 3500 * MB, **engine)
    assert (plan.projector_gpu, plan.use.ram > SIZE) == ("", True)


@pytest.mark.parametrize(
    ("sizes", "free", "label", "option"),
    [
        (DENSE, 1400 * MB, "GPU layers", "gpu_layers"),
        (DENSE, 1100 * MB, "GPU layers", "gpu_layers"),
        (MIXTURE, 2950 * MB, "Experts in RAM", "n_cpu_moe"),
    ],
)
def test_the_advice_to_encode_on_the_gpu_works(sizes, free, label, option):
    plan = seeing(sizes, 16 * GB, free)
    assert "Pictures are encoded on the CPU" in plan.summary[-1]
    number = int(re.match(rf"Setting {label} to (\d+) would encode", plan.advice[-1])[1])
    assert seeing(sizes, 16 * GB, free, **{option: number}).projector_gpu == "G0"


def test_a_model_that_fits_only_without_it_is_tight():
    assert planner(DENSE, 1400 * MB).plan().fit == "fits"
    plan = seeing(DENSE, 1400 * MB)
    assert plan.fit == "tight"
    assert plan.advice[-1] == "Pictures need 89 MB more RAM than is free."


def test_no_room_is_promised_to_a_projector_that_lacks_ram():
    plans = [seeing(DENSE, free * MB) for free in range(1400, 2000, 20)]
    longer = [each for each in plans if each.context_with_pictures < each.context]
    said = {("leaves room" in it.summary[-1], "Pictures need" in it.advice[-1]) for it in longer}
    assert said == {(True, False), (False, True)}


@pytest.mark.parametrize("kind", ["non_causal", "mrope", "deepstack"])
def test_the_estimate_is_near_the_engines_compute_buffer(tmp_path, kind):
    from llama_cpp import mtmd_cpp as mtmd

    runtime.devices()
    path, log = tiny_vision.write_projector(tmp_path / "p.gguf", kind), []
    if kind != "non_causal":
        path = rewrite_model(path, tmp_path / "q.gguf", {"clip.vision.image_max_pixels": 10**6})
    on_log = llama_cpp.llama_log_callback(lambda _level, text, _data: log.append(text.decode()))
    parameters = mtmd.mtmd_context_params_default()
    parameters.use_gpu = False
    mtmd.mtmd_log_set(on_log, None)
    mtmd.mtmd_free(mtmd.mtmd_init_from_file(os.fsencode(path), None, parameters))
    mtmd.mtmd_log_set(llama_cpp.llama_log_callback(), None)
    mib = float(re.search(r"compute buffer size = +([\d.]+) MiB", "".join(log))[1])
    assert compute_bytes(inspect_projector(path)) / 2**20 == pytest.approx(mib, rel=0.25)


def test_it_is_held_only_once_it_is_loaded(load_inner, seeing_babbler):
    allocator = (model := load_inner(seeing_babbler)).allocator
    before, message = allocator.held.ram, Message("user", "hi", parts=(drawn(),))
    list(model.run(TurnRequest(messages=(message,), sampling=greedy(1)), Cancel()))
    assert allocator.held.ram - before == allocator.plan.projector_bytes > 0
