"""Which state of a fault is normal, where the user has not said."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from anytime_mpe.actors.model_cache import RecentModels
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.sums.marginals import exact_marginals, sampled_priors
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import folded

USUAL_PRIOR = 0.8
EXACT_WORK, EXACT_BYTES, SAMPLES = 5e6, 2**28, 1000
IN_DOUBT = "none"
# A prior against one of these leaves the normal state in doubt.
_HEALTHY = ("normal", "ok", "okay", "healthy", "nominal", "working", "good", "absent", "negative")
# These may deny a fault, or the oil or the power, so the prior overrules them.
_DENIALS = ("none", "no", "false")


class Normal(NamedTuple):
    """A fault's normal states, and where they come from."""

    states: tuple[int, ...]
    source: str


@dataclass
class _Derived:
    by_fault: dict[int, Normal] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return 200 * len(self.by_fault)


_derived = RecentModels[_Derived]()


def normal_states(model: Model, faults: Sequence[int]) -> dict[int, Normal]:
    """Those of ``faults`` among others. They are derived once for each model."""
    known = (_derived.get(model) or _derived.keep(model, _Derived())).by_fault
    unmarked = []
    for fault in set(faults).difference(known):
        if faulty := model.marks.faults.get(model.name_at(fault)):
            states = enumerate(model.states_at(fault))
            known[fault] = Normal(tuple(at for at, state in states if state not in faulty), "model")
        else:
            unmarked.append(fault)
    priors = _priors(model, unmarked)
    known.update({at: _by_prior(model.states_at(at), priors.get(at)) for at in unmarked})
    return known


def _by_prior(states: Sequence[str], prior: list[float] | None) -> Normal:
    names = list(map(folded, states))
    healthy = [at for at, name in enumerate(names) if name in _HEALTHY]
    if prior is None:
        return Normal(tuple(healthy), "name") if len(healthy) == 1 else Normal((), IN_DOUBT)
    most = max(prior)
    likeliest = [at for at, chance in enumerate(prior) if chance >= most * (1 - 1e-9)]
    if healthy:
        agreed = [at for at in healthy if at in likeliest]
        return Normal(tuple(agreed[:1]), "name" if agreed else IN_DOUBT)
    if len(likeliest) == 1 and most >= USUAL_PRIOR * sum(prior) * (1 - 1e-9):
        return Normal(tuple(likeliest), "prior")
    if len(likeliest) == 1 and names[likeliest[0]] in _DENIALS:
        return Normal(tuple(likeliest), "name")
    return Normal((), IN_DOUBT)


def _priors(model: Model, faults: list[int]) -> dict[int, list[float]]:
    """Without those that a wide Markov network hides."""
    priors = {
        fault: model.table(table)[1].tolist()
        for fault in faults
        if model.directed and len(model.scope(table := model.table_of(fault))) == 1
    }
    if not len(rest := np.array([fault for fault in faults if fault not in priors], np.int64)):
        return priors
    problem, found = Problem(PackedModel(model), resolve_evidence(model, None), True), None
    with suppress(OverBudgetError):
        found = finish(exact_marginals(problem, rest, MemoryBudget(EXACT_BYTES), EXACT_WORK))
    if found is None and (found := sampled_priors(problem, rest, SAMPLES)) is None:
        return priors
    starts = problem.net.state_start
    return priors | {at: found[starts[at] : starts[at + 1]].tolist() for at in rest.tolist()}
