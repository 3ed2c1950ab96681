"""A model, put where each app puts it. Each function returns the path that should be listed."""

import hashlib
import shutil
from pathlib import Path

import platformdirs

from tests.foreign_chats import save


def put(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(model, path))


def _write(path, text, encoding="utf-8", newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding, newline=newline)


def hugging_face(model, name="tiny-Q8_0.gguf", **_how):
    repository = Path.home() / ".cache/huggingface/hub/models--org--repo"
    blob = put(model, repository / "blobs" / hashlib.sha256(model.read_bytes()).hexdigest())
    for commit in "ba":
        link = repository / "snapshots" / (commit * 40) / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(blob)
    return link


def lm_studio(model, **how):
    moved = Path.home() / "Größere Platte"
    _write(Path.home() / ".lmstudio-home-pointer", f"{moved}\n", **how)
    put(model, moved / "models/org/repo/mmproj-F16.gguf")
    return put(model, moved / "models/org/repo/tiny-Q8_0.gguf")


def ollama(model, place="registry.ollama.ai/library/tiny/latest", **how):
    store = Path.home() / ".ollama/models"
    _write(store / "blobs/sha256-11", "\n   MIT License\n\nCopyright", **how)
    kinds = {"template": "22", "model": "ab12", "license": "11"}.items()
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"}
        for kind, digest in kinds
    ]
    save(store / "manifests" / place, {"layers": layers}, **how)
    save(store / "manifests/registry.ollama.ai/library/cloud/latest", {"layers": None}, **how)
    return put(model, store / "blobs/sha256-ab12")


def gpt4all(model, **_how):
    folder = platformdirs.user_data_path() / "nomic.ai/GPT4All"
    put(model, folder / "incomplete-other.gguf")
    return put(model, folder / "tiny-Q8_0.gguf")


def jan_folder():
    return platformdirs.user_data_path(roaming=True) / "Jan/data"


def jan(model, **_how):
    return put(model, jan_folder() / "llamacpp/models/org/repo/model.gguf")


def jan_elsewhere(model, **how):
    path = put(model, Path.home() / "Modèles" / "x.gguf")
    _write(
        jan_folder() / "llamacpp/models/linked/model.yml", f"name: x\nmodel_path: {path}\n", **how
    )
    _write(jan_folder() / "llamacpp/models/broken/model.yml", "{", **how)
    return path
