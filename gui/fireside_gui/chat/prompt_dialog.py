"""What the model sees: the exact prompt."""

import json
from collections.abc import Iterable

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QDialog, QWidget

from fireside.remote.content import shortened_url
from fireside.values.events import PromptView
from fireside.values.parts import Image
from fireside.values.wording import count
from fireside_gui.state.prompt_preview import PromptPreview
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row
from fireside_gui.widgets.cards import facts
from fireside_gui.widgets.inline_thumbnails import Labelled
from fireside_gui.widgets.markup_view import MarkupView
from fireside_gui.widgets.picture_wording import estimated_cost

_LEGEND = "Control tokens are coloured, and dropped text is struck out."
_REMOTE_LEGEND = "The server applies the template, and decides what fits."


class PromptViewer(QDialog):
    """Shows a prompt, or a request to a remote server."""

    def __init__(self, parent: QWidget, title: str, remark: str = "") -> None:
        super().__init__(parent)
        self._remark = remark
        self.summary = Label(look="strong", wrap=True)
        self.text = MarkupView("The prompt")
        legend = self._legend = Label(f"{_LEGEND} {remark}", "hint")
        legend.setMinimumWidth(1)
        footer = row(legend, STRETCH, Button("Close", self.reject))
        self.setLayout(
            column(self.summary, self.text, footer, spacing=10, margins=(20, 18, 20, 16))
        )
        self.setWindowTitle(f"{title} – Fireside")
        self.resize(720, 560)

    def show_request(self, request: str, images: Iterable[Image]) -> None:
        self._legend.setText(f"{_REMOTE_LEGEND} {self._remark}")
        pictures = _in_request(request, images)
        shortened = f"{count(len(pictures), 'picture')} in full, shortened here"
        self.summary.setText(facts("What the server is sent", shortened if pictures else ""))
        self.text.show_text(request, (), (), pictures)

    def show_view(self, view: PromptView) -> None:
        self._legend.setText(f"{_LEGEND} {self._remark}")
        summary = f"{len(view.tokens):,} of {count(view.context, 'token')} in view"
        pictures = _in_prompt(view)
        if seen := [
            tokens
            for tokens, each in zip(view.image_tokens, pictures.values(), strict=True)
            if not each.is_unseen
        ]:
            summary += f", {sum(seen):,} of them for {count(len(seen), 'picture')}"
        if view.dropped_tokens:
            messages = count(len(view.dropped_messages), "message")
            summary += f" · {count(view.dropped_tokens, 'token')} dropped, from {messages}"
        self.summary.setText(summary)
        labels = (each.span for each in view.images)  # The model does not read them as text either.
        marked = sorted({*view.controls, *labels}, key=lambda span: span.start)
        self.text.show_text(view.text, marked, view.dropped, pictures)


class PromptDialog(PromptViewer):
    """Follows the prompt for the open chat and its draft."""

    def __init__(self, parent: QWidget, prompt_preview: PromptPreview) -> None:
        super().__init__(parent, "What the model sees", "Your draft is included.")
        self._prompt_preview = prompt_preview
        prompt_preview.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._prompt_preview.set_watched(True)
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._prompt_preview.set_watched(False)
        super().hideEvent(event)

    def _refresh(self) -> None:
        preview = self._prompt_preview
        if not self.isVisible():
            return
        if preview.remote_request:
            self.show_request(preview.remote_request, preview.remote_images)
        elif preview.view:
            self.show_view(preview.view)
        else:
            self.summary.setText(preview.problem or "No model is loaded.")
            self.text.clear()


def _in_prompt(view: PromptView) -> dict[range, Labelled]:
    pictures = {}
    for (span, image), tokens in zip(view.images, view.image_tokens, strict=True):
        is_dropped = any(span.start in each for each in view.dropped)
        label = "Dropped" if is_dropped else count(tokens, "token")
        pictures[span] = Labelled(image, label, is_dropped)
    return pictures


def _in_request(request: str, images: Iterable[Image]) -> dict[range, Labelled]:
    """Put each picture before its address. Text cannot pass for one, as its quotes are escaped."""
    pictures, key, at = {}, '"url": ', 0
    for image in images:
        found = request.find(key + json.dumps(shortened_url(image), ensure_ascii=False), at)
        if found >= 0:  # A model that cannot see is sent none.
            at = found + len(key)
            pictures[range(at, at)] = Labelled(image, estimated_cost(image))
    return pictures
