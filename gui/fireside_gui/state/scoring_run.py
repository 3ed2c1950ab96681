"""One reply that is already written, on its way through the loaded model to be scored."""

from collections.abc import Callable
from dataclasses import replace

from fireside.chats.probabilities import ALTERNATIVES, Origin, Probabilities
from fireside.chats.records import Node
from fireside.formats.saved import format_of
from fireside.values.errors import FiresideError
from fireside.values.events import Progress
from fireside.values.logprobs import Logprob
from fireside.values.options import valid_among
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling
from fireside.values.work import Answer, Done, Score
from fireside_gui.state.branch import Branch
from fireside_gui.state.reply_run import history_of
from fireside_gui.state.services import Services


class ScoringRun:
    """Gathers the probabilities apart from the message, so that stopping harms none that it has."""

    def __init__(
        self,
        services: Services,
        branch: Branch,
        node: Node,
        progressed: Callable[[], object],
        ended: Callable[[FiresideError | None], object],
    ) -> None:
        self.message, self.model = node.id, services.models.name
        self.probabilities = Probabilities.after(history_of(branch, node))
        self.progress: Progress | None = None
        self._progressed, self._ended = progressed, ended
        self.ticket = services.backend.submit(Score(_request(services, branch, node)), self._take)

    def _take(self, answer: Answer) -> None:
        match answer:
            case Logprob():
                self.probabilities.add(answer, Origin(self.model, is_recorded=False))
            case Progress():
                self.progress = answer
                self._progressed()
            case Done(error):
                self._ended(error)


def _request(services: Services, branch: Branch, node: Node) -> TurnRequest:
    """Ask as the reply was asked for, as far as its setup tells. The chat's gives the rest."""
    made, messages = node.setup, [*branch.messages(before=node), node.message]
    request = services.request(branch.record, messages, format_of(made))
    if isinstance(sampling := made.get("sampling"), dict):
        own = replace(services.models.recommended_sampling, **valid_among(Sampling, sampling))
        request = replace(request, sampling=own)
    if isinstance(system := made.get("system"), str):
        request = replace(request, system=system)
    if isinstance(reasoning := made.get("reasoning"), bool):
        request = replace(request, reasoning=reasoning)
    return replace(request, logprobs=ALTERNATIVES)
