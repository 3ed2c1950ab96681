"""Whether a call may run, in `fireside run`: by a flag, by a grant, or by asking."""

import sys
from collections.abc import Sequence

from fireside.cli import standard_input
from fireside.cli.calls import question_lines
from fireside.cli.console import Console
from fireside.cli.conversation import Conversation
from fireside.cli.session import Session
from fireside.tools.grants import ALWAYS, Grant, Grants
from fireside.tools.loop import Ask
from fireside.tools.toolbox import OfferedTool, Toolbox
from fireside.values.errors import StorageError
from fireside.values.spelling import did_you_mean
from fireside.values.text import spelled_out

_QUESTION = "Allow it [o]nce, in this [c]hat or [a]lways, or [d]ecline?"
_ANSWERS = {
    word: answer
    for answer, others in {
        "once": "o y yes",
        "chat": "c",
        "always": "a",
        "decline": "d n no",
    }.items()
    for word in (answer, *others.split())
}


class Approval:
    """With no terminal, grants do not count either: a script's flags say all that it may run."""

    def __init__(self, session: Session, allowed_names: Sequence[str]) -> None:
        self._session, self._allowed_names = session, allowed_names
        self._grants = Grants()
        self._unsaved: set[Grant] = set()
        """Those for chats that are not saved."""

    def warn_of_unknown_names(self, toolbox: Toolbox, console: Console) -> None:
        for name in (it for it in self._allowed_names if not toolbox.named(it)):
            hint = did_you_mean(name, (each.tool.name for each in toolbox))
            console.warn(
                spelled_out(f"--allow-tool names {name}, which is no tool that runs.{hint}")
            )

    def is_allowed(self, tool: OfferedTool, toolbox: Toolbox, chat: str) -> bool:
        """Return whether a call that the model has just made runs unasked."""
        return self._needs_no_grant(tool, toolbox) or (
            standard_input.can_ask()
            and (
                Grant(tool.key, tool.digest, chat) in self._unsaved
                or self._grants.allows(tool, chat)
            )
        )

    def ask(
        self, step: Ask, toolbox: Toolbox, conversation: Conversation, console: Console
    ) -> bool:
        """Return whether the call may run. Ctrl-C raises `CancelledError`, so it still waits."""
        tool = step.tool
        if self._needs_no_grant(tool, toolbox):
            return True
        if not standard_input.can_ask():
            console.warn(
                f"There is no terminal to ask on, so a call of {tool.tool.name} is declined. "
                f"--allow-tool {tool.tool.name} lets it run."
            )
            return False
        for line in question_lines(step.call, tool.server):
            console.say(line)
        answer = self._session.waiting_for_user(lambda: _read_answer(console))
        if answer == "chat" and not conversation.saved_id:
            self._unsaved.add(Grant(tool.key, tool.digest, conversation.record.id))
        elif answer in ("chat", "always"):
            try:
                self._grants.grant(tool, conversation.saved_id if answer == "chat" else ALWAYS)
            except StorageError as error:
                console.warn(f"{error} So the call is allowed only once.")
        return answer != "decline"

    def _needs_no_grant(self, tool: OfferedTool, toolbox: Toolbox) -> bool:
        return not tool.needs_approval or tool in map(toolbox.named, self._allowed_names)


def _read_answer(console: Console) -> str:
    """There is no default, so that a stray Enter decides nothing."""
    standard_input.discard_typed_ahead()
    while True:
        console.say(_QUESTION)
        try:
            typed = input("? " if sys.stdout.isatty() else "")
        except KeyboardInterrupt:
            console.say("")
            raise
        except EOFError:
            console.say("")
            return "decline"
        if answer := _ANSWERS.get(typed.strip().lower()):
            return answer
