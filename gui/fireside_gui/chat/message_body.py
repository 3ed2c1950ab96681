"""What a message says, as display parts: a reply's reasoning and text, or the user's bubble."""

import re
from collections.abc import Iterator

from fireside.chats.records import Node
from fireside.formats.saved import format_of
from fireside_gui.chat import constrained_reply
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import Part, Spans, plain_chunks, styled
from fireside_gui.text.reply import ReplyText

LONGEST_UNFOLDED = 3000
_FENCED = re.compile(
    r"^(?P<fence>`{3,})(?P<language>[^`\n]*)\n(?P<code>.*?)(?:^(?P=fence)`*[ \t]*$\n?|\Z)",
    re.MULTILINE | re.DOTALL,
)
_INLINE_CODE = re.compile(r"(?<!`)`([^`\u2028]+)`(?!`)")


class MessageBody:
    """One message's text, which is parsed only as far as it has changed."""

    def __init__(self, node: Node, assets: Assets | None) -> None:
        self._node, self._assets = node, assets
        self._reply = ReplyText(assets, "bubble" if node.role == "user" else "")
        self._reasoning = ReplyText(assets, "reasoning")

    def reasoning(self) -> list[Part]:
        if self._reasoning.is_provisional and self._node.text:
            self._reasoning = ReplyText(self._assets, "reasoning")
        return self._reasoning.parts(self._node.reasoning.lstrip())

    def answer(self, *, is_writing: bool) -> list[Part]:
        node = self._node
        if self._reply.is_provisional and not is_writing:
            self._reply = ReplyText(self._assets)
        if named := format_of(node.setup):
            is_open = is_writing or node.message.tool_calls
            validity = [] if is_open else [constrained_reply.validity(node, named)]
            return [*constrained_reply.body(node.text, named, self._reply), *validity]
        return self._reply.parts(node.text.removeprefix(" "))

    def bubble(self, *, is_unfolded: bool) -> list[Part]:
        node = self._node
        is_long = len(node.text) > LONGEST_UNFOLDED
        is_cut = is_long and not is_unfolded
        text = node.text[: LONGEST_UNFOLDED // 3] + "…" if is_cut else node.text
        text = re.sub(r"\r\n?", "\n", text)
        files = [
            f"Attached: {each.name}{' (searched)' if each.is_searched else ''}"
            for each in node.message.documents
        ]
        is_wide = is_long or "\t" in text or _FENCED.search(text)
        line = Part("bubble", sample="" if is_wide else "\n".join([*files, text]), within="bubble")
        parts = [
            line._replace(spans=(styled(name, "small", "accent", link=f"file.{number}"),))
            for number, name in enumerate(files)
        ]
        parts += self._with_code(text, line)
        if is_long:
            label = f"Show all {len(node.text):,} characters" if is_cut else "Show less"
            parts.append(line._replace(spans=(styled(label, "small", "accent", link="fold"),)))
        return parts

    def _with_code(self, text: str, line: Part) -> Iterator[Part]:
        """Format the code in what the user typed, and nothing else."""
        start = 0
        for number, block in enumerate(_FENCED.finditer(text)):
            yield from _lines(text[start : block.start()].removesuffix("\n"), line)
            yield from self._reply.code(block["language"], block["code"], number)
            start = block.end()
        yield from _lines(text[start:], line)


def _lines(text: str, line: Part) -> list[Part]:
    return [line._replace(spans=_spans(each)) for each in plain_chunks(text)] if text else []


def _spans(text: str) -> Spans:
    stretches = enumerate(_INLINE_CODE.split(text))
    return tuple(styled(each, "code") if at % 2 else styled(each) for at, each in stretches if each)
