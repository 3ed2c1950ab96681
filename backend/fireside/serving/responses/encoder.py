"""Encoding a reply as a response object, or as the events that build one."""

import itertools
import time
from collections.abc import Sequence

from fireside.serving.choice import Choice, Delta
from fireside.serving.encoders import Encoder, event, is_cut, verdict
from fireside.serving.errors import ApiError
from fireside.serving.responses.output_items import CallItem, Events, OutputItem, TextItem, new_id
from fireside.serving.responses.request import ResponseRequest
from fireside.serving.responses.store import ResponseStore
from fireside.serving.schema import Json
from fireside.values.events import CallPiece, Piece, Reply


class ResponseEncoder(Encoder):
    """Encodes one reply for `/v1/responses`, and stores it if that was asked for.

    Agents run a call as soon as its item is done. So one that is cut never gets that event, and is
    not in the response's `output`.
    """

    def __init__(self, model: str, request: ResponseRequest, store: ResponseStore) -> None:
        super().__init__()
        self._request, self._store = request, store
        self._items: list[OutputItem] = []
        self._numbers = itertools.count()
        self._common_fields = request.settings | {
            "id": new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            **dict.fromkeys(("error", "incomplete_details", "usage")),
        }

    def whole(self, choices: Sequence[Choice]) -> Json:
        reply = choices[0].reply
        self.delta(Delta(Piece(reply.reasoning, is_reasoning=True)))
        self.delta(Delta(Piece(reply.text), choices[0].logprobs))
        for call in reply.tool_calls:
            self.delta(Delta(CallPiece(call.id, call.name, call.text)))
        self._end_output(reply)
        return self._final(reply)

    def opening(self) -> bytes:
        fields = {"response": self._response("in_progress")}
        return self._event("created", fields) + self._event("in_progress", fields)

    def delta(self, delta: Delta) -> bytes:
        piece = delta.piece
        text = piece.text if isinstance(piece, Piece) else piece.arguments
        is_empty = isinstance(piece, Piece) and not text
        goes_on = is_empty or self._continues_last_item(piece)
        begun = b"" if goes_on else self._begin(self._new_item(piece))
        if delta.logprobs:  # A token that runs into a call comes after its message has ended.
            self._messages[-1].add_logprobs(delta.logprobs)
        return b"" if is_empty else begun + self._of_last_item(self._items[-1].add(text))

    def choice_ending(self, choice: Choice) -> bytes:
        return self._end_output(choice.reply)

    def ending(self, choices: Sequence[Choice]) -> bytes:
        response = self._final(choices[0].reply)
        return self._event(response["status"], {"response": response})

    def failure(self, error: ApiError) -> bytes:
        code = "server_error" if error.status >= 500 else "invalid_prompt"
        failed = self._response("failed") | {"error": {"code": code, "message": str(error)}}
        return self._event("failed", {"response": failed})

    @property
    def _messages(self) -> list[TextItem]:
        return [it for it in self._items if isinstance(it, TextItem) and not it.is_reasoning]

    def _continues_last_item(self, piece: Piece | CallPiece) -> bool:
        match self._items[-1:], piece:
            case [TextItem() as last], Piece(is_reasoning=is_reasoning):
                return last.is_reasoning == is_reasoning
            case [CallItem() as call], CallPiece(id=call_id):
                return call.call_id == call_id
        return False

    def _new_item(self, piece: Piece | CallPiece) -> OutputItem:
        if isinstance(piece, Piece):
            return TextItem(is_reasoning=piece.is_reasoning)
        return CallItem(piece.id, self._request.tools[piece.name])

    def _begin(self, item: OutputItem) -> bytes:
        ended = self._end_last_item("completed")
        self._items.append(item)
        return ended + self._of_last_item(item.begin())

    def _end_last_item(self, status: str) -> bytes:
        last = self._items[-1] if self._items else None
        if last is None or (isinstance(last, CallItem) and not last.has_all_arguments):
            return b""
        return self._of_last_item(last.end(status))

    def _end_output(self, reply: Reply) -> bytes:
        if self._items and isinstance(last := self._items[-1], CallItem):
            is_finished = any(call.id == last.call_id for call in reply.tool_calls)
            return self._end_last_item("completed") if is_finished else b""
        has_answer = any(not (isinstance(it, TextItem) and it.is_reasoning) for it in self._items)
        # Without a message, even an empty one, an agent would ask again.
        begun = b"" if has_answer or is_cut(reply) else self._begin(TextItem(is_reasoning=False))
        is_text_cut = is_cut(reply) and not reply.cut_calls
        return begun + self._end_last_item("incomplete" if is_text_cut else "completed")

    def _final(self, reply: Reply) -> Json:
        if is_cut(reply):
            details = {"reason": "max_output_tokens"}
            response = self._response("incomplete") | {"incomplete_details": details}
        else:
            response = self._response("completed") | {"completed_at": int(time.time())}
        response |= {"usage": _usage(reply, self.reasoning_pieces)}
        response |= self._extra_fields([reply]) | verdict(reply)
        if response["store"]:
            self._store.add(response, self._request.input_items)
        return response

    def _response(self, status: str) -> Json:
        output = [item.as_json() for item in self._items if item.status != "in_progress"]
        return self._common_fields | {"status": status, "output": output}

    def _of_last_item(self, events: Events) -> bytes:
        index = {"output_index": len(self._items) - 1}
        return b"".join(self._event(kind, index | fields) for kind, fields in events)

    def _event(self, kind: str, fields: Json) -> bytes:
        data = {"type": f"response.{kind}", "sequence_number": next(self._numbers)} | fields
        return f"event: response.{kind}\n".encode() + event(data)


def _usage(reply: Reply, reasoning_tokens: int) -> Json:
    read = reply.prompt_tokens - reply.reused_tokens
    return {
        "input_tokens": reply.prompt_tokens,
        "input_tokens_details": {"cached_tokens": reply.reused_tokens, "cache_write_tokens": read},
        "output_tokens": reply.generated_tokens,
        "output_tokens_details": {"reasoning_tokens": reasoning_tokens},
        "total_tokens": reply.prompt_tokens + reply.generated_tokens,
    }
