"""The composer's choice of the tools that the model may call."""

import functools
from typing import TYPE_CHECKING

from fireside.values.wording import count
from fireside_gui.documents.names import listed
from fireside_gui.state.tool_costs import ToolCosts
from fireside_gui.state.tools import Tools
from fireside_gui.tools.names import tool_title
from fireside_gui.widgets.basic import Button, tooltip

if TYPE_CHECKING:
    from fireside_gui.tools.picker import ToolPicker


class ToolsButton(Button):
    """Says how many tools the open chat has, and opens the list in which to tick them."""

    def __init__(self, tools: Tools, costs: ToolCosts) -> None:
        super().__init__("", self.pop_up, "toggle")
        self._tools, self._costs = tools, costs
        tools.changed.connect(self._refresh)
        self._refresh()

    @functools.cached_property
    def picker(self) -> "ToolPicker":
        from fireside_gui.tools.picker import ToolPicker

        return ToolPicker(self, self._tools, self._costs)

    def pop_up(self) -> None:
        self.picker.pop_up()

    def _refresh(self) -> None:
        names = [
            tool_title(it.key, it.server) for it in self._tools.toolbox_for(self._tools.chosen)
        ]
        self.relabel(count(len(names), "tool") if names else "", "tool")
        about = f"The model may call {listed(names)}" if names else "Let the model use tools"
        self.setAccessibleName("Tools")
        self.setAccessibleDescription(about)
        self.setToolTip(tooltip(about))
        self.setProperty("on", bool(names))
        self.style().polish(self)
