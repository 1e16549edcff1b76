"""Spin glasses. In each family, ``scale`` multiplies the largest size that is drawn."""

import numpy as np

from anytime_mpe.model.generators.building import (
    Instance,
    Rng,
    lattice_pairs,
    log_uniform,
    near_pairs,
    random_pairs,
    size_between,
    spin_field,
)

WEAK_FIELDS = (0.02, 0.5)


def grid_glass(rng: Rng, scale: float) -> Instance:
    """A grid or a torus with weak fields, which leave little to simplify."""
    side = size_between(rng, 16, 90 * scale**0.5)
    return spin_field(rng, side**2, lattice_pairs((side, side), rng.random() < 0.5), WEAK_FIELDS)


def sparse_glass(rng: Rng, scale: float) -> Instance:
    """Spins with a few neighbours each, nearby in the plane or anywhere."""
    nodes, degree = size_between(rng, 80, 1800 * scale), rng.uniform(3, 8)
    if rng.random() < 0.5:
        return spin_field(rng, nodes, near_pairs(rng, nodes, 2, 2 * degree), WEAK_FIELDS)
    return spin_field(rng, nodes, random_pairs(rng, nodes, degree / nodes), WEAK_FIELDS)


def dense_glass(rng: Rng, scale: float) -> Instance:
    """Sherrington and Kirkpatrick's model, perhaps diluted, in fields that may be strong."""
    nodes = size_between(rng, 28, 350 * scale**0.5)
    pairs = random_pairs(rng, nodes, min(log_uniform(rng, 0.2, 2), 1))
    return spin_field(rng, nodes, pairs, (0.1, 2 * np.sqrt(nodes)))


def cubic_glass(rng: Rng, scale: float) -> Instance:
    """Edwards and Anderson's model in three dimensions."""
    side = size_between(rng, 5, 14 * scale ** (1 / 3))
    return spin_field(rng, side**3, lattice_pairs([side] * 3, rng.random() < 0.5))
