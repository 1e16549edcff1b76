"""Markov networks. In each family, ``scale`` multiplies the largest size that is drawn."""

import numpy as np
from scipy.spatial.distance import cdist

from anytime_mpe.model.generators.building import (
    MOST_ENTRIES,
    Instance,
    Rng,
    field,
    lattice_pairs,
    log_uniform,
    near_pairs,
    observing,
    random_pairs,
    size_between,
    some_of,
    spin_field,
    unary_tables,
)


def ising_field(rng: Rng, scale: float) -> Instance:
    """A spin glass on a grid or a torus."""
    side = size_between(rng, 10, 90 * scale**0.5)
    return spin_field(rng, side * side, lattice_pairs((side, side), rng.random() < 0.5))


def bipartite_field(rng: Rng, scale: float) -> Instance:
    """Two layers of spins, densely joined, with any share of them observed."""
    visible = size_between(rng, 12, 220 * scale**0.5)
    hidden = size_between(rng, 12, 120 * scale**0.5)
    pairs = np.argwhere(rng.random((visible, hidden)) < rng.choice([0.3, 1, 1]))
    pairs[:, 1] += visible
    nodes = visible + hidden
    observed = some_of(rng, nodes, rng.choice([0, rng.uniform(0, 0.8)]))
    return observing(spin_field(rng, nodes, pairs).model, rng.integers(2, size=nodes), observed)


