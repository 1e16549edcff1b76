"""A query that is limited by work takes one course, whatever happens around it."""

import itertools
import time

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe import Engine, InputError, Progress
from anytime_mpe.actors.meta.rounds import OPEN_ROUNDS, SHORTEST_ROUND
from anytime_mpe.actors.warm_up import sample_model
from anytime_mpe.inference.work import UNCOUNTED_SLICE
from anytime_mpe.version import VERSION
from tests.actors.fakes import PATIENCE, Follower, Hang, Hog, Script, coins, eventually, heads, team
from tests.actors.repeating import MANY_COINS, Climber, course, glass, questions


@pytest.fixture(scope="module")
def engine():
    with Engine(2, memory_limit="256MB") as engine:
        yield engine


@pytest.mark.parametrize("question", questions())
def test_neither_caches_nor_other_queries_change_a_result(engine, question):
    ask, model = questions()[question], glass()
    first = ask(engine, model)
    for _ in range(3):  # which fills the model's caches
        engine.solve(model, deadline=0.01)
    beside = engine.submit(model, deadline=PATIENCE, solvers=["tabu"])
    again = ask(engine, model)
    beside.cancel()

    assert first.repeatable and not first.timed_out and first.work > 0
    assert course(again) == course(first)


def test_a_compiled_model_gives_the_same_result_as_a_new_one(engine):
    model = sample_model()
    first = engine.solve(model, work=1e8)
    eventually(lambda: engine.solve(model) and engine.dispatcher.compiled.circuits.has_any(model))

    assert first.status == "optimal" and course(engine.solve(model, work=1e8)) == course(first)


def test_a_diagnosis_is_repeated_whole(engine):
    def diagnosis():
        found = engine.diagnose(
            glass(), {"30": "1"}, faults=["0", "1"], normal={"?": "0"}, work=6e7
        )
        assert found.repeatable and found.work_limit == 6e7 and found.work > found.explanation.work
        return found.work, found.faults, found.diagnoses, found.next_tests, found.findings

    assert diagnosis() == diagnosis()


def test_solvers_that_count_nothing_share_at_the_same_points_at_any_speed(engine):
    def run(**pauses):
        solvers = team(**{name: Climber(pause) for name, pause in pauses.items()})
        return engine.solve(MANY_COINS, portfolio=solvers, work=60 * UNCOUNTED_SLICE)

    first = run(a=0.0, b=0.002)

    assert course(first) == course(run(a=0.002, b=0.0))
    assert len(first.trace) > 10
    assert 60 * UNCOUNTED_SLICE <= first.work <= 63 * UNCOUNTED_SLICE


def test_an_answer_reaches_the_other_worker_two_rounds_later(engine):
    result = engine.solve(coins(), portfolio=team(a=Script(heads(1)), b=Follower()), work=3e7)

    first, second = result.trace
    assert (first.solver, second.solver) == ("a", "b")
    assert second.work > 2 * OPEN_ROUNDS * SHORTEST_ROUND


class Counting:
    def search(self, task):
        for slices in itertools.count(1):
            task.count(10 * UNCOUNTED_SLICE)
            yield Progress(log10_upper_bound=-slices)


def test_a_solver_may_count_its_own_work(engine):
    solvers = team(a=Counting(), b=Counting())
    result = engine.solve(MANY_COINS, portfolio=solvers, work=1200 * UNCOUNTED_SLICE)
    assert result.log10_upper_bound == -60


@pytest.mark.parametrize("name", sorted({*mpe.solver_names("posteriors"), *mpe.solver_names()}))
def test_a_solver_takes_the_same_course_twice(engine, name):
    ask = engine.solve if name in mpe.solver_names() else engine.posteriors
    first, again = (ask(glass(), work=3e7, solvers=[name]) for _ in range(2))
    assert first.repeatable and course(first) == course(again)


def test_the_seed_matters(engine):
    one, other = (engine.solve(glass(), work=1e7, solvers=["gibbs"], seed=seed) for seed in (1, 2))
    assert one.trace != other.trace


def test_the_work_that_one_worker_leaves_goes_to_the_other(engine):
    result = engine.solve(MANY_COINS, portfolio=team(a=Script(ends=True), b=Climber()), work=5e7)
    assert result.work == pytest.approx(5e7, rel=0.05) and result.repeatable


def test_the_deadline_still_wins_and_the_result_says_so(engine):
    result = engine.solve(MANY_COINS, {}, 0.05, portfolio=team(a=Climber(0.001)), work=1e12)
    assert result.timed_out and not result.repeatable and "deadline" in result.why_not_repeatable


