"""Families that the selectors never see. From them, the time shares learn when to doubt a plan.

In each, ``scale`` multiplies the largest size that is drawn.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from anytime_mpe.model.generators.building import (
    MOST_ENTRIES,
    Families,
    Instance,
    Rng,
    field,
    log_uniform,
    near_pairs,
    random_pairs,
    random_scopes,
    size_between,
    unary_tables,
)


def facility_location(rng: Rng, scale: float) -> Instance:
    """Each client uses one of a few sites, which has to be open, at a price."""
    sites, choices = size_between(rng, 30, 300 * scale), int(rng.integers(4, 13))
    clients = int(sites * rng.uniform(1, 3))
    usable = random_scopes(rng, sites, clients, choices, sites)
    pairs = np.stack((sites + np.arange(clients).repeat(choices), usable.ravel()), 1)
    needs_open = np.where(np.eye(choices)[:, :, None] * [1, 0], -np.inf, 0.0)
    prices = -rng.uniform(0.5, 1, (sites, 1)) * log_uniform(rng, 0.5, 4) * [0, 1]
    journeys = (sites + np.arange(clients)[:, None], -rng.random((clients, choices)))
    return field(
        np.repeat([2, choices], [sites, clients]),
        [unary_tables(prices), journeys, (pairs, np.tile(needs_open, (clients, 1, 1)))],
    )


def quadratic_assignment(rng: Rng, scale: float) -> Instance:
    """Each department takes a room of its own, and pays for its traffic by the distance."""
    size = size_between(rng, 10, 36 * scale**0.25)
    pairs, rooms = np.argwhere(np.tri(size, k=-1)), rng.random((size, 2))
    shape = (len(pairs), 1, 1)
    traffic = rng.exponential(0.5, shape) * (rng.random(shape) < rng.uniform(0.3, 1))
    tables = np.where(np.eye(size), -np.inf, -traffic * cdist(rooms, rooms))
    return field(np.full(size, size), [(pairs, tables)])


def timetable(rng: Rng, scale: float) -> Instance:
    """Exams with students in common need different periods, and are better far apart."""
    exams, periods = size_between(rng, 30, 300 * scale), int(rng.integers(6, 19))
    degree = min(periods * rng.uniform(0.8, 2.5), 2 * MOST_ENTRIES / exams / periods**2)
    pairs, planted = random_pairs(rng, exams, degree / exams), rng.integers(periods, size=exams)
    pairs = pairs[planted[pairs[:, 0]] != planted[pairs[:, 1]]]
    apart = np.abs(np.subtract.outer(np.arange(periods), np.arange(periods)))
    students = rng.geometric(0.2, (len(pairs), 1, 1))
    tables = np.where(apart == 0, -np.inf, -0.3 * students * (apart <= 5) / 2**apart)
    return field(np.full(exams, periods), [(pairs, tables)])


def clustering(rng: Rng, scale: float) -> Instance:
    """Noisy evidence that nearby items are, or are not, of one cluster."""
    items, clusters = size_between(rng, 60, 1000 * scale), int(rng.integers(3, 9))
    pairs = near_pairs(rng, items, int(rng.integers(2, 6)), rng.uniform(6, 16))
    planted = rng.integers(clusters, size=items)
    alike = np.where(planted[pairs[:, 0]] == planted[pairs[:, 1]], 0.5, -0.5)
    weights = rng.normal(alike, rng.uniform(0.5, 1.5))[:, None, None]
    return field(np.full(items, clusters), [(pairs, weights * np.eye(clusters))])


def parity_formula(rng: Rng, scale: float) -> Instance:
    """Weighted parity checks of three variables, more than can hold."""
    nodes = size_between(rng, 40, 600 * scale)
    triples = random_scopes(rng, nodes, int(nodes * rng.uniform(1, 2.5)), 3, nodes)
    signs = 1 - 2 * (np.indices((2, 2, 2)).sum(axis=0).ravel() % 2)
    weights = rng.normal(0, log_uniform(rng, 0.2, 1), (len(triples), 1))
    return field(np.full(nodes, 2), [(triples, weights * signs)])


def nk_landscape(rng: Rng, scale: float) -> Instance:
    """Kauffman's model: each gene has a random table, over itself and a few others anywhere."""
    genes, others = size_between(rng, 50, 1000 * scale), int(rng.integers(2, 6))
    offsets = 1 + random_scopes(rng, genes - 1, genes, others, genes - 1)
    scopes = (np.arange(genes)[:, None] + np.c_[np.zeros(genes, np.int64), offsets]) % genes
    return field(np.full(genes, 2), [(scopes, rng.random((genes, 2 ** (others + 1))))])


def sigmoid_network(rng: Rng, scale: float) -> Instance:
    """Neal's belief network: layers of logistic units, of which the last is observed."""
    width, inputs = size_between(rng, 20, 250 * scale), int(rng.integers(3, 7))
    network, strength = Families(), log_uniform(rng, 1, 4)
    signs = 2 * np.indices([2] * inputs) - 1
    layer = [network.add([], [0.5, 0.5]) for _ in range(width)]
    for _ in range(rng.integers(2, 6)):
        scopes = layer[0] + random_scopes(rng, width, width, inputs, width)
        chances = expit(np.tensordot(rng.normal(0, strength, scopes.shape), signs, 1) / 2)
        tables = np.stack((1 - chances, chances), -1)
        layer = [network.add(*own) for own in zip(scopes.tolist(), tables, strict=True)]
    return network.observe(rng, layer)


