"""Branching from a word: the start of a new version, which the model then goes on with."""

import re
from typing import NamedTuple

from fireside.chats.probabilities import TextSection, Token, pack_alternatives
from fireside.chats.records import Node
from fireside.values.logprobs import Alternative
from fireside.values.messages import amended
from fireside.values.text import well_formed
from fireside_gui.state.words import Word, is_letter, text_in

_CLOSING = re.compile(r"[,;:!?)\]}…%’”]|\.(?!\w)")  # ".5" and ".NET" close nothing.
_MARKUP_BEFORE_A_SIGN = re.compile(r"[*`~]+(?=[.,;:!?)])")
_ENDS_A_PHRASE = tuple(")]}%”")


class Choice(NamedTuple):
    """Another way for a reply to go on. `text` takes the place of all from its `token` on."""

    section: TextSection
    text: str
    token: Token
    ends_reply: bool = False


def why_not_chosen(section: TextSection, token: Token, option: Alternative) -> str:
    """Return why a reply cannot go on with an alternative to a token, if it cannot."""
    if option.removed_by == "format":
        return "The reply’s format does not allow this here."
    if option.is_end:
        return "" if section == "answer" and token.start else "The reply would have no answer."
    if option.is_control or not option.bytes:
        return "This is a marker, and no text that the reply could go on with."
    if option.token.encode() != option.bytes:
        return "This is only a part of a character. Type the one that you want."
    return ""


def chosen(node: Node, section: TextSection, token: Token, option: Alternative) -> Choice:
    """Return the choice of an alternative, which may be the token itself."""
    text = "" if option.is_end else option.token
    if not token.start and (section == "reasoning" or node.reasoning):
        text = text.lstrip()  # The space after a marker is no part of a reply.
    return Choice(section, text, _replaced(token, token.start, text, option), option.is_end)


def typed(node: Node, word: Word, token: Token, words: str) -> Choice:
    """Return the choice of the user's own words in place of one that begins with `token`.

    They get a space before them where one belongs.
    """
    text, words = text_in(node.message, word.section), well_formed(words).strip()
    before = text[: word.start]
    # The space goes with the new word, as it does in the model's own tokens.
    start = min(token.start, len(before.rstrip(" ")))
    space, is_after_word = before[start:], bool(before[:start][-1:].strip())
    markup = _closing_markup(text, word.start) if is_after_word and not space else ""
    if is_after_word and _CLOSING.match(words) and "\n" not in space:
        space = ""
    elif is_after_word and not space and is_letter(words[0]):
        space = " " * bool(markup or is_letter(before[-1]) or before.endswith(_ENDS_A_PHRASE))
    new = markup + space + words
    known = (it for it in _with_written(token) if start == token.start and it.token == new)
    return Choice(word.section, new, _replaced(token, start, new, next(known, None)))


def branched(node: Node, choice: Choice) -> Node:
    """Return a version of a reply as far as a choice, with the probabilities of what it shares."""
    assert node.probabilities
    text = text_in(node.message, choice.section)[: choice.token.start] + choice.text
    texts = {"content": text} if choice.section == "answer" else {"reasoning": text, "content": ""}
    version = node.edited(amended(node.message, **texts))
    version.set_calls(())  # They follow the text.
    version.probabilities = node.probabilities.before(choice.section, choice.token.start)
    if choice.text:
        version.probabilities.append(choice.section, choice.token)
    if choice.section == "reasoning" and node.reasoning:
        version.reasoning_seconds *= min(1, len(text) / len(node.reasoning))
    return version


def options_at(token: Token) -> list[Alternative]:
    """Return a token with its alternatives, likeliest first. A typed one has no probability."""
    return sorted(_with_written(token), key=lambda each: -each.logprob)


def _closing_markup(text: str, at: int) -> str:
    """A token such as "**." shows as its sign alone. Replacing that must not undo the bold."""
    found, line = _MARKUP_BEFORE_A_SIGN.match(text, at), text[:at].rpartition("\n")[2]
    return found[0] if found and found[0] in line else ""


def _with_written(token: Token) -> list[Alternative]:
    written = [] if token.logprob is None else [Alternative(token.bytes, token.logprob)]
    return [*written, *token.others]


def _replaced(token: Token, start: int, text: str, option: Alternative | None) -> Token:
    spelling, logprob = (option.bytes, option.logprob) if option else (text.encode(), None)
    options = options_at(token) if start == token.start else []
    others = pack_alternatives(each for each in options if each != option)
    return Token(start, start + len(text), spelling, logprob, others, is_chosen=True)
