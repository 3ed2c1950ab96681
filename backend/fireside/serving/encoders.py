"""Encoding a reply as OpenAI's response objects, whole or as a stream of chunks."""

import json
import secrets
import time
from typing import Any

from fireside.values.events import Piece, Reply

Json = dict[str, Any]
END_OF_STREAM = b"data: [DONE]\n\n"


def event(data: Json) -> bytes:
    """Encode one server-sent event."""
    return f"data: {json.dumps(data)}\n\n".encode()


class CompletionEncoder:
    """Encodes one reply for `/v1/completions`."""

    ID, WHOLE, CHUNK = "cmpl", "text_completion", "text_completion"

    def __init__(self, model: str, *, reports_usage: bool) -> None:
        self.notices: list[str] = []
        self._reports_usage = reports_usage
        self._common_fields = {
            "id": f"{self.ID}-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, reply: Reply) -> Json:
        """Return the body of a response that is not streamed."""
        choices = [_choice(self._content(reply), _finish(reply))]
        body = {"object": self.WHOLE, "choices": choices, "usage": _usage(reply)}
        return self._common_fields | body | self._extra_fields(reply)

    def opening(self) -> bytes:
        """Return the events that begin a stream."""
        return b""

    def piece(self, piece: Piece) -> bytes:
        """Return the event for one piece of generated text."""
        return event(self._chunk([_choice(self._part(piece))]))

    def ending(self, reply: Reply) -> bytes:
        """Return the events that end a stream: the finish reason, any usage, and `[DONE]`."""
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

    def _extra_fields(self, reply: Reply) -> Json:
        """Return the fields that are Fireside's own, and not in OpenAI's API."""
        optional = {"notices": self.notices, "problem": reply.problem}
        validity = {} if reply.valid is None else {"valid": reply.valid}
        present = {name: value for name, value in optional.items() if value}
        return {"dropped_messages": reply.dropped_messages} | validity | present


class ChatEncoder(CompletionEncoder):
    """Encodes one reply for `/v1/chat/completions`."""

    ID, WHOLE, CHUNK = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def opening(self) -> bytes:
        return event(self._chunk([_choice({"delta": {"role": "assistant", "content": ""}})]))

    def _content(self, reply: Reply) -> Json:
        reasoning = {"reasoning_content": reply.reasoning} if reply.reasoning else {}
        return {
            "message": {"role": "assistant", "content": reply.text, "refusal": None} | reasoning
        }

    def _part(self, piece: Piece | None) -> Json:
        if piece is None:
            return {"delta": {}}
        return {"delta": {"reasoning_content" if piece.is_reasoning else "content": piece.text}}


def _choice(content: Json, finish: str | None = None) -> Json:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish}


def _finish(reply: Reply) -> str:
    return "length" if reply.finish in ("length", "context") else "stop"


def _usage(reply: Reply) -> Json:
    return {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.generated_tokens,
        "total_tokens": reply.prompt_tokens + reply.generated_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.reused_tokens},
    }
