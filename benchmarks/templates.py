"""Checks every chat template in llama.cpp's `models/templates` with scripted replies.

    python benchmarks/templates.py llama.cpp/models/templates

Each template must render a chat of several turns. Replies come from llama.cpp's own test cases,
and from the template's rendering of a reply. Each is read in two pieces at every byte, and byte
by byte. The latter kind is also written by a scripted model, through the engine.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from template_cases import Case, read_cases

import fireside
from fireside import Engine, FiresideError, Format, Message, Sampling, Template
from fireside.decode.reader import ReplyReader
from fireside.prompt.probe import Probe
from fireside.prompt.render import Renderer
from fireside.values.cancel import Cancel
from fireside.values.reasoning import ReasoningChoice, squeezed
from fireside.values.template import Markup

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.tiny_models import write_scripted

QUESTION, THOUGHT, ANSWER = "Is 2 < 3?", "So 2 < 3,\nnaïvely [sic].", "Yes: <b>2</b> is less. ✓"
CHAT = (
    Message("user", "one?"),
    Message("assistant", "two!", reasoning="hm"),
    Message("user", "three?"),
    Message("assistant", "four!"),
    Message("user", "five?"),
)
_TAG = re.compile(r"(<[^<>\s]+>|\[[A-Z_/]+\])")
_FIELDS = dict.fromkeys(("reasoning_content", "thinking", "reasoning"), THOUGHT)
_BLOCKS = [{"type": "thoughts", "text": THOUGHT}, {"type": "response", "text": ANSWER}]
_REPLIES = (
    {"content": ANSWER, **_FIELDS},
    {"content": [{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": ANSWER}]},
    {"content": {"blocks": _BLOCKS}},
)


def own_case(source: str) -> Case:
    """Return the reply as the template itself renders it, with reasoning if it shows any."""
    probe, asked = Probe(source, Markup("<s>", "</s>"), Cancel()), Message("user", QUESTION)
    on = {"enable_thinking": True, "thinking": True, "reasoning_effort": "high"}
    prompt, cases = probe.sample([asked], on).rpartition(QUESTION)[2], []
    for reply in _REPLIES:
        messages = [{"role": "user", "content": QUESTION}, {"role": "assistant", **reply}]
        whole = probe.sample([], {**on, "messages": messages, "add_generation_prompt": False})
        head, found, _ = whole.rpartition(QUESTION)[2].partition(ANSWER)
        if not found or "type" in head:
            continue
        if head.startswith(prompt):
            thought = THOUGHT if THOUGHT in head else ""
            cases.append(Case("its rendering", head[len(prompt) :] + ANSWER, thought, ANSWER))
        elif THOUGHT in head:  # The prompt words its opening otherwise.
            cases.append(
                Case("its rendering", head[head.index(THOUGHT) :] + ANSWER, THOUGHT, ANSWER)
            )
    if prompt.rstrip().endswith("<think>") and not any(each.reasoning for each in cases):
        return Case("its prompt", f"{THOUGHT}</think>{ANSWER}", THOUGHT, ANSWER)
    plain = Case("a plain reply", ANSWER, "", ANSWER)
    return max([*cases, plain], key=lambda each: bool(each.reasoning))


def splits(written: str, tokens: tuple[str, ...]) -> Iterator[list[bytes]]:
    """Yield the reply cut at each byte in turn, and at all. A control token is never cut."""
    parts = re.split(f"({'|'.join(map(re.escape, tokens))})", written) if tokens else [written]
    whole = [each.encode() for each in parts]
    for index in range(0, len(whole), 2):
        for at in range(len(text := whole[index]) + 1):
            yield [*whole[:index], text[:at], text[at:], *whole[index + 1 :]]
    yield [
        piece
        for index, part in enumerate(whole)
        for piece in ([part] if index % 2 else [bytes([byte]) for byte in part])
    ]


def misread(template: Template, case: Case, tokens: tuple[str, ...], counts: Counter[str]) -> str:
    """Return the first wrong reading of a case, if there is one."""
    choice, begun = ReasoningChoice(case.is_on, case.effort), case.begun or Message("assistant", "")
    renderer = Renderer(template, Markup("<s>", "</s>", frozenset(tokens)), None, choice)
    rendered = renderer.render("", [Message("user", QUESTION), begun])
    for pieces in splits(case.written, tokens):
        table = list(dict.fromkeys([*(each.encode() for each in tokens), *pieces]))
        reader = ReplyReader(
            table.__getitem__,
            {text: token for token, text in enumerate(tokens)},
            (),
            markers=renderer.markers,
            open_reasoning=rendered.open_reasoning,
            is_continuation=rendered.is_continuation,
        )
        for piece in pieces:
            reader.feed(table.index(piece))
        reader.finish()
        counts["splits"] += 1
        read = (begun.reasoning + reader.reasoning, begun.content + reader.text)
        # White space around a section is a matter of taste.
        if list(map(squeezed, read)) != [squeezed(case.reasoning), squeezed(case.answer)]:
            return f"{case.written!r} was read as {read}, not {case.reasoning, case.answer}"
    return ""


def engine_faults(source: str, case: Case, folder: Path) -> Iterator[str]:
    """Have a scripted model write the reply: freely, in a format, and under budgets."""
    pieces: list[bytes] = []
    probe = Probe(source, Markup("<s>", "</s>"), Cancel())
    prompt = probe.reply_prompt({})
    for part in _TAG.split(case.written):
        # A scripted model knows its place by its last token, so no token may come twice.
        is_token = part[:1] == "<" and part not in THOUGHT + ANSWER and _TAG.fullmatch(part)
        if is_token and case.written.count(part) == 1 and not prompt.endswith(part):
            pieces.append(part.encode())
        else:
            pieces += [bytes([byte]) for byte in part.encode()]
    path = write_scripted(folder / "scripted.gguf", pieces, chat_template=source)
    with fireside.load(path, engine=Engine(threads=1, context=16384, cache=False)) as model:
        formats = (Format.json_schema({"const": {"a": 1}}),) * 3 if case.reasoning else ()
        for constraint, budget in zip((None, *formats), (None, None, 4, 0), strict=False):
            reply = model.reply(
                QUESTION,
                sampling=Sampling(temperature=0, max_tokens=400),
                reasoning=True,
                reasoning_budget=budget,
                constraint=constraint,
            )
            is_whole = reply.valid if constraint else reply.text.strip() == case.answer
            # A format has the opening written in other tokens, so the script may begin again.
            thought = reply.reasoning.strip()
            is_within = (
                thought.endswith(case.reasoning)
                if budget is None
                else bool(budget) <= len(thought) <= budget
            )
            if not (is_whole and is_within and reply.finish == "end"):
                yield f"budget {budget}, format {bool(constraint)}: {reply.reasoning, reply.text}"


def faults(path: Path, cases: list[Case], folder: Path, counts: Counter[str]) -> Iterator[str]:
    template = Template(path.read_text(encoding="utf-8"))
    for choice in (ReasoningChoice(), ReasoningChoice(False), ReasoningChoice(True, "medium", 9)):
        text = (
            Renderer(template, Markup("<s>", "</s>"), None, choice).render("Hi", CHAT).guarded.text
        )
        if lost := [each.content for each in CHAT if each.content not in text]:
            yield f"the prompt lacks {lost}"
            break
    own = own_case(template.text)
    counts["templates that render"] += 1
    counts["of them with a thought in their own reply"] += bool(own.reasoning)
    counts["cases from llama.cpp"] += len(cases)
    for case in (own, *cases):
        tags = dict.fromkeys(it for it in _TAG.findall(case.written) if it not in THOUGHT + ANSWER)
        # Tags are tried as tokens and as text, but no model spells out a tag like `<|end|>`.
        as_text = [] if case is not own and "<|" in case.written else [()]
        for tokens in dict.fromkeys([case.tokens or tuple(tags), *as_text]):
            if fault := misread(template, case, tokens, counts):
                yield f"{case.origin}, {'tokens' if tokens else 'text'}: {fault}"
                break
    yield from (f"engine: {each}" for each in engine_faults(template.text, own, folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="llama.cpp's models/templates")
    templates: Path = parser.parse_args().folder.resolve()
    cases, counts = read_cases(templates.parents[1] / "tests" / "test-chat.cpp"), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FIRESIDE_HOME"] = folder
        for path in sorted(templates.glob("*.jinja")):
            try:
                found = list(faults(path, cases.get(path.name, []), Path(folder), counts))
            except FiresideError as error:
                found = [str(error)[:100]]
            counts.update({"templates": 1, "templates with no exception": not found})
            for fault in found:
                print(f"{path.stem}: {fault}")
    for name, count in counts.items():
        print(f"{count:7,} {name}")


if __name__ == "__main__":
    main()
