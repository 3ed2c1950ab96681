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


def defined_in(page, prefix=""):
    """The names that have a heading, or stand in a table's first column. A mention will not do."""
    places = re.findall(r"^(?:#+ (.*)|\| (.*?) \| \S.*)$", read(page), re.MULTILINE)
    spans = re.findall(r"`([^`]+)`", " ".join(map("".join, places)))
    return {found[1] for each in spans if (found := re.match(rf"{prefix}(\w[\w-]*)", each))}


def test_every_export_has_an_entry_in_the_manual_and_a_docstring():
    exports = set(fireside.__all__) - {"__version__"}
    in_prose = {"FiresideError", "CancelledError", "Prompt"}  # These have no row of their own.
    assert exports - in_prose - defined_in("python.md") == set()
    assert in_prose <= set(re.findall(r"`(\w+)`", read("python.md")))
    # A dataclass without a docstring is given its signature as one.
    written = {name: getattr(fireside, name).__doc__ or f"{name}(" for name in exports}
    assert [name for name, text in written.items() if text.startswith(f"{name}(")] == []


def test_the_manual_lists_exactly_the_commands_that_exist():
    assert defined_in("command-line.md", "fireside ") == set(COMMANDS)


def test_the_readme_lists_every_page():
    table = (DOCS.parent / "README.md").read_text("utf-8").partition("## Manual")[2]
    assert set(re.findall(r"\(docs/(.+?)\)", table)) == {each.name for each in DOCS.glob("*.md")}


def test_every_link_in_the_manual_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    broken = []
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for link in re.findall(r"\]\((?!http)([\w./#-]+)\)", page.read_text("utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


@pytest.mark.parametrize(
    ("page", "output"), [("python.md", "Paris.*Rome"), ("formats.md", r"^\d{4}$")]
)
def test_the_python_examples_run(real_model, capsys, page, output):
    example = re.search(r"```python\n(.*?)```", read(page), re.DOTALL)[1]
    exec(re.sub(r'"HuggingFaceTB/.*?"', lambda _: repr(str(real_model)), example), {})
    assert re.search(output, capsys.readouterr().out, re.DOTALL)
