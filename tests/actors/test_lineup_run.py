"""One lineup, stepped by hand."""

import itertools
from collections import Counter

from anytime_mpe.actors.memory_pool import MemoryPool
from anytime_mpe.actors.messages import Clock, WorkOrder
from anytime_mpe.actors.worker import lineup_run
from anytime_mpe.inference.objectives import Incumbent, Mpe
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.shared_work import SharedWorkTable
from anytime_mpe.inference.task import Progress
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.policies.planning.portfolio import load_portfolio
from anytime_mpe.solvers.branch_and_bound import BranchAndBound
from tests.actors.fakes import PATIENCE, coins, heads


class Answers:
    def search(self, task):
        return itertools.chain([Progress(heads(1))], itertools.repeat(None))


def run_of(lineup, solvers):
    model, memory = coins(), 2**26
    order = WorkOrder(
        *(0, 0, 0, Clock(PATIENCE), lineup, solvers, {}),
        seed=0,
        question=Mpe(),
        memory=memory,
        overdraft=1.0,
        best=Incumbent(),
        shared_work=SharedWorkTable(),
    )
    problem = Problem(PackedModel(model), resolve_evidence(model, {}))
    return lineup_run.LineupRun(order, problem, MemoryPool(memory))


def slices_given(run, count):
    given = Counter()
    for _ in range(count):
        run.step()
        given[run.solver] += 1
    return given


def test_a_renamed_prover_keeps_its_bonus_and_a_namesake_gets_none(tmp_path, monkeypatch):
    (path := tmp_path / "own.yaml").write_text("solvers: [{solver: branch-and-bound, name: mine}]")
    solvers = {**load_portfolio(path).solvers, "a": Answers(), "branch-and-bound": Answers()}
    monkeypatch.setattr(BranchAndBound, "search", lambda self, task: itertools.repeat(None))
    monkeypatch.setattr(lineup_run, "now", itertools.count(0, 0.001).__next__)

    given = slices_given(run_of({"a": 0.8, "mine": 0.1, "branch-and-bound": 0.1}, solvers), 1000)

    assert given["mine"] > 500 and given["branch-and-bound"] < 100


def test_a_new_lineup_takes_effect_and_leaves_the_order_as_it_was():
    run = run_of({"a": 1.0}, {"a": Answers(), "b": Answers()})
    run.step()
    run.lineup = {"b": 1.0}

    assert slices_given(run, 10) == {"b": 10}
    assert run.order.lineup == {"a": 1.0}
