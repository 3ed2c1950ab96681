"""What the transcript says of each picture: its cost, or why the model does not see it."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QTextFormat

from fireside.chats.records import Node
from fireside.values.wording import count
from fireside_gui.documents.names import shortened
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.cards import facts
from fireside_gui.widgets.inline_thumbnails import Labelled
from fireside_gui.widgets.picture_wording import dimensions, estimated_cost

_REASONS = {
    "Not sent": "A model is not shown the pictures in replies.",
    "Not seen": "This model gets only its name.",
    "Dropped": "The context is full, so the model no longer sees it.",
}


class PictureLabels(QObject):
    """The costs are those of the prompt's preview, so the engine is asked nothing more."""

    changed = Signal()

    def __init__(self, parent: QObject, state: AppState) -> None:
        super().__init__(parent)
        self._state = state
        self._costs: dict[str, int] = {}
        """By digest, for the loaded model."""
        state.prompt_preview.changed.connect(self._on_preview)
        state.models.loaded.connect(lambda: self._costs.clear())
        state.models.changed.connect(self.changed)

    def of(self, node: Node, number: int) -> Labelled:
        chat, models, image = self._state.chat, self._state.models, node.message.images[number]
        if not node.message.shown_images:
            return Labelled(image, "Not sent")
        if chat.misses_pictures:
            return Labelled(image, "Not seen", is_unseen=True)
        if models.remote:
            return Labelled(image, estimated_cost(image))
        if node.id in chat.dropped and not node.pinned:
            return Labelled(image, "Dropped", is_unseen=True)
        tokens = self._costs.get(image.digest) if models.info else None
        return Labelled(image, count(tokens, "token") if tokens else "")

    def at(self, style: QTextFormat) -> Labelled | None:
        """Return the picture of a thumbnail, whose link is `picture.NUMBER:MESSAGE`."""
        action, _, message = style.toCharFormat().anchorHref().partition(":")
        node = self._state.chat.branch.find(int(message))
        number = int(action.partition(".")[2])
        return self.of(node, number) if node and number < len(node.message.images) else None

    def details(self, node: Node, number: int) -> str:
        """Return all that is known of a picture, for its tooltip."""
        image, label, _ = self.of(node, number)
        about = facts(f"{dimensions(image)} pixels", label)
        lines = (shortened(image.name, 200), about, _REASONS.get(label), image.note[:600])
        return "\n".join(filter(None, lines))

    def spoken(self, node: Node) -> str:
        """Return a message's pictures, for a screen reader."""
        labelled = (self.of(node, number) for number in range(len(node.message.images)))
        return "".join(
            f"Picture: {', '.join(filter(None, (shortened(it.image.name), it.label)))}. "
            for it in labelled
        )

    def _on_preview(self) -> None:
        if (view := self._state.prompt_preview.view) and view.images:
            digests = (each.image.digest for each in view.images)
            self._costs.update(zip(digests, view.image_tokens, strict=True))
            self.changed.emit()
