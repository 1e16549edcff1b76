"""Comparisons from Python. Their runs stay in this process; test_job_processes.py has the rest."""

import csv
import json
import shutil
import sys
from importlib import import_module
from pathlib import Path

import msgspec
import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.actors.job_runner import JobRunner
from anytime_mpe.comparison import running, runs, settings
from anytime_mpe.jobs import digests
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.policies.training.configuration import Configuration
from anytime_mpe.policies.training.journal import Journal
from anytime_mpe.policies.training.pipeline import train
from anytime_mpe.policies.training.runs import Job
from anytime_mpe.policies.training.sources import in_folder
from tests.actors.fakes import PATIENCE, Script, coins, heads, registered
from tests.reference import brute_force, model_of, random_problem

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """The record of each run that is started."""
    started = []

    def run_once(chosen, settings, item):
        started.append(item.own.record)
        return runs.run_once(chosen, settings, item)

    monkeypatch.setattr(running, "JobRunner", lambda *_, cores: JobRunner(1))
    monkeypatch.setattr(running, "run_once", run_once)
    monkeypatch.setattr(runs, "_exit_if_a_solver_hangs", lambda: None)
    return started


@pytest.fixture
def models(tmp_path):
    (folder := tmp_path / "models").mkdir()
    mpe.save(coins(), folder / "coins.uai")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_proved_scores_are_the_true_optima(tmp_path):
    expected = {}
    for seed in range(6):
        problem = random_problem(seed)
        path = tmp_path / f"{seed}.uai"
        mpe.save(model_of(problem), path)
        model = mpe.load(path)
        whole = type(problem)(type(problem.packed)(model), resolve_evidence(model, {}))
        expected[path.name] = brute_force(whole)

    compared = mpe.compare(tmp_path, ["default", "clique-tree"], PATIENCE)

    assert len(compared.rows) == 12
    for row in compared.rows:
        score = -np.inf if row["score"] is None else row["score"]
        assert (row["proved"], row["loss"]) == (True, 0)
        assert score == pytest.approx(expected[row["instance"]])


def test_a_worse_entrant_has_its_loss_and_the_lower_rank(models, out):
    with registered("poor", Script(heads(0), ends=True)):
        compared = mpe.compare(
            models, {"mine": "poor", "plan": "default"}, PATIENCE, [7], output=out
        )

    poor, best = read_csv(out / "runs.csv")
    assert (poor["entrant"], poor["seed"], poor["time_to_best"]) == ("mine", "7", "")
    assert float(poor["loss"]) == pytest.approx(np.log10(2.2 * 2.3 * 2.4 * 2.5))
    assert (best["loss"], best["status"], best["model_digest"]) == ("0", "optimal", coins().digest)
    assert [(row["entrant"], row["mean_rank"]) for row in compared.summary] == [
        ("plan", 1), ("mine", 2), ("virtual best", None),
    ]  # fmt: skip
    assert read_csv(out / "traces.csv")[-1]["log10_prob"] == best["score"]


def test_work_gives_the_same_rows_each_time(tmp_path):
    shutil.copy(EXAMPLES / "plant.bif.gz", tmp_path)
    names = ("entrant", "seed", "work_limit", "score", "work", "work_to_best", "repeatable")

    def rows():
        compared = mpe.compare(tmp_path, "tabu", seeds=2, work=[1e7, 2e7])
        return [[row[name] for name in names] for row in compared.rows]

    first = rows()
    assert first == rows()
    assert [(row[2], row[-1]) for row in first] == [(1e7, True)] * 2 + [(2e7, True)] * 2


def test_a_run_limited_by_work_is_made_again_if_it_was_cut_short(models, out, started, monkeypatch):
    def is_repeatable():
        return mpe.compare(models, work=1e7, output=out).rows[0]["repeatable"]

    with monkeypatch.context() as patch:
        patch.setattr(running, "run_once", lambda *given: given[-1].own.record.with_fields(**cut))
        cut = {"status": "unknown", "timed_out": True}
        assert not is_repeatable()

    assert is_repeatable() and is_repeatable() and len(started) == 1


