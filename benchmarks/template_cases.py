"""Reads what each family of models writes from llama.cpp's `tests/test-chat.cpp`."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from fireside import Message

_LITERAL = r'R"\((?s:.*?)\)"|"(?:[^"\\]|\\.)*"'
_STRING = rf"(?:(?:{_LITERAL})\s*)+"
_TESTER = re.compile(r"= peg_tester\(([^;]*)")
_NAME = re.compile(r'"models/templates/([^"]+)"')
_CASE = re.compile(rf"\.test\(\s*({_STRING})\)(.*?)\.run\(\)", re.DOTALL)
_MESSAGE = re.compile(rf"simple_assist_msg\(({_STRING})(?:,\s*({_STRING}))?\)")


@dataclass(frozen=True)
class Case:
    """What a model writes, and the reasoning and the answer that a user should then see."""

    origin: str
    written: str
    reasoning: str
    answer: str
    is_on: bool = True
    effort: str | None = None
    begun: Message | None = None
    """The reply that `written` continues."""
    tokens: tuple[str, ...] = ()
    """The family's control tokens, where they are given."""


def read_cases(path: Path) -> dict[str, list[Case]]:
    """Return the cases without tool calls, by the name of their template."""
    source, cases = path.read_text(encoding="utf-8"), defaultdict(list)
    named = {
        found[1]: _message(found[2])
        for found in re.finditer(r"const common_chat_msg (\w+)\s*=\s*(.*?\));\n", source, re.DOTALL)
    }
    testers = list(_TESTER.finditer(source))
    ends = [*(each.start() for each in testers[1:]), len(source)]
    for tester, end in zip(testers, ends, strict=True):
        listed = re.search(r"\.specials\(\{(.*?)\}\);", source[tester.end() : end], re.DOTALL)
        tokens = tuple(map(_text, re.findall(_LITERAL, listed[1]))) if listed else ()
        # A tester that names no template is in a loop over some.
        loop = source[: tester.start()].rpartition(";")[2]
        names = _NAME.findall(tester[1]) or _NAME.findall(loop)
        for found in _CASE.finditer(source, tester.end(), end):
            origin = f"{path.name}:{source.count(chr(10), 0, found.start()) + 1}"
            if case := _case(origin, _text(found[1]), found[2], named, tokens):
                for name in names:
                    cases[name].append(case)
    return cases


def _case(
    origin: str, written: str, calls: str, named: dict[str, Message | None], tokens: tuple[str, ...]
) -> Case | None:
    def argument(name: str) -> str:
        found = re.search(rf"\.{name}\(\s*({_STRING})\)", calls)
        return _text(found[1]) if found else ""

    if re.search(r"\.tools\(|expect_tool_calls|FORMAT_NONE", calls):
        return None
    if "json_schema" in calls and "```" in written:  # Our formats let no model write a fence.
        return None
    expected: Message | None = Message(
        "assistant", argument("expect_content"), reasoning=argument("expect_reasoning")
    )
    if whole := re.search(r"\.expect\((.*)\)", calls, re.DOTALL):
        expected = named.get(whole[1].partition(")")[0]) or _message(whole[1])
    if not expected or expected.is_blank:
        return None
    # Without a reasoning format, llama.cpp leaves the markers in the answer.
    if "reasoning_format" not in calls and re.search(r"<\S+>|\[\S+\]", expected.content):
        return None
    begun = re.search(r"\.messages\(\{.*?(\w+)\s*\}\)", calls, re.DOTALL)
    continued = named.get(begun[1]) if begun else None
    if begun and not continued:
        return None
    effort = re.search(r'"reasoning_effort",\s*\S*?(low|medium|high)', calls)
    return Case(
        origin,
        written,
        expected.reasoning or (continued.reasoning if continued else ""),
        expected.content,
        is_on="enable_thinking(false)" not in calls,
        effort=effort[1] if effort else None,
        begun=continued,
        tokens=tokens,
    )


def _message(code: str) -> Message | None:
    found = _MESSAGE.match(code)
    return found and Message("assistant", _text(found[1]), reasoning=_text(found[2] or ""))


def _text(literals: str) -> str:
    return "".join(
        each[3:-2] if each.startswith("R") else ast.literal_eval(each)
        for each in re.findall(_LITERAL, literals)
    )
