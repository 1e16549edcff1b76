"""Weighted constraint problems. ``scale`` multiplies the largest size that is drawn."""

import numpy as np

from anytime_mpe.model.generators.building import (
    MOST_ENTRIES,
    Instance,
    Rng,
    field,
    log_uniform,
    near_pairs,
    random_pairs,
    size_between,
    unary_tables,
)


def frequency_assignment(rng: Rng, scale: float) -> Instance:
    """Nearby radio links must keep their frequencies apart, at costs of very different sizes."""
    nodes, size = size_between(rng, 10, 120 * scale), size_between(rng, 12, 44)
    degree = min(rng.uniform(9, 28), 2 * MOST_ENTRIES / nodes / size**2)
    pairs = near_pairs(rng, nodes, 2, degree)
    frequencies = np.sort(rng.random(size))
    distances = np.abs(np.subtract.outer(frequencies, frequencies))
    tables, reach = np.zeros((len(pairs), size, size)), log_uniform(rng, 0.12, 0.35)
    for _ in range(rng.integers(1, 4)):
        costs = 10.0 ** rng.integers(4, size=(len(pairs), 1, 1))
        tables -= costs * (distances <= rng.exponential(reach, costs.shape).clip(0, 0.6))
    return field(np.full(nodes, size), [(pairs, tables * log_uniform(rng, 1e-4, 3e-3))])


def random_constraints(rng: Rng, scale: float) -> Instance:
    """Xu and Li's model RB near its threshold: hard with a planted solution and priors, or soft."""
    nodes, size = size_between(rng, 20, 130 * scale**0.5), size_between(rng, 3, 20)
    tightness = rng.uniform(0.15, 0.5)
    critical = nodes * np.log(size) / -np.log1p(-tightness)
    count = min(critical * rng.uniform(0.7, 1.3), MOST_ENTRIES / size**2)
    pairs = random_pairs(rng, nodes, 2 * count / nodes**2)
    broken, planted = (
        rng.random((len(pairs), size, size)) < tightness,
        rng.integers(size, size=nodes),
    )
    if (cost := rng.choice([np.inf, log_uniform(rng, 1, 5)])) == np.inf or rng.random() < 0.5:
        broken[np.arange(len(pairs)), planted[pairs[:, 0]], planted[pairs[:, 1]]] = False
    priors = unary_tables(-rng.random((nodes, size)) * rng.choice([0, 0.05, 0.3, 1]))
    return field(np.full(nodes, size), [priors, (pairs, np.where(broken, -cost, 0.0))])


def graph_colouring(rng: Rng, scale: float) -> Instance:
    """Too few colours for a random graph, whose edges have weights."""
    nodes, size = size_between(rng, 30, 600 * scale), int(rng.integers(3, 7))
    pairs = random_pairs(rng, nodes, 2 * size * np.log(size) * rng.uniform(0.8, 1.6) / nodes)
    clashes = -rng.uniform(0.2, 2, (len(pairs), 1, 1)) * np.eye(size)
    return field(np.full(nodes, size), [(pairs, clashes)])


def auction(rng: Rng, scale: float) -> Instance:
    """Bids for bundles of goods. Two bids that share a good can't both win."""
    bids = size_between(rng, 70, 700 * scale)
    goods, bundles = int(bids * rng.uniform(0.3, 0.8)), rng.uniform(1.5, 5, (bids, 1))
    wanted = (rng.random((bids, goods)) < bundles / goods).astype(np.float64)
    pairs = np.argwhere(np.triu(wanted @ wanted.T, 1))
    prices = wanted.sum(axis=1, keepdims=True) * rng.uniform(0.2, 0.4, (bids, 1))
    exclusions = np.tile([0, 0, 0, -np.inf], (len(pairs), 1))
    return field(np.full(bids, 2), [unary_tables(prices * [0, 1]), (pairs, exclusions)])
