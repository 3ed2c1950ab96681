"""Turning a format into llguidance's grammar, and trying that out."""

import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from llguidance import LLMatcher, LLTokenizer

from fireside.formats.places import fault_at, fault_in_line
from fireside.formats.roots import rooted
from fireside.formats.sandboxed.schema_mask import compile_schema
from fireside.values.errors import FormatError
from fireside.values.format import Format

_T = TypeVar("_T")
_ANY_JSON = '{"type": ["object", "array"]}'
_SMALLEST_STACK = 1 << 20
_PLACE = re.compile(r"(?:at )?(\d+)\((\d+)\): (.*)")
_REGEX_FAULT = re.compile(r"regex parse error:\n {4}.*\n {4}( *)\^+\nerror: (.*)")


def compile_format(of: Format) -> tuple[str, list[str]]:
    """Return the grammar, and the keywords of a schema that it does not enforce."""
    return on_a_small_stack(lambda: _compile(of))


def on_a_small_stack(work: Callable[[], _T]) -> _T:
    """llguidance recurses. What survives this stack survives on any thread of the app."""
    threading.stack_size(_SMALLEST_STACK)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def may_begin(grammar: str, text: str) -> bool:
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
    # An error this early means that the grammar names a model's own tokens.
    return matcher.is_error() or matcher.consume_tokens(list(text.encode()))


def matches(grammar: str, text: str) -> bool:
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
    if matcher.is_error():
        raise FormatError("It names a model's own tokens.")
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


def _compile(of: Format) -> tuple[str, list[str]]:
    unenforced: list[str] = []
    match of.kind:
        case "json" | "json_schema":
            grammar, unenforced = compile_schema(_ANY_JSON if of.kind == "json" else of.text)
        case "regex":
            grammar = LLMatcher.grammar_from_regex(of.text)
        case "choice":
            grammar = LLMatcher.grammar_from_lark(_one_of(of.choices))
        case _:
            grammar = LLMatcher.grammar_from_lark(rooted(of))
    failed, messages = LLMatcher.validate_grammar_with_warnings(grammar)
    if failed:
        raise _refusal(of, messages[0])
    # A grammar that names a model's own tokens cannot be tried without that model.
    if not any("no tokenizer" in each for each in messages):
        _require_a_document(grammar)
    return grammar, unenforced


def _one_of(choices: tuple[str, ...]) -> str:
    if not choices or not all(choices):
        raise FormatError("Give at least one choice, and no empty one.")
    quoted = (json.dumps(each, ensure_ascii=False).replace("\x7f", "\\u007f") for each in choices)
    return f"start: CHOICE\nCHOICE: {' | '.join(quoted)}"


def _require_a_document(grammar: str) -> None:
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
    matcher.compute_bitmask()
    if matcher.is_error():
        cause = matcher.get_error().partition("\n")[0]
        if "NoExtension" in cause:
            raise FormatError("No text at all fits this format.")
        raise FormatError(f"The format cannot be used: {cause}.")


def _refusal(of: Format, message: str) -> FormatError:
    in_regex, place = _REGEX_FAULT.search(message), _PLACE.match(message)
    cause = in_regex[2] if in_regex else (place[3] if place else message.partition("\n")[0])
    cause = re.sub(r'^invalid regex ".*" \(in regex\): | \(at ".*', "", cause)[:200]
    if of.kind == "regex":
        return fault_at(of.text, min(len(in_regex[1]), len(of.text)) if in_regex else 0, cause)
    if place and of.kind == "lark":
        if int(place[1]) > of.text.count("\n") + 1:
            return FormatError(f"The grammar cannot start at the rule {of.root}: {cause}.")
        return fault_in_line(int(place[1]), int(place[2]), cause)
    return FormatError(f"The format cannot be used: {cause.rstrip('.')}.")
