import csv
import gzip
import io
import json
import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anytime_mpe as mpe
from anytime_mpe.batch import files
from anytime_mpe.batch.answers import answer_cases
from anytime_mpe.batch.blocks import SolvedRows
from anytime_mpe.formats.case_tables.delimited import records
from anytime_mpe.formats.cases import Case, read_cases
from anytime_mpe.inference.exact import pruned
from tests.inference.test_pruned import banded
from tests.noisy_models import compact_if
from tests.reference import random_model, summed_table

ODD = ["?", "lid", "0|1", " 1", '"0"', "1,1", '"a\nb"']


def sample(model, path, rows, seed=0, odd=0.01):
    rng, lines = np.random.default_rng(seed), [f"id,note,{','.join(model.variables[::-1])}"]
    for row in range(rows):
        cells = [
            rng.choice(ODD) if rng.random() < odd else rng.choice([*model.states(name), *[""] * 5])
            for name in model.variables[::-1]
        ]
        lines.append(",".join([f"r{row}", rng.choice(["", "=1", "é'", '"x,y"']), *cells]))
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def written(model, cases, format="csv", **options):
    """The rows without their times, and how many of them came from blocks."""
    output, parts = io.BytesIO(), []
    options = {"carry": ["note"], "on_written": parts.append} | options
    mpe.write_answers(model, cases, output, 60, format=format, **options)
    text = io.StringIO(output.getvalue().decode(), newline="")
    rows = csv.DictReader(text) if format == "csv" else map(json.loads, text)
    in_blocks = sum(own.stop - own.start for own in parts if isinstance(own, SolvedRows))
    return [list((row | {"elapsed": 0, "solver": 0}).items()) for row in rows], in_blocks


def case_by_case(monkeypatch):
    """With the reader of single rows too."""
    monkeypatch.setattr(
        files, "answer_table", lambda q, read, engine, *_: answer_cases(q, read.__self__, engine, 1)
    )


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "options",
    [{}, {"show": "3,1", "posterior": True}, {"over": "4,0"}, {"of": "5,2"}, {"of": []}],
    ids=str,
)
@pytest.mark.parametrize("seed", range(3))
def test_blocks_and_single_cases_write_the_same_rows(
    engine, tmp_path, monkeypatch, seed, options, format
):
    model = random_model(seed, zeros=0.05 * seed, ties=False)
    cases = sample(model, tmp_path / "cases.csv", 110, seed)

    rows, in_blocks = written(model, cases, format, engine=engine, **options)
    case_by_case(monkeypatch)

    assert (rows, 0) == written(model, cases, format, engine=engine, **options)
    assert 0 < in_blocks < len(rows) == 110


