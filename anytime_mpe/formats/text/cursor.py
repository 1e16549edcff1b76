"""A place in the text of a BIF, DSC, NET or DNE file, and the attributes written there."""

import re
from dataclasses import dataclass

from anytime_mpe.formats.allowance import check_parts, find_words
from anytime_mpe.model.errors import InputError

_BLANKS = r"[\s\x1a]*+"  # DOS ends a text file with Ctrl-Z


def pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.DOTALL | re.IGNORECASE)


def token(*expressions: str) -> re.Pattern[str]:
    """What a cursor takes in one step: each of these in turn, with the white space after it."""
    return pattern("".join(f"(?>{expression}){_BLANKS}" for expression in expressions))


class Phrase:
    """Tokens that must follow one another, each with the words for it in an error."""

    def __init__(self, *parts: tuple[str, str]) -> None:
        self.parts = parts
        self.whole = token(*(expression for expression, _ in parts))


QUOTED = r'"(?:[^"\\]++|\\.)*+"'
OPENING = r"\{", "'{'"
CLOSING = token(r"\}", ";?")

_NOTHING = token("")
_WORD = re.compile(r"\w{1,40}|\S")
_ITEM = pattern(rf'{QUOTED}|[^\s(),"]+')
_GROUP = pattern(r"[^)]++")
_ESCAPE = re.compile(r'\\(?:\n[ \t]*|(["\\]))')
_ATTRIBUTE = token(r"([\w.]+)\s*=", rf'((?:{QUOTED}|[^";{{}}=]++)*+)', "(;?)")


def _blanked(found: re.Match[str]) -> str:
    """A string stays. A comment goes, but lines keep their numbers."""
    return found[0] if found[0][0] == '"' else " " + "\n" * found[0].count("\n")


class Cursor:
    """Always rests on something other than white space, or at the end."""

    def __init__(self, text: str, strings_and_comments: re.Pattern[str] | None) -> None:
        if strings_and_comments:
            comments = text.count("/") + text.count("%")
            check_parts((comments + text.count('"')) // 2, "comments and strings")
            if comments:
                text = strings_and_comments.sub(_blanked, text)
        check_parts(text.count(";") + text.count("{"), "statements")
        self.text = text
        self.position = 0
        self._length = len(text)
        self._last_word = 0  # the position, or at the end the one before
        self._line, self._counted = 1, 0
        self.take(_NOTHING)

    @property
    def at_end(self) -> bool:
        return self.position == self._length

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self._last_word)
        self._counted = self._last_word
        return self._line

    def take_attribute(self, attributes: "Attributes", single: tuple[str, ...]) -> str | None:
        """Read ``name = value``, if that comes next, and give the ";" after it or else "".

        Those named in ``single`` may not be repeated.
        """
        if not (found := _ATTRIBUTE.match(self.text, self.position)):
            return None
        name, text, semicolon = found.groups()
        start, self.position = found.start(2), found.end()
        if start < self._length:
            self._last_word = start
        name, line = name.lower(), self.line
        if name in attributes and name in single:
            raise self.error(f"{name!r} was already given on line {attributes[name].line}.")
        attributes[name] = Value(text.strip(), line)
        if self.position < self._length:
            self._last_word = self.position
        elif semicolon:
            self._last_word = found.start(3)
        return semicolon

    def take(self, wanted: re.Pattern[str]) -> re.Match[str] | None:
        """Step over a `token` if it comes next."""
        if found := wanted.match(self.text, self.position):
            self.position = end = found.end()
            if end < self._length:
                self._last_word = end
        return found

    def take_all(self, wanted: re.Pattern[str]) -> list[re.Match[str]]:
        """Step over a run of a `token`."""
        run, end = [], self.position
        while found := wanted.match(self.text, end):
            run.append(found)
            end = found.end()
        self.position = end
        if end < self._length:
            self._last_word = end
        return run

    def take_symbol(self, symbol: str) -> bool:
        if found := self.text.startswith(symbol, self.position):
            self.position += len(symbol)
            self.take(_NOTHING)
        return found

    def expect(self, wanted: re.Pattern[str], what: str) -> re.Match[str]:
        if found := self.take(wanted):
            return found
        raise self.expected(what)

    def expect_phrase(self, phrase: Phrase) -> re.Match[str]:
        found = phrase.whole.match(self.text, self.position)
        if found and (end := found.end()) < self._length:
            self.position = self._last_word = end
            return found
        for expression, what in phrase.parts:  # to stop at the part that is missing, or the last
            self.expect(token(expression), what)
        assert found is not None
        return found

    def expect_symbol(self, symbol: str) -> None:
        if not self.take_symbol(symbol):
            raise self.expected(repr(symbol))

    def expected(self, what: str) -> InputError:
        word = _WORD.match(self.text, self.position)
        found = f"found {word[0]!r}" if word else "the file ends"
        return self.error(f"Expected {what}, but {found}.")

    def error(self, reason: str) -> InputError:
        return InputError(reason, line=self.line)


def items(text: str) -> list[str]:
    """The words and strings in ``text``, whatever their brackets."""
    found = find_words(_ITEM, text)
    if "\\" in text:
        return [_ESCAPE.sub(r"\1", item[1:-1]) if item[0] == '"' else item for item in found]
    return [item.strip('"') for item in found] if '"' in text else found


@dataclass(slots=True)
class Value:
    """An attribute's value as written, and the line on which it begins."""

    text: str
    line: int

    def group_lengths(self) -> set[int]:
        """How many items the innermost brackets hold."""
        return {len(find_words(_ITEM, group)) for group in set(find_words(_GROUP, self.text))} - {0}


Attributes = dict[str, Value]
