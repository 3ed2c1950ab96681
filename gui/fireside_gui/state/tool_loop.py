"""Taking one chat through the agent loop: asking the user, running tools, and asking the model."""

from collections.abc import Callable
from typing import Literal

from fireside.chats.records import Node
from fireside.tools import loop
from fireside.tools.toolbox import OfferedTool, Toolbox, declined, unfinished
from fireside.values.errors import StorageError
from fireside.values.messages import Message, amended
from fireside.values.tools import ToolCall
from fireside_gui.state.alerts import Alert
from fireside_gui.state.answers import calls_at, step_up_to
from fireside_gui.state.branch import Branch
from fireside_gui.state.reply_control import ReplyControl
from fireside_gui.state.reply_states import Idle, RunningTool
from fireside_gui.state.services import Services
from fireside_gui.state.tool_run import start_tool

Caution = Literal["", "missing", "repeat", "changed"]


class ToolLoop:
    """Nothing here starts but from a reply that has just ended, or from a gesture of the user's."""

    def __init__(self, services: Services, branch: Branch, replies: ReplyControl) -> None:
        self._services, self._branch, self._replies = services, branch, replies
        self._live: Node | None = None
        """The reply whose calls may run unasked, if they have a grant."""
        self._continued_after = 0
        """The id of the last message when the user last chose Continue."""

    @property
    def toolbox(self) -> Toolbox:
        return self._services.toolbox(self._branch.record)

    @property
    def waiting(self) -> tuple[ToolCall, ...]:
        """The calls at the end of the branch that have no result."""
        nodes = self._branch.nodes
        return calls_at(nodes, len(nodes) - 1).unanswered if nodes else ()

    @property
    def asked(self) -> ToolCall | None:
        """The call that the user is to decide on now."""
        return next(iter(self.waiting), None) if self._is_idle else None

    @property
    def caution(self) -> Caution:
        """What the user should know about the call that is asked about."""
        if not (call := self.asked):
            return ""
        if not (tool := self.toolbox.find(call)):
            return "missing"
        if loop.may_have_run([each.message for each in self._branch.nodes], call):
            return "repeat"
        has_lapsed = self._services.tools.grants.has_lapsed(tool, self._branch.record.id)
        return "changed" if has_lapsed else ""

    @property
    def running(self) -> RunningTool | None:
        return self._replies.tool

    @property
    def steps_at_limit(self) -> int:
        """How many steps were taken, if the limit has ended the loop; or else 0."""
        step = self._next_step() if self._is_idle and not self.waiting else None
        return step.steps if isinstance(step, loop.AtLimit) else 0

    @property
    def repeatable(self) -> list[Node]:
        """The results that never came, for as long as the model has not been told so.

        The call must name its server, as an imported one may not, and the tool must be at hand.
        """
        step = self._last_step() if self._is_idle else []
        return [
            node
            for at, node in enumerate(step)
            if (result := node.message.result)
            and result.status == "unfinished"
            and (call := calls_at(step, at).answered)
            and call.server
            and self.toolbox.find(call)
        ]

    def follow_reply(self) -> None:
        """Go on from the reply that has just ended with calls."""
        self._live = self._branch.nodes[-1]
        self._go_on()

    def allow(self, call: ToolCall, scope: str | None = None) -> None:
        """Run the call that is asked about. `scope` grants its tool for a chat, or `ALWAYS`."""

        def run() -> None:
            if scope is not None and (tool := self.toolbox.find(call)):
                self._live = self._last_step()[0]  # The grant covers the calls in line too.
                self._grant(tool, scope)
            self._run(call)

        self._decide(call, run)

    def decline(self, call: ToolCall) -> None:
        """Tell the model that the call that is asked about was declined."""

        def answer() -> None:
            self._branch.add(Node(declined(call)))
            self._go_on()

        self._decide(call, answer)

    def decline_all(self) -> None:
        """Decline every waiting call, and ask the model nothing."""
        for call in self.waiting:
            self._branch.add(Node(declined(call)))

    def run_again(self, result: Node) -> None:
        """Repeat a call that may have run already."""
        nodes = self._branch.nodes
        if result in self.repeatable and (call := calls_at(nodes, nodes.index(result)).answered):
            self._replies.act(lambda: self._run(call, result))

    def lift_limit(self) -> None:
        """Count the steps anew from here."""
        self._continued_after = self._branch.nodes[-1].id

    @property
    def _is_idle(self) -> bool:
        return isinstance(self._replies.state, Idle)

    def _last_step(self) -> list[Node]:
        nodes = self._branch.nodes
        return list(step_up_to(nodes, len(nodes) - 1)) if nodes else []

    def _decide(self, call: ToolCall, action: Callable[[], None]) -> None:
        if call is self.asked:  # A decision holds only for the call that was shown.
            self._replies.act(action)

    def _next_step(self) -> loop.Step:
        nodes, grants, chat = self._branch.nodes, self._services.tools.grants, self._branch.record
        return loop.next_step(
            [each.message for each in nodes],
            self.toolbox,
            lambda tool: grants.allows(tool, chat.id),
            is_live=self._live in self._last_step(),
            continued_at=self._branch.place(self._continued_after + 1),
        )

    def _go_on(self) -> None:
        self._branch.whole()
        while isinstance(step := self._next_step(), loop.Answer):
            self._branch.add(Node(step.result))
        if isinstance(step, loop.Run):
            self._run(step.call)
        elif isinstance(step, loop.AskModel):
            self._ask_model()

    def _ask_model(self) -> None:
        models = self._services.models
        if models.is_ready:
            self._replies.start(retry_from=self._branch.nodes[-1])
        elif models.coming:
            self._replies.wait_for_model(self._go_on)
        else:
            self._alert(Alert("No model is loaded to read the result.", models.remedy_for_none()))

    def _run(self, call: ToolCall, earlier: Node | None = None) -> None:
        def finish(message: Message) -> None:
            result.message = amended(message, pinned=result.pinned)
            self._branch.update(result)
            self._replies.end_tool(then=self._go_on)

        history, result = self._branch.messages(earlier), earlier or Node(unfinished(call))
        if not earlier:
            self._branch.add(result)
        ticket = start_tool(self._services, self._branch.record, history, call, finish)
        self._replies.begin_tool(RunningTool(call, result, ticket))

    def _grant(self, tool: OfferedTool, scope: str) -> None:
        try:
            self._services.tools.grants.grant(tool, scope)
        except StorageError as error:
            self._alert(Alert(f"The call is allowed this once only. {error}"))
        self._services.tools.grants_changed.emit()

    def _alert(self, alert: Alert) -> None:
        self._services.alerts.show(alert, self._branch.record.id)
