"""What the name of a GGUF file says: its shards, its quantization and whether it is a model."""

import re
from collections.abc import Collection, Mapping

# Q8_0 takes 34 bytes for 32 weights; safetensors take 64 or more.
CONVERTED_SHARE = 0.54
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_QUANTIZATION = re.compile(
    r"(?<![A-Z0-9])"
    r"(?:(?:I|P?T?)Q\d(?:_[A-Z0-9]{1,3}(?![A-Z0-9]))*|(?:MX|NV)FP4|BF16|FP?16|FP?32)(?![A-Z0-9])"
)
# As in llama.cpp, only a lower-case `mtp-` marks a head: `-MTP-` is also how whole models say that
# they include one.
_DRAFT_HEAD = re.compile(r"(?<![A-Za-z])(?:mtp[-_]|(?i:^mtp[-_.]|dflash|dspark|eagle-?3))")
_EMBEDDING_TABLE = re.compile(r"ple-", re.IGNORECASE)
# Words that the names of whole models and of their companion files both have.
_AMBIGUOUS = re.compile(r"(?<![a-z])(?:mtp|draft|assistant|imatrix)(?![a-z])", re.IGNORECASE)
_LARGEST_COMPANION_SHARE = 1 / 3
_COPY = re.compile(r"\(\d+\)$")  # A browser numbers a download whose name is taken.
# Words that say what kind of file it is, and not which model it is of.
_NOT_OF_THE_SUBJECT = {"MMPROJ", "PROJECTOR", "MODEL", "GGUF", "GGML", "HF", "UD", "I1", "IMATRIX"}
# The usual balance of size and quality first, then its nearest neighbours.
_PREFERRED = (
    *("Q4_K_M", "Q4_K_S", "Q4_K", "Q4_K_XL", "Q4_K_L", "Q5_K_M", "Q5_K_S", "IQ4_XS", "IQ4_NL"),
    *("Q4_0", "MXFP4", "Q6_K", "Q8_0", "Q5_0", "Q3_K_L", "Q3_K_M"),
)
_PREFERRED_BITS = (4, 5, 6, 8, 3, 16)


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


def subject(name: str) -> str:
    """Return what the names of all a model's quantizations and projectors have in common."""
    words = re.findall(r"[^\W_]+", _QUANTIZATION.sub("", _COPY.sub("", stem(name)).upper()))
    return "".join(word for word in words if word not in _NOT_OF_THE_SUBJECT)


def is_projector(name: str) -> bool:
    return "mmproj" in name.lower() and name.lower().endswith(".gguf")


def companion_kind(name: str) -> str:
    """Return what a file is, such as "a draft head", if its name shows that it is not a model."""
    base = stem(name)
    if "mmproj" in name.lower():
        return "a projector for image input"
    if _DRAFT_HEAD.search(base):
        return "a draft head"
    if _EMBEDDING_TABLE.match(base):
        return "a table of embeddings"
    if "imatrix" in base.lower() and not 0 < _bits(name) < 16:
        return "an importance matrix"
    return ""


def models_among(names: Collection[str]) -> list[str]:
    """Return the first file of each model, as far as names can tell."""
    ggufs = (name for name in names if name.lower().endswith(".gguf"))
    return sorted({shards(name)[0] for name in ggufs if not companion_kind(name)})


def models_of_repository(sizes: Mapping[str, int]) -> list[str]:
    """Like `models_among`, but a name that leaves doubt needs a size like the other models'."""

    def weights(name: str) -> float:
        bits = max(_bits(name) or 8, 3)  # The smallest quantizations take more than they state.
        return sum(sizes.get(shard, 0) for shard in shards(name)) / bits

    models = models_among(sizes)
    least = max(map(weights, models), default=0) * _LARGEST_COMPANION_SHARE
    return [name for name in models if not _AMBIGUOUS.search(name) or weights(name) >= least]


def choose(models: Collection[str], wanted: str) -> str | None:
    """Return the model that a tag, a file name or a folder names; with none, a sensible one."""
    if wanted.lower() not in ("", "latest"):
        by_file = [name for name in models if _is_file(name, wanted)]
        models = by_file or [name for name in models if _has_tag(name, wanted)]
    return min(models, key=_rank, default=None)


def _is_file(name: str, wanted: str) -> bool:
    folder, wanted_folder = (each.rpartition("/")[0].lower() for each in (name, wanted))
    return stem(name).lower() == stem(wanted).lower() and wanted_folder in ("", folder)


def _has_tag(name: str, tag: str) -> bool:
    # `m-BF16-Q4_K_M.gguf` was made from BF16, and is not the file that `:BF16` asks for.
    if _QUANTIZATION.fullmatch(tag.upper()):
        return quantization(name) == quantization(tag)
    return bool(re.search(rf"(?:^|[-_./]){re.escape(tag)}[-./]", name, re.IGNORECASE))


def _rank(name: str) -> tuple[object, ...]:
    kind, bits = quantization(name), _bits(name)
    return (
        bool(_AMBIGUOUS.search(name)),
        (*_PREFERRED, kind).index(kind),
        (*_PREFERRED_BITS, bits).index(bits),
        len(name),
    )


def _bits(name: str) -> int:
    """Return the bits to a weight that a file's name states, or 0."""
    stated = re.search(r"\d+", quantization(name))
    return int(stated[0]) if stated else 0
