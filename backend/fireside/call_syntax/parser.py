"""Parsing a reply's calls while they are written."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from fireside.call_syntax.cursor import Cursor, MismatchError, Reading
from fireside.call_syntax.notation import loads
from fireside.call_syntax.schema import Schema
from fireside.call_syntax.syntax import CallSyntax
from fireside.values.errors import InputError
from fireside.values.events import CallPiece
from fireside.values.tools import CutCall, Tool, ToolCall, new_call_id


class CallParser:
    """Is fed all text from the syntax's `opening` on, with control tokens spelled out."""

    def __init__(
        self, syntax: CallSyntax, tools: Sequence[Tool], used_ids: Collection[str] = ()
    ) -> None:
        self.calls: list[ToolCall] = []
        self._syntax, self._used_ids = syntax, set(used_ids)
        self._schemas = {each.name: Schema.of(dict(each.parameters)) for each in tools}
        self._cursor = Cursor()
        self._reading = self._read_calls()
        self._id = self._name = self._problem = ""
        self._arguments: list[str] | None = []
        """The JSON text of the call that is open, or `None` between calls."""
        self._pieces: list[CallPiece] = []

    @property
    def cut_call(self) -> CutCall | None:
        """The call that has been opened and not finished."""
        if self._arguments is None:
            return None
        return CutCall(self._name, "".join(self._arguments), *filter(None, [self._problem]))

    def feed(self, text: str) -> list[CallPiece]:
        self._cursor.text += text
        try:
            next(self._reading, None)
        except (ValueError, InputError, RecursionError):  # Such as a number that is too large.
            self._problem = "It could not be read."
        pieces, self._pieces = self._pieces, []
        return [
            CallPiece(id_, name, "".join(each.arguments for each in group))
            for (id_, name), group in itertools.groupby(pieces, lambda it: (it.id, it.name))
        ]

    def _read_calls(self) -> Reading[None]:
        syntax, cursor = self._syntax, self._cursor
        written: Mapping[str, str] | None = yield from cursor.expect(syntax.opening)
        while written is not None:
            self._name, self._arguments = "", []
            yield from self._read_call({**written, **(yield from cursor.expect(syntax.head))})
            if syntax.separator is None or not (yield from self._has_more()):
                return
            written = yield from cursor.take(syntax.separator)

    def _has_more(self) -> Reading[bool]:
        """Wait for more than white space, which is all that some templates put between calls."""
        while not self._cursor.text.strip():
            yield
        closing = self._syntax.closing
        return not closing or (yield from self._cursor.take(closing)) is None

    def _read_call(self, written: Mapping[str, str]) -> Reading[None]:
        self._name = written["name"]
        if (schema := self._schemas.get(self._name)) is None:
            raise MismatchError
        # The model's own id keeps the next prompt the same as the KV cache.
        is_usable = "id" in written and written["id"] not in self._used_ids
        self._id = written["id"] if is_usable else new_call_id()
        self._used_ids.add(self._id)
        self._pieces.append(CallPiece(self._id, self._name, ""))
        yield from self._syntax.notation.read(self._cursor, schema, self._emit)
        yield from self._cursor.expect(self._syntax.tail)
        self.calls.append(ToolCall(self._id, self._name, loads("".join(self._arguments or ()))))
        self._arguments = None

    def _emit(self, text: str) -> None:
        if text and self._arguments is not None:
            self._arguments.append(text)
            self._pieces.append(CallPiece(self._id, self._name, text))
