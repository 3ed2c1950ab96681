"""A server that the user has added, and what its kind understands."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from fireside.files import keys
from fireside.values.errors import InputError, RemoteError
from fireside.values.options import declared
from fireside.values.sampling import Sampling


def _alike(*names: str) -> dict[str, str]:
    return {name: name for name in names}


@dataclass(frozen=True)
class Dialect:
    title: str
    options: Mapping[str, str]
    """The server's name for each of our sampling options that it has."""
    without_reasoning: Mapping[str, Any] = field(default_factory=dict)
    """What turns reasoning off, if anything does."""


_STANDARD = _alike(
    "temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty"
)
_COMMON = _STANDARD | _alike("top_k", "min_p")
_LLAMA_CPP = _alike(
    *("repeat_penalty", "repeat_last_n", "dry_multiplier", "dry_base", "dry_allowed_length"),
    *("top_n_sigma", "xtc_probability", "xtc_threshold", "dynatemp_range", "mirostat"),
) | {
    "typical": "typical_p",
    "dynatemp_exp": "dynatemp_exponent",
    "mirostat_ent": "mirostat_tau",
    "mirostat_lr": "mirostat_eta",
}
_BY_TEMPLATE = {"chat_template_kwargs": {"enable_thinking": False}}
GENERIC = Dialect("OpenAI-compatible", _STANDARD)
# By what a server gives as `owned_by` in its list of models.
DIALECTS = {
    "llamacpp": Dialect("llama-server", _COMMON | _LLAMA_CPP, _BY_TEMPLATE),
    "vllm": Dialect("vLLM", _COMMON | {"repeat_penalty": "repetition_penalty"}, _BY_TEMPLATE),
    "library": Dialect("Ollama", _STANDARD, {"reasoning_effort": "none"}),
    "openai": Dialect("OpenAI", _STANDARD | {"max_tokens": "max_completion_tokens"}),
    "fireside": Dialect(
        "Fireside", _alike(*declared(Sampling).keys() - {"logit_bias"}), _BY_TEMPLATE
    ),
}


@dataclass(frozen=True)
class Service:
    """This is stored as it is, so it holds no key."""

    address: str
    key_variable: str = ""
    kind: str = ""
    models: tuple[str, ...] = ()

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc

    @property
    def dialect(self) -> Dialect:
        return DIALECTS.get(self.kind, GENERIC)

    def key(self) -> str:
        if self.key_variable and not os.environ.get(self.key_variable):
            raise RemoteError(f"{self.key_variable} is not set in Fireside's environment.")
        return (
            keys.checked(os.environ[self.key_variable])
            if self.key_variable
            else keys.get(self.address)
        )


@dataclass(frozen=True)
class RemoteModel:
    service: Service
    name: str

    @property
    def title(self) -> str:
        """llama-server names a model by its file's whole path."""
        return PureWindowsPath(self.name).stem if self.name.endswith(".gguf") else self.name


def base_address(typed: str) -> str:
    """Return the API's root for what people paste: a host, the root, or one of its routes."""
    typed = typed.strip()
    try:
        parts = urlsplit(typed if "://" in typed else f"//{typed}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        host = ""
    if not host or parts.scheme not in ("", "http", "https") or re.search(r"\s", typed):
        raise InputError("Give the server's address, as in http://192.168.1.20:8080.")
    if "@" in parts.netloc or parts.query:
        raise InputError("The address is saved, so it must hold no key, password or query.")
    is_public = port in (None, 443) and re.search(r"\.(?!local$|lan$)[a-z]+$", host)
    path = re.sub(r"/((chat/)?completions|models)$", "", parts.path.rstrip("/"))
    return f"{parts.scheme or ('https' if is_public else 'http')}://{parts.netloc}{path or '/v1'}"
