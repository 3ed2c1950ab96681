"""The tags that models put around their reasoning."""

from typing import NamedTuple


class Tags(NamedTuple):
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
# Announces an answer that has no reasoning before it.
ANSWER_TAG = _FINAL_CHANNEL
