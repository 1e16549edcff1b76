"""Each question, with each option, gets the same answer through every interface."""

import csv
import json
from pathlib import Path

import pytest

import anytime_mpe as mpe
from anytime_mpe.cli import main
from tests.service.serving import PATIENCE, serving

FILE = Path(__file__).parents[1] / "examples/pump.bif"
PUMP = mpe.load(FILE)
EVIDENCE = {"Temperature": "high", "Puddle": "no"}
FAULTS = {"faults": ["Power", "Bearing", "Filter", "Seal"], "top_k": 3}
OF_ALL = [{}, {"do": {"Flow": "low"}}, {"work": 10**8}, {"seed": 7}]
OPTIONS = {
    "solve": [
        *OF_ALL,
        {"over": ["Filter", "Se*"]},
        {"top_k": 3},
        {"within": 0.7},
        {"over": ["Filter", "Power"], "within": 5.0, "top_k": 2},
        {"over": ["Filter", "Power"], "top_k": 2, "do": {"Power": "on"}},
        {"gap": 0.0},
        {"target": 0.0},
        {"solvers": ["branch-and-bound"]},
    ],
    "posteriors": [
        {"of": ["F*"]} | options
        for options in [*OF_ALL, {"solvers": ["sum-tree"]}, {"width": 0.01}]
    ],
    "diagnose": [
        FAULTS | options
        for options in [
            *OF_ALL,
            {"width": 0.01},
            {"normal": {"Bearing": "worn"}},
            {"observable": ["Lamp", "Flow"]},
            {"costs": {"Lamp": 30.0, "Flow": 1.0}},
            {"why": {"Seal": "leaking"}, "versus": {"Power": "off"}},
        ]
    ],
}
COMPARED = {
    "solve": ["status", "assignment", "log10_prob", "log10_upper_bound", "alternatives"],
    "posteriors": ["status", "exact", "probabilities", "log10_evidence"],
    "diagnose": [
        "status",
        "exact",
        "faults",
        "diagnoses",
        "next_tests",
        "findings",
        "why",
        "normal",
    ],
}
FLAGS = {"solvers": "--solver", "costs": "--cost", "evidence": "-e"}


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(1) as engine:
        yield engine


@pytest.fixture(scope="module")
def client(engine):
    with serving(engine, served={"pump": PUMP}) as client:
        yield client


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items() if key != "log10_posterior"}
    if isinstance(value, list | tuple):
        return list(map(rounded, value))
    return round(value, 8) if isinstance(value, float) else value


def flags(options):
    for name, value in options.items():
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        for item in value if isinstance(value, list) else [value]:
            yield from (FLAGS.get(name, f"--{name.replace('_', '-')}"), str(item))


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments), "--json", "-q", "--workers", "1", "-t", str(PATIENCE)])
    out, err = capsys.readouterr()
    assert stop.value.code == 0, err
    return json.loads(out)


@pytest.mark.parametrize(
    ("verb", "options"),
    [(verb, options) for verb, listed in OPTIONS.items() for options in listed],
    ids=str,
)
def test_every_interface_gives_the_same_answer(engine, client, capsys, tmp_path, verb, options):
    table, output = tmp_path / "cases.csv", tmp_path / "answers.jsonl"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([EVIDENCE, EVIDENCE.values()])
    mpe.write_answers(PUMP, table, output, PATIENCE, engine=engine, **options)
    (row,) = mpe.solve_cases(PUMP, [EVIDENCE], PATIENCE, engine=engine, **options)
    body = {"evidence": EVIDENCE, "deadline": PATIENCE, **options}
    served_monitor = client.post("/monitors", json={"model": "pump"}).headers["location"]
    with engine.monitor(PUMP) as monitor:
        monitor.update(EVIDENCE)
        answers = {
            "function": getattr(mpe, verb)(
                PUMP, EVIDENCE, PATIENCE, engine=engine, **options
            ).to_dict(),
            "monitor": getattr(monitor, verb)(PATIENCE, **options).to_dict(),
            "solve_cases": row.result.to_dict(),
            "write_answers": json.loads(output.read_text()),
            "HTTP": client.post(f"/{verb}", json={"model": "pump", **body}).json(),
            "HTTP monitor": client.post(f"{served_monitor}/{verb}", json=body).json(),
            "command": run(capsys, verb, FILE, *flags({"evidence": EVIDENCE, **options})),
            "batch": run(capsys, "batch", FILE, table, *flags(options)),
        }
    client.delete(served_monitor)

    def compared(answer):
        return rounded({name: answer.get(name, []) for name in COMPARED[verb]})

    expected = getattr(engine, verb)(PUMP, EVIDENCE, PATIENCE, **options)
    assert expected.is_complete
    assert {name: compared(answer) for name, answer in answers.items()} == dict.fromkeys(
        answers, compared(expected.to_dict())
    )


@pytest.mark.parametrize("ask", [mpe.solve, mpe.posteriors, mpe.diagnose])
def test_an_unknown_option_is_refused(engine, ask):
    with pytest.raises(TypeError, match="dead_line"):
        ask(PUMP, engine=engine, dead_line=1)


def test_a_runner_up_has_a_posterior_and_a_diagnosis_shows_its_answer(engine):
    result = engine.solve(PUMP, EVIDENCE, PATIENCE, over=["Seal"], top_k=2)
    (other,) = result.alternatives
    assert 10**result.log10_posterior + 10**other.log10_posterior == pytest.approx(1)
    assert result.to_dict()["alternatives"][0]["log10_posterior"] == other.log10_posterior
    assert "'Filter=clogged': 0.468" in repr(engine.diagnose(PUMP, EVIDENCE, PATIENCE, **FAULTS))


def test_evaluate_takes_work(engine):
    case = EVIDENCE | {"Filter": "clogged"}
    repeatable = []
    record = lambda answer, _: repeatable.append(answer.result.repeatable)  # noqa: E731
    scores = mpe.evaluate(PUMP, [case], engine=engine, work=1e8, on_case=record, **FAULTS)
    assert (scores.accuracy, repeatable) == (1, [True])


def test_a_table_is_read_by_name():
    scope, table = PUMP.table("Lamp")
    assert [PUMP.variables[at] for at in scope] == [*PUMP.parents("Lamp"), "Lamp"]
    assert table.sum(axis=-1) == pytest.approx(1)


@pytest.mark.parametrize("mode", ["r", "rb"])
def test_a_model_loads_from_a_file_object(tmp_path, mode):
    with FILE.open(mode) as file:
        assert mpe.load(file).digest == PUMP.digest
    (tmp_path / "cut.bif").write_bytes(FILE.read_bytes()[:300])
    with (tmp_path / "cut.bif").open(mode) as file, pytest.raises(mpe.InputError) as refusal:
        mpe.load(file)
    assert refusal.value.path == file.name
