"""XML as a small tree that knows its lines. No entity is ever expanded or fetched."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from xml.parsers import expat

from anytime_mpe.formats.allowance import MAX_ELEMENTS, check_parts
from anytime_mpe.formats.source import as_utf8
from anytime_mpe.jit import ReadBytes
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_NESTING

_MOST_DECLARED_ATTRIBUTES = 200  # the parser goes through them at each element
_DECLARATION = re.compile(rb"\s*<\?xml\s[^>]*>", re.IGNORECASE)
_ENCODING = re.compile(rb"""encoding\s*=\s*["']([\w.-]+)""", re.IGNORECASE)
_CUT_SHORT = "The file ends before its XML is complete, so it looks cut off. Save or copy it again."
_EARLY_ENDS = (
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)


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


class _TreeBuilder:
    def __init__(self) -> None:
        self.document = Element("", {}, 0)
        self._open = [self.document]
        self._pieces: list[str] = []
        self._first_pieces: list[int] = []  # of each open element
        self._declared_attributes = 0
        self._tag = lru_cache(1024)(lambda name: name.rpartition(":")[2].lower())
        # Without a handler for external entities, a DTD may be named, and is never opened.
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._pieces.append
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        parser.AttlistDeclHandler = self._count_declaration

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_NESTING:
            raise self._error(f"The nesting is past the limit of {MAX_NESTING}.")
        if attributes:
            attributes = {key.lower(): value for key, value in attributes.items()}
        element = Element(self._tag(name), attributes, self.parser.CurrentLineNumber, "", [])
        self._open[-1].children.append(element)
        self._open.append(element)
        self._first_pieces.append(len(self._pieces))

    def _end(self, name: str) -> None:
        element, first = self._open.pop(), self._first_pieces.pop()
        if first < len(self._pieces):
            element.text = "".join(self._pieces[first:])
            del self._pieces[first:]

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self._error(f"The file has the XML entity {name!r}. None is expanded or fetched.")

    def _count_declaration(self, *_: object) -> None:
        self._declared_attributes += 1
        if self._declared_attributes > _MOST_DECLARED_ATTRIBUTES:
            raise self._error(
                f"The DTD is past the limit of {_MOST_DECLARED_ATTRIBUTES} attributes."
            )

    def _error(self, reason: str) -> InputError:
        return InputError(reason, line=self.parser.CurrentLineNumber)


def parse_xml(data: ReadBytes, encoding: str | None = None) -> Element:
    """The root element. ``encoding`` outranks the one that the file declares."""
    text = _declared_text(data, encoding)
    check_parts(text.count("<") - text.count("</"), "XML elements", MAX_ELEMENTS)
    check_parts(text.count("="), "XML attributes")
    builder = _TreeBuilder()
    try:
        builder.parser.Parse(text, True)
    except expat.ExpatError as error:
        fault = expat.ErrorString(error.code)
        reason = _CUT_SHORT if fault in _EARLY_ENDS else f"The XML is not well-formed: {fault}."
        raise InputError(reason, line=error.lineno) from None
    finally:
        del builder.parser  # its handlers would keep the tree alive in a cycle
    return builder.document.children[0]


def _declared_text(data: ReadBytes, given: str | None) -> str:
    """The text after the declaration, which XMLBIF 0.2 spells in a way that no parser takes."""
    utf8 = as_utf8(data, given)
    content, encoding = utf8.tobytes(), "utf-8"
    if declaration := _DECLARATION.match(content):
        content = b"\n" * declaration[0].count(b"\n") + content[declaration.end() :]
        # A byte-order mark outranks the declaration, and text that reads as ASCII is not UTF-16.
        if utf8 is data and not given and (named := _ENCODING.search(declaration[0])):
            encoding = re.sub(r"(?i)^(utf-?16|(us-)?ascii).*", "utf-8", named[1].decode())
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        reason = f"The text is not {encoding}. Save it as UTF-8, or give --encoding or encoding=."
        if error.reason == "unexpected end of data":
            reason = _CUT_SHORT
        raise InputError(reason, line=1 + content.count(b"\n", 0, error.start)) from None
    except (LookupError, ValueError):
        raise InputError(f"The declared encoding {encoding!r} is unknown.", line=1) from None
