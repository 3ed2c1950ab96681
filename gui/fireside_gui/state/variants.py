"""What each version of a comparison is to be made with, and the request that comes of that."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from fireside.chats.chat_setup import ChatSetup, ModelRef
from fireside.chats.presets import MODEL_DEFAULTS
from fireside.chats.records import ChatRecord
from fireside.chats.reply_setup import local_reply_setup, remote_reply_setup
from fireside.remote.service import RemoteModel
from fireside.tools.toolbox import Toolbox
from fireside.values.engine import Engine
from fireside.values.errors import InputError
from fireside.values.info import ModelInfo
from fireside.values.messages import Message, check_size
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling, is_greedy
from fireside_gui.state.reply_options import reasoning_of
from fireside_gui.state.reply_run import with_recording
from fireside_gui.state.services import Services

MOST_VARIANTS = 4


@dataclass(frozen=True)
class Variant:
    """A model and a preset. Without them, it is the model in use and the chat's own settings."""

    model: Path | RemoteModel | None = None
    preset: str = ""


Variants = tuple[Variant, ...]


class Loaded(NamedTuple):
    """A model that is loaded, on either worker."""

    info: ModelInfo
    engine: Engine


class Prepared(NamedTuple):
    """A version's request, and what a `ReplyRun` needs besides."""

    request: TurnRequest
    setup: dict[str, Any]
    toolbox: Toolbox


class VariantRequests:
    """Builds the requests of one comparison, from the chat as it was when that began."""

    def __init__(self, services: Services, chat: ChatRecord, messages: list[Message]) -> None:
        self._services, self._chat, self._messages = services, chat, messages
        self._setup, self._presets = services.setups.of(chat), services.presets.stored

    def prepare(self, preset: str, model: Loaded | RemoteModel, number: int) -> Prepared:
        """`number` counts the earlier versions of this variant. It is added to a fixed seed."""
        setup = self._setup_for(preset, model)
        can_see = model.can_see if isinstance(model, RemoteModel) else model.info.can_see
        if can_see is False and any(each.images for each in self._messages[-1:]):
            raise InputError("This model cannot see pictures, so it was not asked.")
        self._services.tools.prepare(setup.tools)
        toolbox = self._services.tools.toolbox_for(setup.tools, self._setup.collections)
        recommended = model.info.sampling if isinstance(model, Loaded) else Sampling()
        request = setup.request(self._messages, recommended, self._chat.id, toolbox.definitions)
        request = with_recording(replace(request, version=number), self._chat)
        check_size(request.messages[-1])
        if isinstance(model, RemoteModel):
            address, sent = model.service.address, model.service.dialect.options
            made = remote_reply_setup(request, setup.format, model.title, address, sent)
        else:
            made = local_reply_setup(request, setup.format, *model)
        return Prepared(request, made | ({"preset": preset} if preset else {}), toolbox)

    def _setup_for(self, preset: str, model: Loaded | RemoteModel) -> ChatSetup:
        setup = self._presets.find(preset).applied_to(self._setup) if preset else self._setup
        templates, reasoning = self._services.templates, reasoning_of(setup)
        if isinstance(model, RemoteModel):
            setup = setup.with_model(ModelRef(model.title, address=model.service.address))
            return replace(setup, reasoning=model.service.dialect.reasoning.applied(reasoning))
        usual = templates.usual_for(model.info.path)
        setup = setup.with_model(ModelRef.of(model.info), usual)
        template = (usual if preset == MODEL_DEFAULTS else setup.template) or model.info.template
        is_in_use = self._services.models.in_use == setup.model
        if is_in_use and (support := templates.reasoning_of(template)):
            reasoning = support.applied(reasoning)
        return replace(setup, template=template, reasoning=reasoning)


def why_alike(sampling: Sampling) -> str:
    """Say why versions with this sampling would all be the same, if they would."""
    if is_greedy(sampling):
        return "At temperature 0, the versions come out alike."
    is_one_token = sampling.top_k == 1 and not sampling.mirostat
    return "With top-k at 1, the versions come out alike." if is_one_token else ""
