"""The zip archive that holds a document's parts."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeAlias
from urllib.parse import unquote

from lxml import etree

from fireside.readers.sandboxed.rich_text.prepared import RefusedError
from fireside.values.wording import size

Element: TypeAlias = etree._Element

MAX_UNPACKED_BYTES = 500_000_000
# Only a zip bomb is both large and so tightly packed.
_HARMLESS_BYTES, _MAX_RATIO = 50_000_000, 500
_KNOWN_PARTS = {"mimetype", "[content_types].xml", "meta-inf/container.xml"}
_WITHOUT_TEXT = re.compile(
    r"/(embeddings|fonts|media|pivotCache)/(?!.*\.(x?html?|opf)$)"
    r"|\.(bmp|emf|gif|jpe?g|m4a|mp[34]|otf|png|tiff?|ttf|wav|webp|wmf|woff2?)$",
    re.IGNORECASE,
)
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")


class Package:
    def __init__(self, parts: dict[str, bytes]) -> None:
        self.parts = parts

    @classmethod
    def open(cls, path: Path) -> Self:
        """Pictures, films and fonts are not unpacked, and become empty parts."""
        with zipfile.ZipFile(path) as archive:
            if any(entry.flag_bits & 1 for entry in archive.infolist()):
                raise RefusedError("is a zip archive with a password. Unpack it first.")
            if _KNOWN_PARTS.isdisjoint(map(str.lower, archive.namelist())):
                raise RefusedError("is a zip archive, not a document. Unpack it first.")
            wanted = [it for it in archive.infolist() if not _WITHOUT_TEXT.search(it.filename)]
            packed = sum(entry.compress_size for entry in wanted)
            limit = min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, _MAX_RATIO * packed))
            if sum(entry.file_size for entry in wanted) > limit:
                raise RefusedError(f"unpacks to over the limit of {size(limit)}.")
            parts = dict.fromkeys(archive.namelist(), b"")
            for entry in wanted:
                with archive.open(entry) as file:
                    data = file.read(entry.file_size)  # No more, even if the size is a lie.
                # Strict Office files differ from the usual ones in their namespaces.
                parts[entry.filename] = _STRICT_NAMESPACE.sub(
                    rb"http://schemas.openxmlformats.org/\1/2006/", data
                )
        return cls({name.replace("\\", "/"): data for name, data in parts.items()})

    def zipped(self) -> bytes:
        result = io.BytesIO()
        with zipfile.ZipFile(result, "w") as archive:
            for name, data in self.parts.items():
                archive.writestr(name, data)
        return result.getvalue()

    def xml(self, name: str) -> Element:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
        return etree.fromstring(self.parts[name], parser)

    @contextmanager
    def editing(self, name: str) -> Iterator[Element]:
        root = self.xml(name)
        yield root
        self.parts[name] = etree.tostring(root, encoding="utf-8")

    def related(self, name: str, *kinds: str) -> dict[str, str]:
        """Return by their ids the parts that a part of an Office file refers to."""
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        found = {
            each.get("Id", ""): resolved(name, each.get("Target", ""))
            for each in (self.xml(listing) if listing in self.parts else ())
            if each.get("Type", "").rpartition("/")[2] in kinds
        }
        return {key: part for key, part in found.items() if self.parts.get(part)}

    def related_xml(self, name: str, *kinds: str) -> list[Element]:
        return [self.xml(part) for part in self.related(name, *kinds).values()]

    def main_part(self) -> str:
        [name] = self.related("", "officeDocument").values()
        return name


def resolved(part: str, link: str) -> str:
    """Return the name of the part that a link in another leads to."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), unquote(link)))[1:]


def text_of(element: Element, tag: str = "{*}t") -> str:
    return "".join(each.text or "" for each in element.iter(tag))
