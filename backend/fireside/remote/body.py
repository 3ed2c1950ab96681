"""A turn, as the request that a remote server gets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fireside.prompt.turns import alternating
from fireside.remote.content import (
    ImageUrl,
    content_of,
    shortened_url,
    with_images_after_results,
    with_questions_joined,
)
from fireside.remote.formats import can_follow, format_fields, formats_followed
from fireside.remote.service import GENERIC, Dialect, RemoteModel
from fireside.values.data_urls import data_url
from fireside.values.errors import InputError
from fireside.values.format import Format
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.sampling import MAX_SEED, Sampling
from fireside.values.tool_history import well_paired

# OpenAI's own defaults. Some of its models refuse these fields, so they are not sent needlessly.
_NEUTRAL = {"temperature": 1, "top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}


def body_for(
    model: RemoteModel, turn: TurnRequest, url: ImageUrl | None = data_url
) -> dict[str, Any]:
    """Return the request, or raise an `InputError` if the server would not honour all of it.

    With no `url`, or for a model that cannot see, it has the pictures' names in their place.
    """
    dialect, begun = model.service.dialect, reply_begun(turn)
    if not can_follow(dialect, turn.constraint, turn.triggers):
        raise InputError(formats_followed(dialect))
    if begun and (why := why_not_continued(dialect, begun, has_format=bool(turn.constraint))):
        raise InputError(why)
    body = {
        "model": model.name,
        "messages": list(_messages(dialect, turn, None if model.can_see is False else url)),
        **_tools(dialect, turn),
        **_sampling(model, turn.sampling or Sampling(), turn.version),
        **_reasoning(dialect, turn),
    }
    if turn.logprobs is not None:  # With no alternative, llama-server reports nothing at all.
        body |= {"logprobs": True, "top_logprobs": max(1, turn.logprobs)}
    if begun:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if isinstance(turn.constraint, Format):
        body |= format_fields(dialect, turn.constraint)
    elif turn.stop:
        body["stop"] = list(turn.stop)
    return body | {"stream": True, "stream_options": {"include_usage": True}}


def body_to_show(model: RemoteModel, turn: TurnRequest) -> dict[str, Any]:
    """Return the request for a person to read, with the pictures' data left out."""
    return body_for(model, turn, shortened_url)


def reply_begun(turn: TurnRequest) -> Message | None:
    """Return the reply that a turn goes on with, if it is not to begin a new one."""
    last = turn.messages[-1] if turn.messages else None
    return last if last and last.can_be_continued and (last.full_text or last.reasoning) else None


def why_not_continued(dialect: Dialect, reply: Message, *, has_format: bool) -> str:
    """Return why a server cannot go on after a message, or an empty string if it can."""
    if not (reply.can_be_continued and (reply.content or reply.reasoning)):
        return ""
    if not dialect.continues:
        return "This server cannot go on with a reply. Regenerate it, or ask for the rest."
    if not reply.content and "reasoning" not in dialect.continues:
        return "This server cannot go on with reasoning. Regenerate the reply."
    if reply.content and has_format and "format" not in dialect.continues:
        return "This server cannot go on with a reply that has a format. Regenerate it."
    return ""


def _messages(
    dialect: Dialect, turn: TurnRequest, url: ImageUrl | None
) -> Iterator[dict[str, Any]]:
    """Reasoning is sent back only since the user last spoke, which is what templates keep of it."""
    messages = well_paired(turn.messages)
    if messages and messages[-1].can_be_continued and not reply_begun(turn):
        messages.pop()
    if url and not dialect.has_images_in_results:
        messages = with_images_after_results(messages)
    messages = alternating(with_questions_joined(messages) or [Message("user", "")])
    if turn.system.strip():
        yield {"role": "system", "content": turn.system}
    asked_at = max(at for at, each in enumerate(messages) if each.role == "user")
    for at, each in enumerate(messages):
        yield _message(each, dialect.thought if at > asked_at else "", url)


def _message(message: Message, thought: str, url: ImageUrl | None) -> dict[str, Any]:
    from fireside.values.openai_forms import call_as_json

    fields: dict[str, Any] = {"role": message.role, "content": content_of(message, url)}
    if thought and message.reasoning:
        fields[thought] = message.reasoning
    if message.tool_calls:
        fields["tool_calls"] = list(map(call_as_json, message.tool_calls))
    if message.result:
        fields["tool_call_id"] = message.result.call
    return fields


def _tools(dialect: Dialect, turn: TurnRequest) -> dict[str, Any]:
    """Only the tools that may be called are sent.

    That says `none` and a named tool in a way that all servers heed: Ollama ignores `tool_choice`,
    LM Studio refuses a name there, and llama-server takes a name for `auto`.
    """
    choice = turn.tool_choice
    if not (tools := choice.among(turn.tools)):
        return {}
    if turn.constraint and not dialect.has_tools_in_formats:
        raise InputError(
            f"{dialect.title} cannot use tools and a format together. Turn one of them off."
        )
    fields: dict[str, Any] = {"tools": [each.as_json() for each in tools]}
    if choice.mode == "required":
        fields["tool_choice"] = "required"
    return fields if choice.is_parallel else fields | {"parallel_tool_calls": False}


def _sampling(model: RemoteModel, sampling: Sampling, version: int) -> dict[str, Any]:
    if sampling.seed is not None and sampling.seed >= 0:
        sampling = replace(sampling, seed=(sampling.seed + version) % (MAX_SEED + 1))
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
