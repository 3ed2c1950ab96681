"""Models to download: what a search found, and one repository's choices."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from fireside.models import names
from fireside.models.source import Order, Source
from fireside.sizing.estimate import rough_need
from fireside.values.wording import count, size
from fireside_gui.models.downloadable import Downloadable
from fireside_gui.models.fit_label import fit_label
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, Label, frame, row
from fireside_gui.widgets.cards import action, card, facts

if TYPE_CHECKING:
    from fireside.models.repository import Hit, Variant


class HubSection(Downloadable):
    """The results of a Hugging Face search, or the models of one repository."""

    def __init__(self, state: AppState) -> None:
        search = state.hub_search
        back = Button("Back to the results", search.close_repository, "link")
        read = Button("Model card", self._read_card, "link")
        self._orders = {order: self._order_button(order) for order in Order}
        orders = frame(row(Label("Sort by", "hint"), 4, *self._orders.values(), spacing=0))
        super().__init__(state, "", orders, read, back)
        self._search, self._back, self._read, self._order_row = search, back, read, orders
        self._status = Label(look="hint", wrap=True)
        self._problem = Label(look="problem", wrap=True)
        self._more = Button("More results", search.more, "link")
        self.body.addWidget(self._status)
        self.body.addWidget(self._problem)
        self.body.addLayout(row(self._more, STRETCH))

    def refresh(self) -> None:
        search, opened = self._search, self._search.opened
        if opened:
            sources = ((each, Source(opened.repository, each.file)) for each in opened.variants)
            self.fill(
                [
                    (it, source, self._verb(source, has_projector=it.can_see))
                    for it, source in sources
                ],
                self._variant,
            )
            gated = "gated: it needs a token" * opened.is_gated
            self.heading.setText(facts(opened.repository, opened.licence, gated))
        else:
            self.fill(search.hits, self._hit)
            self.heading.setText("On Hugging Face")
        for order, button in self._orders.items():
            button.setChecked(order is search.order)
        self._order_row.setVisible(search.words is not None and not opened)
        self._read.setVisible(opened is not None)
        self._back.setVisible(bool(opened and search.hits))
        self._more.setVisible(bool(search.next_page and not opened))
        self._status.say("" if search.has_failed else search.status)
        self._problem.say(search.status if search.has_failed else "")
        self.setVisible(bool(opened or search.hits or search.status))

    def _order_button(self, order: Order) -> Button:
        title = order.name.capitalize()
        button = Button(title, lambda: self._search.sort(order), "choice", name=f"Sort by {title}")
        button.setCheckable(True)
        return button

    def _read_card(self) -> None:
        if opened := self._search.opened:
            self._search.card.fetch(opened.repository)

    def _hit(self, hit: "Hit") -> QWidget:
        owner, _, name = hit.repository.partition("/")
        look = action("Show", hit.repository, lambda: self._search.open(hit.repository))
        counts = count(hit.downloads, "download"), count(hit.likes, "like")
        about = facts(owner, *counts, hit.created, hit.licence, "pictures" * hit.can_see)
        return card(name, about, self._card_link(hit.repository, hit.repository), look)

    def _variant(self, shown: "tuple[Variant, Source, str]") -> QWidget:
        variant, source, verb = shown
        weights = variant.size if variant.file else round(variant.size * names.CONVERTED_SHARE)
        free = self._state.suggestions.free or self._state.local_models.free
        return card(
            variant.label,
            facts(
                size(variant.size),
                "pictures" * variant.can_see,
                variant.file or "converted to Q8_0",
            ),
            fit_label(rough_need(weights), free.total, is_rough=True),
            self._button(verb, variant.label, source, is_usual=variant.is_usual),
            badge="Usual choice" * variant.is_usual,
        )
