"""The text of shapes, which slides, charts, diagrams and a sheet's text boxes all store alike."""

from fireside.readers.sandboxed import marks
from fireside.readers.sandboxed.rich_text.package import Element, Package
from fireside.readers.sandboxed.rich_text.symbols import shown_in

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def mark_diagrams(package: Package, owner: str) -> None:
    for part in package.related(owner, "diagramData").values():
        with package.editing(part) as root:
            mark_shape_text(root)


def mark_shape_text(root: Element) -> None:
    for style in root.iterfind(f".//{A}r/{A}rPr"):
        if (text := style.getnext()) is None:
            continue
        shown = text.text or ""
        for font in style.iterchildren(f"{A}latin"):
            shown = shown_in(font.get("typeface"), shown)
        for font in style.iterchildren(f"{A}sym"):  # It applies to private characters only.
            face = font.get("typeface")
            shown = "".join(
                shown_in(face, it) if "\uf020" <= it <= "\uf0ff" else it for it in shown
            )
        height = float(style.get("baseline", "0").removesuffix("%"))
        mark = marks.SUPERSCRIPT if height > 0 else marks.SUBSCRIPT if height else ""
        text.text = marks.marked(shown, mark)
