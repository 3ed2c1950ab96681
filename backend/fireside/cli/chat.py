"""A chat in the terminal."""

import dataclasses
import itertools
from contextlib import suppress

from fireside.cli.console import Console
from fireside.cli.session import Session
from fireside.values import wording
from fireside.values.errors import FiresideError
from fireside.values.events import Piece, Reply
from fireside.values.messages import Message, with_reply
from fireside.values.request import TurnRequest
from fireside.values.work import Answer

_FENCE = '"""'
_HELP = (
    f"End a line with \\, or put text between {_FENCE} lines, to write several lines.\n"
    "An empty line continues the reply. Ctrl-C stops a reply, and at the prompt it leaves."
)


class TerminalChat:
    """Reads messages from the terminal and streams the replies, until the input ends."""

    def __init__(self, session: Session, request: TurnRequest, parse_special: bool) -> None:
        self._session = session
        self._request = request
        self._parse_special = parse_special

    def run(self) -> None:
        _enable_line_editing()
        Console().say(_HELP)
        try:
            while True:
                text = _read_message()
                if text or self._request.messages:
                    self._take_turn(text)
        except EOFError:
            self._session.was_interrupted = False
        finally:
            Console().say("")

    def _take_turn(self, text: str) -> None:
        def show(answer: Answer) -> None:
            if isinstance(answer, Piece):
                console.piece(answer)
            elif isinstance(answer, Reply):
                messages = with_reply(request.messages, answer.text, answer.reasoning)
                self._request = dataclasses.replace(request, messages=messages)
                lost = answer.dropped_messages
                unseen = f" · {wording.count(lost, 'message')} out of view" if lost else ""
                problem = f" · {answer.problem}" if answer.problem else ""
                console.say(f"[{wording.outcome(answer)}{unseen}{problem}]")

        with Console() as console:
            try:
                asked = [Message("user", text, parse_special=self._parse_special)] if text else []
                messages = (*self._request.messages, *asked)
                request = dataclasses.replace(self._request, messages=messages)
                self._session.ask(request, console, show)
            except FiresideError as error:
                console.say(f"fireside: {error}")


def _read_message() -> str:
    line = input("> ")
    if line.strip() == _FENCE:
        lines = iter(lambda: input("… "), None)
        return "\n".join(itertools.takewhile(lambda each: each.strip() != _FENCE, lines))
    while line.endswith("\\"):
        line = f"{line[:-1]}\n{input('… ')}"
    return line


def _enable_line_editing() -> None:
    with suppress(ImportError):  # Windows has none, and its console edits lines itself.
        import readline

        if "libedit" not in (readline.__doc__ or ""):
            readline.parse_and_bind("set enable-bracketed-paste on")  # A paste is one message.
