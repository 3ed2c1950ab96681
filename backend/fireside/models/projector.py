"""The projector, a second file that lets a model see: checking it, and choosing a model's own."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fireside.files.paths import expanded
from fireside.models import names
from fireside.models.header import Header, read_header
from fireside.models.inspect import ModelFile
from fireside.models.projector_names import rank_of_type
from fireside.models.projector_search import Candidate
from fireside.values.errors import ModelError
from fireside.values.wording import count

_CONNECTOR = ("mm.", "resampler.", "adapter.")


class NoVisionError(ModelError):
    """The file is no projector, or one that is only for sound."""


@dataclass(frozen=True)
class ProjectorFile:
    """A projector that is whole, and has a vision encoder."""

    path: Path
    header: Header

    @property
    def kind(self) -> str:
        """llama.cpp's name of its type, such as `gemma3`."""
        return str(self.header.metadata.get("clip.projector_type") or self._get("projector_type"))

    @property
    def name(self) -> str:
        return str(self.header.metadata.get("general.name", ""))

    @property
    def widths(self) -> set[int]:
        """The width of its output. An older file does not state it, and so has several possible.

        llama.cpp takes it from one of the connector's tensors, another in each family.
        """
        shapes = self.header.shapes.items()
        sides = {side for name, shape in shapes if name.startswith(_CONNECTOR) for side in shape}
        stated = self.setting("projection_dim")
        is_certain = stated in sides and stated != self.setting("embedding_length")
        return {stated} if is_certain else {stated, *sides}

    @property
    def deepstack_layers(self) -> int:
        """How many further layers of the model it feeds, besides the first."""
        if self.kind == "granite4_vision":
            return len(_list(self._get("feature_layer"))) - 1
        tensors = self.header.tensors
        return sum(it.startswith("v.deepstack.") and it.endswith(".fc1.weight") for it in tensors)

    def setting(self, key: str) -> int:
        """Return the number `clip.vision.<key>`, or 0."""
        return value if isinstance(value := self._get(key), int) else 0

    def _get(self, key: str) -> Any:
        return self.header.metadata.get(f"clip.vision.{key}", "")


class Choice(NamedTuple):
    """A model's projector, or else why one that seems to be its own cannot be used."""

    projector: ProjectorFile | None = None
    problem: str = ""


def inspect_projector(path: Path) -> ProjectorFile:
    """Check that the file is a vision projector, or raise a `ModelError` that says why not."""
    header = read_header(path := expanded(path))
    if header.metadata.get("general.architecture") != "clip":
        raise NoVisionError(f"{path.name} is not a projector. One has mmproj in its name.")
    if not (header.metadata.get("clip.has_vision_encoder") and header.tensors):
        raise NoVisionError(f"{path.name} is a projector without a vision encoder.")
    return ProjectorFile(path, header)


def named_projector(path: Path, model: ModelFile) -> ProjectorFile:
    """Check the projector that the user has named for this model."""
    projector = inspect_projector(path)
    if misfit := _misfit(projector, model):
        raise ModelError(misfit)
    return projector


def choose_projector(model: ModelFile, candidates: Iterable[Candidate]) -> Choice:
    """Choose one that was made for the model. To fit is not enough, since models share widths."""
    problems = []
    for candidate in sorted(candidates, key=_rank):
        try:
            projector = _inspect_once(candidate.path, candidate.stamp)
        except NoVisionError:
            continue
        except ModelError as error:
            problems += [str(error)] * candidate.is_its_own
            continue
        misfit = _misfit(projector, model)
        if not misfit and (candidate.is_its_own or _headers_agree(projector, model)):
            return Choice(projector)
        problems += [misfit] * candidate.is_its_own
    return Choice(problem=f"This model cannot see pictures. {problems[0]}" if problems else "")


@functools.lru_cache(256)
def _inspect_once(path: Path, _stamp: object) -> ProjectorFile:
    """In one folder of many models, each has all the projectors as its candidates."""
    return inspect_projector(path)


def _rank(candidate: Candidate) -> tuple[bool, int]:
    return not candidate.is_its_own, rank_of_type(candidate.path.name)


def _headers_agree(projector: ProjectorFile, model: ModelFile) -> bool:
    """A converter gives both files one name. A nameless projector must be of the model's family."""
    in_header, of_file = names.subject(projector.name), names.subject(projector.path.name)
    models_header, models_file = names.subject(model.name), names.subject(model.path.name)
    if not (in_header or of_file):
        return projector.kind == model.metadata.get("general.architecture")
    # A converter may take the name from its folder, so unrelated models share one such as "Merged".
    is_telling = not of_file or in_header in of_file or in_header in models_file
    stated = {of_file, in_header if is_telling else ""} - {""}
    return bool(stated & {models_header, models_file})


def _misfit(projector: ProjectorFile, model: ModelFile) -> str:
    """Say why the projector's output is not what the model takes in, if it is not."""
    width, widths = model.setting("embedding_length"), projector.widths
    mapped = {it for it in _list(model.setting("deepstack_mapping")) if isinstance(it, int)} - {-1}
    layers = model.setting("n_deepstack_layers") or len(mapped)
    if not isinstance(width, int) or width not in widths:
        given = f"{min(widths)} wide" if len(widths) == 1 else "of another width"
        cause = f"its output is {given}, and {model.name} takes {width}"
    elif layers != projector.deepstack_layers:
        fed = count(projector.deepstack_layers, "deepstack layer")
        cause = f"it feeds {fed}, and {model.name} has {layers}"
    else:
        return ""
    return f"{projector.path.name} is the projector of another model: {cause}."


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
