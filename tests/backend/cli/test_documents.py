import json

import pytest

from fireside.native import cpu
from tests.documents import pdf
from tests.tiny_embedder import write_embedder


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "papers"
    path.mkdir()
    (path / "lease.pdf").write_bytes(pdf("The rent is 700 euros", "The deposit is 900 euros"))
    (path / "notes.txt").write_text("Ask about the \x1b[31m deposit, and the keys, and the bins.")
    (path / "scan.pdf").write_bytes(pdf(""))
    return path


def test_a_collection_from_adding_to_removing(cli, folder):
    added = cli("documents", "add", folder, "--name", "flat")
    assert added.out == f"flat ({folder}): 2 files, 3 passages, 1 skipped\n"
    assert "Skipped scan.pdf: " in added.err
    assert "--embedding-model suggested" in added.err

    hits = json.loads(cli("documents", "search", "flat", "deposit in euros", "--json").out)
    assert (hits[0]["file"], hits[0]["page"]) == ("lease.pdf", 2)
    assert hits[0]["text"] == "The deposit is 900 euros"
    assert hits[0]["score"] > hits[1]["score"]
    assert [hit["page"] for hit in hits if hit["file"] == "notes.txt"] == [None]
    plain = cli("documents", "search", "flat", "the", "keys", "--limit", "1").out
    assert plain.startswith("notes.txt (1.00)\n    Ask about the [31m deposit")

    (folder / "notes.txt").unlink()
    cli("documents", "add", folder, "--name", "flat")
    missed = cli("documents", "search", "flat", "keys", "--json")
    assert (missed.status, missed.out, missed.err) == (0, "[]\n", "Nothing relevant was found.\n")
    assert "1 file, 2 passages" in cli("documents", "rebuild", "flat").out
    assert json.loads(cli("documents", "skipped", "flat", "--json").out)[0]["file"] == "scan.pdf"
    [listed] = json.loads(cli("documents", "list", "--json").out)
    assert (listed["name"], listed["files"], listed["complete"]) == ("flat", 1, True)

    assert cli("documents", "remove", "flat").status == 0
    assert cli("documents", "list", "--json").out == "[]\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["add", "/no/such/folder"], 1, "There is no folder at"),
        (["search", "flat", "rent"], 1, "There is no collection named 'flat'."),
        (["remove", "flat"], 1, "There is no collection named 'flat'."),
        (["search", "flat"], 2, "search takes NAME QUERY"),
        (["search", "flat", "rent", "--limit", "0"], 2, "--limit must be 1 or more"),
        (["remove", "flat", "--json"], 2, "--json does not go with remove"),
        (["add", ""], 2, "FOLDER is empty"),
    ],
)
def test_mistakes_are_named(cli, arguments, status, message):
    result = cli("documents", *arguments)
    assert (result.status, result.out) == (status, "")
    assert message in result.err


def test_adding_a_folder_again_without_its_name_makes_no_second_collection(cli, folder):
    cli("documents", "add", folder, "--name", "flat")
    (folder / "notes.txt").unlink()
    cli("documents", "add", folder / ".." / folder.name)
    [listed] = json.loads(cli("documents", "list", "--json").out)
    assert (listed["name"], listed["files"]) == ("flat", 1)


def embedded(cli):
    return json.loads(cli("documents", "list", "--json").out)[0]["embedded"]


def test_a_chosen_model_embeds_unless_on_battery(cli, folder, tmp_path, monkeypatch):
    model = tmp_path / "embedder.gguf"
    write_embedder(model)
    monkeypatch.setattr(cpu, "is_on_battery", lambda: True)
    assert cli("documents", "add", folder, "--embedding-model", model).status == 0
    assert embedded(cli) == 3
    assert len(json.loads(cli("documents", "search", "papers", "zebra", "--json").out)) == 3

    (folder / "more.txt").write_text("The boiler is new.")
    assert "on battery" in cli("documents", "add", folder).err
    assert embedded(cli) == 3
    monkeypatch.setattr(cpu, "is_on_battery", lambda: False)
    cli("documents", "add", folder)
    assert embedded(cli) == 4

    model.write_bytes(b"damaged")
    result = cli("documents", "search", "papers", "boiler")
    assert result.out.startswith("more.txt")
    assert result.err.startswith("The search went by words alone. embedder.gguf")
