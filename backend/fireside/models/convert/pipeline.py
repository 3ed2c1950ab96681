"""What sentence-transformers does around a model: its prefixes, length limit and pooling."""

import json
from pathlib import Path
from typing import Any

import gguf

from fireside.models.convert import UnsupportedError
from fireside.models.prefixes import PREFIX_KEYS

_MODULES, _POOLING = "modules.json", "1_Pooling/config.json"
_LIMITS, _PROMPTS = "sentence_bert_config.json", "config_sentence_transformers.json"
PIPELINE_FILES = (_MODULES, _POOLING, _LIMITS, _PROMPTS)
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")
# Older files have a switch for each kind of pooling, and newer ones name it.
_POOLING_TYPES = {
    **dict.fromkeys(("mean_tokens", "mean"), gguf.PoolingType.MEAN),
    **dict.fromkeys(("cls_token", "cls"), gguf.PoolingType.CLS),
    "lasttoken": gguf.PoolingType.LAST,
}


class Pipeline:
    """The steps that turn a text into one vector, checked for any that are not supported."""

    def __init__(self, folder: Path) -> None:
        if not (folder / _POOLING).exists():
            raise UnsupportedError(f"it is no embedding model, since it has no {_POOLING}")
        for module in _read(folder / _MODULES):
            if (kind := module["type"].rpartition(".")[2]) not in _KNOWN_MODULES:
                raise UnsupportedError(f"it passes its vectors through a {kind} module")
        limits = _read(folder / _LIMITS)
        tokenizer_limit = _read(folder / "tokenizer_config.json").get("model_max_length")
        self.most_tokens = int(limits.get("max_seq_length") or tokenizer_limit or 0)
        """0 where the model's positions are the only limit."""
        self.lowercases = bool(limits.get("do_lower_case"))
        self._pooling = _pooling(_read(folder / _POOLING))
        self._prefixes = _prefixes(_read(folder / _PROMPTS))

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_pooling_type(self._pooling)
        for key, prefix in self._prefixes.items():
            writer.add_string(key, prefix)


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _pooling(config: dict[str, Any]) -> gguf.PoolingType:
    if not config.get("include_prompt", True):
        raise UnsupportedError("it leaves its prefix out of the pooling")
    switched_on = (key for key, is_on in config.items() if is_on and "pooling_mode_" in key)
    modes = " and ".join(key.removeprefix("pooling_mode_") for key in switched_on)
    if (mode := str(config.get("pooling_mode") or modes)) not in _POOLING_TYPES:
        raise UnsupportedError(f"its pooling is {mode or 'not stated'}")
    return _POOLING_TYPES[mode]


def _prefixes(config: dict[str, Any]) -> dict[str, str]:
    prompts = config.get("prompts") or {}
    by_kind = {
        "query": prompts.get("query"),
        "passage": prompts.get("document") or prompts.get("passage") or prompts.get("corpus"),
        None: prompts.get(config.get("default_prompt_name")),
    }
    return {key: str(by_kind[kind]) for kind, key in PREFIX_KEYS.items() if by_kind[kind]}
