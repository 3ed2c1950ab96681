"""Encoding a reply as OpenAI's response objects, whole or as a stream of chunks."""

import json
import secrets
import time
from abc import ABC, abstractmethod
from dataclasses import asdict

from fireside.serving.errors import ApiError
from fireside.serving.request import CompletionRequest
from fireside.serving.schema import Json
from fireside.values.events import CallPiece, Piece, Reply
from fireside.values.openai_forms import call_as_json

END_OF_STREAM = b"data: [DONE]\n\n"


def event(data: Json) -> bytes:
    """Encode one server-sent event."""
    return f"data: {json.dumps(data)}\n\n".encode()


def is_cut(reply: Reply) -> bool:
    """Return whether a reply or one of its calls is unfinished."""
    return reply.finish in ("length", "context") or bool(reply.cut_calls)


class Encoder(ABC):
    """Encodes one reply, for one of the routes."""

    def __init__(self) -> None:
        self.notices: list[str] = []
        self.reasoning_pieces = 0
        """How many the engine has sent, which is one for each token that ends a character."""

    @abstractmethod
    def whole(self, reply: Reply) -> Json:
        """Return the body of a response that is not streamed."""

    def opening(self) -> bytes:
        """Return the events that begin a stream."""
        return b""

    @abstractmethod
    def piece(self, piece: Piece | CallPiece) -> bytes:
        """Return the events for one piece of text, or of a call."""

    @abstractmethod
    def ending(self, reply: Reply) -> bytes:
        """Return the events that end a stream."""

    def failure(self, error: ApiError) -> bytes:
        """Return the event that ends a stream which has failed."""
        return event(error.as_json())

    def _extra_fields(self, reply: Reply) -> Json:
        """Return the fields that are Fireside's own, and not in OpenAI's API."""
        cut_calls = list(map(asdict, reply.cut_calls))
        optional = {"notices": self.notices, "problem": reply.problem, "cut_calls": cut_calls}
        validity = {} if reply.valid is None else {"valid": reply.valid}
        present = {name: value for name, value in optional.items() if value}
        return {"dropped_messages": reply.dropped_messages} | validity | present


class CompletionEncoder(Encoder):
    """Encodes one reply for `/v1/completions`."""

    ID, WHOLE, CHUNK = "cmpl", "text_completion", "text_completion"

    def __init__(self, model: str, request: CompletionRequest) -> None:
        super().__init__()
        self._reports_usage = request.reports_usage
        self._common_fields = {
            "id": f"{self.ID}-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, reply: Reply) -> Json:
        choices = [_choice(self._content(reply), _finish(reply))]
        body = {"object": self.WHOLE, "choices": choices, "usage": _usage(reply)}
        return self._common_fields | body | self._extra_fields(reply)

    def piece(self, piece: Piece | CallPiece) -> bytes:
        assert isinstance(piece, Piece), "a completion has no tools"
        return event(self._chunk([_choice(self._part(piece))]))

    def ending(self, reply: Reply) -> bytes:
        last = self._chunk([_choice(self._part(None), _finish(reply))]) | self._extra_fields(reply)
        usage = event(self._chunk([]) | {"usage": _usage(reply)}) if self._reports_usage else b""
        return event(last) + usage + END_OF_STREAM

    def _content(self, reply: Reply) -> Json:
        return {"text": reply.text}

    def _part(self, piece: Piece | None) -> Json:
        return {"text": piece.text if piece else ""}

    def _chunk(self, choices: list[Json]) -> Json:
        usage = {"usage": None} if self._reports_usage else {}
        return self._common_fields | {"object": self.CHUNK, "choices": choices} | usage


class ChatEncoder(CompletionEncoder):
    """Encodes one reply for `/v1/chat/completions`."""

    ID, WHOLE, CHUNK = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, model: str, request: CompletionRequest) -> None:
        super().__init__(model, request)
        self._has_tools = bool(request.turn.tools)
        self._call_indexes: dict[str, int] = {}

    def opening(self) -> bytes:
        return self._delta({"role": "assistant", "content": None if self._has_tools else ""})

    def piece(self, piece: Piece | CallPiece) -> bytes:
        if isinstance(piece, Piece):
            return super().piece(piece)
        deltas: list[Json] = []
        if piece.id not in self._call_indexes:  # Clients join what is repeated, even a name.
            self._call_indexes[piece.id] = len(self._call_indexes)
            function = {"name": piece.name, "arguments": ""}
            deltas.append({"id": piece.id, "type": "function", "function": function})
        if piece.arguments:
            deltas.append({"function": {"arguments": piece.arguments}})
        index = {"index": self._call_indexes[piece.id]}
        return b"".join(self._delta({"tool_calls": [index | each]}) for each in deltas)

    def _delta(self, delta: Json) -> bytes:
        return event(self._chunk([_choice({"delta": delta})]))

    def _content(self, reply: Reply) -> Json:
        calls = list(map(call_as_json, reply.tool_calls))
        content = None if calls and not reply.text else reply.text
        optional = {"reasoning_content": reply.reasoning, "tool_calls": calls}
        present = {name: value for name, value in optional.items() if value}
        return {"message": {"role": "assistant", "content": content, "refusal": None} | present}

    def _part(self, piece: Piece | None) -> Json:
        if piece is None:
            return {"delta": {}}
        return {"delta": {"reasoning_content" if piece.is_reasoning else "content": piece.text}}


def _choice(content: Json, finish: str | None = None) -> Json:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish}


def _finish(reply: Reply) -> str:
    return "length" if is_cut(reply) else "tool_calls" if reply.tool_calls else "stop"


def _usage(reply: Reply) -> Json:
    return {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.generated_tokens,
        "total_tokens": reply.prompt_tokens + reply.generated_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.reused_tokens},
    }
