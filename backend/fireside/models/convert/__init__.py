"""Converting Llama, SmolVLM and BERT models from safetensors to GGUF, without PyTorch."""

from typing import Any


class UnsupportedError(Exception):
    """The model has a feature that the converter would get wrong. The message names it."""


def refuse_variants(config: dict[str, Any], required: dict[str, Any]) -> None:
    """Refuse a quantized checkpoint, and one whose setting differs from the `required` value."""
    if quantized := config.get("quantization_config"):
        raise UnsupportedError(f"it is already quantized, by {quantized.get('quant_method')}")
    for key, usual in required.items():
        if config.get(key, usual) != usual:
            raise UnsupportedError(f"its {key} is {config[key]}")
