"""Small queries are answered from a circuit, and look like any other."""

import asyncio
import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.actors.warm_up import sample_model
from anytime_mpe.inference.exact import pruned
from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.policies.planning.portfolio import with_tuned
from anytime_mpe.queries.circuit_keys import MPE_CIRCUIT
from tests.actors.fakes import PATIENCE, eventually
from tests.inference.test_compiled import naive_bayes
from tests.inference.test_pruned import banded

GRID, SEEN = sample_model(), {"5": "yes", "9": {"no": 0.2, "yes": 3.0}}
QUESTIONS = [
    ("solve", {}, "clique-tree"),
    ("solve", {"seed": 1}, "clique-tree"),
    ("solve", {"over": ["7", "1"]}, "marginal-search"),
    ("posteriors", {}, "sum-tree"),
    ("posteriors", {"of": ["7", "1"]}, "sum-tree"),
]


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(2) as engine:
        yield engine


def was_compiled(result):
    return "compiled" in result.plan.reasons[0]


def answer_of(result):
    varying = ("elapsed", "plan", "activity", "trace", "solver", "work")
    return {key: value for key, value in result.to_dict().items() if key not in varying}


def assert_close(ours, theirs):
    if isinstance(ours, dict):
        assert list(ours) == list(theirs)
        for key in ours:
            assert_close(ours[key], theirs[key])
    else:
        assert ours == theirs or ours == pytest.approx(theirs)


@pytest.mark.parametrize(("method", "options", "solver"), QUESTIONS)
def test_the_result_is_that_of_the_solver(engine, method, options, solver):
    ask, model = getattr(engine, method), sample_model()
    expected = ask(model, SEEN, PATIENCE, solvers=[solver], **options)

    for result in (ask(model, SEEN, PATIENCE, **options) for _ in range(2)):
        assert was_compiled(result) and not was_compiled(expected)
        assert type(result) is type(expected) and result.solver == solver
        assert_close(answer_of(result), answer_of(expected))
        assert [run.solver for run in result.activity] == [solver]
        assert result.plan.features["evidence_share"] == 1 / 16
        assert not (result.values if method == "posteriors" else result.states).flags.writeable


@pytest.mark.parametrize("method", ["solve", "posteriors"])
def test_impossible_evidence_has_its_conflict(engine, method):
    model, seen = naive_bayes(2, 0.1), {"s0": "no", "cause": "no", "proof": "yes"}

    for result in (getattr(engine, method)(model, seen, PATIENCE) for _ in range(2)):
        assert was_compiled(result) and result.status == "impossible"
        assert result.conflict == ("cause", "proof")
        expected = getattr(engine, method)(model, seen, PATIENCE, **named(method))
        assert answer_of(result) == answer_of(expected)


def named(method):
    return {"solvers": ["clique-tree" if method == "solve" else "sum-tree"]}


@pytest.mark.parametrize("duplicate", [copy.copy, replace, lambda r: pickle.loads(pickle.dumps(r))])
def test_a_copy_has_the_fields_that_were_not_read(engine, duplicate):
    result = engine.solve(GRID, SEEN, PATIENCE)

    other = duplicate(result)

    assert (other.plan, other.trace, other.activity) == (result.plan, result.trace, result.activity)
    assert other.trace[0].log10_prob == result.log10_prob


def test_a_query_streams_its_result_once(engine):
    estimates, results = [], []
    query = engine.submit(GRID, SEEN, on_estimate=estimates.append, on_result=results.append)

    async def awaited():
        return await query

    assert query.done() and not query.extend(1)
    assert list(query) == [query.result()] == [asyncio.run(awaited())]
    assert eventually(lambda: results == estimates == [query.result()])


def test_a_start_stays_only_if_nothing_beats_it(engine):
    model = naive_bayes(1, 0.1)
    for state in ("no", "yes"):
        start = engine.solve(model, {"cause": state})
        tied = engine.solve(model, start=start)
        beaten = engine.solve(model, {"s0": "no"}, start=start)

        assert was_compiled(tied) and (tied.solver, tied.assignment) == ("start", start.assignment)
        assert beaten.assignment["cause"] == "no"


