"""Asking a model for a chat's title, and making one short line of what it answers."""

import re
import unicodedata

from fireside.chats import words
from fireside.chats.reader import ChatReader
from fireside.chats.records import TITLE_LENGTH, draft_of
from fireside.values.events import Reply
from fireside.values.messages import Message
from fireside.values.overflow import Overflow
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling
from fireside.values.template import Template

_SYSTEM = (
    "You write titles for messages. "
    "Answer with the title alone: 2 to 6 words, in the message's language."
)
_EXAMPLES = (
    (
        "my bread came out flat again, what am I doing wrong? I let it rise overnight",
        "Why bread comes out flat",
    ),
    ("Écris un mail à mon chef pour demander congé vendredi", "Mail de demande de congé"),
    ("Write a shell script that renames photos by date", "Script to rename photos"),
)
_START_BYTES, _END_BYTES = 360, 120
_MOST_TOKENS, _MOST_WORDS = 32, 10
_LABEL = re.compile(r"^(the )?title( is)?\s*:", re.IGNORECASE)
_WRAPPING = " \"'`*_“”„\u2018\u2019«»「」『』《》"
_TALK = re.compile(
    r"(sure|certainly|okay|sorry|here is|here's|here are|i|i'm|i'd|i'll|as an ai)[ ,!]",
    re.IGNORECASE,
)
_STEM = 4


def title_subject(reader: ChatReader, chat: str) -> Message | None:
    """Return what a title is written for: the latest version of the first message.

    The writer of a title is shown no picture. For one without words, it gets the reply's.
    """
    for root in reader.children(chat, None)[-1:]:
        first = reader.path(chat, root)[0].message
        if not first.images or first.content.strip():
            return first
        for reply in reader.children(chat, root)[-1:]:
            return draft_of(reader.path(chat, reply, 1)[0].text, first.parts)
        return first
    return None


def title_request(first: Message, template: Template | None) -> TurnRequest:
    """Return the request for the title of a chat that begins with `first`."""
    messages = []
    for text, title in _EXAMPLES:
        messages += [_asking(text), Message("assistant", title)]
    return TurnRequest(
        messages=(*messages, _asking(_gist(first))),
        template=template,
        system=_SYSTEM,
        sampling=Sampling(temperature=0, max_tokens=_MOST_TOKENS),
        overflow=Overflow(mode="stop"),
        reasoning=False,
        reasoning_effort="low",
        reasoning_budget=0,
    )


def title_in(reply: Reply, first: Message) -> str:
    """Return the title that a model has written, or "" if what it wrote is none."""
    line, *more = reply.text.strip().splitlines() or [""]
    title = _LABEL.sub("", " ".join(line.split()).lstrip("#" + _WRAPPING))
    title = title.rstrip(".。" + _WRAPPING).lstrip(_WRAPPING)
    is_whole = bool(more) or reply.finish in ("end", "stop")
    is_short = len(title) <= TITLE_LENGTH and len(title.split()) <= _MOST_WORDS
    is_talk = bool(_TALK.match(title)) or title.endswith((":", "!"))
    has_junk = "\ufffd" in title or any(unicodedata.category(each) == "Cc" for each in title)
    # A title that shares no word with the message is an answer to it, or one of the examples.
    is_on_topic = bool(_stems(title) & _stems(_gist(first)))
    return title if is_whole and is_short and is_on_topic and not (is_talk or has_junk) else ""


def _asking(text: str) -> Message:
    return Message("user", f'Message: "{text}"\n\nWrite a title for it.')


def _gist(message: Message) -> str:
    """Return the start and the end of a message. It is cut by bytes, which bound its tokens."""
    parts = [message.content, *(f"{it.name}: {it.text[:_START_BYTES]}" for it in message.documents)]
    data = (" ".join(parts).strip() or " ".join(it.name for it in message.images)).encode()
    if len(data) > _START_BYTES + _END_BYTES:
        data = data[:_START_BYTES] + b" ... " + data[-_END_BYTES:]
    return " ".join(data.decode(errors="ignore").split())


def _stems(text: str) -> set[str]:
    """Return how the words begin, without short Latin ones, which any two texts share."""
    found = re.findall(r"\w+", words.indexed(text))
    return {each[:_STEM] for each in found if len(each) >= _STEM or not each.isascii()}
