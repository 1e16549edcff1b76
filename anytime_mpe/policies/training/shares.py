"""Learns each solver's share of the time, so that the simulated lineups lose least."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from anytime_mpe.jit import Floats
from anytime_mpe.policies.decision_trees import TreeEnsemble, constant
from anytime_mpe.policies.selectors import Blend, Selector
from anytime_mpe.policies.training.comparison import LEAST_NETWORKS, Comparison
from anytime_mpe.policies.training.configuration import Configuration
from anytime_mpe.policies.training.learners import Effort, boosted_trees, folds
from anytime_mpe.policies.training.simulation import Contests

BOOSTED, HEDGE = "boosted shares", "hedge"
HEDGE_STEPS, HEDGE_RATE, WEIGHT_STEPS = 50, 0.1, 20
LEAST_ROWS = 20  # in a leaf; an instance gives about ten


class Blending(NamedTuple):
    """A blend, its data, and the mean simulated loss on held-out rows of it and of its rivals."""

    blend: Blend
    data: Contests
    losses: dict[str, float]

    @property
    def hedge(self) -> dict[str, float]:
        """The shares of all the time that solvers get whatever the features."""
        weight, selector = self.blend.parts[0]
        return Blend(((weight, selector),)).shares(np.zeros(self.data.rows.shape[1]))


def learn_shares(
    data: Contests, configuration: Configuration, approximate: Comparison | None = None
) -> Blending:
    """Mixes the hedge, the boosted shares and any chances of the ``approximate`` selector.

    The weights are those that do best on held-out rows, so the hedge grows with the others' errors.
    """
    effort = Effort(configuration.trees, configuration.seed)
    selectors = [Selector(HEDGE, data.choices, fixed_shares(data, effort))]
    if len(np.unique(data.groups)) < LEAST_NETWORKS:
        return Blending(Blend(((1.0, selectors[0]),)), data, {})
    selectors.append(Selector(BOOSTED, data.choices, boosted_shares(data, effort)))
    held_out = np.empty((2, len(data.rows), len(data.choices)))
    for fit, test in folds(data.groups, configuration.folds, effort.seed):
        for scores, learner in zip(held_out, (fixed_shares, boosted_shares), strict=True):
            scores[test] = learner(data.subset(fit), effort).scores(data.rows[test])
    if approximate:
        selectors.append(approximate.selector)
        held_out = np.concatenate((held_out, [approximate.held_out_scores]))
    shares = softmax(held_out, axis=2)

    def loss(weights: Floats) -> float:
        return float(data.losses(np.tensordot(weights, shares, 1)).mean())

    steps = product(range(WEIGHT_STEPS + 1), repeat=len(selectors))
    weights = min(
        (np.divide(own, WEIGHT_STEPS) for own in steps if sum(own) == WEIGHT_STEPS), key=loss
    )
    alone = np.eye(len(data.choices))
    singles = np.array([data.losses(own) for own in alone])
    losses = {
        "the blend": loss(weights),
        **{
            own.learner: loss(only)
            for own, only in zip(selectors, np.eye(len(selectors)), strict=True)
        },
        "equal shares": float(data.losses(alone.mean(axis=0)).mean()),
        "the best single solver": float(singles.mean(axis=1).min()),
        "the oracle": float(singles.min(axis=0).mean()),
    }
    return Blending(Blend(tuple(zip(weights.tolist(), selectors, strict=True))), data, losses)


def fixed_shares(data: Contests, effort: Effort) -> TreeEnsemble:
    """The same shares for every query. Each step moves them toward those of the gains."""
    shares = np.full(len(data.choices), 1 / len(data.choices))
    for _ in range(HEDGE_STEPS):
        gains = data.gains(shares).sum(axis=0) + 1e-9
        shares += HEDGE_RATE * (gains / gains.sum() - shares)
    return constant(np.log(shares))


def boosted_shares(data: Contests, effort: Effort) -> TreeEnsemble:
    def wanted(shares: Floats) -> Floats:
        gains = data.gains(shares)
        return gains / max(gains.sum(axis=1).mean(), 1e-9)

    return boosted_trees(data.rows, len(data.choices), wanted, effort, LEAST_ROWS)
