"""Pays for every first call before any deadline runs."""

import gc
from contextlib import closing
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.objectives import MarginalMap, Marginals, Mpe, Objective
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.jit.kernels import load_kernels
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_in_code import NoisyOr
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.planning.planner import Planner
from anytime_mpe.policies.selectors import shipped_selectors
from anytime_mpe.solvers.registry import built_in_solvers, is_built_in, solver_named, solver_names

SLICES = 3


def sample_model(side: int = 4) -> Model:
    """A small grid in which each variable depends on those above it and to its left."""
    rng = np.random.default_rng(0)
    tables = {}
    for cell in range(side * side):
        parents = [
            str(cell - step) for step, has in ((side, cell >= side), (1, cell % side)) if has
        ]
        tables[str(cell)] = (parents, rng.dirichlet([1, 1], [2] * len(parents)))
    return Model.bayesian(dict.fromkeys(tables, ("no", "yes")), tables)


@cache
def warm_up_solvers() -> None:
    """Load the kernels of our own solvers, and run each for a moment."""
    shipped_selectors()
    built_in_solvers()
    load_kernels()
    model = sample_model()
    problem = Problem(PackedModel(model), resolve_evidence(model, {"5": "yes"}))
    for memory in (2**26, 2**8):  # with room for a clique tree, and without
        Planner().plan(problem, Budget(1.0, 2, memory))
    some = np.arange(0, len(model.sizes), 2)
    questions: dict[str, Objective] = {
        "mpe": Mpe(),
        "marginal-map": MarginalMap(some),
        "posteriors": Marginals(targets=some),
    }
    for word, question in questions.items():
        for solver in filter(is_built_in, map(solver_named, solver_names(word))):
            with closing(step_through(solver, problem, 0, 2**26, question)) as steps:
                list(islice(steps, SLICES))
    tiny = Problem(PackedModel(small := sample_model(2)), resolve_evidence(small, {}))
    list(step_through(solver_named("clause-learning"), tiny, question=Mpe(2)))
    _warm_up_noisy_nodes()
    gc.collect()  # the imports have made a full collection due, which is too slow for a deadline


def _warm_up_noisy_nodes() -> None:
    tables: dict[str, Any] = {cause: ([], [0.6, 0.4]) for cause in "abc"}
    tables["seen"] = NoisyOr(dict.fromkeys("abc", 0.7), present="yes", leak=0.01)
    model = Model.bayesian(dict.fromkeys(tables, ("no", "yes")), tables)
    problem = Problem(PackedModel(model), resolve_evidence(model, {"seen": "yes"}), has_sums=True)
    list(step_through(solver_named("noisy-max"), problem, question=MarginalMap(np.arange(3))))
