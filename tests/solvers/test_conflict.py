import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.objectives import Conflict
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.model.evidence import Findings
from anytime_mpe.solvers.conflict import ConflictSearch
from tests.reference import joint_table, random_model

seeds = st.integers(0, 10**6)


@given(seeds)
def test_a_conflict_is_impossible_and_no_finding_in_it_can_be_spared(seed):
    model = random_model(seed, zeros=0.35, directed=True)
    observed = np.random.default_rng(seed).integers(model.sizes)

    def is_impossible(variables):
        kept = np.where(np.isin(np.arange(len(observed)), variables), observed, -1)
        return joint_table(model, Findings(kept)).max() == -np.inf

    conflict = list(range(len(observed)))
    assume(is_impossible(conflict))

    problem = Problem(PackedModel(model), Findings(observed))
    for step in step_through(ConflictSearch(), problem, question=Conflict()):
        conflict = list(step.progress.conflict) if step.progress else conflict

    assert is_impossible(conflict)
    assert not any(is_impossible([v for v in conflict if v != spared]) for spared in conflict)
