"""Edits the few fields of an XMP packet that a caption fills, and leaves all others as they are."""

import copy
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from lxml import etree

from dnoc_tf.common.errors import DnocError

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_ARRAYS = f"{_RDF}Alt", f"{_RDF}Bag", f"{_RDF}Seq"
_LANGUAGE, _DEFAULT = "{http://www.w3.org/XML/1998/namespace}lang", "x-default"
_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF[1:-1]}"/></x:xmpmeta>
<?xpacket end="w"?>""".encode()
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Field(NamedTuple):
    """An XMP property.

    Attributes:
      array: "Alt" for a text in several languages; "Bag" or "Seq" for a list; or "".
      levels: What parts the levels of a keyword such as `Pets/Rex`.
    """

    prefix: str
    namespace: str
    name: str
    array: str
    levels: str = ""

    @property
    def tag(self) -> str:
        return f"{{{self.namespace}}}{self.name}"


DC = "dc", "http://purl.org/dc/elements/1.1/"
IPTC = "Iptc4xmpCore", "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/"
DESCRIPTION = Field(*DC, "description", "Alt")
IMAGE_DESCRIPTION = Field("tiff", "http://ns.adobe.com/tiff/1.0/", "ImageDescription", "Alt")
ALT_TEXT = Field(*IPTC, "AltTextAccessibility", "Alt")
SUBJECT = Field(*DC, "subject", "Bag")
_DIGIKAM = Field("digiKam", "http://www.digikam.org/ns/1.0/", "TagsList", "Seq", "/")
_LIGHTROOM = Field("lr", "http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject", "Bag", "|")


def storable(text: str) -> str:
    """Without the control characters that XML cannot hold."""
    return _NOT_XML.sub("", text)


class Xmp:
    """A packet, by default an empty one. `name` is what an error calls it."""

    def __init__(self, content: bytes = b"", name: str = "") -> None:
        parser = etree.XMLParser(resolve_entities=False)
        try:
            self._tree = etree.fromstring(content.strip() or _EMPTY, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise DnocError(f"{name} is not valid XML: {error.msg}.") from None
        self._rdf: Any = next(self._tree.iter(f"{_RDF}RDF"), None)
        if self._rdf is None or self._tree.docinfo.doctype:
            raise DnocError(f"{name} is not XMP.")

    def content(self) -> bytes:
        return bytes(etree.tostring(self._tree, encoding="utf-8")) + b"\n"

    def text(self, field: Field) -> str:
        """In the default language, or else in the first."""
        items = self._items(field)
        default = [item for item in items if item.get(_LANGUAGE) == _DEFAULT and item.text]
        return next((item.text for item in default or items if item.text), "")

    def set_text(self, field: Field, text: str) -> None:
        """Translations stay. A language that only repeats the default follows it."""
        array, old = self._array(field), self.text(field)
        if not any(item.get(_LANGUAGE) == _DEFAULT for item in array):
            array.insert(0, array.makeelement(f"{_RDF}li", {_LANGUAGE: _DEFAULT}))
            old = ""
        for item in self._items(field):
            if item.get(_LANGUAGE) == _DEFAULT or item.text == old:
                item.text = storable(text)

    def keywords(self) -> set[str]:
        """Those that programs show: without their levels, and from the list that they prefer."""
        field = next((f for f in (_DIGIKAM, _LIGHTROOM) if self._find(f) is not None), SUBJECT)
        return {_leaf(field, item.text or "") for item in self._items(field)}

    def has_keyword(self, keyword: str) -> bool:
        return not self.keywords().isdisjoint(_flat(f, keyword) for f in (_DIGIKAM, _LIGHTROOM))

    def change_keywords(
        self, add: Sequence[str], remove: Collection[str], beneath: Sequence[str] = ()
    ) -> None:
        """Immich reads digiKam's list or else Lightroom's, so a new list must hide no old one.

        Args:
          beneath: The photo's IPTC keywords, which Immich reads if there is neither list.
        """
        lists = [field for field in (_DIGIKAM, _LIGHTROOM) if self._find(field) is not None]
        if add and not lists:
            lists = [_DIGIKAM]
            self.extend(_DIGIKAM, [*self.values(SUBJECT), *beneath])
        for field in (SUBJECT, *lists):
            for item in self._items(field):
                if item.text in (_flat(field, keyword) for keyword in remove):
                    item.getparent().remove(item)
            self.extend(field, add)
            if remove and not self._items(field):
                self.remove(field)

    def values(self, field: Field) -> list[str]:
        return [item.text for item in self._items(field) if item.text]

    def set_default(self, field: Field, values: Sequence[str]) -> None:
        """Gives the field these values, unless it has any."""
        if not values or field.tag in self._properties():
            return
        if field.array == "Alt":
            self.set_text(field, values[0])
        elif field.array:
            self.extend(field, values)
        else:
            self._element(self._description(), field).text = storable(values[0])

    def remove(self, field: Field) -> None:
        if (array := self._find(field)) is not None:
            (element := array.getparent()).getparent().remove(element)

    def take_from(self, other: "Xmp", wanted: Callable[[str], bool] = lambda tag: True) -> None:
        """Copies each `wanted` property that this packet lacks, with all that is inside it."""
        own = self._properties()
        for tag, holder in other._properties().items():
            if tag in own or not wanted(tag):
                continue
            space = etree.QName(tag).namespace
            if (element := holder.find(tag)) is not None:
                self._description().append(copy.deepcopy(element))
            else:
                prefix = {p: uri for p, uri in holder.nsmap.items() if uri == space}
                etree.SubElement(self._description(), tag, nsmap=prefix).text = holder.get(tag)

    def _properties(self) -> dict[str, Any]:
        """The `rdf:Description` that holds each property, as an element or as an attribute."""
        return {
            tag: description
            for description in self._rdf.iterfind(f"{_RDF}Description")
            for tag in (*description.attrib, *(each.tag for each in description.iterfind("*")))
            if tag.startswith("{") and not tag.startswith((_RDF, _LANGUAGE))
        }

    def extend(self, field: Field, keywords: Sequence[str]) -> None:
        present = {_leaf(field, item.text or "") for item in self._items(field)}
        for keyword in dict.fromkeys(_flat(field, keyword) for keyword in keywords):
            if keyword not in present:
                etree.SubElement(self._array(field), f"{_RDF}li").text = keyword

    def _find(self, field: Field) -> Any:
        """The field's array, or None. A bare value, which some programs write, becomes one."""
        for description in self._rdf.iterfind(f"{_RDF}Description"):
            if field.tag in description.attrib:
                self._element(description, field).text = description.attrib.pop(field.tag)
            if (element := description.find(field.tag)) is None:
                continue
            if (array := next(element.iter(*_ARRAYS), None)) is None:
                array = etree.SubElement(element, _RDF + field.array)
                if value := (element.text or "").strip():
                    language = {_LANGUAGE: _DEFAULT} if field.array == "Alt" else {}
                    etree.SubElement(array, f"{_RDF}li", language).text = value
                element.text = None
            return array
        return None

    def _items(self, field: Field) -> list[Any]:
        return [] if (array := self._find(field)) is None else array.findall(f"{_RDF}li")

    def _array(self, field: Field) -> Any:
        if self._find(field) is None:
            self._element(self._description(), field).tail = "\n"
        return self._find(field)

    def _description(self) -> Any:
        if (description := self._rdf.find(f"{_RDF}Description")) is None:
            description = etree.SubElement(self._rdf, f"{_RDF}Description", {f"{_RDF}about": ""})
        return description

    @staticmethod
    def _element(description: Any, field: Field) -> Any:
        return etree.SubElement(description, field.tag, nsmap={field.prefix: field.namespace})


def _flat(field: Field, keyword: str) -> str:
    """A name such as AC/DC is one keyword, and not one below another."""
    return storable(keyword.replace(field.levels, " ") if field.levels else keyword)


def _leaf(field: Field, keyword: str) -> str:
    return keyword.rpartition(field.levels)[2] if field.levels else keyword
