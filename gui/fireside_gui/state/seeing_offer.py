"""Offering a model that can see, in place of one that cannot."""

from PySide6.QtCore import QObject, Signal

from fireside.models import catalogue
from fireside.values.wording import size
from fireside_gui.state.alerts import AlertAction
from fireside_gui.state.downloads import Downloads
from fireside_gui.state.local_models import LocalModels
from fireside_gui.state.models import Models
from fireside_gui.state.suggestions import Suggestions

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
        for signal in (
            local_models.changed,
            suggestions.changed,
            downloads.changed,
            downloads.progressed,
        ):
            signal.connect(self.changed)

    def action(self) -> AlertAction:
        """Return the button to show."""
        browse, free = self._models.browser_requested.emit, self._suggestions.free
        others = (it for it in self._local_models.seeing() if it.path != self._models.path)
        if model := next(others, None):
            name = model.name[:_LONGEST_NAME] + "…" * (len(model.name) > _LONGEST_NAME)
            return AlertAction(f"Use {name}", lambda: self._local_models.use(model.path))
        if free is None:
            self._suggestions.measure_once()
            return AlertAction("Choose a model", browse)
        offer = catalogue.suggestions(free, must_see=True)[0]
        download = self._downloads.all.get(str(offer.source))
        if download and download.ticket:
            now = download.progress
            share = f" · {now.done / max(now.total, 1):.0%}" if now else ""
            return AlertAction(f"Getting {offer.title}{share}", browse)
        return AlertAction(
            f"Get {offer.title} ({size(offer.download)})",
            lambda: self._downloads.start(str(offer.source)),
        )
