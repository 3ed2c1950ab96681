"""The items of a response's `output`, each with the events that tell of it as it is written."""

import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from fireside.serving.logprobs import as_entries
from fireside.serving.responses.tools import CUSTOM_INPUT, ClientTool
from fireside.serving.schema import Json
from fireside.values.logprobs import Logprob

Events = list[tuple[str, Json]]
"""Each has its type, without `response.`, and its own fields."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


class OutputItem(ABC):
    """An item that is being written."""

    def __init__(self, prefix: str) -> None:
        self.id, self.status = new_id(prefix), "in_progress"
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @abstractmethod
    def as_json(self) -> Json:
        """Return the item. While it is in progress, it has no content."""

    def begin(self) -> Events:
        return [("output_item.added", {"item": self.as_json()})]

    def add(self, piece: str) -> Events:
        self._pieces.append(piece)
        return self._delta(piece) if piece else []

    def end(self, status: str) -> Events:
        self.status = status
        return [*self._done(), ("output_item.done", {"item": self.as_json()})]

    @abstractmethod
    def _delta(self, piece: str) -> Events: ...

    @abstractmethod
    def _done(self) -> Events: ...

    def _event(self, kind: str, **fields: Any) -> Events:
        return [(kind, {"item_id": self.id, **fields})]


class TextItem(OutputItem):
    """The assistant's message, or its reasoning."""

    def __init__(self, *, is_reasoning: bool) -> None:
        super().__init__("rs" if is_reasoning else "msg")
        self.is_reasoning = is_reasoning
        self._kind = "reasoning_text" if is_reasoning else "output_text"
        self._logprobs: list[Json] = []
        self._unsent_logprobs: list[Json] = []

    def add_logprobs(self, logprobs: Sequence[Logprob]) -> None:
        """They go out with the next piece."""
        entries = as_entries(logprobs)
        self._logprobs += entries
        self._unsent_logprobs += entries

    def as_json(self) -> Json:
        content = [] if self.status == "in_progress" else [self._part()]
        item = {"id": self.id, "status": self.status, "content": content}
        if self.is_reasoning:
            return item | {"type": "reasoning", "summary": []}
        return item | {"type": "message", "role": "assistant"}

    def begin(self) -> Events:
        return super().begin() + self._in_part("content_part.added", part=self._part())

    def _delta(self, piece: str) -> Events:
        new, self._unsent_logprobs = self._unsent_logprobs, []
        return self._in_part(f"{self._kind}.delta", delta=piece, **self._listing(new))

    def _done(self) -> Events:
        done = self._in_part(f"{self._kind}.done", text=self.text, **self._listing(self._logprobs))
        return done + self._in_part("content_part.done", part=self._part())

    def _part(self) -> Json:
        annotations: Json = {} if self.is_reasoning else {"annotations": []}
        return {"type": self._kind, "text": self.text} | annotations | self._listing(self._logprobs)

    def _listing(self, logprobs: list[Json]) -> Json:
        return {} if self.is_reasoning else {"logprobs": logprobs}

    def _in_part(self, kind: str, **fields: Any) -> Events:
        return self._event(kind, content_index=0, **fields)


class CallItem(OutputItem):
    """A call of a function or a custom tool. Its text is the JSON of the model's arguments."""

    def __init__(self, call_id: str, tool: ClientTool) -> None:
        super().__init__("ctc" if tool.is_custom else "fc")
        self.call_id, self._tool = call_id, tool

    @property
    def has_all_arguments(self) -> bool:
        try:
            return isinstance(json.loads(self.text), dict)
        except (ValueError, RecursionError):
            return False

    def as_json(self) -> Json:
        tool = self._tool
        item = {"id": self.id, "status": self.status, "call_id": self.call_id, "name": tool.name}
        item |= {"namespace": tool.namespace} if tool.namespace else {}
        if tool.is_custom:
            return item | {"type": "custom_tool_call", "input": self._input()}
        return item | {"type": "function_call", "arguments": self.text}

    def _delta(self, piece: str) -> Events:
        if self._tool.is_custom:  # Its input is still inside a JSON string.
            return []
        return self._event("function_call_arguments.delta", delta=piece)

    def _done(self) -> Events:
        if self._tool.is_custom:
            whole = self._event("custom_tool_call_input.delta", delta=self._input())
            return whole + self._event("custom_tool_call_input.done", input=self._input())
        name = self._tool.name
        return self._event("function_call_arguments.done", name=name, arguments=self.text)

    def _input(self) -> str:
        return "" if self.status == "in_progress" else json.loads(self.text).get(CUSTOM_INPUT, "")
