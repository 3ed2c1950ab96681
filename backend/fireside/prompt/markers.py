"""What a template's role markers imply."""

import re

from fireside.values.template import Markup

TAG = re.compile(r"<<\w+>>|<[^<>\s]+>|\[[^\[\]\s]+\]")
_WELL_KNOWN_END_TOKENS = ("<|im_end|>", "<|eot_id|>", "<|end|>", "<end_of_turn>", "</s>")
_HEADINGS = ("Instruction", "Prompt", "Response", "Human", "Assistant", "Context")


def leading_end_token(text: str, markup: Markup) -> str:
    """Return the end-of-turn token that `text` begins with, white space apart, or nothing."""
    tokens = (*markup.end_tokens, *_WELL_KNOWN_END_TOKENS)
    return max((token for token in tokens if text.lstrip().startswith(token)), key=len, default="")


def implied_stops(before_user: str, after_reply: str, markup: Markup) -> list[str]:
    """Return the reverse prompts for the markers that this model reads as plain text."""
    marker = before_user.strip().rpartition("\n")[2].strip().removeprefix("<s>")
    stops = [marker, leading_end_token(after_reply, markup)]
    if marker.startswith("###"):
        stops += [f"### {heading}" for heading in _HEADINGS]
    return [stop for stop in stops if stop and not has_special(stop, markup)]


def has_special(text: str, markup: Markup) -> bool:
    return any(special in text for special in markup.specials)
