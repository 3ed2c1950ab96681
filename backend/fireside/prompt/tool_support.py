"""Learning what a Jinja template does with tools, by rendering stand-in calls."""

import copy
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fireside.call_syntax.learn import TOOLS, learn_syntax, probe_calls
from fireside.call_syntax.notation import TWO_STRINGS
from fireside.call_syntax.patterns import atoms, shared_atoms
from fireside.call_syntax.syntax import GENERAL, CallSyntax, syntax_named_in
from fireside.prompt.probe import ANSWER, ANSWERED, ASKED, CHAT, REASONED, THOUGHT, Probe, Variables
from fireside.prompt.reasoning_variables import find_variables
from fireside.prompt.reply_markers import learn_markers
from fireside.values.messages import Message
from fireside.values.reasoning import COMMON_MARKERS, ReasoningChoice, ReplyMarkers, after_prefix
from fireside.values.tools import ToolCall

_LONGEST_MARKUP = 100
_RESULT = "proberesult"


@dataclass(frozen=True)
class ToolSupport:
    """What is left to a template. Whatever it does not do is written into the messages' text."""

    syntax: CallSyntax = GENERAL
    lists_tools: bool = False
    renders_calls: bool = False
    renders_results: bool = False
    takes_arguments_as_text: bool = False
    takes_text_and_thought: bool = True
    """Whether a reply may have both beside its calls."""
    moves_tools: bool = False
    """Whether it lists the tools before the newest turn, and not at the start."""


@functools.lru_cache(maxsize=8)
def learn_tool_support(probe: Probe, choice: ReasoningChoice) -> ToolSupport:
    tools = copy.deepcopy([each.as_json() for each in TOOLS])  # A template can change a list.
    variables = {**find_variables(probe).for_choice(choice), "tools": tools}
    markers = learn_markers(probe, choice)
    listing = probe.sample(CHAT, variables)
    place = listing.find(TOOLS[0].description)
    for as_text in (False, True):
        shaped = replace(probe, shape=replace(probe.shape, has_arguments_as_text=as_text))
        if syntax := _CallRenderer(shaped, variables, markers).syntax():
            break
    is_own = syntax is not None
    if not syntax and not (place >= 0 and (syntax := syntax_named_in(probe.source, probe.markup))):
        return ToolSupport()
    [call] = probe_calls(TWO_STRINGS)
    result = Message.result_of(call, _RESULT)
    called = Message("assistant", "", parts=[call]) if is_own else ANSWERED
    both = Message("assistant", ANSWER, parts=[call], reasoning=THOUGHT)
    return ToolSupport(
        syntax,
        lists_tools=place >= 0,
        renders_calls=is_own,
        renders_results=_RESULT in shaped.sample([ASKED, called, result], variables),
        takes_arguments_as_text=is_own and as_text,
        takes_text_and_thought=bool(shaped.sample([ASKED, both, result], variables)),
        moves_tools=place > listing.find(ANSWER) >= 0,
    )


class _CallRenderer:
    """Cuts what a model would write for its calls out of a whole prompt."""

    def __init__(self, probe: Probe, variables: Variables, markers: ReplyMarkers | None) -> None:
        self._probe, self._variables, self._markers = probe, variables, markers
        self._prompt = probe.reply_prompt(variables)
        self._plain = probe.finished(ANSWERED, variables)

    def syntax(self) -> CallSyntax | None:
        probe, markers = self._probe, self._markers or ReplyMarkers()
        others = [self._plain, probe.finished(REASONED, self._variables), *vars(markers).values()]
        found = learn_syntax(
            lambda calls: self._render(calls)[1], "".join(others), probe.markup.specials
        )
        return found and replace(found, lead=self._render(probe_calls(TWO_STRINGS))[0])

    def _render(self, calls: Sequence[ToolCall]) -> tuple[str, str]:
        """Return the markers of any empty answer, and the calls after it."""
        specials, own = self._probe.markup.specials, self._markers or ReplyMarkers()
        text = self._probe.finished(Message("assistant", "", parts=calls), self._variables)
        shared = shared_atoms(text, self._prompt, specials)
        text = text.removeprefix(shared)
        unshared = self._prompt.removeprefix(shared)
        if shared and len(unshared) > _LONGEST_MARKUP and unshared[:_LONGEST_MARKUP] in text:
            # The prompt ends in an instruction, which the template repeats after any reply.
            reply_start, turn_start = (atoms(it, specials)[-1] for it in (unshared, shared))
            text = _without(text, reply_start).partition(turn_start)[0]
        usual = learn_markers(self._probe, ReasoningChoice()) or own
        for each in (own, usual, *COMMON_MARKERS):
            for marker in (each.opening, each.closing.removesuffix(each.answer)):
                text = _without(text, marker)
        rest = _without(_without(text, own.answer), own.ending).lstrip()
        return text.removesuffix(rest).strip(), self._up_to_the_end(rest)

    def _up_to_the_end(self, text: str) -> str:
        """Cut at the first end token. A template's own may be no end token in this vocabulary."""
        markup = self._probe.markup
        ends = {*markup.end_tokens, markup.eos} - {""}
        return "".join(itertools.takewhile(lambda it: it not in ends, atoms(text, markup.specials)))


def _without(text: str, marker: str) -> str:
    rest = after_prefix(text, marker) if marker.strip() else None
    return text if rest is None else rest
