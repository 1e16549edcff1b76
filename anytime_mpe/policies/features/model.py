"""The features that do not depend on the evidence. Large models are sampled."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.exact.bucket_tree import shrinking_work
from anytime_mpe.inference.problem import CacheKey, PackedModel
from anytime_mpe.inference.spins.ising_form import has_ising_form
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.features.table_statistics import (
    SKEWNESS,
    SPREAD,
    STATISTICS,
    TIES,
    ZEROS,
    table_statistics,
)
from anytime_mpe.kernels.network import Network
from anytime_mpe.model.components import count_merges
from anytime_mpe.policies.features.tree_estimate import TreeEstimate, estimate_tree

WINDOWS, WINDOW_TABLES = 12, 40
SAMPLED_ENTRIES = 10_000
# Past these sizes it takes too long to find the arcs of a file that gives none, or a whole order.
SMALL_ENTRIES, SMALL_SLOTS = 100_000, 6_000
WHOLE_TREE_SLOTS, WHOLE_TREE_WORK = 3_500, 300_000


class Topology(IntEnum):
    POLYTREE = 0
    TWO_LEVEL = 1
    MULTIPLY_CONNECTED = 2
    UNDIRECTED = 3


class ModelFeatures(NamedTuple):
    """A model's features, a sample of its arcs, and its clique tree if a whole order was found."""

    features: Mapping[str, float]
    parents: Ints
    children: Ints
    tree: TreeEstimate | None
    shrinking_work: float


_FEATURES = CacheKey[ModelFeatures]()


def model_features(packed: PackedModel) -> ModelFeatures:
    """Computed once for each model."""
    return packed.cached(_FEATURES) or packed.keep(_FEATURES, _measure(packed))


def has_model_features(packed: PackedModel) -> bool:
    return packed.cached(_FEATURES) is not None


def _measure(packed: PackedModel) -> ModelFeatures:
    net = packed.net
    nodes, slots, entries = len(net.sizes), len(net.slot_variable), len(net.values)
    all_arities = net.slot_start[1:] - net.slot_start[:-1]
    tables = _sampled_tables(len(all_arities))
    tables = tables[all_arities[tables] > 0]
    arities, own_slots = all_arities[tables], net.slot_start[tables + 1] - 1
    members = np.arange(arities.sum()) + (own_slots + 1 - arities.cumsum()).repeat(arities)
    directed = packed.directed
    is_small = entries <= SMALL_ENTRIES and slots <= SMALL_SLOTS
    if not directed and is_small and (owners := packed.children) is not None:
        directed = True
        own_slots = members[net.slot_variable[members] == owners[tables].repeat(arities)]
    parents = net.slot_variable[members]
    children = net.slot_variable[own_slots].repeat(arities)
    is_arc = (parents != children) & directed
    parents, children = parents[is_arc], children[is_arc]

    arcs = slots - int(np.count_nonzero(all_arities))
    topology = _topology(nodes, arcs, parents, children) if directed else Topology.UNDIRECTED
    features = {
        "nodes": nodes,
        "topology": int(topology),
        "connectedness": arcs / max(nodes, 1),
        "max_parents": int(all_arities.max(initial=1)) - 1,
        "mean_states": len(net.unary) / max(nodes, 1),
        "max_states": int(net.sizes.max(initial=0)),
        "entries": entries,
        "table_size": entries / max(len(all_arities), 1),
        "ising": int(has_ising_form(net)),
        **_table_features(packed, tables, arities, own_slots),
    }
    tree = estimate_tree(net, WHOLE_TREE_WORK) if slots <= WHOLE_TREE_SLOTS else None
    whole = tree if tree and tree.covered == 1 else None
    return ModelFeatures(features, parents, children, whole, shrinking_work(packed))


def _sampled_tables(count: int) -> Ints:
    """Runs of neighbours in the file, which show paths and cycles that lone tables would not."""
    if count <= WINDOWS * WINDOW_TABLES:
        return np.arange(count)
    starts = np.arange(WINDOWS) * (count - WINDOW_TABLES) // (WINDOWS - 1)
    return np.add.outer(starts, np.arange(WINDOW_TABLES)).ravel()


def _topology(nodes: int, arcs: int, parents: Ints, children: Ints) -> Topology:
    leaders = np.empty(nodes, np.int64)
    if arcs < max(nodes, 1) and count_merges(parents, children, leaders) == len(parents):
        return Topology.POLYTREE
    has_parent = np.zeros(nodes, np.bool_)
    has_parent[children] = True
    return Topology.MULTIPLY_CONNECTED if has_parent[parents].any() else Topology.TWO_LEVEL


def _table_features(
    packed: PackedModel, tables: Ints, arities: Ints, own_slots: Ints
) -> dict[str, float]:
    net = packed.net
    sizes = net.sizes[net.slot_variable[own_slots]]
    defined = (sizes > 1).nonzero()[0]  # one state has no skewness
    tables, arities, own_slots = tables[defined], arities[defined], own_slots[defined]
    found = np.empty((len(tables), STATISTICS))
    is_small = len(net.values) <= SAMPLED_ENTRIES
    table_statistics(
        packed.probabilities,
        net.table_start[tables],
        net.table_start[tables + 1],
        sizes[defined],
        net.slot_stride[own_slots],
        SAMPLED_ENTRIES // (1 if is_small else max(len(tables), 1)),
        found.ravel(),
    )
    means = (found.sum(axis=0) / max(len(tables), 1)).tolist()
    joint = found[arities > 1]
    coupling, field = _mean(joint[:, SPREAD]), _mean(found[arities == 1, SPREAD])
    return {
        "skewness": means[SKEWNESS],
        "zeros": means[ZEROS],
        "ties": means[TIES],
        "coupling": coupling,
        "field_share": field / (field + coupling) if field else 0.0,
        "attraction": _attraction(net, tables[arities == 2]),
        "pair_share": _mean(arities[arities > 1] == 2),
        "hard_share": _mean(joint[:, ZEROS] > 0),
        "soft_share": _mean(joint[:, SPREAD] > 0),
    }


def _attraction(net: Network, pairs: Ints) -> float:
    """The share of pairwise tables that favour agreement between the first two states."""
    rows = net.slot_stride[net.slot_start[pairs]]
    is_wide = (rows > 1) & (net.table_start[pairs + 1] - net.table_start[pairs] > rows)
    first, rows, values = net.table_start[pairs][is_wide], rows[is_wide], net.values
    return _mean(
        values[first] + values[first + rows + 1] > values[first + 1] + values[first + rows]
    )


def _mean(values: Floats | Flags) -> float:
    return float(values.sum()) / max(len(values), 1)
