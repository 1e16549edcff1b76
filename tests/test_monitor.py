"""Monitors, and what carries over from an earlier result."""

import asyncio
import gc
import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anytime_mpe as mpe
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.questions.explanation.start import start_from
from tests.actors.fakes import PATIENCE, coins, eventually, extended
from tests.reference import joint_table, random_model
from tests.sums import log10_sum

COINS = coins()
ENDLESS = {"solvers": ["gibbs"]}  # it proves nothing


@pytest.fixture(scope="module", params=[None, "local"], ids=["threads", "ray"])
def engine(request):
    with mpe.Engine(2, ray=request.param, memory_limit="256MB") as engine:
        yield engine


def random_changes(model, rng):
    """States, retractions, lists of states and likelihoods, some above 1."""
    changes = {}
    for name in rng.choice(model.variables, rng.integers(3)).tolist():
        states = model.states(name)
        weights = 3 * rng.random(len(states)) * (rng.random(len(states)) < 0.8)
        weights[rng.integers(len(states))] += 0.1
        forms = [None, None, states[0], states[-1], list(states[:2])]
        changes[name] = [*forms, dict(zip(states, weights, strict=True))][rng.integers(6)]
    return changes


def truth(model, evidence, over):
    """log10 P(x, e), with an axis for each variable of ``over``."""
    joint = joint_table(model, resolve_evidence(model, evidence))
    summed = [] if over is None else [v for v in range(joint.ndim) if str(v) not in over]
    return np.asarray(log10_sum(joint, summed))


@pytest.mark.parametrize("over", [None, ["1", "4"]])
@pytest.mark.parametrize("solvers", [None, ["greedy"]], ids=["proving", "only-carried-bounds"])
@pytest.mark.parametrize("seed", range(6))
def test_proofs_and_bounds_hold_after_any_changes(engine, seed, solvers, over):
    model, rng, evidence = random_model(seed, variables=7), np.random.default_rng(seed), {}
    with engine.monitor(model, over=over, solvers=solvers) as monitor:
        for _ in range(25):
            monitor.update(changes := random_changes(model, rng))
            evidence |= changes
            deadline = rng.choice([1e-5, PATIENCE])
            result, table = monitor.solve(deadline), truth(model, evidence, over)

            assert result.log10_upper_bound >= table.max() - 1e-8 and not result.faults
            if result.states is not None:
                score = table[tuple(result.states[result.states >= 0])]
                assert -math.inf < result.log10_prob <= score + 1e-8
                assert not result.score_is_exact or result.log10_prob == pytest.approx(score)
            if result.status in ("optimal", "impossible") or (deadline > 1 and not solvers):
                assert result.log10_prob == pytest.approx(table.max())
                assert result.status == ("optimal" if table.max() > -math.inf else "impossible")


@given(st.integers(0, 10**6), st.sampled_from([None, ["0", "2"]]))
def test_a_tight_bound_is_still_valid_when_it_is_carried_over(seed, over):
    model, rng = random_model(seed, variables=4), np.random.default_rng(seed)
    asked, evidence = over and np.array([0, 2]), {}
    for _ in range(10):
        bound = truth(model, evidence, over).max()
        findings = resolve_evidence(model, evidence)
        earlier = mpe.Result(model, findings, log10_upper_bound=bound, over=asked)
        evidence |= random_changes(model, rng)

        start = start_from(earlier, model, resolve_evidence(model, evidence), asked)

        assert start.bound >= truth(model, evidence, over).max() - 1e-9


def test_a_proof_carries_over_to_a_finding_that_agrees_with_it_but_not_to_a_retraction(engine):
    proved = engine.solve(COINS, {"c0": "0"}, PATIENCE)
    agreeing = {"c0": "0", "c1": proved.assignment["c1"]}

    assert engine.solve(COINS, agreeing, PATIENCE, start=proved, **ENDLESS).status == "optimal"
    assert start_from(proved, COINS, resolve_evidence(COINS, {}), None).bound == math.inf
    assert start_from(proved, COINS, proved.findings, np.array([1])).bound == math.inf


def test_a_start_from_another_model_is_matched_by_name(engine):
    def model(names, states):
        return mpe.Model.markov(dict.fromkeys(names, states), [([n], [1, 2]) for n in names])

    earlier = engine.solve(model("abc", ["x", "y"]), {"b": "x"}, PATIENCE)
    later = model("cbd", ["y", "x"])

    start = start_from(earlier, later, resolve_evidence(later, {"b": "x"}), None)

    assert later.named(start.answer.states) == {"c": "y", "b": "x", "d": "y"}
    assert start.changed.tolist() == [2] and start.bound == math.inf
    assert engine.solve(later, {}, PATIENCE, start=earlier).log10_prob == pytest.approx(np.log10(8))
    with pytest.raises(mpe.InputError, match="none of these variables"):
        engine.solve(COINS, start=earlier)


