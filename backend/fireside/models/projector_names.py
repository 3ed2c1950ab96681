"""Which of a repository's projectors belongs to a model, as far as their names can tell."""

from collections.abc import Collection
from pathlib import PurePosixPath

from fireside.models import names

# F32 is no better than F16, and few CPUs are quick at BF16.
_PREFERRED = ("F16", "Q8_0", "BF16", "F32")


def rank_of_type(name: str) -> int:
    """Order the files of one projector, the best choice first."""
    kind = names.quantization(name.rpartition("/")[2])
    return (*_PREFERRED, kind).index(kind)


def projector_for(model: str, models: Collection[str], files: Collection[str]) -> str | None:
    """Choose among `files` the projector of `model`, which is one of the repository's `models`."""
    subject, others = names.subject(model), set(map(names.subject, models))
    offered = [name for name in files if names.is_projector(name)]
    in_reach = [name for name in offered if _is_above(name, model) or _is_apart(name, models)]

    def named(subject: str, among: list[str]) -> list[str]:
        return [name for name in among if names.subject(name) == subject]

    subjects = set(map(names.subject, in_reach)) - others - {""}
    # `mmproj-m` serves `m-uncensored` too, and a fine-tune often comes with its original's.
    stems = (each for each in map(names.subject, in_reach) if each and subject.startswith(each))
    strangers = [each for each in subjects if not any(it.startswith(each) for it in others)]
    matches = (
        named(subject, in_reach)
        or (named(subject, offered) if subject else [])
        or named(max(stems, key=len, default=""), in_reach)
        or (named(strangers[0], in_reach) if len(strangers) == 1 else [])
    )
    return min(
        matches,
        key=lambda it: (not _is_above(it, model), -it.count("/"), rank_of_type(it), len(it)),
        default=None,
    )


def place_of(projector: str, model: str) -> str:
    """Return where to save a projector so that it is found: at the top, or beside the model."""
    is_at_the_top = "/" not in projector
    name = PurePosixPath(projector).name
    name = name if names.is_projector(name) else f"mmproj-{name}"  # Only its folder said so.
    return name if is_at_the_top else str(PurePosixPath(model).with_name(name))


def _is_above(projector: str, model: str) -> bool:
    return PurePosixPath(model).is_relative_to(PurePosixPath(projector).parent)


def _is_apart(projector: str, models: Collection[str]) -> bool:
    """Return whether it is in a folder without models, such as `mmproj/`."""
    return not any(_is_above(projector, each) for each in models)
