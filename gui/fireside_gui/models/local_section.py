"""The models on this computer, and the folders that the user has added."""

import functools
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QFileDialog, QWidget

from fireside.models import stores
from fireside.models.listing import LocalModel
from fireside.models.missing_projector import is_projector_missing, source_of
from fireside.models.source import Source
from fireside.values.plan import LoadPlan
from fireside.values.wording import count, size
from fireside_gui.models.picker import SEES, ask_for_file
from fireside_gui.models.plan_view import plan_label
from fireside_gui.state.app_state import AppState
from fireside_gui.state.seeing_offer import ENABLE_PICTURES
from fireside_gui.widgets.basic import STRETCH, Button, Label, frame, row, tooltip
from fireside_gui.widgets.cards import Line, Section, action, card, facts

_AT_FIRST, _MORE = 6, 24


class _Shown(NamedTuple):
    model: LocalModel
    plan: LoadPlan | None
    is_in_use: bool
    can_see: bool
    projector_from: Source | None
    """What to download, if the model lacks only its projector."""


class LocalSection(Section):
    """A card for each local model that matches the search field."""

    def __init__(self, state: AppState) -> None:
        super().__init__(
            "",
            Button("Add a folder…", self._ask_for_folder, "link"),
            Button("Open a file…", lambda: ask_for_file(self, state.models), "link"),
        )
        self._models, self._local_models = state.models, state.local_models
        self._downloads = state.downloads
        self._embedding_model = state.collections.embeddings.model
        self._embedding_model.replaced.connect(self.refresh)
        self._words: list[str] = []
        self._limit = _AT_FIRST
        self._note = Label(look="hint", wrap=True)
        self._more = Button("Show more", self._show_more, "link")
        self.body.addWidget(self._note)
        self.body.addLayout(row(self._more, STRETCH))

    def filter(self, text: str) -> None:
        self._words, self._limit = text.lower().split(), _AT_FIRST
        self.refresh()

    def refresh(self) -> None:
        local_models, everything = self._local_models, self._local_models.models_of_every_use()
        matching = list(filter(self._matches, everything))
        self.fill([self._shown(each) for each in matching[: self._limit]], self._card)
        amount = count(len(everything), "model") if everything else ""
        self.heading.setText(
            facts("On this computer", amount, "looking…" * local_models.is_scanning)
        )
        self._more.setVisible(len(matching) > self._limit)
        self._note.setVisible(not (matching or local_models.is_scanning))
        self._note.setText(
            "None has these words."
            if everything
            else "None yet. Those of Hugging Face, LM Studio, Ollama, GPT4All and Jan show up here."
        )

    def _matches(self, model: LocalModel) -> bool:
        sees = SEES * self._local_models.can_see(model.path)
        about = facts(model.name, model.repository, model.quantization, model.source, sees).lower()
        return all(word in about for word in self._words)

    def _shown(self, model: LocalModel) -> _Shown:
        info, plan = self._models.info, self._local_models.plan(model.path)
        in_use = (info.path if info else None, self._embedding_model.path)
        can_see = self._local_models.can_see(model.path)
        is_missing = not can_see and is_projector_missing(model.path)
        source = source_of(model.path) if is_missing else None
        return _Shown(model, plan, model.path in in_use, can_see, source)

    def _card(self, shown: _Shown) -> QWidget:
        model, local_models = shown.model, self._local_models
        sides: list[QWidget] = []
        if model.can_be_deleted and not shown.is_in_use:
            name = f"Delete {model.name}"
            sides += [
                Button("", lambda: local_models.delete(model), "flat", icon_name="trash", name=name)
            ]
        about = Line(_about(model, shown.can_see), "hint" if model.is_usable else "problem")
        if model.is_missing:
            sides.append(action("Forget", model.name, lambda: local_models.forget(model)))
        elif model.is_for_embedding:
            choose = functools.partial(self._embedding_model.choose, model.path)
            link = action("Use for collections", model.name, choose, "link")
            sides += [] if shown.is_in_use else [link]
        elif model.is_usable:
            if source := shown.projector_from:
                get = functools.partial(self._downloads.start, str(source))
                sides.append(action(ENABLE_PICTURES, f"for {model.name}", get, "link"))
            elif shown.plan:  # A narrow card has no room for both.
                sides.append(plan_label(shown.plan))
            verb = "Chat" if shown.is_in_use else "Use"
            sides.append(action(verb, model.name, lambda: self._use(model)))
        result = card(model.name, about, *sides, badge="In use" * shown.is_in_use)
        result.setToolTip(tooltip(f"{about.text()}\n{model.path}"))
        return result

    def _use(self, model: LocalModel) -> None:
        if self._models.is_ready and self._models.path == model.path:
            self._models.chat_requested.emit()
        else:
            self._local_models.use(model.path)

    def _show_more(self) -> None:
        self._limit += _MORE
        self.refresh()

    def _ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Add a folder of models"):
            self._local_models.add_folder(Path(name))


class FolderSection(Section):
    """The folders that the user has added, each of which can be removed."""

    def __init__(self, state: AppState) -> None:
        super().__init__("Your folders")
        self._local_models = state.local_models

    def refresh(self) -> None:
        self.fill(self._local_models.folders, self._row)
        self.setVisible(bool(self._local_models.folders))

    def _row(self, folder: Path) -> QWidget:
        remove = action(
            "Remove", str(folder), lambda: self._local_models.remove_folder(folder), "link"
        )
        return frame(row(Line(str(folder), "hint"), STRETCH, remove))


def _about(model: LocalModel, can_see: bool) -> str:
    if not model.is_usable:
        return model.problem or "The file has moved, or its drive is unplugged."
    return facts(
        "Embedding model" * model.is_for_embedding,
        SEES * can_see,
        size(model.size),
        model.quantization,
        model.licence,
        model.path.parent.name if model.source in (stores.ADDED, stores.OPENED) else model.source,
    )
