import subprocess
import sys

import gguf
import numpy as np
import pytest

from fireside import FiresideError
from tests.helpers import greedy, rewrite_model

LONG = "the quick brown fox " * 20


@pytest.fixture
def adapter(tmp_path):
    """A LoRA adapter for the first feed-forward layer, and the change that it stands for."""
    rng = np.random.default_rng(0)
    down, up = (
        rng.normal(size=(4, 128)).astype(np.float32) / 8,
        rng.normal(size=(64, 4)).astype(np.float32),
    )
    up[:32] = 0  # The babbler's reserved channels.
    writer = gguf.GGUFWriter(tmp_path / "adapter.gguf", "llama")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_tensor("blk.0.ffn_down.weight.lora_a", down)
    writer.add_tensor("blk.0.ffn_down.weight.lora_b", up)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return tmp_path / "adapter.gguf", up @ down


def test_an_adapter_acts_as_its_scaled_change_to_the_weights(load, babbler, adapter, tmp_path):
    def merge(name, data):
        return data + 0.5 * change if name == "blk.0.ffn_down.weight" else data

    path, change = adapter
    with load(babbler) as plain:
        without = plain.reply(LONG, sampling=greedy())
    adapted = load(babbler, lora=[(path, 0.5)]).reply(LONG, sampling=greedy())
    merged = load(rewrite_model(babbler, tmp_path / "m.gguf", change_tensor=merge)).reply(
        LONG, sampling=greedy()
    )
    assert adapted.text == merged.text != without.text
    assert adapted.reused_tokens == 0


def test_a_wrong_adapter_is_named(load, babblers, adapter):
    with pytest.raises(FiresideError, match=r"hybrid\.gguf is not a LoRA adapter"):
        load(babblers["attention"], lora=[babblers["hybrid"]])
    with pytest.raises(FiresideError, match=r"adapter\.gguf cannot be used: .*arch"):
        load(babblers["hybrid"], lora=[adapter[0]])


@pytest.mark.parametrize("flash_attn", ["auto", "on", "off"])
@pytest.mark.parametrize("cache_type", ["f16", "bf16", "f32", "q8_0", "q4_0"])
def test_each_cache_setting_gets_through_a_shift(load, babbler, flash_attn, cache_type):
    model = load(babbler, context=64, flash_attn=flash_attn, cache_type=cache_type)
    assert len(model.reply("hi", sampling=greedy(150)).text) == 150


def test_the_priority_can_be_lowered(babbler):
    script = (
        "import sys, psutil, fireside; before = psutil.Process().nice(); "
        "fireside.load(sys.argv[1], engine=fireside.Engine(low_priority=True)); "
        "print(psutil.Process().nice() > before)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, babbler], text=True) == "True\n"
