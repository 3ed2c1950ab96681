"""Documents in `fireside run`: searching them for a message, and saying what the model got."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from fireside.chats.records import Node
from fireside.cli.console import Console, printable
from fireside.cli.conversation import Conversation
from fireside.cli.replier import Replier
from fireside.documents.collection_list import CollectionList
from fireside.documents.replying_model import EngineModel
from fireside.files.paths import data_folder
from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.messages import Message, searched_documents
from fireside.values.request import TurnRequest
from fireside.values.sources import Sources

if TYPE_CHECKING:
    from fireside.cli.current_collections import CurrentCollections
    from fireside.documents.retrieval import Retriever

Treatment = Literal["mark", "search", "read_all"]
"""A message that gets no reply of its own only has its long documents marked."""


class TerminalRetrieval:
    """Gives the user's messages their sources. `remedy` is the flag or command that reads all."""

    def __init__(self, replier: Replier, remedy: str) -> None:
        self._replier, self._remedy = replier, remedy
        self._notes: dict[object, dict[TurnRequest, str]] = {}
        """By model."""
        self._said: set[str] = set()

    def add(
        self, conversation: Conversation, message: Message, treatment: Treatment, console: Console
    ) -> None:
        """Append a message of the user's. If its search fails or is stopped, it is still kept."""
        try:
            # First, or a long file would stay in the message whole, and leave no room for the next.
            message = self._prepared(conversation, message, "mark", console)
            if treatment == "search":
                message = self._prepared(conversation, message, treatment, console)
        finally:
            conversation.add(Node(message))
        if treatment == "read_all":  # It can take hours, so the question is saved before it.
            self.renew(conversation, treatment, console)

    def renew(self, conversation: Conversation, treatment: Treatment, console: Console) -> None:
        """Give the last message, which is the user's, a new version if it gets other sources."""
        question = conversation.nodes.pop()
        found = question.message
        try:
            found = self._prepared(conversation, found, treatment, console)
        finally:
            if found == question.message:
                conversation.nodes.append(question)
            else:
                conversation.add(question.edited(found))

    def _prepared(
        self, conversation: Conversation, message: Message, treatment: Treatment, console: Console
    ) -> Message:
        """Return a message that would follow the conversation, as the model gets it."""
        history = conversation.messages()
        has_documents = any(each.parts for each in (message, *history))
        if not (has_documents or conversation.setup.collections or treatment == "read_all"):
            return message
        from fireside.documents.read_all import read_all
        from fireside.documents.retrieval import marked

        def report(event: Progress | TurnRequest) -> None:
            if isinstance(event, Progress):
                console.progress(event)

        def work(cancel: Cancel) -> Message:
            if treatment == "mark":  # It takes a moment only, so Ctrl-C is left to what follows.
                return marked(history, message, model, Cancel())
            if treatment == "read_all":
                notes = self._notes.setdefault(model.info.path, {})
                return read_all(history, message, model, cancel, report, notes)
            for name in model.setup.collections:
                self._collections.update(name, cancel, console)
            return self._retriever.prepare(history, message, model, cancel)

        model = self._model_for(conversation, console)
        found = self._replier.session.run(work)
        if found.sources and not found.sources.are_notes:
            self._announce([*history, found], found.sources, console)
            self._say_once(self._collections.problem, console)
        return found

    def _model_for(self, conversation: Conversation, console: Console) -> EngineModel:
        """A saved chat or a preset may name a collection that has been removed since."""
        model = self._replier.model_for(conversation, console)
        chosen = model.setup.collections
        known = CollectionList(data_folder()).entries() if chosen else {}
        for name in (each for each in chosen if each not in known):
            notice = f"The collection “{name}” no longer exists, so it is not searched."
            self._say_once(notice, console)
        existing = tuple(each for each in chosen if each in known)
        setup = dataclasses.replace(model.setup, collections=existing)
        return dataclasses.replace(model, setup=setup)

    @functools.cached_property
    def _collections(self) -> "CurrentCollections":
        from fireside.cli.current_collections import CurrentCollections

        return CurrentCollections()

    @functools.cached_property
    def _retriever(self) -> "Retriever":
        from fireside.documents.retrieval import Retriever

        return Retriever(self._collections.search)

    def _announce(self, messages: Sequence[Message], sources: Sources, console: Console) -> None:
        """Say of each attachment that is searched why it is."""
        too_long, context = searched_documents(messages, ()), self._replier.info.context
        for each in searched_documents(messages, range(len(messages))):
            if each.name in sources.attachments:
                cause = "is too long for" if each in too_long else "has dropped out of"
                notice = (
                    f"{each.name} {cause} the context of {context:,} tokens, so it is searched "
                    f"for passages. {self._remedy} reads all of it, part by part."
                )
                self._say_once(notice, console)

    def _say_once(self, notice: str, console: Console) -> None:
        if notice and notice not in self._said:
            self._said.add(notice)
            console.say(printable(f"fireside: {' '.join(notice.split())}"))


def last_sources(conversation: Conversation) -> Sources | None:
    asked = (node for node in reversed(conversation.nodes) if node.role == "user")
    return next((node.message.sources for node in asked), None)


def listed(sources: Sources, *, with_text: bool = False) -> Iterator[str]:
    """Yield the lines that say what a reply was given."""
    yield printable(sources.summary + (":" if sources.passages else "."))
    for number, each in enumerate(sources.passages, 1):
        yield printable(f"  [{number}] {' '.join(each.place.split())}")
        if with_text:
            yield printable(f"{each.text}\n")


def as_json(sources: Sources) -> list[dict[str, object]]:
    return [{"file": it.file, "page": it.page, "text": it.text} for it in sources.passages]
