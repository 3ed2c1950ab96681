"""The common form of other apps' chats, and its conversion to Fireside's tree of messages."""

import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from fireside.chats.importing.lenient import text_within
from fireside.chats.importing.markup import paragraphs
from fireside.chats.importing.message import UNKNOWN, ImportedMessage
from fireside.chats.importing.nodes import Flattened, Nodes, with_known_role
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, title_for
from fireside.values.messages import Message

IMPORT_VERSION = "import_version"
"""A key in an imported reply's setup. The first release, which read less, did not write it."""
WITH_CALLS = 3
"""The first `IMPORT_VERSION` to keep calls and results as such, and not as reasoning."""
IMPORTED_FILE = "imported_file"
"""Another key there, which holds `Tree.file`."""


class BrokenError(Exception):
    """A chat cannot be imported. The message says why, for the report."""


@dataclass(frozen=True)
class Tree:
    """A chat, ready to be saved. Parents come first, and a taken id is replaced on saving."""

    record: ChatRecord
    nodes: list[Node]
    left_out: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    """Why pictures that the export holds could not be read."""
    is_ours: bool = False
    """Whether its ids are those that the messages had in Fireside."""
    app: str = "Fireside"
    has_lasting_id: bool = True
    """False if the app gave it no id, so that the one made for it changes with its title."""
    file: str = ""
    """For such a chat, the name that the app gave its file, which outlasts a renaming."""
    released_texts: dict[int, str] = field(default_factory=dict)
    """The text that the first release read for each node."""
    released_system: str = ""
    flattened: dict[int, Flattened] = field(default_factory=dict)
    """By the id of each such reply's first message."""


@dataclass(kw_only=True)
class ForeignChat:
    """A chat as a reader found it."""

    app: str
    key: str | None
    file: str = ""
    title: str = ""
    created: float | None = None
    updated: float | None = None
    pinned: bool = False
    archived: bool = False
    folder: str = ""
    system: str = ""
    released_system: str = ""
    """The system prompt that the first release read, where that was another."""
    draft: Message = EMPTY_DRAFT
    head: str | None = None
    messages: list[ImportedMessage] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """What Fireside has no place for, by its noun."""

    def add(self, message: ImportedMessage, record: object = None) -> None:
        """Add a message. If nothing was read although its `record` holds text, that is counted."""
        if message.is_blank and not +message.left_out and text_within(record):
            self.left_out[UNKNOWN] += 1
        self.messages.append(message)

    def tree(self) -> Tree:
        """Convert the chat to Fireside's records."""
        times = [each.created for each in self.messages if each.created]
        created = self.created or min(times, default=self.updated or time.time())
        ordered = [with_known_role(each) for each in self.parents_first()]
        setup = {"model": self.app, "imported_from": self.app, IMPORT_VERSION: WITH_CALLS}
        built = Nodes(ordered, created, setup | ({IMPORTED_FILE: self.file} if self.file else {}))
        nodes, head = list(built.by_id.values()), built.by_key.get(self.head)
        first = next((each for each in nodes if each.role == "user"), None)
        record = ChatRecord(
            id=id_for(f"{self.app} {self.key or self._identity(ordered)}"),
            title=" ".join(self.title.split()) or title_for(first.message if first else self.draft),
            created=created,
            updated=self.updated or max(times, default=created),
            pinned=self.pinned,
            archived=self.archived,
            folder=" ".join(self.folder.split()),
            head=head.id if head else max((each.id for each in nodes), default=None),
            system=self._system(ordered),
            draft=self.draft,
        )
        for each in self.messages:
            self.left_out.update(each.left_out)
        prompts = (it.released_text for it in self.messages if it.role == "system")
        return Tree(
            record,
            nodes,
            self.left_out,
            problems=[problem for each in self.messages for problem in each.problems],
            app=self.app,
            has_lasting_id=bool(self.key),
            file=self.file,
            released_texts=built.released_texts,
            flattened=built.flattened,
            released_system=self.released_system or self.system or next(filter(None, prompts), ""),
        )

    def parents_first(self) -> Iterator[ImportedMessage]:
        """Yield each message before those that follow it. One whose parent is gone is a root."""
        known = {each.key: each for each in self.messages}
        children: dict[str | None, list[ImportedMessage]] = defaultdict(list)
        for imported in known.values():
            children[imported.parent if imported.parent in known else None].append(imported)
        waiting, count = _newest_first(children[None]), 0
        while waiting:
            imported, count = waiting.pop(), count + 1
            yield imported
            waiting += _newest_first(children[imported.key])
        if count < len(known):
            raise BrokenError("its messages follow each other in a circle")

    def _identity(self, ordered: list[ImportedMessage]) -> str:
        """Stand in for a missing id. Stored chats were named by this, so it cannot change."""
        openings = (it.released_text for it in ordered if it.role == "user")
        names = [each.key for each in self.messages[:1]]
        return f"{self.created} {self.title} {names} {next(filter(None, openings), '')}"

    def _system(self, ordered: list[ImportedMessage]) -> str:
        """Join the system messages of the branch that is showing. A chat here has one prompt."""
        showing = {self.head}
        for each in reversed(ordered):
            if each.key in showing:
                showing.add(each.parent)
        prompts = [it for it in ordered if it.role == "system" and it.text]
        kept = [it.text for it in prompts if it.key in showing] or [it.text for it in prompts[:1]]
        others = {it.text for it in prompts} - {self.system, *kept}
        self.left_out["system prompt of another branch"] += len(others)
        return paragraphs(*dict.fromkeys([self.system, *kept]))


def id_for(identity: str) -> str:
    """Return a chat id that is the same at every import."""
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]


def unnamed_folder(kind: str, key: str) -> str:
    """Return a name for a folder of which the export holds only the id, if any."""
    return f"{kind} {id_for(key)[:4]}" if key else ""


def _newest_first(versions: list[ImportedMessage]) -> list[ImportedMessage]:
    are_dated = all(each.created for each in versions)
    return sorted(versions, key=lambda imported: imported.created or 0 if are_dated else 0)[::-1]
