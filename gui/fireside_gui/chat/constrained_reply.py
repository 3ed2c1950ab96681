"""Laying out a reply that was constrained by a format, and saying whether it is valid."""

from fireside.chats.records import Node
from fireside.formats.json_text import indented
from fireside.formats.saved import NamedFormat
from fireside.values.format import is_json
from fireside_gui.text.parts import Part, pieces, plain_chunks, styled
from fireside_gui.text.reply import ReplyText


def body(text: str, named: NamedFormat, reply: ReplyText) -> list[Part]:
    """Return the reply's parts. Constrained text is not Markdown: it shows as JSON or verbatim."""
    found = [at for trigger in named.triggers if (at := text.find(trigger)) >= 0]
    start = min(found, default=len(text)) if named.triggers else 0
    lead, document = reply.parts(text[:start]), text[start:]
    if not document:
        return lead
    if is_json(named.format.kind):
        return lead + reply.code("json", indented(document))
    if document.lstrip().startswith(("{", "[")):
        return lead + reply.code("json", document)
    lines = (Part("text", (styled(each),)) for each in plain_chunks(document.strip("\n")))
    return lead + [piece for line in lines for piece in pieces(line)]


def validity(node: Node, named: NamedFormat) -> Part:
    """Return the line that says whether the reply follows its format."""
    outcome = node.outcome
    if outcome is None or outcome.finish != "end":
        word, color, reason = "Cut short", "accent", ""
    elif outcome.valid:
        word, color, reason = "Valid", "good", ""
    else:
        word, color, reason = "Invalid", "bad", f" · {outcome.problem}"
    return Part(
        "text", (styled(word, "small", color), styled(f" · {named.name}{reason}", "small", "quiet"))
    )
