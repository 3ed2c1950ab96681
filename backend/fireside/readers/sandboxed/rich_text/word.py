"""Preparing a Word file for anydoc."""

import io
import itertools
from typing import cast

from lxml import etree

from fireside.process.helper import OnReport
from fireside.readers.sandboxed import marks
from fireside.readers.sandboxed.rich_text.charts import fill_charts
from fireside.readers.sandboxed.rich_text.drawing import mark_diagrams
from fireside.readers.sandboxed.rich_text.package import Element, Package, text_of
from fireside.readers.sandboxed.rich_text.prepared import Prepared
from fireside.readers.sandboxed.rich_text.symbols import shown_in

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_VALUE, _TEXT, _RUN, _FORMAT = f"{W}val", f"{W}t", f"{W}r", f"{W}rPr"
_POSITIONS = {"superscript": marks.SUPERSCRIPT, "subscript": marks.SUBSCRIPT}
_CHARACTERS = {f"{W}noBreakHyphen": "-", f"{W}lastRenderedPageBreak": marks.PAGE, f"{W}tab": " "}
_NEEDED_FORMATS = {f"{W}rStyle", f"{W}strike", f"{W}dstrike"}
_NEEDLESS = (f"{W}proofErr", f"{W}bookmarkStart", f"{W}bookmarkEnd")
_KEPT_TEXT = "*[local-name() != 'moveFrom']//*[local-name() = 't']"
_PARAGRAPHS_PER_REPORT = 1000
_LEAST_RISE, _LONGEST_RISEN = 3, 4  # In half points, and in characters.


def prepare(package: Package, report: OnReport) -> Prepared:
    main = package.main_part()
    editor = _Editor(package, main)
    body = editor.edit(main, report)
    _add_headers(body, package, main, editor)
    package.parts[main] = etree.tostring(body, encoding="utf-8")
    for part in package.related(main, "footnotes", "endnotes").values():
        package.parts[part] = etree.tostring(editor.edit(part), encoding="utf-8")
    fill_charts(package, main)
    mark_diagrams(package, main)
    about = package.related_xml("", "extended-properties", "extendedProperties")
    pages = "".join(text_of(each, "{*}Pages") for each in about)
    left_out = ["embedded documents"] if body.find(f".//{W}altChunk") is not None else []
    return Prepared(package.zipped(), int(pages) if pages.isdecimal() else 0, left_out)


class _Editor:
    def __init__(self, package: Package, main: str) -> None:
        self._package = package
        styles = [it for root in package.related_xml(main, "styles") for it in root]
        self._styles = {style.get(f"{W}styleId"): style for style in styles}
        self._lists = _Lists(package.related_xml(main, "numbering"), styles)
        self._comments: dict[str | None, str] = {}
        for part in package.related(main, "comments").values():
            for each in self.edit(part):
                text = marks.comment(each.get(f"{W}author"), _paragraphs(each))
                self._comments[each.get(f"{W}id")] = text

    def edit(self, part: str, report: OnReport | None = None) -> Element:
        """Paragraphs are simplified as they are parsed, so a long file is never held in full."""
        data = self._package.parts[part]
        file = io.BytesIO(data)
        parser = etree.iterparse(file, tag=f"{W}p", resolve_entities=False, remove_comments=True)
        for count, (_, paragraph) in enumerate(parser):
            self._edit_paragraph(paragraph)
            if report and count % _PARAGRAPHS_PER_REPORT == 0:
                report(file.tell(), len(data))
        root = cast(Element, parser.root)
        # anydoc skips table rows that are inside content controls.
        etree.strip_elements(root, f"{W}sdtPr", f"{W}sdtEndPr")
        etree.strip_tags(root, f"{W}sdt", f"{W}sdtContent", f"{W}customXml")
        for deleted in root.findall(f".//{W}tr/{W}trPr/{W}del/../.."):
            deleted.tag = f"{W}del"
        return root

    def _edit_paragraph(self, paragraph: Element) -> None:
        paragraph.attrib.clear()
        etree.strip_elements(paragraph, *_NEEDLESS)
        for ruby in list(paragraph.iter(f"{W}ruby")):
            if (run := ruby.getparent()) is not None:
                run.tag = ruby.tag = f"{W}smartTag"  # anydoc reads what is inside these.
                ruby[:] = ruby.findall(f"{W}rubyBase/*")
        for run in paragraph.findall(f".//{_RUN}"):
            self._edit_run(run)
        if (settings := next(paragraph.iterchildren(f"{W}pPr"), None)) is not None:
            is_deleted = next(settings.iter(f"{W}del", f"{W}moveFrom"), None) is not None
            if is_deleted and not paragraph.xpath(_KEPT_TEXT):
                paragraph.clear()  # It must not take a number in its list.
                return
            etree.strip_elements(settings, _FORMAT, f"{W}pPrChange")
            for number in settings.iter(f"{W}numId"):
                number.set(_VALUE, self._lists.counting(number.get(_VALUE, "")))

    def _edit_run(self, run: Element) -> None:
        run.attrib.clear()
        formats = self._take_formats(run)
        mark, font = _script_mark(run, formats), formats.get(f"{W}rFonts")
        is_hidden = _is_on(formats.get(f"{W}vanish"))
        for child in list(run):
            if child.tag == _TEXT:
                text = shown_in(None if font is None else font.get(f"{W}ascii"), child.text or "")
                child.text = "" if is_hidden else marks.marked(text, mark)
                child.attrib.clear()
            elif child.tag == f"{W}fldChar":
                if value := _form_value(child):
                    child.addprevious(_text(value))
            elif text := self._as_text(child, mark):
                run.replace(child, _text(text))
        _join_with_previous(run)

    def _take_formats(self, run: Element) -> dict[object, Element]:
        """Return a run's formatting, with its style's, and leave it only what anydoc needs."""
        if not len(run) or (own := run[0]).tag != _FORMAT:
            return {}
        formats: dict[object, Element] = {each.tag: each for each in own}
        own[:] = [each for tag, each in formats.items() if tag in _NEEDED_FORMATS]
        if not len(own):
            run.remove(own)
        link, seen = formats.get(f"{W}rStyle"), set()
        while link is not None and (name := link.get(_VALUE)) in self._styles and name not in seen:
            seen.add(name)
            formats = {it.tag: it for it in self._styles[name].iterfind(f"{_FORMAT}/*")} | formats
            link = self._styles[name].find(f"{W}basedOn")
        return formats

    def _as_text(self, element: Element, mark: str) -> str:
        if element.tag == f"{W}commentReference":
            return self._comments.pop(element.get(f"{W}id"), "")
        if element.tag == f"{W}sym":
            character = chr(int(element.get(f"{W}char", "FFFD"), 16))
            return marks.marked(shown_in(element.get(f"{W}font"), character), mark)
        text = _CHARACTERS.get(str(element.tag), "")
        return marks.marked(text, mark) if text == "-" else text


