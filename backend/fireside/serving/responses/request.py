"""Translating the body of `POST /v1/responses` into a `TurnRequest`."""

from dataclasses import dataclass, replace

from msgspec import Struct

from fireside.serving import schema
from fireside.serving.images import decoded
from fireside.serving.reply_format import reply_format
from fireside.serving.request import (
    CompletionRequest,
    check_count,
    conversation_request,
    to_answer,
)
from fireside.serving.responses.input_items import messages_from
from fireside.serving.responses.store import ResponseStore
from fireside.serving.responses.tools import ClientTool, ClientTools
from fireside.serving.sampling_fields import split_body
from fireside.serving.schema import Json
from fireside.values.json_fields import items, present_fields, read_object, read_options
from fireside.values.messages import Message
from fireside.values.openai_content import ReadImage
from fireside.values.request import TurnRequest

_LOGPROBS = "message.output_text.logprobs"


@dataclass(frozen=True)
class ResponseRequest:
    """A checked request, with what is needed to answer it in the client's own terms."""

    completion: CompletionRequest
    input_items: list[Json]
    """The whole conversation, with that of the previous response."""
    tools: dict[str, ClientTool]
    settings: Json
    """The fields that a response repeats."""


class _Reference(Struct):
    id: str


def response_request(
    store: ResponseStore, value: object, read_image: ReadImage = decoded
) -> ResponseRequest:
    """Read the parsed body, or raise an error that names the field."""
    body, sampling, notices = split_body(value, schema.ResponsesBody)
    placed, tools = _conversation(body, store), ClientTools()
    tools.read(body.tools)
    instructions = [Message("system", body.instructions)] if body.instructions else []
    turn = TurnRequest(
        messages=to_answer([*instructions, *messages_from(placed, read_image)]),
        tool_choice=tools.choice(body.tool_choice, is_parallel=body.parallel_tool_calls),
        tools=tuple(tools.definitions),
        logprobs=body.top_logprobs if body.top_logprobs or _LOGPROBS in body.include else None,
    )
    text = read_options(body.text, schema.Text, "text")
    completion = conversation_request(
        body,
        turn,
        sampling,
        reply_format(body, text.format),
        text.verbosity,
        notices + tools.notices,
    )
    return ResponseRequest(
        replace(completion, may_truncate=body.truncation != "disabled", prompt_param="input"),
        [item for item, _ in placed],
        tools.by_name,
        _settings(body, sampling),
    )


def _conversation(body: schema.ResponsesBody, store: ResponseStore) -> list[tuple[Json, str]]:
    given = [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input
    earlier = store.conversation(body.previous_response_id) if body.previous_response_id else []
    check_count(len(earlier) + len(given), "input")
    new = [(_resolved(item, place, store), place) for item, place in items(given, "input")]
    return [*((item, "previous_response_id") for item in earlier), *new]


def _resolved(value: object, place: str, store: ResponseStore) -> Json:
    item = present_fields(value, place)
    if item.get("type") == "item_reference" or item.keys() == {"id"}:
        return store.item(read_object(item, _Reference, place).id, f"{place}.id")
    return item


def _settings(body: schema.ResponsesBody, sampling: Json) -> Json:
    repeated = (
        *("instructions", "metadata", "parallel_tool_calls", "previous_response_id", "store"),
        *("tools", "tool_choice", "top_logprobs"),
    )
    return {name: getattr(body, name) for name in repeated} | {
        "max_output_tokens": body.max_output_tokens,
        "temperature": sampling.get("temperature"),
        "top_p": sampling.get("top_p"),
        "reasoning": {"effort": body.reasoning.get("effort"), "summary": None},
        "text": {"format": {"type": "text"}} | present_fields(body.text, "text"),
        "truncation": body.truncation or "auto",
    }
