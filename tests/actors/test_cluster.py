"""Faults on a real cluster of two nodes, both on loopback. The last test takes one node away."""

import gc
import importlib
import os
import socket
import threading
import time
from contextlib import ExitStack, closing
from functools import partial

import pandas as pd
import psutil
import pytest

from anytime_mpe import (
    Engine,
    InputError,
    Progress,
    compare,
    save,
    solve_table,
    solver_names,
    write_answers,
)
from anytime_mpe.actors.hosts.on_ray.runtime.local_cluster import PrivateRay
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import prepare_for_ray
from anytime_mpe.actors.job_runner import JobRunner
from anytime_mpe.inference.exact.pruned import PrunedTree
from tests.actors.fakes import (
    PATIENCE,
    Enumerate,
    Hang,
    Script,
    Tell,
    coins,
    eventually,
    heads,
    idle,
    registered,
    team,
    told,
)
from tests.actors.repeating import MANY_COINS, Climber, course
from tests.actors.splitting import check_proof
from tests.batch.spreading import spread_at_once
from tests.batch.test_blocks import sample, written
from tests.inference.test_pruned import banded
from tests.reference import random_model

pytestmark = pytest.mark.ray
COINS = coins()
TABLE_MODEL = random_model(1, zeros=0.05, ties=False)


@pytest.fixture(scope="module")
def cluster():
    with PrivateRay([2, 2]) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def engine(cluster):
    with Engine(2, ray=cluster.address, memory_limit="64MB") as engine:
        yield engine


@pytest.fixture
def nodes():
    prepare_for_ray()
    return importlib.import_module("anytime_mpe.actors.hosts.on_ray.nodes")


class WaitsFor:
    """Gives a fair answer at once, and the best once ``file`` exists."""

    def __init__(self, file):
        self.file = file

    def search(self, task):
        yield Progress(heads(2))
        for _ in idle():
            yield Progress(heads(4)) if os.path.exists(self.file) else None


def ask(engine, fact):
    """A fact from each worker, once both are there."""

    def from_both():
        facts = told(engine.solve(COINS, {}, 1, portfolio=team(a=Tell(fact))))
        return len(facts) == 2 and [int(fact) for fact in facts]

    return eventually(from_both)


def survive(engine, tmp_path, fault):
    """The result of a query that is in full swing when ``fault`` strikes."""
    ask(engine, lambda _: 0)
    solver = WaitsFor(tmp_path / "go")
    query = engine.submit(COINS, {}, PATIENCE, portfolio=team(a=solver, b=solver), target=-4.5)
    eventually(lambda: len(query.best().activity) == 2)
    before = query.best()

    fault()

    eventually(lambda: query.best().faults)
    assert query.best().log10_prob == before.log10_prob
    (tmp_path / "go").touch()
    result = query.result()
    assert result.states.tolist() == heads(4).tolist()
    assert result.trace[0] == before.trace[0]
    assert engine.solve(COINS, {}, PATIENCE, portfolio=team(a=Enumerate())).status == "optimal"
    return result


def check_table_despite(fault, engine, tmp_path, monkeypatch):
    """No row is lost if ``fault`` strikes while the workers have a table's blocks."""
    cases, faults = sample(TABLE_MODEL, tmp_path / "cases.csv", 400, odd=0), [fault]
    options = {"of": "0", "engine": engine, "on_written": lambda _: faults and faults.pop()()}
    expected = written(TABLE_MODEL, cases, of="0", engine=engine)[0]
    spread_at_once(monkeypatch, late_seconds=0.3, workers=2)

    assert written(TABLE_MODEL, cases, **options)[0] == expected


@pytest.mark.parametrize(
    ("text", "message"), [(None, "no token"), ("\n", "no token"), ("x", "refused")]
)
def test_a_missing_or_wrong_token_is_an_error(cluster, tmp_path, monkeypatch, text, message):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "token"))
    if text:
        (tmp_path / "token").write_text(text)

    with pytest.raises(InputError, match=message):
        JobRunner(ray=cluster.address)


