"""The splits of ``branch-and-cut`` and ``clause-learning``, and when they are offered."""

import math
import pickle
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anytime_mpe import Engine
from anytime_mpe.inference.candidates import accept
from anytime_mpe.inference.clauses import core_search, cube_split
from anytime_mpe.inference.cycles import branch_split
from anytime_mpe.inference.cycles.branching import OpenBranch
from anytime_mpe.inference.cycles.cutting import Cutter
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Mpe, tolerance
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.search import splits
from anytime_mpe.inference.search.splits import SplitOutlook
from anytime_mpe.inference.simplify.pipeline import conditioned_once
from anytime_mpe.inference.subproblems import WHOLE
from anytime_mpe.inference.task import Split, Task, Workspace
from anytime_mpe.solvers import branch_and_bound, clause_learning, soft_arc
from anytime_mpe.solvers.registry import solver_named
from tests.actors.fakes import PATIENCE
from tests.actors.splitting import torus
from tests.reference import brute_force, dense_problem, model_of, random_findings, random_problem
from tests.solvers.test_branch_and_cut import assignments, branch_at_once, glass_model, whole_of
from tests.solvers.test_clause_learning import with_tiny_limits
from tests.solvers.test_local_search import problem_of
from tests.solvers.test_renormalisation import grid

seeds = st.integers(0, 10**6)


def new_task(problem, **fields):
    return Task(Workspace(problem, MemoryBudget(2**28), **{"workers": 3, **fields}))


def forced_split(name, task, patch, rng):
    """The split that the solver offers at a random moment, or None if it ends before that."""
    patch.setattr(SplitOutlook, "work_to_share", lambda *_: float(rng.random() < 0.4))
    with closing(solver_named(name).search(task)) as slices:
        for progress in filter(None, slices):
            accept(progress, task.workspace)
            if progress.split:
                return progress.split
    return None


def assert_split_proves(name, problem, patch, seed):
    """Two workers have the split pickled. All change subproblems at whim, and hear late."""
    rng, optimum = np.random.default_rng(seed), brute_force(problem)
    tasks = [new_task(problem) for _ in range(3)]
    if (split := forced_split(name, tasks[0], patch, rng)) is None:
        return
    prepares = [split.prepare, *(pickle.loads(pickle.dumps(split.prepare)) for _ in range(2))]
    searches = [finish(prepare(task)) for prepare, task in zip(prepares, tasks, strict=True)]
    left, bound, worker = [WHOLE], split.floor, 0
    sheds = changes = 10
    while left:
        if rng.random() < 0.1 and (changes := changes - 1) > 0:
            worker = rng.integers(3)
            left.insert(0, left.pop(rng.integers(len(left))))
        wanted = int(rng.choice([0, 1, 9])) * (sheds > 0)
        if (progress := searches[worker].advance(left[0], wanted)) is None:
            continue
        accept(progress, tasks[worker].workspace)
        assert progress.log10_upper_bound == math.inf
        if outcome := progress.outcome:
            assert (outcome.split, outcome.subproblem) == (split.key, left[0])
            left[:1], bound = outcome.parts, max(bound, outcome.bound)
            sheds -= bool(outcome.parts)

    answer = max(task.best.log10_prob for task in tasks)
    assert answer == pytest.approx(optimum, abs=2e-9, rel=0)
    assert bound == optimum or optimum - 1e-11 <= bound <= answer + tolerance(answer)


@pytest.mark.parametrize("make", [dense_problem, random_problem])
@given(seed=seeds)
def test_cubes_hold_every_assignment(make, seed):
    with pytest.MonkeyPatch.context() as patch:
        with_tiny_limits(patch)
        patch.setattr(core_search, "SLICE_WORK", 150)
        patch.setattr(cube_split, "LEAST_SLICES", 2)
        patch.setattr(cube_split, "AMPLE_WIDTH", 0)
        patch.setattr(clause_learning, "simplified", conditioned_once)
        patch.setattr(clause_learning, "SMALL_TABLE", 0)
        patch.setattr(clause_learning, "REPAIR_WORK", math.inf)

        assert_split_proves("clause-learning", make(seed), patch, seed)


