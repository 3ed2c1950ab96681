"""The embedding model in the Documents dialog: the offer of one, or the one in use."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QFrame

from fireside.embedding.choice import SUGGESTED
from fireside.models import names
from fireside.values.wording import size
from fireside_gui.state.embeddings import Embeddings
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row
from fireside_gui.widgets.cards import Line, wrapping

_OFFER = (
    "{description} Without it, a passage must hold the question’s own words. "
    "It comes from Hugging Face, and runs on this computer."
)
_IN_USE = "It works in the background, and pauses on battery and while a reply is written."


class EmbeddingCard(QFrame):
    """Gets the suggested model with one click, or takes a file of the user's own."""

    def __init__(self, embeddings: Embeddings) -> None:
        super().__init__()
        self._embeddings, model = embeddings, embeddings.model
        self._name, self._badge = Line("", "strong"), Label("In use", "good")
        self._about, self._problem = wrapping("", "hint"), wrapping("", "problem")
        self._get = Button(f"Download · {size(SUGGESTED.size)}", model.install)
        self._retry = Button("Try again", embeddings.refresh, "link")
        self._own = Button("Use my own model…", self._ask_for_file, "link")
        self._off = Button("Turn off", lambda: model.choose(None), "link")
        cancel = Button("Cancel", model.cancel, "link", name="Cancel the download")
        self._activity = Activity("Progress of the embedding model", cancel)
        heading = row(self._name, self._badge, STRETCH, self._retry, self._own, self._off)
        heading.addWidget(self._get)
        parts = (heading, self._about, self._activity, self._problem)
        self.setLayout(column(*parts, spacing=4, margins=(16, 9, 10, 11)))
        self.setProperty("look", "card")

    def refresh(self) -> None:
        model, stopped = self._embeddings.model, self._embeddings.problem
        has_model = model.path is not None
        self._name.setText(names.stem(model.path.name if model.path else SUGGESTED.repository))
        self._about.setText(
            _IN_USE if has_model else _OFFER.format(description=SUGGESTED.description)
        )
        self._problem.say((model.problem or stopped)[:600])
        self._activity.show_progress(model.progress, "Starting…")
        for widget, is_shown in (
            (self._activity, model.is_coming),
            (self._badge, has_model),
            (self._retry, bool(stopped)),
            (self._own, not model.is_coming),
            (self._off, has_model and not model.is_coming),
            (self._get, not has_model and not model.is_coming),
        ):
            widget.setVisible(is_shown)

    def _ask_for_file(self) -> None:
        title, pattern = "Choose an embedding model", "GGUF models (*.gguf)"
        name, _ = QFileDialog.getOpenFileName(self, title, str(Path.home()), pattern)
        if name:
            self._embeddings.model.choose(Path(name))