@pytest.mark.parametrize(
    "options",
    [
        {"faults": "0,3,4"},
        {"faults": "1", "top_k": 1, "observable": "*"},
        {"faults": "2,5", "top_k": 12, "costs": {"0": 3, "1": 0.5, "4": 9}},
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", range(4))
def test_blocks_and_single_cases_diagnose_alike(engine, tmp_path, monkeypatch, seed, options):
    model = random_model(seed, zeros=0.05 * seed, ties=seed == 3)
    cases = sample(model, tmp_path / "cases.csv", 50, seed)

    rows, in_blocks = written(model, cases, engine=engine, **options)
    case_by_case(monkeypatch)

    assert (rows, 0) == written(model, cases, engine=engine, **options)
    assert in_blocks or seed == 3


def test_a_frame_of_diagnoses_has_missing_values_for_missing_ranks(pump, engine):
    frame = pd.DataFrame({"Lamp": ["dark", "lit"] * 20})

    table = mpe.solve_table(pump, frame, faults="Power", observable="Lamp", top_k=3, engine=engine)

    assert table["diagnosis"][:2].tolist() == ["Power=off", "no fault"]
    assert table["probability_2"][:2].isna().tolist() == [False, True]
    assert table["next_test"].isna().all() and table["information"].isna().all()


def test_blocks_match_enumeration(pump, engine, tmp_path):
    cases = sample(pump, tmp_path / "cases.csv", 60, odd=0)

    rows, _ = written(pump, cases, engine=engine)

    for row, case in zip(map(dict, rows), read_cases(cases, pump, carry=["note"]), strict=True):
        best = summed_table(pump, case.evidence, *pump.variables).max()
        assert (10 ** float(row["log10_prob"] or "-inf")) == pytest.approx(best)


def test_a_compact_model_has_its_chains_summed_out(engine, tmp_path, monkeypatch):
    states = dict.fromkeys(["A", "B", "C", "Cough"], ("no", "yes"))
    tables = {name: ([], [0.9 - at / 9, 0.1 + at / 9]) for at, name in enumerate("ABC")}
    tables["Cough"] = mpe.NoisyOr({"A": 0.5, "B": 0.7, "C": 0.2}, present="yes")
    with compact_if(True):
        model = mpe.Model.bayesian(states, tables)
    cases = sample(model, tmp_path / "cases.csv", 40, odd=0)

    rows, in_blocks = written(model, cases, engine=engine)
    case_by_case(monkeypatch)

    assert in_blocks and rows == written(model, cases, engine=engine)[0]


def test_a_pruned_tree_answers_blocks_and_leaves_wide_cases_to_the_solvers(
    engine, tmp_path, monkeypatch
):
    monkeypatch.setattr(pruned, "MOST_TERMS", 300_000)
    model = banded(0, variables=30, reach=9, zeros=0.0, sizes=(6, 7))
    cases = sample(model, tmp_path / "cases.csv", 12, odd=0)
    with cases.open("a") as file:
        file.write("nothing seen," + "," * 30 + "\n")

    rows, in_blocks = written(model, cases, engine=engine, show="3,1")
    case_by_case(monkeypatch)
    expected, _ = written(model, cases, engine=engine, show="3,1", solvers=["clique-tree"])

    assert in_blocks == 12 and len(rows) == 13
    for row, other in zip(map(dict, rows), map(dict, expected), strict=True):
        assert (row["status"], row["3"], row["1"]) == ("optimal", other["3"], other["1"])
        assert float(row["log10_prob"]) == pytest.approx(float(other["log10_prob"]))


def test_a_case_too_extreme_for_a_circuit_goes_to_the_solvers(engine, tmp_path):
    states = dict.fromkeys("ABCD", ("no", "yes"))
    tables = dict.fromkeys("BCD", (["A"], [[1, 1e-140], [0.5, 0.5]])) | {"A": ([], [0.5, 0.5])}
    (cases := tmp_path / "cases.csv").write_text("note,A,B,C,D\n,no,yes,yes,yes\n")

    (row,), _ = written(mpe.Model.bayesian(states, tables), cases, engine=engine)

    assert float(dict(row)["log10_prob"]) == pytest.approx(np.log10(0.5) - 420)


@pytest.mark.parametrize("options", [{"solvers": ["greedy"]}, {"top_k": 2}, {"memory_limit": 2000}])
def test_what_a_circuit_cannot_honour_goes_case_by_case(pump, engine, tmp_path, options):
    cases = sample(pump, tmp_path / "cases.csv", 2, odd=0)
    parts = []

    mpe.write_answers(
        pump, cases, io.BytesIO(), 0.05, carry="note", engine=engine, on_written=parts.append,
        **options,
    )  # fmt: skip

    assert [part.case.id for part in parts] == ["r0", "r1"]


CELLS = [
    "",
    " ",
    "lit",
    " low",
    '"dark"',
    '""',
    '"a,b"',
    '"a""b"',
    ' "lit"',
    'a"b',
    '"',
    "lit|dark",
]
LINES = st.tuples(
    st.lists(st.sampled_from([*CELLS, "é", "\udce9", "id", "\0", "NA"]), max_size=6).map(",".join),
    st.sampled_from(["\n", "\r\n", "\r", ""]),
).map("".join)


@settings(max_examples=300, deadline=None)
@given(
    st.sampled_from(["id,Lamp,Flow", "Lamp", "Lamp,,Flow,note", "Flow,Lamp"]),
    st.lists(LINES, max_size=6),
    st.sampled_from(",;\t"),
    st.integers(1, 4),
)
def test_blocks_read_as_single_rows_do(pump, tmp_path_factory, header, lines, mark, rows):
    path = tmp_path_factory.getbasetemp() / "rows.csv"
    text = "".join([header, "\n", *lines]).replace(",", mark)
    path.write_bytes(text.encode(errors="surrogateescape"))
    try:
        single, blocks = (read_cases(path, pump, carry=["note"] * ("note" in header)) for _ in "ab")
    except mpe.InputError:
        return

    def plain(case):
        return repr((case.line, case.id, case.carried, case.evidence, str(case.error)))

    in_blocks = [case for block in iter(lambda: blocks.read_block(rows), None) for case in block]
    assert list(map(plain, in_blocks)) == list(map(plain, single))


@given(st.text('a ,"', max_size=10))
def test_a_line_is_split_as_the_csv_module_does(text):
    lines = [f"{text}\n", 'b"\n', 'c"\n', 'd"\n']
    record = next(records(iter(lines), ","))

    assert record.cells == next(csv.reader(lines, skipinitialspace=True))


@pytest.mark.parametrize("options", [{}, {"top_k": 2}])
def test_the_rows_before_a_damaged_part_are_answered(pump, engine, tmp_path, options):
    cases, output = tmp_path / "cases.csv.gz", tmp_path / "out.csv"
    cases.write_bytes(gzip.compress(b"note,Lamp\n" + (b"x" * 9000 + b",lit\n") * 150)[:-9])
    readable = []
    with pytest.raises(mpe.InputError, match="cut short"):
        readable.extend(read_cases(cases, pump, carry=["note"]))

    with pytest.raises(mpe.InputError, match="cut short"):
        mpe.write_answers(pump, cases, output, 60, carry="note", engine=engine, **options)

    assert output.read_text().count("optimal") == len(readable) > 0


def test_an_interrupt_stops_the_threads_and_the_run_resumes(pump, engine, tmp_path):
    cases, output = sample(pump, tmp_path / "cases.csv", 400), tmp_path / "out.csv"
    job, calls = {"carry": "note", "engine": engine}, iter(range(20))
    with pytest.raises(KeyboardInterrupt):

        def interrupt(_):
            if next(calls, None) is None:
                raise KeyboardInterrupt

        mpe.write_answers(pump, cases, output, on_written=interrupt, **job)

    assert "anytime-mpe-blocks" not in [thread.name for thread in threading.enumerate()]
    assert mpe.write_answers(pump, cases, output, resume=True, **job).total() == 400


@pytest.mark.parametrize("elapsed", [0.0, 0.01])
def test_only_quickly_proved_cases_share_the_workers(engine, monkeypatch, elapsed):
    running, asked = set(), []

    def submit(_, number):
        running.add(number)
        asked.append((number, len(running)))
        status = mpe.Status.FEASIBLE if number in (6, 12) else mpe.Status.OPTIMAL
        result = SimpleNamespace(status=status, elapsed=elapsed, repeatable=False)
        end = lambda: running.discard(number) or result  # noqa: E731
        return SimpleNamespace(result=end, cancel=end)

    monkeypatch.setattr(engine, "ask", submit)
    is_complete = lambda result: result.status is mpe.Status.OPTIMAL  # noqa: E731
    question = SimpleNamespace(options=SimpleNamespace(deadline=1.0), is_complete=is_complete)
    cases = [Case(number, None, {}, number, None) for number in range(14)]

    answers = list(answer_cases(question, cases, engine, None))

    assert [answer.case for answer in answers] == cases
    times = Counter(number for number, _ in asked)
    assert (times[6], times[12], running) == (2, 1, set())
    if not elapsed:  # otherwise threads submit them, in any order
        assert [company for number, company in asked if number == 6] == [3, 1]
