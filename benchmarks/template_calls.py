"""Checks the tool calls of every chat template in llama.cpp's `models/templates`.

    python benchmarks/template_calls.py llama.cpp/models/templates

Where a template renders calls, its own rendering of two must be read back as those calls: in two
pieces at every byte, and byte by byte, with its tags as control tokens and as text. Then a model
of random weights must write valid calls with it.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import jsonschema
from llguidance import LLMatcher, LLTokenizer
from templates import splits

import fireside
from fireside import CallPiece, Engine, FiresideError, Message, Sampling, Template, Tool, ToolCall
from fireside.call_syntax.patterns import PLACEHOLDER
from fireside.decode.call_reader import CallOptions, CallReader
from fireside.decode.reader import ReplyReader
from fireside.formats.calls import grammar_for_calls
from fireside.prompt.jinja import find_shape
from fireside.prompt.probe import Probe
from fireside.prompt.render import Renderer
from fireside.values.cancel import Cancel
from fireside.values.reasoning import ReasoningChoice
from fireside.values.template import Markup

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.tiny_models import write_random

QUESTION, RESULT = "What is on tonight?", "Nothing at all."
_PLACE = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 8}, "north": {"type": "number"}},
    "required": ["city"],
    "additionalProperties": False,
}
_SEARCH = {
    "query": {"type": "string", "maxLength": 40, "description": "Words to look for."},
    "limit": {"type": "integer", "minimum": 1, "maximum": 20},
    "exact": {"type": "boolean"},
    "kinds": {"type": "array", "items": {"enum": ["film", "play"]}, "maxItems": 2},
    "near": {"$ref": "#/$defs/place"},
    "code": {"type": ["string", "null"], "pattern": "^[0-9]{3}$"},
}
TOOLS = (
    Tool(
        "events.search",
        "Finds events.",
        {"properties": _SEARCH, "required": ["query"], "$defs": {"place": _PLACE}},
    ),
    Tool("events", "Lists all events."),
)
_ARGUMENTS = {
    "query": "2 < 3, {naïve} [sic] ✓",
    "limit": 12,
    "exact": True,
    "kinds": ["film", "play"],
    "near": {"city": "Lyon", "north": 45.5},
    "code": "007",
}
CALLS = (ToolCall("a12345678", "events.search", _ARGUMENTS), ToolCall("b12345678", "events", {}))
_TAG = re.compile(r"\]<\]minimax\[>\[|<[^<>\s=\"]+>|<\|\"\|>|\[[A-Z_/]+\]")
_ENDS = re.compile(
    r"(?i)</s>|</assistant>|<(\|?(im_end|eot|eo[tm]_id|call|return|end_of_(text|msg|turn_token)"
    r"|role_end|observation|calls|content_model_end_sampling|assistant_end)\|?|seed:eos|sep"
    r"|end_of_sentence|SPECIAL_12|.end▁of▁sentence.|\|ifm\|im_end\||.hy_eos:opensource.|\|tool_response|turn\|)>"
    r"|\[e~\["
)
"""A template does not say which of its tokens end a reply. Its model's vocabulary does."""


def renderer_of(source: str, tokens: tuple[str, ...]) -> Renderer:
    ends = frozenset(each[0] for each in _ENDS.finditer(source))
    markup = Markup("<s>", "</s>", frozenset(tokens) | ends, ends)
    return Renderer(Template(source), markup, None, ReasoningChoice(), TOOLS)


def own_rendering(source: str, renderer: Renderer) -> tuple[str, tuple[ToolCall, ...]]:
    """Return what a model writes for the calls: as the template has it, if it shows calls."""
    support = renderer.tool_support
    calls = CALLS[: 1 if support.syntax.separator is None else 2]
    reply = Message("assistant", "", parts=calls)
    chat = [Message("user", QUESTION), reply, *(Message.result_of(each, RESULT) for each in calls)]
    text = renderer.render("", chat).guarded.text
    if not all(each in text for each in (RESULT, TOOLS[0].description, "Lyon")):
        raise FiresideError("the prompt lacks the tools, the call or its result")
    if not support.renders_calls:
        return support.syntax.write(calls), calls
    # Some templates add ids to earlier calls, so the reply must be the last message.
    probe = Probe(source, Markup("<s>", "</s>"), Cancel())
    shape = replace(find_shape(probe), has_arguments_as_text=support.takes_arguments_as_text)
    plain = {"type": "object", "properties": {"query": _SEARCH["query"]}}
    tools = [Tool(each.name, each.description, plain).as_json() for each in TOOLS]
    text = replace(probe, shape=shape).finished(reply, {"tools": tools})
    opening = PLACEHOLDER.split(support.syntax.opening)[0]
    text = text[text.rindex(opening, 0, text.index(calls[0].name)) :]
    end = support.syntax.closing or PLACEHOLDER.split(support.syntax.tail)[-1]
    text = _ENDS.split(text)[0].partition("<|START_OF_TURN_TOKEN|>")[0]
    return text[: text.rindex(end) + len(end)] if end in text else text, calls


