"""Every export, argument, flag and route of the first release is still offered."""

import argparse
import functools
import inspect

import pytest

import fireside
from fireside.cli.main import COMMANDS
from tests.backend.serving.conftest import serve as serve
from tests.released.files import frozen_json

RELEASED = frozen_json("interface.json")
# `load` makes a Model, and a protocol has no constructor: no program calls these.
NOT_CALLED = ("Model", "Constraint")


def positional(parameters):
    return [name for name, kind, _ in parameters if kind == "POSITIONAL_OR_KEYWORD"]


def test_every_export_takes_the_calls_that_it_took():
    for name, released in RELEASED["exports"].items():
        assert name.partition(".")[0] in fireside.__all__
        value = functools.reduce(getattr, name.split("."), fireside)
        if released is None or name in NOT_CALLED:
            continue
        signature, in_order = inspect.signature(value), positional(released)
        keywords = [name for name, kind, _ in released if kind == "KEYWORD_ONLY"]
        bound = signature.bind(*in_order, **{each: each for each in keywords})
        assert all(key == given for key, given in bound.arguments.items()), name
        signature.bind(**{name: None for name, _, is_optional in released if not is_optional})


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_every_command_has_the_flags_that_it_had(command):
    COMMANDS[command].add_arguments(parser := argparse.ArgumentParser())
    actions = {
        flag: each
        for each in parser._actions
        for flag in each.option_strings or [each.metavar or each.dest]
    }
    released = RELEASED["commands"][command]
    for flag, was in released.items():
        assert actions[flag].nargs == was["nargs"], flag
        assert set(was["choices"] or ()) <= set(actions[flag].choices or was["choices"] or ()), flag
    assert not [flag for flag, it in actions.items() if it.required and flag not in released]


def test_every_route_answers(serve, scripted):
    served = serve(scripted("Hello"))
    [model] = served.http.get("/models").json()["data"]
    bodies = {
        "/v1/completions": {"prompt": "hi", "max_tokens": 2},
        "/v1/chat/completions": {"messages": [{"role": "user", "content": "hi"}]},
    }
    for method, path in RELEASED["routes"]:
        address = served.url.removesuffix("/v1") + path.replace("{name:path}", model["id"])
        assert served.http.request(method, address, json=bodies.get(path)).status_code == 200, path
