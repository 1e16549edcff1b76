import gzip
import lzma

import pytest

from anytime_mpe import InputError, Model, load_cases
from anytime_mpe.formats.cases import read_cases

MODEL = Model.markov(
    {"smell": ["None", "NA", "brûlé"], "speed": ["2", "0"], "dose": ["0.5", "-1"]}, []
)
CLEAN = "smell,speed,dose\nNone,2,0.5\n,,\nbrûlé,,-1\nNA,0,\n"
CASES = [
    {"smell": "None", "speed": "2", "dose": "0.5"},
    {},
    {"smell": "brûlé", "dose": "-1"},
    {"smell": "NA", "speed": "0"},
]
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank-lines": "\n" + CLEAN.replace("\n", "\n \n\n"),
    "padding-rows": CLEAN + ",,\n,,\n",
    "title": 'Cases; by "speed", 2024\nspeed,,\n,,\n' + CLEAN,
    "excel-hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces-and-case": CLEAN.upper().replace(",", " , "),
    "quoted": "\n".join('"' + row.replace(",", '", "') + '"' for row in CLEAN.splitlines()),
    "empty-column": CLEAN.replace("\n", ",\n"),
    "short-row": CLEAN.replace("NA,0,", "NA,0"),
    "floats": CLEAN.replace(",2,", ",2.0,").replace("-1", "'-1"),
    "from-r": '"",smell,speed,dose\n1,None,2,.5\n2,,NA,NA\n3,brûlé,NA,-1\n4,NA,0,NA\n',
    "no-final-line-ending": CLEAN.rstrip(),
    "xz": lzma.compress(CLEAN.encode()),
    "spaces": "smell speed dose\nNone 2 0.5\n* * *\nbrûlé * -1\nNA 0 *",
    "lined-up": "By speed\n smell  speed\tdose \nNone\t\t2 0.5\n\n* * *\nbrûlé\t\t-1\nNA 0  ?\n",
    "title-of-names": "smell speed dose\t\n".replace(" ", " and ") + CLEAN,
    "r-write-table": '"smell" "speed" "dose"\n"1" "None" 2 0.5\n"2" "" NA NA\n'
    '"3" "brûlé" NA -1\n"4" "NA" 0 NA\n',
    "netica": "// ~->[CASE-1]->~\n// smell, speed, dose\nIDnum\tNumCases\t\tsmell\tspeed\tdose\n"
    "1 4 #0 #0 0.5 // first\n/* 9 1 NA 0 *\n*/ 2 1 * * *\n3 1 #2 /* 2 */ * -1\n4 1 NA #1 *\n",
    "joined": CLEAN.replace("brûlé", "smell,speed,dose\nbrûlé"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_table_reads_the_same_however_it_is_saved(write, name):
    assert load_cases(write("cases.csv", VARIANTS[name]), MODEL) == CASES


def test_a_last_case_may_have_no_findings(write):
    assert load_cases(write("a.csv", CLEAN + ",,\n"), MODEL) == [*CASES, {}]
    assert load_cases(write("a.csv", 'speed\n2\n""\n""\n'), MODEL) == [{"speed": "2"}, {}, {}]


def test_the_id_and_carried_cells_come_through(write):
    path = write("a.csv", 'Title\nCase ID,note,speed\n007,"two\nlines",2\n,,\n008,=1+1,\n')

    table = read_cases(path, MODEL, carry=["Note"])

    assert (table.id_column, table.carried, table.variables) == ("Case ID", ("note",), ("speed",))
    assert [(case.line, case.id, case.carried, case.evidence) for case in table] == [
        (3, "007", {"note": "two\nlines"}, {"speed": "2"}),
        (6, "008", {"note": "=1+1"}, {}),
    ]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b"b,3,", "no state '3'"),
        (b"b,2,,x", "no header"),
        (b'b,"2,', "quote"),
        (b"b\xe9,2,", "UTF-8"),
        (b"Exported today", "like a note"),
    ],
)
def test_a_bad_row_has_its_own_error_and_the_others_go_on(write, row, reason):
    path = write("a.csv", b"patient,speed,dose\na,2,\n" + row + b"\nc,0,\n")

    first, bad, last = read_cases(path, MODEL, id_column="patient")

    assert (first.evidence, bad.evidence, last.evidence) == ({"speed": "2"}, None, {"speed": "0"})
    assert (bad.error.path, bad.error.line, last.line) == (path, 3, 4)
    assert reason in bad.error.reason
    with pytest.raises(InputError, match=reason):
        load_cases(path, MODEL, id_column="patient")


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        ("smell,sped\n", {}, "'sped' names no variable. Did you mean 'speed'"),
        ("speed,Speed\n", {}, "two columns for 'speed'"),
        ("speed\n", {"carry": ["note"]}, "No column matches 'note'"),
        ("speed\n", {"carry": ["*"]}, "none holds findings"),
        ("speed\n", {"encoding": "ansi-ish"}, "is unknown"),
        ("speed\n", {"encoding": "hex"}, "is unknown"),
        ("speed\n", {"sheet": "Cases"}, "not a workbook"),
        ("id\n1\n", {}, "No column names a variable"),
        ("None,2\n", {}, "no header.*first row has 'None', '2'"),
        ("None,2\n", {"carry": ["note"]}, "no header"),
        ("sped\n", {}, "no header.*Did you mean 'speed'"),
        ("\n", {}, "empty"),
        (b"PK\x03\x04", {}, "CSV UTF-8"),
    ],
)
def test_a_bad_header_is_refused_before_any_row(write, content, options, reason):
    with pytest.raises(InputError, match=reason):
        read_cases(write("a.csv", content), MODEL, **options)


