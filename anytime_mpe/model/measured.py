"""Measured values as people type them: ``75,5``, ``1 250.5`` and ``63.2 °C``."""

import re
import unicodedata
from typing import NamedTuple

from anytime_mpe.model.names import NUMBER

UNIT = r"(?:[^\W\d_]|[°%‰℃℉/])[^\s,:|()\[\]]*+(?: [^\W\d_][^\s,:|()\[\]]*+)*+"
_LONGEST = 200
_PLAIN_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_TYPED = re.compile(rf"([-+]?[.,]?\d(?:[., ']?\d)*+\.?(?:[eE][-+]?\d++)?) ?({UNIT})?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:e[-+]?\d{1,4})?")
_TWO_READINGS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_UNIT_OF_A_NAME = re.compile(rf"[(\[] ?(?:in )?({UNIT}) ?[)\]] ?\Z")
# With these, it is open whether a bare 20 is 20 of them: "10k-20k", "0-50%".
_SCALE = re.compile(
    r"[%‰]|(?:k|m|b|mn|bn|mio|percent|pct|lakhs?|crores?|(?:hundred|thousand|\w+illion)s?)(?: |\Z)",
    re.IGNORECASE,
)


class Measured(NamedTuple):
    """A typed number, and its unit or "".

    ``number`` is in plain digits. In ``1,250`` and ``1.250`` the mark may set off thousands: then
    ``mark`` is that mark, and ``whole`` is the other reading.
    """

    number: str
    unit: str
    mark: str = ""

    @property
    def whole(self) -> str:
        return self.number.replace(".", "")


def read_measured(text: str) -> Measured | None:
    """The number that ``text`` spells, perhaps with a unit, if it does."""
    if len(text) > _LONGEST:
        return None
    if not (match := _TYPED.fullmatch(" ".join(text.translate(_PLAIN_SIGNS).split()))):
        return None
    digits, unit = match[1].lower(), match[2] or ""
    if _TWO_READINGS.fullmatch(digits):
        return Measured(digits.replace(",", "."), unit, digits[-4])
    if NUMBER.fullmatch(digits) or _DECIMAL_COMMA.fullmatch(digits):
        return Measured(digits.replace(",", "."), unit)
    if grouped := _GROUPED.fullmatch(digits):
        return Measured(digits.replace(grouped[1], "").replace(",", "."), unit)
    return None


def unit_in_name(name: str) -> str:
    """The unit at the end of a name such as ``Temperature (°C)``, or ""."""
    match = _UNIT_OF_A_NAME.search(name[-_LONGEST:]) if name.endswith((")", "]")) else None
    return match[1] if match else ""


def same_unit(first: str, second: str) -> bool:
    """Case counts, since mW is not MW. ``°C``, ``℃``, ``deg C`` and ``C`` are the same."""
    return _plain_unit(first) == _plain_unit(second)


def is_scale(unit: str) -> bool:
    """Whether ``unit`` may be a factor of the number, as ``%`` and ``k`` are."""
    return bool(_SCALE.match(unit))


def _plain_unit(unit: str) -> str:
    text = "".join(unicodedata.normalize("NFKC", unit.replace("º", "°")).split())
    degrees = re.fullmatch(r"(?:°|deg(?:rees?)?)([cf])", text, re.IGNORECASE)
    return degrees[1].upper() if degrees else text
