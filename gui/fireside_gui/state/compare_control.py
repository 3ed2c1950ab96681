"""Taking one chat through a comparison: from Comparing to Choosing, and on to the user's pick."""

from fireside.chats.records import Node
from fireside.values.errors import FiresideError, ModelChangedError
from fireside_gui.state.alerts import Alert
from fireside_gui.state.branch import Branch
from fireside_gui.state.comparison import Comparison, ComparisonHooks
from fireside_gui.state.reply_control import ReplyControl
from fireside_gui.state.reply_states import Action, Choosing, Comparing, Idle
from fireside_gui.state.services import Services
from fireside_gui.state.variants import Variants
from fireside_gui.state.versions import NewVersion, Version


class CompareControl:
    """Any other change to the chat closes the comparison, through `ReplyControl.stop`."""

    def __init__(
        self, services: Services, branch: Branch, replies: ReplyControl, follow_calls: Action
    ) -> None:
        self._services, self._branch, self._replies = services, branch, replies
        self._follow_calls = follow_calls
        self._hooks = ComparisonHooks(lambda: replies.signals.versions_changed.emit(), self._ended)

    def write(self, variants: Variants, rollback: Action | None) -> None:
        """Ask for versions of the reply to the branch. `rollback` is for when none comes."""

        def settle() -> None:
            if first := next((each for each in comparison.new if each.nodes), None):
                branch.show(first.nodes[0].id)
            elif rollback:
                rollback()

        def begin() -> None:
            try:
                self._services.begin_reply(branch.record)
            except FiresideError:
                settle()
                raise
            self._replies.state = Comparing(comparison, settle)
            comparison.write(branch, variants)

        branch = self._branch
        last = next(reversed(branch.whole()), None)
        question, stored = last and branch.question_of(last), branch.answers_from(last)
        comparison = Comparison(self._services, question, stored, self._hooks)
        self._replies.act(begin)

    def versions_of(self, node: Node) -> int:
        """Return how many versions there are of the answer that a message is in, or asks for."""
        reply = self._stepped(node)
        return len(self._branch.siblings(reply)) if reply else 0

    def open(self, node: Node) -> None:
        """Show those versions side by side. Steps that they share show with each."""

        def begin() -> None:
            if not (branch.find(node.id) and (reply := self._stepped(node))):
                return
            shared = [each for each in branch.whole_answer_of(reply) if each.id < reply.id]
            answers = branch.answers_from(branch.find(reply.parent or 0))
            stored = [[*shared, *each] for each in answers]
            comparison = Comparison(self._services, branch.question_of(reply), stored, self._hooks)
            self._replies.state = Choosing(comparison)

        branch = self._branch
        branch.whole()
        self._replies.stop(then=begin)

    def pick(self, version: Version) -> None:
        """Go on from a version, as soon as it has ended. The others are stopped."""
        match self._replies.state:
            case Comparing(comparison):
                comparison.picked = version
                comparison.stop(but=version)
                self._hooks.changed()
            case Choosing():
                self._replies.act(lambda: self._go_on_from(version))

    def stop(self) -> None:
        """Stop the versions that are being written or, with none, close the comparison."""
        state = self._replies.state
        state.comparison.stop() if isinstance(state, Comparing) else self._replies.stop()

    def _stepped(self, node: Node) -> Node | None:
        """Return the message whose versions the footer of the answer steps through."""
        branch = self._branch
        at = branch.place(node.id) + (node.role == "user")
        for each in branch.nodes[at : at + 1]:
            if each.role != "user":
                return branch.last_with_versions(branch.whole_answer_of(each)[-1])
        return None

    def _ended(self) -> None:
        def conclude() -> None:
            assert isinstance(state, Comparing)
            comparison, self._replies.state = state.comparison, Idle()
            state.settle()
            for each in comparison.new:
                is_changed = isinstance(each.error, ModelChangedError)
                models.has_changed_file |= is_changed and each.variant.model == models.path
            if comparison.picked:
                self._go_on_from(comparison.picked)
            elif any(each.nodes for each in comparison.new):
                self._replies.state = Choosing(comparison)
            else:
                self._say_errors(*comparison.new)

        state, models = self._replies.state, self._services.models
        self._replies.act(conclude)

    def _go_on_from(self, version: Version) -> None:
        self._replies.state, last = Idle(), version.nodes[-1]
        if not self._branch.find(last.id):
            self._branch.show(last.id)
        if isinstance(version, NewVersion) and version.run:
            self._say_errors(version)
            if version.run.finish == "tool_calls" and not version.error:
                self._follow_calls()

    def _say_errors(self, *versions: NewVersion) -> None:
        """For errors that no column is left to show."""
        if lines := dict.fromkeys(f"{it.model_name}: {it.error}" for it in versions if it.error):
            self._services.alerts.show(Alert("\n".join(lines)), self._branch.record.id)
