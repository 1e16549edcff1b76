"""The families of generated instances, by name."""

import zlib
from collections.abc import Callable
from functools import partial

import numpy as np

from anytime_mpe.model.generators import fields, networks
from anytime_mpe.model.generators.building import Instance, Rng

FAMILIES: dict[str, Callable[[Rng, float], Instance]] = {
    "polytree": partial(networks.random_network, "polytree"),
    "two-level": partial(networks.random_network, "two-level"),
    "multiply-connected": partial(networks.random_network, "multiply-connected"),
    "grid": networks.grid_network,
    "temporal": networks.temporal_network,
    "noisy-or": networks.noisy_or_network,
    "code": networks.code_network,
    "pedigree": networks.pedigree_network,
    "ising": fields.ising_field,
    "bipartite": fields.bipartite_field,
    "labelling": fields.labelling_field,
    "dense": fields.dense_field,
    "protein": fields.protein_field,
    "constraints": fields.constraint_field,
    "relational": fields.relational_field,
}


def generate(family: str, seed: int, number: int, scale: float = 1.0) -> Instance:
    """Instance ``number`` of a family. Its evidence is possible, and each has its own network."""
    rng = np.random.default_rng([seed, number, zlib.crc32(family.encode())])
    return FAMILIES[family](rng, scale)
