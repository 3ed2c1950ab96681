"""Encoding a reply as OpenAI's response objects, whole or as a stream of chunks."""

import json
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict

from fireside.serving.choice import Choice, Delta
from fireside.serving.errors import ApiError
from fireside.serving.logprobs import as_columns, as_entries
from fireside.serving.request import CompletionRequest
from fireside.serving.schema import Json
from fireside.values.events import Piece, Reply
from fireside.values.logprobs import Logprob
from fireside.values.openai_forms import call_as_json

END_OF_STREAM = b"data: [DONE]\n\n"


def event(data: Json) -> bytes:
    """Encode one server-sent event."""
    return f"data: {json.dumps(data)}\n\n".encode()


def is_cut(reply: Reply) -> bool:
    """Return whether a reply or one of its calls is unfinished."""
    return reply.finish in ("length", "context") or bool(reply.cut_calls)


def verdict(reply: Reply) -> Json:
    """Return Fireside's own fields on whether a reply and its calls are whole and valid."""
    optional = {"problem": reply.problem, "cut_calls": list(map(asdict, reply.cut_calls))}
    validity = {} if reply.valid is None else {"valid": reply.valid}
    return validity | {name: value for name, value in optional.items() if value}


class Encoder(ABC):
    """Encodes the choices of one request, for one of the routes."""

    def __init__(self) -> None:
        self.notices: list[str] = []
        self.reasoning_pieces = 0
        """How many the engine has sent, which is one for each token that ends a character."""

    @abstractmethod
    def whole(self, choices: Sequence[Choice]) -> Json:
        """Return the body of a response that is not streamed."""

    def opening(self) -> bytes:
        """Return the events that begin a stream."""
        return b""

    @abstractmethod
    def delta(self, delta: Delta) -> bytes:
        """Return the events for one piece of text, or of a call."""

    @abstractmethod
    def choice_ending(self, choice: Choice) -> bytes:
        """Return the events that end one choice of a stream."""

    @abstractmethod
    def ending(self, choices: Sequence[Choice]) -> bytes:
        """Return the events that end a stream."""

    def failure(self, error: ApiError) -> bytes:
        """Return the event that ends a stream which has failed."""
        return event(error.as_json())

    def _extra_fields(self, replies: Sequence[Reply]) -> Json:
        """Return Fireside's own fields on the request as a whole."""
        notices = {"notices": list(dict.fromkeys(self.notices))} if self.notices else {}
        return {"dropped_messages": max(each.dropped_messages for each in replies)} | notices


class CompletionEncoder(Encoder):
    """Encodes the choices for `/v1/completions`."""

    ID, WHOLE, CHUNK = "cmpl", "text_completion", "text_completion"

    def __init__(self, model: str, request: CompletionRequest) -> None:
        super().__init__()
        self._request, self._prompt = request, request.turn.messages[-1].content
        self._common_fields = {
            "id": f"{self.ID}-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, choices: Sequence[Choice]) -> Json:
        replies = [each.reply for each in choices]
        if self._request.best_of:
            ranked = sorted(choices, key=lambda it: it.mean_logprob, reverse=True)
            choices = ranked[: self._request.choices]
        listed = [
            self._choice(index, self._content(it.reply), it.logprobs, it.reply)
            for index, it in enumerate(choices)
        ]
        body = {"object": self.WHOLE, "choices": listed, "usage": _usage(replies)}
        extra = self._extra_fields(replies) | self._only_verdict(choices[0].reply)
        return self._common_fields | body | extra

    def opening(self) -> bytes:
        indexes = range(self._request.choices if self._request.echoes else 0)
        return b"".join(self.delta(Delta(Piece(self._prompt), (), index)) for index in indexes)

    def delta(self, delta: Delta) -> bytes:
        assert isinstance(delta.piece, Piece), "a completion has no tools"
        choice = self._choice(delta.choice, self._part(delta.piece), delta.logprobs or None)
        return event(self._chunk([choice]))

    def choice_ending(self, choice: Choice) -> bytes:
        reply = choice.reply
        last = self._chunk([self._choice(choice.index, self._part(None), None, reply)])
        return event(last | self._extra_fields([reply]) | self._only_verdict(reply))

    def ending(self, choices: Sequence[Choice]) -> bytes:
        usage = self._chunk([]) | {"usage": _usage([each.reply for each in choices])}
        return (event(usage) if self._request.reports_usage else b"") + END_OF_STREAM

    def _content(self, reply: Reply) -> Json:
        return {"text": self._prompt + reply.text if self._request.echoes else reply.text}

    def _part(self, piece: Piece | None) -> Json:
        return {"text": piece.text if piece else ""}

    def _logprobs(self, logprobs: Sequence[Logprob]) -> Json:
        return as_columns(logprobs, self._prompt)

    def _choice(
        self,
        index: int,
        content: Json,
        logprobs: Sequence[Logprob] | None = None,
        ended: Reply | None = None,
    ) -> Json:
        choice = {"index": index, **content, "logprobs": None, "finish_reason": None}
        if logprobs is not None and self._request.turn.logprobs is not None:
            choice["logprobs"] = self._logprobs(logprobs)
        if ended:
            choice["finish_reason"] = _finish(ended)
        return choice | verdict(ended) if ended and self._request.choices > 1 else choice

    def _only_verdict(self, reply: Reply) -> Json:
        """That of a lone choice is at the top level. Several each have their own."""
        return verdict(reply) if self._request.choices == 1 else {}

    def _chunk(self, choices: list[Json]) -> Json:
        usage = {"usage": None} if self._request.reports_usage else {}
        return self._common_fields | {"object": self.CHUNK, "choices": choices} | usage


class ChatEncoder(CompletionEncoder):
    """Encodes the choices for `/v1/chat/completions`."""

    ID, WHOLE, CHUNK = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, model: str, request: CompletionRequest) -> None:
        super().__init__(model, request)
        self._call_ids: list[list[str]] = [[] for _ in range(request.choices)]

    def opening(self) -> bytes:
        fields = {"role": "assistant", "content": None if self._request.turn.tools else ""}
        return b"".join(self._event(index, fields) for index in range(self._request.choices))

    def delta(self, delta: Delta) -> bytes:
        if isinstance(piece := delta.piece, Piece):
            return super().delta(delta)
        parts: list[Json] = []
        ids = self._call_ids[delta.choice]
        if piece.id not in ids:  # Clients join what is repeated, even a name.
            ids.append(piece.id)
            function = {"name": piece.name, "arguments": ""}
            parts.append({"id": piece.id, "type": "function", "function": function})
        if piece.arguments:
            parts.append({"function": {"arguments": piece.arguments}})
        index = {"index": ids.index(piece.id)}
        return b"".join(self._event(delta.choice, {"tool_calls": [index | it]}) for it in parts)

    def _event(self, index: int, delta: Json) -> bytes:
        return event(self._chunk([self._choice(index, {"delta": delta})]))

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

    def _logprobs(self, logprobs: Sequence[Logprob]) -> Json:
        return {"content": as_entries(logprobs), "refusal": None}


def _finish(reply: Reply) -> str:
    return "length" if is_cut(reply) else "tool_calls" if reply.tool_calls else "stop"


def _usage(replies: Sequence[Reply]) -> Json:
    """The prompt counts once. The choice that reused the least of it has read it."""
    prompt = max(each.prompt_tokens for each in replies)
    generated = sum(each.generated_tokens for each in replies)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": generated,
        "total_tokens": prompt + generated,
        "prompt_tokens_details": {"cached_tokens": min(each.reused_tokens for each in replies)},
    }
