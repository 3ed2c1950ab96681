"""Searching a chat's documents for a message, off the window's thread."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fireside.chats.records import ChatRecord
from fireside.documents.replying_model import ReplyingModel
from fireside.values.cancel import Cancel
from fireside.values.errors import FiresideError
from fireside.values.messages import Message
from fireside.values.parts import Document, Image
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Listener
from fireside_gui.state.services import Services

_MOST_REMEMBERED = 4


class _Question(NamedTuple):
    """All that decides what is found, apart from the collections' content."""

    message: Message
    model: ReplyingModel
    history: Sequence[Message]


class ChatRetrieval:
    """Gives read-ahead, the preview and Send the same passages, from one search at a time.

    A search is not cancelled by the next key, or a long file would never be indexed.
    """

    def __init__(self, services: Services, record: ChatRecord) -> None:
        self._services, self._record = services, record
        self._known: list[tuple[_Question, Message | FiresideError]] = []
        self._latest: Message | None = None
        self._running: Ticket | None = None
        self._is_outdated = False
        self._waiting: list[Callable[[], object]] = []

    def prepared(
        self, history: Sequence[Message], message: Message, ask_again: Callable[[], object]
    ) -> Message | None:
        """Return the message as the model gets it, or else nothing, and later call `ask_again`."""
        collections = self._services.setups.of(self._record).collections
        asked = (each for each in (message, *history) if each.role == "user")
        has_documents = any(not isinstance(it, Image) for each in asked for it in each.parts)
        if message.is_blank or not (collections or has_documents):
            return message
        question = _Question(message, self._services.replying_model(self._record), history)
        for known, answer in self._known:
            if known == question:
                if isinstance(answer, FiresideError):
                    self._known.remove((known, answer))  # Its cause may be mended by the next time.
                    raise answer
                return answer
        if ask_again not in self._waiting:
            self._waiting.append(ask_again)
        if not self._running:
            self._search(question)
        return None

    def will_be_searched(self, document: Document) -> bool:
        return bool(self._latest and document.with_search(True) in self._latest.documents)

    def forget_results(self) -> None:
        """A collection has changed."""
        self._known, self._is_outdated = [], True

    def close(self) -> None:
        self._services.backend.abandon(self._running)
        self._running, self._waiting = None, []

    def _search(self, question: _Question) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            (message, model, history), prepare = question, self._services.retriever.prepare
            send(
                prepare(history, message, model, cancel, read_ahead=ahead, is_indexing=is_indexing)
            )

        def listen(answer: Message | Done) -> None:
            if isinstance(answer, Message):
                self._latest = answer
                self._finish(question, answer)
            elif answer.error:
                self._finish(question, answer.error)

        is_unsent = not any(each is self._latest for each in question.history)
        ahead = self._latest.sources if self._latest and is_unsent else None
        known, names = self._services.collections.all, question.model.setup.collections
        is_indexing = any(known[name].is_being_indexed for name in names)
        self._is_outdated = False
        self._running = self._services.backend.spawn(job, listen)

    def _finish(self, question: _Question, answer: Message | FiresideError) -> None:
        is_outdated, waiting = self._is_outdated, self._waiting
        self._running, self._waiting = None, []
        self._known = [(question, answer), *self._known][:_MOST_REMEMBERED]
        # An outdated result is still used once, or nothing could be sent while a folder is indexed.
        for ask_again in waiting:
            ask_again()
        if is_outdated:
            self._known = []
