"""Finding a model's projector, and checking it against the model."""

import json
from pathlib import Path

import pytest

from fireside import Cancel, Engine, FiresideError
from fireside.engine.planning import Planning
from fireside.files.paths import data_folder, models_folder
from fireside.models import listing, projector
from fireside.models.inspect import inspect_model
from tests import foreign_stores as stores
from tests import tiny_models, tiny_vision
from tests.foreign_chats import save
from tests.helpers import rewrite_model


def write_projector(path, name="", **options):
    """Write one whose header has this name, whatever the file's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return tiny_vision.write_projector(path.with_name(f"mmproj-{name}.x"), **options).rename(path)


def planned(model, **engine):
    planning = Planning(inspect_model(model), Engine(**engine))
    planning.find_companions(Cancel(), lambda _: None)
    return planning


def found_for(model):
    """The list and a load must agree."""
    [listed] = [it for it in listing.scan(Cancel(), [model]) if it.path.samefile(model)]
    chosen = planned(model).projector
    assert listed.projector == (chosen and chosen.path)
    return listed.projector


def test_every_kind_fits_its_own_model(any_seeing_babbler):
    assert found_for(any_seeing_babbler) == tiny_vision.projector_of(any_seeing_babbler)


@pytest.mark.parametrize(
    ("model", "file", "name", "is_its_own"),
    [
        ("gemma-3-4b-it-Q4_K_M", "mmproj-gemma-3-4b-it-f16", "", True),
        ("Qwen2.5-VL-7B.i1-IQ4_XS", "Qwen2.5-VL-7B.mmproj-Q8_0", "", True),
        ("llava-v1.5-7b-Q4_K", "llava-v1.5-7b-mmproj-model-f16", "clip-vit", True),
        ("gemma-3-4b-it-UD-Q4_K_XL", "mmproj-F16", "Gemma 3 4B It", True),
        ("org_a-GGUF_a-qat-Q4_0", "org_a-GGUF_mmproj-model-f16", "", True),
        ("Qwen2.5-7B-Q4_K_M", "mmproj-Qwen2.5-VL-7B-f16", "", False),
        ("Qwen2.5-7B-Q4_K_M", "mmproj-F16", "Qwen2.5 VL 7B", False),
        ("Llama-3-8B-Q4_K_M", "mmproj-model-f16", "", False),
        ("org_b-GGUF_b-Q4_0", "org_a-GGUF_mmproj-model-f16", "", False),
    ],
)
@pytest.mark.parametrize("is_alone", [True, False])
def test_in_any_folder_the_names_must_agree(
    babbler, tmp_path, model, file, name, is_its_own, is_alone
):
    path = stores.put(babbler, tmp_path / "Downloads" / f"{model}.gguf")
    beside = write_projector(path.with_name(f"{file}.gguf"), name)
    if not is_alone:
        other = stores.put(babbler, path.with_name("other-Q8_0.gguf"))
        others = write_projector(path.with_name("mmproj-other-F16.gguf"), "Other")
        assert found_for(other) == others
    assert found_for(path) == (beside if is_its_own else None)
    assert planned(path).projector_problem == ""


@pytest.mark.parametrize(
    ("model", "file"),
    [
        ("Tuned-7B-GGUF/Tuned-7B-Q4_K_M", "Tuned-7B-GGUF/mmproj-Base-F16"),
        ("any/ggml-model-q4_k", "any/mmproj-model-f16"),
        ("llava/llava-v1.6-mistral-7b.Q4_K_M", "llava/mmproj-model-f16"),
        ("gemma3/gemma-3-27b-it-q4_0", "gemma3/mmproj-model-f16-27B"),
        ("Big/UD-Q4_K_XL/Big-UD-Q4_K_XL", "Big/mmproj-F16"),
    ],
)
def test_in_a_models_own_folder_any_name_will_do(babbler, tmp_path, model, file):
    path = stores.put(babbler, tmp_path / f"{model}.gguf")
    assert write_projector(tmp_path / f"{file}.gguf", "Base") == found_for(path)


def test_a_folder_named_for_a_family_does_not_make_a_siblings_projector_its_own(babbler, tmp_path):
    write_projector(tmp_path / "qwen/mmproj-Qwen2.5-VL-7B-f16.gguf")
    assert found_for(stores.put(babbler, tmp_path / "qwen/Qwen2.5-7B-Q4_K_M.gguf")) is None


def test_it_is_found_in_a_subfolder_for_projectors(babbler, tmp_path):
    model = stores.put(babbler, tmp_path / "a-7B-Q4_0.gguf")
    assert write_projector(tmp_path / "mmproj/mmproj-a-7B-F16.gguf") == found_for(model)
    assert found_for(stores.put(babbler, tmp_path / "b-7B-Q4_0.gguf")) is None


@pytest.mark.parametrize(
    ("model", "file", "name", "is_its_own"),
    [
        ("Llama-3-8B-Q4_K_M", "mmproj-Other-VL-8B-f16", "Merged", False),
        ("Llama-3-8B-Q4_K_M", "mmproj-Other-VL-8B-f16", "Checkpoint 500", False),
        ("favourite", "mmproj-F16", "Gemma 3 4B It", True),
        ("favourite", "mmproj-F16 (1)", "Gemma 3 4B It", True),
        ("favourite", "mmproj-google_gemma-3-4b-it-f16", "Gemma 3 4B It", True),
        ("gemma-3-4b-it-4.2bpw", "mmproj-eyes", "Gemma 3 4B It", True),
    ],
)
def test_a_name_in_both_headers_counts_unless_both_files_are_named_otherwise(
    babbler, tmp_path, model, file, name, is_its_own
):
    path = rewrite_model(babbler, tmp_path / f"{model}.gguf", {"general.name": name})
    beside = write_projector(tmp_path / f"{file}.gguf", name)
    assert found_for(path) == (beside if is_its_own else None)


def test_a_nameless_projector_goes_with_its_own_family(babbler, tmp_path):
    gemma = rewrite_model(babbler, tmp_path / "a.gguf", {"general.architecture": "gemma3"})
    rewrite_model(gemma, model := tmp_path / "b.gguf", {"gemma3.embedding_length": 64})
    nameless = write_projector(tmp_path / "mmproj-model-f16.gguf", kind="non_causal")
    assert found_for(model) == nameless
    assert found_for(stores.put(babbler, tmp_path / "llama.gguf")) is None


def test_a_link_leads_to_the_projector_beside_its_target(seeing_babbler, tmp_path):
    (link := tmp_path / "favourite.gguf").symlink_to(seeing_babbler)
    assert found_for(link) == tiny_vision.projector_of(seeing_babbler.resolve())


def test_of_several_precisions_f16_is_taken(babbler):
    model = stores.put(babbler, models_folder() / "org/repo/m-Q8_0.gguf")
    for kind in ("BF16", "F16", "F32", "Q8_0"):
        write_projector(model.with_name(f"mmproj-{kind}.gguf"))
    assert found_for(model).name == "mmproj-F16.gguf"


@pytest.mark.parametrize("put", [stores.hugging_face, stores.lm_studio, stores.jan])
@pytest.mark.parametrize(
    "place",
    [
        lambda: models_folder() / "org/repo",
        lambda: Path.home() / ".cache/huggingface/hub/models--org--repo/snapshots" / ("c" * 40),
        lambda: stores.jan_folder() / "llamacpp/models/org/repo",
    ],
)
def test_it_is_found_in_any_apps_copy_of_the_repository(babbler, put, place):
    model = put(babbler)
    assert found_for(model) is None
    assert write_projector(place() / "mmproj-Q8_0.gguf", "Base") == found_for(model)


def test_ollama_has_it_as_a_layer(babbler):
    model = stores.ollama(babbler)
    layer = write_projector(model.with_name("sha256-cd34"), "clip-vit")
    assert found_for(model) is None
    manifest = model.parents[1] / "manifests/registry.ollama.ai/library/tiny/latest"
    added = {"mediaType": "application/vnd.ollama.image.projector", "digest": "sha256:cd34"}
    save(manifest, {"layers": [*json.loads(manifest.read_text())["layers"], added]})
    assert found_for(model) == layer


def test_jan_notes_where_it_is(babbler, tmp_path):
    model, noted = stores.jan_elsewhere(babbler), write_projector(tmp_path / "eyes.gguf", "Base")
    config = stores.jan_folder() / "llamacpp/models/linked/model.yml"
    config.write_text(f"model_path: {model}\nmmproj_path: {noted}\n", "utf-8")
    assert found_for(model) == noted


@pytest.mark.parametrize("prefix", ["org_a-GGUF_", "models--org--a/snapshots/c/"])
def test_llama_cpps_cache_is_listed(babbler, tmp_path, monkeypatch, prefix):
    monkeypatch.setenv("LLAMA_CACHE", str(tmp_path))
    model = stores.put(babbler, tmp_path / f"{prefix}a-Q8_0.gguf")
    beside = write_projector(tmp_path / f"{prefix}mmproj-F16.gguf")
    listed = [(it.path, it.source, it.projector) for it in listing.scan(Cancel())]
    assert listed == [(model, "llama.cpp", beside)]


def test_the_list_reads_headers_only_when_a_projector_has_changed(babbler, monkeypatch):
    model = stores.put(babbler, models_folder() / "org/repo/m.gguf")
    assert found_for(model) is None
    before = json.loads((data_folder() / "models.json").read_text())["files"][0]
    beside = write_projector(model.with_name("mmproj.gguf"))
    assert found_for(model) == beside
    # The first release drops an entry with any other fields.
    assert json.loads((data_folder() / "models.json").read_text())["files"][0].keys() == set(before)
    with monkeypatch.context() as patch:
        patch.setattr(projector, "choose_projector", None)
        assert listing.scan(Cancel())[0].projector == beside
    beside.unlink()
    assert found_for(model) is None


def cut_off(path):
    path.write_bytes(write_projector(path).read_bytes()[:-100])


def for_sound(path):
    changes = {"clip.has_vision_encoder": False}
    rewrite_model(write_projector(path.with_name("x")), path, changes)


BAD = [
    (cut_off, "mmproj-m.gguf is cut off"),
    (lambda it: it.write_text("<html>"), "is a web page"),
    (lambda it: write_projector(it, width=96), "its output is 96 wide, and .* takes 64"),
    (lambda it: write_projector(it, kind="deepstack"), "it feeds 1 deepstack layer, and .* has 0"),
]


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        *BAD,
        (lambda _: None, "There is no file at"),
        (for_sound, "without a vision encoder"),
        (lambda it: tiny_models.write_random(it, "attention"), "is not a projector"),
    ],
)
def test_a_wrong_mmproj_is_refused_with_its_cause(babbler, tmp_path, write, cause):
    write(path := tmp_path / "mmproj-m.gguf")
    with pytest.raises(FiresideError, match=cause):
        planned(babbler, mmproj=path)


def test_an_older_projector_that_misstates_its_width_is_taken(babbler, tmp_path):
    """LLaVA's have CLIP's own `projection_dim`, which llama.cpp ignores."""
    changes = {"clip.vision.projection_dim": 768}
    path = rewrite_model(write_projector(tmp_path / "x"), tmp_path / "eyes.gguf", changes)
    assert planned(babbler, mmproj=path).projector.path == path
