import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from fireside import Cancel, CancelledError
from fireside.documents import indexing
from fireside.documents.collections import Collections
from fireside.files.paths import data_folder
from fireside.readers.read import FileReader
from fireside.values.errors import InputError, StorageError
from tests.documents import pdf
from tests.pictures import png


def update(collections, progress=lambda _: None):
    return collections.update("home", Cancel(), progress)


def index_file():
    [path] = data_folder().glob("collections/*.db")
    return path


@pytest.fixture
def read_files(monkeypatch):
    names, read = [], FileReader.read

    def recording(self, path, *arguments):
        names.append(path.name)
        return read(self, path, *arguments)

    monkeypatch.setattr(FileReader, "read", recording)
    return names


def test_a_hit_names_its_file_page_and_collection(collections, folder):
    (folder / "flat" / "rules.pdf").write_bytes(pdf("No smoking", "Bicycles go in the cellar"))
    update(collections)
    [hit] = collections.search(["home"], "Where can I put my bicycle?", 5, Cancel())
    assert (hit.passage.place, hit.passage.collection) == ("flat/rules.pdf, page 2", "home")
    assert hit.passage.path == str(folder / "flat" / "rules.pdf")


def test_only_what_changed_is_read_again(collections, folder, found, read_files):
    assert not update(collections)
    (folder / "car.txt").write_text("The brakes were changed in April.")
    (folder / "vet.txt").unlink()
    (folder / "new.txt").write_text("The piano is tuned yearly.")
    assert update(collections)
    assert read_files == ["car.txt", "new.txt"]
    assert [found(word) for word in ("tyres", "brakes", "tablet", "piano", "deposit")] == [
        [],
        ["car.txt"],
        [],
        ["new.txt"],
        ["flat/lease.md"],
    ]


def test_a_moved_file_is_found_under_its_new_name(collections, folder, found):
    (folder / "flat").rename(folder / "cottage")
    update(collections)
    assert found("deposit") == found("cottage") == ["cottage/lease.md"]
    assert found("flat") == []


@pytest.mark.skipif(sys.platform != "linux", reason="links, pipes and names that are not Unicode")
def test_each_skipped_file_is_named_and_no_link_is_followed(collections, folder, found, tmp_path):
    (tmp_path / "secret.txt").write_text("password")
    for hidden in (".git", "node_modules"):
        (folder / hidden).mkdir()
        (folder / hidden / "a.txt").write_text("password")
    (folder / "out.txt").symlink_to(tmp_path / "secret.txt")
    (folder / "up").symlink_to(tmp_path)
    (folder / "loop").symlink_to(folder)
    (folder / "broken").symlink_to("nothing")
    (folder / "scan.pdf").write_bytes(pdf(""))
    (folder / "cat.png").write_bytes(png())
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text("espresso")
    os.mkfifo(folder / "pipe")
    update(collections)
    skipped = dict(collections.skipped("home"))
    assert "scanned" in skipped.pop("scan.pdf")
    assert skipped == {
        ".git/": "It is hidden.",
        "broken": "It is a link that leads nowhere.",
        "cat.png": "cat.png is a picture, and holds no text.",
        "loop": "It is a link to something else in the folder.",
        "node_modules/": "It is a programming tool’s folder.",
        "out.txt": "It is a link that leads out of the folder.",
        "pipe": "It is not a regular file.",
        "up": "It is a link that leads out of the folder.",
    }
    assert (found("password"), found("espresso")) == ([], ["caf?.txt"])
    assert (collections.info("home").files, collections.info("home").skipped) == (4, 9)
    assert not update(collections)


def test_the_folder_is_only_read(collections, folder):
    before = {path: path.stat().st_ctime_ns for path in folder.rglob("*")}
    collections.rebuild("home")
    update(collections)
    collections.remove("home")
    assert {path: path.stat().st_ctime_ns for path in folder.rglob("*")} == before


def test_a_folder_that_is_away_keeps_its_index(collections, folder, found, tmp_path, read_files):
    folder.rename(tmp_path / "away")
    with pytest.raises(InputError, match="Cannot read the folder"):
        update(collections)
    with pytest.raises(InputError, match="is missing"):
        collections.rebuild("home")
    assert (found("deposit"), collections.info("home").is_available) == (["flat/lease.md"], False)
    collections.add(tmp_path / "away", "home")
    assert not update(collections)
    assert read_files == []


def test_an_empty_mount_point_keeps_the_index_but_an_emptied_folder_does_not(
    collections, folder, found, monkeypatch
):
    shutil.rmtree(folder)
    folder.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "scan", lambda *_: indexing.Scan("another device"))
        with pytest.raises(InputError, match="unplugged"):
            update(collections)
    assert found("deposit") == ["flat/lease.md"]
    update(collections)
    assert found("deposit") == []