def test_a_row_of_numbers_is_not_taken_for_the_header(write):
    numbered = Model([3, 3, 3], [0], [], [])

    with pytest.raises(InputError, match="line 1: The column '7'"):
        load_cases(write("a.csv", "0,1,7\n0,1,2\n"), numbered)


def test_a_cell_may_hold_several_states_or_likelihoods(write):
    cases = load_cases(write("a.csv", "smell,speed\nNA|None,0:0.2|2:0.8\n"), MODEL)

    assert cases == [{"smell": ["None", "NA"], "speed": {"2": 0.8, "0": 0.2}}]


@pytest.mark.parametrize("carry", [["smell", "note 1"], ["SMELL,note*"], ["*l", "*[0-9]"]])
def test_the_id_and_carried_columns_are_never_findings(write, carry):
    path = write("a.csv", "dose,smell,speed,note 1\n-1,NA,2,x\n")

    (case,) = read_cases(path, MODEL, id_column="dose", carry=carry)

    assert (case.id, case.carried) == ("-1", {"smell": "NA", "note 1": "x"})
    assert case.evidence == {"speed": "2"}


@pytest.mark.parametrize("last", ["None", "None,", "None,2", ",", '"None"'])
def test_a_short_last_row_without_a_line_ending_is_cut_off(write, last):
    *whole, cut = read_cases(write("a.csv", CLEAN + last), MODEL)

    assert [case.evidence for case in whole] == CASES
    assert (cut.error.line, "cut off" in cut.error.reason) == (6, True)


def test_an_empty_last_column_is_not_missed(write):
    assert load_cases(write("a.csv", "speed,dose,,\n2,-1"), MODEL) == [{"speed": "2", "dose": "-1"}]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.txt", "speed dose\n2\n", "header has 2 cells, and this row 1"),
        ("a.txt", "speed dose\n2 -1 0\n", "this row 3"),
        ("a.cas", "speed dose\n#2 *\n", "the last is #1"),
        ("a.cas", "speed dose\n/* 2 *\n", "never closed"),
        ("a.csv", "speed,dose\n#1,\n", "no state '#1'"),
    ],
)
def test_a_row_in_doubt_is_refused(write, name, text, reason):
    with pytest.raises(InputError, match=f"line 2: .*{reason}"):
        load_cases(write(name, text), MODEL)


def test_an_encoding_can_be_named(write):
    with pytest.raises(InputError, match="--encoding"):
        load_cases(path := write("a.csv", CLEAN.encode("cp1252")), MODEL)

    assert load_cases(path, MODEL, encoding="cp1252") == CASES
    assert load_cases(write("a.csv", "\ufeff" + CLEAN), MODEL, encoding="UTF8") == CASES


def test_a_cell_may_hold_a_measured_value(write):
    model = Model.markov({"heat": ["low", "high"]}, [], intervals={"heat": [0, 40, 2000]})
    path = write("a.csv", "id;heat\na;63.2\nb;0,125\nc;4e1\nd;NaN\ne;1,500\nf;-3\n")

    *good, two_readings, outside = read_cases(path, model)

    assert [case.evidence.get("heat") for case in good] == ["high", "low", "high", None]
    assert "1.500 or 1500" in two_readings.error.reason
    assert "outside" in outside.error.reason


@pytest.mark.parametrize(
    ("delimiter", "cell", "state"),
    [
        *[(";", cell, "high") for cell in ("1,250.5", "1.250,5", "1\xa0250", "63,125", "63.125")],
        (";", "\u22123", "low"),
        (";", "1.2500", "low"),
        ("\t", "1.250", "low"),
        (";", "1.250", None),
        ("\t", "63,125", None),
    ],
)
def test_a_number_is_read_only_where_it_has_one_meaning(write, delimiter, cell, state):
    model = Model.markov({"heat": ["low", "high"]}, [], intervals={"heat": [-9, 40, 2000]})

    (case,) = read_cases(write("a.csv", f"id{delimiter}heat\na{delimiter}{cell}\n"), model)

    assert case.evidence == {"heat": state} if state else "could be" in case.error.reason
