import math
from collections import deque
from copy import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe import Engine
from anytime_mpe.actors.meta.frontier import Frontier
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

    def __init__(self, problem, split, best):
        self.workspace = Workspace(problem, MemoryBudget(2**28), best=best, workers=3)
        self.workspace.split = split._replace(prepare=copy(split.prepare))
        self.slices = SplitProof().search(Task(self.workspace))
        self.inbox, self.outbox = deque(), deque()

    def step(self):
        if progress := next(self.slices):
            accept(progress, self.workspace)
        outcomes = [progress.outcome] if progress and progress.outcome else []
        if outcomes or not self.outbox:
            self.outbox.append((self.workspace.best, outcomes))


@pytest.mark.parametrize("splitting", [and_or_split, soft_arc_split])
@given(st.integers(0, 2**31), st.sampled_from([2, 4, 9]), st.sampled_from([0, 0.01, 0.03]))
def test_the_proof_is_right_whenever_workers_hear_or_die(splitting, seed, limit, deaths):
    problem, rng = dense_problem(seed, variables=13), np.random.default_rng(seed)
    states = rng.integers(problem.net.sizes)
    score = problem.score(states)
    best = Incumbent(states, score) if score > -math.inf else Incumbent()
    split = finish(splitting(Task(Workspace(problem, MemoryBudget(2**28), best=best)), limit))
    if split is None:
        return
    frontier, workers = Frontier(split, 0), [Worker(problem, split, best) for _ in range(3)]
    workers[0].inbox.append((best, frontier.allotment(0)))
    lives = 5

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(and_or, "SLICE_WORK", 300)
        patch.setattr(soft_arc_dfs, "SLICE_WORK", 1500)
        patch.setattr(split_proof, "LEAST_SLICES", 1)
        while frontier.log10_upper_bound == math.inf:
            number, action = int(rng.choice(3, p=[0.6, 0.38, 0.02])), rng.random()
            worker = workers[number]
            if action < deaths and (lives := lives - 1) > 0:
                workers[number] = Worker(problem, split, best)
                workers[number].inbox.append((best, frontier.allotment(number)))
            elif action < 0.25 and worker.inbox:
                heard, worker.workspace.allotment = worker.inbox.popleft()
                if heard.beats(worker.workspace.best):
                    worker.workspace.best = heard
            elif action < 0.6 and worker.outbox:
                found, outcomes = worker.outbox.popleft()
                best = found if found.beats(best) else best
                for told in frontier.take(number, outcomes):
                    workers[told].inbox.append((best, frontier.allotment(told)))
            else:
                worker.step()

    assert best.log10_prob == pytest.approx(brute_force(problem))
    assert frontier.log10_upper_bound == pytest.approx(best.log10_prob)


def test_no_subproblems_bound_passes_for_the_querys():
    frontier = Frontier(Split(7, floor=-9.0, work=1.0, prepare=None), first=0)

    frontier.take(
        0, [SubproblemOutcome(7, WHOLE, (b"a", b"b"), -9.0), SubproblemOutcome(7, b"a", (), -5.0)]
    )
    frontier.take(1, [SubproblemOutcome(8, b"b", (), -7.0)])  # of another split
    assert frontier.log10_upper_bound == math.inf

    frontier.take(0, [SubproblemOutcome(7, b"b", (), -7.0)])
    assert frontier.log10_upper_bound == -5.0


def test_the_subproblem_of_a_silent_worker_goes_to_another():
    frontier = Frontier(Split(7, floor=-9.0, work=1.0, prepare=None), first=0)

    assert eventually(lambda: frontier.take(1, [])) == {0, 1}
    assert [frontier.allotment(worker).subproblems for worker in (0, 1)] == [(), (WHOLE,)]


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
