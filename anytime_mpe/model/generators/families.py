"""The families of generated instances, by name."""

import zlib
from collections.abc import Callable
from functools import partial

import numpy as np

from anytime_mpe.model.generators import (
    constraints,
    fields,
    held_out,
    logic,
    networks,
    spins,
    unfamiliar,
)
from anytime_mpe.model.generators.building import Instance, Rng

Family = Callable[[Rng, float], Instance]

TRAINING_FAMILIES: dict[str, Family] = {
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
    "planning": logic.planning_formula,
    "formula": logic.random_formula,
    "circuit": logic.circuit_network,
    "frequency": constraints.frequency_assignment,
    "random-constraints": constraints.random_constraints,
    "grid-glass": spins.grid_glass,
    "sparse-glass": spins.sparse_glass,
    "dense-glass": spins.dense_glass,
    "side-chain": fields.side_chain_field,
    "auction": constraints.auction,
    "colouring": constraints.graph_colouring,
    "cubic-glass": spins.cubic_glass,
    "latin-square": logic.latin_square,
    "max-sat": logic.weighted_formula,
    "set-cover": logic.set_cover,
    "stereo": fields.stereo_field,
}
UNFAMILIAR_FAMILIES: dict[str, Family] = {
    "clustering": unfamiliar.clustering,
    "facility-location": unfamiliar.facility_location,
    "nk-landscape": unfamiliar.nk_landscape,
    "parity": unfamiliar.parity_formula,
    "quadratic-assignment": unfamiliar.quadratic_assignment,
    "sigmoid": unfamiliar.sigmoid_network,
    "timetable": unfamiliar.timetable,
    "independent-set": unfamiliar.independent_set,
    "potts-glass": unfamiliar.potts_glass,
    "point-matching": unfamiliar.point_matching,
    "job-shop": unfamiliar.job_shop,
    "factorial-chains": unfamiliar.factorial_chains,
    "discrepancy": unfamiliar.discrepancy,
    "texture": unfamiliar.texture,
    "tour": unfamiliar.tour,
}
HELD_OUT_FAMILIES: dict[str, Family] = {
    "autocorrelation": held_out.autocorrelation,
    "automaton": held_out.automaton,
    "crossword": held_out.crossword,
    "haplotypes": held_out.haplotypes,
    "localisation": held_out.localisation,
    "map-labels": held_out.map_labels,
    "ranking": held_out.ranking,
    "roster": held_out.roster,
}
FAMILIES = TRAINING_FAMILIES | UNFAMILIAR_FAMILIES | HELD_OUT_FAMILIES


def generate(family: str, seed: int, number: int, scale: float = 1.0) -> Instance:
    """Instance ``number`` of a family. Its evidence is possible, and each has its own network."""
    rng = np.random.default_rng([seed, number, zlib.crc32(family.encode())])
    return FAMILIES[family](rng, scale)
