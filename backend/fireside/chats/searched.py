"""What a search looks through in a saved message."""

from fireside.chats.database import Database

# A call's arguments count by their keys and values: as JSON, "a\nb" would hold the word "nb".
_TEXTS = """
    SELECT text FROM messages WHERE id = ?1
    UNION ALL
    SELECT CASE WHEN typeof(key) = 'text' AND path != '$' THEN key || ' ' ELSE '' END
        || coalesce(atom, '')
    FROM parts, json_tree(CASE WHEN json_valid(fields) THEN fields ELSE '{}' END)
    WHERE message = ?1 AND kind != 'sources'
        AND (fullkey IN ('$.name', '$.server', '$.arguments') OR path LIKE '$.arguments%')"""


def searched_text(database: Database, message: int) -> str | None:
    """Return its text, its attachments' names, and its calls. A message that is gone has none."""
    rows = database.rows(_TEXTS, message)
    return " ".join(filter(None, (row[0] for row in rows))) if rows else None
