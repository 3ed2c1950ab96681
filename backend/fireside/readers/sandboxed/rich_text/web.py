"""Preparing HTML and EPUB for anydoc, which reads HTML only as the chapter of a book."""

import re
from collections.abc import Iterator
from contextlib import suppress

import turbohtml
from turbohtml.cssom import StyleDeclaration, StyleSheet

from fireside.process.helper import OnReport
from fireside.readers.sandboxed import marks
from fireside.readers.sandboxed.rich_text.package import Package, resolved
from fireside.readers.sandboxed.rich_text.prepared import Prepared, RefusedError

_CONTAINER = "META-INF/container.xml"
_BOOK_OF_ONE_PAGE = {
    _CONTAINER: b'<container><rootfile full-path="book.opf"/></container>',
    "book.opf": b'<package><item id="page" href="page.xhtml"/><itemref idref="page"/></package>',
}
_UNSEEN = (
    "script, template, iframe, datalist, rp, rt, svg style, [hidden]:not([hidden=until-found])"
)
# anydoc would run the text of these into their neighbours'.
_BLOCKS = "div, section, article, aside, main, nav, header, footer, figure, figcaption, center, \
details, summary, dt, dd, address, form, fieldset, legend, text"
_POSITIONS = {"super": marks.SUPERSCRIPT, "sub": marks.SUBSCRIPT}


def prepare_page(page: turbohtml.Document) -> Prepared:
    title, body = page.select_one("head > title"), page.select_one("body")
    if title and body and title.text.strip() and not page.select_one("h1"):
        title.tag = "h1"
        body.insert(0, title)
    return Prepared(Package(_BOOK_OF_ONE_PAGE | {"page.xhtml": _edited(page, [])}).zipped())


def prepare_book(package: Package, report: OnReport) -> Prepared:
    listing = next(package.xml(_CONTAINER).iter("{*}rootfile")).attrib["full-path"]
    book = package.xml(listing)
    items = {it.get("id"): resolved(listing, it.get("href", "")) for it in book.iter("{*}item")}
    chapters = list(dict.fromkeys(items[each.get("idref")] for each in book.iter("{*}itemref")))
    if not set(_encrypted(package)).isdisjoint(chapters):
        raise RefusedError("is locked with rights management (DRM).")
    for index, part in enumerate(chapters):
        report(index, len(chapters))
        page = _parsed(package.parts[part])
        links = (resolved(part, each.attr("href") or "") for each in page.select("link[href$=css]"))
        sheets = [package.parts.get(link, b"").decode(errors="replace") for link in links]
        package.parts[part] = _edited(page, sheets)
    return Prepared(package.zipped())


def _encrypted(package: Package) -> Iterator[str]:
    if (listing := "META-INF/encryption.xml") in package.parts:
        for each in package.xml(listing).iter("{*}CipherReference"):
            yield resolved("", each.get("URI", ""))


def _parsed(chapter: bytes) -> turbohtml.Document:
    """A chapter should be XML, where <title/> is empty. Many are only HTML."""
    closed = re.sub(rb"<(?!br\b)([\w:]+)((?:\s[^<>]*)?)/>", rb"<\1\2></\1>", chapter)
    return turbohtml.parse(closed, positions=False)


def _edited(page: turbohtml.Document, sheets: list[str]) -> bytes:
    page.remove(_UNSEEN)
    sheets = [*sheets, *(each.text for each in page.select("style"))]
    for element, mark in _scripts(page, sheets):
        if not element.closest("math") and not element.select_one("p, div, table"):
            element.insert(0, turbohtml.Text(mark))
            element.append(turbohtml.Text(marks.END))
    for element in page.select(_BLOCKS):
        element.tag = "div"
        element.append(turbohtml.Element("p"))
    _mend_lists(page)
    _show_fields(page)
    for element in page.select("pre br"):
        element.replace_with(turbohtml.Text("\n"))
    # Old pages never close their fonts, and a page's addresses can be longer than its text.
    page.strip_tags("font, a")
    return page.encode(options=turbohtml.Html(xml=True))


def _mend_lists(page: turbohtml.Document) -> None:
    """Browsers show what stands between a list's items, and anydoc would drop it."""
    for listed in page.select(":is(ul, ol):has(> :not(li))"):
        item = None
        for child in [each for each in listed.children if isinstance(each, turbohtml.Element)]:
            if child.tag == "li":
                item = child
            elif item:
                item.append(child)
            else:
                listed.insert_before(child)


def _show_fields(page: turbohtml.Document) -> None:
    for element in page.select("input:not([type=hidden], [type=password])"):
        is_box = element.attr("type") in ("checkbox", "radio")
        value = ("x" if "checked" in element.attrs else " ") if is_box else element.attr("value")
        element.replace_with(turbohtml.Text(f" [{value}] " if value else " "))
    for menu in page.select("select"):
        chosen = menu.select("option[selected]") or menu.select("option")[:1]
        menu.replace_with(turbohtml.Text("".join(f" [{each.text.strip()}] " for each in chosen)))


def _scripts(page: turbohtml.Document, sheets: list[str]) -> list[tuple[turbohtml.Element, str]]:
    """Return the superscripts and subscripts. Word processors write them as styled spans."""
    positions = {each: "super" if each.tag == "sup" else "sub" for each in page.select("sup, sub")}
    for rule in StyleSheet("\n".join(sheets)).rules:
        if (position := rule.style.get("vertical-align")) in _POSITIONS:
            with suppress(turbohtml.SelectorSyntaxError):
                positions |= dict.fromkeys(page.select(rule.selector_text), position)
    for element in page.select("[style*=vertical-align]"):
        style = StyleDeclaration.parse(element.attr("style") or "")
        if (position := style.get("vertical-align")) in _POSITIONS:
            positions[element] = position
    return [(element, _POSITIONS[position]) for element, position in positions.items()]
