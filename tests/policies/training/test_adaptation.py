import numpy as np
import pytest

from anytime_mpe.policies.planning.share_weights import ShareWeights
from anytime_mpe.policies.training import adaptation
from anytime_mpe.policies.training.adaptation import Replay, learn_weights
from anytime_mpe.policies.training.traces import Trace

EVEN = dict.fromkeys(("gls", "annealing", "tabu", "branch-and-bound"), 1.0)


def climbing(slope):
    times = np.linspace(0.001, 1, 200)
    return Trace(times.tolist(), (slope * np.log(times) + 10 * slope).tolist())


def replay(lineup, **traces):
    return Replay({"gls": climbing(1.0), **traces}, [lineup, lineup], 0.3, 0.0)


def test_a_replay_loses_by_the_answer_and_the_proof_that_it_misses():
    prover = {"branch-and-bound": Trace([0.01], [99.0], proved_at=0.01)}

    alone = replay({"branch-and-bound": 1.0}, **prover).loss(ShareWeights(), EVEN)
    left_out = replay({"gls": 1.0}, **prover).loss(ShareWeights(), EVEN)

    assert alone == 0 and left_out > 0.9 + adaptation.LOST_PROOF


def test_a_solver_that_has_ended_takes_no_more_time():
    ended = replay({"gls": 0.1, "tabu": 0.9}, tabu=Trace(ended_at=0.0))
    stuck = replay({"gls": 0.1, "tabu": 0.9}, tabu=Trace())

    assert ended.loss(ShareWeights(), EVEN) < stuck.loss(ShareWeights(), EVEN)


def test_it_learns_to_probe_the_solver_that_the_plan_overlooks(monkeypatch):
    monkeypatch.setattr(adaptation, "BATCH", 20)
    queries = [replay({"gls": 1.0}, annealing=Trace([0.01], [20.0]), tabu=Trace())] * 4

    weights = learn_weights(queries, 0, lambda *_: None)

    assert weights.probes["annealing"] > 2 * weights.probes["tabu"]
    untaught = ShareWeights(probes={"annealing": adaptation.FIRST_PROBE})
    assert queries[0].loss(weights, EVEN) < queries[0].loss(untaught, EVEN)


def test_a_trace_keeps_few_bounds_and_none_before_its_time():
    trace = Trace()
    for step in range(1, 10_000):
        trace.note_bound(-step, step / 1e4)

    assert len(trace.bounds) < 120 and trace.bound(1.0) == -9999
    assert trace.bound(0.5) == pytest.approx(-4500, abs=500)
