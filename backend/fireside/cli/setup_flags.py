"""The flags that shape a reply, which are laid over a chat's or a preset's set-up."""

import argparse
import dataclasses
from typing import Any

from fireside.chats import presets
from fireside.chats.chat_setup import ChatSetup, ModelRef
from fireside.cli import flags, format_flags, tool_flags
from fireside.documents.collection_list import CollectionList
from fireside.files.paths import data_folder
from fireside.formats.saved import NamedFormat
from fireside.prompt.templates import built_in, find_template
from fireside.values.overflow import Overflow
from fireside.values.reasoning import BUDGET, EFFORT
from fireside.values.sampling import Sampling
from fireside.values.template import reverse_prompts

_FORMAT_NAME = "From the command line"
_FOR_ONE_RUN = ("seed", "max_tokens")


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--preset`, and a flag for each part of a set-up."""
    add = parser.add_argument
    add("--preset", metavar="NAME", help="one of the window's presets; other flags win over it")
    add(
        "--template",
        metavar="NAME|FILE",
        help=f"{', '.join(built_in())}, a saved one, or a file of %%1/%%2 text or Jinja",
    )
    add("--system", metavar="TEXT", help="the system prompt")
    add("--reasoning", choices=("on", "off"), help="where the template has such a switch")
    flags.add_flag(parser, EFFORT)
    flags.add_flag(parser, BUDGET)
    add("--stop", metavar="TEXT", action="append", default=[], help="a reverse prompt; repeatable")
    add(
        "--documents",
        metavar="NAME",
        action="append",
        default=[],
        help="answer from this collection; repeatable",
    )
    format_flags.add_flags(parser)
    tool_flags.add_flags(parser)
    flags.add_flags(parser, "sampling", Sampling)
    flags.add_flags(parser, "a full context", Overflow)


class SetupFlags:
    """What the flags ask for. All is read and checked at once, so that a mistake costs no load."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._preset = None if arguments.preset is None else presets.load().find(arguments.preset)
        self._fields: dict[str, Any] = {}
        if arguments.template is not None:
            self._fields["template"] = find_template(arguments.template)
        if arguments.system is not None:
            self._fields["system"] = arguments.system
        if arguments.stop:
            self._fields["stop"] = tuple(arguments.stop)
        if arguments.documents:
            listed = CollectionList(data_folder())
            known = (listed.entry(each).name for each in arguments.documents)
            self._fields["collections"] = tuple(dict.fromkeys(known))
        chosen = format_flags.chosen_format(arguments)
        self._unsaved_fields: dict[str, Any] = {}
        if chosen:
            triggers = reverse_prompts(arguments.trigger)
            fields = self._unsaved_fields if arguments.chat else self._fields
            fields["format"] = NamedFormat(_FORMAT_NAME, chosen, triggers, tells=False)
        self.instruction = chosen.instruction if chosen and arguments.tell_format else ""
        """What `--tell-format` puts in front of the prompt."""
        limits = {"effort": EFFORT.name, "budget": BUDGET.name}
        self._reasoning = {
            field: getattr(arguments, name) for field, name in limits.items() if name in arguments
        }
        if arguments.reasoning:
            self._reasoning["is_on"] = arguments.reasoning == "on"
        self._sampling = flags.given(arguments, Sampling)
        names = self._sampling.keys() & _FOR_ONE_RUN if arguments.chat else ()
        self._unsaved_sampling = {name: self._sampling.pop(name) for name in names}
        self._overflow = flags.given(arguments, Overflow)
        self._builtin_tools = arguments.builtin_tool

    @property
    def sets_template(self) -> bool:
        return "template" in self._fields

    def with_preset(self, setup: ChatSetup) -> ChatSetup:
        return self._preset.applied_to(setup) if self._preset else setup

    def for_this_run(self, setup: ChatSetup) -> ChatSetup:
        """Add what a saved chat does not keep: it would cut, repeat or constrain later replies."""
        sampling = {**setup.sampling, **self._unsaved_sampling}
        return dataclasses.replace(setup, **self._unsaved_fields, sampling=sampling)

    def applied_to(self, setup: ChatSetup, model: ModelRef) -> ChatSetup:
        """Lay the preset over a set-up, and over that the model and each flag that was given."""
        # The first move drops only the chat's own template, and the second only the preset's.
        setup = self.with_preset(setup.with_model(model)).with_model(model)
        return dataclasses.replace(
            tool_flags.with_builtin(setup, self._builtin_tools).with_overflow(self._overflow),
            **self._fields,
            sampling={**setup.sampling, **self._sampling},
            reasoning=dataclasses.replace(setup.reasoning, **self._reasoning),
        )
