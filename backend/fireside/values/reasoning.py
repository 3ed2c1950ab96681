"""The tags that models put around their reasoning."""

import functools
import re
from typing import NamedTuple


class Tags(NamedTuple):
    """The pair of tags around a model's reasoning."""

    opening: str
    closing: str


_FINAL_CHANNEL = "<|channel|>final<|message|>"
REASONING_TAGS = (
    Tags("<think>", "</think>"),
    Tags("<thinking>", "</thinking>"),
    Tags("[THINK]", "[/THINK]"),
    Tags("◁think▷", "◁/think▷"),
    Tags("<seed:think>", "</seed:think>"),
    Tags("<mm:think>", "</mm:think>"),
    Tags("<|START_THINKING|>", "<|END_THINKING|>"),
    Tags("<|channel>thought", "<channel|>"),
    Tags("<|channel|>analysis<|message|>", f"<|end|><|start|>assistant{_FINAL_CHANNEL}"),
)
# A part of a tag that a vocabulary may have as one token.
TAG_PART = re.compile(r"<[^<>]+>|\[[^\[\]]+\]|◁[^▷]+▷")
# Announces an answer that has no reasoning before it.
ANSWER_TAG = _FINAL_CHANNEL
# The variables by which templates turn reasoning on and off.
REASONING_SWITCHES = ("enable_thinking", "thinking")
_READS_A_SWITCH = re.compile(
    r"\benable_thinking\b|(?<![\w.'\"])thinking is (not )?defined|if (not )?thinking\b"
)


@functools.lru_cache(maxsize=4)
def can_switch_reasoning(template_text: str) -> bool:
    """Return whether a Jinja template reads one of the `REASONING_SWITCHES`."""
    return bool(_READS_A_SWITCH.search(template_text))
