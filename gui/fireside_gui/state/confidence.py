"""Which of a chat's replies show their probabilities, getting those, and branching from a word."""

from collections.abc import Callable
from typing import NamedTuple

from fireside.chats.probabilities import SECTIONS, Origin, Probabilities
from fireside.chats.records import Node
from fireside.remote.body import why_not_continued
from fireside.values.errors import CancelledError, FiresideError
from fireside_gui.state.alerts import Alert
from fireside_gui.state.branch import Branch
from fireside_gui.state.reply_run import history_of
from fireside_gui.state.scoring_run import ScoringRun
from fireside_gui.state.sender import Sender
from fireside_gui.state.services import Services
from fireside_gui.state.word_branch import Choice, branched
from fireside_gui.state.words import text_in


class Provenance(NamedTuple):
    """What a reader must know about a reply's probabilities, to judge them."""

    origins: tuple[Origin, ...] = ()
    is_partial: bool = False
    is_stale: bool = False
    """Whether the messages before the reply have changed since."""
    scorer: str = ""
    """The model that is scoring the reply, or could."""
    is_scoring: bool = False
    is_waiting: bool = False
    failure: str = ""

    @property
    def is_lacking(self) -> bool:
        """Whether the reply needs scoring, by whichever model."""
        return self.is_partial or self.is_stale or not self.origins