def test_a_subfolder_that_cannot_be_listed_keeps_its_passages(collections, found, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("flat"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    update(collections)
    assert collections.skipped("home") == [("flat/", "Cannot read this folder: Permission denied.")]
    assert found("deposit") == ["flat/lease.md"]


def test_a_file_that_could_not_be_opened_is_tried_again(collections, folder, found, monkeypatch):
    def open_unless_in_use(path, *arguments, real=Path.open, **keywords):
        if path.name == "bills.txt":
            raise PermissionError(13, "It is in use")
        return real(path, *arguments, **keywords)

    (folder / "bills.txt").write_text("Water and gas.")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_unless_in_use)
        assert (update(collections), update(collections)) == (True, False)
    assert "in use" in dict(collections.skipped("home"))["bills.txt"]
    update(collections)
    assert (found("gas"), collections.skipped("home")) == (["bills.txt"], [])


KILLED = """
import os
from fireside import Cancel
from fireside.documents.collections import Collections
Collections().update("home", Cancel(), lambda progress: progress.done and os._exit(9))
"""


def test_indexing_resumes_after_a_kill(collections, found, read_files):
    collections.rebuild("home")
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == 9
    assert (found("tyres"), collections.info("home").is_complete) == (["car.txt"], False)
    update(collections)
    assert (read_files, collections.info("home").is_complete) == (["vet.txt", "lease.md"], True)


def test_several_may_update_and_search_at_once(collections, folder, found):
    for number in range(200):
        (folder / f"{number}.txt").write_text(f"Invoice number {number}.")
    with ThreadPoolExecutor() as threads:
        updates = [threads.submit(update, Collections()) for _ in range(3)]
        while not all(each.done() for each in updates):
            assert found("deposit") == ["flat/lease.md"]
    assert sorted(each.result() for each in updates) == [False, False, True]
    assert collections.info("home").passages == 203


def stored_bytes():
    return b"".join(path.read_bytes() for path in data_folder().rglob("*") if path.is_file())


def test_removing_takes_the_text_off_the_disk_even_during_an_update(collections, folder):
    assert b"euro" in stored_bytes()
    (folder / "more.txt").write_text("More euros.")
    (folder / "still more.txt").write_text("Still more euros.")
    with pytest.raises(CancelledError):
        update(collections, lambda _: Collections().remove("home"))
    assert b"euro" not in stored_bytes()
    assert (collections.listing(), list(data_folder().glob("collections/*"))) == ([], [])


def test_the_words_of_a_deleted_file_leave_the_disk(collections, folder, found):
    words = ["aardvark", "bazaar", "kumquat", "quokka", "xylograph", "zanzibar"]
    for word in words:
        (folder / f"{word}.txt").write_text(word)
    update(collections)
    for word in words:
        ending = word[2:].encode()  # A term is stored without the start that it shares.
        assert ending in stored_bytes()
        (folder / f"{word}.txt").unlink()
        (folder / "car.txt").write_text(" ".join(f"{word[0]}{n}" for n in range(len(word) * 99)))
        update(collections)
        assert ending not in stored_bytes()
    assert found("deposit") == ["flat/lease.md"]


def overwrite(path, start):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * (path.stat().st_size - start))


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.write_bytes(b""),
        lambda path: overwrite(path, 0),
        lambda path: overwrite(path, 16384),
        lambda path: run_sql(path, "DELETE FROM words_data WHERE id > 10"),
        lambda path: run_sql(path, "PRAGMA user_version = 0"),
    ],
    ids=["deleted", "empty", "overwritten", "partly overwritten", "terms lost", "older"],
)
def test_a_lost_or_damaged_index_is_made_again(collections, found, harm):
    harm(index_file())
    assert found("deposit") == []
    assert [(each.name, each.is_complete) for each in collections.listing()] == [("home", False)]
    update(collections)
    assert found("deposit") == ["flat/lease.md"]


def test_an_index_of_a_newer_version_is_left_alone(collections):
    run_sql(index_file(), "PRAGMA user_version = 99")
    before = index_file().read_bytes()
    with pytest.raises(StorageError, match="newer Fireside"):
        update(collections)
    assert index_file().read_bytes() == before


def test_names_are_checked(collections, folder):
    with pytest.raises(InputError, match="Choose another name"):
        collections.add(folder / "flat", "home")
    with pytest.raises(InputError, match="one line"):
        collections.add(folder, " ")
    with pytest.raises(InputError, match=r"no collection named 'hom'.*'home'"):
        collections.search(["hom"], "rent", 5, Cancel())
    collections.add(folder / "flat", "../住まい")
    collections.update("../住まい", Cancel())
    assert [each.files for each in collections.listing()] == [1, 3]
