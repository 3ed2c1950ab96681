"""Offering a model that can see, in place of one that cannot."""

from PySide6.QtCore import QObject, Signal

from fireside.models import catalogue
from fireside.models.missing_projector import is_projector_missing, source_of
from fireside.models.source import Source
from fireside.values.wording import size
from fireside_gui.state.alerts import AlertAction
from fireside_gui.state.downloads import Downloads
from fireside_gui.state.local_models import LocalModels
from fireside_gui.state.models import Models
from fireside_gui.state.suggestions import Suggestions

ENABLE_PICTURES = "Enable pictures"
_LONGEST_NAME = 32


class SeeingOffer(QObject):
    """Prefers a model on this computer to a download. It loads and fetches nothing unasked."""

    changed = Signal()

    def __init__(
        self,
        parent: QObject,
        models: Models,
        local_models: LocalModels,
        suggestions: Suggestions,
        downloads: Downloads,
    ) -> None:
        super().__init__(parent)
        self._models, self._local_models = models, local_models
        self._suggestions, self._downloads = suggestions, downloads
        self._action: AlertAction | None = None
        for signal in (
            models.changed,
            local_models.changed,
            suggestions.changed,
            downloads.changed,
            downloads.progressed,
        ):
            signal.connect(self._forget)

    def action(self) -> AlertAction:
        """Return the button to show. It is kept, since finding it may read files."""
        self._action = self._action or self._find()
        return self._action

    def _forget(self) -> None:
        self._action = None
        self.changed.emit()

    def _find(self) -> AlertAction:
        info, free = self._models.info, self._suggestions.free
        if info and is_projector_missing(info.path) and (source := source_of(info.path)):
            return self._download(source, "its projector", ENABLE_PICTURES)
        if model := next(iter(self._local_models.seeing()), None):
            name = model.name[:_LONGEST_NAME] + "…" * (len(model.name) > _LONGEST_NAME)
            is_loaded = info and info.path == model.path
            label = "Load it with its projector" if is_loaded else f"Use {name}"
            return AlertAction(label, lambda: self._local_models.use(model.path))
        if free is None:
            self._suggestions.measure_once()
            return AlertAction("Choose a model", self._models.browser_requested.emit)
        best = catalogue.suggestions(free, must_see=True)[0]
        label = f"Download {best.title} ({size(best.download)})"
        return self._download(best.source, best.title, label)

    def _download(self, source: Source, what: str, label: str) -> AlertAction:
        download = self._downloads.all.get(str(source))
        if not (download and download.ticket):
            return AlertAction(label, lambda: self._downloads.start(str(source)))
        now = download.progress
        share = f" · {now.done / max(now.total, 1):.0%}" if now else ""
        return AlertAction(f"Downloading {what}{share}", self._models.browser_requested.emit)
