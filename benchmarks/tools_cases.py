"""A fixed sample of the Berkeley Function Calling Leaderboard, read from a copy of its data."""

import itertools
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fireside.values.tools import Tool

Json = dict[str, Any]
IRRELEVANCE = "irrelevance"
CALLING_SETS = ("simple_python", "multiple", "parallel")
SETS = (*CALLING_SETS, IRRELEVANCE)
_SEED = 1
_TUNED_ON, _OUT_OF = 1, 20
# As BFCL itself translates its types for OpenAI's API.
_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


@dataclass(frozen=True)
class Case:
    id: str
    messages: list[Json]
    tools: tuple[Tool, ...]
    answers: list[dict[str, dict[str, list[Any]]]]
    """Each expected call: its name, and the right values of each parameter. "" is "left out"."""

    @property
    def set(self) -> str:
        return self.id.rpartition("_")[0]


def sample(folder: Path, cases: int) -> list[Case]:
    """Return the first `cases` of each set, in turns, so that any start of the list is balanced."""
    rounds = itertools.zip_longest(*(held_out(folder, each)[:cases] for each in SETS))
    return [case for each in rounds for case in each if case]


def held_out(folder: Path, name: str) -> list[Case]:
    """Return a set in a fixed random order, without the rows that the prompt was tuned on."""
    file = f"BFCL_v4_{name}.json"
    answered = _rows(folder / "possible_answer" / file) if name in CALLING_SETS else []
    answers = {each["id"]: each["ground_truth"] for each in answered}
    cases = [
        Case(it["id"], it["question"][0], (*map(_tool, it["function"]),), answers.get(it["id"], []))
        for at, it in enumerate(_rows(folder / file))
        if at % _OUT_OF != _TUNED_ON
    ]
    random.Random(_SEED).shuffle(cases)
    return cases


def _rows(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _tool(function: Json) -> Tool:
    return Tool(function["name"], function["description"], _schema(function["parameters"]))


def _schema(given: Json) -> Json:
    schema = dict(given)
    if "type" in given:
        schema["type"] = _TYPES.get(given["type"], given["type"])
    if "properties" in given:
        schema["properties"] = {name: _schema(it) for name, it in given["properties"].items()}
    if "items" in given:
        schema["items"] = _schema(given["items"])
    return schema
