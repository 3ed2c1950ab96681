"""Writing what another app stored as Markdown or as plain text."""

import json
import re


def paragraphs(*texts: str | None) -> str:
    """Join the texts that are not empty, with blank lines between them."""
    return "\n\n".join(filter(None, texts))


def titled(title: str, body: str) -> str:
    """Return Markdown with a title in bold, if there is one, above `body`."""
    return paragraphs(f"**{_escaped(title)}**" if title.strip() else "", body)


def fenced(text: str, language: str = "") -> str:
    """Return text as a block of code in Markdown, whatever backticks it holds."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    tag = re.sub(r"[^\w+#-]", "", language)
    return f"{fence}{tag}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def link(title: str, address: str) -> str:
    """Return a link in Markdown, or only the name of what is not on the web."""
    label = _escaped(title or address)
    is_page = re.fullmatch(r"https?://[^\s<>]+", address)
    return f"[{label}](<{address}>)" if is_page else label


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def headed(heading: str, content: object) -> str:
    """Return a block of plain text under a heading."""
    return f"[{heading}]\n{as_text(content)}".rstrip()


def as_text(value: object) -> str:
    """Return text as it is, and anything else as JSON."""
    if value in (None, {}):
        return ""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
