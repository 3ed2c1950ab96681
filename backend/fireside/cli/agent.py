"""The agent loop of `fireside run`: replies and calls in turn, until it is the user's turn."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fireside.chats.records import Node
from fireside.cli import calls
from fireside.cli.approval import Approval
from fireside.cli.console import Console
from fireside.cli.conversation import Conversation
from fireside.cli.replier import Replier
from fireside.tools import loop
from fireside.tools.toolbox import Toolbox, declined, unfinished
from fireside.values import work
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, FiresideError, InputError, StorageError
from fireside.values.events import Reply
from fireside.values.logprobs import Logprob
from fireside.values.messages import Message
from fireside.values.text import spelled_out
from fireside.values.tool_history import NOT_RUN, waiting_calls
from fireside.values.tools import ToolCall


@dataclass
class Turn:
    """What has happened so far, which is still there after a failure or Ctrl-C."""

    reply: Reply | None = None
    """The latest."""
    logprobs: tuple[Logprob, ...] = ()
    """Those of that reply, if they were asked for."""
    steps: list[tuple[ToolCall, Message]] = field(default_factory=list)
    """The calls that were run or declined, with their results."""
    returned: tuple[ToolCall, ...] = ()
    """The calls that are left for the caller."""
    limit_reached: int = 0
    """After how many steps it was stopped, if it was."""


class Agent:
    """Takes turns. `shows_steps` prints each call that is run or declined, and its result."""

    def __init__(
        self, replier: Replier, approval: Approval, limit: int, *, shows_steps: bool
    ) -> None:
        self._replier, self._approval, self._limit = replier, approval, limit
        self._session, self._tools = replier.session, replier.tools
        self._shows_steps = shows_steps

    def take(
        self,
        turn: Turn,
        conversation: Conversation,
        console: Console,
        show: Callable[[work.Answer], object],
    ) -> None:
        """Go on from the conversation's end, whatever that is, and note in `turn` what happens."""

        def note(answer: work.Answer) -> None:
            if isinstance(answer, Logprob):
                logprobs.append(answer)
            elif isinstance(answer, Reply):
                turn.reply, turn.logprobs = answer, tuple(logprobs)
                logprobs.clear()
                turn.returned = tuple(filter(self._tools.is_callers, answer.tool_calls))
            show(answer)

        logprobs: list[Logprob] = []
        start = len(conversation.messages())
        with self._session.catching_interrupts():
            toolbox = self._tools.prepare(conversation.setup, self._session, console)
            self._check_waiting(conversation, toolbox)
            while True:
                match step := self._next_step(conversation, toolbox, turn, start):
                    case loop.Ask() | loop.Run() | loop.Answer():
                        self._settle(step, turn, toolbox, conversation, console)
                    case loop.AtLimit(steps):
                        turn.limit_reached = steps
                        return
                    case loop.Finished() if turn.reply or turn.steps:
                        turn.returned = waiting_calls(conversation.messages())
                        return
                    case _:  # If it was finished from the start, its last reply is continued.
                        self._replier.reply(conversation, console, note)
                        if not turn.reply or turn.reply.finish != "tool_calls":
                            return
                if self._session.was_interrupted:
                    raise CancelledError

    def _next_step(
        self, conversation: Conversation, toolbox: Toolbox, turn: Turn, start: int
    ) -> loop.Step:
        return loop.next_step(
            conversation.messages(),
            toolbox,
            lambda tool: self._approval.is_allowed(tool, toolbox, conversation.record.id),
            is_live=turn.reply is not None,
            limit=self._limit,
            continued_at=start,
            is_callers=self._tools.is_callers,
        )

    def _check_waiting(self, conversation: Conversation, toolbox: Toolbox) -> None:
        """A forgotten flag or result must not be taken for a tool that does not exist."""
        waiting = waiting_calls(conversation.messages())
        for call in [it for it in waiting if not self._tools.is_callers(it)] or waiting:
            if not toolbox.find(call):
                raise InputError(
                    f"The last reply’s call of {call.name} (id {call.id}) has no result, and no "
                    "such tool runs here. Give its result, its server, or a new message."
                )

    def _settle(
        self,
        step: loop.Ask | loop.Run | loop.Answer,
        turn: Turn,
        toolbox: Toolbox,
        conversation: Conversation,
        console: Console,
    ) -> None:
        """Give a call its result."""
        call = step.call
        may_run = isinstance(step, loop.Run)
        if isinstance(step, loop.Ask):
            may_run = self._approval.ask(step, toolbox, conversation, console)
            conversation.catch_up()
            if call not in waiting_calls(conversation.messages()):
                raise InputError("The window has dealt with this call meanwhile, so it is left.")
        if self._shows_steps:
            console.say(calls.step_line(call))
        if may_run:
            turn.steps.append((call, unfinished(call)))  # It stands if a signal ends the command.
            with console.waiting(f"Running {spelled_out(call.name)}…"):
                result = self._run(call, toolbox, conversation)
            turn.steps[-1] = (call, result)
        else:
            result = step.result if isinstance(step, loop.Answer) else declined(call)
            conversation.add(Node(result))
            turn.steps.append((call, result))
        if self._shows_steps:
            console.say(calls.result_line(result))

    def _run(self, call: ToolCall, toolbox: Toolbox, conversation: Conversation) -> Message:
        conversation.add(node := Node(unfinished(call)))
        try:
            conversation.sync()
        except StorageError as error:  # After a crash, nothing would show that it had run.
            node.message = Message.result_of(call, f"{NOT_RUN} {error}", "error")
        else:
            room = self._room(conversation)
            node.message = self._session.run(lambda cancel: toolbox.run(call, cancel, room))
        conversation.update(node)
        return node.message

    def _room(self, conversation: Conversation) -> int:
        request = self._replier.request(conversation)
        try:
            return self._session.worker.measure(lambda it: it.room(request, Cancel())).tokens
        except FiresideError:  # The next reply fails in the same way, and says why.
            return 0
