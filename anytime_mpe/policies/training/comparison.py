"""Selects features, compares the learners by regret in cross-validation, and fits the best."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.policies.decision_trees import TreeEnsemble, constant
from anytime_mpe.policies.selectors import Selector
from anytime_mpe.policies.training.configuration import Configuration
from anytime_mpe.policies.training.datasets import Dataset
from anytime_mpe.policies.training.learners import (
    COST_AWARE_LEARNERS,
    NEARLY_BEST,
    PAPER_LEARNERS,
    Effort,
    Learner,
    folds,
    held_out_scores,
    new_tree,
    worth,
)

LEARNERS = PAPER_LEARNERS | COST_AWARE_LEARNERS
LEAST_NETWORKS = 4
MEAN_LOSS = "mean loss"
CROSSOVER, MUTATION = 0.6, 0.033
FOLDS, MOST_ROWS = 3, 2000
FEATURE_COST = 1e-4  # among equals, the smaller set wins


class Score(NamedTuple):
    """How choices did: their mean loss above the best choice's, and how often they were best."""

    regret: float
    accuracy: float


class Comparison(NamedTuple):
    """A selector, its data, and how each learner and the best fixed choice did on held-out rows."""

    selector: Selector
    data: Dataset
    selected_features: tuple[str, ...]
    scores: dict[str, Score]
    best_single: Score
    held_out_scores: Floats


def score_of(data: Dataset, choices: Ints) -> Score:
    regrets = data.losses[np.arange(len(choices)), choices] - data.losses.min(axis=1)
    return Score(float(regrets.mean()), float((regrets == 0).mean()))


def on_columns(learner: Learner, columns: Ints) -> Learner:
    """The same learner. Its ensembles take whole rows, but read only ``columns``."""

    def learn(data: Dataset, effort: Effort) -> TreeEnsemble:
        ensemble = learner(data._replace(rows=data.rows.take(columns, axis=1)), effort)
        return ensemble._replace(columns=columns[ensemble.columns])

    return learn


def compare(data: Dataset, configuration: Configuration) -> Comparison:
    """With too few networks to validate on, the selector goes by each choice's mean loss."""
    mean_losses = data.losses.sum(axis=0) / max(len(data.rows), 1)
    fixed = np.full(len(data.rows), mean_losses.argmin())
    best_single = score_of(data, fixed) if len(fixed) else Score(0.0, 1.0)
    if len(np.unique(data.groups)) < LEAST_NETWORKS:
        selector = Selector(MEAN_LOSS, data.choices, constant(-mean_losses / NEARLY_BEST))
        same = selector.ensemble.scores(data.rows)
        return Comparison(selector, data, (), {MEAN_LOSS: best_single}, best_single, same)

    effort = Effort(configuration.trees, configuration.seed)
    selected = select_features(
        data, configuration.population, configuration.generations, effort.seed
    )
    entrants = {name: on_columns(learner, selected) for name, learner in LEARNERS.items()}
    entrants |= {f"{name} on all features": own for name, own in COST_AWARE_LEARNERS.items()}
    held_out = {
        name: held_out_scores(learner, data, configuration.folds, effort)
        for name, learner in entrants.items()
    }
    scores = {name: score_of(data, own.argmax(axis=1)) for name, own in held_out.items()}
    winner = min(scores, key=lambda name: scores[name].regret)
    sharpness = _sharpness(data, held_out[winner])
    ensemble = entrants[winner](data, effort).scaled(sharpness)
    return Comparison(
        Selector(winner, data.choices, ensemble),
        data,
        tuple(data.features[column] for column in selected),
        scores,
        best_single,
        sharpness * held_out[winner],
    )


def _sharpness(data: Dataset, scores: Floats) -> float:
    """The factor on the scores at which their softmax best foretells the choices that do well."""
    target = worth(data)
    return max(
        np.geomspace(0.05, 100, 60).tolist(),
        key=lambda factor: (target * np.log(softmax(factor * scores, axis=1) + 1e-12)).sum(),
    )


def select_features(data: Dataset, population: int, generations: int, seed: int) -> Ints:
    """The columns with which a tree has the least loss in cross-validation.

    This is the wrapper of Guo and Hsu, section 5.2: a genetic algorithm around a decision tree.
    """
    rng = np.random.default_rng(seed)
    data = data.subset(rng.permutation(len(data.rows))[:MOST_ROWS])
    parts, labels, width = folds(data.groups, FOLDS, seed), data.labels, len(data.features)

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
