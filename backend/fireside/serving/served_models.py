"""The models that a request may name, and the settings that it gets."""

import itertools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fireside.engine.worker import Worker
from fireside.models import listing, locate, names
from fireside.serving.errors import ApiError
from fireside.serving.images import RequestImages
from fireside.serving.infill import with_suffix
from fireside.serving.request import CompletionRequest
from fireside.serving.served_embeddings import ServedEmbeddings
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import TooLongError, UnavailableError
from fireside.values.info import ModelInfo
from fireside.values.json_fields import unsupported
from fireside.values.overflow import Overflow
from fireside.values.request import TurnRequest
from fireside.values.spelling import did_you_mean
from fireside.values.template import Template

_MOST_CHARACTERS_PER_TOKEN = 64


@dataclass
class ServedModels:
    """Finds the model that a request names, and applies the server's settings to its turn."""

    worker: Worker
    engine: Engine | None = None
    """For loading another listed model. With none, only the one that is loaded is on offer."""
    overflow: Overflow = field(default_factory=Overflow)
    template: Template | None = None
    default: Path | None = None
    """For a request that names no model. With none, that is the loaded one."""
    embeddings: ServedEmbeddings = field(default_factory=ServedEmbeddings)
    images: RequestImages = field(default_factory=RequestImages)
    _offered: dict[Path, listing.LocalModel] = field(default_factory=dict)

    def offers(self) -> list[listing.LocalModel]:
        """Look at the disk. The loaded model comes first."""
        info = self.worker.info
        offered = {each.path: each for each in listing.scan(Cancel()) if each.is_usable}
        for path in filter(None, (self.default, info.path if info else None)):
            same = (
                it for it in offered.values() if os.path.realpath(it.path) == os.path.realpath(path)
            )
            if twin := next(same, None):
                offered[path] = replace(offered.pop(twin.path), path=path)
            else:
                offered[path] = listing.LocalModel(
                    path=path, name=_free_name(path, offered), source=""
                )
        self._offered = offered
        first = [offered[info.path]] if info else []
        return [*first, *(each for each in offered.values() if self.engine and each not in first)]

    def known(self, name: str) -> listing.LocalModel | None:
        """Return the default or the loaded model, if it is the one meant. This needs no disk."""
        info = self.worker.info
        paths = filter(None, (self.default, info.path if info else None))
        usual = filter(None, map(self._offered.get, paths))
        return next((each for each in usual if name in ("", each.name)), None)

    def find(self, name: str) -> listing.LocalModel:
        offers = self.offers()
        if found := self.known(name) or (name and locate.on_offer(name, offers)):
            return found
        if name and locate.on_offer(name, self.embeddings.offers()):
            message = f"{name} is an embedding model, which cannot write. Use /v1/embeddings."
            raise ApiError(message, "model", "invalid_value")
        if not (self.engine or offers):
            raise UnavailableError("No model is loaded in Fireside's window.")
        if not name:
            raise ApiError("model is required.", "model", "missing_required_parameter")
        message = f"The model {name[:200]!r} is not on offer. GET /v1/models lists those that are."
        hint = did_you_mean(name, (each.name for each in offers))
        raise ApiError(message + hint, "model", "model_not_found", 404)

    def find_any(self, name: str) -> listing.LocalModel:
        """Find a chat model or an embedding model."""
        return locate.on_offer(name, [*self.offers(), *self.embeddings.offers()]) or self.find(name)

    def engine_for(self, path: Path) -> Engine | None:
        """A projector that was named belongs to the default model."""
        if self.engine and path != self.default:
            return replace(self.engine, mmproj=None)
        return self.engine

    def turn(
        self, completion: CompletionRequest, info: ModelInfo, notify: Callable[[str], object]
    ) -> TurnRequest:
        """Fit a request to the model that will answer it."""
        turn = completion.turn
        _check_length(completion, info)
        if not info.can_see:
            _refuse_new_images(completion, info)
        template = turn.template or self.template
        _check_variables(completion.unset_variables, template or info.template)
        if completion.suffix:
            turn = with_suffix(turn, completion.suffix, info.markup, notify)
        return replace(
            turn,
            template=template,
            sampling=replace(info.sampling, **completion.sampling),
            overflow=self.overflow if completion.may_truncate else Overflow(mode="stop"),
        )


def _check_length(completion: CompletionRequest, info: ModelInfo) -> None:
    """All clients' prompts are tokenized on one thread, so a huge one would hold up the rest."""
    length = len(completion.suffix) + sum(
        len(each.full_text) + len(each.reasoning) + sum(len(call.text) for call in each.tool_calls)
        for each in completion.turn.messages
    )
    if length > _MOST_CHARACTERS_PER_TOKEN * info.context:
        raise TooLongError(
            f"The request holds {length:,} characters, which is many times what fits the "
            f"model's context of {info.context:,} tokens."
        )


def _refuse_new_images(completion: CompletionRequest, info: ModelInfo) -> None:
    """A question may come in a message after its picture. Older pictures go on as text.

    So do those that follow a tool's result, which is where agents put what a tool has found.
    """
    messages = completion.turn.messages
    new = list(itertools.takewhile(lambda it: it.role in ("user", "system"), reversed(messages)))
    follows_result = len(new) < len(messages) and messages[-len(new) - 1].role == "tool"
    if not follows_result and any(each.images for each in new):
        raise ApiError(
            f"{info.name} cannot see pictures. In GET /v1/models, one that can has image among "
            "its input_modalities.",
            completion.prompt_param,
            "unsupported_parameter",
        )


def _check_variables(names: Sequence[str], template: Template) -> None:
    """A variable that the template never names cannot change the answer."""
    words = set(re.findall(r"\w+", template.text)) if names else set()
    if used := next((name for name in names if name in words), None):
        param = f"chat_template_kwargs.{used}"
        raise unsupported(param, param)


def _free_name(path: Path, offered: dict[Path, listing.LocalModel]) -> str:
    name = names.stem(path.name)
    return (
        f"{name}~file" if any(it.name.lower() == name.lower() for it in offered.values()) else name
    )
