"""A chat in the terminal, and its commands."""

import dataclasses
import functools
import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import NamedTuple

from fireside.chats.records import Node
from fireside.cli import attachments
from fireside.cli.agent import Agent
from fireside.cli.chat_input import FENCE, Command, enable_line_editing, read_entry
from fireside.cli.chat_recap import recap_lines
from fireside.cli.chat_turns import ChatTurns
from fireside.cli.console import Console, printable
from fireside.cli.conversation import Conversation
from fireside.cli.replier import Replier
from fireside.cli.retrieval import TerminalRetrieval, last_sources, listed
from fireside.files.paths import expanded
from fireside.models import listing
from fireside.models.locate import locate
from fireside.values import wording
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, FiresideError, InputError
from fireside.values.spelling import did_you_mean
from fireside.values.tool_history import waiting_calls

_GREETING = (
    f"End a line with \\, or put text between {FENCE} lines, to write several lines.\n"
    "An empty line continues the reply. Ctrl-C stops a reply, and at the prompt it leaves."
)
_ALIASES = {"/": "/help", "/?": "/help", "/bye": "/exit", "/quit": "/exit"}
_REPLYING = ("/retry", "/read-all", "/result")
_ESCAPE = "To send it as a message, put a space before it."


class _Handler(NamedTuple):
    run: Callable[[str], None]
    argument: str
    summary: str


