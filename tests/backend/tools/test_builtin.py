import datetime

import pytest

from fireside.documents.collections import Collections
from fireside.tools.builtin.catalogue import TITLES, builtin_tools
from fireside.tools.builtin.clock import current_time
from fireside.tools.toolbox import Toolbox
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError
from fireside.values.events import ignore_progress
from fireside.values.tools import ToolCall
from tests.documents import pdf

SUMMER = datetime.datetime(2026, 7, 1, 22, 30, tzinfo=datetime.UTC)
NEW_YORK = "Wednesday, 2026-07-01 18:30:00 (America/New_York, UTC-04:00)"


def run(name, collections=(), **arguments):
    toolbox = Toolbox(builtin_tools(collections=collections))
    result = toolbox.run(ToolCall("1", name, arguments), Cancel(), 4096)
    return result.content, result.result.status


def test_only_the_tool_that_reads_the_users_files_needs_approval():
    assert {it.key for it in builtin_tools()} == TITLES.keys()
    assert [it.key for it in builtin_tools() if it.needs_approval] == ["builtin/search_documents"]


def test_the_calculator_answers_or_says_why_not():
    assert run("calculate", expression="6 * 7") == ("42", "ok")
    assert run("calculate", expression="1/0")[1] == "error"


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("Asia/Tokyo", "Thursday, 2026-07-02 07:30:00 (Asia/Tokyo, UTC+09:00)"),
        ("São Paulo", "Wednesday, 2026-07-01 19:30:00 (America/Sao_Paulo, UTC-03:00)"),
        ("India", "Thursday, 2026-07-02 04:00:00 (Asia/Kolkata, UTC+05:30)"),
        ("Asia/Beijing", "Thursday, 2026-07-02 06:30:00 (Asia/Shanghai, UTC+08:00)"),
        ("Australia/Central", "Thursday, 2026-07-02 08:00:00 (Australia/Adelaide, UTC+09:30)"),
        ("GMT +5:30", "Thursday, 2026-07-02 04:00:00 (UTC+05:30)"),
        ("-0800", "Wednesday, 2026-07-01 14:30:00 (UTC-08:00)"),
        *(
            (it, NEW_YORK)
            for it in ("new york", "EST", "USA/New_York", "Eastern Standard Time", "New York, NY")
        ),
    ],
)
def test_a_zone_is_found_as_models_write_it(zone, expected):
    assert current_time(zone, SUMMER) == expected


def test_with_no_zone_the_time_is_the_computers():
    assert f"{SUMMER.astimezone():%Y-%m-%d %H:%M:%S} (local time" in current_time("", SUMMER)
    assert run("current_time")[1] == "ok"


@pytest.mark.parametrize(
    ("zone", "hint"),
    [
        ("Tokio", "Asia/Tokyo"),
        *((it, "such as") for it in ("../../x", "IST", "Portland", "Georgia")),
    ],
)
def test_an_unknown_zone_is_not_guessed(zone, hint):
    with pytest.raises(InputError, match=hint):
        current_time(zone)


def test_a_search_names_file_and_page_and_keeps_to_the_chats_collections(tmp_path):
    assert run("search_documents", query="deposit")[1] == "error"
    collections = Collections()
    for name, amount in (("Flat", 900), ("Shop", 5000)):
        (folder := tmp_path / name).mkdir()
        pages = ["The tenant keeps the garden tidy.", f"The deposit is {amount} euros."]
        (folder / "lease.pdf").write_bytes(pdf(*pages))
        collections.add(folder, name)
        collections.update(name, Cancel(), ignore_progress)
    text, _ = run("search_documents", ("Flat",), query="deposit")
    assert text == 'lease.pdf, page 2 (in Flat)\n"""\nThe deposit is 900 euros.\n"""'
    assert "5000" in run("search_documents", query="deposit")[0]
    assert run("search_documents", query="zebra") == (
        "Nothing relevant was found in Flat, Shop.",
        "ok",
    )