def independent_set(rng: Rng, scale: float) -> Instance:
    """The heaviest set of nodes of which no two are joined."""
    nodes = size_between(rng, 150, 1500 * scale)
    pairs = random_pairs(rng, nodes, rng.uniform(5, 25) / nodes)
    weights, clashes = rng.uniform(0.2, 1, (nodes, 1)), np.tile([0, 0, 0, -np.inf], (len(pairs), 1))
    return field(np.full(nodes, 2), [unary_tables(weights * [0, 1]), (pairs, clashes)])


def potts_glass(rng: Rng, scale: float) -> Instance:
    """A random table on each edge of a sparse random graph."""
    nodes, states = size_between(rng, 100, 1500 * scale), int(rng.integers(3, 8))
    pairs = random_pairs(rng, nodes, rng.uniform(4, 9) / nodes)
    return field(np.full(nodes, states), [(pairs, rng.normal(0, 0.5, (len(pairs), states**2)))])


def point_matching(rng: Rng, scale: float) -> Instance:
    """Each point finds itself in a noisy copy of all, by its distances to the others."""
    size = size_between(rng, 20, 45 * scale**0.25)
    points, pairs = rng.random((size, 2)), np.argwhere(np.tri(size, k=-1))
    copies = rng.permutation(points + rng.normal(0, 0.08, (size, 2)))
    errors = np.abs(cdist(points, points)[*pairs.T, None, None] - cdist(copies, copies))
    tables = np.where(np.eye(size), -3, -np.minimum(errors, 0.2))
    return field(np.full(size, size), [(pairs, tables)])


def job_shop(rng: Rng, scale: float) -> Instance:
    """Each job visits every machine in its own order, and pays for the time of its last visit."""
    jobs, machines = size_between(rng, 6, 14 * scale), int(rng.integers(3, 6))
    lengths = rng.integers(1, 4, jobs * machines)
    machine = np.concatenate([rng.permutation(machines) for _ in range(jobs)])
    visits, times = np.arange(jobs * machines).reshape(jobs, -1), np.arange(3 * (jobs + machines))
    ends_before = times[:, None] + lengths[:, None, None] <= times
    steps, rivals = visits[:, :-1].ravel(), np.argwhere(np.triu(machine[:, None] == machine, 1))
    are_apart = ends_before[rivals[:, 0]] | ends_before[rivals[:, 1]].swapaxes(1, 2)
    return field(
        np.full(jobs * machines, len(times)),
        [
            (np.c_[steps, steps + 1], np.where(ends_before[steps], 0, -np.inf)),
            (rivals, np.where(are_apart, 0, -np.inf)),
            (visits[:, -1:], -rng.uniform(0.05, 0.3, (jobs, 1)) * times),
        ],
    )


def factorial_chains(rng: Rng, scale: float) -> Instance:
    """Hidden Markov chains, of which each reading mixes three."""
    chains, network, readings = size_between(rng, 14, 40 * scale), Families(), []
    layer = [network.add([], [0.5, 0.25, 0.25]) for _ in range(chains)]
    for _ in range(size_between(rng, 15, 60 * scale)):
        layer = [network.add([before], 0.6 * np.eye(3) + 0.4 / 3) for before in layer]
        for scope in (layer[0] + random_scopes(rng, chains, chains, 3, chains)).tolist():
            readings.append(network.add(scope, rng.dirichlet([0.4] * 4, (3, 3, 3))))
    return network.observe(rng, readings)


def discrepancy(rng: Rng, scale: float) -> Instance:
    """Two colours, of which each set of four should have two."""
    nodes = size_between(rng, 100, 1000 * scale)
    sets = random_scopes(rng, nodes, int(nodes * rng.uniform(2.5, 5)), 4, nodes)
    excess = np.abs(np.indices([2] * 4).sum(axis=0).ravel() - 2)
    return field(np.full(nodes, 2), [(sets, -rng.uniform(0.2, 1, (len(sets), 1)) * excess)])


def texture(rng: Rng, scale: float) -> Instance:
    """A noisy image of three shades, with one table for every square of four pixels."""
    side = size_between(rng, 18, 50 * scale**0.5)
    cells = np.arange(side**2).reshape(side, side)
    squares = np.lib.stride_tricks.sliding_window_view(cells, (2, 2)).reshape(-1, 4)
    pixels, pattern = rng.normal(0, 0.4, (side**2, 3)), rng.normal(0, 0.5, 3**4)
    return field(
        np.full(side**2, 3), [unary_tables(pixels), (squares, np.tile(pattern, (len(squares), 1)))]
    )


def tour(rng: Rng, scale: float) -> Instance:
    """A travelling salesman's, with a variable for each stop."""
    size = size_between(rng, 15, 38 * scale**0.25)
    towns, pairs = rng.random((size, 2)), np.argwhere(np.tri(size, k=-1))
    is_leg = np.isin(pairs[:, 0] - pairs[:, 1], (1, size - 1))[:, None, None]
    tables = np.where(np.eye(size), -np.inf, -3 * cdist(towns, towns) * is_leg)
    return field(np.full(size, size), [(pairs, tables)])
