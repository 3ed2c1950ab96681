"""Recognising a chat that has no id of its own after it was renamed in the other app."""

import dataclasses
import functools
from collections import defaultdict

from fireside.chats.database import Database
from fireside.chats.importing.foreign import IMPORTED_FILE, Tree
from fireside.chats.reader import ChatReader
from fireside.chats.records import Node


class RenamedChats:
    """Matches such a chat with a stored one that began at the same moment, in the same file.

    Where a file's name is not known, the first words decide. A copy made in the other app has
    those too, so these chats wait until the end of the import. By then, each stored chat that
    still has its title there is taken.
    """

    def __init__(self, database: Database) -> None:
        self.held_back: list[tuple[str, Tree]] = []
        self._database = database
        self._taken: set[str] = set()

    def hold_back(self, name: str, tree: Tree) -> bool:
        """Keep a chat for later if it may be a stored one under a new title."""
        twins = [] if tree.has_lasting_id else self._by_time.get(tree.record.created, [])
        if twins and tree.record.id not in twins:
            self.held_back.append((name, tree))
            return True
        self._taken.add(tree.record.id)
        return False

    def identified(self, tree: Tree) -> Tree:
        """Return a chat that was held back, with the id of the stored chat most like it, if any."""
        texts = {*(each.text for each in tree.nodes), *tree.released_texts.values()}
        shared: dict[str, int] = {}
        for chat in self._by_time[tree.record.created]:
            stored = [] if chat in self._taken else ChatReader(self._database).tree(chat)
            if _may_be(tree, texts, stored):
                shared[chat] = sum(each.text in texts for each in stored)
        chat = max(shared, key=shared.__getitem__, default=tree.record.id)
        self._taken.add(chat)
        return dataclasses.replace(tree, record=dataclasses.replace(tree.record, id=chat))

    @functools.cached_property
    def _by_time(self) -> dict[float, list[str]]:
        chats = defaultdict(list)
        for chat, created in self._database.rows("SELECT id, created FROM chats ORDER BY number"):
            chats[created].append(chat)
        return chats


def _may_be(tree: Tree, texts: set[str], stored: list[Node]) -> bool:
    files = {each.setup[IMPORTED_FILE] for each in stored if IMPORTED_FILE in each.setup}
    if files and tree.file:
        return tree.file in files
    apps = {each.setup.get("imported_from", tree.app) for each in stored}
    return apps == {tree.app} and any(it.parent is None and it.text in texts for it in stored)