def test_a_worker_that_ends_no_round_does_not_hide_the_others_answers(engine, tmp_path):
    solvers = team(a=Hang(tmp_path / "go"), b=Script(heads(3)))
    query = engine.submit(coins(), portfolio=solvers, work=1e9)
    eventually(
        lambda: engine.dispatcher.host._meta._running[query.request.query].rounds._ports[1].received
    )
    query.cancel()
    (tmp_path / "go").touch()

    assert np.array_equal(query.result().states, heads(3)) and not query.result().repeatable


def test_a_cancelled_query_is_not_repeatable_and_its_deadline_follows_its_work(engine):
    query = engine.submit(MANY_COINS, portfolio=team(a=Climber(0.001)), work=1e10)
    query.cancel()
    assert query.deadline == 210 and not (query.result().repeatable or query.result().timed_out)


def test_a_worker_that_another_query_hangs_is_run_again(engine, tmp_path):
    def submit():
        return engine.submit(MANY_COINS, portfolio=team(a=Climber(0.002), b=Climber()), work=1e8)

    expected, query = submit().result(), submit()
    eventually(lambda: query.best().trace)
    hung = engine.submit(coins(), deadline=PATIENCE, portfolio=team(a=Hang(tmp_path / "go")))
    eventually(lambda: hung.best().states is not None)
    time.sleep(0.02)
    hung.cancel()
    result = query.result()
    (tmp_path / "go").touch()

    assert result.repeatable and course(result) == course(expected)


class Reserver:
    """Answers by how much memory it sees, and then takes most of that."""

    def search(self, task):
        yield Progress(heads(1))
        seen = task.memory.available
        with task.memory.reserve(seen * 3 // 4):
            yield Progress(heads(2 + (seen > 2**27)))


def test_it_waits_for_memory_that_other_queries_hold():
    with Engine(1, memory_limit="256MB") as engine:
        expected = engine.solve(coins(), portfolio=team(a=Reserver()), work=1e8)
        hog = engine.submit(coins(), deadline=PATIENCE, portfolio=team(a=Hog(200 * 2**20)))
        eventually(lambda: hog.best().states is not None)
        query = engine.submit(coins(), deadline=PATIENCE, portfolio=team(a=Reserver()), work=1e8)
        time.sleep(0.2)
        assert not query.done()
        hog.cancel()
        result = query.result()

    assert result.repeatable and course(result) == course(expected)
    assert np.array_equal(result.states, heads(3))


def test_a_machine_with_too_little_memory_is_owned_up_to(monkeypatch):
    monkeypatch.setattr("anytime_mpe.actors.hosts.thread_host.default_memory_limit", lambda: 2**26)
    with Engine(1) as engine:
        result = engine.solve(coins(), portfolio=team(a=Reserver()), work=1e8)

    assert not result.repeatable and "memory" in result.faults[0]


@pytest.mark.parametrize("options", [{}, {"seed": 7}, {"seed": 7, "solvers": ["clique-tree"]}])
def test_every_result_says_how_it_came_about(engine, options):
    model = sample_model()
    for _ in range(3):
        fields = engine.solve(model, **options).to_dict()

    assert (fields["package_version"], fields["model_digest"]) == (VERSION, model.digest)
    assert (fields["seed"], fields["workers"]) == (options.get("seed", 0), 2)
    assert fields["work"] == fields["trace"][-1]["work"] > 0
    assert not (fields["work_limit"] or fields["repeatable"] or fields["timed_out"])


def test_a_batch_is_repeated_and_owns_up_to_a_deadline(engine):
    def answers(*deadline, **options):
        cases = [{"0": "0"}, {"0": "1"}]
        return list(mpe.solve_cases(glass(), cases, *deadline, engine=engine, **options))

    first, again = answers(work=1e7), answers(work=1e7, at_once=2)

    assert [course(own.result) for own in first] == [course(own.result) for own in again]
    assert first[0].reason is None
    assert "deadline came first" in answers(0.01, work=1e12, solvers=["tabu"])[0].reason


@pytest.mark.parametrize("work", [0, -1, 0.5, "1e9", True, float("nan"), 1e19])
def test_bad_work_is_refused(engine, work):
    for deadline in (None, 1.0):
        with pytest.raises(InputError, match="work must"):
            engine.solve(MANY_COINS, {}, deadline, work=work)
