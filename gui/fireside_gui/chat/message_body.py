"""What a message says, as display parts: a reply's reasoning and text, or the user's bubble."""

from fireside.chats.records import Node
from fireside.formats.saved import format_of
from fireside_gui.chat import constrained_reply
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import Part, plain_chunks, styled
from fireside_gui.text.reply import ReplyText

LONGEST_UNFOLDED = 3000


class MessageBody:
    """One message's text, which is parsed only as far as it has changed."""

    def __init__(self, node: Node, assets: Assets) -> None:
        self._node = node
        self.reply = ReplyText(assets)

    def reasoning(self) -> list[Part]:
        chunks = plain_chunks(self._node.reasoning.strip())
        return [Part("reasoning", (styled(each),)) for each in chunks]

    def answer(self, *, is_writing: bool) -> list[Part]:
        node = self._node
        if named := format_of(node.setup):
            validity = [] if is_writing else [constrained_reply.validity(node, named)]
            return [*constrained_reply.body(node.text, named, self.reply), *validity]
        return self.reply.parts(node.text.removeprefix(" "))

    def bubble(self, *, is_unfolded: bool) -> list[Part]:
        node = self._node
        is_long = len(node.text) > LONGEST_UNFOLDED
        is_cut = is_long and not is_unfolded
        text = node.text[: LONGEST_UNFOLDED // 3] + "…" if is_cut else node.text
        files = [f"Attached: {each.name}" for each in node.message.documents]
        sample = "" if is_long or "\t" in text else "\n".join([*files, text])
        spans = [
            *(styled(it, "small", "accent", link=f"file.{at}") for at, it in enumerate(files)),
            *map(styled, plain_chunks(text) if text else ()),
        ]
        if is_long:
            label = f"Show all {len(node.text):,} characters" if is_cut else "Show less"
            spans.append(styled(label, "small", "accent", link="fold"))
        return [Part("bubble", (each,), sample=sample) for each in spans]