@settings(max_examples=25)
@given(seeds, st.sampled_from([0, 500]), st.sampled_from([0, 0.05]))
def test_open_branches_hold_every_better_assignment(seed, most_open, zeros):
    model = glass_model(seed, 13, zeros)
    problem = Problem(PackedModel(model), random_findings(model, seed))
    with pytest.MonkeyPatch.context() as patch:
        branch_at_once(patch, most_open)

        assert_split_proves("branch-and-cut", problem if zeros else problem_of(model), patch, seed)


@given(seeds)
def test_a_branch_is_read_as_it_was_written(seed):
    *_, whole = whole_of(problem_of(glass_model(seed, 9)))
    cutter, rng = Cutter(whole, MemoryBudget(2**30), seed), np.random.default_rng(seed)

    def random_branch(node):
        edges = rng.choice(len(node.product), 2, replace=False)
        return OpenBranch(0.0, node, edges, rng.choice([1, -1], 2).astype(np.int8))

    def child(branch):
        return finish(cutter.contracted(branch.parent, branch.edges, branch.wanted))

    def spins_in(branch):
        part = child(branch).part
        return {part.lift(spins).tobytes() for spins in assignments(part)}

    root = child(random_branch(cutter.root))
    branch = random_branch(child(random_branch(root)))

    read = branch_split._read(root, branch_split._written(root, branch))

    assert spins_in(read) == spins_in(branch)


def test_cubes_suit_only_a_network_that_is_wide_for_its_size():
    wide, narrow = dense_problem(1, 25).net, grid(0, 3, 40).net

    suited = [finish(cube_split.suits_cubes(net, MemoryBudget(2**28))) for net in (wide, narrow)]

    assert suited == [True, False]


def offers(gap, **fields):
    """Of a search whose gap at 1e6 operations falls by 1 with each doubling of its work."""
    outlook = SplitOutlook(new_task(dense_problem(0), **fields))
    at = (outlook.work_to_share(1e6 * 2**step, gap - step, 0.0) for step in range(min(gap, 10)))
    return list(filter(None, at))


def test_a_proof_within_reach_is_offered_once_with_its_predicted_work():
    assert offers(12) == [pytest.approx(1e6 * 2**12)]


@pytest.mark.parametrize(
    ("gap", "fields"),
    [
        (4, {}),
        (30, {}),
        (12, {"workers": 1}),
        (12, {"work_left": 1e9}),
        (12, {"split_is_on_time": True}),
        (12, {"question": Mpe(top_k=2)}),
    ],
)
def test_no_split_is_offered_that_is_short_or_hopeless_or_in_the_way(gap, fields):
    assert offers(gap, **fields) == []


@pytest.mark.parametrize("name", ["branch-and-bound", "soft-arc"])
def test_a_prover_whose_split_is_not_taken_goes_on_to_its_proof(monkeypatch, name):
    problem = problem_of(torus(0, 7 if name == "soft-arc" else 15))
    task = new_task(problem, split=Split(7, -math.inf, 1.0, None))
    monkeypatch.setattr(splits, "LEAST_WORK_TO_SPLIT", 0)
    monkeypatch.setattr(branch_and_bound, "NEAR_THE_END", 1e6)
    monkeypatch.setattr(soft_arc, "search_confined", lambda *_: (_ for _ in ()))
    offered, searched_since = 0, False

    for progress in filter(None, solver_named(name).search(task)):
        accept(progress, task.workspace)
        offered, searched_since = offered + bool(progress.split), not progress.split
        bound = progress.log10_upper_bound

    assert offered and searched_since and bound <= task.best.log10_prob + 1e-6


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("branch-and-cut", glass_model(0, 30)),
        ("clause-learning", model_of(dense_problem(1, 25, 0))),
    ],
)
def test_workers_share_the_proof_repeatably(monkeypatch, name, model):
    monkeypatch.setattr(splits, "LEAST_WORK_TO_SPLIT", 0)
    monkeypatch.setattr(splits, "LEAST_WORK_TO_PREDICT", 3e6)
    with Engine(2) as engine:
        optimum = engine.solve(model, {}, PATIENCE, solvers=["branch-and-bound"]).log10_prob
        one, other = (engine.solve(model, {}, PATIENCE, solvers=[name], work=1e11) for _ in "ab")

    assert (one.status, one.log10_prob) == ("optimal", pytest.approx(optimum))
    assert {own.worker for own in one.activity if own.solver == "split-proof"} == {0, 1}
    assert min(entry.log10_upper_bound for entry in one.trace) > optimum - 1e-9
    assert one.work == other.work
