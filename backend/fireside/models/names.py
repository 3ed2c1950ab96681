"""What the name of a GGUF file says: its shards and its quantization."""

import re
from collections.abc import Collection

# Q8_0 takes 34 bytes for 32 weights; safetensors take 64 or more.
CONVERTED_SHARE = 0.54
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_QUANTIZATION = re.compile(
    r"(?<![A-Z0-9])(?:[IT]?Q\d(?:_[A-Z0-9]{1,3}(?![A-Z0-9]))*|MXFP4|BF16|FP?16|FP?32)(?![A-Z0-9])"
)
_NOT_A_MODEL = re.compile(r"mmproj|imatrix\.gguf$", re.IGNORECASE)
# The usual balance of size and quality first, then its nearest neighbours.
_PREFERRED = (
    *("Q4_K_M", "Q4_K_S", "Q4_K", "Q5_K_M", "Q5_K_S", "IQ4_XS", "Q4_0", "MXFP4"),
    *("Q6_K", "Q8_0", "Q5_0", "Q3_K_L", "Q3_K_M", "F16", "BF16"),
)


def shards(name: str) -> list[str]:
    """Return the names of all the files of the model that `name` is part of, in order."""
    match = _SHARD.search(name)
    count = int(match[2]) if match else 0
    return [_SHARD.sub(f"-{n:05}-of-{count:05}", name) for n in range(1, count + 1)] or [name]


def stem(name: str) -> str:
    """Return a file's name without its folder, shard number and `.gguf`."""
    return re.sub(r"(?i)\.gguf$", "", _SHARD.sub("", name.rpartition("/")[2]))


def quantization(name: str) -> str:
    """Return the quantization in a file's name, such as `Q4_K_M`, or an empty string."""
    found = _QUANTIZATION.findall(_SHARD.sub("", name).upper())
    return found[-1].replace("FP16", "F16").replace("FP32", "F32") if found else ""


def models_among(names: Collection[str]) -> list[str]:
    """Return the first file of each chat model."""
    ggufs = (name for name in names if name.lower().endswith(".gguf"))
    return sorted({shards(name)[0] for name in ggufs if not _NOT_A_MODEL.search(name)})


def choose(models: Collection[str], wanted: str) -> str | None:
    """Return the model with the wanted quantization or file name; with none, a sensible one."""
    if "/" in wanted:
        models = [name for name in models if name == shards(wanted)[0]]
    elif wanted:
        models = [
            name
            for name in models
            if quantization(name) == wanted.upper() or stem(name).lower() == stem(wanted).lower()
        ]

    def rank(name: str) -> tuple[int, int]:
        return (*_PREFERRED, quantization(name)).index(quantization(name)), len(name)

    return min(models, key=rank, default=None)