def test_an_interrupted_comparison_reports_and_resumes_after_half_a_line(models, out, started):
    def interrupt(stage, done, total):
        if (stage, done) == ("Runs", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mpe.compare(models, "default", PATIENCE, 5, output=out, progress=interrupt)
    before, journal = read_csv(out / "runs.csv"), out / "journal.jsonl"
    assert "Only 3 of 5 runs" in (out / "report.html").read_text("utf-8")
    journal.write_bytes(journal.read_bytes()[:-20])
    started.clear()

    for _ in range(2):
        mpe.compare(models, "default", PATIENCE, 5, output=out)

    assert [record.seed for record in started] == [2, 3, 4]
    assert read_csv(out / "runs.csv")[:2] == before[:2]


@pytest.mark.parametrize("change", ["model", "evidence", "portfolio", "memory", "code", "solver"])
def test_a_run_is_not_reused_after_a_change(models, out, started, monkeypatch, caplog, change):
    portfolio, given = out.with_name("mine.yaml"), {"output": out}
    portfolio.write_text("solvers: [clique-tree, tabu]")

    def count(answer=1):
        started.clear()
        with registered("own", Script(heads(answer), ends=True)):
            mpe.compare(models, [portfolio, "own"], PATIENCE, **given)
        return len(started)

    assert count() == 2
    portfolio.write_text("# Only a comment is new.\nsolvers: [clique-tree, tabu]")
    assert count() == 0
    before = (out / "runs.csv").read_bytes()
    if change == "model":
        flat = mpe.Model.markov(dict.fromkeys(coins().variables, ("0", "1")), [])
        mpe.save(flat, models / "coins.uai", overwrite=True)
    elif change == "evidence":
        (models / "coins.uai.evid").write_text("1 0 0")
    elif change == "portfolio":
        portfolio.write_text("solvers: [clique-tree, {solver: tabu, share: 2}]")
    elif change == "memory":
        given["memory_limit"] = "100MB"
    elif change == "code":
        monkeypatch.setattr(digests, "package_digest", lambda: "another")

    assert count(2 if change == "solver" else 1) == (1 if change in ("portfolio", "solver") else 2)
    assert (out / "earlier-1" / "runs.csv").read_bytes() == before
    assert "earlier-1" in caplog.text
    assert count(2 if change == "solver" else 1) == 0 and not (out / "earlier-2").exists()


@pytest.mark.parametrize(
    "line",
    ["from .tuned import N", "from mine import tuned", "import mine.tuned", "import middle"],
)
def test_a_solvers_digest_follows_the_users_modules_that_it_imports(tmp_path, monkeypatch, line):
    (tmp_path / "mine").mkdir()
    (tmp_path / "middle.py").write_text("import numpy\nfrom mine.tuned import N")
    (tmp_path / "mine" / "solver.py").write_text(f"class Mine:\n def search(self, _):\n  {line}")
    monkeypatch.syspath_prepend(tmp_path)
    solver = import_module("mine.solver").Mine()

    def digest_after(file, text):
        (tmp_path / "mine" / file).write_text(text)
        return digests.solver_digest("mine", solver)

    try:
        first = digest_after("tuned.py", "N = 1")
        assert first == digest_after("unused.py", "N = 2") != digest_after("tuned.py", "N = 2")
    finally:
        del sys.modules["mine"], sys.modules["mine.solver"]


def test_a_solver_without_a_file_has_no_digest_twice():
    solver = type("Mine", (), {"__module__": "a notebook"})()

    assert digests.solver_digest("mine", solver) != digests.solver_digest("mine", solver)


def test_a_model_that_changes_on_the_way_gives_errors_that_a_resume_mends(models, out):
    def change(stage, done, total):
        if (stage, done) == ("Runs", 0):
            mpe.save(coins(7), models / "coins.uai", overwrite=True)

    (row,) = mpe.compare(models, output=out, progress=change).rows
    mpe.save(coins(), models / "coins.uai", overwrite=True)

    assert "changed during" in row["error"]
    assert mpe.compare(models, deadlines=1.0, output=out).rows[0]["error"] is None


def test_a_second_comparison_on_the_same_output_is_refused(models, out):
    def second(stage, done, total):
        with pytest.raises(mpe.InputError, match="Another run is writing"):
            mpe.compare(models, output=out)

    mpe.compare(models, deadlines=PATIENCE, output=out, progress=second)

    assert len(read_csv(out / "runs.csv")) == 1


def test_a_journal_of_a_later_version_and_other_peoples_files_are_left_alone(models, out):
    out.mkdir()
    (out / "runs.csv").write_text("mine")
    with pytest.raises(mpe.InputError, match="would be replaced"):
        mpe.compare(models, output=out)
    (out / "journal.jsonl").write_text(json.dumps({"version": 2, "key": "k", "record": {}}))
    with pytest.raises(mpe.InputError, match="line 1: A later anytime-mpe"):
        mpe.compare(models, output=out)

    assert (out / "runs.csv").read_text() == "mine"


def test_a_bad_file_or_case_costs_only_its_own_rows(models, out):
    (models / "cut.uai").write_text("MARKOV\n2\n2")
    (models / "gone.bif").symlink_to("nowhere")
    shutil.copy(models / "coins.uai", models / "wrong.uai")
    (models / "wrong.uai.evid").write_text("1 99 0")
    shutil.copy(models / "coins.uai", models / "table.uai")
    (models / "table.cases.csv").write_text("id,0,1\na,0,\nb,what,\nc,1,1\n")

    compared = mpe.compare(models, ["default", "clique-tree"], PATIENCE, output=out)

    assert {row["instance"]: row["status"] for row in compared.rows} == {
        "coins.uai": "optimal",
        **dict.fromkeys(["cut.uai", "gone.bif", "wrong.uai", "table.uai b"], "error"),
        "table.uai a": "optimal",
        "table.uai c": "impossible",
    }
    assert [(row["runs"], row["best"]) for row in compared.summary] == [(3, 3)] * 3
    assert "table.cases.csv, line 3" in (out / "report.html").read_text("utf-8")


def test_names_stay_text_in_the_tables_and_the_report(models, out):
    for name in ("=1+1,<b>.uai", "caf\udce9.uai"):
        shutil.copy(models / "coins.uai", models / name)

    mpe.compare(models, {"@<i>\udce9": "default", "other": "clique-tree"}, PATIENCE, output=out)

    page = (out / "report.html").read_text("utf-8")
    assert "&lt;i&gt;" in page and "<i>" not in page and ",<b>" not in page
    for table in ("runs.csv", "traces.csv"):
        first = read_csv(out / table)[0]
        assert (first["instance"], first["entrant"]) == ("'=1+1,<b>.uai", "'@<i>\\udce9")


def test_marginal_map_reads_query_files(models, caplog):
    (models / "coins.uai.query").write_text("2 2 3")
    shutil.copy(models / "coins.uai", models / "without.uai")
    expected = mpe.solve(mpe.load(models / "coins.uai"), {}, PATIENCE, over=["2", "3"]).log10_prob

    asked, without = mpe.compare(models, deadlines=PATIENCE, question="marginal-map").rows
    by_option = mpe.compare(models, deadlines=PATIENCE, over=["2,3"]).rows
    mpe.compare(models, deadlines=PATIENCE, only="c*")

    assert [row["score"] for row in (asked, *by_option)] == pytest.approx([expected] * 3)
    assert ".query file" in without["error"] and "the question is the MPE" in caplog.text


def test_top_k_is_scored_by_the_total_probability(models):
    (row,) = mpe.compare(models, deadlines=PATIENCE, top_k=32).rows
    (total,) = mpe.compare(models, deadlines=PATIENCE, question="evidence").rows

    assert row["proved"] and row["score"] == pytest.approx(total["score"])  # all 32 possible


def test_posteriors_are_measured_against_a_file_or_an_exact_run(models, out):
    given = {"deadlines": PATIENCE, "output": out}
    posteriors = mpe.posteriors(mpe.load(models / "coins.uai"), {}, PATIENCE)
    assert mpe.compare(models, question="posteriors", **given).rows[0]["loss"] == 0
    words = mpe.uai_result(posteriors).split()
    words[-2:] = "0.5", "0.5"
    (models / "coins.uai.MAR").write_text(" ".join(words))
    (models / "coins.PR").write_text(f"PR\n{posteriors.log10_evidence + 2}")

    assert mpe.compare(models, of=["1", "0"], **given).rows[0]["loss"] == 0
    assert mpe.compare(models, question="evidence", **given).rows[0]["loss"] == pytest.approx(2)
    (row,) = mpe.compare(models, question="posteriors", **given).rows
    assert row["loss"] == pytest.approx(0.25 / 0.35 - 0.5)
    assert "disagrees with the reference" in (out / "report.html").read_text("utf-8")
    (models / "coins.uai.MAR").write_text("MAR 1 2 0.5 0.5")
    assert "coins.uai.MAR" in mpe.compare(models, question="posteriors").rows[0]["error"]


def test_training_takes_the_runs_that_fit_and_makes_the_others(models, out, caplog, monkeypatch):
    (models / "coins.cases.csv").write_text("0,2\n0,\n1,1\n")
    given = Configuration(
        instances=0,
        exact_instances=0,
        folders=("models",),
        deadlines=(0.01,),
        solvers=("soft-arc",),
    )

    def traces(*comparisons):
        journal = out.with_name("runs.jsonl")
        configuration = msgspec.structs.replace(given, comparisons=comparisons)
        with JobRunner(1) as runner:
            train(configuration, out.parent, journal, runner, lambda *_: None)
        lines = journal.read_text().splitlines()[-2:]
        return [json.loads(line)["record"]["traces"] for line in lines]

    mpe.compare(models, "default", PATIENCE, output=out)
    with pytest.raises(mpe.InputError, match="No run here is of a single solver"):
        traces("out")
    traces()
    mpe.compare(models, "branch-and-bound", PATIENCE, output=out, memory_limit="10MB")
    traces("out")
    assert "none had 1024 MB" in caplog.text
    rows = mpe.compare(models, "soft-arc", PATIENCE, 3, output=out).rows

    seconds = {min(row["elapsed"], row["cpu_seconds"]) for row in rows}
    for own in traces("out"):
        assert min(abs(own["soft-arc"]["proved_at"] - known) for known in seconds) < 1e-12
        assert own["soft-arc"]["values"][-1] in {row["score"] for row in rows}
        assert own["branch-and-bound"]["peak_bytes"] > 0  # which compare does not record
        assert own["soft-arc"]["peak_bytes"] == 0

    monkeypatch.setattr(digests, "package_digest", lambda: "another")
    assert all(own["soft-arc"]["peak_bytes"] > 0 for own in traces("out"))
    assert "since other code made them" in caplog.text


def test_selectors_are_an_entrant(models):
    selectors = ROOT / "anytime_mpe" / "policies" / "selectors.json"

    (row,) = mpe.compare(models, selectors, PATIENCE).rows

    assert (row["entrant"], row["status"]) == ("selectors", "optimal")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"entrants": ["tabbu"]}, "Did you mean 'tabu'"),
        ({"entrants": ["tabu", "tabu"]}, "Two entrants"),
        ({"entrants": ["missing.yaml"]}, "missing.yaml"),
        ({"entrants": []}, "from 1 to"),
        ({"entrants": "sum-tree"}, "does not answer"),
        ({"question": "evidence", "top_k": 2}, "top_k"),
        ({"question": "mpe", "over": ["0"]}, "over goes with"),
        ({"deadlines": [1, 0]}, "more than 0"),
        ({"deadlines": [1, 2], "work": 1e6}, "by deadlines or by work"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": 600_000, "deadlines": [1, 2]}, "1,200,000 runs"),
        ({"only": "nothing*"}, "No model here matches"),
        ({"workers": 2, "parallel": 3}, "6 workers at once, on a machine with 4"),
    ],
)
def test_bad_settings_are_refused_before_any_run(models, started, monkeypatch, given, message):
    monkeypatch.setattr(settings, "whole_cores", lambda: 4)

    with pytest.raises(mpe.InputError, match=message):
        mpe.compare(models, **given)

    assert not started


