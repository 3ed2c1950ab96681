"""What the sections that offer models from Hugging Face have in common."""

from PySide6.QtWidgets import QWidget

from fireside.models.locate import already_here
from fireside.models.source import Source
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import Button
from fireside_gui.widgets.cards import Section, action


class Downloadable(Section):
    """A section whose buttons download a model, or use it if it is here."""

    def __init__(self, state: AppState, title: str, *tools: QWidget) -> None:
        super().__init__(title, *tools)
        self._state = state

    def _verb(self, source: Source) -> str:
        download = self._state.downloads.all.get(str(source))
        if download and download.ticket:
            return "Coming"
        return "Use" if already_here(source, self._state.local_models.models()) else "Download"

    def _card_link(self, title: str, repository: str) -> Button:
        fetch = self._state.hub_search.card.fetch
        return action("Model card", f"of {title}", lambda: fetch(repository), "link")

    def _button(self, verb: str, title: str, source: Source, *, is_usual: bool) -> Button:
        def get() -> None:
            if here := already_here(source, self._state.local_models.models()):
                self._state.local_models.use(here.path)
            else:
                self._state.downloads.start(str(source))

        button = action(verb, title, get, "primary" if is_usual else "")
        button.setEnabled(verb != "Coming")
        return button
