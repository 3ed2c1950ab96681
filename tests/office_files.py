"""Small Office, OpenDocument and EPUB files, written by hand."""

import io
import struct
import zipfile

_OFFICE = "http://schemas.openxmlformats.org"
_LINKS = f"{_OFFICE}/officeDocument/2006/relationships"
_OFFICE_NAMES = (
    f'xmlns="{_OFFICE}/spreadsheetml/2006/main" xmlns:w="{_OFFICE}/wordprocessingml/2006/main" '
    f'xmlns:a="{_OFFICE}/drawingml/2006/main" xmlns:p="{_OFFICE}/presentationml/2006/main" '
    f'xmlns:c="{_OFFICE}/drawingml/2006/chart" xmlns:m="{_OFFICE}/officeDocument/2006/math" '
    f'xmlns:mc="{_OFFICE}/markup-compatibility/2006" xmlns:r="{_LINKS}" '
    'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"'
)
_OPEN_NAMES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {
        **{name: name for name in ("office", "text", "style", "table", "meta", "presentation")},
        "draw": "drawing",
        "fo": "xsl-fo-compatible",
    }.items()
)


def zipped(parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def part(kind, root, content, *related):
    """Describe a part of an Office file. Its parts are called r0, r1 and so on in `content`."""
    return kind, f"<{root} {_OFFICE_NAMES}>{content}</{root.split()[0]}>", related


def _package(application, *top):
    main = f"application/vnd.openxmlformats-officedocument.{application}.main+xml"
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_OFFICE}/package/2006/content-types">'
        f'<Override PartName="/officeDocument1.xml" ContentType="{main}"/></Types>'
    }

    def add(owner, related):
        links = ""
        for index, (kind, content, inner) in enumerate(related):
            name = f"{kind}{len(parts)}.xml"
            parts[name] = content
            links += f'<Relationship Id="r{index}" Type="{_LINKS}/{kind}" Target="/{name}"/>'
            add(name, inner)
        parts[f"_rels/{owner}.rels"] = (
            f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{links}</Relationships>'
        )

    add("", top)
    return zipped(parts)


def run(text, formats=""):
    return f"<w:r><w:rPr>{formats}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(content, settings=""):
    return f"<w:p><w:pPr>{settings}</w:pPr>{content if '<' in content else run(content)}</w:p>"


def docx(body, *related, pages=1):
    return _package(
        "wordprocessingml.document",
        part("officeDocument", "w:document", f"<w:body>{body}</w:body>", *related),
        part("extended-properties", "Properties", f"<Pages>{pages}</Pages>"),
    )


def sheet(rows, *related, after=""):
    return part("worksheet", "worksheet", f"<sheetData>{rows}</sheetData>{after}", *related)


def xlsx(*sheets, styles="", strings="", settings=""):
    listed = "".join(f'<sheet name="S{n + 1}" r:id="r{n}"/>' for n in range(len(sheets)))
    shared = part("styles", "styleSheet", styles), part("sharedStrings", "sst", strings)
    content = f"{settings}<sheets>{listed}</sheets>"
    return _package(
        "spreadsheetml.sheet", part("officeDocument", "workbook", content, *sheets, *shared)
    )


def shape(text, role="body"):
    runs = text if "<" in text else f"<a:r><a:t>{text}</a:t></a:r>"
    return (
        f'<p:sp><p:nvSpPr><p:nvPr><p:ph type="{role}"/></p:nvPr></p:nvSpPr>'
        f"<p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"
    )


def slide(shapes, *related, kind="slide", root="p:sld"):
    return part(kind, root, f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>", *related)


def pptx(*slides):
    listed = "".join(f'<p:sldId r:id="r{index}"/>' for index in range(len(slides)))
    authors = part("commentAuthors", "p:cmAuthorLst", '<p:cmAuthor id="0" name="Ann"/>')
    content = f"<p:sldIdLst>{listed}</p:sldIdLst>"
    return _package(
        "presentationml.presentation",
        part("officeDocument", "p:presentation", content, *slides, authors),
    )


def open_document(kind, body, styles="", pages=1, manifest="<manifest/>"):
    """`kind` is text, spreadsheet or presentation."""
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": manifest,
            "meta.xml": f'<meta:document-statistic {_OPEN_NAMES} meta:page-count="{pages}"/>',
            "content.xml": f"<office:document-content {_OPEN_NAMES}><office:automatic-styles>"
            f"{styles}</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}>"
            "</office:body></office:document-content>",
        }
    )


