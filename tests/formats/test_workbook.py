import datetime
from zipfile import ZipFile

import pytest

from anytime_mpe import InputError, Model, load_cases, load_evidence
from anytime_mpe.formats.case_tables import workbook
from anytime_mpe.formats.cases import read_cases

openpyxl = pytest.importorskip("openpyxl")

MODEL = Model.markov(
    {"alarm": ["yes", "no"], "code": ["2", "1.1", "1.10"], "heat": ["low", "high"]},
    [],
    intervals={"heat": [0, 75, 120]},
)
TABLE = [["alarm", "code", "heat"], [True, 2, 74.99999999999999], ["no", "1.10", "#N/A"]]
CASES = [{"alarm": "yes", "code": "2", "heat": "high"}, {"alarm": "no", "code": "1.10"}]


@pytest.fixture
def save(tmp_path):
    def save(change=lambda book: None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def test_the_table_is_found_among_titles_margins_and_notes(save):
    rows = [[], [None, "Cases"], *([None, *row] for row in TABLE)]
    path = save(Empty=[], Notes=[["alarm", "whether it rang"]], Data=rows)

    assert [(case.line, case.evidence) for case in read_cases(path, MODEL)] == [
        *zip([4, 5], CASES, strict=True)
    ]


def test_one_of_several_tables_must_be_chosen(save):
    path = save(May=TABLE, June=[["alarm"], ["no"]])

    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        load_cases(path, MODEL)
    with pytest.raises(InputError, match="no sheet 'July'"):
        load_cases(path, MODEL, sheet="July")
    assert load_cases(path, MODEL, sheet="june") == [{"alarm": "no"}]


def test_a_merged_cell_holds_for_each_of_its_rows(save):
    rows = [["alarm", "code"], ["no", 2], [None, "1.1"], [None, 2]]
    path = save(lambda book: book["Data"].merge_cells("A2:A3"), Data=rows)

    assert [case.get("alarm") for case in load_cases(path, MODEL)] == ["no", "no", None]


def test_ids_and_carried_cells_are_text(save):
    path = save(Data=[["id", "day", "code"], [7, datetime.date(2024, 2, 1), 2]])

    (case,) = read_cases(path, MODEL, carry=["day"])

    assert (case.id, case.carried) == ("7", {"day": "2024-02-01"})


@pytest.mark.parametrize(
    ("cell", "reason"),
    [("#DIV/0!", "no state '#DIV/0!'"), ("=1+1", "A2 has no value"), (1.1, "'1.1' or '1.10'")],
)
def test_a_cell_in_doubt_is_refused(save, cell, reason):
    with pytest.raises(InputError, match=reason):
        load_cases(save(Data=[["code", "alarm"], [cell, "no"]]), MODEL)


@pytest.mark.parametrize(
    "rows", [TABLE[:2], [[None, *pair] for pair in zip(*TABLE[:2], strict=True)]]
)
def test_a_sheet_may_hold_evidence(save, rows):
    assert load_evidence(save(Data=rows), MODEL) == CASES[0]


def test_a_workbook_past_a_limit_or_cut_short_is_refused(save, monkeypatch):
    path = save(lambda book: book["Data"].cell(1_000_000, 90, "stray"), Data=TABLE)
    with pytest.raises(InputError, match="span more than the limit"):
        load_cases(path, MODEL)

    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", path.stat().st_size)
    with pytest.raises(InputError, match="larger than the limit"):
        load_cases(path, MODEL)

    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        load_cases(path, MODEL)


def rewritten(path, change, part="xl/worksheets/sheet1.xml"):
    with ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    parts[part] = change(parts[part])
    with ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return path


def with_cell(save, cell, calculation, prefix=""):
    """A table whose one case is ``cell``, as XML."""
    header = '<row><c t="inlineStr"><is><t>heat</t></is></c></row>'
    sheet = f"<worksheet><sheetData>{header}<row>{cell}</row></sheetData></worksheet>"
    if prefix:
        sheet = sheet.replace("<", f"<{prefix}:").replace(f"<{prefix}:/", f"</{prefix}:")
        sheet = sheet.replace("worksheet>", f'worksheet xmlns:{prefix}="urn:sheet">', 1)
    path = rewritten(save(Data=[]), lambda _: sheet)
    return rewritten(
        path, lambda text: text.replace('fullCalcOnLoad="1"', calculation), "xl/workbook.xml"
    )


ON_OPENING = 'fullCalcOnLoad="1"'


@pytest.mark.parametrize("prefix", ["", "x"])
@pytest.mark.parametrize(
    ("cell", "calculation"),
    [
        ('<c r="A2"><f>40+45</f><v>0</v></c>', ON_OPENING),
        ('<c r="A2"><f>40+45</f><v>0</v></c>', 'calcMode="manual" calcOnSave="0"'),
        ('<c r="A2" t="str"><f>A1</f><v></v></c>', ON_OPENING),
        ('<c r="A2"><f t="array" ref="A2:A3">B2:B3</f><v>85</v></c>', ON_OPENING),
        ('<c r="A2"><f t="shared" si="0"/></c>', ""),
        ("<c s='0' r='A2'>\n <f>40+45</f>\n <v/>\n</c>", ""),
        ('<c t="str"><f>A1</f></c>', ""),
    ],
)
def test_an_uncomputed_formula_is_refused_however_it_is_written(save, cell, calculation, prefix):
    with pytest.raises(InputError, match=r"(A2|row 2, column 1) has no value yet"):
        load_cases(with_cell(save, cell, calculation, prefix), MODEL)


@pytest.mark.parametrize("prefix", ["", "x"])
@pytest.mark.parametrize(
    ("cell", "calculation", "evidence"),
    [
        ('<c r="A2"><f>45-45</f><v>0</v></c>', "", {"heat": "low"}),
        ('<c r="A2"><f>40+45</f><v>85</v></c>', ON_OPENING, {"heat": "high"}),
        ('<c r="A2"><v>0</v></c>', ON_OPENING, {"heat": "low"}),
        ('<c r="A2" t="str"><f>""</f><v></v></c>', "", {}),
        ('<c r="A2" t="e"><f>NA()</f><v>#N/A</v></c>', "", {}),
    ],
)
def test_a_computed_formula_gives_its_value(save, cell, calculation, evidence, prefix):
    assert load_cases(with_cell(save, cell, calculation, prefix), MODEL) == [evidence]


def formatted(save, value, code, states, edges=None, change=lambda book: None):
    """The one case of a table whose cell has this number format."""

    def set_format(book):
        book["Data"]["B2"].number_format = code
        change(book)

    model = Model.markov({"x": states}, [], intervals={"x": edges} if edges else None)
    (case,) = read_cases(save(set_format, Data=[[None, "x"], [None, value]]), model)
    return case


LEVELS = ["low", "high"]


@pytest.mark.parametrize(
    ("value", "code", "states", "edges", "state"),
    [
        (0.5, "0%", ["10%", "50%", "0.5"], None, "50%"),
        (0.07, "[Red]0.0 %", ["7.0 %", "9.0 %"], None, "7.0 %"),
        (0.85, "0%", ["0-70%", "70-100%"], None, "70-100%"),
        (0.125, "0.0%", ["12,5 %", "25 %"], None, "12,5 %"),
        (0.5, "0%", ["0", "0.5", "1"], None, "0.5"),
        (0.85, "0.00%", LEVELS, [0, 0.5, 1], "high"),
        (0.85, "0%", LEVELS, [20, 70, 100], "high"),
        (0.2, "0%", LEVELS, [0, 70, 100], "low"),
        (85, '0"%"', LEVELS, [0, 70, 100], "high"),
        (85, r'0.0\ "days";[Red]General', LEVELS, [0, 70, 100], "high"),
        (85, "0.00E+00", LEVELS, [0, 70, 100], "high"),
        (1 / 3, "hh:mm", ["08:00", "12:00"], None, "08:00"),
        (1 / 3, "h:mm:ss", ["8:00", "12:00"], None, "8:00"),
        (45_000 + 5 / 6, "h:mm AM/PM", ["8:00 AM", "8:00 PM"], None, "8:00 PM"),
        (8 / 1440, "mm:ss", ["00:08", "08:00"], None, "08:00"),
        (1.5, "[h]:mm", ["12:00", "36:00"], None, "36:00"),
        (45_323, "mm-dd-yy", ["2024-02-01", "45323"], None, "2024-02-01"),
        (True, "0%", ["yes", "no"], None, "yes"),
        ("low", "h:mm", LEVELS, None, "low"),
    ],
)
def test_a_formatted_cell_is_what_it_shows(save, value, code, states, edges, state):
    assert formatted(save, value, code, states, edges).evidence == {"x": state}


@pytest.mark.parametrize(
    ("value", "code", "reason"),
    [
        (0.85, "0%", "85% could be 85 or 0.85"),
        (1.5, "0%", "150% could be 150 or 1.5"),
        (1 / 3, "h:mm", "no state '08:00'"),
        (85, "d-mmm", "no state '1900-03-25'"),
        *(
            (number, code, "formatted as a date or a time")
            for number in (1e300, 3e6, -1)
            for code in ("h:mm", "[h]:mm:ss", "yyyy-mm-dd")
        ),
    ],
)
def test_a_formatted_number_is_never_taken_for_another(save, value, code, reason):
    assert reason in formatted(save, value, code, LEVELS, [0, 70, 100]).error.reason


def test_minutes_are_not_taken_for_hours(save):
    case = formatted(save, 8 / 1440, "mm:ss", ["00:08:00", "08:00:00"])

    assert "could be '08:00:00' or '00:08:00'" in case.error.reason


def test_dates_may_count_from_1904(save):
    def from_1904(book):
        book.epoch = datetime.datetime(1904, 1, 1)

    case = formatted(save, 1, "yyyy-mm-dd", ["1900-01-01", "1904-01-02"], change=from_1904)

    assert case.evidence == {"x": "1904-01-02"}


@pytest.mark.parametrize("merged", ["E2:F3", "D2:D9", "A8:F9"])
def test_an_empty_merged_range_beside_the_table_changes_nothing(save, merged):
    path = save(lambda book: book["Data"].merge_cells(merged), Data=TABLE)

    assert load_cases(path, MODEL) == CASES


def test_a_number_is_not_read_as_the_text_above_it(save):
    cases = list(read_cases(save(Data=[["code"], ["1.1"], [1.1]]), MODEL))

    assert cases[0].evidence == {"code": "1.1"}
    assert "'1.1' or '1.10'" in cases[1].error.reason


@pytest.mark.parametrize(
    "cell", ['<c r="A0"><v>1</v></c>', '<c r="2"><v>1</v></c>', "<c><v>1</c>", "<a>" * 200]
)
def test_a_damaged_sheet_is_refused(save, cell):
    with pytest.raises(InputError, match="damaged"):
        load_cases(with_cell(save, cell, ""), MODEL)
