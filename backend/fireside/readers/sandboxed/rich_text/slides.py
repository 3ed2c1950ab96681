"""Preparing a PowerPoint file for anydoc."""

from lxml import etree

from fireside.process.helper import OnReport
from fireside.readers.sandboxed import marks
from fireside.readers.sandboxed.rich_text.charts import fill_charts
from fireside.readers.sandboxed.rich_text.drawing import A, mark_diagrams, mark_shape_text
from fireside.readers.sandboxed.rich_text.package import Element, Package, text_of
from fireside.readers.sandboxed.rich_text.prepared import Prepared

_P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"
_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def prepare(package: Package, report: OnReport) -> Prepared:
    main = package.main_part()
    parts = package.related(main, "slide")
    slides = [parts[each.attrib[_ID]] for each in package.xml(main).iter(f"{_P}sldId")]
    people = package.related_xml(main, "commentAuthors", "authors")
    authors = {each.get("id"): each.get("name") for root in people for each in root}
    for index, part in enumerate(slides):
        report(index, len(slides))
        with package.editing(part) as slide:
            mark_shape_text(slide)
            shapes = next(slide.iter(f"{_P}spTree"))
            is_hidden = slide.get("show") in ("0", "false")
            shapes.insert(0, _text_box(marks.PAGE + ("(hidden slide)" if is_hidden else "")))
            for root in package.related_xml(part, "comments"):
                shapes.extend(
                    _text_box(_comment(it, authors)) for it in root.iter("{*}cm", "{*}reply")
                )
        for notes in package.related(part, "notesSlide").values():
            with package.editing(notes) as root:
                mark_shape_text(root)
        mark_diagrams(package, part)
        fill_charts(package, part)
    return Prepared(package.zipped(), len(slides))


def _comment(comment: Element, authors: dict[str | None, str | None]) -> str:
    lines = [
        comment.findtext(f"{_P}text", ""),
        *map(text_of, comment.iterfind(f"{{*}}txBody/{A}p")),
    ]
    return marks.comment(authors.get(comment.get("authorId")), " ".join(lines))


def _text_box(text: str) -> Element:
    shape = etree.Element(f"{_P}sp")
    paragraph = etree.SubElement(etree.SubElement(shape, f"{_P}txBody"), f"{A}p")
    etree.SubElement(etree.SubElement(paragraph, f"{A}pPr"), f"{A}buNone")
    etree.SubElement(etree.SubElement(paragraph, f"{A}r"), f"{A}t").text = text
    return shape
