"""What the sections that offer models from Hugging Face have in common."""

from PySide6.QtWidgets import QWidget

from fireside.models.locate import already_here
from fireside.models.source import Source
from fireside_gui.state.app_state import AppState
from fireside_gui.state.seeing_offer import ENABLE_PICTURES
from fireside_gui.widgets.basic import Button
from fireside_gui.widgets.cards import Section, action


class Downloadable(Section):
    """A section whose buttons download a model, or use it if it is here."""

    def __init__(self, state: AppState, title: str, *tools: QWidget) -> None:
        super().__init__(title, *tools)
        self._state = state

    def _verb(self, source: Source, *, has_projector: bool = False) -> str:
        download = self._state.downloads.all.get(str(source))
        if download and download.ticket:
            return "Coming"
        if not (here := already_here(source, self._state.local_models.models())):
            return "Download"
        return (
            ENABLE_PICTURES if has_projector and here.can_be_deleted and not here.can_see else "Use"
        )

    def _card_link(self, title: str, repository: str) -> Button:
        fetch = self._state.hub_search.card.fetch
        return action("Model card", f"of {title}", lambda: fetch(repository), "link")

    def _button(self, verb: str, title: str, source: Source, *, is_usual: bool) -> Button:
        def get() -> None:
            here = already_here(source, self._state.local_models.models())
            if here and verb != ENABLE_PICTURES:
                self._state.local_models.use(here.path)
            else:
                self._state.downloads.start(str(source))

        if verb == ENABLE_PICTURES:
            return action(verb, f"for {title}", get, "link")
        button = action(verb, title, get, "primary" if is_usual else "")
        button.setEnabled(verb != "Coming")
        return button
