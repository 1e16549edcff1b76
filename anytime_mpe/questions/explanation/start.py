"""What an earlier result is worth to a new query: an answer to start from, and often a bound."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Start
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Findings, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Result


def checked_start(start: Any, model: Model) -> Result | Findings:
    """An earlier result as it is, or an assignment by position."""
    if isinstance(start, Result):
        return start
    if not isinstance(start, Mapping):
        kind = type(start).__name__
        raise InputError(f"start must be an earlier Result or an assignment, not {kind}.")
    try:
        return resolve_evidence(model, start)
    except InputError as error:
        raise InputError(f"In start: {error.reason}") from None


def start_from(
    earlier: Result | Findings, model: Model, findings: Findings, over: Ints | None
) -> Start:
    """``earlier``'s answer, changed where the new evidence says otherwise."""
    bound, score = math.inf, Incumbent(is_exact=False)
    states: Ints | None
    if isinstance(earlier, Findings):
        states, changed = _from_assignment(earlier.observed, findings)
    elif earlier.model is model:
        changed = findings.differences(earlier.findings)
        if _same_variables(over, earlier.over):
            rise = _largest_rise(model, earlier.findings, findings, changed)
            bound = earlier.log10_upper_bound + rise if rise < math.inf else rise
            if not len(changed):
                score = Incumbent(None, earlier.log10_prob, earlier.score_is_exact)
        states = None if (states := _states_of(earlier)) is None else states.copy()
    else:
        states, changed = _by_name(earlier, model, findings)
    if states is not None:
        seen = (findings.observed != UNOBSERVED).nonzero()[0]
        states[seen] = findings.observed[seen]
    return Start(score._replace(states=states), changed, bound)


def _states_of(result: Result) -> Ints | None:
    return result.states if result.completion is None else result.completion


def _same_variables(over: Ints | None, other: Ints | None) -> bool:
    if over is None or other is None:
        return over is other
    return np.array_equal(np.sort(over), np.sort(other))


def _largest_rise(model: Model, old: Findings, new: Findings, changed: Ints) -> float:
    """The most that the change of findings adds to any assignment's score, and so to any sum."""
    if (old.observed[changed] != UNOBSERVED).any():
        return math.inf
    rise = 0.0
    for variable in (old.likelihoods.keys() | new.likelihoods.keys()) & set(changed.tolist()):
        before, after = _weights(model, old, variable), _weights(model, new, variable)
        live = after > -np.inf
        rise += float((after[live] - before[live]).max())
    return rise


def _weights(model: Model, findings: Findings, variable: int) -> Floats:
    weights = np.zeros(model.sizes[variable])
    if (state := findings.observed[variable]) != UNOBSERVED:
        weights[np.arange(len(weights)) != state] = -np.inf
    return weights + findings.likelihoods.get(variable, 0.0)


def _from_assignment(states: Ints, findings: Findings) -> tuple[Ints, Ints]:
    disagrees = (findings.observed != UNOBSERVED) & (findings.observed != states)
    return np.maximum(states, 0), (disagrees | (states == UNOBSERVED)).nonzero()[0]


def _by_name(earlier: Result, model: Model, findings: Findings) -> tuple[Ints | None, Ints]:
    """The states that ``model`` shares by name; and which variables are new, or newly observed."""
    other, positions = earlier.model, model.lookup.variables.positions
    taken, observed = np.full((2, len(model.sizes)), UNOBSERVED)
    shared = [(at, positions[name]) for at, name in enumerate(other.variables) if name in positions]
    if not shared:
        raise InputError("start is the result of a model that has none of these variables.")
    if (states := _states_of(earlier)) is None:
        return None, np.empty(0, np.int64)
    for theirs, own in shared:
        name = other.state_name(theirs, states[theirs])
        taken[own] = model.lookup.states(own).names.positions.get(name, UNOBSERVED)
        if earlier.findings.observed[theirs] != UNOBSERVED:
            observed[own] = taken[own]
    changed = (taken == UNOBSERVED) | (observed != findings.observed)
    return np.maximum(taken, 0), changed.nonzero()[0]
