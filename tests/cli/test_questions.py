import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import anytime_mpe as mpe
from tests.noisy_models import compact_if
from tests.reference import summed_table

PUMP = ("examples/pump.bif", "--deadline", "1min")
LOW = ("-e", "Flow=low")
# Given C=yes, the MPE has A=a0, which has only 40%.
SPREAD = """network spread {}
variable A { type discrete [2] { a0, a1 }; }
variable B { type discrete [3] { b0, b1, b2 }; }
variable C { type discrete [2] { no, yes }; }
probability (A) { table 0.4, 0.6; }
probability (B | A) { (a0) 1, 0, 0; (a1) 0.4, 0.3, 0.3; }
probability (C) { table 0.5, 0.5; }
"""
NOISY = """<smile version="1.0" id="n"><nodes>
<cpt id="Flu"><state id="yes"/><state id="no"/><probabilities>0.1 0.9</probabilities></cpt>
<cpt id="Cold"><state id="yes"/><state id="no"/><probabilities>0.2 0.8</probabilities></cpt>
<noisymax id="Cough"><state id="yes"/><state id="no"/><parents>Flu Cold</parents>
<strengths>0 1 0 1</strengths><parameters>0.8 0.2 0 1 0.7 0.3 0 1 0.01 0.99</parameters></noisymax>
</nodes></smile>"""


def mass(*kept):
    return summed_table(mpe.load(PUMP[0]), {"Flow": "low"}, *kept)


def test_over_and_a_query_file_give_the_marginal_map(run):
    Path("pump.query").write_bytes(b"\xef\xbb\xbf2 3 2\r\n")

    typed = run("solve", *PUMP, *LOW, "--over", "Seal,Fil*", "--json")
    read = run("solve", *PUMP, *LOW, "--query", "pump.query", "--json", "--uai-result", "out")

    table = mass("Seal", "Filter")
    seal, filter_ = np.unravel_index(table.argmax(), table.shape)
    for result in map(json.loads, (typed.out, read.out)):
        assert (result["over"], result["score_is_exact"]) == (["Seal", "Filter"], True)
        assert 10 ** result["log10_prob"] == pytest.approx(table.max())
    assert Path("out").read_text() == f"MMAP\n2 3 {seal} 2 {filter_}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file ends"),
        ("0\n", "no query variable"),
        ("3 1 2\n", "declares 3 query variables, but lists 2"),
        ("2 1\n10\n", "line 2: There is no variable 10"),
        ("2\n1 Seal\n", "found 'Seal'"),
        ("1 -1\n", "found '-1'"),
    ],
)
def test_a_bad_query_file_is_named_with_its_fault(run, text, message):
    Path("bad.query").write_text(text)

    done = run("solve", *PUMP, "--query", "bad.query")

    assert (done.code, done.out) == (2, "")
    assert "bad.query" in done.err and message in done.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve --over Seal --query x", "can't go with"),
        ("solve --over Seal --show Filter", "summed out"),
        ("solve --over Seel", "Did you mean 'Seal'"),
        ("posteriors --of Seel", "Did you mean 'Seal'"),
        ("posteriors --of Seal --no-variables", "can't go with"),
        ("posteriors --of Seal --uai-result out", "all variables"),
        ("posteriors --solver marginal-search", "does not answer"),
        ("posteriors --report examples/plant.evid", "--overwrite"),
        ("inspect --of Seal --over Seal", "can't go with"),
    ],
)
def test_bad_options_get_a_message(run, command, message):
    done = run(*command.split(), *PUMP)

    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_posteriors_stream_and_match_enumeration(run):
    done = run("posteriors", *PUMP, *LOW, "--of", "Bearing", "--stream")

    *estimates, result = map(json.loads, done.out.splitlines())
    table = mass("Bearing")
    assert estimates and not any(line["final"] for line in estimates)
    assert (done.code, result["final"], result["exact"]) == (0, True, True)
    assert list(result["probabilities"]["Bearing"].values()) == pytest.approx(table / table.sum())
    assert "log10 P(e)" in done.err


