"""The rows of an ``.xlsx`` workbook's sheet."""

import datetime
import io
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.parsers.expat import ExpatError
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from anytime_mpe.formats.allowance import TooLargeError
from anytime_mpe.formats.case_tables.cells import Typed
from anytime_mpe.formats.case_tables.delimited import Record, header_line
from anytime_mpe.formats.case_tables.number_formats import Format, formats_of_styles, shown
from anytime_mpe.formats.case_tables.sheet_survey import SheetSurvey
from anytime_mpe.formats.text.xmltree import Element, parse_xml
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_SHEET_CELLS, MAX_TITLE_LINES, MAX_WORKBOOK_BYTES

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_ZIP_MAGIC = b"PK\x03\x04"
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"  # also of an .xlsx with a password
_SAVE_AS = "Save the sheet as .xlsx without a password, or as CSV UTF-8."
_DAMAGE = BadZipFile, EOFError, ExpatError, KeyError, RuntimeError, ValueError, zlib.error
_STYLES = "xl/styles.xml"


class _Sheet(NamedTuple):
    values: "CalamineSheet"
    survey: SheetSurvey
    counts_from_1904: bool


def is_workbook(opening: bytes) -> bool:
    return opening.startswith((_ZIP_MAGIC, _XLS_MAGIC))


def sheet_records(
    content: bytes, sheet: str | None, is_column: Callable[[str], bool]
) -> tuple[Iterator[Record], int]:
    """The rows of the sheet so named, or of the one with a table; and the line of its header."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _unpacking(), ZipFile(io.BytesIO(content)) as archive:
        _check_size(archive, len(content))
        settings = _xml_part(archive, "xl/workbook.xml")
        parts = _sheet_parts(settings, _xml_part(archive, "xl/_rels/workbook.xml.rels"))
        book = CalamineWorkbook.from_filelike(_without_styles(archive))
        sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
        else:
            names = [one.name for one in sheets if one.name.casefold() == sheet.casefold()]
        if not names:
            wanted = "visible sheet" if sheet is None else f"sheet {sheet!r}"
            known = ", ".join(repr(one.name) for one in sheets)
            raise InputError(f"There is no {wanted}. The sheets are {known}.")
        styles, counts_from_1904 = _styles(archive), _is_set(settings, "workbookpr", "date1904")
        awaits_calculation = _awaits_calculation(settings)
        tables, headers, room = {}, {}, MAX_SHEET_CELLS
        for name in names:
            survey = SheetSurvey(name, styles, awaits_calculation, room)
            with archive.open(parts[name]) as xml:
                survey.read(xml)
            room -= survey.extent
            values = book.get_sheet_by_name(name, load_merged_cells=True)
            tables[name] = _Sheet(values, survey, counts_from_1904)
            headers[name] = _header(tables[name], is_column)
    name = _chosen(headers)
    if cell := tables[name].survey.uncomputed:
        raise InputError(
            f"The formula in {cell} has no value yet. "
            "Open the workbook in a spreadsheet, recalculate it, and save it."
        )
    return _records(tables[name], headers[name][0]), headers[name][0]


@contextmanager
def _unpacking() -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except InputError:
        raise
    except (CalamineError, *_DAMAGE):
        raise InputError(f"This is not an .xlsx workbook, or it is damaged. {_SAVE_AS}") from None


def _check_size(archive: ZipFile, size: int) -> None:
    if max(size, sum(part.file_size for part in archive.infolist())) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"The workbook is larger than the limit of {MAX_WORKBOOK_BYTES // 2**20} MiB, "
            "unpacked. Save the table as CSV UTF-8."
        )
    if archive.testzip():  # a part may be larger than it declares
        raise BadZipFile


def _xml_part(archive: ZipFile, name: str) -> Element:
    try:
        return parse_xml(np.frombuffer(archive.read(name), np.uint8))
    except TooLargeError:
        raise
    except InputError:  # its line would be taken for a row of the table
        raise BadZipFile from None


def _without_styles(archive: ZipFile) -> io.BytesIO:
    """With them, calamine turns numbers into dates, and fails on those that are out of range."""
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as copy:
        for name in dict.fromkeys(archive.namelist()):
            if name.lower() != _STYLES:
                with archive.open(name) as part, copy.open(name, "w") as target:
                    shutil.copyfileobj(part, target)
    content.seek(0)
    return content


def _styles(archive: ZipFile) -> dict[str, Format]:
    names = [name for name in archive.namelist() if name.lower() == _STYLES]
    return formats_of_styles(_xml_part(archive, names[0])) if names else {}


def _is_set(settings: Element, tag: str, flag: str, default: str = "0") -> bool:
    given = [found.attributes[flag] for found in settings.all(tag) if flag in found.attributes]
    return (given[0] if given else default) in ("1", "true")


def _awaits_calculation(settings: Element) -> bool:
    on_opening = _is_set(settings, "calcpr", "fullcalconload")
    return on_opening or not _is_set(settings, "calcpr", "calconsave", default="1")


def _sheet_parts(settings: Element, links: Element) -> dict[str, str]:
    """Where each sheet is in the archive."""
    targets = {link.attributes["id"]: link.attributes["target"] for link in links.children}
    return {
        sheet.attributes["name"]: "xl/" + re.sub("^/?xl/", "", targets[value])
        for sheet in settings.one("sheets").children
        for key, value in sheet.attributes.items()
        if key.endswith(":id") and value
    }


def _header(sheet: _Sheet, is_column: Callable[[str], bool]) -> tuple[int, int, int]:
    """The header's line, how many columns it names, and how many of its cells are filled."""
    rows = {
        record.line: cells
        for record in islice(_records(sheet, MAX_TITLE_LINES + 1), MAX_TITLE_LINES + 1)
        if (cells := set(filter(str.strip, record.cells)))
    }
    if not rows:
        return 1, 0, 0
    named = {line: sum(map(is_column, cells)) for line, cells in rows.items()}
    line = header_line(named)
    return line, named[line], len(rows[line])


