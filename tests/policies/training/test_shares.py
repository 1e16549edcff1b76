import numpy as np
import pytest

from anytime_mpe.policies.features.query import FEATURES, feature_row
from anytime_mpe.policies.training.configuration import Configuration
from anytime_mpe.policies.training.runs import Job, JobRecord
from anytime_mpe.policies.training.shares import learn_shares
from anytime_mpe.policies.training.simulation import contests
from anytime_mpe.policies.training.sources import generated
from anytime_mpe.policies.training.traces import Trace

CHOICES = ("gls", "soft-arc", "clause-learning")
NOTHING = dict.fromkeys(FEATURES, 0.0) | {"deadline": 1.0}


def finished(traces, number=0, set_up=0.0, **features):
    job = Job(generated("ising", 0, number, 1.0), CHOICES, (1.0,), 2**30)
    return job, JobRecord([NOTHING | features], dict(zip(CHOICES, traces, strict=True)), set_up)


def proof(seconds):
    return Trace([seconds], [-1.0], seconds)


def loss(traces, shares, set_up=0.0):
    return contests([finished(traces, set_up=set_up)], CHOICES).losses(np.array(shares))[0]


def test_a_lineup_loses_what_none_of_its_solvers_reaches_in_its_share():
    traces = Trace([1e-5], [-2.0]), Trace([1e-5], [-1.0]), Trace()

    assert loss(traces, [0.5, 0.5, 0]) == pytest.approx(0, abs=1e-6)
    assert loss(traces, [1, 0, 0]) == pytest.approx(0.5 + 0.05, abs=0.01)
    assert loss(traces, [0, 0, 1]) == pytest.approx(1.15, abs=0.01)


def test_the_quicker_of_two_proofs_is_better_although_both_are_in_time():
    traces = Trace([0.001], [-1.0]), proof(0.01), proof(0.1)

    assert loss(traces, [0.5, 0.5, 0]) + 0.05 < loss(traces, [0.5, 0, 0.5])


def test_a_second_worker_is_wasted_on_a_solver_that_runs_once():
    traces = Trace([0.8], [-1.0]), proof(0.8), Trace()

    assert loss(traces, [0, 1, 0]) == loss(traces, [0, 0.5, 0.5])
    assert loss(traces, [1, 0, 0]) < loss(traces, [0.5, 0, 0.5])


def test_the_shared_set_up_does_not_count_against_a_small_share():
    traces = Trace([0.5], [-1.0]), Trace(), Trace()

    assert loss(traces, [0.1, 0.9, 0], set_up=0.4) < 0.8 * loss(traces, [0.1, 0.9, 0])


def test_the_gains_are_the_slopes_of_the_loss():
    data = contests([finished((Trace([0.1, 0.9], [-3.0, -1.0]), proof(0.3), proof(0.6)))], CHOICES)
    shares = np.array([0.6, 0.3, 0.1])

    nudged = [data.losses(shares * np.exp(1e-6 * own))[0] for own in np.eye(3)]

    assert (data.losses(shares) - nudged) / 1e-6 == pytest.approx(data.gains(shares)[0], rel=1e-3)


@pytest.mark.parametrize("telling", [True, False])
def test_a_prover_is_backed_where_a_feature_tells_and_both_are_where_none_does(telling):
    rng, runs = np.random.default_rng(0), []
    for number in range(200):
        provers = (Trace(), proof(0.2))[:: 1 if number % 2 else -1]
        hard_share = number % 2 if telling else rng.random()
        runs.append(finished((Trace([0.05], [-1.0]), *provers), number, hard_share=hard_share))

    learned = learn_shares(contests(runs, CHOICES), Configuration(folds=3, trees=12))

    shares = learned.blend.shares(feature_row(NOTHING | {"hard_share": 1}))
    assert shares["clause-learning"] > 0.25
    assert (shares["soft-arc"] < 0.25) == telling
    assert learned.losses["the blend"] < learned.losses["equal shares"]
