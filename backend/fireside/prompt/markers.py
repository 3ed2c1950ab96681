"""What a template's markers imply, and where a reply has them."""

import re
from collections.abc import Iterable

from fireside.values.reasoning import ReplyMarkers
from fireside.values.template import Markup

TAG = re.compile(r"<<\w+>>|<[^<>\s]+>|\[[^\[\]\s]+\]")
_ROLE_MARKER = re.compile(rf"({TAG.pattern}).*|\W{{0,3}}\w+( \w+)?\W{{0,2}}[:\uff1a>]\W{{0,2}}")
_WELL_KNOWN_END_TOKENS = ("<|im_end|>", "<|eot_id|>", "<|end|>", "<end_of_turn>", "</s>")
_HEADINGS = ("Instruction", "Prompt", "Response", "Human", "Assistant", "Context")


def leading_end_token(text: str, markup: Markup) -> str:
    """Return the end-of-turn token that `text` begins with, white space apart, or nothing."""
    tokens = (*markup.end_tokens, *_WELL_KNOWN_END_TOKENS)
    return max((token for token in tokens if text.lstrip().startswith(token)), key=len, default="")


def implied_stops(before_user: str, after_reply: str, markup: Markup) -> list[str]:
    """Return the reverse prompts for the markers that this model reads as plain text."""
    marker = _user_marker(before_user.replace("<s>", ""), markup)
    stops = [marker, leading_end_token(after_reply, markup)]
    if marker.startswith("###"):
        stops += [f"### {heading}" for heading in _HEADINGS]
    return [stop for stop in stops if stop and not has_special(stop, markup)]


def _user_marker(before_user: str, markup: Markup) -> str:
    """Return the last line that names a role. A quote mark or a code fence is no marker."""
    if has_special(before_user, markup):
        return ""
    lines = [line.strip() for line in reversed(before_user.splitlines())]
    headings = (line for line in lines if re.match(r"###\s*\w", line))
    return next(headings, "") or next(filter(_ROLE_MARKER.fullmatch, lines), "")


def has_special(text: str, markup: Markup) -> bool:
    return any(special in text for special in markup.specials)


def marker_spans(reply: bytes, families: Iterable[ReplyMarkers]) -> list[range]:
    """Return the offsets of the marker that begins a reply, and of the one after its thought."""

    def pattern(marker: str) -> bytes:
        return rb"\s*".join(re.escape(each.encode()) for each in "".join(marker.split()))

    for each in families:
        starts = (
            re.match(rb"\s*" + pattern(it), reply) for it in (each.opening, each.answer) if it
        )
        closing = re.search(pattern(each.closing), reply) if each.closing else None
        if found := [range(*match.span()) for match in (*starts, closing) if match]:
            return found
    return []
