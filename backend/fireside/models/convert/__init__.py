"""Converting a Llama model from safetensors to GGUF, without PyTorch."""


class UnsupportedError(Exception):
    """Names something about a model that the converter cannot get right."""
