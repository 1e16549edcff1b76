"""The noisy-MAX parameters of pyAgrum's gates and noisy nodes, from their definitions."""

import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.noisy_max import ROUNDING, NoisyTable

_FIRST_VERSION = (3, 3)  # whose definitions these are, and whose JSON does not expand them


def noisy_tables(network: Any, tensors: Sequence[Any]) -> dict[str, NoisyTable]:
    """By name, the nodes that are a noisy-MAX by definition. The others must be read whole."""
    computed = [tensor for tensor in tensors if tensor.nbrDim() > 1 and _is_computed(tensor)]
    if not computed or not _states_definitions(network):
        return {}
    definitions = json.loads(network.saveGUMstring())["cpt"]
    tables = {}
    for tensor in computed:
        child, *parents = tensor.variablesSequence()
        if isinstance(definition := definitions[child.name()], dict):
            build = _weighted if definition["kind"] == "ici" else _gate
            if table := build(definition, child, parents[::-1]):
                tables[child.name()] = table
    return tables


def _is_computed(tensor: Any) -> bool:
    """Only a tensor that computes its cells stores fewer numbers than it has cells."""
    return bool(tensor.memoryFootprint() < 8 * math.prod(tensor.shape))


def _states_definitions(network: Any) -> bool:
    version = re.findall(r"\d+", getattr(sys.modules.get("pyagrum"), "__version__", ""))
    return hasattr(network, "saveGUMstring") and tuple(map(int, version)) >= _FIRST_VERSION


def _gate(definition: Mapping[str, Any], child: Any, parents: Sequence[Any]) -> NoisyTable | None:
    """Each parent's state asks for a state of the child, which takes the highest or the lowest."""
    kind, size = definition["name"], child.domainSize()
    if kind in ("max", "min"):
        asked = [_nearest_states(child, parent) for parent in parents]
    elif kind in ("or", "and", "exists", "forall"):
        asked = [np.arange(p.domainSize()) == definition.get("value", 1) for p in parents]
    else:
        return None
    states = np.minimum(np.concatenate(asked), size - 1)
    level_state = np.arange(size)[:: 1 if kind in ("max", "or", "exists") else -1].copy()
    leak = (np.arange(size) == 0).astype(np.float64)
    return NoisyTable(level_state, leak, (states[:, None] == level_state).astype(np.float64))


def _nearest_states(child: Any, parent: Any) -> Ints:
    """Numerical variables are compared by value, and labelled ones by position."""
    states = range(parent.domainSize())
    if not child.isNumerical():
        return np.array(states)
    return np.array([child.closestIndex(parent.numerical(state)) for state in states])


def _weighted(
    definition: Mapping[str, Any], child: Any, parents: Sequence[Any]
) -> NoisyTable | None:
    """One of the child's first two states has a product for its chance, and the other the rest."""
    kind, external = definition["name"], definition["externalWeight"]
    weights = [definition["causalWeights"][parent.name()] for parent in parents]
    if child.domainSize() < 2 or None in (external, *weights):  # JSON has no NaN
        return None
    pairs = [(np.arange(p.domainSize()), w) for p, w in zip(parents, weights, strict=True)]
    level_state = np.arange(child.domainSize())
    if kind == "MultiDimNoisyAND":
        level_state[:2] = 1, 0
        return _product(level_state, external, [np.where(s == 0, 1 - w, w) for s, w in pairs])
    if kind not in ("MultiDimNoisyORNet", "MultiDimNoisyORCompound"):
        return None
    # A compound weight includes the leak.
    scale = 1 - external if kind.endswith("Compound") and external != 1 else 1
    factors = [np.where(states == 1, (1 - weight) / scale, 1.0) for states, weight in pairs]
    return _product(level_state, 1 - external, factors)


def _product(level_state: Ints, constant: float, factors: Sequence[Floats]) -> NoisyTable | None:
    """Level 0 has the chance ``constant`` times a factor for each parent's state."""
    largest = [float(factor.max()) for factor in factors]
    leak = math.prod(largest, start=constant)
    scaled = [factor / (most or 1) for factor, most in zip(factors, largest, strict=True)]
    if min(map(np.min, factors)) < 0 or not 0 <= leak <= 1 + ROUNDING:
        return None
    chances = np.concatenate([[min(leak, 1.0)], *scaled])
    rows = np.zeros((len(chances), len(level_state)))
    rows[:, 0], rows[:, 1] = chances, 1 - chances
    return NoisyTable(level_state, rows[0], rows[1:])
