"""What the model would see if the draft were sent now."""

import functools
import json

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.remote.body import body_to_show
from fireside.remote.service import RemoteModel
from fireside.values.errors import FiresideError
from fireside.values.events import PromptView
from fireside.values.parts import Image
from fireside.values.request import TurnRequest
from fireside.values.work import Answer, Count, Done, ShowPrompt, Ticket
from fireside_gui.state.attachable import Attachment
from fireside_gui.state.chats import Chats
from fireside_gui.state.outbox import Outbox
from fireside_gui.state.reply_run import ReplyRun
from fireside_gui.state.services import Services

_PAUSE_MS = 250


class PromptPreview(QObject):
    """Asks the engine for the draft's prompt when typing pauses, or for the running reply's."""

    changed = Signal()

    def __init__(self, parent: QObject, services: Services, chats: Chats) -> None:
        super().__init__(parent)
        self.view: PromptView | None = None
        self.problem = ""
        self.remote_request = ""
        """For a remote model, which has no `view`: what its server would be sent."""
        self.remote_images: tuple[Image, ...] = ()
        """The pictures in that request."""
        self.costs: dict[Attachment, int] = {}
        """The tokens in each attachment of the draft, and in each picture of the edit."""
        self._backend, self._models = services.backend, services.models
        self._chats = chats
        self._tickets: list[Ticket] = []
        self._is_watched = False
        self._followed: ReplyRun | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._measure)
        signals = chats.signals
        for signal in (
            services.templates.changed,
            services.options.changed,
            services.formats.changed,
            services.tools.changed,
            signals.changed,
            signals.draft_changed,
            chats.collections_changed,
        ):
            signal.connect(self._invalidate)
        signals.opened.connect(lambda: self._show(None, ""))
        signals.status_changed.connect(self._follow_reply)
        services.models.loaded.connect(lambda: self.costs.clear())

    def set_watched(self, is_watched: bool) -> None:
        """A running reply's prompt is rendered only for the user to see, since that delays it."""
        self._is_watched = is_watched
        self._follow_reply()

    def _follow_reply(self) -> None:
        def listen(answer: Answer) -> None:
            if isinstance(answer, PromptView) and self._chats.current.run is run:
                self._show(answer, "")

        run = self._chats.current.run if self._is_watched and not self._models.remote else None
        if run and run is not self._followed:
            self._backend.submit(ShowPrompt(run.request), listen)
        self._followed = run

    def _invalidate(self) -> None:
        while self._tickets:
            self._backend.abandon(self._tickets.pop())
        self._timer.start(_PAUSE_MS)

    def _measure(self) -> None:
        chat, remote = self._chats.current, self._models.remote
        if not self._models.is_ready:
            self._show(None, "")
        elif remote or not (chat.run or (chat.comparison and chat.is_working)):
            try:
                if not chat.branch.read_for_a_frame():
                    self._timer.start(0)
                    return
                if remote:
                    chat.mark_dropped(())  # A server is sent the whole chat.
                else:
                    self._count(chat.outbox)
                request = chat.upcoming.now(self._on_searched)
                if request and remote:
                    self._show(None, "", *shown_request(remote, request))
                elif request:
                    self._tickets.append(self._backend.submit(ShowPrompt(request), self._on_view))
            except FiresideError as error:
                self._show(None, str(error))

    def _on_searched(self) -> None:
        if not self._timer.isActive():
            self._measure()

    def _count(self, outbox: Outbox) -> None:
        images = (*outbox.draft.images, *(outbox.edit.changed.images if outbox.edit else ()))
        files: list[Attachment] = [
            *outbox.draft.documents,
            *(images if self._models.can_see else ()),
        ]
        self.costs = {each: self.costs[each] for each in files if each in self.costs}
        for each in set(files) - self.costs.keys():
            count = Count(each if isinstance(each, Image) else each.text)
            self._tickets.append(
                self._backend.submit(count, functools.partial(self._on_count, each))
            )

    def _on_count(self, attachment: Attachment, answer: Answer) -> None:
        if isinstance(answer, int):
            self.costs[attachment] = answer
            self.changed.emit()

    def _on_view(self, answer: Answer) -> None:
        chat = self._chats.current
        if isinstance(answer, PromptView):
            self._show(answer, "")
            if chat.outbox.draft.is_blank and not chat.documents:
                chat.mark_dropped(answer.dropped_messages)
        elif isinstance(answer, Done) and answer.error:
            self._show(None, str(answer.error))

    def _show(
        self,
        view: PromptView | None,
        problem: str,
        remote_request: str = "",
        images: tuple[Image, ...] = (),
    ) -> None:
        self.view, self.problem, self.remote_request = view, problem, remote_request
        self.remote_images = images
        self.changed.emit()


def shown_request(remote: RemoteModel, request: TurnRequest) -> tuple[str, tuple[Image, ...]]:
    """Return what a server is sent, as text, and the pictures in that."""
    shown = (it for each in request.messages for it in each.shown_images)
    images = () if remote.can_see is False else tuple(shown)
    return json.dumps(body_to_show(remote, request), indent=2, ensure_ascii=False), images
