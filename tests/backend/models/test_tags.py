import gguf
import numpy as np
import pytest

import fireside
from fireside import Cancel, FiresideError
from fireside.files.paths import models_folder
from fireside.models import listing
from fireside.models.source import parse_source
from tests.helpers import rewrite_model

COMPANIONS = (
    *(f"{kind}-m-Q4_K_M" for kind in ("mtp", "dflash", "eagle3", "dspark", "mmproj", "ple")),
    *(f"m-{kind}-Q4_K_M" for kind in ("mtp", "DFlash2", "Eagle3", "DSpark", "mmproj")),
    *("MTP/MTP-m-Q4_K_M", "m.imatrix", "imatrix_m", "m-BF16-imatrix"),
)
LAYOUT = (
    *("m-Q4_K_M", "m-UD-Q4_K_M", "m-UD-Q4_K_XL", "m.i1-IQ2_M", "m-MXFP4_MOE", "m-NVFP4"),
    *("m-BF16-Q5_K_M", "m-f16", "m-Q8_0", "m-MTP-Q8_0", "m-Q3_K_S-imatrix", "v2/m-Q8_0"),
    *("UD-Q6_K_XL/m-UD-Q6_K_XL-00001-of-00002", "UD-Q6_K_XL/m-UD-Q6_K_XL-00002-of-00002"),
    *("compact/model", "m+ v1"),
)


def offer(hub, *names, size=100):
    hub.repositories.setdefault("a/b", {}).update({f"{it}.gguf": bytes(size) for it in names})


def fetched(hub):
    return [name.removesuffix(".gguf") for name, _ in hub.transfers]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("a/b:latest", "m-Q4_K_M"),
        ("a/b:Q4_K_M", "m-Q4_K_M"),
        ("a/b:UD-Q4_K_M", "m-UD-Q4_K_M"),
        ("hf.co/a/b:UD-Q4_K_XL", "m-UD-Q4_K_XL"),
        ("hf://a/b:ud-q4_k_xl", "m-UD-Q4_K_XL"),
        ("a/b:Q4_K_XL", "m-UD-Q4_K_XL"),
        ("a/b:i1-IQ2_M", "m.i1-IQ2_M"),
        ("a/b:MXFP4_MOE", "m-MXFP4_MOE"),
        ("a/b:nvfp4", "m-NVFP4"),
        ("a/b:FP16", "m-f16"),
        ("a/b:Q8_0", "m-Q8_0"),
        ("a/b:MTP-Q8_0", "m-MTP-Q8_0"),
        ("a/b:Q3_K_S", "m-Q3_K_S-imatrix"),
        ("a/b:M-q8_0.GGUF", "m-Q8_0"),
        ("a/b:v2/m-Q8_0.gguf", "v2/m-Q8_0"),
        ("a/b:compact", "compact/model"),
        ("https://huggingface.co/a/b/tree/main/v2", "v2/m-Q8_0"),
        ("https://huggingface.co/a/b?show_file_info=v2%2Fm-Q8_0.gguf", "v2/m-Q8_0"),
        ("https://huggingface.co/a/b/blob/main/m%2B%20v1.gguf", "m+ v1"),
    ],
)
def test_a_tag_from_a_model_card_takes_its_file(hub, source, name):
    offer(hub, *LAYOUT, *COMPANIONS)
    fireside.pull(source)
    assert fetched(hub) in ([name], [name, "mmproj-m-Q4_K_M"])
    assert parse_source(str(parse_source(source))) == parse_source(source)


@pytest.mark.parametrize("tag", ["UD-Q6_K_XL", "m-UD-Q6_K_XL-00002-of-00002.gguf"])
def test_a_tag_takes_every_shard_in_its_folder(hub, tag):
    offer(hub, *LAYOUT)
    assert fireside.pull(f"a/b:{tag}").name.endswith("00001-of-00002.gguf")
    assert fetched(hub) == [each for each in LAYOUT if "Q6_K_XL" in each]


@pytest.mark.parametrize("tag", ["BF16", "Q4_K", "UD-Q4_K", "UD-Q8_0", "v3/m-Q8_0.gguf"])
def test_a_tag_never_takes_a_file_that_only_resembles_it(hub, tag):
    offer(hub, *LAYOUT)
    with pytest.raises(FiresideError, match=f"has no {tag}. It has: .*Q4_K_XL"):
        fireside.pull(f"a/b:{tag}")


def test_a_tag_that_is_here_needs_no_network(hub, babbler):
    hub.repositories["a/b"] = {f"{it}.gguf": babbler.read_bytes() for it in LAYOUT[:3]}
    paths = [fireside.pull(f"a/b:{tag}") for tag in ("Q4_K_M", "UD-Q4_K_M")]
    hub.requests.clear()
    assert [fireside.pull(f"a/b:{tag}") for tag in ("q4_k_m", "ud-q4_k_m")] == paths
    assert (len(set(paths)), hub.requests) == (2, [])


def test_with_no_tag_an_unusual_quantization_comes_before_full_precision(hub):
    offer(hub, "m-BF16", "m-UD-IQ1_S", "m-UD-Q5_K_XL", *COMPANIONS)
    assert fireside.pull("a/b").name == "m-UD-Q5_K_XL.gguf"


@pytest.mark.parametrize("companion", COMPANIONS)
def test_a_companion_file_is_refused_even_by_name(hub, companion):
    offer(hub, companion)
    with pytest.raises(FiresideError, match=r"holds no model.*cannot chat alone"):
        fireside.pull("a/b")
    offer(hub, "m-Q8_0")
    with pytest.raises(FiresideError, match=r"cannot chat alone\. It has: Q8_0\."):
        fireside.pull(f"a/b:{companion}.gguf")
    assert hub.transfers == []


@pytest.mark.parametrize("name", ["m-MTP-Q4_K_M", "m-Q4_K_M-mtp", "m-draft-Q4_K_M"])
def test_size_tells_a_head_from_a_model_that_includes_one(hub, name):
    offer(hub, "m-Q8_0", size=2000)
    offer(hub, name, size=100)
    with pytest.raises(FiresideError, match="too small to be the model"):
        fireside.pull("a/b:Q4_K_M")
    offer(hub, name, size=1100)
    assert fireside.pull("a/b:Q4_K_M").stem == name


def test_no_companion_is_listed_whether_its_name_or_its_header_shows_it(babbler):
    folder = models_folder() / "a" / "b"
    (folder / "MTP").mkdir(parents=True)
    for name in COMPANIONS:
        (folder / f"{name}.gguf").write_bytes(babbler.read_bytes())
    rewrite_model(babbler, folder / "m-MTP-Q8_0.gguf", {"llama.nextn_predict_layers": 1})
    rewrite_model(babbler, folder / "fast.gguf", {"general.architecture": "dflash"})
    head = gguf.GGUFWriter(folder / "m-MTP-F16.gguf", "qwen35")
    head.add_nextn_predict_layers(1)
    head.add_tensor("blk.40.nextn.eh_proj.weight", np.zeros((8, 8), np.float32))
    head.write_header_to_file()
    head.write_kv_data_to_file()
    head.write_tensors_to_file()
    head.close()
    assert [each.name for each in listing.scan(Cancel())] == ["m-MTP-Q8_0"]
    with pytest.raises(FiresideError, match="is a draft head, not a chat model"):
        fireside.load(folder / "m-MTP-F16.gguf")
