"""One of another app's messages, and how what Fireside has no field for is written into it.

What the app showed in the reply goes into its text. What it kept folded, such as the passages
that it retrieved, goes into the reasoning, which is folded here too.
"""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field, replace

from fireside.chats.importing import pictures
from fireside.chats.importing.markup import as_text, fenced, headed, link, paragraphs, titled
from fireside.chats.importing.surroundings import text_of
from fireside.chats.importing.tool_use import Call, Event, Prose, Result
from fireside.readers.images import is_image
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError
from fireside.values.parts import Document, Image

LEFT_OUT = "[left out: a picture or file]"
"""The text of a message, or of an attachment, whose content could not be kept."""
LEFT_OUT_NOTE = re.compile(r"(?m)^\[left out: .*\]$")
FILE, RECORDING, UNKNOWN = "picture or file", "recording", "content of an unknown kind"
_CALL_ID_LENGTH = 9  # As `new_call_id` makes them.


@dataclass(kw_only=True)
class ImportedMessage:
    """A message as a reader found it. It names its parent by the app's id."""

    key: str
    parent: str | None
    role: str
    text: str = ""
    released_text: str = ""
    """The text as the first release read it, by which a copy that it imported is recognised."""
    reasoning: str = ""
    reasoning_seconds: float = 0.0
    created: float | None = None
    model: str = ""
    is_partial: bool = False
    """Whether it is only the start of a reply, and joins the message that follows."""
    events: list[Event] = field(default_factory=list)
    """Its calls and results and what came before each. `text` and `reasoning` follow the last."""
    answers: str | None = None
    """In a tool's message, the app's id for the call."""
    attachments: list[Document | Image] = field(default_factory=list)
    marked: dict[str, Image] = field(default_factory=dict)
    """The pictures of a reply and of its results, by the markers that stand for them in those."""
    sources: dict[str, str] = field(default_factory=dict)
    """The titles of the pages and files that it cites, by address or name."""
    left_out: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    """Why pictures that the export holds could not be read."""
    cancel: Cancel = field(default_factory=Cancel)

    @property
    def is_blank(self) -> bool:
        return not (self.text or self.reasoning or self.attachments or self.uses_tools)

    @property
    def uses_tools(self) -> bool:
        return not all(isinstance(each, Prose) for each in self.events)

    def flattened(self) -> "ImportedMessage":
        """Return it as earlier versions read it: one text, with the tools in its reasoning.

        The copy's `events` hold all of it too.
        """
        events = [*self.events, Prose(self.text, self.reasoning)]
        text = paragraphs(*(each.text for each in events if isinstance(each, Prose)))
        reasoning = paragraphs(*(each.reasoning for each in events))
        return replace(self, text=text, reasoning=reasoning, events=events)

    def add_text(self, text: str) -> None:
        self.text = paragraphs(self.text, text)

    def add_reasoning(self, text: str) -> None:
        self.reasoning = paragraphs(self.reasoning, text)

    def add_step(self, heading: str, content: object) -> None:
        """Add a block under a heading to the reasoning, which is shown as plain text."""
        self.add_reasoning(headed(heading, content))

    def add_call(
        self,
        tool: str,
        arguments: object,
        key: str | None = None,
        *,
        server: str = "",
        parameter: str = "input",
    ) -> None:
        """Add a call. Arguments that are not a JSON object become the value of `parameter`."""
        place = f"{self.key} {len(self.events)}".encode(errors="replace")
        lasting_id = hashlib.sha256(place).hexdigest()[:_CALL_ID_LENGTH]
        self._add_event(Call(tool, arguments, key, server, parameter, lasting_id))

    def add_result(self, result: object, key: str | None = None, *, is_error: bool = False) -> None:
        """Add what a tool returned: text, any JSON, MCP's blocks of content, or `None`."""
        blocks = result
        if isinstance(result, dict):
            blocks, is_error = result.get("content"), is_error or result.get("isError") is True
        if isinstance(blocks, list) and all(isinstance(it, dict) and "type" in it for it in blocks):
            result = paragraphs(*map(self._block_text, blocks))
        self._add_event(Result(None if result is None else as_text(result), key, is_error))

    def add_error(self, error: str) -> None:
        self.add_text(f"[error: {error}]" if error else "")

    def add_source(self, address: str, title: str = "") -> None:
        if address:
            self.sources.setdefault(address, title)

    def attach(self, name: str, text: str = "", note: str = "", *, data: bytes = b"") -> None:
        """Add a file: its text, or `data` if that is a picture, or else only its name."""
        if not text and self.add_picture(name, data):
            return
        self.left_out[FILE] += not text
        if self.role != "user":  # The window lists only the user's attachments.
            missing = f"[left out: {name}]" if name else LEFT_OUT
            self.add_text(titled(name, fenced(text)) if text else missing)
        elif text:
            self.attachments.append(Document(name, text, note))
        elif name or self.text:
            self.attachments.append(placeholder(name))
        else:
            self.text = LEFT_OUT

    def attach_file(self, name: str, data: bytes) -> None:
        """Add a file that the export holds whole, or with no `data` lacks."""
        self.attach(name, *text_of(data, name, self.cancel), data=data)

    def add_picture(self, name: str, data: bytes) -> bool:
        """Add a picture, and return whether it could be read."""
        if not (image := self._image(name, data)):
            return False
        if self.role == "user":
            self.attachments.append(image)
        else:
            self.add_text(self._mark(image))
        return True

    def list_of_sources(self) -> str:
        lines = (
            f"{number}. {link(title, address)}"
            for number, (address, title) in enumerate(self.sources.items(), 1)
        )
        return paragraphs("Sources:", "\n".join(lines)) if self.sources else ""

    def _image(self, name: str, data: bytes) -> Image | None:
        if is_image(data) and self.role.lower() not in ("system", "developer"):
            try:
                return pictures.named_image(data, name, self.cancel)
            except InputError as error:
                self.problems.append(str(error))
        return None

    def _mark(self, image: Image) -> str:
        marker = pictures.marker_for(image)
        self.marked[marker] = image
        return marker

    def _add_event(self, event: Call | Result) -> None:
        if self.text or self.reasoning:
            self.events.append(Prose(self.text, self.reasoning))
            self.text = self.reasoning = ""
        self.events.append(event)

    def _block_text(self, block: dict[str, object]) -> str:
        if re.search("image|audio", str(block["type"])):
            image = self._image("", pictures.from_block(block))
            self.left_out[FILE] += not image
            return self._mark(image) if image else ""
        texts = [it for name in ("title", "url", "text") if isinstance(it := block.get(name), str)]
        return "\n".join(texts) if texts else as_text(block)


def placeholder(name: str) -> Document:
    """Return the attachment that stands for a file that was left out."""
    return Document(name or FILE, LEFT_OUT, "Only its name was imported.")


def is_placeholder(document: Document) -> bool:
    """Return whether an attachment is only the name of a file that was left out."""
    return document.text == LEFT_OUT
