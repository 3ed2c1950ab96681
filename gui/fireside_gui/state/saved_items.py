"""Deleting one of the user's saved formats or templates, with Undo."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from fireside.formats.saved import NamedFormat
from fireside.values.template import Template
from fireside_gui.state.alerts import Alerts

Item = TypeVar("Item", NamedFormat, Template)


class SavedItems(Protocol[Item]):
    """Items that are saved by name, of which one may be in use."""

    @property
    def chosen(self) -> Item | None:
        """The item that the open chat uses."""

    def choose(self, item: Item | None, /) -> None:
        """Use `item`, or with `None` the default."""

    def save(self, item: Item, /) -> None:
        """Store `item` and use it."""


def delete_with_undo(
    items: SavedItems[Item], item: Item, noun: str, delete: Callable[[str], None], alerts: Alerts
) -> None:
    """Call `delete` with the item's name, stop using the item, and offer to save it again."""
    delete(item.name)
    if items.chosen and items.chosen.name == item.name:
        items.choose(None)
    alerts.offer_undo(f"Deleted the {noun} “{item.name}”.", lambda: items.save(item))
