"""Which models are compiled, and when. The figures are measured on the diagnosis networks."""

import numpy as np

from anytime_mpe.inference.exact.bucket_tree import shrinking_work
from anytime_mpe.inference.exact.pruned import WORK_PER_TERM, PrunedTree
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.jit import Ints
from anytime_mpe.model.evidence import UNOBSERVED
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Plan
from anytime_mpe.policies.features.costs import AMPLE_SHARE, Budget
from anytime_mpe.policies.features.model import ModelFeatures, model_features
from anytime_mpe.policies.features.query import tree_features
from anytime_mpe.policies.features.tree_estimate import TreeEstimate, known_tree

# A model this small is packed faster than another thread could be woken to do it.
TINY_VARIABLES, TINY_ENTRIES = 128, 20_000
# The entries of a circuit's products: for one that a query waits for, and for any.
TINY_PRODUCTS, MOST_PRODUCTS = 100_000, 16_000_000
MOST_VARIABLES = 20_000
MOST_TERMS_IN_CACHE = 1e6  # with more, cases side by side wait for the memory, and gain nothing
SECONDS_PER_TERM = 1.2e-9
COMPILED = "The model's clique tree is small, so it was compiled, and runs at once on its own."
PRUNED = (
    "The findings and the zeros prune the model's clique tree. It runs at once on its own, unless "
    "it stays too large."
)


def is_tiny(model: Model) -> bool:
    is_small = len(model.sizes) <= TINY_VARIABLES and len(model.probabilities) <= TINY_ENTRIES
    return is_small and not model.is_compact


def tiny_tree(packed: PackedModel) -> TreeEstimate | None:
    """The model's clique tree, if ordering and compiling it take about a millisecond."""
    tree = known_tree(packed) or model_features(packed).tree
    return tree if tree and tree.entries <= TINY_PRODUCTS else None


def sums_at_once(model: Model, seconds: float) -> bool:
    """Whether exact posteriors take a small part of ``seconds``, whatever the evidence."""
    if len(model.sizes) > MOST_VARIABLES:
        return False
    tree = model_features(PackedModel(model).form(has_sums=True)).tree
    if not tree or tree.entries > MOST_PRODUCTS:
        return False
    return circuit_seconds(int(tree.entries), passes_down=True) <= AMPLE_SHARE * seconds


def most_terms(packed: PackedModel, has_sums: bool) -> float:
    """Past this, it is quicker to prune by the evidence. Sums allow less pruning."""
    return shrinking_work(packed) * (3 if has_sums else 1)


def most_terms_beside(tree: PrunedTree, gain: float) -> float:
    """Past this, a circuit is slower than pruning, which often leaves a tenth of the tree."""
    terms = 1.25 * tree.setup_work + WORK_PER_TERM * tree.tree_terms / 10
    return max(terms, min(gain * terms, MOST_TERMS_IN_CACHE))


def circuit_seconds(terms: int, passes_down: bool) -> float:
    return SECONDS_PER_TERM * terms * (2.5 if passes_down else 1)


def compiled_plan(
    model: ModelFeatures,
    observed: Ints,
    budget: Budget,
    tree: TreeEstimate,
    solver: str,
    reason: str,
) -> Plan:
    if auxiliary := int(model.features["nodes"]) - len(observed):
        observed = np.append(observed, np.full(auxiliary, UNOBSERVED))
    features = tree_features(model, observed, budget, tree, 1)
    return Plan(features, True, ({solver: 1.0},), True, (reason,))
