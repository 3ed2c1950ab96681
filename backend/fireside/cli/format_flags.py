"""The flags that give a reply a format."""

import argparse
import re
from pathlib import Path

from fireside.files.text import read_text
from fireside.values.cancel import Cancel
from fireside.values.errors import FormatError, UsageError
from fireside.values.format import MAX_FORMAT_BYTES, Format, is_blank_grammar

_GBNF_RULE = re.compile(r"^[ \t]*[\w-]+[ \t]*::=", re.MULTILINE)
_LARK_RULE = re.compile(r"^[ \t]*[?!]?\w+[ \t]*:(?![:=])", re.MULTILINE)


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--json-schema` and the other format flags to a command."""
    section = parser.add_argument_group("format")
    one_of = section.add_mutually_exclusive_group().add_argument
    one_of("--json-schema", metavar="FILE", type=Path, help="JSON that follows this schema")
    one_of("--any-json", action="store_true", help="any JSON object or array")
    one_of("--grammar", metavar="FILE", help="text that follows this GBNF or Lark")
    one_of("--regex", metavar="PATTERN", help="text that matches this as a whole")
    one_of("--choice", metavar="TEXT", action="append", help="one of these; repeatable")
    add = section.add_argument
    add("--grammar-root", metavar="RULE", help="default: root in GBNF, start in Lark")
    add(
        "--trigger",
        metavar="TEXT",
        action="append",
        default=[],
        help="write freely until this, which begins the document; repeatable",
    )
    add("--tell-format", action="store_true", help="describe the format in front of PROMPT")


def chosen_format(arguments: argparse.Namespace) -> Format | None:
    """Return the format, checked, so that a bad one costs no download or load."""
    if arguments.grammar_root and arguments.grammar is None:
        raise UsageError("--grammar-root needs --grammar")
    chosen = _read(arguments)
    if chosen is None or is_blank_grammar(chosen):
        if arguments.trigger or arguments.tell_format:
            raise UsageError("--trigger and --tell-format need a format, such as --json-schema")
        return None
    from fireside.formats.check import check_triggers

    try:
        check_triggers(chosen, arguments.trigger, Cancel())
    except FormatError as error:
        source = arguments.json_schema or arguments.grammar or f"--{chosen.kind}"
        raise FormatError(f"{source}: {error}") from error
    return chosen


def _read(arguments: argparse.Namespace) -> Format | None:
    if arguments.json_schema:
        return Format.json_schema(read_text(arguments.json_schema, MAX_FORMAT_BYTES))
    if arguments.grammar and arguments.grammar.strip():
        path = Path(arguments.grammar)
        text = read_text(path, MAX_FORMAT_BYTES)
        is_gbnf = path.suffix.lower() == ".gbnf" or _GBNF_RULE.search(text)
        is_lark = path.suffix.lower() == ".lark" or (not is_gbnf and _LARK_RULE.search(text))
        return Format("lark" if is_lark else "gbnf", text, root=arguments.grammar_root or "")
    if arguments.regex is not None:
        return Format.regex(arguments.regex)
    if arguments.choice:
        return Format.choice(arguments.choice)
    return Format.json() if arguments.any_json else None
