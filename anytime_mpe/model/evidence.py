"""Evidence in the user's names, resolved to positions in a model."""

import math
import reprlib
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import Names, folded

UNOBSERVED = -1

# A state, one of several states, or a likelihood for each state; all in the model's own names.
Finding = str | list[str] | dict[str, float]
Evidence = dict[str, Finding]

# The texts that pandas reads as a missing value, and those that stand for Python's None.
_READ_AS_NAN = frozenset(
    ["#N/A", "#NA", "<NA>", "N/A", "n/a", "NA", "NULL", "null", "NaN", "nan", "None"]
)
_READ_AS_NONE = frozenset(["None", "null", "Null", "NULL", "~"])
_STATES_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Findings:
    """Resolved evidence.

    Parameters
    ----------
    observed
        For each variable, its observed state or `UNOBSERVED`.
    likelihoods
        For each variable with soft evidence, the log10 weight of each state. "One of these states"
        is a weight of 0 for those and ``-inf`` for the others.
    """

    observed: NDArray[np.int64]
    likelihoods: Mapping[int, NDArray[np.float64]] = field(default_factory=dict)


def resolve_evidence(model: Model, evidence: Mapping[Any, Any] | None) -> Findings:
    """Check a dict or a pandas row against ``model``, and translate its names."""
    observed = np.empty(len(model.sizes), np.int64)
    observed.fill(UNOBSERVED)
    if evidence is None:
        return Findings(observed)
    if type(evidence) is dict:
        known = model.memo.setdefault("known", {})
        try:
            for name, state in evidence.items():
                position, states = known.get(name) or _learn(model, name)
                observed[position] = states.positions[state]
            return Findings(observed)
        except (KeyError, TypeError):  # not all exact names of single states
            pass
    likelihoods = {}
    for name, finding in checked_evidence(model, evidence).items():
        position, states = _lookup(model, name)
        if isinstance(finding, str):
            observed[position] = states.positions[finding]
        else:
            weights = dict.fromkeys(finding, 1.0) if isinstance(finding, list) else finding
            with np.errstate(divide="ignore"):
                likelihoods[position] = np.log10([weights.get(s, 0.0) for s in states.names])
    return Findings(observed, likelihoods)


def checked_evidence(model: Model, evidence: Any) -> Evidence:
    """The same evidence in the model's exact names, without the unobserved variables."""
    if not hasattr(evidence, "items") or getattr(evidence, "ndim", 1) != 1:
        kind = type(evidence).__name__
        raise InputError(f"Evidence must be a dict or one pandas row, not a {kind}.")
    checked: Evidence = {}
    for name, value in evidence.items():
        add_finding(checked, model, name, value)
    return checked


def add_finding(evidence: Evidence, model: Model, name: Any, value: Any) -> None:
    """Check one finding and put it in ``evidence``, unless it says that nothing was observed."""
    variable = find_variable(model, name)
    if variable is None:
        raise InputError(f"There is no variable {name!r}.{suggestion(str(name), model.variables)}")
    finding = checked_finding(model, variable, value)
    if finding is not None and evidence.setdefault(variable, finding) != finding:
        raise InputError(f"{variable!r} is given twice: as {evidence[variable]!r} and {finding!r}.")


def find_variable(model: Model, name: Any) -> str | None:
    """The exact name of the variable that ``name`` stands for, if any."""
    if model.find(name) is not None:
        return str(name)
    if "variables" not in model.memo:
        model.memo["variables"] = Names(model.variables)
    return model.memo["variables"].match(name)


def find_state(model: Model, variable: str, value: Any) -> str | None:
    """The exact name of the state that ``value`` stands for, if any."""
    try:
        return _lookup(model, variable)[1].match(value)
    except InputError as error:
        raise InputError(f"For {variable!r}, {error.reason}") from None


def checked_finding(model: Model, variable: str, value: Any) -> Finding | None:
    """``value`` in the exact names of the variable's states; None if it is unobserved."""
    if isinstance(value, Mapping):
        return _likelihoods(model, variable, value)
    if isinstance(value, list | tuple | Set) or getattr(value, "ndim", 0) == 1:
        allowed = {_state(model, variable, state) for state in value}
        if not allowed:
            raise InputError(f"The list of states for {variable!r} is empty.")
        states = [state for state in _lookup(model, variable)[1].names if state in allowed]
        return states if len(states) > 1 else states[0]
    if isinstance(value, str):
        if not folded(value):
            return find_state(model, variable, value)
    elif value is None or _is_nan(value):
        _check_really_missing(model, variable, value)
        return None
    return _state(model, variable, value)


def _lookup(model: Model, variable: str) -> tuple[int, Names]:
    return model.memo.setdefault("known", {}).get(variable) or _learn(model, variable)


def _learn(model: Model, variable: str) -> tuple[int, Names]:
    """Remember a variable's position and states. Raises KeyError unless the name is exact."""
    position = model.find(variable)
    if position is None:
        raise KeyError(variable)
    states = model.states_at(position)
    shared = model.memo.setdefault("states", {})
    if states not in shared:
        shared[states] = Names(states)
    entry = model.memo["known"][variable] = position, shared[states]
    return entry


def _state(model: Model, variable: str, value: Any) -> str:
    state = find_state(model, variable, value)
    if state is None:
        states = model.states(variable)
        listed = ", ".join(map(repr, states[:_STATES_SHOWN]))
        listed += ", ..." * (len(states) > _STATES_SHOWN)
        shown = repr(value[:80]) if isinstance(value, str) else reprlib.repr(value)
        nearest = suggestion(value[:80], states) if isinstance(value, str) else ""
        raise InputError(f"{variable!r} has no state {shown}.{nearest} Its states are {listed}.")
    return state


def _is_nan(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return type(value).__name__ in ("NAType", "NaTType")  # pandas' own, without importing it


def _check_really_missing(model: Model, variable: str, value: Any) -> None:
    lookalikes = _READ_AS_NONE if value is None else _READ_AS_NAN
    if states := lookalikes & _lookup(model, variable)[1].positions.keys():
        raise InputError(
            f"For {variable!r}, {value} could mean unobserved or the state {min(states)!r}. Give "
            "the state as text, or '' for unobserved. In pandas, read with keep_default_na=False."
        )


def _likelihoods(model: Model, variable: str, given: Mapping[Any, Any]) -> dict[str, float]:
    weights = {}
    for label, weight in given.items():
        state = _state(model, variable, label)
        if state in weights:
            raise InputError(f"The likelihoods of {variable!r} give {state!r} twice.")
        try:
            weights[state] = float(weight)
        except (TypeError, ValueError, OverflowError):
            weights[state] = math.nan
        if not 0 <= weights[state] < math.inf:
            raise InputError(
                f"The likelihood of {variable!r} = {state!r} is {reprlib.repr(weight)}. "
                "It must be a finite number, 0 or more."
            )
    states = _lookup(model, variable)[1].names
    if missing := [state for state in states if state not in weights]:
        raise InputError(
            f"The likelihoods of {variable!r} leave out {missing[0]!r}. "
            "Give one for every state; 0 rules a state out."
        )
    if not any(weights.values()):
        raise InputError(f"The likelihoods of {variable!r} are all 0.")
    return {state: weights[state] for state in states}