def test_a_ray_that_the_host_joined_is_used_and_left_running(cluster):
    connection = importlib.import_module("anytime_mpe.actors.hosts.on_ray.runtime.connection")
    with ExitStack() as hosts_own:
        connection._join(hosts_own, cluster.address)

        with JobRunner(1, ray="local") as runner:
            [(_, raylet)] = runner.run(lambda _: os.getppid(), [None])

        assert raylet in cluster.raylets
        assert connection.ray.is_initialized()


def test_both_nodes_work_each_with_its_own_memory(cluster, engine):
    assert sorted(ask(engine, lambda _: os.getppid())) == sorted(cluster.raylets)
    assert ask(engine, lambda task: task.memory.available) == [60 * 2**20] * 2


def test_ray_can_ask_no_process_of_ours_for_a_full_collection(engine):
    def generation(_=None):
        [rays] = [thread for thread in threading.enumerate() if thread.name == "PythonGCThread"]
        seen = []

        def note(_, facts):
            if threading.current_thread() is rays:
                seen.append(facts["generation"])

        gc.callbacks.append(note)
        rays.trigger_gc()
        eventually(lambda: seen)
        gc.callbacks.remove(note)
        return seen[0]

    in_meta = engine.dispatcher.host._meta.__ray_call__.remote(generation).future().result()
    assert [generation(), in_meta, *ask(engine, generation)] == [1] * 4


def test_missing_cpus_are_asked_for_and_then_an_error(cluster, engine, nodes, monkeypatch, caplog):
    monkeypatch.setattr(nodes, "FREE_CPU_SECONDS", 0.0)
    monkeypatch.setenv("ANYTIME_MPE_CPU_WAIT", "0.5")

    with pytest.raises(InputError, match="free CPUs, and 5 are needed"):
        Engine(5, ray=cluster.address)

    assert "waiting up to 0.5 s" in caplog.text
    [asked] = nodes.ray.util.placement_group_table().values()
    assert (list(asked["bundles"].values()), asked["state"]) == ([{"CPU": 1}] * 5, "REMOVED")


@pytest.mark.parametrize(
    ("on_node", "message"), [(None, "not installed on"), (("0.0.1", "abc"), "anytime-mpe 0.0.1")]
)
def test_a_node_with_another_package_is_an_error(engine, nodes, monkeypatch, on_node, message):
    driver, ours = os.getpid(), nodes.fingerprinter()()
    monkeypatch.setattr(
        nodes, "fingerprinter", lambda: lambda: ours if os.getpid() == driver else on_node
    )

    with pytest.raises(InputError, match=message):
        Engine(1, ray="auto")


def test_a_late_node_with_another_package_gets_no_work(cluster, engine, nodes, monkeypatch, caplog):
    pool = importlib.import_module("anytime_mpe.actors.hosts.on_ray.worker_pool")
    good, late = sorted(
        nodes._usable_nodes(), key=lambda n: "node:__internal_head__" not in n["Resources"]
    )
    listed, other, ours = [good], cluster.raylets[1], nodes.fingerprinter()()
    monkeypatch.setattr(nodes, "_usable_nodes", lambda: listed)
    monkeypatch.setattr(
        nodes, "fingerprinter", lambda: lambda: ("0.0.1", "abc") if os.getppid() == other else ours
    )

    def is_so(free_cpus):
        workers.check()
        assert len(workers.roster()) <= 1
        return workers.roster() and nodes.ray.available_resources().get("CPU", 0) == free_cpus

    # Each node has one CPU left, so Ray puts a worker on the one that we have not yet seen.
    with (
        closing(nodes.Nodes(2)) as known,
        closing(pool.WorkerPool(2, known, None, print)) as workers,
    ):
        workers.wait_until_ready()
        eventually(lambda: is_so(free_cpus=0))
        listed.append(late)
        eventually(lambda: is_so(free_cpus=1))

        assert list(known.ready) == [good["NodeID"]]
        assert "anytime-mpe 0.0.1" in caplog.text and "It gets no work" in caplog.text


