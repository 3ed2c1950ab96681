"""Converting a Llama model from safetensors to GGUF, without PyTorch."""


class UnsupportedError(Exception):
    """The model has a feature that the converter would get wrong. The message names it."""
