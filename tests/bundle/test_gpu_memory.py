"""Plans on the Vulkan engine, where allocations really fail."""

import json
from dataclasses import replace

import pytest

import fireside
from fireside.engine import allocator
from fireside.native import buffers, runtime
from fireside.sizing import planner
from tests import cache_shapes
from tests.helpers import greedy, last_load

TEXT = "the quick brown fox " * 10


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    return str(cache_shapes.write(tmp_path_factory.mktemp("moe") / "moe.gguf", "moe"))


def planned_and_allocated(path, settings):
    engine = fireside.Engine(context=4096, **json.loads(settings))
    with runtime.reading_log() as log, fireside.load(path, engine=engine) as model:
        allocated = buffers.buffer_sizes(last_load(log), "model", "KV", "RS", "compute")
        return model._loaded.info.plan.use.gpus["Vulkan0"], allocated["Vulkan0"]


@pytest.mark.parametrize("settings", [{}, {"gpu_layers": 4}, {"n_cpu_moe": 5}])
def test_the_gpu_gets_what_was_planned(gpu, mixture, settings):
    planned, allocated = gpu.call(planned_and_allocated, mixture, json.dumps(settings))
    assert planned == pytest.approx(allocated, rel=0.02)


def needed(gpu, *arguments):
    return json.loads(gpu.command("plan", *arguments, "--json").stdout)["gpu_bytes"]["Vulkan0"]


def test_a_load_that_fails_is_planned_again_and_says_so(gpu, babbler):
    arguments = (babbler, "--context", "4096", "--batch-size", "32")
    gpu.limit_memory(int(0.9 * needed(gpu, *arguments)))
    run = ("run", *arguments, "hi", "--max-tokens", "2", "--json")
    done = gpu.command(*run)
    assert "less memory to give than it reported, so the model now runs with" in done.stderr
    assert json.loads(done.stdout)["gpu"]
    insisting = gpu.command(*run, "--gpu-layers", "-1")
    assert (insisting.returncode, "The GPU may be too small" in insisting.stderr) == (1, True)
    gpu.limit_memory(1000)
    done = gpu.command(*run)
    assert ("now runs on the CPU" in done.stderr, json.loads(done.stdout)["gpu"]) == (True, False)


def test_experts_give_way_first(gpu, mixture):
    """Mesa 22's lavapipe crashes on experts, so this model only replies with all of them in RAM."""
    arguments = (mixture, "--context", "512", "--batch-size", "32")
    gpu.limit_memory(int(0.8 * needed(gpu, *arguments)))
    assert "with the experts of" in gpu.command("run", *arguments, "hi", "--show-prompt").stderr
    done = gpu.command("run", *arguments, "hi", "--cpu-moe", "--max-tokens", "2", "--json")
    assert json.loads(done.stdout)["gpu"]


def test_a_context_beyond_the_drivers_largest_tensor_is_planned_for_the_cpu(gpu, mixture):
    done = gpu.command("plan", mixture, "--context", "600000", "--json")
    assert json.loads(done.stdout)["gpu_layers"] == 0


def outgrow_the_gpu(path):
    """Only as much is reported free as holds every layer beside 1,024 tokens."""
    allocator.FIRST_CELLS = allocator.SHORT_CHAT = planner.SHORT_CHAT = 1024
    engine = fireside.Engine(batch_size=256, cache=False, speculate="off")
    with fireside.load(path, engine=replace(engine, context=1024)) as small:
        room = planner.Planner.free_for(small._loaded.info.plan.use.gpus["Vulkan0"] + 50_000)
    real, held = allocator.free_memory, 0
    allocator.free_memory = lambda **it: real(**it).with_gpus(lambda _: room - held)
    with fireside.load(path, engine=engine) as model:
        loaded, layers, events = model._loaded, [], []
        for text in (TEXT, TEXT * 6, "hi"):
            events.append(list(model.stream(text, sampling=greedy(4))))
            held = sum(loaded.info.held.gpus.values())
            loaded.slots.compact()
            layers.append(loaded.context.weights.placement.gpu_layers)
    told = [each.text for each in events[1] if isinstance(each, fireside.Notice)]
    return events[1][-1].text, events[1][-1].reused_tokens, layers, told


def test_a_chat_that_outgrows_the_gpu_moves_layers_and_keeps_its_kv_cache(gpu, load, babbler):
    text, reused, layers, told = gpu.call(outgrow_the_gpu, str(babbler))
    assert text == load(babbler).reply(TEXT * 6, sampling=greedy(4)).text
    assert reused > len(TEXT)
    assert layers[0] == layers[2] > layers[1]
    assert told[0].startswith("The chat needs more room, so the model now runs")
