"""A turn, as the request that a remote server gets."""

import json
from typing import Any

from fireside.prompt.turns import alternating
from fireside.remote.service import GENERIC, Dialect, RemoteModel
from fireside.values.errors import InputError
from fireside.values.format import Constraint, Format, is_json
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling

ONLY_JSON = "A remote model follows only JSON and JSON Schema, without triggers."
NO_CONTINUING = "A remote model cannot go on with a reply. Regenerate it, or ask for the rest."
# OpenAI's own defaults. Some of its models refuse these fields, so they are not sent needlessly.
_NEUTRAL = {"temperature": 1, "top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}


def can_follow(constraint: Format | Constraint | None, triggers: tuple[str, ...]) -> bool:
    is_standard = isinstance(constraint, Format) and is_json(constraint.kind)
    return constraint is None or (is_standard and not triggers)


def body_for(model: RemoteModel, turn: TurnRequest) -> dict[str, Any]:
    if not can_follow(turn.constraint, turn.triggers):
        raise InputError(ONLY_JSON)
    turns = alternating(turn.messages)
    system = [Message("system", turn.system)] if turn.system.strip() else []
    body = {
        "model": model.name,
        "messages": [{"role": each.role, "content": each.full_text} for each in (*system, *turns)],
        **_sampling(model, turn.sampling or Sampling()),
        **_reasoning(model.service.dialect, turn),
    }
    if isinstance(turn.constraint, Format):
        body["response_format"] = _response_format(turn.constraint)
    elif turn.stop:
        body["stop"] = list(turn.stop)
    return body | {"stream": True, "stream_options": {"include_usage": True}}


def _sampling(model: RemoteModel, sampling: Sampling) -> dict[str, Any]:
    dialect = model.service.dialect
    is_strict = dialect is GENERIC or model.service.kind == "openai"
    values = {name: getattr(sampling, name) for name in dialect.options}
    return {
        dialect.options[name]: value
        for name, value in sorted(values.items())
        if value is not None
        and not (is_strict and value == _NEUTRAL.get(name))
        and not (name == "seed" and value < 0)
    }


def _reasoning(dialect: Dialect, turn: TurnRequest) -> dict[str, Any]:
    choice = dialect.reasoning.applied(turn.reasoning_choice)
    if choice.is_on is False:
        return dict(dialect.without_reasoning)
    fields = {"reasoning_effort": choice.effort, dialect.budget: choice.budget}
    return {name: value for name, value in fields.items() if value is not None}


def _response_format(of: Format) -> dict[str, Any]:
    if of.kind == "json":
        return {"type": "json_object"}
    try:
        schema = json.loads(of.text)
    except ValueError as error:
        raise InputError(f"The schema is not JSON: {error}.") from error
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
