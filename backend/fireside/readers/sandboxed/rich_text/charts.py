"""Preparing the charts of Word and PowerPoint files for anydoc, which makes tables of them."""

import re
from datetime import date, timedelta

from lxml import etree

from fireside.readers.sandboxed.rich_text.drawing import mark_shape_text
from fireside.readers.sandboxed.rich_text.package import Element, Package, text_of

_C = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
_MAX_POINTS = 100_000


def fill_charts(package: Package, owner: str) -> None:
    for part in package.related(owner, "chart").values():
        with package.editing(part) as chart:
            mark_shape_text(chart)
            is_1904 = any(
                it.get("val") in ("1", "true", None) for it in chart.iter(f"{_C}date1904")
            )
            for values in chart.iter(f"{_C}numCache", f"{_C}strCache", f"{_C}numLit"):
                _format(values, date(1904, 1, 1) if is_1904 else date(1899, 12, 30))
                _fill_gaps(values)
            for old, new in (("xVal", "cat"), ("yVal", "val")):  # A scatter chart has these.
                for element in chart.findall(f".//{_C}{old}"):
                    element.tag = _C + new
            _drop_other_categories(chart)


def _format(values: Element, epoch: date) -> None:
    """Dates and percentages are stored as plain numbers."""
    code = re.sub(r'"[^"]*"|\[[^]]*]|\\.', "", text_of(values, f"{_C}formatCode"))
    for value in values.iter(f"{_C}v"):
        if not re.fullmatch(r"-?\d{1,6}(\.\d+)?(E-\d+)?", text := value.text or ""):
            continue
        if "%" in code:
            value.text = f"{float(text) * 100:.10g}%"
        elif re.search("[dy]|mmm", code) and float(text) > 0:
            value.text = str(epoch + timedelta(float(text)))


def _fill_gaps(values: Element) -> None:
    """An empty point is not stored, and anydoc would move the later ones to the wrong labels."""
    points = {int(point.get("idx", "0")): point for point in values.iter(f"{_C}pt")}
    for index in range(min(max(points, default=-1) + 1, _MAX_POINTS)):
        if index in points:
            values.append(points[index])
        else:
            etree.SubElement(etree.SubElement(values, f"{_C}pt"), f"{_C}v")


def _drop_other_categories(chart: Element) -> None:
    """anydoc labels every series with the first one's categories, and knows only one level."""
    first = None
    for series in chart.findall(f".//{_C}ser"):
        labels = [value.text for value in series.iterfind(f"{_C}cat//{_C}v")]
        first = first or labels
        if (labels and labels != first) or len(series.findall(f".//{_C}lvl")) > 1:
            series.tag = f"{_C}ext"