def misread(
    source: str,
    written: str,
    calls: tuple[ToolCall, ...],
    tokens: tuple[str, ...],
    counts: Counter[str],
) -> str:
    renderer, specials = renderer_of(source, tokens), {text: at for at, text in enumerate(tokens)}
    options = CallOptions(renderer.tool_support.syntax, TOOLS)
    expected = [(each.name, each.arguments) for each in calls]
    for pieces in splits(written, tokens):
        table = list(dict.fromkeys([*(each.encode() for each in tokens), *pieces]))
        reader = ReplyReader(table.__getitem__, specials, (), markers=renderer.markers)
        call_reader = CallReader(reader, table.__getitem__, specials, options)
        streamed: dict[str, str] = defaultdict(str)
        for piece in pieces:
            for event in call_reader.feed(table.index(piece)):
                if isinstance(event, CallPiece):
                    streamed[event.id] += event.arguments
        call_reader.finish()
        reader.finish()
        counts["splits"] += 1
        read = [(each.name, each.arguments) for each in call_reader.calls]
        if read != expected or reader.text or call_reader.cut_calls:
            return f"{written!r} was read as {reader.text!r}, {read}, {call_reader.cut_calls}"
        if list(map(json.loads, streamed.values())) != [each.arguments for each in calls]:
            return f"{written!r} was streamed as {streamed}"
    return ""


def is_in_grammar(renderer: Renderer, written: str) -> bool:
    grammar = grammar_for_calls(renderer.tool_support.syntax, TOOLS, {}, Cancel(), is_parallel=True)
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
    return matcher.consume_tokens(list(written.encode())) and matcher.is_accepting()


def engine_faults(model: fireside.Model, source: str, counts: Counter[str]) -> Iterator[str]:
    for seed in range(3):
        reply = model.reply(
            QUESTION,
            template=Template(source),
            tools=TOOLS,
            tool_choice="events.search" if seed else "required",
            sampling=Sampling(seed=seed, max_tokens=700),
            reasoning_budget=3,
        )
        counts["calls by a random model"] += len(reply.tool_calls)
        if not reply.tool_calls and reply.finish != "length":
            yield f"a random model ended without a call: {reply}"
        for call in reply.tool_calls:
            [schema] = (each.parameters for each in TOOLS if each.name == call.name)
            if not jsonschema.Draft202012Validator(schema).is_valid(call.arguments):
                yield f"a random model broke the schema: {call}"


def faults(source: str, model: fireside.Model, counts: Counter[str]) -> Iterator[str]:
    tokens = tuple(dict.fromkeys(_TAG.findall(source)))
    renderer = renderer_of(source, tokens)
    support = renderer.tool_support
    written, calls = own_rendering(source, renderer)
    kind = type(support.syntax.notation).__name__ if support.renders_calls else "no calls"
    counts[f"templates with {kind}"] += 1
    tokens = tuple(dict.fromkeys(_TAG.findall(written)))
    found = [misread(source, written, calls, each, counts) for each in (tokens, ())]
    counts["templates whose own calls are read back"] += support.renders_calls and not any(found)
    yield from filter(None, found)
    is_the_same = support.renders_calls and is_in_grammar(renderer, written)
    counts["templates whose own calls the grammar words alike"] += is_the_same
    yield from engine_faults(model, source, counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="llama.cpp's models/templates")
    parser.add_argument("--only", default="*", help="a pattern for the templates' names")
    arguments, counts = parser.parse_args(), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FIRESIDE_HOME"] = folder
        weights = write_random(Path(folder) / "random.gguf", "attention")
        with fireside.load(weights, engine=Engine(threads=1, context=16384, cache=False)) as model:
            for path in sorted(arguments.folder.glob(f"{arguments.only}.jinja")):
                try:
                    found = list(faults(path.read_text(encoding="utf-8"), model, counts))
                except FiresideError as error:
                    found = [str(error)[:200]]
                counts.update({"templates": 1, "templates with no exception": not found})
                for fault in found:
                    print(f"{path.stem}: {fault}")
    for name, count in sorted(counts.items()):
        print(f"{count:7,} {name}")


if __name__ == "__main__":
    main()
