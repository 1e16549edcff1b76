"""What an engine promises, on threads and on Ray alike."""

import asyncio
import gc
import math
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client

import numpy as np
import psutil
import pytest

from anytime_mpe import Engine, Model, OverloadedError, Progress
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import prepare_for_ray
from anytime_mpe.actors.warm_up import sample_model
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.model.generators.building import field
from anytime_mpe.model.plan import Restarts
from anytime_mpe.policies.planning.profile import Profile
from tests.actors.fakes import (
    PATIENCE,
    Enumerate,
    Follower,
    Hang,
    Hog,
    Script,
    Tell,
    coins,
    eventually,
    extended,
    heads,
    registered,
    team,
    told,
)
from tests.actors.repeating import course, glass, questions
from tests.actors.splitting import Splitter, check_proof, torus
from tests.reference import joint_table, random_model

MAX_QUERIES = 12
COINS = coins()


@pytest.fixture(scope="module", params=[None, "local"], ids=["threads", "ray"])
def engine(request):
    """On Ray its workers have a relay, as on a large cluster. In test_cluster.py they have none."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param:
            prepare_for_ray()
            patch.setattr("anytime_mpe.actors.hosts.on_ray.relays.DIRECT_WORKERS", 1)
        options = {"memory_limit": "256MB", "max_queries": MAX_QUERIES}
        with Engine(2, ray=request.param, **options) as engine:
            yield engine


def run(engine, solvers, model=COINS, evidence=None, **options):
    return engine.solve(model, evidence, PATIENCE, portfolio=team(**solvers), **options)


def running(engine, *steps, **options):
    return engine.submit(COINS, {}, PATIENCE, portfolio=team(a=Script(*steps)), **options)


@pytest.mark.parametrize("seed", range(12))
def test_proofs_and_rankings_agree_with_the_joint_table(engine, seed):
    model = random_model(seed, variables=6, zeros=0.35)
    result = run(engine, {"all": Enumerate()}, model, {"0": "0", "3": "0"}, top_k=4)

    joint = np.sort(joint_table(model, result.findings), axis=None)[::-1]
    expected = joint[joint > -math.inf][:4]
    assert result.status == ("optimal" if len(expected) else "impossible")
    assert result.log10_upper_bound == result.log10_prob == pytest.approx(joint[0])
    assert [other.log10_prob for other in result.alternatives] == pytest.approx(expected[1:])
    assert result.alternatives_proved or not len(expected)


def test_the_default_plan_finds_the_optimum(engine):
    model = random_model(5, variables=10, zeros=0.1, directed=True)
    optimum = joint_table(model, engine.solve(model, deadline=0.01).findings).max()

    result = engine.solve(model, deadline=PATIENCE, target=optimum)

    assert result.log10_prob == pytest.approx(optimum)
    assert result.plan.lineups and result.activity and not result.faults


def test_the_plan_is_made_again_for_what_simplification_leaves(engine):
    """Every pair is joined, but fields so strong that each variable has just one useful state."""
    pairs = np.argwhere(np.triu(np.ones((150, 150)), 1))
    couplings = np.random.default_rng(0).normal(0, 0.01, (len(pairs), 4))
    fields = (np.arange(150)[:, None], np.tile([0.0, -20.0], (150, 1)))
    model = field(np.full(150, 2), [(pairs, couplings), fields]).model

    result = engine.solve(model, deadline=PATIENCE, solvers=["branch-and-bound"])

    assert result.status == "optimal" and result.plan.exact
    assert (result.plan.features["measured"], result.plan.features["core_nodes"]) == (1, 0)


def test_the_workers_follow_a_plan_that_was_made_again(engine):
    query = engine.submit(sample_model(60), deadline=PATIENCE)

    def every_solver_of_the_new_plan_has_run():
        estimate = query.best()
        if estimate.plan and estimate.plan.features["measured"]:
            lineups = enumerate(estimate.plan.lineups)
            planned = {(name, worker) for worker, lineup in lineups for name in lineup}
            return planned <= {(work.solver, work.worker) for work in estimate.activity}

    assert eventually(every_solver_of_the_new_plan_has_run)
    query.cancel()


def relay_of(engine):
    if not hasattr(engine.dispatcher.host, "_workers"):
        pytest.skip("Threads have no relay.")
    return eventually(lambda: engine.dispatcher.host._workers.roster()[0].relay)


def test_a_relay_turns_away_whoever_lacks_its_key(engine):
    with pytest.raises(AuthenticationError):
        Client(relay_of(engine)[1].name, authkey=b"another key")


def test_a_shared_proof_is_right_though_the_relay_is_killed(engine, tmp_path):
    actor, address = relay_of(engine)
    relay = psutil.Process(actor.__ray_call__.remote(lambda _: os.getpid()).future().result())

    def kill_and_await_another():
        relay.kill()
        eventually(lambda: relay_of(engine)[1] != address)

    assert not check_proof(engine, 1, tmp_path, kill_and_await_another, is_noted=False).faults


def test_the_workers_share_one_proof(engine, tmp_path):
    assert not check_proof(engine, 1, tmp_path).faults


def test_a_shared_proof_repeats_when_limited_by_work(engine):
    first, second = (run(engine, {"a": Splitter()}, torus(1), work=1e10) for _ in range(2))

    assert first.status == "optimal" and course(first) == course(second)


def test_a_large_new_model_is_packed_and_solved(engine):
    result = run(engine, {"a": Script(heads(298, 300), ends=True)}, coins(300))

    assert result.assignment["c299"] == "1"


def test_without_a_ranking_the_alternatives_are_the_best_seen(engine):
    steps = [heads(1), heads(3), heads(3), heads(0), heads(2)]
    result = run(engine, {"a": Script(*steps, ends=True)}, top_k=3)

    assert [other.states.sum() for other in (result, *result.alternatives)] == [4, 3, 2]
    assert not result.alternatives_proved


def test_the_deadline_ends_a_query_that_has_no_answer(engine):
    result = engine.solve(COINS, deadline=0.05, portfolio=team(a=Script()))

    assert (result.status, result.assignment, result.log10_prob) == ("unknown", None, -math.inf)
    assert result.elapsed >= 0.05


def test_estimates_improve_and_end_at_the_result(engine):
    script = Script(heads(0), heads(2), heads(1), Progress(None, -4.2), heads(3), ends=True)
    query = engine.submit(COINS, {}, PATIENCE, portfolio=team(a=script))

    seen = [(estimate.log10_prob, -estimate.log10_upper_bound) for estimate in query]

    result = query.result()
    assert all(earlier < later for earlier, later in pairwise(seen))
    assert seen[-1] == (result.log10_prob, 4.2)
    assert (result.solver, result.trace[-1].log10_prob) == ("a", result.log10_prob)


@pytest.mark.parametrize("rule", [{"target": -5.0}, {"gap": 0.5}])
def test_a_target_or_a_gap_stops_the_search(engine, rule):
    result = run(engine, {"a": Script(heads(0), heads(4))}, **rule)

    assert result.states.tolist() == heads(4).tolist()
    assert result.elapsed < PATIENCE


def test_cancel_keeps_the_best_answer(engine):
    query = running(engine, heads(2))
    estimate = next(iter(query))

    query.cancel()

    assert query.done() and not query.extend(1)
    assert query.result().log10_prob == estimate.log10_prob


def test_an_extended_query_works_past_its_first_deadline(engine):
    query, first = extended(partial(engine.submit, COINS, {}, portfolio=team(a=Script())), 0.1)

    assert eventually(lambda: any(work.end > first + 0.1 for work in query.best().activity))
    query.cancel()


def test_one_workers_answer_reaches_the_other(engine):
    result = run(engine, {"first": Script(heads(3)), "second": Follower()}, target=-4.5)

    assert (result.solver, result.states.tolist()) == ("second", heads(4).tolist())


def test_each_solver_and_worker_has_its_own_repeatable_seed(engine):
    solvers = dict.fromkeys("abc", Tell(lambda task: task.seed))
    first, again, other = (set(told(run(engine, solvers, seed=seed))) for seed in (1, 1, 2))

    assert len(first) == 4
    assert first == again and not first & other


@pytest.mark.parametrize(
    "misstep",
    [ZeroDivisionError(), SystemExit(), heads(4)[1:], heads(4) * 2, -heads(4), heads(4) * 1.0, 7],
    ids=["raises", "exits", "short", "too-large", "negative", "floats", "not-progress"],
)
def test_a_faulty_solver_costs_only_its_own_work(engine, misstep):
    result = run(engine, {"bad": Script(heads(0), misstep), "good": Script(heads(2), ends=True)})

    assert result.states.tolist() == heads(2).tolist()
    assert [fault.split(":")[0] for fault in result.faults] == ["bad failed on worker 0"]


def test_a_bound_below_a_known_answer_is_not_believed(engine):
    result = run(engine, {"liar": Script(Progress(heads(2), -9.0), ends=True)})

    assert result.status == "feasible"
    assert result.log10_upper_bound >= joint_table(COINS, result.findings).max()
    assert "liar claimed a bound" in result.faults[0]


def test_a_registered_solver_runs_by_name(engine):
    with registered("by-hand", Enumerate()) as name:
        result = engine.solve(COINS, {"c5": "0"}, PATIENCE, solvers=[name])

    assert (result.status, result.solver) == ("optimal", "by-hand")
    assert result.states.tolist() == heads(3).tolist()


def test_the_memory_limit_is_split_over_the_workers(engine):
    result = run(engine, {"a": Tell(lambda task: task.memory.available)}, memory_limit="2MB")

    assert told(result) == [str(2**20)] * 2


def test_a_solver_past_the_memory_limit_retires(engine):
    result = run(engine, {"hog": Hog(2**30)})

    assert result.status == "unknown"
    assert "hog stopped" in result.faults[0]


def test_concurrent_queries_share_the_engines_memory(engine):
    hogs = {"a": Hog(100 * 2**20), "b": Hog(100 * 2**20)}
    first = engine.submit(COINS, {}, PATIENCE, portfolio=team(**hogs))
    eventually(lambda: len(first.best().activity) == 2)

    refused = run(engine, hogs)
    first.cancel()

    assert len(refused.faults) == 2
    assert eventually(lambda: run(engine, hogs, target=-9).states is not None)


@pytest.mark.parametrize("count", [6, 2000])
def test_a_dropped_model_is_freed_in_every_process(engine, count):
    def copies(task):
        arrays = [thing.probabilities for thing in gc.get_objects() if type(thing) in holders]
        return sum(array[-1] == 0.123 for array in arrays if len(array))

    holders = Model, PackedModel
    model = Model([2] * count, [0, 1], [0], [1, 0.123])
    assert "0" not in told(run(engine, {"a": Tell(copies)}, model))
    watch = weakref.ref(model)

    del model

    eventually(lambda: watch() is None)
    eventually(lambda: told(run(engine, {"a": Tell(copies)})) == ["0", "0"])


def test_a_query_whose_own_state_is_past_its_limit_is_refused(engine):
    model = Model([2] * 100_000, [0], [], [])

    result = engine.solve(model, deadline=PATIENCE, memory_limit="2MB")

    assert result.status == "unknown"
    assert "memory_limit is too small" in result.faults[0]


def test_a_query_starts_from_an_earlier_result(engine):
    earlier = run(engine, {"all": Enumerate()})

    result = run(engine, {"a": Script(ends=True)}, evidence={"c5": "0"}, start=earlier)

    assert (result.solver, result.states.tolist()) == ("start", heads(3).tolist())


def test_an_earlier_result_that_the_evidence_rules_out_is_mended(engine):
    earlier = run(engine, {"a": Script(heads(2), ends=True)})

    result = run(engine, {"a": Script(ends=True)}, evidence={"c0": "1"}, start=earlier)

    assert (result.solver, result.states.tolist()) == ("start", [1, 0, 1, 1, 0, 0])
    assert result.status == "feasible" and not result.faults


def test_long_queries_hold_up_no_short_one_and_too_many_are_refused(engine):
    long = [running(engine, heads(0)) for _ in range(MAX_QUERIES - 1)]

    assert run(engine, {"all": Enumerate()}).status == "optimal"
    long.append(running(engine, heads(0)))
    with pytest.raises(OverloadedError, match="max_queries"):
        running(engine)

    assert eventually(lambda: all(query.best().states is not None for query in long))
    for query in long:
        query.cancel()


def test_many_threads_each_get_their_own_answer(engine):
    def ask(number):
        evidence = {f"c{2 + number % 4}": "0"}
        return evidence, run(engine, {"all": Enumerate()}, evidence=evidence).assignment

    with ThreadPoolExecutor(8) as pool:
        for evidence, assignment in pool.map(ask, range(40)):
            assert {name for name, state in assignment.items() if state == "0"} == {"c0", *evidence}


def test_asyncio_streams_awaits_and_cancels(engine):
    async def main():
        query = engine.submit(COINS, {}, PATIENCE, portfolio=team(all=Enumerate()))
        estimates = [estimate async for estimate in query]
        assert estimates[-1].log10_prob == (await query).log10_prob > -math.inf
        assert (await engine.submit(COINS, {}, 0.02, portfolio=team(a=Script()))).states is None

        endless = running(engine)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(endless, 0.02)
        assert endless.done()

    asyncio.run(main())


def test_a_stuck_callback_stalls_nothing_and_then_gets_the_latest(engine):
    release, estimates, results = threading.Event(), [], []

    def slow(estimate):
        release.wait()
        estimates.append(estimate)

    script = Script(*map(heads, range(5)), ends=True)
    result = run(engine, {"a": script}, on_estimate=slow, on_result=results.append)
    release.set()

    assert eventually(lambda: results) == [result]
    assert len(estimates) <= 2 and estimates[-1].log10_prob == result.log10_prob


def test_restarts_are_fitted_online(engine):
    model = random_model(1, variables=120, zeros=0.0, directed=True, ties=False)
    query = engine.submit(model, {}, PATIENCE, solvers=["sgs-un"])

    assert eventually(
        lambda: (plan := query.best().plan) and plan.restarts["sgs-un"].source == "online"
    )
    query.cancel()


def test_a_small_query_is_over_when_submit_returns(engine):
    queries = engine.submit(COINS), engine.submit_posteriors(COINS), engine.submit(COINS, over="c0")

    assert all(query.done() and query.best().status == "optimal" for query in queries)


def test_a_profile_sets_its_solvers_cutoff(engine):
    profile = Profile(COINS.digest, "sgs-un", 77)

    result = engine.solve(COINS, {}, PATIENCE, profile=profile, solvers=["sgs-un"], target=-9)
    small = engine.solve(COINS, {}, PATIENCE, profile=profile)

    assert result.plan.restarts["sgs-un"] == Restarts("fixed", 77, "profile")
    assert small.plan.lineups == ({"clique-tree": 1.0},)


def test_a_solver_that_hangs_is_replaced_and_its_neighbours_carry_on(engine, tmp_path):
    solvers = {
        "hang": Hang(tmp_path / "release"),
        "after": Script(*[None] * 5000, heads(3), ends=True),
        "c": Script(ends=True),
        "d": Script(ends=True),
    }
    try:
        result = run(engine, solvers)
    finally:
        (tmp_path / "release").touch()

    assert result.faults == ("hang hung on worker 0, which was replaced.",)
    assert result.states.tolist() == heads(3).tolist()


def test_a_short_query_on_a_known_model_has_its_first_answer_from_the_caller(engine):
    model = sample_model(30)
    engine.solve(model, {}, PATIENCE, target=-1e9)

    def is_answered_at_once():
        query = engine.submit(model, {"7": "yes"}, 0.04)
        first = query.best()
        query.cancel()
        return first.solver == "greedy" and first.assignment["7"] == "yes"

    eventually(is_answered_at_once)


def test_a_query_that_is_limited_by_work_takes_the_same_course_on_either_host(engine):
    with Engine(2, memory_limit="256MB") as other:
        for ask in questions().values():
            result = ask(engine, glass())
            assert result.repeatable and course(result) == course(ask(other, glass()))
