"""List the tools, and review or withdraw what may run unasked."""

import argparse
import json
from datetime import datetime

from fireside.cli.calls import tool_line
from fireside.tools.builtin.catalogue import builtin_tools
from fireside.tools.grants import Grant, Grants
from fireside.tools.toolbox import OfferedTool
from fireside.values.errors import InputError, UsageError
from fireside.values.spelling import did_you_mean
from fireside.values.text import spelled_out
from fireside.values.wording import count

_FORMS = {"list": "[--json]", "grants": "[--json]", "withdraw": "TOOL|--all [--chat ID]"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside tools`."""
    parser.usage = "\n       ".join(f"{parser.prog} {name} {form}" for name, form in _FORMS.items())
    add = parser.add_argument
    add("action", choices=_FORMS, nargs="?", default="list", help=argparse.SUPPRESS)
    add("tool", metavar="TOOL", nargs="?", help="SERVER/NAME, or a name or a server alone")
    add("--all", action="store_true", help="withdraw the grants of every tool")
    add("--chat", metavar="ID", help="withdraw only this chat's; the start of its id is enough")
    add("--json", action="store_true", help="print one array")


def execute(arguments: argparse.Namespace) -> None:
    """Carry out the action."""
    if arguments.action == "withdraw":
        if bool(arguments.tool) == arguments.all:
            raise UsageError("withdraw takes either a tool or --all")
        if arguments.chat == "":
            raise UsageError("--chat needs an id, which `fireside tools grants` lists")
        _withdraw(arguments.tool, arguments.chat or "")
    elif arguments.tool or arguments.all or arguments.chat:
        raise UsageError(f"{arguments.action} takes only --json")
    elif arguments.action == "grants":
        _list_grants(arguments.json)
    elif arguments.json:
        listed = [{"tool": it.key, "description": it.tool.description} for it in _known()]
        print(json.dumps(listed, ensure_ascii=False))
    else:
        print("\n".join(tool_line(each.key, each.tool) for each in _known()))


def _known() -> list[OfferedTool]:
    from fireside.cli.servers import Servers

    return [*builtin_tools(), *Servers(None).of_window()]


def _list_grants(as_json: bool) -> None:
    grants = Grants().listing()
    if as_json:
        print(json.dumps(list(map(_fields, grants)), ensure_ascii=False))
        return
    for each in grants:
        scope = f"in chat {each.chat}" if each.chat else "always"
        print(spelled_out(f"{_granted(each):%Y-%m-%d %H:%M}  {each.key}  {scope}"))
    if not grants:
        print("No tool has a grant to run unasked.")


def _withdraw(name: str | None, chat: str) -> None:
    grants = Grants()
    held = [each for each in grants.listing() if each.chat.startswith(chat)]
    chosen = [it for it in held if not name or f"/{name}/" in f"/{it.key}/"]
    if name and not chosen:
        hint = did_you_mean(name, (each.key for each in held))
        raise InputError(f"There is no grant for {name}{' in that chat' * bool(chat)}.{hint}")
    if chosen:
        grants.withdraw(*chosen)
    print(f"Withdrew {count(len(chosen), 'grant')}.")


def _fields(grant: Grant) -> dict[str, object]:
    granted = _granted(grant).isoformat(timespec="seconds")
    return {"tool": grant.key, "chat": grant.chat or None, "granted": granted}


def _granted(grant: Grant) -> datetime:
    return datetime.fromtimestamp(grant.granted).astimezone()
