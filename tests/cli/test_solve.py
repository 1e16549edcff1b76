import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.cli.options import seconds
from anytime_mpe.model.evidence import resolve_evidence
from tests.reference import joint_table

PUMP = "examples/pump.bif"
SOLVE = ("solve", PUMP, "--deadline", "1min")
HOT = ("-e", "Temperature=high", "-e", "Puddle=no")


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def joint(**evidence):
    model = mpe.load(PUMP)
    return joint_table(model, resolve_evidence(model, evidence))


@pytest.mark.parametrize(
    ("text", "amount"), [("500ms", 0.5), ("2", 2), ("1.5 S", 1.5), ("5min", 300), ("1e-2", 0.01)]
)
def test_deadlines_take_units(text, amount):
    assert seconds(text) == pytest.approx(amount)


def test_json_holds_the_ranking_and_the_posterior_of_enumeration(run):
    done = run(*SOLVE, *HOT, "--top-k", 3, "--json")

    result, table = strict(done.out), joint(Temperature="high", Puddle="no")
    ranked = [result["log10_prob"], *(other["log10_prob"] for other in result["alternatives"])]
    assert (done.code, result["status"], result["alternatives_proved"]) == (0, "optimal", True)
    assert ranked == pytest.approx(np.sort(table, axis=None)[::-1][:3])
    assert table[tuple(result["states"])] == pytest.approx(table.max())
    assert result["log10_posterior"] == pytest.approx(table.max() - math.log10((10**table).sum()))


def test_a_stream_improves_and_ends_with_the_result(run):
    done = run(*SOLVE, *HOT, "--stream")

    lines = [strict(line) for line in done.out.splitlines()]
    values = [line["log10_prob"] for line in lines if line["assignment"]]
    assert [line["final"] for line in lines] == [False] * (len(lines) - 1) + [True]
    assert values == sorted(values)
    assert values[-1] == pytest.approx(joint(Temperature="high", Puddle="no").max())


def test_what_the_evidence_moved_comes_first_and_progress_goes_to_stderr(run):
    done = run(*SOLVE, *HOT)

    moved = done.out.split("\n\n")[1].splitlines()
    assert [line.split() for line in moved[1:]] == [
        ["Filter", "clogged", "usually", "clean"],
        ["Flow", "low", "usually", "normal"],
    ]
    assert "bound" in done.err and "bound" not in done.out


def test_show_limits_the_display_and_says_what_it_is_not(run):
    done = run(*SOLVE, *HOT, "--show", "seal, Fil*")

    assert re.findall(r"^  ([A-Z]\w+)", done.out, re.MULTILINE) == ["Filter", "Seal"]
    assert "not their marginal MAP" in done.out


def test_impossible_evidence_names_the_findings_in_conflict(run):
    done = run(*SOLVE, "-e", "Noise=silent", "-e", "Flow=normal", "-e", "Puddle=no")

    assert done.code == 3
    assert set(re.findall(r"^  ([A-Z]\w+)", done.out, re.MULTILINE)) == {"Noise", "Flow"}


def test_no_answer_in_time_has_its_own_exit_code(run):
    Path("odd.uai").write_text("MARKOV 3 2 2 2 3 2 0 1 2 1 2 2 0 2" + " 4 0 1 1 0" * 3)

    done = run("solve", "odd.uai", "--solver", "gibbs", "--deadline", "20ms", "--json")

    assert (done.code, strict(done.out)["status"], strict(done.out)["log10_prob"]) == (
        4,
        "unknown",
        None,
    )


def test_evidence_beside_the_model_is_announced_and_gives_way(run):
    Path(PUMP + ".evid").write_text("Lamp=dark\n")

    picked_up = run(*SOLVE, "--json")

    assert "pump.bif.evid" in picked_up.err
    assert strict(picked_up.out)["assignment"]["Lamp"] == "dark"
    for other in (["--no-evidence"], ["-e", "Puddle=no"]):
        assert strict(run(*SOLVE, *other, "--json").out)["assignment"]["Lamp"] == "lit"


def test_a_typed_finding_overrides_the_file(run):
    Path("seen.json").write_text('{"Lamp": "dark", "Puddle": "yes"}')

    done = run(*SOLVE, "--evidence", "seen.json", "-e", "Lamp=lit", "--json")

    assert strict(done.out)["log10_prob"] == pytest.approx(joint(Lamp="lit", Puddle="yes").max())


def test_an_earlier_answer_is_the_first_candidate(run):
    Path("earlier.json").write_text(run(*SOLVE, *HOT, "--json").out)

    done = run(*SOLVE, *HOT, "--start", "earlier.json", "--json")

    assert strict(done.out)["solver"] == "start"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-e", "Lamb=lit"], "Did you mean 'Lamp'"),
        (["-e", "Lamp"], "VARIABLE=STATE"),
        (["--show", "Filtre"], "Did you mean 'Filter'"),
        (["--solver", "taboo"], "Did you mean 'tabu'"),
        (["--deadline", "5 parsecs"], "500ms"),
        (["--deadline", "0"], "above zero"),
        (["--memory-limit", "lots"], "2GB"),
        (["--evidence", "absent.json"], "absent.json"),
        (["--start", PUMP], "solve --json"),
        (["--report", "absent/page.html"], "folder does not exist"),
        (["--report", "examples/plant.evid"], "--overwrite"),
        (["--report", PUMP, "--overwrite"], "inputs"),
    ],
)
def test_bad_input_gets_a_message_and_exit_code_2(run, arguments, message):
    done = run(*SOLVE, *arguments)

    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_a_uai_result_lists_the_states(run):
    done = run(*SOLVE, *HOT, "--json", "--uai-result", "pump.MPE")

    assert Path("pump.MPE").read_text().split() == [
        "MPE",
        "10",
        *map(str, strict(done.out)["states"]),
    ]


def test_work_gives_the_same_answer_twice_unless_the_deadline_comes_first(run):
    command = ("solve", "examples/plant.bif.gz", "--solver", "tabu", "--json", "-q", "--work")
    first, again = (json.loads(run(*command, "2e7").out) for _ in range(2))
    late = run(*command, "1e12", "-t", "50ms")

    assert first["repeatable"] and first["work_limit"] == 2e7
    assert (first["states"], first["work"]) == (again["states"], again["work"])
    assert json.loads(late.out)["timed_out"] and "The deadline came first" in late.err