def save_two_switches(path, variables="ab", states="xy"):
    """Its tables, and so its digest, are the same whatever the names."""
    tables = zip(variables, ("0.9, 0.1", "0.7, 0.3"), strict=True)
    rows = (f"probability ({name}) {{ table {table}; }}" for name, table in tables)
    heads = (
        f"variable {name} {{ type discrete [2] {{ {', '.join(states)} }}; }}" for name in variables
    )
    path.write_text("\n".join(("network n {}", *heads, *rows)))


def test_a_run_is_not_reused_once_a_name_means_another_state_or_variable(tmp_path, out):
    def probability(**given):
        return 10 ** mpe.compare(path, deadlines=PATIENCE, output=out, **given).rows[0]["score"]

    save_two_switches(path := tmp_path / "m.bif")
    assert probability(over="a") == pytest.approx(0.9)
    save_two_switches(path, variables="ba")
    assert probability(over="a") == pytest.approx(0.7)
    (tmp_path / "m.evid").write_text("b=x")
    assert probability() == pytest.approx(0.9 * 0.7)
    save_two_switches(path, variables="ba", states="yx")
    assert probability() == pytest.approx(0.1 * 0.7)


def test_training_tells_such_instances_apart(tmp_path):
    def trace(source):
        with JobRunner(1) as runner:
            journal = Journal(tmp_path / "runs.jsonl", runner, lambda *_: None)
            (record,) = journal.records("", [Job(source, ("clique-tree",), (PATIENCE,), 2**27)])
        return record.traces["clique-tree"]

    (tmp_path / "m.evid").write_text("a=x")
    for states, expected in (("xy", 0.9 * 0.7), ("yx", 0.1 * 0.7)):
        save_two_switches(tmp_path / "m.bif", states=states)
        (source,) = in_folder(tmp_path)
        assert 10 ** trace(source).values[-1] == pytest.approx(expected)