def test_findings_that_were_proved_lately_need_no_time(engine):
    with engine.monitor(COINS) as monitor:
        for state in "01":
            monitor.update({"c0": state})
            monitor.solve(PATIENCE)
        for state in "1010":
            monitor.update({"c0": state})
            result = monitor.solve(1e-6)

            assert (result.status, result.assignment["c0"]) == ("optimal", state)


def test_the_answer_carries_over_before_any_worker_is_asked(engine):
    with engine.monitor(COINS, **ENDLESS) as monitor:
        monitor.update({"c5": "0"})
        query = monitor.submit(PATIENCE)
        first = query.best()
        query.cancel()

    assert first.assignment["c5"] == "0" and first.trace[0].solver == "start"


def test_a_failed_update_changes_nothing(engine):
    with engine.monitor(COINS) as monitor:
        monitor.update({"c0": "1"})
        for bad in ({"c0": None, "c1": "edge"}, {"c0": "0", "c99": None}, ["c0"], None):
            with pytest.raises(mpe.InputError):
                monitor.update(bad)

        assert monitor.solve(PATIENCE).findings.observed.tolist() == [1, -1, -1, -1, -1, -1]
    with pytest.raises(RuntimeError, match="closed"):
        monitor.solve()


def test_none_retracts_a_finding_even_where_a_state_has_that_name(engine):
    model = mpe.Model.bayesian({"Fault": ["None", "Leak"]}, {"Fault": ([], [0.2, 0.8])})
    with engine.monitor(model) as monitor:
        monitor.update({"Fault": "None"})
        monitor.update({"Fault": None})

        assert monitor.solve(PATIENCE).assignment == {"Fault": "Leak"}


def test_one_search_runs_between_calls_and_ends_when_nobody_asks(engine):
    with engine.monitor(COINS, idle=PATIENCE, **ENDLESS) as monitor:
        monitor.update({"c0": "0"})
        monitor.solve(0.001)
        (search,) = engine.dispatcher.keeper.running.values()
        monitor.update({"c0": "0"})  # as it was
        monitor.solve(0.001)

        assert list(engine.dispatcher.keeper.running.values()) == [search]
    assert not engine.dispatcher.keeper.running

    monitor = engine.monitor(COINS, idle=0.05, **ENDLESS)
    monitor.update({"c0": "0"})
    monitor.submit(1000).cancel()
    eventually(lambda: not engine.dispatcher.keeper.running)


def test_a_query_keeps_its_findings_and_its_deadline_across_an_update(engine):
    with engine.monitor(COINS, idle=0, **ENDLESS) as monitor:
        monitor.update({"c0": "0"})
        query, first = extended(monitor.submit, 0.1)
        monitor.update({"c0": "1"})
        time.sleep(first + 0.05)

        assert not query.done() and query.best().assignment["c0"] == "0"
        query.cancel()
        assert not engine.dispatcher.keeper.running


def test_posteriors_follow_the_findings(engine):
    model = random_model(3, zeros=0.0)
    with engine.monitor(model) as monitor:
        for evidence, of in ({"0": "0"}, None), ({"0": "0"}, ["2"]), ({"0": None}, ["2"]):
            monitor.update(evidence)
            expected = engine.posteriors(model, evidence, PATIENCE, of)

            for deadline in (PATIENCE, 1e-6):
                posteriors = monitor.posteriors(deadline, of)
                assert posteriors.exact and posteriors.values == pytest.approx(expected.values)


def test_threads_and_event_loops_share_a_monitor(engine):
    async def watch(name):
        for state in "01" * 5:
            monitor.update({name: state})
            assert (await monitor.submit(PATIENCE)).assignment[name] == state

    with engine.monitor(COINS) as monitor, ThreadPoolExecutor(4) as threads:
        list(threads.map(asyncio.run, map(watch, COINS.variables[2:])))


def test_no_objects_pile_up():
    def objects_after(updates):
        for number in range(updates):
            monitor.update({"c0": {"0": 1, "1": number + 1}, "c2": str(number % 2)})
            monitor.solve(PATIENCE)
        gc.collect()
        return len(gc.get_objects())

    with mpe.Engine(1) as engine, engine.monitor(COINS) as monitor:
        before = objects_after(50)

        assert objects_after(500) - before < 250
