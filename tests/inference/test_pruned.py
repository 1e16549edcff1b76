import gc
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from anytime_mpe.inference.driver import finish, step_through
from anytime_mpe.inference.exact import pruned
from anytime_mpe.inference.exact.pruned import pruned_tree
from anytime_mpe.inference.memory import Holdings, MemoryBudget
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.solvers.clique_tree import CliqueTree
from tests.reference import brute_force, random_findings, random_model


def tree_of(model, memory=2**30):
    packed = PackedModel(model)
    return packed, pruned_tree(packed, MemoryBudget(memory))


def banded(seed, variables=16, reach=5, zeros=0.4, sizes=(2, 8)):
    """Each variable has two of the few before it as parents, so cliques outgrow the tables."""
    rng = np.random.default_rng(seed)
    counts, tables = rng.integers(*sizes, variables), {}
    for child in range(variables):
        parents = rng.permutation(np.arange(max(0, child - reach), child))[:2]
        table = rng.random(counts[[*parents, child]])
        table *= (table > zeros) | (table == table.max(axis=-1, keepdims=True))
        tables[str(child)] = list(map(str, parents)), table / table.sum(axis=-1, keepdims=True)
    states = {name: list(map(str, range(size))) for name, size in zip(tables, counts, strict=True)}
    return Model.bayesian(states, tables)


def a_few_findings(model, seed):
    rng = np.random.default_rng(seed)
    return Findings(np.where(rng.random(len(model.sizes)) < 0.15, rng.integers(model.sizes), -1))


@pytest.mark.parametrize("seed", range(150))
def test_each_case_agrees_with_enumeration(seed, monkeypatch):
    monkeypatch.setattr(pruned, "TERMS_PER_ORDERED", seed % 2 * 1e9)  # both kinds of order
    packed, tree = tree_of(model := random_model(seed, variables=1 + seed % 8))
    if tree is None:
        assert not len(model.probabilities) or (model.sizes == 1).all()
        return
    for findings in (random_findings(model, seed + case) for case in range(3)):
        (states, score), problem = tree.best(findings), Problem(packed, findings)
        assert score == pytest.approx(brute_force(problem))
        assert score == -math.inf or problem.score(states) == pytest.approx(score)


@pytest.mark.parametrize("seed", range(12))
def test_wide_products_and_long_supports_agree_with_the_solver(seed):
    model = banded(seed, zeros=seed % 3 * 0.45)
    packed, tree = tree_of(model)
    for findings in (a_few_findings(model, case) for case in range(3)):
        (states, score), problem = tree.best(findings), Problem(packed, findings)
        *_, last = step_through(CliqueTree(), problem)
        assert score == pytest.approx(last.best.log10_prob)
        if score > -math.inf:
            assert problem.score(states) == pytest.approx(score)
            sizes = tree._spare[0].net.sizes
            left = finish(conditioned(problem, MemoryBudget(2**30))).net.sizes
            assert sizes[sizes > 1].tolist() == left.tolist()


def test_a_case_past_the_work_or_the_memory_is_handed_back():
    model = banded(0, variables=30, reach=9, zeros=0.0, sizes=(6, 7))
    nothing, most = Findings(np.full(30, -1)), Findings(np.arange(30) % 2 - 1)
    _, tree = tree_of(model)
    best = tree.best(nothing)[1]
    _, cramped = tree_of(model, memory=2**20)

    assert best > -math.inf and cramped.buffer_bytes <= 2**20
    assert math.isnan(tree.best(nothing, 2 * tree.setup_work)[1])
    assert math.isnan(cramped.best(nothing)[1])
    assert cramped.best(most)[1] == tree.best(most, 2 * tree.setup_work)[1] > -math.inf
    assert tree_of(model, memory=1000)[1] is None


def test_its_memory_is_counted_while_it_lives():
    packed = PackedModel(banded(0, 30, 9, 0.0, (6, 7)), holdings := Holdings())
    tree = pruned_tree(packed, MemoryBudget(2**30))
    before = holdings.total
    tree.best(Findings(np.full(30, -1)))
    used = tree._spare[0].values.nbytes
    assert used < holdings.total - before <= tree.buffer_bytes
    gc.disable()
    try:
        del packed, tree
        assert holdings.total == 0
    finally:
        gc.enable()


def test_threads_share_a_tree_and_equal_cases_get_equal_answers(monkeypatch):
    monkeypatch.setattr(pruned, "TERMS_PER_ORDERED", 0)
    model = banded(1, zeros=0.0, sizes=(2, 3))
    tied = np.where(model.probabilities > 0.5, 1.0, 0.5)
    _, tree = tree_of(Model(model.sizes, model.scope_start, model.scope_variables, tied))
    cases = [a_few_findings(model, seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        alone = [states.tolist() for states, _ in pool.map(tree.best, cases)]
    assert alone == tree.best_of_many(np.array([case.observed for case in cases]))[0].tolist()