def test_a_column_to_carry_need_be_in_only_one_table(models, out):
    shutil.copy(models / "coins.uai", models / "plain.uai")
    (models / "coins.cases.csv").write_text("note,0\nhello,0\n")
    (models / "plain.cases.csv").write_text("0\n0\n")

    rows = mpe.compare(models, deadlines=PATIENCE, carry="note").rows

    assert [row["status"] for row in rows] == ["optimal"] * 2
    assert len(list(in_folder(models, carry=["note"]))) == 2
    with pytest.raises(mpe.InputError, match="No column of a case table matches 'Fault'"):
        mpe.compare(models, carry=["note,Fault"])
    with pytest.raises(mpe.InputError, match="No column of a case table matches 'Fault'"):
        list(in_folder(models, carry=["note", "Fault"]))


@pytest.mark.parametrize("over", [np.array(["0", "2"]), iter(["0", "2"]), 0])
def test_names_may_come_in_any_collection(models, over):
    (row,) = mpe.compare(models, deadlines=PATIENCE, over=over, only=None).rows

    assert (row["question"], row["status"]) == ("marginal-map", "optimal")


def test_a_folder_without_the_models_asked_for_leaves_no_output(models, out):
    with pytest.raises(mpe.InputError, match="No model here matches"):
        mpe.compare(models, only="nothing", output=out)

    assert not out.exists()


def test_another_programs_journal_does_not_make_a_folder_ours(models, out):
    out.mkdir()
    (journal := out / "journal.jsonl").write_text('{"day": 1}\n')
    (out / "report.html").write_text("mine")

    with pytest.raises(mpe.InputError, match="no journal of runs"):
        mpe.compare(models, output=out)

    assert (journal.read_text(), (out / "report.html").read_text()) == ('{"day": 1}\n', "mine")
    journal.write_bytes(b'\n{"vers')
    for _ in range(2):
        assert mpe.compare(models, deadlines=PATIENCE, output=out).rows[0]["proved"]
