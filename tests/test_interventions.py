"""``do=`` against the truncated product of a network's tables."""

import numpy as np
import pytest

import anytime_mpe as mpe
from tests.actors.fakes import PATIENCE
from tests.noisy_models import random_network
from tests.test_diagnosis import summed, weighted


def truncated(model, do):
    joint = np.ones(model.sizes)
    for name in model.variables:
        scope, table = model.table(name)
        if name in do:
            scope, table = scope[-1:], np.array(model.states(name)) == do[name]
        joint = np.einsum(joint, range(joint.ndim), table, scope.tolist(), range(joint.ndim))
    return joint


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("compact", [False, True])
def test_every_question_agrees_with_brute_force(monkeypatch, seed, compact):
    monkeypatch.setattr("anytime_mpe.model.flattening.stay_compact", lambda _: compact)
    rng = np.random.default_rng(seed)
    model, _ = random_network(rng, layered=seed % 2 == 1)
    names = rng.permutation(model.variables).tolist()
    do, evidence = (
        {n: str(rng.choice(model.states(n))) for n in part}
        for part in (names[:2], names[1 + seed % 3 : 4])
    )
    joint, fault = weighted(model, truncated(model, do), evidence), names[-1]

    result = mpe.solve(model, evidence, PATIENCE, do=do)
    posteriors = mpe.posteriors(model, evidence, PATIENCE, do=do)
    diagnosis = mpe.diagnose(model, evidence, PATIENCE, [fault], do=do)

    if not joint.any():
        assert result.status == posteriors.status == diagnosis.status == "impossible"
        return
    assert 10**result.log10_prob == pytest.approx(joint.max())
    assert 10**posteriors.log10_evidence == pytest.approx(joint.sum(), rel=1e-4)
    expected = [summed(joint / joint.sum(), [at]) for at in range(joint.ndim)]
    assert posteriors.values == pytest.approx(np.concatenate(expected), abs=1e-5)
    assert diagnosis.leader_probability == pytest.approx(
        expected[model.index(fault)].max(), abs=1e-5
    )
    assert do.keys().isdisjoint(test.variable for test in diagnosis.next_tests)


def test_what_is_no_intervention_is_refused():
    markov = mpe.Model.markov({"a": ["x", "y"]}, [(["a"], [1, 2])])
    with pytest.raises(mpe.InputError, match="needs a Bayesian network"):
        mpe.solve(markov, do={"a": "x"})
    bayesian = mpe.Model.bayesian({"a": ["x", "y"]}, {"a": ([], [0.5, 0.5])})
    with pytest.raises(mpe.InputError, match="to one state"):
        mpe.solve(bayesian, do={"a": ["x", "y"]})
    with pytest.raises(mpe.InputError, match="In do: There is no variable 'b'"):
        mpe.solve(bayesian, do={"b": "x"})
