"""Making a grammar begin at the usual rule, for engines that cannot be told of another."""

import re

from fireside.values.format import Format

_LARK_WORD = re.compile(r'"(?:[^"\\\n]|\\.)*"|/(?:[^/\\\n]|\\.)+/|<[^<>\s]+>|[\w-]+')
_GBNF_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|#.*|<[^<>\s]+>|[\w-]+')
# Each new name is as long as the usual one, so that the places of faults stay true.
_SYNTAXES = {
    "lark": (_LARK_WORD, "start", "st4rt", ":"),
    "gbnf": (_GBNF_WORD, "root", "r00t", " ::="),
}


def rooted(of: Format) -> str:
    """Return a format's text, with `start` (Lark) or `root` (GBNF) as the first rule to match."""
    if of.kind not in _SYNTAXES:
        return of.text
    words, usual, renamed, sign = _SYNTAXES[of.kind]
    if of.root in ("", usual):
        return of.text
    grammar = words.sub(lambda word: renamed if word[0] == usual else word[0], of.text)
    return f"{grammar}\n{usual}{sign} {of.root}"
