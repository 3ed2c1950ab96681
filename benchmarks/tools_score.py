"""Whether calls are well formed, by `jsonschema`, and right, by the rules of BFCL's AST checker."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from jsonschema import Draft202012Validator
from tools_cases import IRRELEVANCE, Case, Json
from tools_replies import Call, Streamed

FAULTS = _UNPARSED, _UNLISTED, _INVALID = "do not parse", "name no listed tool", "break the schema"
_LEFT_OUT = ""
_TYPES = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


def fault(case: Case, call: Call | None) -> str:
    """Return one of `FAULTS`, or an empty string for a call that is well formed."""
    if not call:
        return _UNPARSED
    if not (tool := next((each for each in case.tools if each.name == call.name), None)):
        return _UNLISTED
    return "" if Draft202012Validator(tool.parameters).is_valid(call.arguments) else _INVALID


def is_right(case: Case, reply: Streamed) -> bool:
    calls, is_cut = reply.read()
    if reply.error or is_cut:
        return False
    if case.set == IRRELEVANCE:  # As in BFCL, what does not parse is no call.
        return not any(calls)
    return None not in calls and are_expected(case, [each for each in calls if each])


def are_expected(case: Case, calls: Sequence[Call]) -> bool:
    """Each expected call takes the first unused one that fits it, in any order."""
    unused, schemas = list(calls), {each.name: each.parameters for each in case.tools}
    for [(name, answers)] in (each.items() for each in case.answers):
        fitting = (
            at
            for at, it in enumerate(unused)
            if it.name == name and _arguments_fit(it.arguments, schemas[name], answers)
        )
        if (at := next(fitting, None)) is None:
            return False
        del unused[at]
    return not unused


def _arguments_fit(given: Json, schema: Mapping[str, Any], answers: Json) -> bool:
    needed = {*schema["required"], *(name for name, it in answers.items() if _LEFT_OUT not in it)}
    return needed <= given.keys() <= answers.keys() & schema["properties"].keys() and all(
        _value_fits(value, schema["properties"][name], answers[name])
        for name, value in given.items()
    )


def _value_fits(value: Any, schema: Json, answers: list[Any]) -> bool:
    declared = _TYPES[schema["type"]]
    value = float(value) if declared is float and type(value) is int else value
    if not _has_type(value, declared, answers):
        return False
    if _type_of(answers) not in (None, declared):  # Such as a variable's name, for a list.
        return value in answers
    if declared is dict:
        return any(_object_fits(value, each) for each in answers)
    if declared is not list:
        return _plain(value) in map(_plain, answers)
    item = _TYPES[schema["items"]["type"]]
    if not any(
        not isinstance(each, list) or all(_has_type(it, item, each) for it in value)
        for each in answers
    ):
        return False
    if item is dict:
        return any(len(it) == len(value) and all(map(_object_fits, value, it)) for it in answers)
    return any([*map(_plain, value)] == [*map(_plain, each)] for each in answers)


def _has_type(value: Any, declared: type, answers: list[Any]) -> bool:
    return type(value) in (declared, _type_of(answers))


def _type_of(answers: list[Any]) -> type | None:
    return next((type(each) for each in answers if each != _LEFT_OUT), None)


def _object_fits(given: Any, answers: Any) -> bool:
    if not (isinstance(given, dict) and isinstance(answers, dict)):
        return False
    needed = {name for name, each in answers.items() if _LEFT_OUT not in each}
    return needed <= given.keys() <= answers.keys() and all(
        _plain(value) in map(_plain, answers[name]) for name, value in given.items()
    )


def _plain(value: Any) -> Any:
    """Texts are compared without case, spaces and some punctuation."""
    if not isinstance(value, str):
        return value
    return re.sub(r"[ ,./_*^-]", "", value).lower().replace("'", '"')
