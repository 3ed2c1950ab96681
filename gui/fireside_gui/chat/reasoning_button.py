"""The composer's choice of whether, how hard and for how long the model reasons."""

import functools
from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QInputDialog, QMenu

from fireside.values import wording
from fireside.values.reasoning import MAX_BUDGET, ReasoningSupport
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.state.templates import Templates
from fireside_gui.widgets.basic import Button
from fireside_gui.widgets.picker import add_choice, pop_up_above

_BUDGETS = (256, 1024, 4096)


class ReasoningButton(Button):
    """Names the next reply's reasoning, and opens a menu of what this model can do otherwise."""

    def __init__(self, options: ReplyOptions, templates: Templates) -> None:
        super().__init__("Reasoning", self.pop_up, "toggle")
        self._options, self._templates = options, templates
        self.choices = QMenu(self)
        self.hide()
        for signal in (options.changed, templates.changed, templates.reasoning_found):
            signal.connect(self._refresh)

    def pop_up(self) -> None:
        support, menu = self._support, self.choices
        used = support.applied(self._options.reasoning)
        is_on = used.is_on is not False
        menu.clear()
        if support.has_switch:
            self._add("Off", not is_on, is_on=False)
        if support.efforts:
            self._add("The model’s own effort", is_on and not used.effort, is_on=True, effort=None)
        elif support.has_switch:
            self._add("On", is_on, is_on=True)
        for level in dict.fromkeys(support.efforts.values()):
            self._add(f"{level.title()} effort", level == used.effort, is_on=True, effort=level)
        if support.has_budget:
            menu.addSeparator()
            self._add("No token limit", is_on and used.budget is None, is_on=True, budget=None)
            for tokens in sorted({*_BUDGETS, *([] if used.budget is None else [used.budget])}):
                text = f"At most {wording.count(tokens, 'token')}"
                self._add(text, tokens == used.budget, is_on=True, budget=tokens)
            add_choice(menu, "Another limit…", self._ask_for_budget)
        pop_up_above(self, menu)

    @property
    def _support(self) -> ReasoningSupport:
        return self._templates.reasoning or ReasoningSupport()

    def _add(self, text: str, is_current: bool, **changes: Any) -> None:
        choose = functools.partial(self._change, **changes)
        add_choice(self.choices, text, choose, is_current=is_current)

    def _change(self, **changes: Any) -> None:
        self._options.set_reasoning(replace(self._options.reasoning, **changes))

    def _ask_for_budget(self) -> None:
        question, budget = "The most tokens to reason for:", self._options.reasoning.budget
        tokens, is_given = QInputDialog.getInt(
            self, "Reasoning budget", question, budget or _BUDGETS[1], 0, MAX_BUDGET, 128
        )
        if is_given:
            self._change(is_on=True, budget=tokens)

    def _refresh(self) -> None:
        support = self._support
        used = support.applied(self._options.reasoning)
        limit = None if used.budget is None else wording.count(used.budget, "token")
        # Without a switch, whether to reason is up to the model.
        usual = {True: "on", False: "off", None: "auto"}[used.is_on]
        self.relabel(f"Reasoning: {', '.join(filter(None, (used.effort, limit))) or usual}")
        self.setVisible(support != ReasoningSupport())