def epub(*chapters, others=()):
    items = "".join(f'<item id="c{n}" href="c%20{n}.xhtml"/>' for n in range(len(chapters)))
    order = "".join(f'<itemref idref="c{n}"/>' for n in range(len(chapters)))
    head = '<head><title/><link rel="stylesheet" href="book.css"/></head>'
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="b/book.opf"/></container>',
            "b/book.opf": f"<package><manifest>{items}</manifest><spine>{order}</spine></package>",
            **{
                f"b/c {index}.xhtml": f"<html>{head}<body>{chapter}</body></html>"
                for index, chapter in enumerate(chapters)
            },
            **dict(others),
        }
    )


def compound_file(streams):
    """Return the container of old Office files. It holds up to three streams of 4,096 bytes."""
    last, none = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, right, child, start, size):
        spelled = f"{name}\0".encode("utf-16-le")
        fields = spelled, len(spelled), kind, 1, none, right, child, start, size
        return struct.pack("<64sHBBIII36xIQ", *fields)

    directory, chain = entry("Root Entry", 5, none, 1, last, 0), [0xFFFFFFFD, last]
    for number, name in enumerate(streams, 1):
        right = number + 1 if number < len(streams) else none
        directory += entry(name, 2, right, none, len(chain), 4096)
        chain += [*range(len(chain) + 1, len(chain) + 8), last]
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, last, 0, last, 0, 0
    )
    sectors = header, struct.pack(f"<{len(chain)}I", *chain)
    directory += entry("", 0, none, none, 0, 0) * (3 - len(streams))
    content = (each.ljust(4096, b"\0") for each in streams.values())
    return b"".join([*(each.ljust(512, b"\xff") for each in sectors), directory, *content])


def doc(*runs):
    """Return a Word 97 file of one paragraph. A run is its text and its properties' bytes."""
    text, stream, ends = b"".join(text for text, _ in runs) + b"\r", bytearray(4096), [1024]
    stream[1024 : 1024 + len(text)] = text
    for index, (piece, properties) in enumerate(runs):
        ends.append(ends[-1] + len(piece))
        place = 256 + 16 * index
        stream[2048 + 4 * (len(runs) + 1) + index] = place // 2
        struct.pack_into("16p", stream, 2048 + place, properties)
    struct.pack_into(f"<{len(ends)}I", stream, 2048, *ends)
    stream[2048 + 511] = len(runs)
    formats = struct.pack("<3I", 1024, ends[-1], 4)
    pieces = struct.pack("<BIIIHIH", 2, 16, 0, len(text), 0, 0x40000000 | 2048, 0)
    struct.pack_into("<HH", stream, 0, 0xA5EC, 0xC1)
    struct.pack_into("<I", stream, 0x4C, len(text))
    struct.pack_into("<II", stream, 0xFA, 0, len(formats))
    struct.pack_into("<II", stream, 0x1A2, len(formats), len(pieces))
    return compound_file({"0Table": formats + pieces, "WordDocument": bytes(stream)})


def one_of_each():
    """Return by name a file of each format, whose only text is its suffix in capitals."""
    cell = "<table:table-cell><text:p>ODS</text:p></table:table-cell>"
    table = f"<table:table><table:table-row>{cell}</table:table-row></table:table>"
    page = "<draw:page><draw:rect>{}</draw:rect></draw:page>"
    return {
        "a.docx": docx(paragraph("DOCX")),
        "a.doc": doc((b"DOC", b"")),
        "a.xlsx": xlsx(sheet('<row><c t="str"><v>XLSX</v></c></row>')),
        "a.pptx": pptx(slide(shape("PPTX"))),
        "a.odt": open_document("text", "<text:p>ODT</text:p>"),
        "a.ods": open_document("spreadsheet", table),
        "a.odp": open_document("presentation", page.format("<text:p>ODP</text:p>")),
        "a.epub": epub("<p>EPUB</p>"),
        "a.html": b"<p>&#72;TML",
        "a.rtf": rb"{\rtf1 \'52TF}",
        "a.ipynb": b'{"cells": [{"cell_type": "markdown", "source": ["IP", "YNB"]}]}',
    }