def _chosen(headers: dict[str, tuple[int, int, int]]) -> str:
    """A sheet of notes may mention a variable, but its header is neither full nor near the best."""
    most = max(named for _, named, _ in headers.values())
    fit = [name for name, (_, named, filled) in headers.items() if 2 * named > min(most, filled)]
    if len(fit) > 1:
        raise InputError(
            f"Several sheets name variables: {', '.join(map(repr, fit))}. "
            "Choose one with --sheet or sheet=."
        )
    return fit[0] if fit else max(headers, key=lambda name: headers[name][2] > 0)


def _records(sheet: _Sheet, header: int) -> Iterator[Record]:
    """Below the header, a merged cell's value stands in each row and column that it covers."""
    starting: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for (top, left), (bottom, right) in sheet.values.merged_cell_ranges or ():
        if top >= header:
            starting[top].append((left, right, bottom))
    merged: dict[int, tuple[str, int]] = {}  # for a column: the value, and its last row
    for row, cells in enumerate(_rows(sheet)):
        for left, right, bottom in starting.pop(row, ()):
            if left < len(cells):  # an empty range may lie beside all that is filled
                columns = range(left, min(right + 1, len(cells)))
                merged |= dict.fromkeys(columns, (cells[left], bottom))
        merged = {at: cover for at, cover in merged.items() if cover[1] >= row}
        for at, (cell, _) in merged.items():
            cells[at] = cell
        yield Record(row + 1, row + 1, cells)


def _rows(sheet: _Sheet) -> Iterator[list[str]]:
    if sheet.values.start is None:
        return
    margin = [""] * sheet.values.start[1]
    rows: Iterator[list[Any]] = sheet.values.iter_rows(preserve_errors=True)
    for row, filled in enumerate(rows):
        values: list[Any] = margin + filled
        for column, formats in sheet.survey.formats.items():
            is_formatted = row < len(formats) and formats[row] and column < len(values)
            if is_formatted and type(values[column]) in (int, float):
                values[column] = shown(values[column], Format(formats[row]), sheet.counts_from_1904)
        yield [value if type(value) is str else _text(value) for value in values]


def _text(value: Any) -> str:
    if isinstance(value, bool):
        cell = Typed(str(value).upper())
        cell.value = value
    elif isinstance(value, int | float):
        # Spreadsheets show 15 digits, so a sum that looks like 75 is 75.
        cell = Typed(f"{value:.0f}" if 1e15 <= abs(value) < 1e21 else f"{value:.15g}")
        cell.value = float(cell)
    elif isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value)  # a few writers store these as text, not as numbers
    else:
        return value.value  # an error, such as #DIV/0!
    return cell
