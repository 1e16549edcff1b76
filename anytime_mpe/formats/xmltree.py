"""XML as a small tree that knows its lines. No entity is ever expanded or fetched."""

import io
import re
from dataclasses import dataclass, field
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from anytime_mpe.formats.source import as_utf8
from anytime_mpe.jit import ReadBytes
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_NESTING

_DECLARATION = re.compile(rb"\s*<\?xml\s[^>]*>", re.IGNORECASE)
_ENCODING = re.compile(rb"""encoding\s*=\s*["']([\w.-]+)""", re.IGNORECASE)


@dataclass(slots=True)
class Element:
    """Tags and the names of attributes are in lower case, since tools disagree."""

    tag: str
    attributes: dict[str, str]
    line: int
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def optional(self, tag: str) -> "Element | None":
        found = self.all(tag)
        if len(found) > 1:
            raise InputError(f"<{self.tag}> has a second <{tag}>.", line=found[1].line)
        return found[0] if found else None

    def one(self, tag: str) -> "Element":
        if found := self.optional(tag):
            return found
        raise InputError(f"<{self.tag}> has no <{tag}>.", line=self.line)


class _TreeBuilder(ContentHandler):
    def __init__(self) -> None:
        super().__init__()
        self.document = Element("", {}, 0)
        self._open: list[tuple[Element, list[str]]] = [(self.document, [])]

    @property
    def line(self) -> int:
        return self._locator.getLineNumber()  # type: ignore[attr-defined]

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        if len(self._open) > MAX_NESTING:
            raise InputError(f"The nesting is past the limit of {MAX_NESTING}.", line=self.line)
        attributes = {key.lower(): value for key, value in attrs.items()}
        element = Element(name.rpartition(":")[2].lower(), attributes, self.line)
        self._open[-1][0].children.append(element)
        self._open.append((element, []))

    def characters(self, content: str) -> None:
        self._open[-1][1].append(content)

    def endElement(self, name: str) -> None:
        element, pieces = self._open.pop()
        element.text = "".join(pieces)

    def skippedEntity(self, name: str) -> None:
        raise InputError(f"The XML entity {name!r} is not expanded.", line=self.line)


def parse_xml(data: ReadBytes) -> Element:
    """The root element."""
    builder = _TreeBuilder()
    parser = create_parser(forbid_external=False)  # a DTD may be named; it is never opened
    parser.setContentHandler(builder)
    try:
        parser.parse(io.StringIO(_declared_text(data)))
    except SAXParseException as error:
        reason = f"The XML is not well-formed: {error.getMessage()}."
        raise InputError(reason, line=error.getLineNumber()) from None
    except DefusedXmlException:
        reason = "The file declares an XML entity. Entities are never expanded or fetched."
        raise InputError(reason, line=builder.line) from None
    return builder.document.children[0]


def _declared_text(data: ReadBytes) -> str:
    """The text after the declaration, which XMLBIF 0.2 spells in a way that no parser takes."""
    utf8 = as_utf8(data)
    content, encoding = utf8.tobytes(), "utf-8"
    if declaration := _DECLARATION.match(content):
        content = b"\n" * declaration[0].count(b"\n") + content[declaration.end() :]
        # A byte-order mark outranks the declaration, and text that reads as ASCII is not UTF-16.
        if utf8 is data and (named := _ENCODING.search(declaration[0])):
            encoding = re.sub(r"(?i)^(utf-?16|(us-)?ascii).*", "utf-8", named[1].decode())
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        reason = f"The text is not {encoding}. Save the file as UTF-8, or declare its encoding."
        raise InputError(reason, line=1 + content.count(b"\n", 0, error.start)) from None
    except (LookupError, ValueError):
        raise InputError(f"The declared encoding {encoding!r} is unknown.", line=1) from None
