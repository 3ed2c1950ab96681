"""The latest responses, which a request may go on from. They are never written to the disk."""

import json
from dataclasses import dataclass

from fireside.serving.errors import ApiError
from fireside.serving.schema import Json

MOST_RESPONSES, MOST_BYTES = 1000, 64_000_000
_GONE = (
    "Fireside keeps only the latest responses that were made with store: true, and only until "
    "its server stops. Send the whole conversation as input."
)


@dataclass(frozen=True)
class _Stored:
    response: Json
    conversation: list[Json]
    size: int


class ResponseStore:
    """Drops the oldest when it is full. Only the server's own thread changes it."""

    def __init__(self) -> None:
        self._stored: dict[str, _Stored] = {}
        self._output_items: dict[str, Json] = {}
        self._size = 0

    def add(self, response: Json, input_items: list[Json]) -> None:
        size = len(json.dumps([response, input_items]))
        self._stored[response["id"]] = _Stored(response, input_items + response["output"], size)
        self._output_items |= {item["id"]: item for item in response["output"]}
        self._size += size
        while len(self._stored) > MOST_RESPONSES or self._size > MOST_BYTES:
            self.delete(next(iter(self._stored)))

    def response(self, response_id: str) -> Json:
        return self._find(response_id).response

    def conversation(self, response_id: str) -> list[Json]:
        """Return the items up to the end of a response, for `previous_response_id`."""
        if not (stored := self._stored.get(response_id)):
            message = f"There is no previous response {response_id[:100]!r}. {_GONE}"
            raise ApiError(message, "previous_response_id", "previous_response_not_found")
        return stored.conversation

    def item(self, item_id: str, param: str) -> Json:
        if not (item := self._output_items.get(item_id)):
            raise ApiError(f"There is no item {item_id[:100]!r}. {_GONE}", param, "not_found", 404)
        return item

    def delete(self, response_id: str) -> None:
        stored = self._find(response_id)
        del self._stored[response_id]
        self._size -= stored.size
        for item in stored.response["output"]:
            del self._output_items[item["id"]]

    def _find(self, response_id: str) -> _Stored:
        if response_id not in self._stored:
            message = f"There is no response {response_id[:100]!r}. {_GONE}"
            raise ApiError(message, None, "not_found", 404)
        return self._stored[response_id]
