import math
from collections import deque
from copy import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe import Engine
from anytime_mpe.actors.hosts.on_ray.node_proofs import NodeProofs
from anytime_mpe.actors.messages import Report
from anytime_mpe.actors.meta.frontier import Frontier
from anytime_mpe.actors.meta.shared_proof import SharedProof
from anytime_mpe.inference.candidates import accept
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.inference.search import and_or, soft_arc_dfs, splits
from anytime_mpe.inference.subproblems import WHOLE, SubproblemOutcome
from anytime_mpe.inference.task import Split, Task, Workspace
from anytime_mpe.solvers import branch_and_bound, soft_arc, split_proof
from anytime_mpe.solvers.split_proof import SplitProof
from tests.actors.fakes import PATIENCE, eventually
from tests.actors.splitting import and_or_split, check_proof, soft_arc_split, torus
from tests.reference import brute_force, dense_problem


class Worker:
    """As on Ray: it has a copy of the split, and news takes time both ways."""

    def __init__(self, number, problem, split, best, workers):
        self.number, self.inbox, self.outbox = number, deque(), deque()
        self.workspace = Workspace(problem, MemoryBudget(2**28), best=best, workers=workers)
        self.workspace.split = split._replace(prepare=copy(split.prepare))
        self.task = Task(self.workspace)
        self.slices = SplitProof().search(self.task)

    def step(self):
        if progress := next(self.slices):
            accept(progress, self.workspace)
        outcomes = (progress.outcome,) if progress and progress.outcome else ()
        if outcomes or not self.outbox:
            found, is_idle = (self.workspace.best,), self.task.is_idle
            facts = {"candidates": found, "outcomes": outcomes, "is_idle": is_idle}
            self.outbox.append(Report(0, self.number, "split-proof", (0, 0, 0), **facts))


class Cluster:
    """Workers 0 and 1 may share a relay. Each way between two parties keeps its order."""

    def __init__(self, problem, split, best, has_relay, workers):
        self.best, self.relays = best, dict.fromkeys((0, 1) if has_relay else (), "relay")
        self.node, self.to_node, self.from_node = NodeProofs(), deque(), deque()
        self.new_worker = lambda number: Worker(number, problem, split, self.best, workers)
        self.workers = [self.new_worker(number) for number in range(3)]
        self.proof = SharedProof(self.relays)
        self.proof.takes_up(0, split)
        self.invite(range(3))

    def invite(self, numbers):
        for number in numbers:
            self.post(number, "join_split", self.proof.split)
        for number, allotment in self.proof.regroup(range(3), numbers).items():
            self.post(number, "allot", allotment)

    def post(self, number, method, news):
        letter = number, (method, 0, news)
        self.to_node.append(letter) if number in self.relays else self.deliver([letter])

    def deliver(self, mail):
        for number, (method, _, news) in mail:
            if method == "allot":
                self.workers[number].inbox.append((self.best, news))

    def report(self, report):
        self.best = report.candidates[0] if report.candidates[0].beats(self.best) else self.best
        for number, allotment in self.proof.take(report).items():
            self.post(number, "allot", allotment)

    def act(self, worker, action):
        if action < 0.1 and self.to_node:
            self.deliver(self.node.take_mail(*self.to_node.popleft()))
        elif action < 0.3 and self.from_node:
            self.report(self.from_node.popleft())
        elif action < 0.45 and worker.inbox:
            heard, worker.workspace.allotment = worker.inbox.popleft()
            if heard.beats(worker.workspace.best):
                worker.workspace.best = heard
        elif action < 0.7 and worker.outbox and worker.number in self.relays:
            self.deliver(self.node.take_report(report := worker.outbox.popleft()))
            self.from_node.append(report)
        elif action < 0.7 and worker.outbox:
            self.report(worker.outbox.popleft())
        else:
            worker.step()


