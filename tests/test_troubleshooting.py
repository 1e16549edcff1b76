"""Troubleshooting, against brute force on small devices."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.inference.repairs import sampling
from anytime_mpe.solvers import troubleshooting as solvers
from tests.repairs import SmallDevice

EXAMPLES = Path(__file__).parents[1] / "examples"
PUMP, ROLES = mpe.load(EXAMPLES / "pump.bif"), EXAMPLES / "pump.roles.yaml"
NEVER = 600
REPAIRS_DONE = ["", "", "A", "B", "CB", "BB", "BAC"]


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(workers=2) as engine:
        yield engine


@pytest.fixture
def advise(engine):
    def advise(*history, model=PUMP, **options):
        options = ({"roles": ROLES} if model is PUMP else {}) | options
        return engine.troubleshoot(model, history, NEVER, **options)

    return advise


def switch_off(monkeypatch, *names):
    for name in names:
        monkeypatch.setattr(getattr(solvers, name), "search", lambda self, task: iter(()))


def case(seed):
    device = SmallDevice(seed)
    return device, *device.history(REPAIRS_DONE[seed % len(REPAIRS_DONE)])


def assert_faults(advice, device, weights, done, tolerance):
    assert len(advice.faults) == sum(device.sizes[name] - 1 for name in "ABC")
    for fault in advice.faults:
        chance = weights @ (device.states(done)[fault.variable] == int(fault.state[1]))
        assert fault.probability == pytest.approx(chance, abs=tolerance)


def cost_of_tree(nodes):
    reached = []
    for node in nodes:
        reached.append(node.probability * (1 if node.parent is None else reached[node.parent]))
    return sum(chance * node.step.cost for chance, node in zip(reached, nodes, strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_the_chances_and_the_cost_are_those_of_brute_force(advise, seed):
    device, history, weights, done = case(seed)

    advice = advise(*history, model=device.model, **device.options)

    assert not advice.errors and advice.faults_are_exact
    assert_faults(advice, device, weights, done, 1e-9)
    for repair in advice.repairs:
        broken = weights * ~device.is_mended(done)
        mends = broken @ device.is_mended((*done, repair.variable)) / (broken.sum() or 1)
        assert repair.mends == pytest.approx(mends)
    if (least := device.least_cost(weights, done)) is not None:
        assert advice.status == "optimal"
        assert advice.expected_cost == pytest.approx(least)
        assert cost_of_tree(advice.policy) == pytest.approx(least)
        assert all(step.expected_cost >= least - 1e-9 for step in advice.runners_up)
        assert (advice.cost_if_known or 0) <= least + 1e-9
    json.dumps(advice.to_dict(policy=True), allow_nan=False)


@pytest.mark.parametrize("seed", range(100, 142))
def test_the_sums_over_a_history_are_those_of_brute_force(advise, seed, monkeypatch):
    switch_off(monkeypatch, "PolicyRollouts", "PolicySearch")
    device, history, weights, done = case(seed)

    advice = advise(*history, model=device.model, **device.options)

    assert advice.faults_are_exact
    assert_faults(advice, device, weights, done, 1e-9)


@pytest.mark.parametrize("by_chain", [False, True])
@pytest.mark.parametrize("seed", range(7))
def test_drawn_worlds_come_close_and_claim_no_proof(advise, seed, by_chain, monkeypatch):
    switch_off(monkeypatch, "HistorySums", "PolicySearch")
    if by_chain:
        monkeypatch.setattr(sampling, "LEAST_YIELD", 2)
    device, history, weights, done = case(seed)

    advice = advise(*history, model=device.model, **device.options, work=3e7)

    assert not (advice.errors or advice.faults_are_exact or advice.chances_are_exact)
    assert_faults(advice, device, weights, done, 0.08)
    if (least := device.least_cost(weights, done)) and advice.next_step.stop != "nothing_left":
        assert advice.status == "feasible"
        assert 0.9 * least <= advice.expected_cost <= 1.2 * least


def test_findings_before_a_repair_speak_of_the_past(advise):
    dead = {"Flow": "none", "Noise": "silent", "Lamp": "dark"}

    advice = advise(dead, mpe.Repair("Power"))

    chances = {(fault.variable, fault.state): fault.probability for fault in advice.faults}
    assert chances["Power", "off"] == 0
    assert 0.005 < chances["Bearing", "seized"] < 0.015
    assert (advice.next_step.action, advice.next_step.variable) == ("test", "Flow")


def two_faults(extra_states, extra_tables):
    """Exactly one of the two is faulty."""
    two = ["ok", "bad"]
    states = dict.fromkeys(["A", "B", "Works"], two) | extra_states
    # Their shared cause keeps a repair of one from breaking the other.
    tables = {
        "Cause": ([], [0.5, 0.5]),
        "A": (["Cause"], np.eye(2)),
        "B": (["Cause"], 1 - np.eye(2)),
    }
    tables["Works"] = (["A", "B"], [[[1, 0], [0, 1]], [[0, 1], [0, 1]]])
    return mpe.Model.bayesian(states | {"Cause": two}, tables | extra_tables)


TWO = {"goal": {"Works": "ok"}, "repairs": {"A": 100, "B": 100}}


@pytest.mark.parametrize("without", [(), ("PolicySearch",)])
def test_two_tests_that_pay_only_together_are_advised(advise, without, monkeypatch):
    switch_off(monkeypatch, *without)
    parity = [np.eye(2), 1 - np.eye(2)]
    model = two_faults(
        dict.fromkeys(["Key", "Code", "Dear"], ("0", "1")),
        {"Key": ([], [0.5, 0.5]), "Code": (["A", "Key"], parity), "Dear": (["A"], np.eye(2))},
    )
    costs = {"Key": 1, "Code": 1, "Dear": 30}

    advice = advise({"Works": "bad"}, model=model, costs=costs, work=3e7, **TWO)

    assert advice.next_step.variable in ("Key", "Code")
    assert advice.expected_cost == pytest.approx(102, rel=0.01)


def test_a_test_is_repeated_after_a_repair_that_may_change_it(advise):
    history = {"Flow": "none", "Noise": "silent", "Lamp": "dark"}, "repair Power", {"Flow": "none"}

    policy = advise(*history).policy

    assert "Noise" in {node.step.variable for node in policy}


def test_a_skipped_step_is_not_advised(advise):
    first = advise({"Flow": "low"}).next_step

    advice = advise({"Flow": "low"}, mpe.Skip(first.variable), mpe.Skip("Filter", "repair"))

    assert not {first.variable, "Filter"} & {node.step.variable for node in advice.policy}
    assert advice.expected_cost != first.expected_cost


def test_it_says_when_to_stop(advise):
    low = {"Flow": "low"}
    all_done = [event for name in ("Filter", "Seal") for event in (mpe.Repair(name), low)]

    assert advise(low, "repair Filter", {"Flow": "normal"}).next_step.stop == "mended"
    assert advise(low, *all_done).next_step.stop == "nothing_left"
    assert advise(low, give_up=5).next_step.stop == "give_up"
    assert advise(low, give_up=500).next_step.stop is None


def test_a_repair_is_advised_even_if_all_together_would_do_harm(advise):
    tables = {"A": ([], [0.5, 0.5]), "B": ([], [0, 1])}
    tables["Works"] = (["A", "B"], [[[0, 1], [1, 0]], [[0, 1], [0, 1]]])
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("ok", "bad")), tables)

    advice = advise({"Works": "bad"}, model=model, normal={"?": "ok"}, **TWO)

    assert (advice.next_step.variable, advice.status, advice.expected_cost) == (
        "A",
        "feasible",
        None,
    )


@pytest.mark.parametrize(
    "history",
    [
        [{"Lamp": "lit"}, "repair Filter", {"Lamp": "dark"}],
        [{"Flow": "none"}, "repair Power", {"Power": "off"}],
        [{"Flow": "low", "Motor": "stopped"}],
    ],
)
def test_an_impossible_history_is_called_so(advise, history):
    advice = advise(*history)

    assert (advice.status, advice.next_step.stop, advice.faults) == ("impossible", "impossible", ())


def test_there_is_a_step_even_without_time(engine):
    advice = engine.troubleshoot(PUMP, [{"Flow": "low"}], 1e-9, roles=ROLES)

    assert advice.next_step.action != "stop" and advice.status != "optimal"


def test_work_makes_the_advice_repeatable(advise, monkeypatch):
    switch_off(monkeypatch, "PolicySearch")

    first, second = (advise({"Flow": "none"}, work=2e7) for _ in range(2))

    assert first.repeatable and first.runners_up == second.runners_up


def test_a_rare_fault_is_found_after_the_common_ones_are_ruled_out(advise, monkeypatch):
    """Hardly any draw from the prior fits such a history."""
    switch_off(monkeypatch, "HistorySums", "PolicySearch")
    priors = {f"F{at}": 0.05 if at < 20 else 1e-6 * (at - 19) for at in range(23)}
    tables = {name: ([], [1 - prior, prior]) for name, prior in priors.items()}
    for at in range(23):
        parents = [f"F{at}", f"Any{at - 1}" if at else "F1"]
        tables[f"Any{at}"] = (parents, [[[1, 0], [0, 1]], [[0, 1], [0, 1]]])
    model, broken = (
        mpe.Model.bayesian(dict.fromkeys(tables, ("ok", "bad")), tables),
        {"Any22": "bad"},
    )
    history = [event for at in range(20) for event in (mpe.Repair(f"F{at}"), broken)]

    advice = advise(
        broken, *history, model=model, goal={"Any22": "ok"}, repairs={"F*": 1}, work=6e7
    )

    assert [own.mends for own in advice.repairs] == pytest.approx([3 / 6, 2 / 6, 1 / 6], abs=0.08)


def test_a_history_is_plain_data(advise):
    history = [{"Flow": "low"}, mpe.Repair("Filter"), mpe.Skip("Puddle", "test"), {"Flow": "low"}]

    advice = advise(*json.loads(json.dumps(history)))

    assert advice.history == history
    assert pickle.loads(pickle.dumps(history))[2].action == "test"
    assert pickle.loads(pickle.dumps(advice)).policy == advice.policy


@pytest.mark.parametrize(
    ("history", "options", "message"),
    [
        (["Filter"], {}, "event 1 .* not findings, 'repair NAME'"),
        ([{}, "repair Filtre"], {}, "event 2 .*'Filter'"),
        (["repair Motor"], {}, "'Motor', which has no repair"),
        (["skip Flow"], {}, "it is the goal"),
        ([], {"roles": None, "repairs": {"Seal": 1}}, "needs a goal and repairs"),
        ([], {"repairs": {"Motor": 1}}, "not among the faults"),
        ([], {"repairs": {"Seal": -1}}, "at least 0"),
        ([], {"repairs": {"Seal": {"cost": 1, "success": 2}}}, "at most 1"),
        ([], {"repairs": {"Seal": {"price": 1}}}, "no key 'price'"),
        ([], {"normal": {"Bearing": ["good", "worn"]}}, "which state a repair gives 'Bearing'"),
        ([], {"goal": {"Flow": {"normal": 1, "low": 1, "none": 0}}}, "a state or a list"),
    ],
)
def test_bad_input_is_refused_with_its_cause(advise, history, options, message):
    with pytest.raises(mpe.InputError, match=message):
        advise(*history, **options)


def test_a_roles_file_has_the_goal_and_the_repairs(tmp_path):
    path = tmp_path / "roles.yaml"
    path.write_text(
        "version: 2\ngoal: {Flow: [normal, low]}\nrepairs:\n  Seal: 1e1\n"
        "  Power: {cost: 2, success: 0.5, state: on}\n"
    )

    roles = mpe.roles_of(PUMP, roles=path)

    seal, power = roles.faults.tolist()
    assert roles.goal == {PUMP.index("Flow"): (0, 1)}
    assert roles.repairs[seal].cost == 10
    assert (roles.repairs[power].success, roles.repairs[power].state) == (0.5, 0)
    path.write_text("version: 2\nrepairs:\n  Seal: 1\n  Power: {cost: dear}\n")
    with pytest.raises(mpe.InputError, match=r"line 4|:4"):
        mpe.roles_of(PUMP, roles=path)
