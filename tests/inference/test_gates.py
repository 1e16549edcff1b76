"""Rewriting gates keeps every sum, and makes shared logic narrow."""

import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anytime_mpe as mpe
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.simplify import gate_form
from anytime_mpe.inference.simplify.equal_gates import swept
from anytime_mpe.inference.simplify.gates import gates_of, rewrite
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from tests.logic_models import gate_model
from tests.reference import joint_table, model_of, random_findings
from tests.sums import eliminated, enumerated

seeds = st.integers(0, 2**31)


def problem_from(net):
    model = Model(net.sizes, net.slot_start, net.slot_variable, 10**net.values)
    scores = dict(enumerate(np.split(net.unary, net.state_start[1:-1])))
    return Problem(PackedModel(model), Findings(np.full(len(net.sizes), -1), scores))


def check_rewriting(seed):
    model, rng = gate_model(seed), np.random.default_rng(seed)
    problem = Problem(PackedModel(model), random_findings(model, seed))
    net = problem.net
    if not (gates := gates_of(net)):
        return
    asked, kept = rng.random((2, len(net.sizes))) < rng.random((2, 1)) ** 2
    asked[0] = True
    if seed % 2:
        gates = finish(swept(net, gates, MemoryBudget(2**30)))

    new = finish(rewrite(net, gates, asked, kept, MemoryBudget(2**30)))

    smaller = problem_from(new.net)
    for variable in np.flatnonzero(asked | kept)[-4:]:
        positions = new.positions[slice(*net.state_start[variable : variable + 2])]
        own = new.net.state_start.searchsorted(positions[0], "right") - 1
        sums = eliminated(smaller, [own])[positions - new.net.state_start[own]]
        assert sums == pytest.approx(enumerated(problem, [variable]))


@given(seeds)
def test_rewriting_keeps_the_sums_of_the_variables_that_are_asked_for(seed):
    check_rewriting(seed)


def check_form(seed):
    model = gate_model(seed, directed=True)
    nothing = Findings(np.full(len(model.sizes), -1))
    with patch.multiple(gate_form, NARROW=0, CHANCE=math.inf, SWEEP_COST=seed % 2 * 1e9):
        problem = Problem(gate_form.pack(model), nothing, has_sums=True)

    assert model_of(problem).directed
    joint = eliminated(problem, range(len(model.sizes)))
    assert joint == pytest.approx(joint_table(model, nothing))


@given(seeds)
def test_the_form_for_sums_is_a_bayesian_network_with_the_same_distribution(seed):
    check_form(seed)


def test_gates_that_are_written_differently_are_found_to_be_equal():
    either, both = np.eye(2)[[[0, 1], [1, 1]]], np.eye(2)[[[0, 0], [0, 1]]]
    tables = {event: ([], [0.9, 0.1]) for event in "abc"} | {
        "b or c": (["b", "c"], either),
        "factored": (["a", "b or c"], both),
        "ab": (["a", "b"], both),
        "ac": (["a", "c"], both),
        "expanded": (["ab", "ac"], either),
        "absorbed": (["a", "expanded"], either),
    }
    model = Model.bayesian(dict.fromkeys(tables, ("ok", "failed")), tables)
    net = PackedModel(model).net

    gates = finish(swept(net, gates_of(net), MemoryBudget(2**30)))

    def inputs_of(name):
        table = model.index(name)
        literals = gates.inputs[net.slot_start[table] : net.slot_start[table + 1]]
        return [list(tables)[literal // 2] for literal in literals if literal >= 0]

    assert inputs_of("expanded") == ["factored"] and inputs_of("absorbed") == ["a"]


def shared_supplies(supplies=40, trains=40):
    """Each train fails with any of the same supplies, or with a part of its own."""
    parts = [f"s{at}" for at in range(supplies)] + [f"p{at}" for at in range(trains)]
    tables = {part: ([], [0.99, 0.01]) for part in parts}
    for train in range(trains):
        causes = np.random.default_rng(train).permutation([*parts[:supplies], f"p{train}"])
        tables[f"t{train}"] = mpe.NoisyOr(dict.fromkeys(causes.tolist(), 1.0), present="failed")
    return Model.bayesian(dict.fromkeys(tables, ("ok", "failed")), tables)


def test_inputs_that_gates_share_are_computed_once():
    model = shared_supplies()
    nets = [packed.form(True).net for packed in (PackedModel(model), gate_form.pack(model))]

    plain, shared = (finish(OrderSearch(net, MemoryBudget(2**30)).improve(0)) for net in nets)

    assert shared.cost < 2**11 and plain.cost > 2**35


def test_the_engine_sums_shared_logic_exactly():
    evidence = {"t0": "failed", "t1": "failed"}

    found = mpe.posteriors(shared_supplies(), evidence, work=1e8)

    supply = 1 - 0.99**40
    assert found.exact
    assert found.probabilities["s7"]["failed"] == pytest.approx(0.01 / (supply + 1e-4 * 0.99**40))


def test_a_diagnosis_is_exact_where_many_faults_decide_every_test():
    model = shared_supplies()

    found = mpe.diagnose(model, {"t0": "failed"}, faults=["s*", "p*"], work=1e9, normal={"*": "ok"})

    assert found.exact
    works = 0.99**41 * 0.01 / (1 - 0.99**41)  # of another train
    bits = -works * math.log2(works) - (1 - works) * math.log2(1 - works)
    assert found.next_tests[0].information == pytest.approx(bits)
