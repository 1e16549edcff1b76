"""Which circuit answers which request."""

from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.actors.messages import Request
from anytime_mpe.inference.exact.compiled import CompiledModel, compile_model
from anytime_mpe.inference.exact.pruned import PrunedTree, pruned_tree
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import (
    MarginalMap,
    Marginals,
    Mpe,
)
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.policies.planning import compiling
from anytime_mpe.policies.planning.allocation import EXACT
from anytime_mpe.policies.teams import SEARCH, SUM_TREE


class CircuitKey(NamedTuple):
    """``solver`` is the one whose proof the circuit's answer is."""

    solver: str
    variables: bytes = b""  # of a marginal MAP

    def compile(
        self, packed: PackedModel, memory: MemoryBudget, most_entries: float, gain: float = 1
    ) -> list[CompiledModel | PrunedTree]:
        """Those that beat the solvers, the quicker first. A circuit is ``gain`` times as quick."""
        over = np.frombuffer(self.variables, np.int64).copy() if self.variables else None
        terms = gain * compiling.most_terms(packed.form(self.has_sums), self.has_sums)
        limits: dict[str, Any] = {"most_entries": most_entries, "most_terms": terms}
        circuit = compile_model(packed, over, sums=self.solver == SUM_TREE, memory=memory, **limits)
        is_awaited = most_entries <= compiling.TINY_PRODUCTS
        tree = None if self.has_sums or is_awaited else pruned_tree(packed, memory)
        if tree and circuit and circuit.terms <= compiling.most_terms_beside(tree, gain):
            tree = None
        return [own for own in (tree, circuit) if own]

    @property
    def has_sums(self) -> bool:
        return self.solver != EXACT

    def seconds(self, circuit: CompiledModel | PrunedTree) -> float:
        """What an answer is expected to take; for a pruned tree, at most."""
        return compiling.circuit_seconds(circuit.terms, self.solver == SUM_TREE)


MPE_CIRCUIT, SUMS_CIRCUIT = CircuitKey(EXACT), CircuitKey(SUM_TREE)


def circuit_for(request: Request) -> CircuitKey | None:
    """The circuit that would answer, if the model is small enough to have one."""
    objective, solvers = request.question, request.solvers
    if objective.top_k > 1 or request.work:
        return None
    if type(objective) is Marginals:
        # A result asks for P(e) by the solver's name, since only an exact one will do.
        is_follow_up = not len(objective.targets) and list(solvers) == [SUM_TREE]
        return SUMS_CIRCUIT if is_follow_up or not solvers else None
    if solvers:
        return None
    if type(objective) is MarginalMap:
        return CircuitKey(SEARCH, objective.variables.tobytes())
    return MPE_CIRCUIT if type(objective) is Mpe else None
