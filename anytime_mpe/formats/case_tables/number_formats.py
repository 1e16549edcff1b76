"""A workbook's numbers as percentages, dates and times, where their cells are so formatted."""

import datetime
import re
from enum import IntEnum

from anytime_mpe.formats.text.xmltree import Element


class Format(IntEnum):
    NUMBER = 0
    PERCENT = 1
    DATE = 2  # with its time of day, if it has one
    HOURS_MINUTES = 3
    HOURS_MINUTES_SECONDS = 4
    MINUTES_SECONDS = 5
    ELAPSED = 6  # hours that go on past 24


# The formats that a file names by number alone, with those for Chinese, Japanese, Korean and Thai.
_BUILT_IN = {
    str(number): kind
    for kind, numbers in {
        Format.PERCENT: (9, 10, 67, 68),
        Format.DATE: (*range(14, 18), 22, *range(27, 32), *range(34, 37), *range(50, 59)),
        Format.HOURS_MINUTES: (18, 20, 32, 75),
        Format.HOURS_MINUTES_SECONDS: (19, 21, 33, 76),
        Format.MINUTES_SECONDS: (45, 47, 78, 80),
        Format.ELAPSED: (46, 79),
    }.items()
    for number in numbers
} | dict.fromkeys(("71", "72", "73", "74", "77", "81"), Format.DATE)
# Literal text, padding, and brackets that hold a colour, a condition or a locale.
_NO_PLACEHOLDER = re.compile(r'"[^"]*+"|[\\_*].|\[(?![hms]++\])[^\[\]]*+\]|general|am/pm|a/p')
_LAST_DAY = 2_958_465  # 31 December 9999
_SECONDS_IN_A_DAY = 86_400


def formats_of_styles(styles: Element) -> dict[str, Format]:
    """The format of each style that shows no plain number, by the index that cells give."""
    formats = _BUILT_IN | {
        declared.attributes.get("numfmtid", ""): _format(declared.attributes.get("formatcode", ""))
        for listed in styles.all("numfmts")
        for declared in listed.children
    }
    return {
        str(index): kind
        for listed in styles.all("cellxfs")
        for index, style in enumerate(listed.all("xf"))
        if (kind := formats.get(style.attributes.get("numfmtid", "0")))
    }


def _format(code: str) -> Format:
    code = _NO_PLACEHOLDER.sub("", code.lower())
    if "%" in code:
        return Format.PERCENT
    if re.search(r"\[[hms]", code):
        return Format.ELAPSED
    if "y" in code or "d" in code:
        return Format.DATE
    if "h" in code:
        return Format.HOURS_MINUTES_SECONDS if "s" in code else Format.HOURS_MINUTES
    if "s" in code:
        return Format.MINUTES_SECONDS
    return Format.DATE if "m" in code else Format.NUMBER


def shown(number: float, kind: Format, counts_from_1904: bool) -> str:
    """Such as ``85%``, ``2024-02-01`` or ``08:00``. Digits that the format rounds away are kept."""
    if kind == Format.PERCENT:
        return f"{100 * number:.15g}%"
    if not 0 <= number < _LAST_DAY - 1462 * counts_from_1904 + 1 - 1e-8:
        return f"#### ({number:.15g}, formatted as a date or a time)"
    milliseconds = round(number * _SECONDS_IN_A_DAY * 1000)
    if kind == Format.DATE:
        # Spreadsheets count a 29 February 1900, which never was.
        start = (1904, 1, 1) if counts_from_1904 else (1899, 12, 30 + (number < 60))
        moment = datetime.datetime(*start) + datetime.timedelta(milliseconds=milliseconds)
        return str(moment).removesuffix(" 00:00:00")
    minutes, milliseconds = divmod(milliseconds, 60_000)
    hours, minutes = divmod(minutes, 60)
    seconds = f"{milliseconds / 1000:06.3f}".removesuffix(".000")
    if kind == Format.MINUTES_SECONDS and not hours:
        return f"{minutes:02}:{seconds}"
    if kind in (Format.HOURS_MINUTES, Format.HOURS_MINUTES_SECONDS):
        hours %= 24
    if kind == Format.HOURS_MINUTES and not milliseconds:
        return f"{hours:02}:{minutes:02}"
    return f"{hours:02}:{minutes:02}:{seconds}"
