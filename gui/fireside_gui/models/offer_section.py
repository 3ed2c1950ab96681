"""The models that Fireside suggests for this computer."""

from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from fireside.models import catalogue
from fireside.models.catalogue import Offer
from fireside.sizing.estimate import Placement
from fireside_gui.models.downloadable import Downloadable
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame
from fireside_gui.widgets.cards import card, facts

_LOOKS = {Placement.SLOW: "badge", Placement.TOO_LARGE: "problem"}


class _Shown(NamedTuple):
    offer: Offer
    placement: Placement
    verb: str
    is_best: bool
    is_primary: bool


class OfferSection(Downloadable):
    """The best few models for this computer, and on request the rest of the catalogue."""

    def __init__(self, state: AppState) -> None:
        toggle = Button("Show all", self._toggle, "link")
        super().__init__(state, "Suggested for this computer", toggle)
        self._toggle_button = toggle
        self._shows_all = False
        self._note = Label(look="hint", wrap=True)
        self.body.addWidget(self._note)

    @property
    def best(self) -> Button | None:
        """The button that gets the recommended model, if that is on offer."""
        buttons = self.findChildren(Button)
        return next((it for it in buttons if it.isDefault() and it.isVisibleTo(self)), None)

    def refresh(self) -> None:
        self.setHidden(self._state.hub_search.opened is not None)
        free = self._state.suggestions.free
        self._toggle_button.setVisible(free is not None)
        if free is None:
            self._note.setText("Looking at this computer’s memory…")
            return
        offers = catalogue.suggestions(free)
        best, is_first = offers[0], not self._state.local_models.models()
        if self._shows_all:
            offers += [each for each in catalogue.offers() if each not in offers]
        shown = (
            _Shown(
                it, it.placement(free), self._verb(it.source), it == best, is_first and it == best
            )
            for it in offers
        )
        self.fill([each for each in shown if each.verb != "Use"], self._card)
        self._note.setText(f"{catalogue.describe_free(free)} {catalogue.ABOUT_ABILITIES}")

    def _toggle(self) -> None:
        self._shows_all = not self._shows_all
        self._toggle_button.relabel("Show fewer" if self._shows_all else "Show all")
        self.refresh()

    def _card(self, shown: _Shown) -> QWidget:
        offer, placement = shown.offer, shown.placement
        get = self._button(shown.verb, offer.title, offer.source, is_usual=shown.is_primary)
        if shown.is_best:
            get.setDefault(True)
        details = Label(facts(offer.source.wanted, offer.facts), "hint", wrap=True)
        summary = Label(offer.summary, wrap=True)
        link = self._card_link(offer.title, offer.source.repository)
        return card(
            offer.title,
            frame(column(summary, details, spacing=2)),
            frame(column(STRETCH, get, link, STRETCH, spacing=0)),
            badge="Recommended" * shown.is_best,
            mark=Label(placement.value, _LOOKS.get(placement, "good")),
        )
