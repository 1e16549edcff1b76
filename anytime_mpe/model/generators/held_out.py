"""Families that measure the default plan. They were written after it, so tune nothing on them.

In each, ``scale`` multiplies the largest size that is drawn.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_expit

from anytime_mpe.model.generators.building import (
    Families,
    Instance,
    Rng,
    field,
    near_pairs,
    random_pairs,
    random_scopes,
    size_between,
    some_of,
    unary_tables,
)


def autocorrelation(rng: Rng, scale: float) -> Instance:
    """A sequence of signs, in which some products of two pairs at one distance should cancel."""
    length, reach = size_between(rng, 60, 600 * scale), int(rng.integers(8, 25))
    count = int(length * rng.uniform(2, 6))
    first, lag = rng.integers(length, size=count), rng.integers(1, reach // 2, count)
    second = first + lag + rng.integers(1, reach, count)
    scopes = np.stack((first, first + lag, second, second + lag), 1) % length
    products = 1 - 2 * (np.indices([2] * 4).sum(axis=0).ravel() % 2)
    return field(np.full(length, 2), [(scopes, np.tile(-0.2 * products, (count, 1)))])


def automaton(rng: Rng, scale: float) -> Instance:
    """A noisy cellular automaton on a ring, of which some cells of the later steps are seen."""
    cells, network = size_between(rng, 30, 150 * scale), Families()
    chances = np.where(rng.permutation(32) % 2, 0.93, 0.07).reshape([2] * 5)
    table = np.stack((1 - chances, chances), -1)
    layer = [network.add([], [0.5, 0.5]) for _ in range(cells)]
    around = (np.arange(cells)[:, None] + np.arange(-2, 3)) % cells
    for _ in range(rng.integers(6, 16)):
        layer = [network.add(scope, table) for scope in (layer[0] + around).tolist()]
    return network.observe(rng, some_of(rng, range(cells, layer[-1] + 1), rng.uniform(0.2, 0.5)))


def crossword(rng: Rng, scale: float) -> Instance:
    """Each clue has a list of likely words, and crossing words should share their letter."""
    clues, words = size_between(rng, 40, 300 * scale), int(rng.integers(10, 31))
    pairs = near_pairs(rng, clues, 2, rng.uniform(4, 8))
    letters = rng.integers(rng.integers(4, 12), size=(2, len(pairs), words))
    clashes = letters[0][:, :, None] != letters[1][:, None, :]
    likelihoods = np.log10(rng.dirichlet(np.ones(words), clues))
    return field(np.full(clues, words), [unary_tables(likelihoods), (pairs, -1.5 * clashes)])


def haplotypes(rng: Rng, scale: float) -> Instance:
    """Each read comes from one of the copies of a chromosome, and shows a few sites with errors."""
    sites, copies = size_between(rng, 40, 300 * scale), int(rng.integers(2, 4))
    reads, alleles = int(sites * rng.uniform(2, 4)), rng.integers(2, size=(sites, copies))
    covered = random_scopes(rng, sites, reads, 4, min(sites, 40))
    shown = alleles[covered, rng.integers(copies, size=(reads, 1))]
    shown ^= rng.random(shown.shape) < rng.uniform(0.1, 0.25)
    carried = np.arange(2**copies) >> np.arange(copies)[:, None] & 1
    pairs = np.stack((sites + np.arange(reads).repeat(4), covered.ravel()), 1)
    errors = shown.reshape(-1, 1, 1) != carried
    return field(np.repeat([2**copies, copies], [sites, reads]), [(pairs, -0.7 * errors)])


def localisation(rng: Rng, scale: float) -> Instance:
    """Each sensor is in a cell of a grid, and has measured its distance to a few others."""
    sensors, side = size_between(rng, 20, 120 * scale), int(rng.integers(5, 8))
    cells, places = np.argwhere(np.ones((side, side))), rng.uniform(0, side - 1, (sensors, 2))
    pairs = random_pairs(rng, sensors, rng.uniform(4, 8) / sensors)
    measured = rng.normal(cdist(places, places)[*pairs.T], 0.6)
    misfits = np.minimum((measured[:, None, None] - cdist(cells, cells)) ** 2, 4)
    anchors = (np.arange(3)[:, None], -cdist(places[:3], cells))
    return field(np.full(sensors, side**2), [anchors, (pairs, -0.5 * misfits)])


def map_labels(rng: Rng, scale: float) -> Instance:
    """Each town has its name at one of eight places, or goes without. No two names may overlap."""
    count = size_between(rng, 100, 1500 * scale)
    towns = rng.random((count, 2)) * np.sqrt(count / rng.uniform(0.5, 1.2))
    offsets = 0.5 * np.delete(np.argwhere(np.ones((3, 3))) - 1, 4, axis=0)
    centres = towns[:, None] + offsets
    pairs = np.argwhere(np.triu(cdist(towns, towns, "chebyshev") < 2, 1))
    apart = np.abs(centres[pairs[:, 0], :, None] - centres[pairs[:, 1], None]).max(axis=-1)
    tables = np.pad(np.where(apart < 1, -np.inf, 0.0), ((0, 0), (0, 1), (0, 1)))
    worth = rng.uniform(0.3, 1, (count, 1)) * np.r_[np.linspace(1, 0.8, 8), 0]
    return field(np.full(count, 9), [unary_tables(worth), (pairs, tables)])


def ranking(rng: Rng, scale: float) -> Instance:
    """Each player has a grade, and each game is a win by a higher grade or else an upset."""
    players, grades = size_between(rng, 60, 600 * scale), int(rng.integers(5, 13))
    pairs, skills = random_pairs(rng, players, rng.uniform(8, 20) / players), rng.random(players)
    margins = np.subtract(*skills[pairs.T]) + rng.normal(0, rng.uniform(0.3, 1), len(pairs))
    leads = np.sign(np.subtract.outer(np.arange(grades), np.arange(grades)))
    tables = log_expit(2 * np.sign(margins)[:, None, None] * leads - (leads == 0)) / np.log(10)
    return field(np.full(players, grades), [(pairs, tables)])


def roster(rng: Rng, scale: float) -> Instance:
    """Each day a nurse rests or works one of two shifts. Teams of four should cover both."""
    teams, days = size_between(rng, 3, 12 * scale), size_between(rng, 7, 28 * scale)
    duties = np.arange(4 * teams * days).reshape(days, -1)
    crews = rng.permuted(duties, axis=1).reshape(-1, 4)
    shifts, (first, second, third) = np.indices([3] * 4), np.indices([3] * 3)
    cover = -0.6 * (abs((shifts == 1).sum(axis=0) - 2) + abs((shifts == 2).sum(axis=0) - 1))
    runs = np.stack((duties[:-2], duties[1:-1], duties[2:]), -1).reshape(-1, 3)
    strain = np.where((second == 2) & (third == 1), -np.inf, -0.4 * (first * second * third > 0))
    return field(
        np.full(duties.size, 3),
        [
            unary_tables(rng.normal(0, 0.15, (duties.size, 3))),
            (crews, np.tile(cover.ravel(), (len(crews), 1))),
            (runs, np.tile(strain.ravel(), (len(runs), 1))),
        ],
    )
