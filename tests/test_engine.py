"""Options, life cycle and inline runs. What both hosts share is in actors/test_contract.py."""

import gc
import math
import multiprocessing
import os
import runpy
import threading
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import pytest

import anytime_mpe as mpe
from anytime_mpe.model.likelihoods import Likelihoods
from anytime_mpe.policies.planning.planner import Planner
from anytime_mpe.policies.planning.profile import Profile
from tests.actors.fakes import (
    PATIENCE,
    Enumerate,
    Hang,
    Script,
    Tell,
    coins,
    eventually,
    heads,
    registered,
    team,
    told,
)
from tests.reference import joint_table, random_model

COINS = coins()


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(2) as engine:
        yield engine


@pytest.fixture
def inline(monkeypatch):
    plan = Planner.plan
    monkeypatch.setattr(Planner, "plan", lambda *args: replace(plan(*args), inline=True))


@pytest.mark.parametrize("seed", range(30))
def test_solve_proves_what_enumeration_finds(engine, seed):
    model = random_model(seed)
    result = engine.solve(model, {"1": "0", "4": "0"}, PATIENCE)

    best = joint_table(model, result.findings).max()
    assert result.status == ("optimal" if best > -math.inf else "impossible")
    assert result.log10_prob == result.log10_upper_bound == pytest.approx(best)


def test_the_shared_engine_answers():
    assert mpe.solve(COINS, {"c0": "0"}, PATIENCE).states.tolist() == heads(4).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deadline": 0}, "deadline must be more than 0"),
        ({"deadline": math.nan}, "deadline must be finite"),
        ({"deadline": 10**400}, "deadline must be finite"),
        ({"deadline": "1s"}, "deadline must be a number"),
        ({"top_k": 0}, "top_k must be at least 1"),
        ({"top_k": 2.5}, "top_k must be a whole number"),
        ({"seed": True}, "seed must be a whole number"),
        ({"gap": -1}, "gap must be at least 0"),
        ({"target": math.inf}, "target must be finite"),
        ({"memory_limit": "lots"}, "such as '500MB'"),
        ({"memory_limit": 0}, "memory_limit must be at least 1"),
        ({"solvers": []}, "one or more names"),
        ({"solvers": ["tabbu"]}, "Did you mean 'tabu'"),
        ({"solvers": ["tabu"], "portfolio": "p.yaml"}, "not both"),
        ({"portfolio": 3}, "must be the path"),
        ({"profile": Profile("another", "sgs-un", 5)}, "another model"),
        ({"start": [0, 1]}, "start must be an earlier Result"),
        ({"on_estimate": 1}, "must be a function"),
    ],
)
def test_a_bad_query_option_is_refused(engine, options, message):
    with pytest.raises(mpe.InputError, match=message):
        engine.submit(COINS, **options)


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": "2"}, {"max_queries": 0}])
def test_a_bad_engine_option_is_refused(options):
    with pytest.raises(mpe.InputError, match=next(iter(options))):
        mpe.Engine(**options)