def test_another_version_of_ray_is_named(cluster, engine, nodes, monkeypatch):
    head = importlib.import_module("anytime_mpe.actors.hosts.on_ray.runtime.head")
    theirs = nodes.ray.__version__
    monkeypatch.setattr(nodes.ray, "__version__", "2.0.0")

    with pytest.raises(InputError, match=f"runs Ray {theirs} .* this machine has Ray 2.0.0"):
        head.reach_head(cluster.address)


def test_jobs_run_with_the_users_solvers(cluster, engine):
    def job(number):
        if number < 0:
            raise InputError("Too small.")
        return number**2, "mine" in solver_names()

    with registered("mine", Script()), JobRunner(ray=cluster.address) as runner:
        assert runner.workers == engine.workers  # it shares the engine's CPUs
        outcomes = dict(runner.run(job, range(12)))
        with pytest.raises(InputError, match=r"^Too small\.$"):
            list(runner.run(job, [-1]))

    assert outcomes == {number: (number**2, True) for number in range(12)}


def test_jobs_run_on_both_nodes(cluster, engine):
    def job(_):
        time.sleep(0.05)
        return os.getppid()

    # One node can finish a short batch before the other has started a process.
    with JobRunner(ray=cluster.address) as runner:
        assert eventually(
            lambda: {raylet for _, raylet in runner.run(job, range(8))} == set(cluster.raylets)
        )


def test_a_comparison_runs_on_the_cluster_with_the_users_solvers(cluster, engine, tmp_path):
    save(COINS, tmp_path / "coins.uai")

    with registered("own", Script(heads(2), ends=True)):
        compared = compare(tmp_path, ["default", "own"], PATIENCE, 2, ray=cluster.address)

    assert [row["entrant"] for row in compared.rows] == ["default", "own"] * 2
    assert {(row["host"], row["error"]) for row in compared.rows} == {("127.0.0.1", None)}
    assert [row["loss"] > 0 for row in compared.rows] == [False, True] * 2


@pytest.mark.parametrize(
    "options",
    [{"posterior": True}, {"of": "5,2", "format": "jsonl"}, {"faults": "0,3"}],
    ids=str,
)
def test_both_nodes_write_the_rows_that_threads_do(engine, tmp_path, monkeypatch, options):
    cases = sample(TABLE_MODEL, tmp_path / "cases.csv", 70, odd=0.005)
    expected = written(TABLE_MODEL, cases, engine=engine, **options)
    attempts = spread_at_once(monkeypatch, workers=2)

    assert written(TABLE_MODEL, cases, engine=engine, **options) == expected
    assert {attempt.worker.is_near for attempt in attempts} == {True, False}
    assert all(attempt.outcome.texts is not None for attempt in attempts)


def test_the_nodes_answer_a_frame_by_a_pruned_tree(engine, tmp_path, monkeypatch):
    model = banded(0, variables=30, reach=9, zeros=0.0, sizes=(6, 7))
    frame = pd.DataFrame({name: ["0", "1", "2"] * 15 for name in model.variables[2:]})
    expected = solve_table(model, frame, 60, engine=engine).drop(columns="elapsed")
    attempts = spread_at_once(monkeypatch, workers=2)

    assert solve_table(model, frame, 60, engine=engine).drop(columns="elapsed").equals(expected)
    assert attempts and all(attempt.outcome for attempt in attempts)
    assert isinstance(attempts[0].worker._function.shared.function.compiled[0], PrunedTree)


def test_a_worker_keeps_no_function_past_its_part_of_the_memory(engine):
    remote = importlib.import_module("anytime_mpe.actors.hosts.on_ray.remote_function")
    host, pool = engine.dispatcher.host, remote.MemoryPool(2**26)

    with closing(host.spread(remote.SharedFunction(abs, 0, 2**25 + 1, 0.5, True))) as spread:
        assert spread.callers() == []
        assert remote._keep(pool, "first", spread.stored(), 2**25, 0.5) and pool.used == 2**25
        assert not remote._keep(pool, "second", spread.stored(), 2**25, 0.5)
        remote._forget(pool, "first")
    assert pool.used == 0


