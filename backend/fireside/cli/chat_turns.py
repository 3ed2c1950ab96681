"""Taking turns in a terminal chat: sending a message, asking again, and showing the reply."""

from fireside.chats.records import Node, draft_of
from fireside.cli import calls, turn_report
from fireside.cli.agent import Agent, Turn
from fireside.cli.attachments import Attachment
from fireside.cli.console import Console, printable
from fireside.cli.conversation import Conversation
from fireside.cli.replier import Replier
from fireside.cli.retrieval import TerminalRetrieval, Treatment, last_sources, listed
from fireside.values import narration, wording
from fireside.values.errors import CancelledError, FiresideError, InputError
from fireside.values.events import Piece, Reply
from fireside.values.messages import Message, as_written
from fireside.values.parts import Image
from fireside.values.tool_history import waiting_calls
from fireside.values.work import Answer


class ChatTurns:
    """Those of one conversation."""

    def __init__(
        self,
        replier: Replier,
        agent: Agent,
        retrieval: TerminalRetrieval,
        conversation: Conversation,
    ) -> None:
        self._replier, self._agent, self._retrieval = replier, agent, retrieval
        self.conversation = conversation
        self.attached: list[Attachment] = []
        """The files for the next message."""
        self._refused: int | None = None
        """The id of a message that drew only an error. The next takes its place and its files."""

    def note_refusal(self, console: Console) -> None:
        """A saved chat may end in a message that was too long to be answered."""
        if self._replier.refuses_last_message(self.conversation, console):
            self._refused = self.conversation.nodes[-1].id

    @property
    def image_problem(self) -> str:
        """Why the next message cannot be sent with its pictures, if it cannot."""
        info = self._replier.info
        if info.can_see or not any(isinstance(each, Image) for each in self.attached):
            return ""
        return f"{info.name} cannot see pictures. Choose one that can with /model, or use /detach."

    def take_back_refused(self) -> None:
        """If the last message drew only an error, drop it and attach its files to the next."""
        conversation = self.conversation
        if conversation.last and conversation.last.id == self._refused:
            parts = as_written(conversation.nodes.pop().message).parts
            kept = [each for each in parts if isinstance(each, Attachment)]
            self.attached[:0] = (each for each in kept if each not in self.attached)

    def send(self, text: str, console: Console, treatment: Treatment = "search") -> None:
        """With no text and no attachment, go on from the last message."""
        conversation = self.conversation
        is_new = text or self.attached or treatment == "read_all"
        self.take_back_refused()
        if is_new and self.image_problem:
            raise InputError(f"The message was not sent. {self.image_problem}")
        message = draft_of(text, self.attached) if is_new else None
        self._replier.adopt(conversation, console)  # A window may have used another.
        try:
            if message:
                self.attached = []
                self._retrieval.add(conversation, message, treatment, console)
            elif conversation.is_unanswered:
                self._retrieval.renew(conversation, treatment, console)
            if conversation.last:
                self._reply(console)
        except FiresideError as error:
            # One that was stopped stays, so that its attachments do.
            is_refused = message and not isinstance(error, CancelledError)
            if is_refused and conversation.last and conversation.last.role == "user":
                self._refused = conversation.last.id
            raise

    def ask_again(self, console: Console, treatment: Treatment = "search") -> None:
        """Write another version of the answer to the last message."""
        conversation, nodes = self.conversation, self.conversation.nodes
        if not any(node.role == "user" for node in nodes):
            raise InputError("There is no message to answer yet.")
        asked = max(at for at, node in enumerate(nodes) if node.role == "user")
        self._replier.adopt(conversation, console)
        question, *answers = nodes[asked:]
        del nodes[asked + 1 :]
        try:
            self._retrieval.renew(conversation, treatment, console)
            self._reply(console)
        finally:
            if nodes[asked:] == [question]:  # No new version came.
                nodes += answers

    def give_result(self, text: str, console: Console) -> None:
        """Answer the first waiting call of a tool from `--tools`."""
        conversation = self.conversation
        waiting = list(
            filter(self._replier.tools.is_callers, waiting_calls(conversation.messages()))
        )
        if not waiting:
            raise InputError("No call of a tool from --tools is waiting for its result.")
        conversation.add(Node(Message.result_of(waiting[0], text)))
        if waiting[1:]:
            console.say(f"[Next: {calls.call_line(waiting[1])}]")
        else:
            self._reply(console)

    def _reply(self, console: Console) -> None:
        def show(answer: Answer) -> None:
            if isinstance(answer, Piece):
                console.piece(answer)
            elif isinstance(answer, Reply) and answer.finish != "tool_calls":
                for remark in turn_report.call_remarks(answer):
                    console.warn(remark)
                lost = answer.dropped_messages
                unseen = f" · {wording.count(lost, 'message')} out of view" if lost else ""
                problem = f" · {answer.problem}" if answer.problem else ""
                if sources := last_sources(self.conversation):
                    console.say(printable("\n".join(listed(sources))))
                console.say(printable(f"[{narration.outcome(answer)}{unseen}{problem}]"))

        turn = Turn()
        try:
            self._agent.take(turn, self.conversation, console, show)
        except CancelledError:
            console.say("[Stopped. An empty line goes on.]")
        turn_report.print_logprobs(turn, console)
        if turn.limit_reached:
            console.say(f"[{turn_report.limit_remark(turn)} An empty line continues.]")
        for call in turn.returned:
            console.result(calls.call_line(call))
        if turn.returned:
            console.say("[Give each call’s result with /result TEXT.]")
