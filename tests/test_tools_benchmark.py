import importlib
from pathlib import Path

import pytest

from fireside.values.tools import Tool

SCHEMA = {
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city"],
}
ANSWER = {"weather": {"city": ["New York"], "days": [1, ""]}}
RIGHT = '{"name": "weather", "arguments": {"city": "new-york"}}'


@pytest.mark.parametrize(
    ("text", "faults", "is_right", "declines"),
    [
        (f"<tool_call>[{RIGHT}]</tool_call>", [""], True, False),
        (f"<tool_call>{RIGHT}</tool_call>\nCall it as <tool_call>f()", [""], True, False),
        (f"Sure.\n```json\n{RIGHT}\n```", [""], True, False),
        (f"<tool_call>{RIGHT}</tool_call><tool_call>{RIGHT}", ["", ""], False, False),
        (RIGHT.replace("new-york", "Oslo"), [""], False, False),
        (RIGHT.replace("}}", ', "days": "1"}}'), ["break the schema"], False, False),
        (RIGHT.replace("weather", "rain"), ["name no listed tool"], False, False),
        (f"<tool_call>{RIGHT[:-1]}</tool_call>", ["do not parse"], False, True),
        ("<tool_call>[]</tool_call>", [], False, True),
        ('A recipe: {"name": "cake", "eggs": 2}', [], False, True),
        ("word " * 40 + RIGHT, [], False, True),
    ],
)
def test_the_peers_text_is_scored_fairly(monkeypatch, text, faults, is_right, declines):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    score = importlib.import_module("tools_score")
    tools, reply = (Tool("weather", "", SCHEMA),), score.Streamed(True, text, finish="stop")
    case = score.Case("multiple_0", [], tools, [ANSWER])
    assert [score.fault(case, each) for each in reply.read()[0]] == faults
    assert score.is_right(case, reply) == is_right
    assert score.is_right(score.Case("irrelevance_0", [], tools, []), reply) == declines