def test_a_case_that_would_underflow_goes_to_the_solvers(engine):
    model, seen = naive_bayes(100, 1e-6), {f"s{n}": "no" for n in range(100)} | {"proof": "yes"}
    assert was_compiled(engine.solve(model))

    result, posteriors = (
        engine.solve(model, seen, PATIENCE),
        engine.posteriors(model, seen, PATIENCE),
    )

    assert result.log10_prob == pytest.approx(math.log10(0.5) - 600)
    assert posteriors.log10_evidence == pytest.approx(result.log10_prob)


def test_a_larger_model_is_compiled_once_it_is_used_again(engine):
    model = naive_bayes(500, 0.1)
    first = engine.solve(model, {"s0": "no"}, PATIENCE)

    assert not was_compiled(first)
    assert eventually(lambda: was_compiled(engine.solve(model)))
    assert np.array_equal(engine.solve(model, {"s0": "no"}).states, first.states)
    assert not was_compiled(engine.solve(model, deadline=PATIENCE, top_k=2))


def test_a_full_or_closed_engine_refuses_small_queries_too():
    with mpe.Engine(1, max_queries=1) as engine:
        engine.solve(GRID)
        engine.submit(GRID, deadline=PATIENCE, solvers=["gibbs"])
        with pytest.raises(mpe.OverloadedError):
            engine.solve(GRID)
    with pytest.raises(RuntimeError, match="closed"):
        engine.solve(GRID)


def test_a_profile_joins_only_the_lineups_that_search_locally():
    proving, tuned = {"greedy": 20.0, "branch-and-bound": 1.0}, Restarts("fixed", 7, "profile")
    plan = Plan({}, False, (proving, {"tabu": 3.0}))

    joined = with_tuned(plan, "sgs-un", tuned, add=True)

    assert joined.lineups == (proving, {"tabu": 0.5, "sgs-un": 0.5})
    assert joined.restarts == {"sgs-un": tuned}
    assert with_tuned(replace(plan, inline=True), "sgs-un", tuned, add=True).restarts == {}


@pytest.fixture(scope="module", params=[6, 8], ids=["beside a circuit", "alone"])
def wide(engine, request):
    """A model whose pruned tree is ready, and findings that leave little of it."""
    model = banded(0, variables=30, reach=9, zeros=0.0, sizes=(request.param, request.param + 1))
    seen = {str(variable): "1" for variable in range(0, 30, 2)}
    assert eventually(lambda: was_pruned(engine.solve(model, seen, PATIENCE)))
    assert bool(engine.dispatcher.compiled.circuits.get(model, MPE_CIRCUIT).unpruned) == (
        request.param == 6
    )
    return model, seen


def was_pruned(result):
    return "prune" in result.plan.reasons[0]


def test_a_pruned_tree_gives_the_result_of_the_solver(engine, wide):
    model, seen = wide
    seen = seen | {"1": dict(zip(model.states("1"), [0.1, 2, 0, 1, 1, 0.5, 3, 1], strict=False))}
    expected = engine.solve(model, seen, PATIENCE, solvers=["clique-tree"])

    for result in (
        engine.solve(model, seen, PATIENCE),
        engine.submit(model, seen, PATIENCE).result(),
    ):
        assert was_pruned(result) and result.work > 0
        assert_close(answer_of(result), answer_of(expected))


def test_a_case_that_leaves_too_large_a_tree_goes_to_a_circuit_or_the_solvers(
    engine, wide, monkeypatch
):
    model, seen = wide
    best = engine.solve(model, seen, PATIENCE)
    monkeypatch.setattr(pruned, "MOST_TERMS", 10)

    result = engine.solve(model, seen, PATIENCE)

    assert was_pruned(best) and not was_pruned(result)
    assert was_compiled(result) == bool(
        engine.dispatcher.compiled.circuits.get(model, MPE_CIRCUIT).unpruned
    )
    assert result.status == "optimal" and result.log10_prob == pytest.approx(best.log10_prob)