class TerminalChat:
    """Reads messages and commands from the terminal and streams the replies, until it is left."""

    def __init__(
        self,
        replier: Replier,
        agent: Agent,
        conversation: Conversation,
        retrieval: TerminalRetrieval,
        encoding: str,
    ) -> None:
        self._replier, self._encoding = replier, encoding
        self._turns_of = functools.partial(ChatTurns, replier, agent, retrieval)
        self._turns = self._turns_of(conversation)
        self._console = Console()
        self._commands = {
            "/help": _Handler(self._help, "", "list these commands"),
            "/model": _Handler(self._model, "[MODEL]", "list the models, or go on with another"),
            "/system": _Handler(self._system, "[TEXT]", 'show or set the system prompt; "" clears'),
            "/attach": _Handler(self._attach, "FILE", "add a file or picture to your next message"),
            "/detach": _Handler(self._detach, "", "take them off your next message again"),
            "/read-all": _Handler(self._read_all, "[TEXT]", "ask about all of a long attachment"),
            "/sources": _Handler(self._sources, "", "show the passages that the last reply got"),
            "/tools": _Handler(self._tools, "[NAME]", "list the tools, or switch one on or off"),
            "/result": _Handler(self._result, "TEXT", "answer a call of a tool from --tools"),
            "/retry": _Handler(self._retry, "", "write another version of the last reply"),
            "/save": _Handler(self._save, "[TITLE]", "keep this chat among the window's chats"),
            "/new": _Handler(self._new, "", "start a new chat with the same set-up"),
            "/exit": _Handler(self._exit, "", "leave"),
        }

    @property
    def _conversation(self) -> Conversation:
        return self._turns.conversation

    def run(self) -> None:
        enable_line_editing()
        self._say(f"{_GREETING}\n/help lists the commands.")
        if self._conversation.saved_id:
            count = wording.count(len(self._conversation.nodes), "message")
            self._recap(f"{self._conversation.record.title} · {count}", self._conversation.nodes)
            if waiting_calls(self._conversation.messages()):
                self._say("[A call has not been run. An empty line goes on with it.]")
            self._turns.note_refusal(self._console)
        try:
            while True:
                self._handle(read_entry(self._commands))
        except EOFError:
            self._replier.session.was_interrupted = False
        finally:
            self._say("")
            self._leave_conversation()

    def _handle(self, entry: str | Command) -> None:
        # Saving a message takes a moment, in which Ctrl-C is meant for its reply.
        replies = not isinstance(entry, Command) or entry.name in _REPLYING
        interrupts = self._replier.session.catching_interrupts() if replies else nullcontext()
        with interrupts, Console() as self._console:
            try:
                self._catch_up()
                if isinstance(entry, Command):
                    self._obey(entry)
                else:
                    self._turns.send(entry, self._console)
            except FiresideError as error:
                self._say(f"fireside: {error}")
            if failure := self._conversation.error:
                self._say(f"fireside: {failure} The chat is saved as soon as that is mended.")

    def _obey(self, command: Command) -> None:
        name = _ALIASES.get(command.name, command.name)
        if not (handler := self._commands.get(name)):
            hint = did_you_mean(name, self._commands, cutoff=0.7) or " /help lists them."
            raise InputError(f"There is no command {name}.{hint} {_ESCAPE}")
        if command.argument and not handler.argument:
            raise InputError(f"{name} takes nothing after it. {_ESCAPE}")
        handler.run(command.argument)

    def _catch_up(self) -> None:
        if added := self._conversation.catch_up():
            self._recap(f"{wording.count(len(added), 'message')} from the window", added)

    def _recap(self, heading: str, nodes: Sequence[Node]) -> None:
        self._say("\n".join((f"[{heading}]", *recap_lines(nodes))))

    def _help(self, _argument: str) -> None:
        for name, each in self._commands.items():
            self._say(f"{f'{name} {each.argument}':18}{each.summary}")
        self._say(f"\n{_GREETING}\nTo send a line that looks like a command, put a space first.")

    def _model(self, name: str) -> None:
        if name:
            try:
                path = locate(_unquoted(name), Cancel(), self._console.progress)
                self._replier.switch_to(path, self._console)
            except (KeyboardInterrupt, CancelledError):
                self._say("Stopped.")
            self._replier.adopt(self._conversation, self._console)
        else:
            usable = (each.name for each in listing.scan(Cancel()) if each.is_usable)
            for each in sorted(usable, key=str.lower):
                self._say(f"  {each}")
        self._say(f"The model is {self._replier.info.name}.")
        self._warn_of_unseen_images()

    def _system(self, text: str) -> None:
        conversation = self._conversation
        if text:
            system = "" if text in ('""', "''") else text
            conversation.set_up(dataclasses.replace(conversation.setup, system=system))
        system = conversation.setup.system
        self._say(f"The system prompt is: {system}" if system else "There is no system prompt.")

    def _attach(self, name: str) -> None:
        if not name:
            raise InputError("Give a file after /attach.")
        try:
            found = attachments.read(expanded(_unquoted(name)), self._encoding, self._console)
            parts = attachments.with_scans_rendered([found], self._replier.info, self._console)
        except KeyboardInterrupt:
            self._say("Stopped.")
            return
        self._turns.attached += parts
        names = ", ".join(map(attachments.described, self._turns.attached))
        remarks = attachments.remarks(found, is_guessed=not self._encoding)
        self._say(" ".join((f"Your next message takes {names}.", *remarks)))
        self._warn_of_unseen_images()

    def _detach(self, _argument: str) -> None:
        self._turns.take_back_refused()
        self._turns.attached = []
        self._say("Your next message takes no files.")

    def _warn_of_unseen_images(self) -> None:
        """It is said before the message is typed, which would be refused."""
        if problem := self._turns.image_problem:
            self._say(problem)

    def _read_all(self, text: str) -> None:
        """With no text, the last question is asked again or, if a file is new, its summary."""
        is_asked = self._conversation.is_unanswered or last_sources(self._conversation)
        if text or self._turns.attached or not is_asked:
            self._turns.send(text, self._console, "read_all")
        else:
            self._turns.ask_again(self._console, "read_all")

    def _sources(self, _argument: str) -> None:
        if not (sources := last_sources(self._conversation)):
            raise InputError("No document was searched for the last message.")
        self._say("\n".join(listed(sources, with_text=True)))

    def _tools(self, name: str) -> None:
        conversation, tools = self._conversation, self._replier.tools
        if name:
            conversation.set_up(tools.switched(conversation.setup, name))
        for line in tools.listing(conversation.setup):
            self._say(line)

    def _result(self, text: str) -> None:
        self._turns.give_result(text, self._console)

    def _retry(self, _argument: str) -> None:
        self._turns.ask_again(self._console)

    def _save(self, title: str) -> None:
        conversation = self._conversation
        if title:
            conversation.rename(" ".join(title.split()))
        conversation.save()
        if chat := conversation.saved_id:
            self._say(f"Saved as “{conversation.record.title}” ({chat}), and so is what follows.")
        elif not conversation.error:
            self._say("This chat will be saved, from its first message on.")

    def _new(self, _argument: str) -> None:
        left, fresh = self._conversation, Conversation(self._conversation.setup)
        if left.is_saved:
            left.save()
            if left.error:  # Leaving it would lose what waits in memory.
                return
            fresh.save()
        self._leave_conversation()
        self._turns = self._turns_of(fresh)
        self._say(f"This is a new chat{', which is saved too' * fresh.is_saved}.")

    def _exit(self, _argument: str) -> None:
        raise EOFError

    def _leave_conversation(self) -> None:
        self._conversation.close()
        if self._conversation.saved_id:
            self._say(self._conversation.saved_notice)

    def _say(self, text: str) -> None:
        self._console.say(printable(text))


def _unquoted(name: str) -> str:
    """A terminal quotes or escapes the path of a file that is dropped on it."""
    if not os.path.lexists(expanded(name)):
        with suppress(ValueError):
            [word] = shlex.split(name, posix=os.name == "posix")
            return word.strip('"')
    return name
