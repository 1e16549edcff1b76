"""Feature selection by a genetic algorithm around a decision tree (Guo and Hsu, section 5.2)."""

from functools import cache

import numpy as np

from anytime_mpe.jit import Ints
from anytime_mpe.policies.training.datasets import Dataset
from anytime_mpe.policies.training.learners import folds, new_tree

CROSSOVER, MUTATION = 0.6, 0.033
FOLDS, MOST_ROWS = 3, 2000
FEATURE_COST = 1e-4  # among equals, the smaller set wins


def select_features(data: Dataset, population: int, generations: int, seed: int) -> Ints:
    """The columns with which a tree has the least loss in cross-validation."""
    rng = np.random.default_rng(seed)
    data = data.subset(rng.permutation(len(data.rows))[:MOST_ROWS])
    parts, labels, width = folds(data, FOLDS, seed), data.losses.argmin(axis=1), len(data.features)

    @cache
    def loss(genes: tuple[bool, ...]) -> float:
        if not any(genes):
            return np.inf
        rows, total = data.rows[:, list(genes)], 0.0
        for fit, test in parts:
            chosen = new_tree(seed).fit(rows[fit], labels[fit]).predict(rows[test])
            total += data.losses[test, chosen].sum()
        return total / len(rows) + FEATURE_COST * sum(genes)

    pool = rng.random((population, width)) < 0.5
    pool[0] = True
    for _ in range(generations):
        ranked = np.array(sorted(pool, key=lambda genes: loss(tuple(genes))))
        mothers, fathers = ranked[rng.integers(population, size=(2, 2, population)).min(axis=0)]
        cuts = np.where(
            rng.random(population) < CROSSOVER, rng.integers(width, size=population), width
        )
        pool = np.where(np.arange(width) < cuts[:, None], mothers, fathers)
        pool ^= rng.random(pool.shape) < MUTATION
        pool[0] = ranked[0]
    best = min(pool, key=lambda genes: loss(tuple(genes)))
    varies = np.ptp(data.rows, axis=0) > 0
    return (best & varies if (best & varies).any() else best).nonzero()[0]