def test_an_interrupted_table_leaves_nothing_and_resumes(engine, tmp_path, monkeypatch):
    cases, output = sample(TABLE_MODEL, tmp_path / "cases.csv", 300, odd=0), tmp_path / "out.csv"
    job = {"carry": "note", "of": "0", "engine": engine}
    spread_at_once(monkeypatch, workers=2)

    def functions_kept(_):
        return len(importlib.import_module("anytime_mpe.actors.hosts.on_ray.remote_function")._kept)

    def interrupt(_):
        assert ask(engine, functions_kept) == [1, 1]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_answers(TABLE_MODEL, cases, output, on_written=interrupt, **job)

    assert "anytime-mpe-calls" not in [thread.name for thread in threading.enumerate()]
    eventually(lambda: ask(engine, functions_kept) == [0, 0])
    assert write_answers(TABLE_MODEL, cases, output, resume=True, **job).total() == 300


def test_a_table_goes_on_when_the_workers_are_taken_from_it(engine, tmp_path, monkeypatch):
    def as_the_engine_closes():
        engine.dispatcher.host._functions[-1].close()

    check_table_despite(as_the_engine_closes, engine, tmp_path, monkeypatch)


def test_a_solver_that_cannot_be_pickled_is_refused(engine):
    with (
        socket.socket() as unpicklable,
        pytest.raises(InputError, match="can't be sent to another process"),
    ):
        engine.submit(COINS, portfolio=team(a=Script(unpicklable)))


def test_a_solver_that_raises_or_hangs_on_a_node_costs_only_its_own_work(engine, tmp_path):
    before = ask(engine, lambda _: os.getpid())
    solvers = team(hang=Hang(tmp_path / "never"), raises=Script(heads(0), KeyError()))
    query = engine.submit(COINS, {}, PATIENCE, portfolio=solvers)
    eventually(lambda: query.best().solver == "hang" and query.best().faults)
    query.cancel()

    assert query.result().states.tolist() == heads(1).tolist()
    assert len(set(ask(engine, lambda _: os.getpid())) & set(before)) == 1


def test_a_killed_worker_is_replaced(engine, tmp_path, monkeypatch):
    victim = ask(engine, lambda _: os.getpid())[0]
    kill = partial(check_table_despite, psutil.Process(victim).kill, engine, tmp_path, monkeypatch)

    result = survive(engine, tmp_path, kill)

    assert "died" in result.faults[0]
    assert victim not in ask(engine, lambda _: os.getpid())


def test_a_killed_worker_does_not_change_a_query_that_is_limited_by_work(engine):
    def submit():
        return engine.submit(MANY_COINS, {}, PATIENCE, portfolio=team(a=Climber(0.01)), work=1e8)

    worker = ask(engine, lambda _: os.getpid())[0]
    expected, query = submit().result(), submit()
    eventually(lambda: query.best().trace)
    psutil.Process(worker).kill()
    result = query.result()

    assert result.repeatable and course(result) == course(expected)
    assert worker not in ask(engine, lambda _: os.getpid())


def test_a_shared_proof_is_right_though_a_worker_is_killed(engine, tmp_path):
    victim = psutil.Process(ask(engine, lambda _: os.getpid())[0])

    assert "died" in check_proof(engine, 0, tmp_path, victim.kill).faults[0]


def test_a_spare_takes_over_from_a_killed_meta_reasoner(engine, tmp_path):
    meta = engine.dispatcher.host._meta
    victim = meta.__ray_call__.remote(lambda _: os.getpid()).future().result()

    result = survive(engine, tmp_path, psutil.Process(victim).kill)

    assert result.faults == ("The meta-reasoner died, and another took over.",)


def test_a_lost_nodes_worker_moves_to_the_other(cluster, engine, tmp_path, monkeypatch):
    def lose_node():
        raylet = psutil.Process(cluster.raylets[1])
        for process in [raylet, *raylet.children(recursive=True)]:
            process.kill()

    assert cluster.raylets[1] in ask(engine, lambda _: os.getppid())

    result = survive(
        engine, tmp_path, partial(check_table_despite, lose_node, engine, tmp_path, monkeypatch)
    )

    assert "was replaced" in result.faults[0]
    assert ask(engine, lambda _: os.getppid()) == [cluster.raylets[0]] * 2