class Confidence:
    """One chat's switch. While it is on, every reply that has probabilities shows them.

    Replies are scored one at a time, only when the user asks, and give way to any that is written.
    """

    def __init__(
        self, services: Services, branch: Branch, sender: Sender, freed: Callable[[], object]
    ) -> None:
        """`freed` is called when scoring has ended, which has moved the KV cache back."""
        self.scoring: ScoringRun | None = None
        self._services, self._branch, self._sender, self._freed = services, branch, sender, freed
        self._asked: dict[int, str] = {}
        """The replies that were to be scored, each with why that failed, if it did."""
        self._queue: list[int] = []
        self._checked: dict[int, tuple[object, Provenance]] = {}

    @property
    def is_on(self) -> bool:
        return self._branch.record.shows_confidence

    def shows(self, node: Node) -> bool:
        return self.is_on and bool(node.probabilities or node.id in self._asked)

    def shows_answer(self, node: Node) -> bool:
        return any(map(self.shows, self.replies_with(node)))

    def of(self, node: Node) -> Probabilities | None:
        """Return the probabilities to show for a reply, which may still be growing."""
        if self.scoring and self.scoring.message == node.id:
            return self.scoring.probabilities
        return node.probabilities if self.is_on else None

    def provenance(self, node: Node) -> Provenance:
        if self.scoring and self.scoring.message == node.id:
            return Provenance(scorer=self.scoring.model, is_scoring=True)
        models = self._services.models
        return self._stored_provenance(node)._replace(
            scorer=models.coming or (models.info.name if models.info else ""),
            is_waiting=node.id in self._queue,
            failure=self._asked.get(node.id, ""),
        )

    def toggle(self, node: Node) -> None:
        """Turn the switch off, or turn it on and score what of an answer has no probabilities."""
        replies = self.replies_with(node)
        if self.is_on and (not replies or self.shows_answer(node)):
            self.stop()
            self._asked.clear()
            self._switch(False)
        else:
            self._ask([each for each in replies if not each.probabilities])

    def score(self, node: Node) -> None:
        """Score a reply with the loaded model, whatever it has already."""
        if self._sender.has_model() and self._services.models.remote:
            text = "Only a model on this computer can score a reply."
            self._services.alerts.show(Alert(text, self._services.models.remedy_for_none()))
        elif self._services.models.has_any:
            self._ask([node] if node.role == "assistant" else self.replies_with(node))

    def stop(self) -> None:
        self._queue.clear()
        self._interrupt()

    def follow(self) -> None:
        """Begin or put off scoring, now that the chat's state or the model has changed."""
        models, replies = self._services.models, self._sender.replies
        is_busy = replies.run or replies.documents or replies.comparison
        is_free = models.is_ready and not (models.remote or is_busy)
        if (run := self.scoring) and not (is_free and self._branch.find(run.message)):
            self._queue.insert(0, run.message)
            self._interrupt()
        while is_free and self._queue and not self.scoring:
            if node := self._branch.find(self._queue.pop(0)):
                self._begin(node)

    def branch_from(self, node: Node, choice: Choice, added: Callable[[], object]) -> None:
        """Add a version of a reply that takes `choice`, and have the model go on from there."""

        def add() -> None:
            if self._branch.find(node.id):
                self._branch.rewind_to_before(node)
                self._branch.add(version)
                if not choice.ends_reply:
                    self._sender.replies.start(continued=version)
                added()

        def go_on() -> None:
            if remote := self._services.models.remote:
                dialect, has_format = remote.service.dialect, "format" in kept
                if why := why_not_continued(dialect, version.message, has_format=has_format):
                    self._services.alerts.show(Alert(why, is_error=False))
                    return
            version.setup = kept | {"model": self._services.models.name}
            add()

        self.stop()  # Then the reply has any probabilities that scoring has found so far.
        version = branched(self._branch.find(node.id) or node, choice)
        kept = {name: value for name, value in node.setup.items() if name == "format"}
        if choice.ends_reply:
            self._sender.replies.stop(then=add)
        else:
            self._sender.with_model(go_on)

    def replies_with(self, node: Node) -> list[Node]:
        """Return the replies that have text, of the answer that a message is in or asks for."""
        nodes, at = self._branch.nodes, self._branch.place(node.id)
        member = nodes[at + 1] if node.role == "user" and nodes[at + 1 :] else node
        answer = self._branch.whole_answer_of(member)
        return [it for it in answer if it.role == "assistant" and (it.text or it.reasoning).strip()]

    def _ask(self, replies: list[Node]) -> None:
        running = self.scoring.message if self.scoring else None
        self._asked |= {each.id: "" for each in replies}
        self._queue += [each.id for each in replies if each.id not in (*self._queue, running)]
        self._switch(True)
        self.follow()

    def _switch(self, is_on: bool) -> None:
        record = self._branch.record
        record.shows_confidence = is_on
        self._services.repository.save(lambda writer: writer.set_shows_confidence(record.id, is_on))
        self._announce()

    def _begin(self, node: Node) -> None:
        def progressed() -> None:
            self._sender.replies.signals.status_changed.emit()

        try:
            self.scoring = ScoringRun(self._services, self._branch, node, progressed, self._on_done)
        except FiresideError as error:
            self._asked[node.id] = str(error)
        self._announce()

    def _on_done(self, error: FiresideError | None) -> None:
        assert self.scoring
        if error and not isinstance(error, CancelledError):
            self._asked[self.scoring.message] = str(error)
        self._end(self.scoring, is_whole=error is None)
        self.follow()

    def _interrupt(self) -> None:
        if self.scoring:
            self._services.backend.abandon(self.scoring.ticket)
            self._end(self.scoring, is_whole=False)

    def _end(self, run: ScoringRun, *, is_whole: bool) -> None:
        """A part is kept only if the reply had nothing."""
        self.scoring, node = None, self._branch.find(run.message)
        if node and run.probabilities.origins and (is_whole or not node.probabilities):
            node.probabilities = run.probabilities
            self._services.repository.save(lambda writer: writer.set_probabilities(node))
        self._announce()
        self._freed()

    def _announce(self) -> None:
        self._sender.replies.signals.changed.emit()
        self._sender.replies.signals.status_changed.emit()

    def _stored_provenance(self, node: Node) -> Provenance:
        """This is asked for at every frame, and goes through all the tokens and messages."""
        branch, stored = self._branch, node.probabilities
        if not (stored and stored.origins):
            return Provenance()
        key = (stored, node.message, branch.place(node.id), branch.is_whole)
        if node.id not in self._checked or self._checked[node.id][0] != key:
            is_whole = all(stored.covers(each, text_in(node.message, each)) for each in SECTIONS)
            is_stale = branch.is_whole and stored.history != history_of(branch, node)
            self._checked[node.id] = key, Provenance(stored.origins, not is_whole, is_stale)
        return self._checked[node.id][1]
