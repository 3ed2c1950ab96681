"""Stream one reply, or chat in the terminal."""

import argparse
import dataclasses
import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from fireside.chats.attachments import read_attachment
from fireside.cli import flags, format_flags, standard_input
from fireside.cli.chat import TerminalChat
from fireside.cli.console import Console
from fireside.cli.messages_file import read_messages
from fireside.cli.session import Session
from fireside.models.locate import locate
from fireside.prompt.templates import built_in, find_template
from fireside.values import wording
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import CancelledError, UsageError
from fireside.values.events import Piece, PromptView, Reply, fields_of
from fireside.values.messages import Message
from fireside.values.overflow import Overflow
from fireside.values.parts import Document
from fireside.values.reasoning import BUDGET, EFFORT
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling
from fireside.values.template import reverse_prompts
from fireside.values.work import Answer, Load, ShowPrompt


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside run`."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a listed name, or owner/repo[:quant]")
    add("prompt", metavar="PROMPT", nargs="?", help="if left out: standard input, or a chat")
    add(
        "--template",
        metavar="NAME|FILE",
        help=f"{', '.join(built_in())}, a saved one, or a file of %%1/%%2 text or Jinja",
    )
    add("--system", metavar="TEXT", default="", help="the system prompt")
    add("--messages", metavar="FILE", type=Path, help='earlier turns: [{"role", "content"}]')
    add(
        "--attach",
        metavar="FILE",
        action="append",
        default=[],
        help="text, CSV, PDF or DOCX, or - for standard input; repeatable",
    )
    add("--reasoning", choices=("on", "off"), help="where the template has such a switch")
    flags.add_flag(parser, EFFORT)
    flags.add_flag(parser, BUDGET)
    add("--stop", metavar="TEXT", action="append", default=[], help="a reverse prompt; repeatable")
    add("--parse-special", action="store_true", help="let messages yield control tokens")
    add("--show-prompt", action="store_true", help="print the prompt's text and tokens; no reply")
    add("--json", action="store_true", help="print one object at the end, in place of the stream")
    format_flags.add_flags(parser)
    flags.add_flags(parser, "sampling", Sampling)
    flags.add_flags(parser, "a full context", Overflow)
    flags.add_flags(parser, "engine", Engine)


def execute(arguments: argparse.Namespace) -> None:
    """Load the model, and write one reply or start a chat in the terminal."""
    one_shot = arguments.json or arguments.show_prompt or arguments.prompt is not None
    chats = not one_shot and standard_input.is_terminal()
    request = _request(arguments, chats)
    with closing(Session()) as session:
        with Console() as console:
            path = locate(arguments.model, Cancel(), console.progress)
            info = session.load(Load(path, Engine(**flags.given(arguments, Engine))), console)
        sampling = dataclasses.replace(info.sampling, **flags.given(arguments, Sampling))
        request = dataclasses.replace(request, sampling=sampling)
        if chats:
            TerminalChat(session, request, arguments.parse_special).run()
        else:
            _reply_once(session, request, arguments)
        if session.was_interrupted:
            raise CancelledError


def _request(arguments: argparse.Namespace, chats: bool) -> TurnRequest:
    template = None if arguments.template is None else find_template(arguments.template)
    constraint = format_flags.chosen_format(arguments)
    messages = read_messages(arguments.messages) if arguments.messages else []
    prompt = _prompt(arguments, chats, needed=not (messages or arguments.attach))
    if constraint and arguments.tell_format and (prompt is not None or chats):
        prompt = "\n\n".join(filter(None, (constraint.instruction, prompt)))
    # In a chat, the files are a message of their own, which the first question follows.
    if prompt is not None or arguments.attach:
        messages.append(Message("user", prompt or "", parts=_attachments(arguments.attach)))
    special = arguments.parse_special
    return TurnRequest(
        messages=tuple(dataclasses.replace(each, parse_special=special) for each in messages),
        template=template,
        system=arguments.system,
        reasoning=None if arguments.reasoning is None else arguments.reasoning == "on",
        reasoning_effort=getattr(arguments, EFFORT.name, None),
        reasoning_budget=getattr(arguments, BUDGET.name, None),
        stop=tuple(arguments.stop),
        constraint=constraint,
        triggers=reverse_prompts(arguments.trigger),
        overflow=Overflow(**flags.given(arguments, Overflow)),
    )


def _attachments(names: list[str]) -> tuple[Document, ...]:
    if names.count("-") > 1:
        raise UsageError("standard input can be attached only once")
    attachments = tuple(
        standard_input.read_document() if name == "-" else read_attachment(Path(name), Cancel())
        for name in names
    )
    for note in filter(None, (each.note for each in attachments)):
        Console().say(f"fireside: {note}")
    return attachments


def _prompt(arguments: argparse.Namespace, chats: bool, *, needed: bool) -> str | None:
    files = (arguments.messages, arguments.template, arguments.json_schema, arguments.grammar)
    is_taken = any(str(each) in standard_input.FILE_NAMES for each in (*arguments.attach, *files))
    prompt: str | None = arguments.prompt
    if prompt is not None and not is_taken and standard_input.is_redirected():
        Console().say(f"fireside: {standard_input.UNREAD}")
    if prompt is not None or chats or "-" in arguments.attach:
        return prompt
    return standard_input.read_prompt(needed=needed) or None


def _reply_once(session: Session, request: TurnRequest, arguments: argparse.Namespace) -> None:
    def show(answer: Answer) -> None:
        match answer:
            case PromptView():
                console.result(_as_json(dataclasses.asdict(answer.kept())))
                if answer.dropped_tokens:
                    console.say(f"fireside: {_left_out(answer)}")
            case Reply() if arguments.json:
                console.result(_as_json(fields_of(answer)))
            case Piece() if not arguments.json:
                console.piece(answer)
            case Reply():
                for remark in _remarks(answer):
                    console.say(f"fireside: {remark}")

    with Console() as console:
        session.ask(ShowPrompt(request) if arguments.show_prompt else request, console, show)


def _left_out(view: PromptView) -> str:
    lost = len(view.dropped_messages)
    what = wording.count(lost, "earlier message") if lost else "the start of the reply"
    return (
        f"The context holds {view.context:,} tokens, so this prompt leaves out {what} "
        f"({wording.count(view.dropped_tokens, 'token')})."
    )


def _remarks(reply: Reply) -> Iterator[str]:
    if reply.finish == "context":
        yield f"{wording.ENDINGS['context']}."
    elif reply.dropped_messages:
        yield f"The model no longer sees {wording.count(reply.dropped_messages, 'message')}."
    if reply.problem and reply.finish not in ("cancelled", "error"):
        yield f"The reply is not valid. {reply.problem}"


def _as_json(fields: dict[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False)
