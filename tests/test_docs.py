import re
import runpy
from pathlib import Path

import pytest

import fireside
from fireside.cli.main import COMMANDS

DOCS = Path(__file__).parents[1] / "docs"


def read(name):
    return (DOCS / name).read_text("utf-8")


def test_the_options_page_is_current():
    assert read("options.md") == runpy.run_path(str(DOCS / "options.py"))["page"]()


def test_every_export_and_command_is_documented():
    for name in set(fireside.__all__) - {"__version__"}:
        assert f"`{name}" in read("python.md")
    for name in COMMANDS:
        assert f"`fireside {name}" in read("command-line.md")


@pytest.mark.parametrize(
    ("page", "output"), [("python.md", "Paris.*Rome"), ("formats.md", r"^\d{4}$")]
)
def test_the_python_examples_run(real_model, capsys, page, output):
    example = re.search(r"```python\n(.*?)```", read(page), re.DOTALL)[1]
    exec(re.sub(r'"HuggingFaceTB/.*?"', lambda _: repr(str(real_model)), example), {})
    assert re.search(output, capsys.readouterr().out, re.DOTALL)