def test_the_competitions_marginals_and_partition_function(run):
    run("posteriors", *PUMP, *LOW, "--uai-result", "mar")
    run("posteriors", *PUMP, *LOW, "--no-variables", "--uai-result", "pr")

    names, total = mpe.load(PUMP[0]).variables, mass()
    expected = [len(names)]
    for table in map(mass, names):
        expected += [len(table), *table / total]
    for name, numbers in (("mar", expected), ("pr", [np.log10(total)])):
        task, line = Path(name).read_text().splitlines()
        assert task == name.upper()
        assert list(map(float, line.split())) == pytest.approx(numbers)


def test_posteriors_of_impossible_evidence_name_the_conflict(run):
    done = run("posteriors", *PUMP, "-e", "Noise=silent", "-e", "Flow=normal", "-e", "Puddle=no")

    assert done.code == 3
    assert set(re.findall(r"^  ([A-Z]\w+)", done.out, re.MULTILINE)) == {"Noise", "Flow"}


def test_show_says_how_probable_a_state_is_and_ranks_the_shown_variables(run):
    Path("spread.bif").write_text(SPREAD)
    options = ("-e", "C=yes", "--show", "A", "-k", 2, "-t", "1min", "--report", "page.html")

    done = run("solve", "spread.bif", *options)

    page = Path("page.html").read_text()
    assert "A  a0  40%  a1 is more probable, at 60%" in done.out
    for text in (done.out, page):
        assert "diagnose" in text
        assert re.search(r"#1[^#]*60% together[^#]*instead of a0[^#]*#2[^#]*40% together", text)
    assert page.index("40%") < page.index("<h2>Findings") < page.index('<details class="solvers">')
    assert page.index('<details class="solvers">') < page.index("<svg")


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(
    ("command", "option", "question"),
    [
        ("solve", "--top-k=1", "the MPE"),
        ("solve", "--over=Flu,Cold", "marginal MAP"),
        ("posteriors", "--of=Flu", "posteriors"),
    ],
)
def test_each_question_has_a_report_and_the_plan_that_inspect_shows(
    run, compact, command, option, question
):
    Path("noisy.xdsl").write_text(NOISY)
    asked = ("noisy.xdsl", "-e", "Cough=yes", "-t", "1min", option)

    with compact_if(compact):
        assert mpe.load("noisy.xdsl").is_compact == compact
        done = run(command, *asked, "--json", "--report", "page.html")
        text, fields = run("inspect", *asked).out, json.loads(run("inspect", *asked, "--json").out)

    lineups = json.loads(done.out)["plan"]["lineups"]
    assert fields["plan"]["lineups"][: len(lineups)] == lineups  # a compiled model has no standby
    assert f"Plan for {question}" in text and next(iter(lineups[0])) in text
    assert all(word in Path("page.html").read_text() for word in ("Flu", "Cough", "Time used"))


@pytest.mark.parametrize(("option", "column"), [("--over", "Seal"), ("--of", "Seal=tight")])
def test_batch_asks_the_other_questions(run, option, column):
    done = run("batch", *PUMP, "examples/pump.cases.csv", option, "Seal")

    first = next(csv.DictReader(done.out.splitlines()))
    assert done.code == 0 and first[column] and "Filter" not in first


def test_a_portfolio_runs_on_a_plan_without_features(run):
    Path("noisy.xdsl").write_text(NOISY)
    Path("own.yaml").write_text("version: 1\nsolvers: [branch-and-bound]\n")
    options = ("-e", "Cough=yes", "--over", "Flu,Cold", "--portfolio", "own.yaml", "-t", "1min")

    with compact_if(True):
        done = run("solve", "noisy.xdsl", *options, "--target", -1, "--json", "--quiet")

    assert (done.code, done.err, json.loads(done.out)["plan"]["features"]) == (0, "", {})
