import csv
import json

import pytest

import anytime_mpe as mpe
from anytime_mpe.report.cells import csv_cell

CASES = 'id,note,Lamp,Flow\n1,"two\n""lines"" é",lit,low\n2,,lid,\n3,=1+1,dark,\n'


@pytest.fixture
def cases(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text(CASES, "utf-8")
    return path


@pytest.fixture
def write(pump, engine, cases):
    def write(output, model=pump, **options):
        options = {"deadline": 60, "carry": ["note"], "engine": engine} | options
        return mpe.write_answers(model, cases, output, **options)

    return write


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        read = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
    return [{**row, "elapsed": None, "solver": None} for row in read]


def test_csv_and_json_lines_say_the_same(write, tmp_path):
    for name in ("out.csv", "out.jsonl"):
        write(tmp_path / name, top_k=2, posterior=True, show="Filter,Seal")

    table, lines = rows(tmp_path / "out.csv"), rows(tmp_path / "out.jsonl")
    assert [row["status"] for row in table] == ["optimal", "error", "optimal"]
    assert [row["reason"] or None for row in table] == [line["reason"] for line in lines]
    assert table[0]["note"] == lines[0]["carried"]["note"] == 'two\n"lines" é'
    assert lines[0]["assignment"] == {"Filter": "clogged", "Seal": "tight"}
    assert table[0]["Filter"] == "clogged" and "Motor" not in table[0]
    assert table[0]["differences_2"] == ""  # it differs in the temperature, which is not shown
    assert float(table[0]["log10_posterior"]) == pytest.approx(lines[0]["log10_posterior"])
    assert float(table[0]["log10_prob_2"]) == pytest.approx(
        lines[0]["alternatives"][0]["log10_prob"]
    )


def test_each_row_is_on_disk_before_the_next_case(write, tmp_path):
    output, counts = tmp_path / "out.csv", []

    write(output, on_written=lambda _: counts.append(len(rows(output))))

    assert counts == [1, 2, 3]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_run_cut_anywhere_resumes_to_the_same_answers(write, tmp_path, name):
    output = tmp_path / name
    statuses = write(output)
    whole, expected = output.read_bytes(), rows(output)
    breaks = [at + step for at, byte in enumerate(whole) if byte == 10 for step in (0, 1)]

    for cut in {*range(0, len(whole), 23), *breaks}:
        output.write_bytes(whole[:cut])
        assert write(output, resume=True) == statuses
        assert rows(output) == expected


def test_resuming_solves_only_the_new_cases(write, cases, tmp_path):
    output, solved = tmp_path / "out.csv", []
    write(output, resume=True)
    cases.write_text(CASES + "4,,lit,none\n", "utf-8")

    write(output, resume=True, on_written=solved.append)

    assert [rows.solved.block.ids for rows in solved] == [["4"]]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("change", ["finding", "fewer", "deadline", "show", "model", "file"])
def test_another_job_is_not_resumed(write, pump, cases, tmp_path, name, change):
    output = tmp_path / name
    write(output)
    options = {"deadline": {"deadline": 30}, "show": {"show": "Seal"}}.get(change, {})
    if change == "finding":
        cases.write_text(CASES.replace("dark", "lit"), "utf-8")
    elif change == "fewer":
        cases.write_text(CASES[: CASES.index("3,")], "utf-8")
    elif change == "model":
        mpe.save(pump, other := tmp_path / "other.bif")
        other.write_text(other.read_text().replace("0.98, 0.02", "0.5, 0.5"))
        options = {"model": mpe.load(other)}
    elif change == "file":
        output.write_text("my only copy")
    before = output.read_bytes()

    with pytest.raises(mpe.InputError, match="another file"):
        write(output, resume=True, **options)
    assert output.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exists"),
        ({"overwrite": True, "solvers": ["taboo"]}, "no solver"),
        ({"overwrite": True, "carry": []}, "'note' names no variable"),
    ],
)
def test_a_refused_job_leaves_the_output_alone(write, tmp_path, options, message):
    output = tmp_path / "out.csv"
    output.write_text("precious")

    with pytest.raises(mpe.InputError, match=message):
        write(output, **options)
    assert output.read_text() == "precious"


def test_the_cases_are_never_the_output(write, cases):
    with pytest.raises(mpe.InputError, match="file of cases"):
        write(cases, overwrite=True)


def test_two_runs_cannot_share_an_output(write, tmp_path):
    pytest.importorskip("fcntl")
    output = tmp_path / "out.csv"

    with pytest.raises(mpe.InputError, match="Another run"):
        write(output, on_written=lambda _: write(output, resume=True))


def test_names_neither_collide_nor_run_as_formulas(write, cases, tmp_path):
    states = {"status": ["=A1", "-1"], "@x": ["+", "-"]}
    model = mpe.Model.bayesian(states, dict.fromkeys(states, ([], [0.9, 0.1])))
    cases.write_text("id,note,status\n=2,@me,\n-3,,-1\n")

    write(tmp_path / "out.csv", model)

    wanted = ("id", "note", "mpe_status", "status", "'@x")
    assert [[row[name] for name in wanted] for row in rows(tmp_path / "out.csv")] == [
        ["'=2", "'@me", "optimal", "'=A1", "'+"],
        ["-3", "", "optimal", "-1", "'+"],
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("-1.5e-3", "-1.5e-3"),
        ("a-b=c", "a-b=c"),
        ("-1+2", "'-1+2"),
        (" =1", "' =1"),
        ("\tx", "'\tx"),
        ("a;=1", "a;'=1"),
    ],
)
def test_only_what_could_run_is_marked_as_text(text, cell):
    assert next(csv.reader([csv_cell(text)])) == [cell]


def test_an_overwritten_output_is_whole_until_the_run_ends(write, tmp_path):
    output, seen = tmp_path / "out.csv", []
    output.write_text("precious")

    write(output, overwrite=True, on_written=lambda _: seen.append(output.read_text()))

    assert (seen, len(rows(output))) == (["precious"] * 3, 3)


def test_an_interrupted_overwrite_can_be_resumed(write, tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("old")

    def interrupt(answer):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(output, overwrite=True, on_written=interrupt)

    assert len(rows(output)) == 1
    assert write(output, resume=True).total() == len(rows(output)) == 3