class _Lists:
    """Word counts on through all lists of one definition, where anydoc starts each at 1."""

    def __init__(self, numbering: list[Element], styles: list[Element]) -> None:
        lists = [each for root in numbering for each in root.iter(f"{W}num")]
        self._lists = {each.get(f"{W}numId"): each for each in lists}
        self._current: dict[str | None, str] = {}
        for number in itertools.chain.from_iterable(it.iter(f"{W}numId") for it in styles):
            self.counting(number.get(_VALUE, ""))

    def counting(self, key: str) -> str:
        """Return the list whose count an item of the list `key` continues."""
        listed = self._lists.get(key)
        if listed is None or (link := listed.find(f"{W}abstractNumId")) is None:
            return key
        if listed.find(f"{W}lvlOverride") is not None:
            self._current[link.get(_VALUE)] = key
        return self._current.setdefault(link.get(_VALUE), key)


def _script_mark(run: Element, formats: dict[object, Element]) -> str:
    if (position := formats.get(f"{W}vertAlign")) is not None:
        return _POSITIONS.get(position.get(_VALUE, ""), "")
    # Text can also be raised by a distance, which longer text has only to line it up.
    rise = "" if (position := formats.get(f"{W}position")) is None else position.get(_VALUE, "")
    is_raised = rise.isdecimal() and int(rise) >= _LEAST_RISE
    return marks.SUPERSCRIPT if is_raised and len(text_of(run)) <= _LONGEST_RISEN else ""


def _add_headers(document: Element, package: Package, main: str, editor: _Editor) -> None:
    """Each different header and footer comes once, at the start."""
    lines = (
        f"{kind.title()}: {text}"
        for kind in ("header", "footer")
        for part in package.related(main, kind).values()
        if (text := _paragraphs(editor.edit(part))) and not text.isdigit()
    )
    for body in document.iterchildren(f"{W}body"):
        for index, line in enumerate(dict.fromkeys(lines)):
            paragraph = etree.Element(f"{W}p")
            etree.SubElement(paragraph, _RUN).append(_text(line))
            body.insert(index, paragraph)


def _paragraphs(element: Element) -> str:
    etree.strip_elements(element, "{*}Fallback", f"{W}moveFrom", f"{W}del")
    pieces = (it.text or " " for it in element.iter("{*}t", f"{W}p", f"{W}br", f"{W}ptab"))
    return " ".join("".join(pieces).replace(marks.PAGE, "").split())


def _form_value(field: Element) -> str:
    """Return the state of a form's tick box or menu, which has no text of its own."""
    if (box := field.find(f"{W}ffData/{W}checkBox")) is not None:
        states = box.findall(f"{W}checked") or box.findall(f"{W}default")
        return "[x]" if any(map(_is_on, states)) else "[ ]"
    if (menu := field.find(f"{W}ffData/{W}ddList")) is not None:
        choices = menu.findall(f"{W}result") or menu.findall(f"{W}default")
        index = int(choices[0].get(_VALUE, "0")) if choices else 0
        return "".join(it.get(_VALUE, "") for it in menu.findall(f"{W}listEntry")[index:][:1])
    return ""


def _join_with_previous(run: Element) -> None:
    """Word cuts text into many runs, and anydoc limits how many elements a file may have."""
    previous, parent = run.getprevious(), run.getparent()
    if parent is None or previous is None or previous.tag != _RUN:
        return
    if len(run) == len(previous) == 1 and run[0].tag == previous[0].tag == _TEXT:
        previous[0].text = (previous[0].text or "") + (run[0].text or "")
        parent.remove(run)


def _is_on(switch: Element | None) -> bool:
    return switch is not None and switch.get(_VALUE) not in ("0", "false", "off")


def _text(text: str) -> Element:
    element = etree.Element(_TEXT)
    element.text = text
    return element
