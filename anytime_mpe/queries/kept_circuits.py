"""Decides which circuits to compile, and keeps them with their model.

A tiny model is compiled in its first query. A larger one is compiled in the background from its
third, if that is quicker than pruning by the evidence. For the MPE, a `PrunedTree` may go before
the circuit.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.memory_pool import PooledBudget
from anytime_mpe.actors.messages import Request
from anytime_mpe.actors.packed_models import PackedModels
from anytime_mpe.inference.exact.compiled import MOST_CIRCUITS
from anytime_mpe.inference.exact.pruned import PrunedTree
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.problem import CacheKey, PackedModel
from anytime_mpe.inference.simplify.gate_form import pack
from anytime_mpe.inference.work import WORK_PER_SECOND
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Plan
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.model import has_model_features, model_features
from anytime_mpe.policies.features.tree_estimate import known_tree
from anytime_mpe.policies.planning import compiling
from anytime_mpe.queries.circuit_keys import CircuitKey, circuit_for
from anytime_mpe.queries.compiled_answer import Grounds

MEMORY_SHARE = 4  # compiling may take this part of the pool


class KeptCircuit(NamedTuple):
    """A circuit that is quicker than the solvers, with what its results need."""

    circuit: Any  # a `CompiledModel`; or a `PrunedTree`, for `MPE_CIRCUIT` alone
    seconds: float  # expected; for a pruned tree, at least
    grounds: Grounds
    variables: Ints  # all of the model's
    unpruned: "KeptCircuit | None"  # a circuit, for the cases that pruning leaves too large


@dataclass(slots=True)
class _Circuits:
    """A model's. Which to make depends on no evidence."""

    kept: dict[CircuitKey, KeptCircuit] = field(default_factory=dict)
    misses: Counter[CircuitKey] = field(default_factory=Counter)


_CIRCUITS = CacheKey[_Circuits]()


def worth_keeping(
    packed: PackedModel, key: CircuitKey, most_entries: float, memory: MemoryBudget
) -> KeptCircuit | None:
    """The circuit, if it is quicker than the solvers."""
    form = packed.form(key.has_sums)
    circuits, features = key.compile(packed, memory, most_entries), model_features(form)
    if not circuits or not (tree := known_tree(form) or features.tree):
        return None
    variables, kept = read_only(np.arange(len(packed.net.sizes))), None
    for circuit in reversed(circuits):
        if isinstance(circuit, PrunedTree):
            seconds, reason = circuit.setup_work / WORK_PER_SECOND, compiling.PRUNED
        else:
            seconds, reason = key.seconds(circuit), compiling.COMPILED
        kept = KeptCircuit(circuit, seconds, Grounds(features, tree, reason), variables, kept)
    return kept


def circuit_plans(
    model: Model, request: Request, budget: Budget, memory: MemoryBudget
) -> tuple[Plan | None, bool]:
    """The plan of the circuit that an engine would keep, and whether its first query has that."""
    if not (key := circuit_for(request)) or len(model.sizes) > compiling.MOST_VARIABLES:
        return None, False
    packed = pack(model)
    is_tiny = compiling.is_tiny(model) and bool(compiling.tiny_tree(packed.form(key.has_sums)))
    if not (kept := worth_keeping(packed, key, compiling.MOST_PRODUCTS, memory)):
        return None, False
    return kept.grounds.plan(request.findings, budget, key.solver), is_tiny


class KeptCircuits:
    def __init__(self, models: PackedModels) -> None:
        self._models = models
        self._compiler = Background(1, "anytime-mpe-compiler")
        self.close = self._compiler.close

    def get(self, model: Model, key: CircuitKey) -> KeptCircuit | None:
        return self._all_kept(model).get(key)

    def has_any(self, model: Model) -> bool:
        return bool(self._all_kept(model))

    def wanted(self, model: Model, key: CircuitKey, memory: int | None) -> KeptCircuit | None:
        """As `get`, for a query that would use it. One that is missing may now be compiled."""
        if kept := self.get(model, key):
            return kept
        packed, has_sums = self._models.get(model), key.has_sums
        if compiling.is_tiny(model):
            with suppress(OverBudgetError):
                packed = packed or self._models.pack(model, self._budget(memory))
                model_features(packed.form(has_sums))
        if (
            not packed
            or not packed.has_form(has_sums)
            or len(model.sizes) > compiling.MOST_VARIABLES
        ):
            return None
        circuits = packed.cached(_CIRCUITS) or packed.keep(_CIRCUITS, _Circuits())
        if len(circuits.misses) > 8 * MOST_CIRCUITS:
            circuits.misses.clear()
        circuits.misses[key] = misses = circuits.misses[key] + 1
        form, kept = packed.form(has_sums), None
        if misses == 1 and has_model_features(form) and compiling.tiny_tree(form):
            kept = self._compile(packed, circuits, key, compiling.TINY_PRODUCTS, memory)
        elif misses == 2:
            most = compiling.MOST_PRODUCTS
            self._compiler.run(self._compile, packed, circuits, key, most, None)
        return kept

    def _all_kept(self, model: Model) -> dict[CircuitKey, KeptCircuit]:
        packed = self._models.get(model)
        circuits = packed.cached(_CIRCUITS) if packed else None
        return circuits.kept if circuits else {}

    def _compile(
        self,
        packed: PackedModel,
        circuits: _Circuits,
        key: CircuitKey,
        most_entries: float,
        memory: int | None,
    ) -> KeptCircuit | None:
        if not (kept := worth_keeping(packed, key, most_entries, self._budget(memory))):
            return None
        sets = [other for other in circuits.kept.copy() if other.variables]
        for oldest in sets[: 1 - MOST_CIRCUITS]:
            circuits.kept.pop(oldest, None)
        circuits.kept[key] = kept
        circuits.misses.pop(key, None)
        return kept

    def _budget(self, memory: int | None) -> PooledBudget:
        pool = self._models.pool
        return PooledBudget(min(memory or pool.capacity, pool.capacity // MEMORY_SHARE), pool, 1)
