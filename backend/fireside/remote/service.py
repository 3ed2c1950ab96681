"""A remote server that the user has added, and which options each kind of server accepts."""

import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import PureWindowsPath
from typing import Any, Literal
from urllib.parse import urlsplit

from fireside.files import keys
from fireside.values.errors import InputError, RemoteError
from fireside.values.format import Kind
from fireside.values.options import declared
from fireside.values.reasoning import EFFORTS, ReasoningSupport
from fireside.values.sampling import Sampling

Continuation = Literal["answer", "reasoning", "format"]
"""What a reply may have been cut in."""


def _same_names(*names: str) -> dict[str, str]:
    return {name: name for name in names}


@dataclass(frozen=True)
class Dialect:
    """How one kind of server, such as vLLM, names the options of a request."""

    title: str
    options: Mapping[str, str]
    """The server's name for each of our sampling options that it has."""
    without_reasoning: Mapping[str, Any] = field(default_factory=dict)
    """The fields of a request that turn reasoning off, if the server has any."""
    budget: str = ""
    """The field that limits the tokens of reasoning, if the server has one."""
    _: KW_ONLY
    thought: str = ""
    """The field in which a message's reasoning is sent back, if the server has one."""
    formats: Mapping[Kind, str] = field(default_factory=dict)
    """Those besides JSON. Each is a key of `structured_outputs`, or empty for GBNF in `grammar`."""
    continues: tuple[Continuation, ...] = ()
    has_tools_in_formats: bool = False
    """Whether a reply that is held to a format may call tools instead."""
    has_images_in_results: bool = False

    @property
    def reasoning(self) -> ReasoningSupport:
        """What the server takes. Whether its model heeds an effort cannot be told from here."""
        efforts = {each: each for each in EFFORTS}
        return ReasoningSupport(bool(self.without_reasoning), efforts, bool(self.budget))


_STANDARD = _same_names(
    "temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty"
)
_COMMON = _STANDARD | _same_names("top_k", "min_p")
_LLAMA_CPP = _same_names(
    *("repeat_penalty", "repeat_last_n", "dry_multiplier", "dry_base", "dry_allowed_length"),
    *("top_n_sigma", "xtc_probability", "xtc_threshold", "dynatemp_range", "mirostat"),
) | {
    "typical": "typical_p",
    "dynatemp_exp": "dynatemp_exponent",
    "mirostat_ent": "mirostat_tau",
    "mirostat_lr": "mirostat_eta",
}
_BY_TEMPLATE = {"chat_template_kwargs": {"enable_thinking": False}}
_BUDGET = "thinking_budget_tokens"  # Older llama-servers know no other name.
_STRUCTURED: dict[Kind, str] = {"regex": "regex", "choice": "choice", "gbnf": "grammar"}
GENERIC = Dialect("OpenAI-compatible", _STANDARD, has_tools_in_formats=True)
# Keyed by what a server gives as `owned_by` in its list of models.
DIALECTS = {
    "llamacpp": Dialect(
        "llama-server",
        _COMMON | _LLAMA_CPP,
        _BY_TEMPLATE,
        _BUDGET,
        thought="reasoning_content",
        formats={"choice": "", "gbnf": ""},  # Lark needs a special build, and aborts some others.
        continues=("answer", "reasoning"),
        has_images_in_results=True,
    ),
    "vllm": Dialect(
        "vLLM",
        _COMMON | {"repeat_penalty": "repetition_penalty"},
        _BY_TEMPLATE,
        thought="reasoning",
        formats=_STRUCTURED | {"lark": "grammar"},
        continues=("answer",),
    ),
    "library": Dialect("Ollama", _STANDARD, {"reasoning_effort": "none"}, thought="reasoning"),
    "openai": Dialect(
        "OpenAI", _STANDARD | {"max_tokens": "max_completion_tokens"}, has_tools_in_formats=True
    ),
    "fireside": Dialect(
        "Fireside",
        _same_names(*declared(Sampling).keys() - {"logit_bias"}),
        _BY_TEMPLATE,
        _BUDGET,
        thought="reasoning_content",
        formats=_STRUCTURED | {"lark": "lark"},
        continues=("answer", "reasoning", "format"),
        has_tools_in_formats=True,
        has_images_in_results=True,
    ),
}


@dataclass(frozen=True)
class Service:
    """A remote server and its models. It is stored in the settings, so it never holds the key."""

    address: str
    key_variable: str = ""
    kind: str = ""
    models: tuple[str, ...] = ()
    contexts: tuple[int, ...] = ()
    """Each model's context in tokens, or 0 where the server does not say."""
    vision: tuple[bool | None, ...] = ()
    """Whether each model can see, or `None` where the server does not say."""

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc

    @property
    def dialect(self) -> Dialect:
        return DIALECTS.get(self.kind, GENERIC)

    def key(self) -> str:
        """Return the API key, from the environment variable if one is named, or the keyring."""
        if self.key_variable and not os.environ.get(self.key_variable):
            raise RemoteError(f"{self.key_variable} is not set in Fireside's environment.")
        return (
            keys.checked(os.environ[self.key_variable])
            if self.key_variable
            else keys.get(self.address)
        )


@dataclass(frozen=True)
class RemoteModel:
    """One model of a remote server."""

    service: Service
    name: str

    @property
    def context(self) -> int:
        """How many tokens it can see, which is a guess unless the server has said."""
        stated = dict(zip(self.service.models, self.service.contexts, strict=False))
        return stated.get(self.name) or (128_000 if self.service.kind == "openai" else 32_768)

    @property
    def can_see(self) -> bool | None:
        """Whether it takes pictures. `None` means that only trying can tell."""
        return dict(zip(self.service.models, self.service.vision, strict=False)).get(self.name)

    @property
    def title(self) -> str:
        """The name to show. llama-server gives a file's whole path, which is shortened."""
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
