"""Finding the variables by which a template switches reasoning and sets its effort."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from fireside.prompt.probe import ASKED, Probe, Variables
from fireside.values.reasoning import EFFORTS, ReasoningChoice

# Each family has names of its own, and a template ignores those of the others.
SWITCHED_ON: Variables = {"enable_thinking": True, "thinking": True}
_SWITCHED_OFF: Variables = {
    "enable_thinking": False,
    "thinking": False,
    "thinking_mode": "disabled",
    "thinking_budget": 0,
    "disable_reasoning": True,
}
_EFFORT_NAMES = ("reasoning_effort", "reasoning_strength", "thinking_effort")
_NO_EFFORT = ("none", "no_think", "minimal")


@dataclass(frozen=True)
class ReasoningVariables:
    """What to give one template, for each choice that it has."""

    on: Variables
    off: Variables
    has_switch: bool
    efforts: Mapping[str, str]
    """For each of `EFFORTS`, the template's nearest level. It is empty if there are none."""

    def for_choice(self, choice: ReasoningChoice) -> Variables:
        if choice.is_on is False:
            return self.off
        level = self.efforts.get(choice.effort or "")
        return {
            **(self.on if choice.is_on or choice.effort else {}),
            **(_effort(level) if level else {}),
            **({} if choice.budget is None else {"thinking_budget": choice.budget}),
        }


@functools.lru_cache(maxsize=8)
def find_variables(probe: Probe) -> ReasoningVariables:
    """Try the variables that templates use, and keep those that change this one's prompt."""

    def prompt(variables: Variables) -> str:
        return probe.sample([ASKED], variables)

    on, off = SWITCHED_ON, _SWITCHED_OFF
    efforts = _levels(probe)
    if prompt(on) == prompt(off):
        # Some have a level for no reasoning. Others would print any word, so they must name it.
        named = (_effort(each) for each in _NO_EFFORT if _names(probe, each))
        off = next(({**off, **each} for each in named if prompt(each)), off)
        if efforts and prompt(on) == prompt(off) and off != _SWITCHED_OFF:
            on = {**on, **_effort(efforts["high"])}
    return ReasoningVariables(on, off, prompt(on) != prompt(off), efforts)


def _levels(probe: Probe) -> dict[str, str]:
    prompts = {each: probe.sample([ASKED], {**SWITCHED_ON, **_effort(each)}) for each in EFFORTS}
    # Levels that give one prompt are one level, under the name that the template has for it.
    by_prompt: dict[str, str] = {}
    for level in sorted(EFFORTS, key=lambda each: (not _names(probe, each), each == "medium")):
        if prompts[level]:
            by_prompt.setdefault(prompts[level], level)
    if len(by_prompt) < 2:
        return {}
    accepted = [by_prompt[prompts[each]] for each in EFFORTS if prompts[each]]
    return {
        each: by_prompt.get(prompts[each]) or accepted[0 if each == "low" else -1]
        for each in EFFORTS
    }


def _effort(level: str) -> Variables:
    return dict.fromkeys(_EFFORT_NAMES, level)


def _names(probe: Probe, level: str) -> bool:
    """Whether the template quotes the level on a line that is about effort."""
    lines = (line for line in probe.source.splitlines() if "effort" in line)
    return any(re.search(f"[\"']{level}[\"']", line) for line in lines)
