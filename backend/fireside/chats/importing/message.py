"""One of another app's messages, and how what Fireside has no field for is written into it.

What the app showed in the reply goes into its text. What it kept folded, such as tool calls,
goes into the reasoning, which is folded here too.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field

from fireside.values.parts import Document

LEFT_OUT = "[left out: a picture or file]"
"""The text of a message, or of an attachment, whose content could not be kept."""
FILE, RECORDING, UNKNOWN = "picture or file", "recording", "content of an unknown kind"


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
    attachments: list[Document] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    """The titles of the pages and files that it cites, by address or name."""
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def is_blank(self) -> bool:
        return not (self.text or self.reasoning or self.attachments)

    def add_text(self, text: str) -> None:
        self.text = paragraphs(self.text, text)

    def add_reasoning(self, text: str) -> None:
        self.reasoning = paragraphs(self.reasoning, text)

    def add_step(self, heading: str, content: object) -> None:
        """Add a block under a heading to the reasoning, which is shown as plain text."""
        self.add_reasoning(f"[{heading}]\n{_as_text(content)}".rstrip())

    def add_call(self, tool: str, arguments: object) -> None:
        self.add_step(f"Tool call: {tool}".removesuffix(": "), arguments)

    def add_result(self, result: object) -> None:
        """Add what a tool returned: text, any JSON, or MCP's blocks of content."""
        blocks = result.get("content") if isinstance(result, dict) else result
        if isinstance(blocks, list) and all(isinstance(it, dict) and "type" in it for it in blocks):
            result = paragraphs(*map(self._block_text, blocks))
        if result not in (None, ""):
            self.add_step("Tool result", result)

    def add_error(self, error: str) -> None:
        self.add_text(f"[error: {error}]" if error else "")

    def add_source(self, address: str, title: str = "") -> None:
        if address:
            self.sources.setdefault(address, title)

    def attach(self, name: str, text: str = "", note: str = "") -> None:
        """Add a file. One without text leaves its name, and is counted as left out."""
        self.left_out[FILE] += not text
        if self.role != "user":  # The window lists only the user's attachments.
            missing = f"[left out: {name}]" if name else LEFT_OUT
            self.add_text(titled(name, fenced(text)) if text else missing)
        elif text:
            self.attachments.append(Document(name, text, note))
        elif name or self.text:
            self.attachments.append(Document(name or FILE, LEFT_OUT, "Only its name was imported."))
        else:
            self.text = LEFT_OUT

    def text_with_sources(self) -> str:
        lines = (
            f"{number}. {link(title, address)}"
            for number, (address, title) in enumerate(self.sources.items(), 1)
        )
        return paragraphs(self.text, "Sources:", "\n".join(lines)) if self.sources else self.text

    def _block_text(self, block: dict[str, object]) -> str:
        if re.search("image|audio", str(block["type"])):
            self.left_out[FILE] += 1
            return ""
        texts = [it for name in ("title", "url", "text") if isinstance(it := block.get(name), str)]
        return "\n".join(texts) if texts else _as_text(block)


def is_placeholder(document: Document) -> bool:
    """Return whether an attachment is only the name of a file that was left out."""
    return document.text == LEFT_OUT


def paragraphs(*texts: str | None) -> str:
    """Join the texts that are not empty, with blank lines between them."""
    return "\n\n".join(filter(None, texts))


def titled(title: str, body: str) -> str:
    """Return Markdown with a title in bold, if there is one, above `body`."""
    return paragraphs(f"**{_escaped(title)}**" if title.strip() else "", body)


def fenced(text: str, language: str = "") -> str:
    """Return text as a block of code in Markdown, whatever backticks it holds."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    tag = re.sub(r"[^\w+#-]", "", language)
    return f"{fence}{tag}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def link(title: str, address: str) -> str:
    """Return a link in Markdown, or only the name of what is not on the web."""
    label = _escaped(title or address)
    is_page = re.fullmatch(r"https?://[^\s<>]+", address)
    return f"[{label}](<{address}>)" if is_page else label


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _as_text(value: object) -> str:
    if value in (None, {}):
        return ""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
