import io
import json

import pytest

PUMP = ("troubleshoot", "examples/pump.bif", "-t", "10min", "--workers", "1")
LOW = (*PUMP, "--roles", "examples/pump.roles.yaml", "-e", "Flow=low")


def test_the_advice_fits_a_screen(run):
    done = run(*LOW)

    lines = done.out.splitlines()
    assert done.code == 0 and lines[0].startswith("optimal:")
    assert len(lines) <= 38 and max(map(len, lines)) <= 80


def test_options_take_the_place_of_a_roles_file(run):
    roles = "--goal", "Flow=normal", "--repair", "Filter,Seal=30", "--give-up", "20"

    done = run(*PUMP, *roles, "-e", "Flow=low", "--json")

    assert json.loads(done.out)["next_step"]["stop"] == "give_up"


def test_a_dialogue_mends_the_pump_and_keeps_what_was_done(run, folder, monkeypatch):
    typed = ["undo", "wet", "yes", "undo", "Motor=stopped", "more", "skip", "low", "normal"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(typed)))

    done = run(*LOW, "--dialogue", "--save", "case.json", "--report", "case.html")

    assert done.code == 0 and "mended: the goal is met." in done.out
    for said in ("nothing to take back", "no state 'wet'", "That entry was left out", "Faults now"):
        assert said in " ".join(done.out.split())
    assert json.loads((folder / "case.json").read_text())["history"] == [
        *({"Flow": "low"}, "skip-test Puddle", "repair Filter"),
        *({"Flow": "low"}, "repair Seal", {"Flow": "normal"}),
    ]
    assert "could not test Puddle" in (folder / "case.html").read_text()
    again = run(*LOW[:-2], "--history", "case.json", "--json")
    assert json.loads(again.out)["next_step"]["stop"] == "mended"


def test_the_whole_policy_is_a_tree_for_print(run, folder):
    done = run(*LOW, "--policy", "--report", "tree.html")

    assert "The whole policy" in done.out
    assert (
        done.out.count("it is mended")
        == (folder / "tree.html").read_text().count("it is mended")
        > 3
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"history": [{"Flow": "low"}, "repair Sael"]}', "event 2 of the history: There is no"),
        ('{"version": 2, "history": []}', "version 2"),
        ('["repair Seal"]', "not a history"),
    ],
)
def test_a_bad_history_file_is_refused(run, folder, text, message):
    (folder / "case.json").write_text(text)

    done = run(*LOW, "--history", "case.json")

    assert done.code == 2 and message in done.err


def test_a_long_history_is_read_back(run, folder):
    (folder / "case.json").write_text(json.dumps({"history": [{"Flow": "low"}] * 2000}, indent=8))

    assert run(*LOW[:-2], "--history", "case.json").code == 0


def test_an_impossible_history_has_its_exit_code(run):
    assert run(*LOW, "-e", "Flow=none").code == 3
