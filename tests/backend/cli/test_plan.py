import json

import pytest

from fireside.native import buffers, runtime, weights
from tests import cache_shapes
from tests.helpers import last_load

MIB = 2**20


@pytest.fixture(scope="module")
def shape(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")

    def path(name):
        file = folder / f"{name}.gguf"
        return file if file.exists() else cache_shapes.write(file, name)

    return path


@pytest.fixture
def plan(cli):
    return lambda *arguments: json.loads(cli("plan", *arguments, "--json").out)


@pytest.mark.parametrize(
    ("name", "mib"), [("gemma4-26b", 490), ("latent", 423), ("qwen35-9b", 306)]
)
def test_the_kv_cache_is_the_engines_own_figure(plan, shape, name, mib):
    found = plan(shape(name), "--context", 8192, "--flash-attn", "off", "--batch-size", 64)
    assert round(found["kv_cache_bytes"] / MIB) == mib


@pytest.mark.parametrize("settings", [{}, {"cache_type": "q8_0", "batch_size": 300}])
@pytest.mark.parametrize("name", ["gemma4-26b", "latent", "qwen35-9b", "moe"])
def test_the_plan_is_what_the_engine_then_allocates(plan, shape, load_inner, name, settings):
    flags = [each for it in settings.items() for each in (f"--{it[0].replace('_', '-')}", it[1])]
    found = plan(shape(name), "--context", 3000, *flags)
    with runtime.reading_log() as whole:
        load_inner(shape(name), context=3000, **settings)
    log = last_load(whole)
    allocated = {
        "weights_bytes": buffers.buffer_sizes(log, "model").total(),
        "kv_cache_bytes": buffers.buffer_sizes(log, "KV", "RS").total(),
        "compute_bytes": buffers.buffer_sizes(log, "compute", "output").total(),
    }
    assert {key: found[key] for key in allocated} == pytest.approx(allocated, rel=0.02)


def test_more_memory_gives_a_longer_chat(plan, shape):
    contexts = [plan(shape("gemma4-26b"), "--ram", it)["context"] for it in ("1G", "2GB", "64g")]
    assert 4096 <= contexts[0] < contexts[1] < contexts[2] == cache_shapes.TRAINED_CONTEXT
    assert not plan(shape("gemma4-26b"), "--ram", "100M")["fits"]


def test_a_gpu_can_be_supposed(cli, plan, shape):
    def placed(*flags):
        found = plan(shape("moe"), "--ram", "8G", "--gpu-memory", *flags)
        return found["gpu_layers"], found["cpu_experts"]

    assert placed("8G") == (9, 0)
    assert placed("8G", "--cpu-moe") == (9, 8)
    assert placed("8G", "--n-cpu-moe", 3) == (9, 3)
    assert placed("8G", "--gpu-layers", 4) == (4, 0)
    assert placed("100M") == placed("0") == (0, 0)
    text = cli("plan", shape("moe"), "--gpu-memory", "8G", "--cpu-moe").out
    assert "It runs on the GPU, with the experts of 8 of its 8 layers in RAM." in text
    assert "on Automatic, it would run wholly on the GPU." in text


@pytest.mark.parametrize("size", ["lots", "8", "8X", "", "1e9", "9" * 400 + "G"])
def test_a_size_that_is_none_is_wrong_usage(cli, babbler, size):
    status, _, err = cli("plan", babbler, "--ram", size)
    assert (status, "give a size such as 8G or 500M" in err) == (2, True)


def test_no_weight_is_read(plan, babbler, monkeypatch):
    monkeypatch.setattr(weights, "_load", None)
    assert plan(babbler)["weights_bytes"] == pytest.approx(babbler.stat().st_size, rel=0.02)
