"""The record of how a reply was made, which is kept beside it as `Node.setup`."""

from collections.abc import Iterable

from fireside.chats.chat_setup import template_as_json
from fireside.files.record import Json
from fireside.formats.saved import NamedFormat
from fireside.values.engine import Engine
from fireside.values.info import ModelInfo
from fireside.values.options import Options, declared
from fireside.values.reasoning import BUDGET, EFFORT
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling


def local_reply_setup(
    request: TurnRequest, named: NamedFormat | None, info: ModelInfo, engine: Engine
) -> Json:
    """Return all that a reply of the loaded model is made with."""
    return _common(request, named, info.name) | {
        "model_path": str(info.path),
        "template": template_as_json(request.template or info.template),
        "sampling": _spelled_out(request.sampling or info.sampling),
        "overflow": _spelled_out(request.overflow),
        "engine": _spelled_out(engine),
    }


def remote_reply_setup(
    request: TurnRequest, named: NamedFormat | None, model: str, address: str, sent: Iterable[str]
) -> Json:
    """Do the same for a remote model, whose server is `sent` only some sampling options."""
    sampling = _spelled_out(request.sampling or Sampling())
    return _common(request, named, model) | {
        "remote": address,
        "sampling": {name: sampling[name] for name in sent},
    }


def _common(request: TurnRequest, named: NamedFormat | None, model: str) -> Json:
    limits = {EFFORT.name: request.reasoning_effort, BUDGET.name: request.reasoning_budget}
    return {
        "model": model,
        "system": request.system,
        "stop": list(request.stop),
        "reasoning": request.reasoning,
        **{name: value for name, value in limits.items() if value is not None},
        **({"format": named.as_json()} if named else {}),
    }


def _spelled_out(options: Options) -> Json:
    return {
        name: each.storable(getattr(options, name))
        for name, each in declared(type(options)).items()
    }
