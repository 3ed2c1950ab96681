"""A repository's model card, as HTML that loads nothing."""

import html
import re
from collections.abc import Sequence
from html.parser import HTMLParser

from huggingface_hub import errors, hf_hub_url
from markdown_it import MarkdownIt
from markdown_it.token import Token

from fireside.models.hub import Hub

_MAX_BYTES = 100_000
_MAX_CELLS = 5000  # Many more would freeze the window that lays them out.
_FRONT_MATTER = re.compile(r"\A\s*---\r?\n.*?\n---[ \t]*(?:\r?\n|\Z)", re.DOTALL)
_CUT = "<hr><p><i>The card goes on at Hugging Face.</i></p>"
_EMPTY_ELEMENT = re.compile(r"<(a|p|h\d)(?: [^>]*)?>\s*</\1>")
_LINE_ENDS = {"p", "div", "tr", "li", "br", "summary", "h1", "h2", "h3", "h4", "h5", "h6"}


def fetch_card(hub: Hub, repository: str) -> str:
    """Return the start of a repository's README as HTML, or an empty string if it has none."""

    def read() -> bytes:
        received = b""
        with hub.reading(hf_hub_url(repository, "README.md", endpoint=hub.endpoint), 0) as answer:
            for chunk in answer[1]:
                received += chunk
                if len(received) > _MAX_BYTES:
                    break
        return received

    with hub.explaining_failure(repository):
        try:
            data = hub.within_rate_limit(read)
        except errors.RemoteEntryNotFoundError:
            return ""
    text = data[:_MAX_BYTES].decode("utf-8-sig", errors="replace")
    return render_card(text) + _CUT * (len(data) > _MAX_BYTES)


def render_card(markdown: str) -> str:
    """Render a stranger's Markdown. Pictures are left out, and of its HTML only the words stay."""
    parser = MarkdownIt("commonmark").enable("strikethrough")
    if _most_cells(markdown) <= _MAX_CELLS:
        parser.enable("table")
    parser.add_render_rule("image", lambda *_: "")
    parser.add_render_rule("html_inline", _inline_tag)
    parser.add_render_rule("html_block", _html_block)
    parser.add_render_rule("link_open", _link)
    rendered = parser.render(_FRONT_MATTER.sub("", markdown)).replace("\n</code>", "</code>")
    removed = 1
    while removed:  # A badge leaves an empty link, and that an empty paragraph.
        rendered, removed = _EMPTY_ELEMENT.subn("", rendered)
    return str(rendered).strip()


def _most_cells(markdown: str) -> int:
    """Return an upper bound on the cells of all tables, in which short rows are filled up."""
    blocks = (re.split(r"\r\n?|\n", block) for block in re.split(r"\n[ \t\r]*\n", markdown))
    return sum(len(lines) * max(line.count("|") for line in lines) for lines in blocks)


def _link(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Keep a link to the web. One to a heading or to a file of the repository would be dead."""
    address = str(tokens[index].attrs["href"])
    return f'<a href="{html.escape(address)}">' if re.match("(?i)https?://", address) else "<a>"


def _inline_tag(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Drop a tag, unless it is a model's marker such as `<think>`, which is part of the text."""
    tag = tokens[index].content
    is_markup = re.match(r"<!|</?(?:[abipu]|br|img|em|strong|span|su[bp]|div|font|code)\b", tag)
    return " " * tag.startswith("<br") if is_markup else html.escape(tag)


def _html_block(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    reader = _TextReader()
    reader.feed(tokens[index].content.replace("<![", ""))  # HTMLParser raises on a malformed one.
    reader.close()
    lines = (" ".join(line.split()).strip(" ·") for line in reader.text.split("\n"))
    return f"<p>{'<br>'.join(html.escape(line) for line in lines if line)}</p>"


class _TextReader(HTMLParser):
    """Collects the words of HTML, with a line for each paragraph and each row of a table."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.text += "\n" if tag in _LINE_ENDS else " · " if tag in ("td", "th") else ""

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # Otherwise it is a script or a style sheet.
            self.text += data.replace("\n", " ")
