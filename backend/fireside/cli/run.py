"""Stream one reply, or chat in the terminal."""

import argparse
import dataclasses
import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from fireside.chats.chat_setup import ChatSetup, ModelRef
from fireside.chats.records import Node
from fireside.cli import attachments, flags, setup_flags, standard_input, turn_report
from fireside.cli.agent import Agent, Turn
from fireside.cli.approval import Approval
from fireside.cli.chat import TerminalChat
from fireside.cli.console import Console
from fireside.cli.conversation import Conversation
from fireside.cli.json_files import read_messages
from fireside.cli.replier import Replier, warn_of_lost_template
from fireside.cli.retrieval import (
    TerminalRetrieval,
    Treatment,
    as_json,
    last_sources,
)
from fireside.cli.session import Session
from fireside.cli.setup_flags import SetupFlags
from fireside.cli.terminal_tools import TerminalTools
from fireside.models.locate import locate
from fireside.prompt.render import system_prompt
from fireside.readers.pdf_pages import parse_pages
from fireside.readers.read import ENCODINGS
from fireside.values import wording
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import CancelledError, FiresideError, InputError, UsageError
from fireside.values.events import Finish, Piece, PromptView
from fireside.values.logprobs import LOGPROBS
from fireside.values.messages import Message, amended
from fireside.values.seeing import refuse_new_images
from fireside.values.segments import with_segments
from fireside.values.tool_history import waiting_calls
from fireside.values.tools import ToolCall
from fireside.values.work import Answer, Load, ShowPrompt


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside run`."""
    parser.usage = "%(prog)s [-h] [options] MODEL [PROMPT]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a listed name, or owner/repo[:quant]")
    add("prompt", metavar="PROMPT", nargs="?", help="if left out: standard input, or a chat")
    add("--messages", metavar="FILE", type=Path, help="earlier turns, in OpenAI's form")
    add(
        "--attach",
        metavar="FILE",
        action="append",
        default=[],
        help="a picture or a document of any length, or - for standard input; repeatable",
    )
    add("--pages", metavar="LIST", type=_pages, help="send a PDF's pages as pictures, as in 1-3,7")
    add(
        "--encoding",
        metavar="NAME",
        type=_encoding,
        default="",
        help="that of attached text, if it is misread",
    )
    add("--read-all", action="store_true", help="read long attachments part by part; no search")
    add("--save", action="store_true", help="keep this as a new chat among the window's")
    add("--chat", metavar="ID", help="go on with a saved chat; the start of its id is enough")
    add("--parse-special", action="store_true", help="let messages yield control tokens")
    add("--show-prompt", action="store_true", help="print the prompt's text and tokens; no reply")
    add("--json", action="store_true", help="print one object at the end, in place of the stream")
    flags.add_flag(parser, LOGPROBS)
    setup_flags.add_flags(parser)
    flags.add_flags(parser, "engine", Engine)


def execute(arguments: argparse.Namespace) -> None:
    """Load the model, and write one reply or start a chat in the terminal."""
    one_shot = arguments.json or arguments.show_prompt or arguments.read_all
    chats = not one_shot and arguments.prompt is None and standard_input.is_terminal()
    treatment: Treatment = "mark" if chats else "read_all" if arguments.read_all else "search"
    given = SetupFlags(arguments)
    with (
        closing(TerminalTools(arguments)) as tools,
        closing(_conversation(arguments)) as conversation,
    ):
        messages = _new_messages(arguments, given.instruction, chats, bool(conversation.nodes))
        files = attachments.read_arguments(arguments.attach, arguments.encoding, arguments.pages)
        with closing(Session()) as session:
            with Console() as console:
                path = locate(arguments.model, Cancel(), console.progress)
                tools.start(given.with_preset(conversation.setup), console)  # While it loads.
                load = Load(path, Engine(**flags.given(arguments, Engine)))
                replier = Replier(
                    session,
                    load,
                    tools,
                    console,
                    parses_special=arguments.parse_special,
                    for_this_run=given.for_this_run,
                    logprobs=getattr(arguments, LOGPROBS.name, None),
                )
                if parts := attachments.with_scans_rendered(files, replier.info, console):
                    messages[-1] = amended(messages[-1], parts=parts)
                if not replier.info.can_see:
                    refuse_new_images(messages, replier.info.name)
                retrieval = TerminalRetrieval(replier, "/read-all" if chats else "--read-all")
                _prepare(conversation, replier, given, messages, console)
                approval = Approval(session, arguments.allow_tool)
                approval.warn_of_unknown_names(tools.toolbox, console)
                if messages and messages[-1].role == "user":
                    retrieval.add(conversation, messages[-1], treatment, console)
                elif conversation.is_unanswered and not chats:
                    retrieval.renew(conversation, treatment, console)
            agent = Agent(replier, approval, arguments.max_steps, shows_steps=not arguments.json)
            if chats:
                TerminalChat(replier, agent, conversation, retrieval, arguments.encoding).run()
            elif arguments.show_prompt:
                _show_prompt(replier, conversation)
            else:
                _take_turn(agent, tools, conversation, arguments)
            if session.was_interrupted:
                raise CancelledError


def _conversation(arguments: argparse.Namespace) -> Conversation:
    if arguments.chat == "":
        raise UsageError("--chat needs an id, which `fireside chats` lists")
    conversation = (
        Conversation.open(arguments.chat) if arguments.chat else Conversation(ChatSetup())
    )
    if (arguments.save or arguments.chat) and not arguments.show_prompt:
        conversation.save()
    return conversation


def _prepare(
    conversation: Conversation,
    replier: Replier,
    given: SetupFlags,
    messages: list[Message],
    console: Console,
) -> None:
    """Give the conversation its set-up, in which flags win over the preset.

    It gets the new messages too, but for a last one of the user's, which may need a search.
    """
    conversation.catch_up()  # The load may have been long.
    setup = given.applied_to(conversation.setup, ModelRef.of(replier.info))
    if not given.sets_template:
        warn_of_lost_template(given.with_preset(conversation.setup), setup, console)
    # A saved chat has no messages of the system's role. The prompt is the same without them.
    if any(each.role == "system" for each in messages):
        setup = dataclasses.replace(setup, system=system_prompt(setup.system, messages))
    replier.tools.prepare(setup, replier.session, console)
    conversation.set_up(setup)
    if messages and replier.refuses_last_message(conversation, console):
        conversation.nodes.pop()  # It stays in the chat, as another version of the new one.
    earlier = messages[:-1] if messages and messages[-1].role == "user" else messages
    waiting = waiting_calls(conversation.messages())
    conversation.add(*(Node(_named(each, waiting)) for each in earlier if each.role != "system"))


def _named(message: Message, waiting: Sequence[ToolCall]) -> Message:
    """A result for a saved call comes without the tool's name, which some templates need."""
    result = message.result
    call = next((it for it in waiting if result and not result.name and it.id == result.call), None)
    return with_segments(Message.result_of(call, ""), message.segments) if call else message


def _new_messages(
    arguments: argparse.Namespace, instruction: str, chats: bool, has_earlier: bool
) -> list[Message]:
    messages = read_messages(arguments.messages) if arguments.messages else []
    for call in (call for each in messages for call in each.cut_calls):
        Console().warn(f"{arguments.messages}: A call of {call.name} is left out. {call.problem}")
    prompt = _prompt(arguments, chats, needed=not (has_earlier or messages or arguments.attach))
    if instruction and (prompt is not None or chats):
        prompt = "\n\n".join(filter(None, (instruction, prompt)))
    # In a chat, the files are a message of their own, which the first question follows.
    if prompt is not None or arguments.attach or arguments.read_all:
        messages.append(Message("user", prompt or ""))
    return messages


def _encoding(name: str) -> str:
    try:
        "a".encode(name or "utf-8")  # Unlike a look-up, this refuses codecs such as base64.
    except (LookupError, ValueError) as error:
        raise argparse.ArgumentTypeError(
            f"{name!r} is not a known encoding. Common ones are {', '.join(ENCODINGS)}"
        ) from error
    return name


def _pages(text: str) -> list[int]:
    try:
        return parse_pages(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _prompt(arguments: argparse.Namespace, chats: bool, *, needed: bool) -> str | None:
    names = ("messages", "template", "json_schema", "grammar", "tools", "mcp_config")
    files = (getattr(arguments, name) for name in names)
    is_taken = any(str(each) in standard_input.FILE_NAMES for each in (*arguments.attach, *files))
    prompt: str | None = arguments.prompt
    if prompt is not None and not is_taken and standard_input.is_redirected():
        Console().say(f"fireside: {standard_input.UNREAD}")
    if prompt is not None or chats or "-" in arguments.attach:
        return prompt
    return standard_input.read_prompt(needed=needed) or None


def _show_prompt(replier: Replier, conversation: Conversation) -> None:
    def show(answer: Answer) -> None:
        if isinstance(answer, PromptView):
            console.result(_as_json(dataclasses.asdict(answer.kept())))
            if answer.dropped_tokens:
                console.warn(_left_out(answer))

    with Console() as console:
        replier.session.ask(ShowPrompt(replier.request(conversation)), console, show)


def _take_turn(
    agent: Agent, tools: TerminalTools, conversation: Conversation, arguments: argparse.Namespace
) -> None:
    def show(answer: Answer) -> None:
        if isinstance(answer, Piece) and not arguments.json:
            console.piece(answer)

    def report(failure: Finish | None) -> None:
        sources, chat = last_sources(conversation), conversation.saved_id
        if not arguments.json:
            turn_report.print_ending(turn, sources, console)
        elif turn.reply or turn.steps:
            fields = turn_report.as_fields(
                turn,
                failure,
                returns_calls=bool(arguments.tools),
                runs_calls=tools.runs_calls,
                has_logprobs=LOGPROBS.name in arguments,
            )
            given = {"sources": as_json(sources)} if sources else {}
            console.result(_as_json(fields | ({"chat": chat} if chat else {}) | given))
            for remark in turn_report.unrun_remarks(turn.reply) if turn.reply else ():
                console.warn(remark)
        if turn.limit_reached:
            console.warn(f"{turn_report.limit_remark(turn)} --max-steps sets it.")
        if chat and not (arguments.chat or arguments.json):
            console.say(conversation.saved_notice)

    turn = Turn()
    with Console() as console:
        try:
            agent.take(turn, conversation, console, show)
        except (FiresideError, KeyboardInterrupt) as error:
            is_stopped = isinstance(error, CancelledError | KeyboardInterrupt)
            report("cancelled" if is_stopped else "error")
            raise
        report(None)


def _left_out(view: PromptView) -> str:
    lost = len(view.dropped_messages)
    what = wording.count(lost, "earlier message") if lost else "the start of the reply"
    return (
        f"The context holds {view.context:,} tokens, so this prompt leaves out {what} "
        f"({wording.count(view.dropped_tokens, 'token')})."
    )


def _as_json(fields: dict[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False)
