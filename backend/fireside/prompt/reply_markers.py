"""Learning a reply's markers from the template, by reading what it puts around a probe reply."""

import functools
import itertools
from dataclasses import replace

from fireside.prompt.probe import ANSWER, ANSWERED, ASKED, REASONED, THOUGHT, Probe, Variables
from fireside.prompt.reasoning_variables import find_variables
from fireside.values.reasoning import (
    REQUESTED_MARKERS,
    TAG_PART,
    ReasoningChoice,
    ReplyMarkers,
    after_prefix,
    shared_start,
    split_at_tags,
    squeezed,
)

_LONGEST_MARKER = 200
"""More text than this between two parts of a reply is an instruction, which no model repeats."""


@functools.lru_cache(maxsize=16)
def learn_markers(probe: Probe, choice: ReasoningChoice) -> ReplyMarkers | None:
    """Return the markers of a reply under this choice, if the template shows any."""
    controls = find_variables(probe)
    on, chosen = controls.on, controls.for_choice(choice)
    before_plain, has_answer, after_plain = probe.finished(ANSWERED, on).partition(ANSWER)
    answer = (after_prefix(before_plain, probe.reply_prompt(on)) or "") if has_answer else ""
    answer = answer if answer.strip() and len(answer) <= _LONGEST_MARKER else ""
    markers = (
        _around_a_thought(probe, on, controls.off, before_plain)
        or _around_no_thought(probe, on, controls.off, answer)
        or _requested(probe.sample([ASKED], chosen))
    )
    if markers is None or len(markers.opening + markers.closing) > 2 * _LONGEST_MARKER:
        # An empty thought before the answer is left to the markers that are common.
        is_wrapped = answer and "think" not in answer.lower()
        return (
            ReplyMarkers(answer=answer, ending=_ending(probe, after_plain)) if is_wrapped else None
        )
    prompt = probe.reply_prompt(chosen)
    markers = replace(markers, answer=_before_answer(probe, markers, prompt, answer))
    if len(_tags(probe, markers.closing)) > 1 and not markers.ending:
        markers = replace(markers, ending=_ending(probe, after_plain))
    return _as_opened(probe, markers, prompt)


def _around_a_thought(
    probe: Probe, on: Variables, off: Variables, before_plain: str
) -> ReplyMarkers | None:
    """Read the markers of a template that renders a reply's reasoning."""
    before, _, rest = probe.finished(REASONED, on).partition(THOUGHT)
    closing, has_answer, _ = rest.partition(ANSWER)
    if not (has_answer and closing.strip()):
        return None
    prompt = probe.reply_prompt(on)
    opening = after_prefix(before, prompt) or ""
    if opening.strip():
        return ReplyMarkers(opening, closing)
    if squeezed(before) == squeezed(before_plain):  # Only the prompt can tell of a thought.
        return ReplyMarkers(after_prefix(prompt, before) or "", closing)
    # The prompt opens the thought. The opening begins where text without one goes another way.
    others = (before_plain, probe.reply_prompt(off))
    fork = min(len(shared_start(before, each)) or len(before) for each in others)
    return ReplyMarkers(_from_tag_at(probe, before, fork), closing)


def _around_no_thought(
    probe: Probe, on: Variables, off: Variables, answer: str
) -> ReplyMarkers | None:
    """Read the markers of the empty thought by which a template switches reasoning off."""
    prompt = probe.reply_prompt(on)
    added = after_prefix(probe.reply_prompt(off), prompt) or ""
    tags = _tags(probe, added)
    if not tags or not added.rstrip().endswith(tags[-1]):
        return None
    opening, closer, space = added.rpartition(tags[-1])
    if len(tags) == 1 and not opening.strip():
        opening = _from_tag_at(probe, prompt, len(prompt))
        if not closer.startswith(("</", "[/")) or closer.replace("/", "", 1) != opening.strip():
            return None
    elif len(tags) != 2 or "\n" in opening.strip():
        return None
    # Of the empty thought's lines, only the first belongs to the opening.
    opening = opening.rstrip() + "\n" * opening.endswith("\n")
    return ReplyMarkers(opening, closer + space + ("" if closer in answer else answer))


def _requested(prompt: str) -> ReplyMarkers | None:
    def is_named(markers: ReplyMarkers) -> bool:
        return all(tag in prompt for tag in TAG_PART.findall(markers.closing + markers.ending))

    return next(filter(is_named, REQUESTED_MARKERS), None)


def _before_answer(probe: Probe, markers: ReplyMarkers, prompt: str, answer: str) -> str:
    """Return what the model writes after this prompt, if it answers without a thought."""
    closer = next(iter(_tags(probe, markers.closing)), markers.closing.strip())
    _, is_closed, written = prompt.rpartition(closer)
    rest = after_prefix(markers.closing, closer + written) if is_closed else None
    # Some families end the user's turn with the tag that also ends a thought.
    if rest is not None and squeezed(markers.opening) in squeezed(prompt):
        return rest if rest.strip() else ""
    is_label = not _tags(probe, answer) and squeezed(answer) == squeezed(markers.closing)
    return answer if is_label or closer not in answer else ""


def _as_opened(probe: Probe, markers: ReplyMarkers, prompt: str) -> ReplyMarkers:
    """Follow a prompt that opens a variant of the tag, as K2 Horizon has one for each effort."""
    tag, usual = _from_tag_at(probe, prompt, len(prompt)), markers.opening.strip()
    name = tag.strip()
    is_variant = name != usual and name.startswith(usual[:-1]) and TAG_PART.fullmatch(name)
    if not (usual and is_variant) or f"</{usual[1:]}" not in markers.closing:
        return markers
    closing = markers.closing.replace(usual[1:], name[1:])
    return replace(markers, opening=tag, closing=closing, other_closing=markers.closing)


def _ending(probe: Probe, after_answer: str) -> str:
    """Return what comes between an answer and the end token."""
    parts = split_at_tags(after_answer, probe.markup.specials)
    ends = {*probe.markup.end_tokens, probe.markup.eos} - {""}
    ending = "".join(itertools.takewhile(lambda part: part not in ends, parts))
    return ending.strip() if len(ending) <= _LONGEST_MARKER else ""


def _tags(probe: Probe, text: str) -> list[str]:
    return split_at_tags(text, probe.markup.specials)[1::2]


def _from_tag_at(probe: Probe, text: str, offset: int) -> str:
    """Return the end of `text`, from the last tag or line that begins at or before `offset`."""
    offset = min(offset, len(text.rstrip()) - 1)
    while text[offset : offset + 1].isspace():
        offset += 1
    starts = itertools.accumulate(map(len, split_at_tags(text, probe.markup.specials)))
    tag = max((at for at in list(starts)[:-1:2] if at <= offset), default=0)
    return text[max(tag, text.rfind("\n", 0, offset) + 1) :]