def labelling_field(rng: Rng, scale: float) -> Instance:
    """Segmentation: neighbouring regions prefer the same label."""
    nodes, size = size_between(rng, 80, 1500 * scale), int(rng.choice([2, 2, 4, 8, 21]))
    pairs = near_pairs(rng, nodes, 2, rng.uniform(4, 10))[: MOST_ENTRIES // size**2]
    strengths = rng.exponential(log_uniform(rng, 0.1, 1.5), (len(pairs), 1, 1))
    smoothness = (pairs, -strengths * (1 - np.eye(size)))
    return field(np.full(nodes, size), [unary_tables(rng.normal(0, 1, (nodes, size))), smoothness])


def dense_field(rng: Rng, scale: float) -> Instance:
    """Nearly every pair of a few variables is joined, by random tables or by ones of low rank."""
    nodes, size = size_between(rng, 12, 130 * scale**0.5), size_between(rng, 2, 22)
    pairs = random_pairs(
        rng, nodes, min(rng.choice([0.3, 1, 1]), 2 * MOST_ENTRIES / (nodes * size) ** 2)
    )
    tables = rng.normal(0, 1, (len(pairs), size, size))
    if rng.random() < 0.5:
        traits = rng.normal(0, 1, (nodes, size, 3))
        tables = 0.3 * tables + traits[pairs[:, 0]] @ traits[pairs[:, 1]].transpose(0, 2, 1)
    tables *= log_uniform(rng, 0.05, 3)
    if rng.random() < 0.3:  # some pairs exclude each other, but never through a first state
        draws = rng.random((len(pairs), size - 1, size - 1))
        tables[:, 1:, 1:][draws < log_uniform(rng, 0.02, 0.7)] = -np.inf
    unary = unary_tables(rng.normal(0, log_uniform(rng, 0.1, 20), (nodes, size)))
    return field(np.full(nodes, size), [unary, (pairs, tables)])


def protein_field(rng: Rng, scale: float) -> Instance:
    """Side-chain packing: domains of very different sizes, weak contacts and a few clashes."""
    nodes = size_between(rng, 40, 1500 * scale)
    sizes = rng.choice([2, 3, 9, 27, 81], nodes, p=rng.dirichlet([4, 12, 10, 4, 3]))
    pairs = rng.permutation(near_pairs(rng, nodes, 3, rng.uniform(5, 24)))
    pairs = pairs[sizes[pairs].prod(axis=1).cumsum() <= MOST_ENTRIES]
    entries = sizes[pairs].prod(axis=1)
    energy = rng.normal(0, 1, entries.sum()) * rng.exponential(0.15, len(pairs)).repeat(entries)
    energy *= rng.random(len(energy)) < rng.choice([0.2, 1])
    clashing = (rng.random(len(pairs)) ** 3 * log_uniform(rng, 0.1, 0.9)).repeat(entries)
    energy += (rng.random(len(energy)) < clashing) * rng.exponential(3, len(energy))
    unary = (np.arange(nodes)[:, None], -rng.exponential(log_uniform(rng, 0.3, 3), sizes.sum()))
    return field(sizes, [unary, (pairs, -energy)])


def side_chain_field(rng: Rng, scale: float) -> Instance:
    """The same from geometry: each state puts a tip in space, where it attracts or clashes."""
    nodes = size_between(rng, 60, 1200 * scale)
    sizes = rng.choice([2, 3, 9, 27, 81], nodes, p=rng.dirichlet([4, 12, 10, 4, 4]))
    bases = rng.random((nodes, 3)) * nodes ** (1 / 3)
    reaches = rng.uniform(0.1, 0.2) * np.log(2 * sizes)
    directions = [rng.normal(size=(size, 3)) for size in sizes]
    tips = [
        base + reach * own / np.linalg.norm(own, axis=1, keepdims=True)
        for base, reach, own in zip(bases, reaches, directions, strict=True)
    ]
    contact, clash = rng.uniform(0.35, 0.8), log_uniform(rng, 1, 10)
    slack = cdist(bases, bases) - np.add.outer(reaches, reaches)
    pairs = rng.permutation(np.argwhere(np.triu(slack < 0.7 * contact, 1)))
    pairs = pairs[sizes[pairs].prod(axis=1).cumsum() <= 2 * MOST_ENTRIES]
    apart = (
        np.concatenate([cdist(tips[one], tips[other]).ravel() for one, other in pairs]) / contact
    )
    energy = clash * (2 - 2 * apart).clip(0, 1) ** 2 - 0.1 * (np.abs(apart - 1.1) < 0.2) * apart
    unary = (np.arange(nodes)[:, None], -rng.exponential(log_uniform(rng, 0.3, 2), sizes.sum()))
    return field(sizes, [unary, (pairs, -energy)])


def stereo_field(rng: Rng, scale: float) -> Instance:
    """Depths on a grid of pixels, from noisy matches and a truncated linear smoothness."""
    side, size = size_between(rng, 14, 50 * scale**0.5), size_between(rng, 5, 16)
    pairs, depths = lattice_pairs((side, side), wraps=False), np.arange(size)
    steps = np.minimum(np.abs(np.subtract.outer(depths, depths)), rng.integers(2, 5))
    smoothness = -steps * rng.uniform(0.5, 1, (len(pairs), 1, 1)) * log_uniform(rng, 0.2, 0.8)
    matches = unary_tables(rng.normal(0, 1, (side * side, size)))
    return field(np.full(side * side, size), [matches, (pairs, smoothness)])


def constraint_field(rng: Rng, scale: float) -> Instance:
    """A weighted CSP with whole costs. A planted assignment meets all its hard constraints."""
    nodes, size = size_between(rng, 25, 500 * scale), size_between(rng, 2, 30)
    degree = min(log_uniform(rng, 3, 40), 2 * MOST_ENTRIES / nodes / size**2)
    is_local = rng.random() < 0.5
    pairs = (
        near_pairs(rng, nodes, 2, degree) if is_local else random_pairs(rng, nodes, degree / nodes)
    )
    shape, unit = (len(pairs), size, size), log_uniform(rng, 0.01, 1)
    if rng.random() < 0.5:
        broken = rng.random(shape) < rng.uniform(0.1, 0.6)
    else:  # as in colouring and frequency assignment
        distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
        broken = distance <= rng.integers(1 + size // 4, size=(len(pairs), 1, 1))
    costs = rng.integers(1, size_between(rng, 2, 10), (len(pairs), 1, 1)).astype(np.float64)
    tables, planted = -unit * costs * broken, rng.integers(size, size=nodes)
    hard = broken & (rng.random((len(pairs), 1, 1)) < rng.choice([0, 0.3, 1]))
    hard[np.arange(len(pairs)), planted[pairs[:, 0]], planted[pairs[:, 1]]] = False
    tables[hard] = -np.inf
    unary = -unit * rng.integers(rng.choice([2, 5]), size=(nodes, size)).astype(np.float64)
    if rng.random() < 0.5:  # as in scheduling: any task may be dropped, at a price
        tables[:, 0, :] = tables[:, :, 0] = unary[:, 1:] = 0
        unary[:, 0] = -unit * rng.integers(1, 6, nodes)
    return field(np.full(nodes, size), [unary_tables(unary), (pairs, tables)])


def relational_field(rng: Rng, scale: float) -> Instance:
    """A grounded Markov logic network: a few weighted clauses over every pair of objects."""
    objects = size_between(rng, 8, 110 * scale**0.5)
    one, other = np.nonzero(~np.eye(objects, dtype=np.bool_))
    relation = 2 * objects + np.arange(len(one))
    nodes = 2 * objects + len(relation)
    scopes = [
        np.arange(nodes)[:, None],
        np.stack((np.arange(objects), objects + np.arange(objects)), 1),
        np.stack((relation, one, other), 1),
        np.stack((relation, one, objects + other), 1),
    ]
    if objects < 40 and rng.random() < 0.5:  # transitivity
        place = np.zeros((objects, objects), np.int64)
        place[one, other] = relation
        triples = np.argwhere(rng.random([objects] * 3) < log_uniform(rng, 0.02, 0.5))
        a, b, c = triples[(triples != np.roll(triples, 1, 1)).all(axis=1)].T
        scopes.append(np.stack((place[a, b], place[b, c], place[a, c]), 1))
    groups, jitter = [], rng.choice([0, 0.3, 1])
    for group in scopes:
        clauses = 1 - rng.permutation(np.eye(2 ** group.shape[1]))[: 1 + group.shape[1]]
        weights = rng.uniform(0.1, 1, len(clauses)) + rng.normal(
            0, jitter, (len(group), len(clauses))
        )
        groups.append((group, weights @ clauses))
    model = field(np.full(nodes, 2), groups).model
    return observing(
        model, rng.integers(2, size=nodes), some_of(rng, nodes, rng.choice([0, 0.1, 0.5]))
    )
