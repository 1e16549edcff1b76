"""What any division of a query's time would lose, simulated from its solvers' single traces.

A query has goals, such as the best answer or a proof by some time, each with a loss if no solver
meets it. A trace shows the share of a worker that its solver would have needed for each.

A query loses this much for each thing that it misses:

- The best answer, by *g* in log10: √*g* / (1 + √*g*), in steps; 1.1 without an answer
- The best answer by a quarter of the deadline: 0.05
- A proof that some solver has by the deadline: 0.1
- A proof within 1.5, 3 and 6 times the quickest one's time: 0.05 each

The traces give the expected loss of any shares on two workers. A solver reaches a goal if its share
gives it the time that its trace took, which is blurred for the luck of the seed. Simplification is
counted once for all, and a second copy is worth 60% of the first. The simulation leaves out what
solvers gain from each other's answers, except within a team.

The *regret* in the benchmarks is simpler: √*g* / (1 + √*g*), 1 without an answer, and 0.1 more for
a missed proof.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.policies.features.query import FEATURES, feature_row
from anytime_mpe.policies.planning.allocation import EXACT
from anytime_mpe.policies.teams import traits_of_choice
from anytime_mpe.policies.training.datasets import Dataset, Finished
from anytime_mpe.policies.training.regret import MISSED_PROOF, TIE, regret_of_gap
from anytime_mpe.policies.training.runs import JobRecord
from anytime_mpe.policies.training.traces import Trace

# The loss. An answer should be within each of these gaps of the best, in log10, by the deadline.
GAPS = np.array([TIE, 0.01, 0.1, 1, 10, 100, np.inf])
GAP_LOSSES = np.diff(regret_of_gap(GAPS), append=1.1)
# The best answer is due by this part of it, and a proof by these multiples of the quickest one.
EARLY, SLOWER_PROOFS, LATENESS = 0.25, np.array([1.5, 3, 6]), 0.05
SHORTEST_SECONDS = 0.005  # no goal is due sooner

# The simulation.
WORKERS = 2
SECOND_COPY = 0.6  # what the time of a solver's second copy is worth
STEADINESS = 2  # another seed's time is log-logistic around the trace's, with this shape
MOST_SET_UP = 0.8  # of any time, the most that counts as the shared set-up
LEAST_FAMILIES = 8


class Contests(NamedTuple):
    """A row of features for each instance, deadline and plan, with its goals.

    Parameters
    ----------
    stakes
        By row and goal, the loss of missing it.
    ease
        By row, goal and choice: one over the share of a worker that it needs, to `STEADINESS`.
    groups
        Rows that stay together in cross-validation: a family if there are many, else a network.
    """

    choices: tuple[str, ...]
    rows: Floats
    stakes: Floats
    ease: Floats
    groups: Ints

    def subset(self, chosen: Ints | Flags) -> "Contests":
        choices, rows, stakes, ease, groups = self
        return Contests(choices, rows[chosen], stakes[chosen], ease[chosen], groups[chosen])

    def losses(self, shares: Floats) -> Floats:
        """Each row's expected loss, with its own ``shares`` of all the time."""
        return self._missed(self._times(shares)[0])[0].sum(axis=1)

    def gains(self, shares: Floats) -> Floats:
        """How fast each row's loss falls with the logarithm of each share."""
        times, slopes = self._times(shares)
        missed, failing = self._missed(times)
        return STEADINESS * np.einsum("rg,rgc->rc", missed, 1 - failing) * slopes

    def singles(self) -> Dataset:
        """The loss of each choice with one worker to itself."""
        losses = np.einsum("rg,rgc->rc", self.stakes, 1 / (1 + self.ease))
        return Dataset(FEATURES, self.choices, self.rows, losses, self.groups)

    def _times(self, shares: Floats) -> tuple[Floats, Floats]:
        """The workers that each share is worth, and the slope of that in logarithms."""
        once = [own == EXACT or traits_of_choice(own).one_copy for own in self.choices]
        amounts = np.broadcast_to(WORKERS * shares, (len(self.rows), len(once)))
        worth = np.where(amounts > 1, np.where(once, 0.0, SECOND_COPY), 1.0)
        times = np.minimum(amounts, 1) + worth * np.maximum(amounts - 1, 0)
        return times, worth * amounts / np.maximum(times, 1e-300)

    def _missed(self, times: Floats) -> tuple[Floats, Floats]:
        failing = 1 / (1 + self.ease * times[:, None, :] ** STEADINESS)
        return self.stakes * failing.prod(axis=2), failing


def contests(finished: Finished, choices: Sequence[str]) -> Contests:
    """Of the queries that some solver answered. One without a trace counts as finding nothing."""
    rows, goals, sources = [], [], []
    for job, record in finished:
        by_deadline = {own: _goals(record, choices, own) for own in job.deadlines}
        for features in record.features:
            if own := by_deadline[features["deadline"]]:
                rows.append(feature_row(features))
                goals.append(own)
                sources.append(job.source)
    by_family = len({source.family for source in sources}) >= LEAST_FAMILIES
    groups = [source.family if by_family else source.network for source in sources]
    count = len(GAPS) + len(SLOWER_PROOFS) + 2
    return Contests(
        tuple(choices),
        np.reshape(rows, (-1, len(FEATURES))),
        np.reshape([stakes for stakes, _ in goals], (-1, count)),
        np.reshape([ease for _, ease in goals], (-1, count, len(choices))),
        np.unique(groups, return_inverse=True)[1],
    )


def _goals(
    record: JobRecord, choices: Sequence[str], deadline: float
) -> tuple[Floats, Floats] | None:
    traces = [record.traces.get(name, Trace()) for name in choices]
    if (best := max(trace.answer(deadline)[0] for trace in traces)) == -math.inf:
        return None
    answers = np.array([_times_to(trace, best - GAPS) for trace in traces]).T
    proofs = np.array([trace.proved_at or math.inf for trace in traces])
    is_proved = proofs.min() <= deadline
    times = np.vstack((answers, answers[0], *[proofs] * (1 + len(SLOWER_PROOFS))))
    due = np.r_[[deadline] * len(GAPS), EARLY * deadline, deadline, SLOWER_PROOFS * proofs.min()]
    due = np.minimum(np.maximum(due, SHORTEST_SECONDS), deadline)[:, None]
    proving = np.r_[MISSED_PROOF, [LATENESS] * len(SLOWER_PROOFS)] * is_proved
    shared = np.minimum(record.set_up, MOST_SET_UP * np.minimum(times, due))
    return np.r_[GAP_LOSSES, LATENESS, proving], ((due - shared) / (times - shared)) ** STEADINESS


def _times_to(trace: Trace, values: Floats) -> Floats:
    return np.append(trace.times, np.inf)[np.searchsorted(trace.values, values)]
