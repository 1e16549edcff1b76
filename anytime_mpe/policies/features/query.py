"""The features of a query (Guo and Hsu, section 4.2), and those that larger instances need."""

import math
from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.task import TreeSize
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.policies.features import costs
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.model import ModelFeatures, model_features
from anytime_mpe.policies.features.tree_estimate import TreeEstimate, estimate_remainder, known_tree

FEATURES = (
    *("nodes", "topology", "connectedness", "max_parents", "mean_states", "max_states", "entries"),
    *("skewness", "zeros", "ties", "coupling", "field_share", "attraction"),
    *("evidence_share", "evidence_distribution", "width", "log10_tree_size", "core_nodes"),
    *("covered", "dominated", "measured", "deadline", "workers"),
    *("tree_load", "model_load", "memory_load"),
    *("table_size", "ising", "pair_share", "hard_share", "soft_share"),
    *("core_share", "width_share", "query_share"),
)
# The estimate of what the evidence leaves takes this share of the deadline, within these seconds.
ESTIMATE_SHARE, ESTIMATE_SECONDS = 0.003, (0.00012, 0.001)


class EvidenceDistribution(IntEnum):
    PREDICTIVE = 0  # no observed variable has an unobserved parent
    RANDOM = 1
    DIAGNOSTIC = 2  # no observed variable has an unobserved child


def query_features(problem: Problem, budget: Budget, lineups: int) -> dict[str, float]:
    """The value of each of `FEATURES`, if the memory is to be split among so many lineups."""
    packed, model = problem.packed, model_features(problem.packed)
    room = min(budget.work, budget.memory / lineups / costs.BYTES_PER_ENTRY)
    tree = known_tree(packed) or model.tree
    if tree is None or tree.entries > max(costs.AMPLE_SHARE * room, 1e5):
        least, most = ESTIMATE_SECONDS
        work = int(1e9 * min(max(ESTIMATE_SHARE * budget.seconds, least), most))
        tree = estimate_remainder(problem, model.features["zeros"] > 0, work)
    return tree_features(model, problem.observed, budget, tree, lineups)


def measured_features(
    problem: Problem, budget: Budget, tree: TreeSize, lineups: int
) -> dict[str, float]:
    """The same, once a worker has simplified the network and ordered what is left."""
    known = TreeEstimate(tree.width, tree.entries, core=tree.variables, covered=1.0)
    model = model_features(problem.packed)
    return tree_features(model, problem.observed, budget, known, lineups) | {"measured": 1}


def tree_features(
    model: ModelFeatures, observed: Ints, budget: Budget, tree: TreeEstimate, lineups: int
) -> dict[str, float]:
    """The same, where the clique tree is known."""
    seen = observed >= 0
    findings = int(np.count_nonzero(seen))
    size = math.log10(1 + tree.entries)
    time_for = math.log10(budget.seconds) + math.log10(costs.ENTRIES_PER_SECOND)
    return {
        **model.features,
        "evidence_share": findings / max(len(seen), 1),
        "evidence_distribution": int(_distribution(model, seen, findings)),
        "width": tree.width,
        "log10_tree_size": size,
        "core_nodes": tree.core,
        **core_shares(model.features["nodes"], tree.core, tree.width),
        "covered": tree.covered,
        "dominated": tree.dominated,
        "measured": 0,
        "query_share": 1.0,
        "deadline": budget.seconds,
        "workers": budget.workers,
        "tree_load": math.log10(costs.tree_work(tree.entries, model.shrinking_work)) - time_for,
        "model_load": math.log10(model.shrinking_work) - time_for,
        "memory_load": memory_load(size, model.features["entries"], budget.memory / lineups),
    }


def core_shares(nodes: float, core: float, width: float) -> dict[str, float]:
    """Ratios, which carry over from small instances to large ones as their parts do not."""
    return {"core_share": core / max(nodes, 1), "width_share": width / max(core, 1)}


def query_share(problem: Problem, variables: Ints) -> float:
    """Of the unobserved variables, the part that marginal MAP or posteriors ask for."""
    is_open = problem.observed < 0
    return int(np.count_nonzero(is_open[variables])) / max(int(np.count_nonzero(is_open)), 1)


def memory_load(log10_tree_size: float, entries: float, memory: float) -> float:
    """log10 of the bytes that exact inference is likely to need, over those that a worker has."""
    return math.log10(costs.likely_tree_bytes(10**log10_tree_size, entries) / max(memory, 1))


def feature_row(features: Mapping[str, float]) -> Floats:
    return np.array([features[name] for name in FEATURES], np.float64)


def _distribution(model: ModelFeatures, seen: np.ndarray, findings: int) -> EvidenceDistribution:
    if findings and len(model.parents):
        parents, children = seen.take(model.parents), seen.take(model.children)
        both = np.count_nonzero(parents & children)
        if np.count_nonzero(parents) == both:
            return EvidenceDistribution.DIAGNOSTIC
        if np.count_nonzero(children) == both:
            return EvidenceDistribution.PREDICTIVE
    return EvidenceDistribution.RANDOM
