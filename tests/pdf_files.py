"""PDF files with text at chosen places, written by hand. Each letter is 0.6 of its size wide."""


class Pdf:
    def __init__(self):
        self._objects = [None] * 3  # The catalogue, the list of pages, and the font.
        self._pages, self._fields, self._bookmarks = [], [], []
        self._codes = {}

    def text(self, text, x=20, y=350, size=10):
        """Return the drawing of a text, or of a list of glyphs such as ligatures."""
        codes = bytes(self._code(glyph) for glyph in text)
        return f"BT /F {size} Tf 1 0 0 1 {x} {y} Tm <{codes.hex()}> Tj ET"

    def lines(self, *texts, x=20, y=350):
        return "\n".join(self.text(text, x, y - 12 * index) for index, text in enumerate(texts))

    def page(self, *drawings, annotations=(), bookmarks=()):
        added = [self._add(f"<< /Type /Annot {each} >>") for each in annotations]
        self._fields += [it for it, each in zip(added, annotations, strict=True) if "/FT" in each]
        page = self._add(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 400] /Annots [{' '.join(added)}] "
            f"/Resources << /Font << /F 3 0 R >> >> /Contents {self._stream(*drawings)} >>"
        )
        self._pages.append(page)
        self._bookmarks += [(title, page) for title in bookmarks]
        return self

    def data(self, *, lists_fields=True, trailer=""):
        form = f"/AcroForm << /Fields [{' '.join(self._fields)}] >>"
        self._objects[:3] = [
            f"<< /Type /Catalog /Pages 2 0 R {form if lists_fields else ''} {self._outline()} >>",
            f"<< /Type /Pages /Kids [{' '.join(self._pages)}] /Count {len(self._pages)} >>",
            "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding "
            f"/ToUnicode {self._character_map()} >>",
        ]
        count = len(self._objects) + 1
        body, table = "%PDF-1.7\n", f"xref\n0 {count}\n0000000000 65535 f \n"
        for number, content in enumerate(self._objects, 1):
            table += f"{len(body):010} 00000 n \n"
            body += f"{number} 0 obj\n{content}\nendobj\n"
        end = f"trailer\n<< /Size {count} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF"
        return (body + table + end).encode("latin-1")

    def _code(self, glyph):
        if len(glyph) == 1 and " " <= glyph <= "~":
            return ord(glyph)
        return self._codes.setdefault(glyph, 0xC0 + len(self._codes))

    def _character_map(self):
        pairs = [f"<{code:x}> <{it.encode('utf-16-be').hex()}>" for it, code in self._codes.items()]
        return self._stream(f"begincmap {len(pairs)} beginbfchar", *pairs, "endbfchar endcmap")

    def _outline(self):
        following = ""
        for title, page in reversed(self._bookmarks):
            after = f"/Next {following}" if following else ""
            following = self._add(f"<< /Title ({title}) /Dest [{page} /Fit] {after} >>")
        return f"/Outlines << /First {following} >>" if following else ""

    def _stream(self, *lines):
        content = "\n".join(lines)
        return self._add(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")

    def _add(self, content):
        self._objects.append(content)
        return f"{len(self._objects)} 0 R"