@pytest.mark.parametrize(("text", "size"), [("2 MB", 2**21), ("1.5mib", 3 * 2**19), ("4096", 4096)])
def test_a_memory_limit_may_be_text(engine, text, size):
    tell = team(a=Tell(lambda task: task.memory.available))

    result = engine.solve(COINS, {}, PATIENCE, portfolio=tell, memory_limit=text)

    assert told(result) == [str(size // 2)] * 2


def test_an_inline_lineup_runs_in_the_callers_thread(engine, inline):
    with registered("tell", Tell(lambda _: threading.get_ident())) as name:
        result = engine.solve(COINS, {}, PATIENCE, solvers=[name])

    assert told(result)[0] == str(threading.get_ident())


def test_an_inline_lineup_that_takes_long_is_carried_on_by_a_worker(engine, inline):
    class Wanderer:
        def search(self, task):
            first = threading.get_ident()
            while threading.get_ident() == first:
                yield None
            yield from Enumerate().search(task)

    with registered("wanderer", Wanderer()) as name:
        assert engine.solve(COINS, {}, PATIENCE, solvers=[name]).status == "optimal"


def test_the_deadline_holds_and_the_next_query_works_when_every_worker_hangs(engine, tmp_path):
    try:
        query = engine.submit(COINS, {}, PATIENCE, portfolio=team(a=Hang(tmp_path / "release")))
        eventually(lambda: query.best().states is not None)
        stuck = engine.solve(COINS, {}, 0.02, portfolio=team(a=Hang(tmp_path / "release")))
        query.cancel()

        assert stuck.elapsed < PATIENCE
        assert engine.solve(COINS, {}, PATIENCE, portfolio=team(a=Enumerate())).status == "optimal"
    finally:
        (tmp_path / "release").touch()


def test_close_ends_the_queries_and_every_thread():
    before = set(threading.enumerate())
    with mpe.Engine(3) as engine:
        portfolio = team(a=Script(heads(1, 200)))
        query = engine.submit(coins(200), {}, PATIENCE, portfolio=portfolio, on_result=id)
        next(iter(query))

    assert query.done() and query.result().status == "feasible"
    assert set(threading.enumerate()) <= before
    with pytest.raises(RuntimeError, match="closed"):
        engine.submit(COINS)


def test_close_may_overtake_a_submit_that_has_a_callback(monkeypatch):
    engine, start, results = mpe.Engine(1), threading.Thread.start, []
    host_close, may_close, closed = engine.dispatcher.host.close, threading.Event(), Future()
    closer = threading.Thread(target=lambda: closed.set_result(engine.close()))

    def begin_closing(*_):
        start(closer)
        engine.dispatcher.keeper.closing.wait()

    def finish_closing():
        may_close.set()
        closer.join()

    monkeypatch.setattr(engine.dispatcher.host, "submit", begin_closing)
    monkeypatch.setattr(engine.dispatcher.host, "close", lambda: (may_close.wait(), host_close()))
    monkeypatch.setattr(threading.Thread, "start", lambda own: (finish_closing(), start(own)))
    with pytest.raises(RuntimeError, match="closed"):
        engine.submit(COINS, solvers=["greedy"], on_result=results.append)
    finish_closing()

    assert closed.done()
    assert not results


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork_an_engine_and_its_queries_raise(engine):
    query = engine.submit(COINS, {}, PATIENCE, portfolio=team(a=Script()))

    def child():
        uses = [query.best, query.done, query.cancel, query.result, lambda: query.extend(1)]
        for use in [lambda: engine.solve(COINS, deadline=0.01), *uses]:
            with pytest.raises(RuntimeError, match="fork"):
                use()
        engine.close()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(PATIENCE)

    assert process.exitcode == 0
    assert not query.done()
    query.cancel()


def test_soft_findings_reach_the_solvers_in_bulk(engine, monkeypatch):
    model = mpe.Model.markov({f"Node{n}": ["Low", "High"] for n in range(200)}, [])
    evidence = {f"NODE{n}": {"low": 10, "high": 100 * (n % 2)} for n in range(200)}
    monkeypatch.delattr(Likelihoods, "_rows")

    result = engine.solve(model, evidence, PATIENCE)

    assert result.states.tolist() == [0, 1] * 100
    assert result.log10_prob == result.log10_upper_bound == pytest.approx(300)


def test_a_forgotten_engine_finishes_its_query_and_then_ends():
    before = set(threading.enumerate())

    assert mpe.Engine(1).submit(coins(200), {}, PATIENCE).result().status == "optimal"

    assert eventually(lambda: gc.collect() >= 0 and set(threading.enumerate()) <= before)


def test_the_monitor_example_ends_with_an_answer(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples/monitor.py"), run_name="__main__")

    lines = capsys.readouterr().out.splitlines()
    assert lines[-1].startswith(("final: optimal", "final: feasible"))
    assert len({line.split()[0] for line in lines[:-1]}) > 1
