"""Learns the `ShareWeights`, by replaying whole traces through the workers' own `TimeShares`.

A replay has two workers with the lineups that the selectors give. A slice moves a solver along its
trace, so the shares see gains and bounds much as in a real query. The loss is that of
`simulation.py`, without its steps. An evolution strategy (Salimans and others, 2017) lowers it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.jit import Floats
from anytime_mpe.policies.features.query import feature_row
from anytime_mpe.policies.planning.allocation import EXACT, Lineup, with_probes
from anytime_mpe.policies.planning.planner import best_explanation_lineups
from anytime_mpe.policies.planning.share_weights import ShareWeights
from anytime_mpe.policies.planning.time_shares import SliceOutcome, TimeShares
from anytime_mpe.policies.selectors import Selectors
from anytime_mpe.policies.teams import traits_of_choice
from anytime_mpe.policies.training.datasets import Finished
from anytime_mpe.policies.training.regret import TIE, regret_of_gap
from anytime_mpe.policies.training.runs import SPIN_SOLVERS
from anytime_mpe.policies.training.simulation import (
    EARLY,
    LATENESS,
    MOST_SET_UP,
    SECOND_COPY,
    SHORTEST_SECONDS,
    SLOWER_PROOFS,
    WORKERS,
)
from anytime_mpe.policies.training.traces import Trace

# A slice of a replay lasts this part of the time so far, and at least so many seconds.
SLICE_PART, LEAST_SLICE = 0.04, 0.0007
LEAST_DEADLINE = 0.04  # a shorter query has too few slices to move
LUCK = 0.4  # the spread of the log of a solver's speed, from seed to seed
LOST_PROOF = 0.2  # twice its regret, since a real prover gains from the others' answers
FIRST_PROBE = 0.04
# The strategy moves the logs of the weights. A weight that does not matter drifts back.
PASSES, BATCH, SPREAD, RATE, PULL = 60, 200, 0.5, 0.08, 0.2
_SIGNS = ShareWeights.__struct_fields__[:-1]


class Replay(NamedTuple):
    """A query, with its solvers' traces. ``set_up`` is spent only once for all of them."""

    traces: Mapping[str, Trace]
    lineups: Sequence[Lineup]
    deadline: float
    set_up: float

    def loss(self, weights: ShareWeights, speeds: Mapping[str, float]) -> float:
        course, traces = self._course(weights, speeds), self.traces.values()
        best = max(own.answer((1 + SECOND_COPY) * self.deadline)[0] for own in traces)
        gaps = best - np.array([course.answer(self.deadline * part)[0] for part in (1, EARLY)])
        loss = float(regret_of_gap(np.where(gaps > TIE, gaps, 0.0)) @ [1, LATENESS])
        if (quickest := min(own.proved_at or math.inf for own in traces)) <= self.deadline:
            slower = (course.proved_at or math.inf) / max(quickest, SHORTEST_SECONDS)
            late = min(max(math.log2(slower), 0), len(SLOWER_PROOFS))
            loss += LATENESS * late + LOST_PROOF * (course.proved_at is None)
        return loss

    def _course(self, weights: ShareWeights, speeds: Mapping[str, float]) -> Trace:
        lineups = with_probes(self.lineups, weights.least_shares(self.deadline))
        workers = [TimeShares(lineup, weights) for lineup in lineups]
        traits = {name: traits_of_choice(name) for name in self.traces}
        used = {name: [0.0] * WORKERS for name in self.traces}
        course, answer, bound, clocks = Trace(), -math.inf, math.inf, [self.set_up] * WORKERS
        while (now := min(clocks)) < self.deadline and course.proved_at is None:
            shares = workers[worker := clocks.index(now)]
            trace = self.traces[name := shares.next_solver()]
            seconds = min(max(SLICE_PART * now, LEAST_SLICE), self.deadline - now)
            used[name][worker] += seconds * speeds[name]
            reached = self.set_up + max(used[name]) + SECOND_COPY * min(used[name])
            found, own_bound = trace.answer(reached)[0], trace.bound(reached)
            if answered := found > answer + tolerance(answer):
                course.times.append(now + seconds)
                course.values.append(answer := found)
                workers[1 - worker].note_answer(name, answer)
            if trace.proved_by(reached) or (bound := min(bound, own_bound)) <= answer + TIE:
                course.proved_at = now + seconds
            if trace.ended_at is not None and trace.ended_at <= reached:
                shares.retire(name)
                clocks[worker] = now + LEAST_SLICE if shares else math.inf
            else:
                outcome = SliceOutcome(seconds, answered, answer, own_bound, self.deadline - now)
                shares.charge(name, traits[name], outcome)
                clocks[worker] = self.deadline if seconds == self.deadline - now else now + seconds
        return course


def replays(finished: Finished, selectors: Selectors) -> list[Replay]:
    """Of each deadline by which some solver answered, with the plan for the measured tree."""
    found = []
    for _, record in finished:
        first = min((own.times[0] for own in record.traces.values() if own.times), default=math.inf)
        for deadline, features in {own["deadline"]: own for own in record.features}.items():
            planned = best_explanation_lineups(selectors, feature_row(features), WORKERS)
            lineups = [{n: own[n] for n in own if n in record.traces} for own in planned]
            if max(first, LEAST_DEADLINE) <= deadline and all(lineups):
                set_up = min(record.set_up, MOST_SET_UP * first)
                found.append(Replay(record.traces, lineups, deadline, set_up))
    return found


def learn_weights(
    queries: Sequence[Replay], seed: int, progress: Callable[[int, int], object]
) -> ShareWeights:
    """Each step tries a random change and its opposite on each query of a batch."""
    rng, solvers = np.random.default_rng(seed), list(queries[0].traces)
    # The selectors know where these apply, and elsewhere they have no trace.
    probed = [name for name in solvers if name not in (EXACT, *SPIN_SOLVERS)]

    def weights(logs: Floats) -> ShareWeights:
        values = np.exp(logs).round(4).tolist()
        probes = dict(zip(probed, values[len(_SIGNS) :], strict=True))
        return ShareWeights(**dict(zip(_SIGNS, values, strict=False)), probes=probes)

    def slope(query: Replay, logs: Floats) -> Floats:
        change = rng.normal(0, SPREAD, len(logs))
        speeds = dict(zip(solvers, rng.lognormal(0, LUCK, len(solvers)).tolist(), strict=True))
        more, less = (query.loss(weights(logs + sign * change), speeds) for sign in (1, -1))
        return (more - less) * change

    start = np.log(
        [*(getattr(ShareWeights(), own) for own in _SIGNS), *[FIRST_PROBE] * len(probed)]
    )
    logs, steps, visited = start, 1 + PASSES * len(queries) // BATCH, []
    for step in range(steps):
        slopes = np.array(
            [slope(queries[own], logs) for own in rng.integers(len(queries), size=BATCH)]
        )
        sureness = slopes.sum(axis=0) / (np.linalg.norm(slopes, axis=0) + 1e-9)
        visited.append(logs := logs - RATE * (sureness + PULL * (logs - start)))
        progress(step + 1, steps)
    return weights(np.mean(visited[2 * steps // 3 :], axis=0))