@pytest.mark.parametrize("has_relay", [False, True])
@pytest.mark.parametrize("splitting", [and_or_split, soft_arc_split])
@given(
    st.integers(0, 2**31),
    st.sampled_from([2, 4, 9]),
    st.sampled_from([0, 0.01, 0.03]),
    st.sampled_from([3, 9]),
)
def test_the_proof_is_right_whenever_workers_hear_or_die(
    splitting, has_relay, seed, limit, deaths, workers
):
    problem, rng = dense_problem(seed, variables=13), np.random.default_rng(seed)
    states = rng.integers(problem.net.sizes)
    score = problem.score(states)
    best = Incumbent(states, score) if score > -math.inf else Incumbent()
    split = finish(splitting(Task(Workspace(problem, MemoryBudget(2**28), best=best)), limit))
    if split is None:
        return
    cluster, lives = Cluster(problem, split, best, has_relay, workers), 5

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(and_or, "SLICE_WORK", 300)
        patch.setattr(soft_arc_dfs, "SLICE_WORK", 1500)
        patch.setattr(split_proof, "LEAST_SLICES", 1)
        while cluster.proof.log10_upper_bound == math.inf:
            number = int(np.searchsorted([0.55, 0.98], rng.random()))
            if rng.random() < deaths and (lives := lives - 1) > 0:
                cluster.workers[number] = cluster.new_worker(number)
                cluster.invite([number])
            else:
                cluster.act(cluster.workers[number], rng.random())

    assert cluster.best.log10_prob == pytest.approx(brute_force(problem))
    assert cluster.proof.log10_upper_bound == pytest.approx(cluster.best.log10_prob)


def frontier_of(*subproblems):
    frontier = Frontier(Split(7, floor=-9.0, work=1.0, prepare=None))
    frontier.keep_open(subproblems, holder=0)
    return frontier


def test_no_subproblems_bound_passes_for_the_querys():
    frontier, shed = frontier_of(WHOLE), SubproblemOutcome(7, WHOLE, (b"a", b"b"), -9.0)

    frontier.take(0, [shed, SubproblemOutcome(7, b"a", (), -5.0)], is_idle=False)
    frontier.take(1, [SubproblemOutcome(8, b"b", (), -7.0)], is_idle=False)  # of another split
    assert frontier.log10_upper_bound == math.inf

    frontier.take(0, [SubproblemOutcome(7, b"b", (), -7.0)], is_idle=True)
    assert frontier.log10_upper_bound == -5.0


def test_a_split_gives_way_to_a_shorter_one_or_when_it_has_outrun_its_prediction():
    proof = SharedProof({})
    offers = [
        (900, 0),
        (400, 100),
        (200, 200),
        (200, 700),
        (200, 900),
    ]  # predicted, and done by then

    taken = [proof.takes_up(0, Split(done, 0.0, work, None), done) for work, done in offers]

    assert taken == [True, False, True, False, True]


def test_the_subproblem_of_a_silent_worker_goes_to_another():
    frontier = frontier_of(WHOLE)

    assert eventually(lambda: frontier.take(1, [], is_idle=True)) == {0, 1}
    assert [frontier.allotment(worker).subproblems for worker in (0, 1)] == [(), (WHOLE,)]


def test_an_idle_worker_gets_the_largest_part_unasked_and_one_that_sets_up_gets_none():
    frontier = frontier_of(WHOLE)
    frontier.take(1, [], is_idle=False)
    frontier.take(2, [], is_idle=True)

    told = frontier.take(0, [SubproblemOutcome(7, WHOLE, (b"aaa", b"b", b"ab"), -9.0)], False)

    held = [frontier.allotment(worker).subproblems for worker in range(3)]
    assert (told, held) == ({0, 2}, [(b"aaa", b"ab"), (), (b"b",)])


@pytest.fixture(scope="module")
def engine():
    with Engine(2) as engine:
        yield engine


@pytest.mark.parametrize("seed", range(4))
def test_a_lost_threads_subproblems_open_again(engine, seed, tmp_path):
    def replace_worker(number=seed % 2, host=engine.dispatcher.host):
        host._watched[number][0].close()
        host._watched[number] = host._new_worker()
        host._meta.replace_worker(number, host._watched[number][0], "lost")

    assert check_proof(engine, seed, tmp_path, replace_worker).faults == ("lost",)


@pytest.mark.parametrize(("name", "side"), [("branch-and-bound", 15), ("soft-arc", 8)])
@pytest.mark.parametrize(("others", "sharing"), [([], {0, 1}), (["gls"], set())])
def test_a_named_prover_shares_its_proof_only_with_its_like(
    engine, monkeypatch, name, side, others, sharing
):
    model = torus(0, side)
    optimum = engine.solve(model, {}, PATIENCE, solvers=["branch-and-cut"])
    monkeypatch.setattr(splits, "LEAST_WORK_TO_SPLIT", 0)
    for prover in (branch_and_bound, soft_arc):
        monkeypatch.setattr(prover, "NEAR_THE_END", 1e6)

    result = engine.solve(model, {}, PATIENCE, solvers=[name, *others], work=1e10)

    assert (result.status, result.log10_prob) == ("optimal", pytest.approx(optimum.log10_prob))
    assert {own.worker for own in result.activity if own.solver == "split-proof"} == sharing
