"""Listing a server's models, and having one reply."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from fireside.decode.reader import ReplyReader
from fireside.decode.reply_builder import ReplyBuilder
from fireside.formats.check import mismatch
from fireside.remote.body import body_for, reply_begun
from fireside.remote.calls import CallAssembler
from fireside.remote.connection import CONNECT_SECONDS, Connection, Json
from fireside.remote.logprobs import may_refuse_logprobs, read_logprobs
from fireside.remote.service import DIALECTS, RemoteModel, Service
from fireside.remote.token_alignment import TokenAlignment
from fireside.remote.vision import refuses_images, stated_vision
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, RemoteError
from fireside.values.events import Event, Finish, Notice, Piece, Reply
from fireside.values.format import Format
from fireside.values.request import TurnRequest
from fireside.values.seeing import REFUSED_IMAGES, missing_images
from fireside.values.text import well_formed

# Before its first word, a server may be loading the model or reading a long chat.
FIRST_WORD_SECONDS, STALL_SECONDS = 600, 60
_CHAT = "chat/completions"
_NO_LOGPROBS = "The server gave no probabilities for this reply."


def with_models(service: Service, key: str, cancel: Cancel) -> Service:
    """Ask a server what it has, and so what it is."""

    def take(received: Json) -> None:
        listed.update((each["id"] + "", each) for each in received["data"] or ())
        answer.update(received)

    answer: Json = {}
    listed: dict[str, Json] = {}
    connection = Connection(service, key, cancel)
    connection.request("models", None, take)
    if not listed:
        raise RemoteError(f"{service.host} answers, but has no models.")
    # `owned_by` identifies the kind of server. A gateway lists several, and counts as generic.
    owners = (str(each.get("owned_by")) for each in listed.values())
    kinds = {"openai" if it.startswith(("openai", "system")) else it for it in owners}
    kind = "library" if "library" in kinds else kinds.pop() if len(kinds) == 1 else ""
    return replace(
        service,
        kind=kind if kind in DIALECTS else "",
        models=tuple(listed),
        contexts=tuple(map(_context, listed.values())),
        vision=tuple(map(stated_vision(connection, answer).get, listed)),
    )


def _context(model: Json) -> int:
    """These are the fields of llama-server, vLLM, and OpenRouter or Fireside."""
    own = _count(model.get("meta"), "n_ctx")
    return max(0, own or _count(model, "max_model_len") or _count(model, "context_length"))


class RemoteTurn:
    """Sends the events of a local turn. A failure in mid-reply is raised after the `Reply`."""

    def __init__(
        self,
        model: RemoteModel,
        request: TurnRequest,
        cancel: Cancel,
        send: Callable[[Event], object],
    ) -> None:
        self._request, self._cancel, self._send = request, cancel, send
        self._model, self._body = model, body_for(model, request)
        self._connection = Connection(model.service, model.service.key(), cancel)
        self._connection.patience = FIRST_WORD_SECONDS
        self._text_before = begun.full_text if (begun := reply_begun(request)) else ""
        # Some servers leave the reasoning in the text.
        self._reader = ReplyReader(bytes, {}, (), is_continuation=bool(self._text_before))
        self._calls = CallAssembler(request)
        is_constrained, seed = request.constraint is not None, self._body.get("seed", -1)
        self._reply = ReplyBuilder(is_constrained, seed, reader=self._reader)
        self._alignment = None if request.logprobs is None else TokenAlignment()
        self._reason_to_end = self._why_no_logprobs = ""
        self._usage: Json = {}

    def run(self) -> None:
        failure = None
        try:
            is_over = self._ask()
            if self._reason_to_end in ("error", "abort") or not (is_over or self._reason_to_end):
                raise self._connection.broken()
            finish = self._finish
        except CancelledError:
            finish = "cancelled"
        except RemoteError as error:
            finish, failure = "error", error
        self._show_text(self._reader.finish(), {})
        self._show(self._alignment.finish() if self._alignment else ())
        reply = self._summary(finish)
        self._show(map(Notice, self._warnings(reply)))
        self._send(reply)
        if failure:
            raise failure

    def _ask(self) -> bool:
        """Return whether the response was complete. Refused old pictures go again as text."""
        messages = self._request.messages
        missing = missing_images(messages)
        if missing and self._model.can_see is not False:
            try:
                return self._post()
            except RemoteError as error:
                if self._reply.timer.tokens or not refuses_images(error, self._model):
                    raise
                if messages[-1].role == "user" and (new := messages[-1].images):
                    raise RemoteError(
                        f"{self._model.title} did not take {new[0].name}. Choose a model that can "
                        f"see, or remove the picture. {error}"
                    ) from None
                missing = f"{REFUSED_IMAGES} {error}"
                self._body = body_for(self._model, self._request, None)
        if missing:
            self._send(Notice(missing))
        return self._post()

    def _post(self) -> bool:
        """A request whose log probabilities are refused goes again without them."""
        try:
            return self._connection.request(_CHAT, self._body, self._take)
        except RemoteError as error:
            if not self._alignment or self._reply.timer.tokens or not may_refuse_logprobs(error):
                raise
            self._why_no_logprobs = str(error)
        body = {name: it for name, it in self._body.items() if not name.endswith("logprobs")}
        return self._connection.request(_CHAT, body, self._take)

    @property
    def _finish(self) -> Finish:
        return "length" if self._reason_to_end == "length" else "end"

    def _take(self, chunk: Json) -> None:
        self._usage = dict(chunk.get("usage") or self._usage)
        if dropped := _count(chunk, "dropped_messages"):
            self._reply.dropped_messages = dropped
        for choice in (chunk.get("choices") or [])[:1]:
            delta = choice.get("delta") or choice.get("message") or {}
            self._reason_to_end = choice.get("finish_reason") or self._reason_to_end
            reasoning = _text(delta.get("reasoning_content") or delta.get("reasoning"))
            text = _text(delta.get("content") or delta.get("refusal"))
            calls = delta.get("tool_calls") or ()
            if reasoning or text or calls:
                self._reply.timer.count_token()
                self._connection.patience = STALL_SECONDS
            self._show_text(
                self._reader.feed_reasoning(reasoning) + self._reader.feed_text(text), choice
            )
            for each in calls:
                self._show(self._calls.feed(each))

    def _show_text(self, pieces: list[Piece], choice: Json) -> None:
        self._show(pieces)
        if self._alignment:
            tokens = list(read_logprobs(choice, self._request.logprobs or 0))
            self._show(self._alignment.feed(tokens, pieces))

    def _show(self, events: Iterable[Event]) -> None:
        for event in events:
            self._send(event)

    def _summary(self, finish: Finish) -> Reply:
        usage, reply, constraint = self._usage, self._reply, self._request.constraint
        # The timer has counted chunks, and one may hold several tokens.
        reply.timer.tokens = _count(usage, "completion_tokens") or reply.timer.tokens
        reply.prompt_tokens = _count(usage, "prompt_tokens")
        reply.reused_tokens = _count(usage.get("prompt_tokens_details"), "cached_tokens")
        was_cut = finish != "end" or self._reason_to_end == "content_filter"
        reply.tool_calls, reply.cut_calls = self._calls.finish(was_cut=was_cut)
        # Whatever the server says: several report `stop` after calls.
        if reply.tool_calls and not was_cut:
            finish, reply.problem = "tool_calls", ""
        elif finish == "end" and isinstance(constraint, Format):  # It may have ignored the format.
            reply.problem = mismatch(constraint, self._text_before + self._reader.text, Cancel())
        return reply.build(finish)

    def _warnings(self, reply: Reply) -> Iterator[str]:
        if self._reason_to_end == "content_filter":
            yield "The server's content filter ended this reply."
        has_none = self._alignment and not self._alignment.has_placed_any
        if has_none and reply.text and reply.finish not in ("cancelled", "error"):
            yield f"{_NO_LOGPROBS} {self._why_no_logprobs}".strip()
        words = sum(len(_text(each["content"]).split()) for each in self._body["messages"])
        # Fewer tokens than words means that the server cut the prompt, as Ollama does silently.
        if 0 < (seen := reply.prompt_tokens) < words:
            yield f"The server left out part of this chat: it read only {seen:,} tokens."
        if "tools" in self._body and reply.finish in ("end", "length") and not reply.cut_calls:
            if self._drops_tools():
                yield "This model was not told of the tools: its template has no place for them."
            elif reply.finish == "end" and self._request.tool_choice.mode == "required":
                yield "A tool call was required, but the server made none."

    def _drops_tools(self) -> bool:
        """llama-server accepts tools for any template, and silently leaves them out of some."""
        properties: Json = {}
        if self._model.service.kind == "llamacpp":
            self._connection.patience = CONNECT_SECONDS
            route = f"../props?model={quote(self._model.name, safe='')}"
            with suppress(RemoteError, CancelledError):
                self._connection.request(route, None, properties.update)
        able = properties.get("chat_template_caps")
        names = ("supports_tools", "supports_tool_calls")
        return isinstance(able, dict) and all(able.get(each) is False for each in names)


def _text(value: object) -> str:
    if isinstance(value, list):
        return "".join(_text(part.get("text")) for part in value)
    return well_formed(value) if isinstance(value, str) else ""


def _count(fields: object, name: str) -> int:
    value = fields.get(name) if isinstance(fields, dict) else 0
    return value if isinstance(value, int) else 0
