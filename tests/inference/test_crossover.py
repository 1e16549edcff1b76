from itertools import islice, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.inference.simplify.lifting import offer
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.inference.task import Task, Workspace
from anytime_mpe.solvers.lns import with_crossover
from tests.reference import joint_table, model_of, random_problem


@given(st.integers(0, 10**6))
def test_the_best_answer_takes_the_best_mixture_with_another_solvers_sample(seed):
    problem, rng = random_problem(seed), np.random.default_rng(seed)
    joint = joint_table(model_of(problem), problem.findings)
    possible = np.argwhere(joint > -np.inf)
    if not len(possible):
        return
    best, sample = rng.choice(possible, 2)
    workspace = Workspace(problem, MemoryBudget(2**28), best=Incumbent(best, problem.score(best)))
    reduction = finish(conditioned(problem, workspace.memory))
    slices = with_crossover(Task(workspace), reduction, repeat(None))
    next(slices)

    offer(Task(workspace), reduction, reduction.project(sample))
    found = [news.states for news in islice(slices, 20) if news and news.states is not None]

    mixtures = joint[np.ix_(*np.column_stack((best, sample)))]
    assert problem.score([best, *found][-1]) == pytest.approx(mixtures.max())
